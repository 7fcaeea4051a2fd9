//! An image on trial, with stand-ins for the boot loader's commands.

use rstest::rstest;
use serde_json::Value;

use crate::fixtures::*;
use crate::stuck::{LIMIT, PAST_THE_LIMIT};

/// Each command traces under its key. Later `keys` win.
pub fn on_trial(keys: &[&str], jobs: &[&str]) -> Sandbox {
    let commands = ["on_trial", "confirm", "reject"].map(|key| command(key, "")).join("\n");
    let s = sandbox(jobs);
    s.write("etc/20-boot.toml", &format!("[boot]\n{commands}\nrequires = ['a']\nsettle = '1h'"));
    s.write("etc/30-boot.toml", &format!("[boot]\n{}", keys.join("\n")));
    s.run();
    s
}

pub fn command(key: &str, actions: &str) -> String {
    format!("{key} = {}", engine(&format!("as={key} {actions} exit=0")))
}

#[track_caller]
pub fn wait_boot(s: &Sandbox, state: &str) {
    s.wait_status(&format!("the image to be {state}"), |status| status["boot"]["state"] == state);
}

pub fn verdicts(s: &Sandbox) -> [usize; 2] {
    ["confirm", "reject"].map(|key| s.count(key, "start"))
}

pub const SETTLE: &str = "settle = '200ms'";
pub const DEADLINE: &str = "deadline = '300ms'";

#[test]
fn without_the_table_there_is_no_trial() {
    let s = start(&[&plain()]);
    s.ready("a");
    assert_eq!(s.status().get("boot"), Some(&Value::Null));
    s.stoker("confirm").exits(1).says("[boot]");
    s.stoker("reject").exits(1).says("[boot]");
}

#[rstest]
fn an_image_is_confirmed_once_all_that_it_requires_has_stayed_ready(
    #[values(Death, Reexec)] succession: Succession,
) {
    let succeed = or_skip!(succession.possible());
    let s = on_trial(
        &[SETTLE, "requires = ['a', 'm']"],
        &[&plain(), &step("m", "await=go", &[]), &service("unimportant", "exit=1", &[])],
    );
    s.wait_age("a", "ready", 400);
    succeed(&s);
    s.stoker("status").says("boot: trial").says("waiting for m");
    s.touch("go");
    wait_boot(&s, "confirmed");
    succeed(&s);
    let_pass(&s, "a", "ready", 400);
    assert_eq!((verdicts(&s), s.status()["boot"]["state"].take()), ([1, 0], "confirmed".into()));
}

#[test]
fn an_image_that_is_not_on_trial_is_never_rejected() {
    let s = on_trial(
        &[&command("on_trial", "exit=1"), DEADLINE],
        &[&service("a", "exit=1", &[NO_RETRY])],
    );
    wait_boot(&s, "confirmed");
    let_pass(&s, "a", "backoff", 600);
    s.stoker("reject").exits(1).says("not on trial");
    s.ok("confirm");
    assert_eq!((verdicts(&s), s.power().len()), ([0, 0], 0));
}

#[rstest]
#[case::never_comes_up("exit=1 ready")]
#[case::hangs("await=never ready")]
#[case::flaps("ready sleep=30 exit=1")]
fn an_image_is_rejected_and_left_if_its_engine(#[case] actions: &str) {
    let s = on_trial(&[DEADLINE], &[&service("a", actions, &[QUICK])]);
    assert_has(s.wait_power(1), "rejected");
    wait_boot(&s, "rejected");
    assert_eq!(verdicts(&s), [0, 1]);
}

#[test]
fn an_image_whose_configuration_is_invalid_is_rejected() {
    let s = on_trial(&[DEADLINE], &[&plain(), "[service.b]\ncomand = []"]);
    s.wait_power(1);
    assert_eq!(verdicts(&s), [0, 1]);
}

#[test]
fn so_is_one_where_the_mistake_is_in_the_required_job() {
    let s = on_trial(&[DEADLINE], &[&service("a", "", &["neds = []"])]);
    s.wait_power(1);
}

#[test]
fn a_rejected_image_is_left_by_its_own_command_even_with_the_count_spent() {
    let s = on_trial(
        &[DEADLINE, &command("reboot", "")],
        &["supervisor.reboots.max = 0", &service("a", "exit=1", &[])],
    );
    s.wait_trace("reboot", "exit 0", 1);
    assert!(s.power().is_empty());
}

#[test]
fn a_boot_loader_that_does_not_fall_back_makes_no_endless_loop() {
    let s = on_trial(&[DEADLINE], &["supervisor.reboots.max = 2", &service("a", "exit=1", &[])]);
    for nth in 1..=2 {
        s.wait_power(nth);
        s.reboot();
    }
    s.wait_complaint("no reboot");
}

