//! stoker under the name `systemctl`.

use crate::support::{Output, Sandbox, assert_has, programs};
use rstest::rstest;

const JOBS: &str = r#"
[service.web]
command = ["~/engine", "say=one", "say=two", "ready"]
ready = "notify"
reload = "SIGHUP"
description = "The web server"

[service.spare]
command = ["~/engine"]
autostart = false

[service.slow]
command = ["~/engine", "await=go", "ready"]
ready = "notify"
autostart = false

[service.crashing]
command = ["~/engine", "exit=7"]
ready = "notify"
autostart = false
backoff = { min = "1h" }

[step.setup]
command = ["~/engine", "exit=0"]

[step.nightly]
command = ["~/engine", "exit=0"]
schedule = { every = "24h" }

[step.failing]
command = ["~/engine", "exit=1"]
run = "on-demand"
backoff = { min = "1h" }
"#;

fn running() -> Sandbox {
    let sandbox = Sandbox::start(JOBS);
    sandbox.wait_system("ok");
    sandbox
}

pub fn systemctl(sandbox: &Sandbox, line: &str) -> Output {
    if !sandbox.exists("systemctl") {
        std::os::unix::fs::symlink(programs::binary(), sandbox.path("systemctl"))
            .expect("make the link");
    }
    let mut argv = programs::runner();
    argv.push("~/systemctl".into());
    argv.extend(line.split_whitespace().map(String::from));
    sandbox.execute(&argv)
}

#[rstest]
#[case("is-active web.service", 0, "active\n")]
#[case("is-active web.socket", 0, "active\n")]
#[case("is-active spare", 3, "inactive\n")]
#[case("is-active spare setup", 0, "inactive\nactive\n")]
#[case("is-active failing absent", 3, "inactive\ninactive\n")]
#[case("-q is-active spare", 3, "")]
#[case("is-failed web", 1, "active\n")]
#[case("is-enabled web setup", 0, "enabled\nenabled\n")]
#[case("is-enabled spare", 1, "disabled\n")]
#[case("enable web", 0, "")]
#[case("reset-failed", 0, "")]
#[case("reset-failed web", 0, "")]
#[case("--no-pager show -p SubState,Id web", 0, "Id=web.service\nSubState=running\n")]
#[case("show --property=ActiveState --value web spare", 0, "active\n\ninactive\n")]
#[case("show -P MainPID spare", 0, "0\n")]
#[case("is-active we? s[a-e]t*", 0, "active\nactive\n")]
#[case("is-active absent*", 3, "")]
#[case("stop absent*", 0, "")]
#[case("is-active proc.mount -- -.mount", 0, "active\nactive\n")]
#[case(
    "is-active absent.mount dev-absent.device rescue.target",
    3,
    "inactive\ninactive\ninactive\n"
)]
#[case("is-active dev-null.device sys-subsystem-net-devices-lo.device", 0, "active\nactive\n")]
#[case("is-active multi-user.target", 0, "active\n")]
#[case("is-active nightly.timer nightly", 0, "active\ninactive\n")]
#[case("is-system-running --wait", 0, "running\n")]
#[case(
    "list-units --no-legend -t service",
    0,
    "setup.service loaded active exited  setup.service\nweb.service   loaded active running The web server\n"
)]
#[case(
    "list-units --no-legend --all spare",
    0,
    "spare.service loaded inactive dead spare.service\n"
)]
#[case("--failed", 0, "UNIT LOAD ACTIVE SUB DESCRIPTION\n\n0 loaded units listed.\n")]
#[case(
    "list-unit-files --no-legend sp* web.service",
    0,
    "spare.service disabled -\nweb.service   enabled  -\n"
)]
#[case("list-unit-files --no-legend absent*", 1, "")]
#[case("show -p LoadState absent", 0, "LoadState=not-found\n")]
fn a_question_gets_systemd_s_answer(#[case] line: &str, #[case] code: i32, #[case] stdout: &str) {
    let output = systemctl(&running(), line).exits(code);
    assert_eq!((output.stdout.as_str(), output.stderr.as_str()), (stdout, ""));
}

