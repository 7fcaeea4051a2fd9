//! Confinement, as far as it needs no cgroup. Each forbidden thing is also tried without the key,
//! where it must work.

use rstest::rstest;

use crate::fixtures::*;

/// With a /tmp and a /var/tmp that only this test sees.
fn apart() -> Result<Sandbox, &'static str> {
    if programs::is_emulated() {
        return Err("qemu-user has no seccomp, and its threads forbid some namespaces");
    }
    let s = Sandbox::with_mounts("")?;
    if !s.path("").starts_with("/dev/shm") || programs::stand_in().starts_with("/tmp") {
        return Err("the test would hide its own files with /tmp");
    }
    for folder in ["/tmp", "/var/tmp"] {
        s.execute(&["mount", "-t", "tmpfs", "none", folder]).exits(0);
    }
    s.execute(&[
        "sh",
        "-c",
        "mkdir -p /tmp/a/b /tmp/c; echo x >/tmp/a/file; cp /bin/true /tmp/a/b",
    ]);
    s.execute(&["mount", "-t", "tmpfs", "none", "/tmp/c"]).exits(0);
    Ok(s)
}

/// Whether the script succeeds as a job with these keys.
fn succeeds(s: &Sandbox, keys: &str, script: &str) -> bool {
    s.write("script", script);
    let command = "['sh', '-c', 'sh -e ~/script; echo ended with $?.']";
    s.configure(&format!("[service.a]\ncommand = {command}\n{NO_RETRY}\n{keys}"));
    s.reboot();
    s.wait_log("a", "ended with").contains("ended with 0.")
}

#[rstest]
#[case("read_only = ['/']", "touch /tmp/x", "echo >/dev/null; touch ~/x")]
#[case("read_only = ['/tmp']", "touch /tmp/c/x", "cat /tmp/a/file")]
#[case("read_only = ['/tmp/a/file', '-/absent']", "echo >/tmp/a/file", "touch /tmp/a/x")]
#[case("read_only = ['/'], writable = ['/tmp/a']", "touch /tmp/x", "touch /tmp/a/b/x")]
#[case("read_only = ['/tmp/a/b'], writable = ['/tmp']", "touch /tmp/a/b/x", "touch /tmp/a/x")]
#[case("hidden = ['/tmp/a'], writable = ['/tmp/a/b']", "ls /tmp/a/b", "ls /tmp/c")]
#[case("hidden = ['/tmp/a/file']", "cat /tmp/a/file", "ls /tmp/a/b")]
#[case(
    "empty = ['/tmp/a'], read_only = ['/', '/tmp/a/b']",
    "ls /tmp/a/file",
    "touch /tmp/a/x; /tmp/a/b/true"
)]
#[case("empty = ['/tmp/a'], read_only = ['/tmp/a']", "touch /tmp/a/x", "[ ! -e /tmp/a/b ]")]
#[case("no_exec = ['/tmp']", "/tmp/a/b/true", "cat /tmp/a/file")]
#[case(
    "no_exec = ['/tmp'], exec = ['/tmp/a']",
    "cp /bin/true /tmp/c; /tmp/c/true",
    "/tmp/a/b/true"
)]
#[case("private_tmp = true, read_only = ['/']", "ls /tmp/a", "touch /tmp/x /var/tmp/y")]
#[case(
    "private_devices = true",
    "mknod /tmp/null$$ c 1 3",
    "head -c 1 /dev/urandom >/dev/null; [ -z \"$(find /dev -maxdepth 1 -type b)\" ]"
)]
#[case(
    "private_network = true",
    "[ $(readlink /proc/self/ns/net) = $(readlink /proc/$STOKER/ns/net) ]",
    "grep -q 127.0.0.1 /proc/net/fib_trie"
)]
#[case(
    "private_ipc = true",
    "[ $(readlink /proc/self/ns/ipc) = $(readlink /proc/$STOKER/ns/ipc) ]",
    "true"
)]
#[case("private_users = true", "touch /tmp/x; chown 77 /tmp/x", "[ $(id -u) = 0 ]")]
#[case(
    "proc_pids_only = true, read_only = ['-/proc/sys']",
    "cat /proc/meminfo",
    "cat /proc/self/stat"
)]
#[case(
    "capabilities = ['CAP_KILL']",
    "touch /tmp/x; chown 77 /tmp/x",
    "grep 'CapEff.*0020$' /proc/self/status"
)]
#[case("drop_capabilities = ['CAP_CHOWN']", "touch /tmp/x; chown 77 /tmp/x", "unshare -u true")]
#[case("no_new_privileges = true", "grep 'NoNewPrivs:.0' /proc/self/status", "true")]
#[case(
    "system_calls.allow = ['@system-service']",
    "chroot / true",
    "ls -l /; grep 'NoNewPrivs:.0' /proc/self/status"
)]
#[case("system_calls.deny = ['@mount']", "chroot / true", "chroot / true || [ $? = 159 ]")]
#[case(
    "system_calls = { deny = ['uname'], errno = 'EACCES' }",
    "uname",
    "uname 2>&1 | grep denied"
)]
#[case(
    "system_calls = { allow = ['@known'], refuse = ['chroot'] }",
    "chroot / true",
    "chroot / true 2>&1 | grep permitted"
)]
#[case(
    "address_families = ['AF_UNIX', 'AF_NETLINK']",
    "perl -e 'socket S, 2, 1, 0 or die'",
    "perl -e 'socket S, 1, 1, 0 or die'"
)]
#[case(
    "deny_address_families = ['AF_UNIX']",
    "perl -e 'socket S, 1, 1, 0 or die'",
    "perl -e 'socket S, 2, 1, 0 or die'"
)]
#[case("namespaces = ['uts']", "unshare --ipc true", "unshare --uts true")]
#[case("lock_personality = true", "setarch -R true", "true")]
#[case("deny_suid = true", "chmod u+s /tmp/a/file", "chmod 600 /tmp/a/file")]
fn it_forbids_one_thing_and_leaves_another(
    #[case] keys: &str,
    #[case] forbidden: &str,
    #[case] allowed: &str,
) {
    let s = or_skip!(apart());
    let keys = format!("confine = {{ {keys} }}");
    let forbidden = format!("STOKER=$(cut -d ' ' -f 4 /proc/$PPID/stat); {forbidden}");
    assert!(succeeds(&s, &keys, allowed), "{}", s.ok("logs a"));
    assert!(!succeeds(&s, &keys, &forbidden));
    assert!(succeeds(&s, "", &forbidden), "{}", s.ok("logs a"));
}

