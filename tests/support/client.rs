//! Commands that run to their end.

use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use serde_json::Value;

use super::{DEADLINE, Sandbox, assert_has, programs};

#[derive(Debug)]
pub struct Output {
    /// `None` if a signal ended it, as one does at the deadline.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    /// Both streams.
    pub fn text(&self) -> String {
        format!("{}{}", self.stdout, self.stderr)
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "its output:\n{}", self.text());
        self
    }

    /// Asserts that one of the streams has this text.
    #[track_caller]
    pub fn says(self, part: &str) -> Self {
        assert_has(self.text(), part);
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).expect("JSON on standard output")
    }
}

impl Sandbox {
    /// Runs the binary under test, with the words of `line` as its arguments.
    pub fn stoker(&self, line: &str) -> Output {
        self.stoker_with(&line.split_whitespace().collect::<Vec<_>>())
    }

    pub fn stoker_with(&self, args: &[&str]) -> Output {
        self.execute(&self.stoker_argv(args))
    }

    /// Runs a stoker command that must succeed, and gives its standard output.
    #[track_caller]
    pub fn ok(&self, line: &str) -> String {
        self.stoker(line).exits(0).stdout
    }

    /// The whole command line for the binary under test, with its runner.
    pub fn stoker_argv(&self, args: &[&str]) -> Vec<String> {
        let binary = self.launch.binary.clone().unwrap_or_else(programs::binary);
        let mut argv = programs::runner();
        argv.push(binary.display().to_string());
        argv.extend(args.iter().map(|word| self.expand(word)));
        argv
    }

    /// Runs any program that leaves no child behind, in the sandbox's folder and environment.
    #[allow(unsafe_code)]
    pub fn execute(&self, argv: &[impl AsRef<str>]) -> Output {
        let mut command = Command::new(self.expand(argv[0].as_ref()));
        command
            .args(argv[1..].iter().map(|word| self.expand(word.as_ref())))
            .current_dir(self.path(""))
            .env_clear()
            .envs(self.environment())
            .stdin(Stdio::null());
        let seconds = DEADLINE.as_secs().try_into().expect("a short deadline");
        // SAFETY: alarm is async-signal-safe. The timer survives exec, and ends a command that hangs.
        unsafe {
            command.pre_exec(move || {
                libc::alarm(seconds);
                Ok(())
            })
        };
        let output = command.output().expect("run a command");
        Output {
            code: output.status.code(),
            stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
            stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
        }
    }
}