#[rstest]
#[case("start absent", 5, "Failed to start absent.service: Unit absent.service not found.")]
#[case("stop absent", 5, "Unit absent.service not loaded.")]
#[case("status absent", 4, "Unit absent.service could not be found.")]
#[case("reload spare", 3, "Job type reload is not applicable")]
#[case("disable absent", 1, "Unit file absent.service does not exist.")]
#[case("cat absent", 1, "No files found for absent.service.")]
#[case("stop proc.mount", 1, "stoker only runs jobs")]
#[case("kill -s NONSENSE web", 1, "Failed to parse signal")]
#[case("start", 1, "Too few arguments.")]
#[case("isolate web", 1, "Unknown command verb isolate.")]
#[case("--user start web", 1, "unrecognized option '--user'")]
fn what_cannot_be_done_fails_with_its_cause(
    #[case] line: &str,
    #[case] code: i32,
    #[case] cause: &str,
) {
    assert_has(systemctl(&running(), line).exits(code).stderr, cause);
}

#[test]
fn start_stop_and_restart_wait_and_say_nothing() {
    let sandbox = running();
    let first = sandbox.pid("web");
    assert_eq!(systemctl(&sandbox, "restart web").exits(0).text(), "");
    assert_ne!(sandbox.pid("web"), first);
    assert_eq!(systemctl(&sandbox, "stop web").exits(0).text(), "");
    assert_eq!(sandbox.job("web")["state"], "stopped");
    systemctl(&sandbox, "reload web").exits(1).says("web.service is not active, cannot reload.");
    assert_eq!(systemctl(&sandbox, "start web spare").exits(0).text(), "");
    assert_eq!([&sandbox.job("web")["state"], &sandbox.job("spare")["state"]], ["ready"; 2]);
}

#[test]
fn try_restart_leaves_a_stopped_service_alone() {
    let sandbox = running();
    let first = sandbox.pid("web");
    systemctl(&sandbox, "try-restart web spare").exits(0);
    assert_ne!(sandbox.pid("web"), first);
    assert_eq!(sandbox.job("spare")["state"], "stopped");
}

#[test]
fn no_block_returns_while_the_service_is_activating() {
    let sandbox = running();
    systemctl(&sandbox, "start --no-block slow").exits(0);
    assert_eq!(systemctl(&sandbox, "is-active slow").exits(3).stdout, "activating\n");
}

#[test]
fn a_failed_start_exits_1_and_only_a_step_counts_as_failed() {
    let sandbox = running();
    systemctl(&sandbox, "start crashing").exits(1).says("Job for crashing.service failed");
    systemctl(&sandbox, "start failing").exits(1);
    assert_eq!(
        systemctl(&sandbox, "is-failed crashing failing").exits(0).stdout,
        "activating\nfailed\n"
    );
    let shown = systemctl(&sandbox, "show -p Result,ExecMainStatus crashing").stdout;
    assert_eq!(shown, "Result=exit-code\nExecMainStatus=7\n");
}

#[test]
fn reload_and_kill_signal_the_main_process() {
    let sandbox = running();
    let first = sandbox.pid("web");
    systemctl(&sandbox, "reload web").exits(0);
    assert_eq!(sandbox.wait_trace("web", "SIGHUP", 1), first);
    systemctl(&sandbox, "kill --signal=KILL web").exits(0);
    sandbox.ready_after("web", first);
    assert_eq!(sandbox.job("web")["last_exit"]["signal"], "SIGKILL");
}

#[test]
fn status_shows_the_state_the_pid_and_the_last_lines() {
    let sandbox = running();
    sandbox.wait_log("web", "two");
    let output = systemctl(&sandbox, "status -n 1 web").exits(0);
    let output =
        output.says("web.service - The web server\n").says("     Active: active (running)");
    let output = output.says(&format!("   Main PID: {} (", sandbox.pid("web")));
    assert!(output.stdout.ends_with("\n\ntwo\n"), "{}", output.stdout);
    systemctl(&sandbox, "status spare").exits(3).says("Active: inactive (dead)");
}

#[test]
fn daemon_reload_reads_the_configuration() {
    let sandbox = running();
    sandbox.write("etc/60-new.toml", "service.new.command = [\"~/engine\"]");
    assert_eq!(systemctl(&sandbox, "daemon-reload").exits(0).text(), "");
    sandbox.ready("new");
    sandbox.write("etc/60-new.toml", "garbage");
    systemctl(&sandbox, "daemon-reload").exits(1).says("60-new.toml:1");
}

#[test]
fn with_no_supervisor_only_enabling_works() {
    let sandbox = Sandbox::new(JOBS);
    systemctl(&sandbox, "enable web").exits(0);
    assert_eq!(systemctl(&sandbox, "is-enabled spare").exits(1).stdout, "disabled\n");
    systemctl(&sandbox, "is-active web").exits(1).says("no supervisor");
    assert_eq!(systemctl(&sandbox, "is-system-running").exits(1).stdout, "offline\n");
    systemctl(&sandbox, "enable spare").exits(0);
    systemctl(&sandbox, "mask web").exits(0);
    sandbox.run();
    sandbox.ready("spare");
    sandbox.wait_reason_code("web", "masked");
}

