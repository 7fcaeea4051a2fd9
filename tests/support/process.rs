//! Starting and ending the sandbox's long-lived processes.

use std::collections::BTreeMap;
use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use super::procfs::{self, Stat};
use super::request::{Kernel, Request};
use super::{Pid, SIGKILL, Sandbox, Signal, eventually, programs, signal, until};

/// The handle to the program in `keeper/`, which is the ancestor of all that a sandbox starts.
pub(super) struct Keeper {
    child: Child,
    started: usize,
}

impl Keeper {
    pub(super) fn start() -> Self {
        let child = Command::new(programs::keeper())
            // Ctrl-C must end the tests first, and leave the keeper to clear up.
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .expect("start the keeper");
        Self { child, started: 0 }
    }

    fn ask(&mut self, request: &Request) -> Result<Pid, String> {
        let line = serde_json::to_string(request).expect("a request");
        writeln!(self.child.stdin.as_ref().expect("a pipe"), "{line}").expect("ask the keeper");
        let mut answer = String::new();
        let mut answers = BufReader::new(self.child.stdout.as_mut().expect("a pipe"));
        answers.read_line(&mut answer).expect("hear the keeper");
        answer.trim().parse().map(Pid::from_raw).map_err(|_| answer)
    }

    /// Closes its input, and waits while it kills what is left.
    pub(super) fn end(&mut self) {
        let _ = self.child.wait();
    }
}

/// The circumstances in which stoker runs.
#[derive(Clone, Default)]
pub struct Launch {
    pub kernel: Kernel,
    /// A command that ends by running the rest of its arguments.
    pub prefix: Vec<&'static str>,
    /// In place of the binary under test.
    pub binary: Option<PathBuf>,
}

/// A process in the background.
#[derive(Clone)]
pub struct Process {
    pub pid: Pid,
    output: PathBuf,
}

impl Process {
    /// Both streams, so far.
    pub fn output(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.output).unwrap_or_default()).into_owned()
    }

    #[track_caller]
    pub fn wait_output(&self, part: &str) {
        until(&format!("{part:?} in the output"), || self.output().contains(part));
    }

    /// The exit code, or 128 and the signal's number, once it has ended.
    pub fn exit_code(&self) -> Option<i32> {
        let text = fs::read_to_string(self.output.with_extension("exit")).ok()?;
        text.strip_suffix('\n')?.parse().ok()
    }

    #[track_caller]
    pub fn wait(&self) -> i32 {
        eventually("a process to exit", || self.exit_code())
    }
}

impl Sandbox {
    /// Starts `stoker run` and waits until it answers.
    #[track_caller]
    pub fn run(&self) -> Process {
        let process = self.run_without_waiting();
        until("stoker to answer", || {
            assert_eq!(process.exit_code(), None, "stoker has exited");
            self.try_status().is_some()
        });
        process
    }

    pub fn run_without_waiting(&self) -> Process {
        let mut argv: Vec<_> = self.launch.prefix.iter().map(|word| self.expand(word)).collect();
        argv.extend(self.stoker_argv(&["run"]));
        let process = self.ask_keeper(argv, Some("console"), self.launch.kernel, None);
        let process = process.expect("start stoker");
        self.supervisor.replace(Some(process.clone()));
        process
    }

    /// The latest `stoker run`. Its output is the console, which all of them add to.
    pub fn supervisor(&self) -> Process {
        self.supervisor.borrow().clone().expect("a stoker was started")
    }

    /// Signals stoker and gives its exit code.
    #[track_caller]
    pub fn end_stoker(&self, how: Signal) -> i32 {
        signal(self.supervisor().pid, how);
        self.supervisor().wait()
    }

    /// Kills stoker, and starts another as init would.
    #[track_caller]
    pub fn crash_and_respawn(&self) {
        self.end_stoker(SIGKILL);
        self.run();
    }

    /// Kills every process and loses the runtime folder.
    pub fn cut_power(&self) {
        let mut keeper = self.keeper.borrow_mut();
        keeper.end();
        keeper.child = Keeper::start().child;
        let _ = fs::remove_dir_all(self.path("run"));
    }

    #[track_caller]
    pub fn reboot(&self) {
        self.cut_power();
        self.run();
    }

    /// Starts a stoker command and does not wait for it.
    pub fn background(&self, line: &str) -> Process {
        let words: Vec<_> = line.split_whitespace().collect();
        let process = self.ask_keeper(self.stoker_argv(&words), None, Kernel::Current, None);
        process.expect("start a command")
    }

    /// Starts a program that stoker knows nothing of.
    pub fn spawn(&self, argv: &[&str]) -> Process {
        self.spawn_as(argv, None).expect("start a program")
    }

    /// The same, under a pid that is free. Fails only where pids cannot be chosen.
    pub fn spawn_with_pid(&self, argv: &[&str], pid: Pid) -> Result<Process, &'static str> {
        let refusals = [libc::EPERM, libc::ENOSYS, libc::E2BIG];
        match self.spawn_as(argv, Some(pid)) {
            Err(cause) if refusals.iter().any(|code| cause.contains(&format!("code: {code},"))) => {
                Err("choosing a pid needs CAP_SYS_ADMIN and Linux 5.5")
            }
            other => Ok(other.expect("start a program")),
        }
    }

    fn spawn_as(&self, argv: &[&str], pid: Option<Pid>) -> Result<Process, String> {
        let argv = argv.iter().map(|word| self.expand(word)).collect();
        self.ask_keeper(argv, None, Kernel::Current, pid)
    }

    /// Every background process that descends from this sandbox, orphans and zombies too.
    pub fn processes(&self) -> Vec<Stat> {
        procfs::descendants(Pid::from_raw(self.keeper.borrow().child.id().cast_signed()))
    }

    fn ask_keeper(
        &self,
        argv: Vec<String>,
        name: Option<&str>,
        kernel: Kernel,
        pid: Option<Pid>,
    ) -> Result<Process, String> {
        let mut keeper = self.keeper.borrow_mut();
        keeper.started += 1;
        let number = keeper.started.to_string();
        let output = self.path(name.unwrap_or(&number)).with_extension("out");
        let file = fs::File::options().create(true).append(true).open(&output);
        file.expect("an output file");
        let _ = fs::remove_file(output.with_extension("exit"));
        let request = Request {
            argv,
            env: self.environment(),
            output: output.clone(),
            kernel,
            pid: pid.map(Pid::as_raw),
        };
        keeper.ask(&request).map(|pid| Process { pid, output })
    }

    /// All the variables that a program started by the test gets.
    pub(super) fn environment(&self) -> BTreeMap<String, String> {
        BTreeMap::from([
            ("PATH".into(), std::env::var("PATH").unwrap_or_default()),
            ("STOKER_CONFIG".into(), self.expand("~/etc")),
            ("STOKER_RUNTIME_DIR".into(), self.expand("~/run")),
        ])
    }
}
