//! Runs one of the presets' `builtin:` commands, in the child that would otherwise exec a program.

use super::{Launch, Report};
use crate::base::process::Exit;
use crate::engine::hooks::{Call, Message};
use crate::policy::{Outcome, Role, Task};
use crate::protocol::Loss;
use crate::store::copies::Copies;
use crate::sys::spawn;

impl Launch<'_> {
    /// `words` begins with the command's name. Returns the exit status.
    pub(super) fn run_builtin(self, name: &str, words: &[String], env: &[(String, String)]) -> i32 {
        spawn::rename(c"builtin");
        let (job, record) = (&self.job.spec, &self.job.record);
        let repair = match self.task {
            Task::Repair(index) => job.repairs.get(index).map_or(name, |repair| &repair.name),
            _ => name,
        };
        let tell = |message: Message<'_>| match message {
            Message::Blocked(cause) => Report::Blocked(cause).send(self.channel),
            Message::Lost(what, kept) => self.record_loss(Loss {
                job: job.name.clone(),
                repair: repair.into(),
                what: what.into(),
                kept: kept.map(String::from),
                ..Loss::default()
            }),
        };
        let call = Call {
            arguments: &words[1..],
            env,
            job,
            main: self.job.process(Role::Main),
            has_stopped_cleanly: record.outcome == Outcome::Asked
                && record.last_exit.is_some_and(|exit| !is_crash(exit)),
            is_shutdown: self.is_shutdown,
            plan: self.plan,
            reader: &Copies::of(&self.plan.supervisor, self.dir),
            dir: self.dir,
            state_dir: self.state_dir,
            tell: &tell,
        };
        call.run(name).unwrap_or_else(|cause| {
            self.fail(&cause);
            1
        })
    }
}

/// How an adopted process has ended is seldom known.
fn is_crash(exit: Exit) -> bool {
    ![Exit::SUCCESS, Exit::Signal(libc::SIGTERM), Exit::Unknown].contains(&exit)
}
