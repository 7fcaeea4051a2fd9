//! Each `[boot] scheme` under a supervisor, with stand-ins that keep state as the real tools do.
//! The board scenarios `rauc`, `swupdate` and `mender` have the real ones.

use rstest::rstest;

use crate::boot::wait_boot;
use crate::fixtures::*;

/// Each variable of the boot loader is a file in `env`, and so is each part of RAUC's status.
const TOOLS: [(&str, &str); 4] = [
    ("fw_printenv", "[ ! -e ~/broken ] && cd ~/env && { grep -H '' ${1:-*} | sed 's/:/=/'; }"),
    ("fw_setenv", "[ ! -e ~/broken ] && echo \"$2\" >~/env/$1"),
    (
        "rauc",
        "[ ! -e ~/no-bus ] || exit 1
        case $2 in mark-*) echo $2 >>~/marks ;; *) cat ~/rauc ;; esac",
    ),
    ("mender-update", "[ ! -e ~/mender-is-broken ] || exit 1; exit 2"),
];
const BRIEF: &str = "settle = '200ms'\ndeadline = '500ms'";

/// A device whose one service runs while the file `online` exists.
fn device(scheme: &str, keys: &str) -> Result<Sandbox, &'static str> {
    let a = service("a", "require=online ready", &[QUICK]);
    let s = Sandbox::with_mounts(&format!("{a}[boot]\nscheme = '{scheme}'\n{keys}"))?;
    for (name, script) in TOOLS {
        s.write(&format!("bin/{name}"), &format!("#!/bin/sh\n{script}\n"));
    }
    s.write("cmdline", "root=/dev/a");
    s.execute(&["chmod", "-R", "+x", "bin"]).exits(0);
    s.execute(&["mount", "--bind", "bin", "/usr/local/sbin"]).exits(0);
    s.execute(&["mount", "--bind", "cmdline", "/proc/cmdline"]).exits(0);
    set(&s, "bootdelay=0");
    Ok(s)
}

fn set(s: &Sandbox, variables: &str) {
    for (name, value) in variables.split(' ').filter_map(|word| word.split_once('=')) {
        s.write(&format!("env/{name}"), &format!("{value}\n"));
    }
}

fn get(s: &Sandbox, name: &str) -> String {
    s.read(&format!("env/{name}")).trim().into()
}

/// In place, as it is mounted elsewhere.
fn boot_from(s: &Sandbox, arguments: &str) {
    std::fs::write(s.path("cmdline"), arguments).unwrap();
    s.reboot();
}

/// The service goes on failing for several times the deadline, and the image stays.
#[track_caller]
fn assert_outlasts_a_long_fault(s: &Sandbox) {
    s.wait_trace("a", "start", s.count("a", "start") + 50);
    assert_eq!(s.power(), [""; 0]);
    assert_lacks(s.read("marks"), "bad");
}

/// What RAUC says. Each slot has its number of installs, and its state in the boot loader.
fn rauc(s: &Sandbox, booted: &str, primary: &str, slots: [(u32, &str); 2]) {
    let mut text = format!("RAUC_BOOT_PRIMARY='r.{primary}'\nRAUC_SYSTEM_SLOTS='r.A r.B'\n");
    for ((name, n), (installs, status)) in [("A", 1), ("B", 2)].into_iter().zip(slots) {
        let state = if name == booted { "booted" } else { "inactive" };
        text += &format!(
            "RAUC_SLOT_STATE_{n}='{state}'\nRAUC_SLOT_CLASS_{n}='r'\nRAUC_SLOT_BOOTNAME_{n}='{name}'
RAUC_SLOT_BOOT_STATUS_{n}='{status}'\nRAUC_SLOT_STATUS_INSTALLED_COUNT_{n}='{installs}'\n"
        );
    }
    s.write("rauc", &text);
}

const FACTORY: [(u32, &str); 2] = [(0, "good"), (0, "good")];
const UPDATED: [(u32, &str); 2] = [(0, "good"), (1, "good")];

