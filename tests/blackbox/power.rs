//! `reboot` and `poweroff`, with stand-ins for the machine's commands; and ending with no supervisor.

use rstest::rstest;

use crate::fixtures::*;

#[rstest]
fn the_command_runs_once_all_jobs_have_stopped(#[values("reboot", "poweroff")] verb: &str) {
    let s = start(&[&service("a", "shim linger=go ready", &[])]);
    s.ready("a");
    s.stoker_with(&[verb, "--reason", "a new $image; 100%"]).exits(0);
    s.wait_trace("a", "SIGTERM", 1);
    let_pass(&s, "a", "stopping", 100);
    assert!(s.power().is_empty());
    s.touch("go");
    assert_eq!(s.wait_power(1), format!("{verb}: a new $image; 100%"));
    assert_eq!(s.events(None, verb), ["a new $image; 100%"]);
    // As init does on its way down.
    s.ok("shutdown");
    s.crash_and_respawn();
    s.wait_system("stopped");
    assert_eq!(s.count("a", "start"), 1);
}

#[test]
fn a_reboot_outlasts_stokers_death() {
    let s = start(&[&service("a", "linger=go ready", &[])]);
    s.ready("a");
    s.ok("reboot --reason update");
    s.crash_and_respawn();
    s.touch("go");
    assert_eq!(s.wait_power(1), "reboot: update");
    assert_eq!(s.count("a", "start"), 1);
}

#[test]
fn a_reboot_may_follow_a_shutdown() {
    let s = start(&[&plain()]);
    s.ready("a");
    s.ok("shutdown");
    s.ok("reboot");
    s.wait_power(1);
}

#[rstest]
fn a_service_may_ask(#[values("reboot", "poweroff")] verb: &str) {
    let script = shell(&format!("stoker {verb} --reason agent; exec ~/engine"));
    let s = start(&[&format!("[service.agent]\ncommand = {script}")]);
    assert_eq!(s.wait_power(1), format!("{verb}: agent"));
}

#[test]
fn a_step_that_ends_by_asking_for_a_reboot_is_done_after_it() {
    let script = shell("stoker reboot && ~/engine sleep=100 exit=0");
    let s = start(&[
        &format!("[step.resize]\ncommand = {script}"),
        &service("a", "ready", &["needs = ['resize']"]),
    ]);
    s.wait_power(1);
    assert_eq!(s.count("a", "start"), 0);
    s.reboot();
    s.ready("a");
    assert_eq!((s.count("resize", "start"), s.power().len()), (1, 1));
}

#[test]
fn a_hook_may_ask_and_so_may_one_that_runs_at_the_shutdown() {
    let hooks = format!(
        "post_start = [{{ command = {} }}]\npost_stop = [{{ command = {0} }}]",
        shell("stoker reboot")
    );
    start(&[&service("a", "ready", &[&hooks])]).wait_power(1);
}

#[rstest]
#[case::fails(&shell("echo no init >&2; exit 1"), "no init")]
#[case::is_missing("['~/absent']", "absent")]
#[case::is_killed(&shell("kill -9 $$$$"), "killed")]
fn the_jobs_come_back_if_the_command(#[case] command: &str, #[case] cause: &str) {
    let s = start(&[
        &format!("supervisor.reboot_command = {command}"),
        &service("a", "serve ready", &[LISTEN]),
    ]);
    let old = s.ready("a");
    s.ok("reboot");
    let new = s.ready_after("a", old);
    assert_has(s.wait_complaint("reboot_command failed")["warnings"].to_string(), cause);
    assert_eq!(s.send_ping("api.sock").answered_by(), new);
}

#[test]
fn a_boot_step_that_was_undone_for_a_reboot_that_failed_runs_again() {
    let undo = format!("on_shutdown = {}", engine("as=unmount exit=0"));
    let s = start(&[
        "supervisor.reboot_command = ['false']",
        &step("mount", "", &["run = 'boot'", &undo]),
        &service("a", "ready", &["needs = ['mount']"]),
    ]);
    let old = s.ready("a");
    s.ok("reboot");
    s.ready_after("a", old);
    assert_eq!(s.order("start"), ["mount", "a", "unmount", "mount", "a"]);
}

