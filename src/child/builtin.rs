//! Runs one of the presets' `builtin:` commands, in the child that would otherwise exec a program.

use super::{Launch, Report};
use crate::base::process::Exit;
use crate::config::builtin::is_builtin;
use crate::engine::hooks::{Call, Message};
use crate::plan::{Remedy, Repair};
use crate::policy::saved::Outcome;
use crate::policy::{Role, Task};
use crate::protocol::Loss;
use crate::store::copies::Copies;
use crate::sys::spawn;

impl Launch<'_> {
    /// `words` begins with the command's name. Returns the exit status.
    pub(super) fn run_builtin(self, name: &str, words: &[String], env: &[(String, String)]) -> i32 {
        spawn::rename(c"builtin");
        let job = &self.job.spec;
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
            has_stopped_cleanly: self.job.attempts.outcome() == Outcome::Asked
                && self.job.processes.last_exit().is_some_and(|exit| !is_crash(exit)),
            is_shutdown: self.is_shutdown,
            #[cfg(feature = "apps")]
            is_dismissed: self.job.is_dismissed(),
            follows_own_repair: (self.job.repairs.latest(job).last())
                .is_some_and(|(repair, _)| is_users_own(repair)),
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

/// Whether it may remove a file that the presets' own repairs know nothing of.
fn is_users_own(repair: &Repair) -> bool {
    match &repair.remedy {
        Remedy::Command(command) => !is_builtin(&command[0]),
        Remedy::MoveAside(_) | Remedy::Step(_) => true,
        Remedy::Restore(_) | Remedy::Restart(_) => false,
    }
}