/// A RAUC device that has run its factory image in slot A.
fn rauc_device(keys: &str) -> Result<Sandbox, &'static str> {
    let s = device("rauc", keys)?;
    rauc(&s, "A", "A", FACTORY);
    std::fs::write(s.path("cmdline"), "rauc.slot=A").unwrap();
    s.run();
    until("the record", || s.exists("state/images.json") || !s.power().is_empty());
    Ok(s)
}

#[rstest]
#[case::flashed(FACTORY)]
#[case::installed_by_the_factory([(1, "good"), (0, "good")])]
fn rauc_never_gives_up_the_only_image(#[case] slots: [(u32, &str); 2]) {
    let s = or_skip!(device("rauc", BRIEF));
    rauc(&s, "A", "A", slots);
    s.run();
    assert_outlasts_a_long_fault(&s);
    wait_boot(&s, "confirmed");
    assert_eq!(s.read("marks"), "mark-good\n");
}

#[rstest]
fn rauc_marks_a_confirmed_image_good_at_once_in_each_later_boot(
    #[values("", "images.json")] damaged: &str,
) {
    let s = or_skip!(device("rauc", "settle = '200ms'"));
    rauc(&s, "B", "B", UPDATED);
    s.touch("online");
    s.run();
    wait_boot(&s, "confirmed");
    s.remove("online");
    s.write("etc/60-brief.toml", &format!("[boot]\n{BRIEF}"));
    if !damaged.is_empty() {
        s.write_bytes(&format!("state/{damaged}"), &[0; 64]);
    }
    s.reboot();
    assert_outlasts_a_long_fault(&s);
    wait_boot(&s, "confirmed");
    assert_eq!(s.read("marks"), "mark-good\nmark-good\n");
}

#[rstest]
#[case::by_its_record(UPDATED)]
#[case::by_its_slot_where_no_installs_are_recorded(FACTORY)]
fn rauc_leaves_a_bad_image_that_is_new(#[case] slots: [(u32, &str); 2]) {
    let s = or_skip!(rauc_device(BRIEF));
    rauc(&s, "B", "B", slots);
    boot_from(&s, "rauc.slot=B");
    s.wait_power(1);
    assert_eq!(s.read("marks"), "mark-good\nmark-bad\n");
    rauc(&s, "A", "A", [slots[0], (slots[1].0, "bad")]);
    boot_from(&s, "rauc.slot=A");
    wait_boot(&s, "confirmed");
    s.stoker("status").says("the last update was not kept: a has not stayed ready");
    assert_has(s.ok("metrics"), "\nstoker_boot_rejected 1\n");
}

#[test]
fn rauc_does_not_mark_a_slot_bad_for_an_update_that_has_never_booted() {
    let s = or_skip!(device("rauc", BRIEF));
    rauc(&s, "B", "A", [(1, "good"), (1, "good")]);
    s.run();
    s.wait_power(1);
    assert_eq!(s.read("marks"), "");
}

#[test]
fn a_new_image_whose_rauc_does_not_answer_is_left_by_its_attempts() {
    let s = or_skip!(rauc_device(BRIEF));
    s.touch("no-bus");
    s.touch("online");
    set(&s, "BOOT_A_LEFT=0 BOOT_B_LEFT=2");
    boot_from(&s, "rauc.slot=B");
    s.wait_complaint("no other slot has an attempt left");
    assert_eq!((get(&s, "BOOT_B_LEFT").as_str(), s.power().len()), ("2", 0));
    set(&s, "BOOT_A_LEFT=3");
    s.wait_power(1);
    assert_eq!(get(&s, "BOOT_B_LEFT"), "0");
}

#[test]
fn a_bad_image_is_left_although_the_count_cannot_be_written() {
    let s = or_skip!(device("u-boot", BRIEF));
    set(&s, "upgrade_available=1 bootcount=1 bootlimit=3");
    std::fs::write(s.path("bin/fw_setenv"), "#!/bin/sh\nexit 1\n").unwrap();
    s.run();
    assert_has(s.wait_power(1), "rejected");
}

