//! A job's variables. None comes from the supervisor's own environment.

use super::{Launch, facts};
use crate::base::error::Result;
use crate::base::process::Exit;
use crate::base::signal;
use crate::config::{Reader, builtin};
use crate::plan::DEFAULT_PATH_VARIABLE;
use crate::policy::Task;

use crate::store::copies::Copies;
use crate::sys::accounts::Account;
use crate::sys::process;

/// By these a process is known as a job's, also where there are no cgroups.
pub const JOB_VARIABLE: &str = "STOKER_JOB";
pub const DIR_VARIABLE: &str = "STOKER_RUNTIME_DIR";
pub const PID_VARIABLE: &str = "STOKER_EXEC_PID";
pub const STATE_VARIABLE: &str = "STOKER_STATE_DIR";

impl Launch<'_> {
    /// In rising precedence.
    pub(super) fn environment(
        self,
        account: Option<&Account>,
        extra: &[(&str, String)],
    ) -> Result<Vec<(String, String)>> {
        let spec = &self.job.spec;
        let mut env = vec![("PATH".into(), DEFAULT_PATH_VARIABLE.into())];
        let set = |env: &mut Vec<(String, String)>, name: &str, value: &str| {
            env.push((name.into(), value.into()))
        };
        if let Some(user) = account.and_then(|account| account.entry.as_ref()) {
            set(&mut env, "USER", &user.name);
            set(&mut env, "LOGNAME", &user.name);
            set(&mut env, "HOME", &user.dir.to_string_lossy());
            set(&mut env, "SHELL", &user.shell.to_string_lossy());
        }
        if let Some(tty) = &spec.context.tty {
            let is_screen =
                tty.strip_prefix("/dev/tty").is_some_and(|rest| rest.parse::<u32>().is_ok());
            set(&mut env, "TERM", if is_screen { "linux" } else { "vt220" });
        }
        spec.context
            .env
            .iter()
            .for_each(|(name, value)| set(&mut env, name, &facts::fill_in(value)));
        for entry in &spec.context.env_files {
            let mut warnings = Vec::new();
            let read = <dyn Reader>::variables(
                &Copies::of(&self.plan.supervisor, self.dir),
                entry,
                &mut warnings,
            );
            warnings.iter().for_each(|text| self.warn(text));
            match read {
                Ok(assignments) => env.extend(assignments),
                Err(cause) if self.task == Task::Main => return Err(cause.into()),
                // A hook may be what writes or mends the file, and a running service must not
                // fail its checks because of an edit that it has not read.
                Err(_) => {}
            }
        }
        env.extend(self.layers.environment(&self.plan.schema, &spec.settings));
        set(&mut env, JOB_VARIABLE, &spec.name);
        set(&mut env, DIR_VARIABLE, &self.dir.0);
        if self.task != Task::Main || builtin::is_builtin(&spec.command[0]) {
            set(&mut env, STATE_VARIABLE, self.state_dir);
        }
        extra.iter().for_each(|(name, value)| set(&mut env, name, value));
        self.event.inspect(|event| set(&mut env, "STOKER_EVENT", event));
        if spec.always_stop && matches!(self.task, Task::Stop | Task::PostStop(_)) {
            self.describe_end(&mut |name, value| set(&mut env, name, value));
        }
        if self.task != Task::Main {
            self.job.pid().inspect(|pid| set(&mut env, "MAINPID", &pid.to_string()));
            return Ok(env);
        }
        let pid = process::own_pid().to_string();
        set(&mut env, PID_VARIABLE, &pid);
        if let Some(name) = self.notify_name.filter(|_| spec.uses_notify()) {
            set(&mut env, "NOTIFY_SOCKET", name);
        }
        if let Some(watchdog) = spec.watchdog() {
            set(&mut env, "WATCHDOG_USEC", &watchdog.interval.0.saturating_mul(1000).to_string());
            set(&mut env, "WATCHDOG_PID", &pid);
        }
        let passed = spec.listen.iter().filter(|listen| !listen.wake_only);
        let names: Vec<&str> =
            passed.map(|listen| listen.name.as_deref().unwrap_or(&spec.name)).collect();
        if !names.is_empty() {
            set(&mut env, "LISTEN_FDS", &names.len().to_string());
            set(&mut env, "LISTEN_FDNAMES", &names.join(":"));
            set(&mut env, "LISTEN_PID", &pid);
        }
        Ok(env)
    }

    /// How the attempt has ended, in systemd's variables.
    fn describe_end(self, set: &mut dyn FnMut(&str, &str)) {
        let has_exited = self.job.processes.has_had_main() && self.job.pid().is_none();
        let mut failure = "exit-code";
        match self.job.processes.last_exit().filter(|_| has_exited) {
            Some(Exit::Code(code)) => {
                set("EXIT_CODE", "exited");
                set("EXIT_STATUS", &code.to_string());
            }
            Some(Exit::Signal(number)) => {
                failure = "signal";
                set("EXIT_CODE", "killed");
                set("EXIT_STATUS", signal::name(number).get("SIG".len()..).unwrap_or_default());
            }
            Some(Exit::Unknown) | None => {}
        }
        let has_failed = self.job.attempts.has_ended_in_a_fault();
        set("SERVICE_RESULT", if has_failed { failure } else { "success" });
    }
}
