//! Services that end on purpose, and jobs that a condition skips.

use rstest::rstest;

use crate::fixtures::*;

const ON_FAILURE: &str = "restart = 'on-failure'";

fn with_dependent(job: &str) -> Sandbox {
    sandbox(&[job, &service("b", "", &["needs = ['a']"])])
}

#[rstest]
#[case("exit=0", "")]
#[case("exit=143", "success = [0, 143]")]
fn a_service_that_has_finished_stays_so_for_this_boot(
    #[case] actions: &str,
    #[case] success: &str,
    #[values(Death, Reexec)] succession: Succession,
) {
    let succeed = or_skip!(succession.possible());
    let s =
        with_dependent(&service("a", actions, &[ON_FAILURE, success, "ready = 'notify'", QUICK]));
    s.run();
    s.wait_reason_code("a", "finished");
    succeed(&s);
    s.ok("reload-config");
    s.ok("wait");
    s.ok("wait a");
    s.ready("b");
    assert_eq!((s.job("a")["state"].take(), s.count("a", "start")), ("stopped".into(), 1));
    s.ok("start a");
    assert_eq!(s.count("a", "start"), 2);
    s.reboot();
    s.wait_trace("a", "start", 3);
}

#[rstest]
#[case::by_default("exit=0", "")]
#[case::after_a_failure("exit=1", ON_FAILURE)]
#[case::after_a_status_that_is_not_listed("exit=0", "restart = 'on-failure'\nsuccess = [2]")]
#[case::whatever_success_says("exit=2", "success = [2]")]
fn it_is_started_again(#[case] actions: &str, #[case] keys: &str) {
    start(&[&service("a", actions, &[keys, QUICK])]).wait_trace("a", "start", 3);
}

#[test]
fn a_signal_may_be_a_success() {
    let s = start(&[&service("a", "", &[ON_FAILURE, "success = ['SIGUSR2']"])]);
    signal(kill_and_await(&s, "a"), SIGUSR2);
    s.wait_reason_code("a", "finished");
}

#[test]
fn with_restart_never_a_failure_is_final_and_shows() {
    let s = start(&[&service("a", "require=mended ready", &["restart = 'never'", QUICK])]);
    s.wait_reason_code("a", "gave-up");
    s.crash_and_respawn();
    let_pass(&s, "a", "stopped", 200);
    assert_eq!(s.count("a", "start"), 1);
    s.stoker("status").exits(3).says("a has failed");
    s.stoker("wait a").exits(1);
    s.touch("mended");
    s.ok("start a");
    s.ok("status");
}

#[rstest]
#[case("path = '~/full'", true)]
#[case("path = '~/absent'", false)]
#[case("absent = '~/absent'", true)]
#[case("absent = '~/empty'", false)]
#[case("not_empty = '~/full'", true)]
#[case("not_empty = '~/etc'", true)]
#[case("not_empty = '~/empty'", false)]
#[case("executable = '~/engine'", true)]
#[case("executable = '~/full'", false)]
#[case("executable = '~/etc'", false)]
#[case("command = ['test', '${MODE}', '=', 'on']", true)]
#[case("command = ['false']", false)]
#[case("path = '~/full' }, { path = '~/absent'", false)]
fn only_if_lets_a_job_start_or_skips_it(#[case] test: &str, #[case] holds: bool) {
    let keys =
        [&format!("only_if = [{{ {test} }}]"), "env = { MODE = 'on' }", &hook("pre_start", "")];
    let s = with_dependent(&service("a", "ready", &keys));
    s.write("full", "x");
    s.touch("empty");
    s.run();
    s.ok("wait");
    s.ready("b");
    assert_eq!([s.count("pre_start", "start"), s.count("a", "start")], [usize::from(holds); 2]);
    assert_eq!(s.job("a")["reason_code"] == "skipped", !holds);
}

#[rstest]
fn a_skipped_job_says_why_and_is_tried_again_on_request(
    #[values(Death, Reexec)] succession: Succession,
) {
    let succeed = or_skip!(succession.possible());
    let s = start(&[&service("a", "serve ready", &["only_if = [{ path = '~/a.conf' }]", LISTEN])]);
    s.wait_reason_code("a", "skipped");
    s.stoker("start a").exits(0).says("a.conf does not exist");
    // A client would wait for ever.
    assert!(!s.exists("api.sock"));
    s.touch("a.conf");
    succeed(&s);
    assert_has(let_pass(&s, "a", "stopped", 100)["reason"].to_string(), "a.conf does not exist");
    s.ok("start a");
    assert_eq!(s.send_ping("api.sock").answered_by(), s.pid("a"));
}

#[test]
fn a_condition_is_tried_after_what_the_job_waits_for() {
    let s = start(&[
        &step("m", "sleep=100 pid=made", &[]),
        &service("a", "", &["after = ['m']", "only_if = [{ path = '~/made' }]"]),
    ]);
    s.ready("a");
}

#[test]
fn a_skipped_step_is_not_done_for_good() {
    let s = start(&[&step("m", "", &["only_if = [{ path = '~/old-data' }]"])]);
    s.ok("wait m");
    s.touch("old-data");
    s.reboot();
    s.wait_trace("m", "exit 0", 1);
}

#[test]
fn a_condition_that_cannot_be_tried_is_a_failure() {
    let s = start(&[&service("a", "", &["only_if = [{ command = ['~/absent'] }]", NO_RETRY])]);
    assert_has(s.wait_state("a", "backoff")["reason"].to_string(), "only_if");
}

#[test]
fn a_condition_whose_answer_stoker_has_missed_is_tried_again() {
    let test = format!("only_if = [{{ command = {} }}]", engine("as=test await=go exit=1"));
    let s = start(&[&service("a", "", &[&test])]);
    s.wait_trace("test", "await go", 1);
    s.crash_and_respawn();
    s.touch("go");
    s.wait_reason_code("a", "skipped");
    assert_eq!(s.count("a", "start"), 0);
}

#[test]
fn a_stop_ends_a_condition_that_hangs() {
    let test = format!("only_if = [{{ command = {} }}]", engine("as=test await=never"));
    let s = start(&[&service("a", "", &[&test])]);
    let pid = s.wait_trace("test", "await never", 1);
    s.ok("stop a");
    s.wait_gone(pid);
}
