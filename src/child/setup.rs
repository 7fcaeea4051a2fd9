//! From a forked child to the job's program: its files, its sockets, and `exec`.

use super::{Launch, facts};
use crate::base::error::{Explain, Result};
use crate::base::text::expand;
use crate::config::{builtin, render};
use crate::plan::{Command, DEFAULT_PATH_VARIABLE};
use crate::policy::Task;
use crate::store::copies::Copies;
use crate::sys::accounts::Identity;
use crate::sys::{accounts, descriptors, files, process, spawn};
use nix::unistd::{Uid, chdir, chown};
use std::os::fd::{OwnedFd, RawFd};

impl Launch<'_> {
    /// Brings the job's JSON files up to date. If the user's own file has been broken since, a
    /// start makes do with the last good one.
    pub(super) fn render(self, owner: Option<Uid>) -> Result<()> {
        let (schema, layers) = (&self.plan.schema, self.layers);
        let copies = Copies::of(&self.plan.supervisor, self.dir);
        let for_reload = self.task == Task::Reload;
        for file in render::files_of(schema, &self.job.spec.settings) {
            match render::write(file, self.plan, layers, &copies, for_reload) {
                Err(cause) if !for_reload && files::exists(&file.path) => {
                    self.warn(&format!("{cause}; {} is left as it was", file.path));
                }
                other => other?,
            }
            if let Some(Err(cause)) = owner.map(|_| render::share(file, self.plan)) {
                self.warn(&cause);
                // The service that is about to read it comes first.
                chown(file.path.as_str(), owner, None).cannot("change the owner of", &file.path)?;
            }
        }
        Ok(())
    }

    /// Returns an exit status if it fails, or if the command is one of the engines' hooks.
    pub(super) fn exec(
        self,
        command: &Command,
        privileged: bool,
        extra: &[(&str, String)],
    ) -> Result<i32> {
        let context = &self.job.spec.context;
        let supervisor = nix::unistd::getppid().as_raw();
        let account = context.user.as_deref().map(accounts::user).transpose()?;
        let identity = Identity::new(account.as_ref(), context.group.as_deref(), &context.groups)?;
        let uid = identity.uid;
        self.prepare()?;
        if self.task == Task::Main {
            self.render(uid)?;
        }
        let env = self.environment(account.as_ref(), extra)?;
        let command: Command = command.iter().map(|word| facts::fill_in(word)).collect();
        // The sockets take the lowest numbers, and the channel may have one of them.
        let count = RawFd::try_from(self.sockets.len()).unwrap_or_default();
        let channel =
            descriptors::copy_above(self.channel, 3 + count).cannot("pass", "the sockets")?;
        let this = Launch { channel: &channel, ..self };
        let launch = || {
            this.pass_sockets(count).cannot("pass", "the sockets")?;
            this.enter_context(&identity, privileged)?;
            // A step must not outlive the runner that would record it. A change of user resets this.
            if self.job.spec.step.is_some()
                && self.task == Task::Main
                && !spawn::die_with(supervisor)
            {
                return Err("its runner has gone".into());
            }
            let directory = context.directory.as_deref().unwrap_or("/");
            chdir(directory).cannot("change to the directory", directory)?;
            let words = builtin::words(expand::command(&command, &env));
            if let Some(name) = builtin::engine_hook(&words[0]) {
                return Ok(this.run_builtin(name, &words, &env));
            }
            let path = expand::lookup(&env, "PATH").unwrap_or(DEFAULT_PATH_VARIABLE);
            let program = process::find_program(&words[0], path)
                .or(words[0].contains('/').then(|| words[0].clone()))
                .or((words[0] == "stoker").then(|| "/proc/self/exe".into()));
            let program = program
                .ok_or_else(|| format!("cannot exec {}: no such file in {path}", words[0]))?;
            #[cfg(feature = "confine")]
            if let Some(confine) = context.confine.as_ref().filter(|_| !privileged) {
                super::confine::filter_calls(confine, &program)?;
            }
            Err::<i32, String>(spawn::exec(&program, &words, &env))
        };
        Ok(launch().unwrap_or_else(|cause| this.fail(&cause)))
    }

    fn pass_sockets(self, count: RawFd) -> nix::Result<()> {
        let copies: Vec<OwnedFd> = self
            .sockets
            .iter()
            .map(|socket| descriptors::copy_above(socket, 3 + count))
            .collect::<Result<_, _>>()?;
        copies.iter().zip(3..).try_for_each(|(socket, number)| {
            // The last process to have it may have made it non-blocking, which every copy shares.
            nix::fcntl::fcntl(socket, nix::fcntl::FcntlArg::F_SETFL(nix::fcntl::OFlag::empty()))?;
            self.child.place(socket, number)
        })
    }
}
