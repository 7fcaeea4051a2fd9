//! Short ways to write a configuration.

use std::io::Read;
use std::os::unix::net::UnixStream;

use serde_json::Value;

pub use crate::support::*;

/// For a job that a test makes fail many times.
pub const QUICK: &str = "backoff = { min = '5ms', max = '40ms' }";
/// For a job that must not come back by itself while the test looks at it.
pub const NO_RETRY: &str = "backoff = { min = '1h', max = '1h', reset = '1h' }";
pub const LISTEN: &str = "listen = [{ path = '~/api.sock' }]";
pub const NO_EXEC: &str = "under qemu-user, exec of a foreign binary goes to the host kernel";

/// The two ways in which one supervisor follows another.
#[derive(Clone, Copy, PartialEq)]
pub enum Succession {
    Death,
    Reexec,
}
pub use Succession::*;

impl Succession {
    /// For `or_skip!`.
    pub fn possible(self) -> Result<fn(&Sandbox), &'static str> {
        match self {
            Death => Ok(Sandbox::crash_and_respawn),
            Reexec if programs::is_emulated() => Err(NO_EXEC),
            Reexec => Ok(|s| drop(s.ok("reexec"))),
        }
    }
}

/// A shell's command, as a TOML array. In it, `stoker` is the binary under test.
pub fn shell(script: &str) -> String {
    let program = [programs::runner(), vec![programs::binary().display().to_string()]].concat();
    let script = format!("stoker() {{ {} \"$@\"; }}; {script}", program.join(" "));
    Value::from_iter(["sh", "-c", &script]).to_string()
}

/// A file whose writes count as storage I/O, which those in a sandbox may not.
pub fn file_on_disk() -> Result<tempfile::NamedTempFile, &'static str> {
    use nix::sys::statfs::{TMPFS_MAGIC, statfs};
    let folder = env!("CARGO_TARGET_TMPDIR");
    if statfs(folder).unwrap().filesystem_type() == TMPFS_MAGIC {
        return Err("cargo's target folder is not on a disk");
    }
    Ok(tempfile::NamedTempFile::new_in(folder).unwrap())
}

/// Waits until stoker's own clock has gone on by this much.
#[track_caller]
pub fn let_pass(s: &Sandbox, name: &str, state: &str, milliseconds: u64) -> Value {
    let age = s.wait_state(name, state)["for_ms"].as_u64().unwrap();
    s.wait_age(name, state, age + milliseconds)
}

/// The command for a stand-in with these actions, as a TOML array.
pub fn engine(actions: &str) -> String {
    Value::from_iter(["~/engine"].into_iter().chain(actions.split_whitespace())).to_string()
}

/// A stand-in service with more `keys`. The action `ready` brings `ready = "notify"` with it.
pub fn service(name: &str, actions: &str, keys: &[&str]) -> String {
    let notifies = actions.split(' ').any(|action| action == "ready");
    let ready = if notifies { "ready = 'notify'\n" } else { "" };
    format!("[service.{name}]\ncommand = {}\n{ready}{}\n", engine(actions), keys.join("\n"))
}

/// A stand-in step, which succeeds if it gets through its actions.
pub fn step(name: &str, actions: &str, keys: &[&str]) -> String {
    let command = engine(&format!("{actions} exit=0"));
    format!("[step.{name}]\ncommand = {command}\n{}\n", keys.join("\n"))
}

/// A list of one hook, which traces under the name of its `key`.
pub fn hook(key: &str, actions: &str) -> String {
    format!("{key} = [{{ command = {} }}]", engine(&format!("as={key} {actions} exit=0")))
}

pub fn sandbox(parts: &[&str]) -> Sandbox {
    Sandbox::new(&parts.join("\n"))
}

#[track_caller]
pub fn start(parts: &[&str]) -> Sandbox {
    start_on(Kernel::Current, parts)
}

#[track_caller]
pub fn start_on(kernel: Kernel, parts: &[&str]) -> Sandbox {
    let mut s = sandbox(parts);
    s.launch.kernel = kernel;
    s.run();
    s
}

/// Starts stoker with the date that the file `clock` gives, in libfaketime's words.
pub fn start_with_clock(date: &str, parts: &[&str]) -> Result<Sandbox, &'static str> {
    if std::env::var_os("STOKER_BIN").is_some() {
        return Err("a static binary cannot preload libfaketime");
    }
    let mut s = sandbox(parts);
    s.launch.prefix = vec![
        "env",
        "LD_PRELOAD=/usr/$LIB/faketime/libfaketime.so.1",
        "FAKETIME_TIMESTAMP_FILE=~/clock",
        "FAKETIME_NO_CACHE=1",
        "FAKETIME_DONT_FAKE_MONOTONIC=1",
        "FAKETIME_DISABLE_SHM=1",
    ];
    s.write("clock", date);
    let is_missing = s.run().output().contains("LD_PRELOAD");
    if is_missing { Err("libfaketime is not installed") } else { Ok(s) }
}

/// The service `a`, with nothing special.
pub fn plain() -> String {
    service("a", "lock ready", &[])
}

/// Kills the service, and gives the pid of the next one once that is ready.
#[track_caller]
pub fn kill_and_await(s: &Sandbox, name: &str) -> Pid {
    let old = s.ready(name);
    signal(old, SIGKILL);
    s.ready_after(name, old)
}

/// Asserts that the service is still this process, and that nothing has asked it to end.
#[track_caller]
pub fn assert_undisturbed(s: &Sandbox, name: &str, pid: Pid) {
    assert_eq!(s.pid(name), pid);
    assert!(procfs::is_alive(pid));
    assert_eq!(s.pids(name, "start").last(), Some(&pid));
    assert!(!s.pids(name, "SIGTERM").contains(&pid));
}

/// A sandbox whose stand-in any user can run.
pub fn open_to_all(config: &str) -> Sandbox {
    let s = Sandbox::new(config);
    s.install(&programs::stand_in(), "engine");
    s.execute(&["chmod", "-R", "a+rwX", "trace", "etc"]).exits(0);
    s
}

pub fn connect(s: &Sandbox) -> UnixStream {
    let stream = UnixStream::connect(s.path("run/control")).unwrap();
    stream.set_read_timeout(Some(DEADLINE)).unwrap();
    stream.set_write_timeout(Some(DEADLINE)).unwrap();
    stream
}

/// What stoker says before it hangs up.
pub fn reply(mut stream: UnixStream) -> String {
    let mut bytes = Vec::new();
    let result = stream.read_to_end(&mut bytes);
    assert!(
        !result.is_err_and(|error| error.kind() == std::io::ErrorKind::WouldBlock),
        "still open"
    );
    String::from_utf8_lossy(&bytes).into_owned()
}

/// Checks the log of the stand-in's action `count`.
#[track_caller]
pub fn assert_counted_without_a_gap(log: &str) {
    let lines: Vec<_> = log.lines().collect();
    let (last, counted) = lines.split_last().unwrap();
    for (line, number) in counted.iter().zip(1..) {
        assert_eq!(*line, format!("line {number}"));
    }
    assert_eq!(*last, format!("{} lines in all", counted.len()));
}

pub fn bytes_below(s: &Sandbox, folder: &str) -> u64 {
    s.files(folder).iter().filter_map(|file| file.metadata().ok()).map(|file| file.len()).sum()
}
