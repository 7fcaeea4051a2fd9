//! Folders, terminals, scheduling and the other keys that set a process up. Caps on a cgroup are
//! tried on a board.

use std::os::unix::fs::{MetadataExt, lchown, symlink};

use rstest::rstest;

use crate::fixtures::*;

const NOBODY: u32 = 65534;

fn owner_and_mode(s: &Sandbox, name: &str) -> (u32, u32, u32) {
    let entry = s.path(name).metadata().unwrap();
    (entry.uid(), entry.gid(), entry.mode() & 0o7777)
}

#[test]
fn folders_are_made_before_the_hooks_of_each_start() {
    skip_if!(!is_root(), "only root can give a folder away");
    let s = open_to_all(&service(
        "a",
        "",
        &[
            "user = 65534\numask = '0077'",
            "directories = [{ path = '~/x/y' }, { path = '~/z', mode = '2770', user = 0, group = 7 }]",
            "pre_start = [{ command = ['touch', '~/x/y/file'] }]",
        ],
    ));
    s.run();
    s.ready("a");
    s.remove("x");
    kill_and_await(&s, "a");
    assert_eq!(owner_and_mode(&s, "x"), (0, 0, 0o755));
    assert_eq!(owner_and_mode(&s, "x/y"), (NOBODY, NOBODY, 0o755));
    assert_eq!(owner_and_mode(&s, "z"), (0, 7, 0o2770));
}

#[rstest]
fn a_link_in_a_jobs_folder_gives_it_nothing(#[values("own/link", "own/link/inner")] path: &str) {
    skip_if!(!is_root(), "only root can give a folder away");
    let folders = format!("directories = [{{ path = '~/own' }}, {{ path = '~/{path}' }}]");
    let s = open_to_all(&service("a", "", &["user = 65534", &folders, NO_RETRY]));
    s.touch("own/file");
    s.touch("roots/inner/file");
    symlink(s.path("roots"), s.path("own/link")).unwrap();
    lchown(s.path("own/link"), Some(NOBODY), None).unwrap();
    s.run();
    s.wait_reason("a", "link is a link that another user controls");
    assert_eq!([owner_and_mode(&s, "roots").0, owner_and_mode(&s, "roots/inner").0], [0, 0]);
}

#[test]
fn a_file_in_a_folders_place_fails_the_start() {
    let s = start(&[&service("a", "", &["directories = [{ path = '~/trace/x' }]", NO_RETRY])]);
    s.wait_reason("a", "trace/x: Not a directory");
}

#[rstest]
fn a_terminal_controls_the_main_process(
    #[values(service, step)] job: fn(&str, &str, &[&str]) -> String,
) {
    use nix::fcntl::OFlag;
    use nix::pty::{grantpt, posix_openpt, ptsname_r, unlockpt};
    let master = posix_openpt(OFlag::O_RDWR | OFlag::O_NOCTTY | OFlag::O_CLOEXEC).unwrap();
    grantpt(&master).and_then(|()| unlockpt(&master)).unwrap();
    let path = ptsname_r(&master).unwrap();
    let s = start(&[&job("a", "dump await=never", &[&format!("tty = '{path}'")])]);
    let dump = s.dump("a", 1);
    assert_eq!([&dump["fds"]["0"], &dump["fds"]["1"], &dump["fds"]["2"]], [&path; 3]);
    assert_eq!(dump["env"]["TERM"], "vt220");
    assert_eq!(dump["pid"], nix::unistd::tcgetpgrp(&master).unwrap().as_raw());
}

#[test]
fn a_file_is_no_terminal() {
    start(&[&service("a", "", &["tty = '~/trace'", NO_RETRY])]).wait_reason("a", "not a terminal");
}

#[test]
fn scheduling_reaches_the_process() {
    let keys =
        "scheduling = { policy = 'batch', io_class = 'best-effort', io_priority = 6, cpus = [0] }";
    let s = start(&[&service("a", "dump", &[keys])]);
    let dump = s.dump("a", 1);
    assert_eq!(dump["status"]["Cpus_allowed_list"], "0");
    s.execute(&["chrt", "-p", &dump["pid"].to_string()]).says("SCHED_BATCH");
    s.execute(&["ionice", "-p", &dump["pid"].to_string()]).says("best-effort: prio 6");
}

#[rstest]
#[case("scheduling.cpus = [1023]", "cannot set scheduling.cpus")]
#[case("resources.memory_max = '64M'", "not capped")]
fn a_shortfall_is_shown_and_keeps_no_job_down(#[case] key: &str, #[case] complaint: &str) {
    let s = start(&[&service("a", "", &[key])]);
    s.ready("a");
    s.wait_complaint(complaint);
}

#[rstest]
fn sigpipe_is_ignored_on_request(#[values(true, false)] ignore: bool) {
    let s = start(&[&format!(
        "[service.a]\nignore_sigpipe = {ignore}\n{NO_RETRY}\n\
        command = ['sh', '-c', 'grep SigIgn /proc/self/status']"
    )]);
    s.wait_log("a", if ignore { "1000\n" } else { "0000\n" });
}

#[test]
fn keep_root_is_for_the_main_command_only() {
    skip_if!(!is_root(), "only root can switch users");
    let keys = ["user = 65534\nkeep_root = true", &hook("pre_start", "dump")];
    let s = open_to_all(&service("a", "dump", &keys));
    s.run();
    assert_eq!(s.dump("a", 1)["status"]["Uid"], "0\t0\t0\t0");
    assert_has(s.dump("pre_start", 1)["status"]["Uid"].to_string(), "65534");
}

#[rstest]
#[case("ignore_sigpipe = true")]
#[case("keep_root = true")]
#[case("directories = [{ path = '~/x' }]")]
#[case("resources.tasks_max = 9")]
#[case("scheduling.policy = 'batch'")]
#[case("confine.no_new_privileges = true")]
fn a_new_key_restarts_the_service(#[case] key: &str) {
    let s = start(&[&plain()]);
    let old = s.ready("a");
    s.configure(&service("a", "lock ready", &[key]));
    s.ok("reload-config");
    s.ready_after("a", old);
}

#[rstest]
#[case("resources.memory_max = 64", "\"64K\" or more")]
#[case("resources.cpu_max = 0.5", "such as \"50%\"")]
#[case("resources.task_max = 5", "did you mean \"tasks_max\"")]
#[case("scheduling.priority = 5", "\"fifo\" or \"rr\"")]
#[case("directories = [{ path = '/' }]", "other than /")]
#[case("nice = '5'", "without quotes")]
#[case("tty = 'ttyS0'", "absolute")]
#[case("confine.capabilities = ['CAP_NET_ADMN']", "did you mean \"net_admin\"")]
#[case("confine.hidden = ['home']", "absolute")]
#[case("confine.system_calls.deny = ['@mounts']", "did you mean \"@mount\"")]
#[case("confine.system_calls.deny = ['~@mount']", "one system call or @group")]
#[case("confine.devices = ['/dev/rtc0 rx']", "letters rwm")]
#[case("confine.ip_deny = ['10.0.0.0/33']", "a network such as")]
fn the_message_names(#[case] key: &str, #[case] cause: &str) {
    let s = sandbox(&[&service("a", "", &[key])]);
    s.stoker("check").exits(2).says("50-test.toml:3: service.a.").says(cause);
}