#[test]
fn a_device_whose_jobs_are_invalid_can_be_rebooted() {
    let s = start(&["[service.a]\ncomand = []"]);
    s.wait_system("degraded");
    s.ok("reboot");
    s.wait_power(1);
}

fn engine_without_its_supervisor(end: Signal) -> Sandbox {
    let containers = format!("on_shutdown = {}", engine("as=containers exit=0"));
    let s = start(&[
        &service("runtime", "shim ready", &[]),
        &service("a", "ready", &["needs = ['runtime']", &containers]),
    ]);
    s.ready("a");
    s.wait_trace("shim", "idle", 1);
    s.end_stoker(end);
    s
}

#[rstest]
fn shutdown_stops_everything_in_order_with_no_supervisor(#[values(SIGKILL, SIGTERM)] end: Signal) {
    let s = engine_without_its_supervisor(end);
    assert_has(s.ok("shutdown"), "stopped");
    assert_eq!(s.order("exit 0"), ["containers", "a", "runtime", "shim"]);
    s.run();
    s.wait_system("stopped");
    assert_eq!(s.count("a", "start"), 1);
}

#[test]
fn it_finishes_the_work_of_a_supervisor_that_dies_meanwhile() {
    let s = start(&[
        &service("runtime", "", &[]),
        &service("a", "linger=go", &["needs = ['runtime']"]),
    ]);
    s.ready("a");
    s.ready("runtime");
    let shutdown = s.background("shutdown");
    shutdown.wait_output("waiting for a");
    s.end_stoker(SIGKILL);
    s.touch("go");
    assert_eq!(shutdown.wait(), 0);
    assert_eq!(s.order("exit 0"), ["a", "runtime"]);
}

#[test]
fn reboot_needs_no_supervisor_either() {
    let s = engine_without_its_supervisor(SIGKILL);
    s.ok("reboot --reason late");
    assert_eq!(s.order("exit 0"), ["containers", "a", "runtime", "shim"]);
    assert_eq!(s.power(), ["reboot: late"]);
}

#[test]
fn a_job_may_ask_for_a_reboot_with_no_supervisor() {
    let script = shell("~/engine await=go exit=0; stoker reboot --reason agent");
    let s = start(&[&format!("[service.agent]\ncommand = {script}\nkill = 'all'"), &plain()]);
    s.ready("a");
    s.wait_trace("agent", "await go", 1);
    s.end_stoker(SIGKILL);
    s.touch("go");
    assert_eq!(s.wait_power(1), "reboot: agent");
    assert_eq!(s.count("a", "exit 0"), 1);
}

/// Nothing here may give a valid argument or `-f`: those go to the kernel. The board scenario
/// `tryboot` has them.
#[rstest]
#[case("reboot", "", "reboot")]
#[case("poweroff", "", "poweroff")]
#[case("halt", "-p", "poweroff")]
#[case("shutdown", "-r now", "reboot")]
#[case("shutdown", "-h now", "poweroff")]
fn the_links_to_systemctl_ask_stoker(#[case] name: &str, #[case] words: &str, #[case] verb: &str) {
    let s = start(&[&plain()]);
    s.ready("a");
    std::os::unix::fs::symlink(programs::binary(), s.path(name)).unwrap();
    let mut argv = programs::runner();
    argv.push(s.path(name).display().to_string());
    argv.extend(words.split_whitespace().map(String::from));
    s.execute(&argv).exits(0);
    assert!(s.wait_power(1).starts_with(verb));
}

#[test]
fn a_poweroff_takes_no_argument() {
    sandbox(&[]).stoker("poweroff --argument x").exits(2).says("takes no --argument");
}