#[test]
fn an_old_image_whose_rauc_does_not_answer_spends_no_attempt() {
    let s = or_skip!(rauc_device(BRIEF));
    s.touch("no-bus");
    s.write("etc/60-reboot.toml", "[service.a]\nreboot_after = '200ms'");
    s.reboot();
    assert_outlasts_a_long_fault(&s);
    s.wait_complaint("not marked good yet");
}

const COUNTED: &str = "upgrade_available=1 bootcount=1 bootlimit=2";

#[rstest]
fn a_new_image_that_cannot_read_the_environment_is_left(
    #[values("u-boot", "swupdate", "mender")] scheme: &str,
) {
    let s = or_skip!(device(scheme, BRIEF));
    s.touch("online");
    s.run();
    until("the record", || s.exists("state/images.json"));
    s.touch("broken");
    boot_from(&s, "root=/dev/b");
    assert_has(s.wait_power(1), "rejected");
}

#[test]
fn menders_daemon_is_let_through_once_the_image_is_sound() {
    let s = or_skip!(device("mender", "settle = '200ms'"));
    set(&s, COUNTED);
    s.run();
    let script = s.background("wait --image sound");
    script.wait_output("waiting for a");
    s.touch("online");
    assert_eq!(script.wait(), 0);
    let status = s.wait_status("the daemon's turn", |status| {
        status["boot"]["reason"] == "waiting for Mender's daemon to commit"
    });
    assert_eq!(status["boot"]["state"], "sound");
    assert_lacks(status["reasons"].to_string(), "boot.");
    set(&s, "upgrade_available=0");
    s.ok("wait --image confirmed");
}

#[test]
fn mender_3_is_not_told_to_commit_while_its_daemon_runs() {
    let s = or_skip!(device("mender", "settle = '200ms'"));
    s.remove("bin/mender-update");
    s.write("bin/mender", "#!/bin/sh\necho $1 >>~/calls; [ $1 != daemon ] || sleep 999; exit");
    s.execute(&["chmod", "+x", "bin/mender"]).exits(0);
    s.spawn(&["~/bin/mender", "daemon"]);
    until("the daemon", || s.exists("calls"));
    set(&s, COUNTED);
    s.touch("online");
    s.run();
    s.wait_status("the daemon's turn", |status| status["boot"].to_string().contains("daemon"));
    assert_eq!(s.read("calls"), "daemon\n");
}

#[rstest]
fn an_update_that_is_taken_back_is_not_called_confirmed(
    #[values("mender", "u-boot")] scheme: &str,
) {
    let s = or_skip!(device(scheme, "settle = '200ms'"));
    set(&s, &format!("{COUNTED} mender_boot_part=2"));
    s.run();
    until("the trial", || !s.events(None, "boot").is_empty());
    set(&s, "upgrade_available=0 mender_boot_part=1");
    s.touch("online");
    s.wait_status("a reason", |status| status["boot"].to_string().contains("taken back"));
}

#[test]
fn an_image_that_mender_has_committed_too_soon_is_not_called_rejected() {
    let s = or_skip!(device("mender", "settle = '1h'"));
    set(&s, COUNTED);
    s.run();
    until("the trial", || !s.events(None, "boot").is_empty());
    set(&s, "upgrade_available=0");
    s.write("etc/60-brief.toml", &format!("[boot]\n{BRIEF}"));
    s.ok("reload-config");
    assert_outlasts_a_long_fault(&s);
    wait_boot(&s, "unprotected");
    s.wait_complaint("state script");
}

#[test]
fn a_bad_image_is_left_although_mender_cannot_roll_it_back() {
    let s = or_skip!(device("mender", BRIEF));
    set(&s, COUNTED);
    s.touch("mender-is-broken");
    s.run();
    s.wait_power(1);
    assert_eq!(get(&s, "bootcount"), "3");
}