#[test]
fn enabling_takes_effect_at_the_next_boot_or_now() {
    let sandbox = running();
    let first = sandbox.pid("web");
    assert_eq!(systemctl(&sandbox, "disable web").exits(0).text(), "");
    systemctl(&sandbox, "enable /lib/systemd/system/spare.service").exits(0);
    assert_eq!(sandbox.pid("web"), first);
    assert_eq!(systemctl(&sandbox, "is-active spare").stdout, "inactive\n");
    sandbox.reboot();
    sandbox.ready("spare");
    assert_eq!(systemctl(&sandbox, "is-active web").stdout, "inactive\n");
    systemctl(&sandbox, "enable --now web").exits(0);
    systemctl(&sandbox, "disable --now spare").exits(0);
    assert_eq!(systemctl(&sandbox, "is-active web spare").stdout, "active\ninactive\n");
}

#[test]
fn nothing_starts_a_masked_job() {
    let sandbox = running();
    systemctl(&sandbox, "mask --now web").exits(0);
    for verb in ["start", "restart", "reload-or-restart", "enable"] {
        systemctl(&sandbox, &format!("{verb} web")).exits(1).says("web.service is masked.");
    }
    systemctl(&sandbox, "try-restart web").exits(0);
    assert_eq!(
        systemctl(&sandbox, "show -P LoadState,ActiveState web").stdout,
        "masked\ninactive\n"
    );
    systemctl(&sandbox, "unmask web").exits(0);
    systemctl(&sandbox, "start web").exits(0);
    assert_eq!(systemctl(&sandbox, "is-enabled web").stdout, "enabled\n");
}

#[test]
fn restart_does_not_end_an_endless_stop() {
    let sandbox = running();
    sandbox.ok("stop web --for forever");
    systemctl(&sandbox, "restart web").exits(1).says("stopped for ever");
    assert_eq!(sandbox.job("web")["hold"]["forever"], true);
}

#[test]
fn reload_or_restart_does_what_the_job_allows() {
    let sandbox = running();
    let web = sandbox.pid("web");
    systemctl(&sandbox, "reload-or-restart web spare").exits(0);
    assert_eq!(sandbox.wait_trace("web", "SIGHUP", 1), web);
    let spare = sandbox.pid("spare");
    systemctl(&sandbox, "try-reload-or-restart spare slow").exits(0);
    assert_ne!(sandbox.pid("spare"), spare);
    assert_eq!(sandbox.job("slow")["starts"], 0);
}

#[test]
fn a_timer_stops_and_starts_without_running_its_job() {
    let sandbox = running();
    systemctl(&sandbox, "list-timers")
        .exits(0)
        .says("nightly.timer nightly.service\n\n1 timers listed.");
    systemctl(&sandbox, "stop nightly.timer").exits(0);
    systemctl(&sandbox, "is-active nightly.timer").exits(3);
    systemctl(&sandbox, "start nightly.timer").exits(0);
    systemctl(&sandbox, "is-active nightly.timer").exits(0);
    assert_eq!(sandbox.job("nightly")["starts"], 0);
    systemctl(&sandbox, "start nightly").exits(0);
    assert_eq!(sandbox.job("nightly")["starts"], 1);
}

#[test]
fn enabling_a_unit_file_imports_it() {
    let sandbox = running();
    sandbox.write("new.service", "[Service]\nExecStart=~/engine \"say=a b\"\n");
    systemctl(&sandbox, "enable ~/new.service").exits(0).says("90-new.toml");
    assert_eq!(
        systemctl(&sandbox, "show -P ActiveState,UnitFileState new").stdout,
        "inactive\nenabled\n"
    );
    systemctl(&sandbox, "cat new").exits(0).says("/engine \"say=a b\"\n");
    systemctl(&sandbox, "start new").exits(0);
    sandbox.wait_log("new", "a b");
}

#[rstest]
fn the_device_is_ended_by_its_own_command(#[values("reboot", "poweroff")] verb: &str) {
    let sandbox = running();
    systemctl(&sandbox, &format!("{verb} --message=why")).exits(0);
    let said = || sandbox.exists("power") && sandbox.read("power") == format!("{verb}: why\n");
    crate::support::until("the stand-in for the command", said);
}
