//! Sockets that stoker holds for a service, and pid files.

use std::os::unix::fs::MetadataExt;

use rstest::rstest;

use crate::fixtures::*;

const PID_FILE: &str = "pid_files = [{ path = '~/engine.pid', comm = 'engine' }]";

#[test]
fn sockets_are_passed_in_order_with_their_names() {
    let listen = "listen = [{ path = '~/one.sock' }, { path = '~/new/two.sock', name = 'api' }]";
    let s = start(&[&service("a", "dump serve ready", &[listen])]);
    let pid = s.ready("a");
    let dump = s.dump("a", 1);
    assert_eq!(dump["env"]["LISTEN_FDS"], "2");
    assert_eq!(dump["env"]["LISTEN_PID"], pid.to_string());
    assert_eq!(dump["env"]["LISTEN_FDNAMES"], "a:api");
    assert_eq!(dump["fds"].as_object().unwrap().len(), 5);
    assert_eq!(s.send_ping("one.sock").answered_by(), pid);
    assert_eq!(s.send_ping("new/two.sock").answered_by(), pid);
}

#[test]
fn a_client_that_connects_in_the_gap_is_answered() {
    let s = start(&[&service("a", "serve ready", &[LISTEN, NO_RETRY])]);
    signal(s.ready("a"), SIGKILL);
    s.wait_state("a", "backoff");
    let ping = s.send_ping("api.sock");
    s.ok("start a");
    assert_eq!(ping.answered_by(), s.pid("a"));
}

#[test]
fn the_socket_file_is_the_same_one_after_restarts() {
    let s = start(&[&service("a", "serve ready", &[LISTEN])]);
    s.ready("a");
    // A second link to the file is what a container's bind mount amounts to.
    std::fs::hard_link(s.path("api.sock"), s.path("mounted.sock")).unwrap();
    kill_and_await(&s, "a");
    for command in ["restart a", "stop a", "start a"] {
        s.ok(command);
    }
    s.configure(&service("a", "serve ready", &[LISTEN, "env = { NEW = '1' }"]));
    let old = s.pid("a");
    s.ok("reload-config");
    let new = s.ready_after("a", old);
    assert_eq!(s.send_ping("mounted.sock").answered_by(), new);
}

#[rstest]
#[case::default("", 0o660)]
#[case::given(", mode = '0600'", 0o600)]
#[case::wider_than_the_umask(", mode = '0666'", 0o666)]
fn the_mode_of_a_socket(#[case] key: &str, #[case] mode: u32) {
    let s = start(&[&service("a", "", &[&format!("listen = [{{ path = '~/api.sock'{key} }}]")])]);
    s.ready("a");
    assert_eq!(s.path("api.sock").metadata().unwrap().mode() & 0o777, mode);
}

#[test]
fn the_owner_of_a_socket() {
    skip_if!(!is_root(), "giving a file away needs root");
    let s = start(&[&service(
        "a",
        "",
        &["listen = [{ path = '~/api.sock', user = 4321, group = 4322 }]"],
    )]);
    s.ready("a");
    let file = s.path("api.sock").metadata().unwrap();
    assert_eq!((file.uid(), file.gid()), (4321, 4322));
}

#[test]
fn a_missing_group_is_only_a_warning() {
    let s = start(&[&service(
        "a",
        "",
        &["listen = [{ path = '~/api.sock', group = 'no-such-group' }]"],
    )]);
    s.wait_system("ok");
    s.wait_complaint("no-such-group");
}

#[rstest]
#[case::a_stale_socket(&["~/engine", "as=old", "bind=api.sock", "exit=0"])]
#[case::an_empty_folder(&["mkdir", "api.sock"])]
#[case::an_empty_file(&["touch", "api.sock"])]
fn what_is_dead_at_the_path_is_cleared(#[case] leave: &[&str]) {
    let s = sandbox(&[&service("a", "serve ready", &[LISTEN])]);
    s.execute(leave).exits(0);
    s.run();
    let pid = s.ready("a");
    assert_eq!(s.send_ping("api.sock").answered_by(), pid);
}