#[rstest]
#[case::installed("ustate=1 bootcount=1 bootlimit=2", "0")]
#[case::being_tested("ustate=2 bootcount=1 bootlimit=2", "2")]
fn swupdates_own_flag_makes_a_trial(
    #[values("swupdate", "u-boot")] scheme: &str,
    #[case] variables: &str,
    #[case] afterwards: &str,
) {
    let s = or_skip!(device(scheme, "settle = '200ms'"));
    set(&s, variables);
    s.run();
    s.wait_trace("a", "start", 10);
    until("the answer", || !s.events(None, "boot").is_empty());
    s.stoker("status").says("boot: trial");
    s.touch("online");
    wait_boot(&s, "confirmed");
    assert_eq!([get(&s, "ustate"), get(&s, "bootcount")], [afterwards, "0"]);
    // A boot loader may go on counting until hawkBit has been told.
    s.remove("online");
    s.write("etc/60-brief.toml", &format!("[boot]\n{BRIEF}"));
    set(&s, "bootcount=1");
    s.reboot();
    assert_outlasts_a_long_fault(&s);
}

#[test]
fn a_success_that_hawkbit_has_not_heard_of_is_left_for_it() {
    let s = or_skip!(device("u-boot", "settle = '200ms'"));
    set(&s, &format!("{COUNTED} ustate=2"));
    s.touch("online");
    s.run();
    wait_boot(&s, "confirmed");
    assert_eq!([get(&s, "ustate"), get(&s, "upgrade_available")], ["2", "0"]);
}

#[test]
fn no_image_is_rejected_while_swupdate_overwrites_the_old_one() {
    let s = or_skip!(device("u-boot", BRIEF));
    set(&s, &format!("{COUNTED} recovery_status=in_progress"));
    s.run();
    assert_outlasts_a_long_fault(&s);
    assert_eq!(get(&s, "bootcount"), "1");
}

#[rstest]
#[case::by_the_count("u-boot", "upgrade_available", "bootcount=0")]
#[case::by_the_slot("swupdate", "ustate", "rootpart=3")]
fn an_update_that_is_installed_during_a_trial_keeps_its_flag(
    #[case] scheme: &str,
    #[case] flag: &str,
    #[case] install: &str,
) {
    let s = or_skip!(device(scheme, "settle = '200ms'"));
    set(&s, &format!("{flag}=1 bootcount=1 bootlimit=2 rootpart=2"));
    s.run();
    until("the trial", || !s.events(None, "boot").is_empty());
    set(&s, install);
    s.touch("online");
    wait_boot(&s, "confirmed");
    assert_eq!(get(&s, flag), "1");
}

#[rstest]
#[case::a_count_that_stays_0("upgrade_available=1 bootcount=0 bootlimit=2", "not counted")]
#[case::a_count_elsewhere("upgrade_available=1 bootlimit=2", "outside its environment")]
#[case::no_limit("upgrade_available=1 bootcount=1 bootlimit=0", "no bootlimit")]
#[case::no_way_back("bootcmd=a bootlimit=2", "no altbootcmd")]
#[case::a_flag_that_outlasts_the_fallback("upgrade_available=1 bootcount=3 bootlimit=2", "fallen")]
#[case::the_other_flag("upgrade_available=0 ustate=1 bootcount=1", "swupdate")]
fn a_set_up_that_cannot_work_is_named_and_never_confirmed(
    #[case] variables: &str,
    #[case] cause: &str,
) {
    let s = or_skip!(device("u-boot", "settle = '200ms'"));
    set(&s, variables);
    s.touch("online");
    s.stoker("doctor").exits(1).says(cause);
    s.run();
    for _ in 0..2 {
        wait_boot(&s, "unprotected");
        s.stoker("status").exits(3).says("cannot fall back").says(cause);
        s.stoker("doctor").exits(1).says("cannot fall back").says(cause);
        s.stoker("confirm").exits(1).says(cause);
        s.reboot();
    }
}