#[test]
fn a_working_migration_holds_the_clock() {
    let disk = or_skip!(file_on_disk());
    let work = format!("work={} await=never", disk.path().display());
    let s = on_trial(
        &[&format!("deadline = {LIMIT}")],
        &[&plain(), &step("m", &work, &["needed_by = ['a']"])],
    );
    let pid = s.wait_trace("m", "await never", 1);
    s.wait_age("m", "running", PAST_THE_LIMIT);
    assert_eq!(verdicts(&s), [0, 0]);
    signal(pid, SIGUSR1);
    s.wait_power(1);
}

#[rstest]
fn a_user_may_decide(#[values("confirm", "reject")] verb: &str) {
    let s = on_trial(&[], &[&plain()]);
    s.ok(verb);
    assert_eq!(s.count(verb, "exit 0"), 1);
    wait_boot(&s, &format!("{verb}ed"));
    if verb == "reject" {
        s.wait_power(1);
    }
}

#[rstest]
fn a_command_that_fails_or_hangs_is_shown_and_tried_again(
    #[values("confirm", "reject")] verb: &str,
    #[values("require=mended", "await=mended")] fault: &str,
) {
    let (limit, actions) = if verb == "confirm" { (SETTLE, "") } else { (DEADLINE, "exit=1") };
    let s = on_trial(
        &[&command(verb, &format!("lock {fault}")), "timeout = '500ms'", limit],
        &[&service("a", actions, &[])],
    );
    let state = if verb == "confirm" { "sound" } else { "trial" };
    assert_eq!(s.wait_complaint(&format!("boot.{verb} failed"))["boot"]["state"], state);
    s.wait_trace(verb, "start", 2);
    assert!(s.power().is_empty());
    s.touch("mended");
    wait_boot(&s, &format!("{verb}ed"));
    assert_lacks(s.status()["reasons"].to_string(), "boot.");
}

#[test]
fn a_user_hears_that_the_command_has_failed() {
    let s = on_trial(&[&command("confirm", "require=flash")], &[&plain()]);
    s.stoker("confirm").exits(1).says("cannot find flash");
}

#[rstest]
#[case::says_so("test -e ~/known || exit 75")]
#[case::is_missing("test -e ~/known || ~/absent")]
#[case::is_killed("test -e ~/known || kill -9 $$$$")]
fn on_trial_is_asked_again_if_it_cannot_tell_and(#[case] script: &str) {
    let s = on_trial(&[&format!("on_trial = {}", shell(script)), SETTLE], &[&plain()]);
    assert_eq!(s.wait_complaint("boot.on_trial")["boot"]["state"], "trial");
    s.touch("known");
    s.wait_trace("confirm", "exit 0", 1);
}

#[test]
fn a_verdict_that_stokers_death_cuts_short_is_carried_out() {
    let s = on_trial(
        &[&command("reject", "await=go"), DEADLINE],
        &[&service("a", "require=mended ready", &[QUICK])],
    );
    s.wait_trace("reject", "await go", 1);
    s.touch("mended");
    s.crash_and_respawn();
    s.touch("go");
    s.wait_power(1);
}

#[rstest]
fn an_irreversible_step_starts_only_once_the_image_is_confirmed(
    #[values("", "only_if = [{ path = '~/trace' }]")] keys: &str,
) {
    let s = on_trial(
        &[&command("confirm", "await=go")],
        &[&plain(), &step("m", "", &["irreversible = true", "needed_by = ['a']", keys])],
    );
    s.wait_trace("confirm", "await go", 1);
    assert_eq!(let_pass(&s, "m", "waiting", 200)["reason_code"], "confirm");
    s.touch("go");
    s.ready("a");
    assert_eq!(s.order("exit 0"), ["on_trial", "confirm", "m"]);
}

#[rstest]
#[case::is_done_already("", true)]
#[case::is_skipped("only_if = [{ path = '~/old-data' }]", false)]
#[case::cannot_start_yet("wait_for = [{ path = '~/disk' }]", false)]
fn no_image_is_confirmed_for_an_irreversible_step_that(#[case] keys: &str, #[case] done: bool) {
    let s = on_trial(&[], &[&plain()]);
    s.cut_power();
    s.configure(&(plain() + &step("m", "", &["irreversible = true", keys])));
    if done {
        s.write("state/steps/m.json", r#"{"version":1,"done":1,"started":false}"#);
    }
    s.run();
    until("the trial", || !s.events(None, "boot").is_empty());
    let_pass(&s, "a", "ready", 300);
    assert_eq!((verdicts(&s), s.count("m", "start")), ([0, 0], 0));
}

#[test]
fn with_no_boot_table_an_irreversible_step_just_runs() {
    start(&[&step("m", "", &["irreversible = true"])]).wait_state("m", "done");
}