#[test]
fn a_live_socket_at_the_path_is_left_to_its_owner() {
    let s = sandbox(&[&service("a", "serve ready", &[LISTEN, QUICK])]);
    let owner = s.spawn(&["~/engine", "as=owner", "bind=api.sock"]).pid;
    s.wait_trace("owner", "idle", 1);
    s.run();
    s.wait_reason("a", "api.sock");
    assert_eq!(s.send_ping("api.sock").answered_by(), owner);
    signal(owner, SIGKILL);
    s.ready("a");
}

#[rstest]
fn data_at_the_path_is_set_aside(#[values("api.sock", "api.sock/file")] file: &str) {
    let s = sandbox(&[&service("a", "serve ready", &[LISTEN, NO_RETRY])]);
    s.write(file, "precious");
    s.run();
    s.ready("a");
    s.supervisor().wait_output("api.sock.displaced");
    assert_eq!(s.read(&file.replace("api.sock", "api.sock.displaced")), "precious");
}

#[test]
fn a_socket_file_that_was_deleted_is_back_at_the_next_start() {
    let s = start(&[&service("a", "serve ready", &[LISTEN])]);
    s.ready("a");
    s.remove("api.sock");
    let pid = kill_and_await(&s, "a");
    assert_eq!(s.send_ping("api.sock").answered_by(), pid);
}

#[test]
fn a_hook_gets_no_socket() {
    let s = start(&[&service("a", "", &[LISTEN, &hook("pre_start", "dump")])]);
    let dump = s.dump("pre_start", 1);
    assert_eq!(dump["fds"].as_object().unwrap().len(), 3);
    assert!(dump["env"]["LISTEN_FDS"].is_null());
}

#[rstest]
fn a_pid_file_with_no_live_process_is_removed(
    #[values("", "garbage", "0", "-1", "4194999\n", "99999999999999999999", "\0\0\0\0")] text: &str,
) {
    let s = sandbox(&[&service("a", "", &[PID_FILE])]);
    s.write("engine.pid", text);
    s.run();
    s.ready("a");
    assert!(!s.exists("engine.pid"));
}

#[test]
fn a_pid_file_that_names_a_stranger_is_removed_and_the_stranger_spared() {
    let s = sandbox(&[&service("a", "", &[PID_FILE])]);
    std::os::unix::fs::symlink(programs::stand_in(), s.path("stranger")).unwrap();
    let stranger = s.spawn(&["~/stranger", "as=stranger"]);
    s.wait_trace("stranger", "idle", 1);
    s.write("engine.pid", &stranger.pid.to_string());
    s.run();
    s.ready("a");
    assert!(!s.exists("engine.pid"));
    s.ok("shutdown");
    assert!(procfs::is_alive(stranger.pid));
    assert_eq!(s.count("stranger", "SIGTERM"), 0);
}

#[test]
fn a_pid_file_that_names_a_live_engine_is_waited_for() {
    let s = sandbox(&[&service("a", "", &[PID_FILE])]);
    s.spawn(&["~/engine", "as=manual"]);
    let manual = s.wait_trace("manual", "idle", 1);
    s.write("engine.pid", &format!("{manual}\n"));
    s.run();
    s.wait_reason_code("a", "pid_file");
    assert!(s.exists("engine.pid"));
    assert_eq!((s.count("a", "start"), s.count("manual", "SIGTERM")), (0, 0));
    signal(manual, SIGKILL);
    s.ready("a");
}

#[test]
fn the_pid_file_of_a_crashed_engine_is_removed_before_the_restart() {
    let s = start(&[&service("a", "", &[PID_FILE])]);
    s.write("engine.pid", &s.ready("a").to_string());
    kill_and_await(&s, "a");
    assert!(!s.exists("engine.pid"));
}

#[test]
fn a_service_in_backoff_has_its_socket_after_a_kill_of_the_supervisor() {
    let s = start(&[&service("a", "require=go serve ready", &[LISTEN, NO_RETRY])]);
    s.wait_state("a", "backoff");
    s.crash_and_respawn();
    let ping = s.send_ping("api.sock");
    s.touch("go");
    s.ok("start a");
    assert_eq!(ping.answered_by(), s.pid("a"));
}