#[rstest]
#[case("ambient = ['CAP_CHOWN']", "touch /tmp/x; chown 77 /tmp/x")]
#[case("hide_processes = true", "[ ! -e /proc/1 ]")]
#[case("native_calls_only = true", "grep 'NoNewPrivs:.1' /proc/self/status")]
#[case("empty = ['/tmp/a']", "touch /tmp/a/x")]
#[case("private_users = true", "[ $(id -u) = 65534 ]; [ $(wc -l </proc/self/uid_map) = 2 ]")]
fn for_a_user_it_makes_true(#[case] key: &str, #[case] script: &str) {
    let s = or_skip!(apart());
    assert!(succeeds(&s, &format!("user = 65534\nconfine.{key}"), script), "{}", s.ok("logs a"));
    assert!(!succeeds(&s, "user = 65534", script));
}

#[test]
fn hooks_share_the_private_tmp_which_each_start_finds_empty() {
    let s = or_skip!(apart());
    let keys = [
        "confine = { private_tmp = true, private_network = true }",
        "pre_start = [{ command = ['mkdir', '/tmp/made'] }]",
        "post_start = [{ command = ['sh', '-ec', 'ls /proc/$MAINPID/root/tmp/made; \
            test /proc/self/ns/net -ef /proc/$MAINPID/ns/net'] }]",
        "backoff = { min = '1h', max = '1h', reset = '0s' }",
    ];
    s.configure(&service("a", "ready", &keys));
    s.run();
    kill_and_await(&s, "a");
    s.execute(&["test", "-e", "/tmp/made"]).exits(1);
}

#[test]
fn a_privileged_hook_is_not_confined_and_no_mount_leaks_out() {
    let s = or_skip!(apart());
    s.execute(&["mount", "--make-shared", "/tmp"]).exits(0);
    let hook = "post_start = [{ command = ['touch', '/tmp/a/b/x'], privileged = true }]";
    s.configure(&service("a", "ready", &["confine.hidden = ['/tmp/a']", hook]));
    s.run();
    s.ready("a");
    s.execute(&["test", "-e", "/tmp/a/b/x"]).exits(0);
}

#[test]
fn the_notify_socket_shows_through_an_empty_folder() {
    let s = or_skip!(apart());
    s.configure(&service("a", "ready", &["confine.empty = ['~/run']"]));
    s.run();
    s.ready("a");
}

#[rstest]
#[case("read_only = ['/absent']", "cannot confine /absent: No such file")]
#[case("hidden = ['~/run']", "covers the job's notify socket")]
#[case("devices = []", "confine.devices, which takes cgroup v2")]
#[case("ip_deny = ['any']", "confine.ip_deny, which takes cgroup v2")]
fn what_cannot_be_had_fails_the_start(#[case] key: &str, #[case] cause: &str) {
    let s = or_skip!(apart());
    s.configure(&service("a", "ready", &[&format!("confine.{key}"), NO_RETRY]));
    s.run();
    s.wait_reason("a", cause);
    assert_eq!(s.count("a", "start"), 0);
}
