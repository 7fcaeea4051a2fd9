//! The scripts behind `[boot] scheme`, against stand-ins for the tools that they call.

use rstest::rstest;

use crate::fixtures::*;

/// Runs a script, on a machine where `tool` prints `answer` and every other tool only notes its call.
/// Gives the exit status and the calls.
fn run(script: &str, verb: &str, tool: &str, answer: &str) -> (String, String) {
    let s = sandbox(&[&format!(
        "[step.a]\ncommand = ['builtin:{script}', '{verb}']\n{NO_RETRY}
        env = {{ PATH = '~/bin:/usr/bin:/bin' }}"
    )]);
    for name in ["fw_setenv", "mender-update", "rauc"] {
        s.write(&format!("bin/{name}"), &format!("#!/bin/sh\necho {name} \"$@\" >>~/calls\n"));
    }
    let notes = "case $* in *mark*) echo \"$@\" >>~/calls; exit ;; esac";
    s.write(&format!("bin/{tool}"), &format!("#!/bin/sh\n{notes}\n{answer}\n"));
    s.execute(&["chmod", "-R", "+x", "bin"]).exits(0);
    s.run();
    let job = s.wait_job("a", "to end", |job| job["state"] == "done" || job["state"] == "backoff");
    (job["last_exit"]["code"].to_string(), s.read("calls"))
}

const TRIAL: &str = "printf 'bootlimit=3\\nupgrade_available=1\\n'";

#[rstest]
#[case::on_trial("on-trial", TRIAL, "0", "")]
#[case::confirmed("on-trial", "echo upgrade_available=0", "1", "")]
#[case::never_updated("on-trial", "echo bootdelay=2", "1", "")]
#[case::unreadable("on-trial", "exit 1", "75", "")]
#[case::confirm("confirm", TRIAL, "0", "fw_setenv bootcount 0\nfw_setenv upgrade_available 0\n")]
#[case::reject("reject", TRIAL, "0", "fw_setenv bootcount 4\n")]
#[case::reject_with_no_limit("reject", "echo upgrade_available=1", "0", "")]
fn u_boot(#[case] verb: &str, #[case] answer: &str, #[case] code: &str, #[case] calls: &str) {
    assert_eq!(run("boot-u-boot", verb, "fw_printenv", answer), (code.into(), calls.into()));
}

#[rstest]
#[case::confirm("confirm", TRIAL, "mender-update commit\n")]
#[case::already_committed("confirm", "echo upgrade_available=0", "")]
#[case::reject("reject", TRIAL, "mender-update rollback\n")]
fn mender_writes_its_own_flag(#[case] verb: &str, #[case] answer: &str, #[case] calls: &str) {
    assert_eq!(run("boot-mender", verb, "fw_printenv", answer), ("0".into(), calls.into()));
}

#[rstest]
#[case("good", "0", "status mark-bad\n")]
#[case("bad", "1", "")]
fn rauc_marks_a_slot_bad_only_if_another_is_good(
    #[case] other: &str,
    #[case] code: &str,
    #[case] calls: &str,
) {
    let answer = format!(
        "echo \"RAUC_SLOT_STATE_1='booted'\nRAUC_SLOT_BOOT_STATUS_1='good'
RAUC_SLOT_STATE_2='inactive'\nRAUC_SLOT_BOOT_STATUS_2='{other}'\""
    );
    assert_eq!(run("boot-rauc", "reject", "rauc", &answer), (code.into(), calls.into()));
}

#[test]
fn an_unknown_scheme_is_an_error() {
    let s = sandbox(&["[boot]\nscheme = 'uboot'"]);
    s.stoker("check").exits(2).says("50-test.toml:2: boot.scheme").says("did you mean \"u-boot\"");
}
