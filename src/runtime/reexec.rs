//! Upgrading in place. The new binary must first show that it runs and can read the state.
//!
//! Sockets cross the `exec` open, and are known again by their names. The few descriptors that
//! have no name are listed in one variable.

use super::Runtime;
use super::control::ClientId;
use super::notes::Topic;
use super::token::Timer;
use super::worker::Errand;
use crate::base::error::Explain;
use crate::base::error::Result;
use crate::base::text::one_line;
use crate::base::time::Span;
use crate::protocol::Failure;
use crate::store::paths::RuntimeDir;
use crate::store::{accepted, records, versioned};
use crate::sys::{descriptors, process, sockets, spawn};
use std::fs::File;
use std::io::Read;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};

/// `LOCK,CLIENT,WATCHDOG`: descriptor numbers, or -1. A stored format, like the run records.
const HANDOVER: &str = "STOKER_HANDOVER";
/// What `stoker check-state` prints. Succeeding is not enough: /bin/true does that.
pub const STATE_IS_READABLE: &str = "the run state is readable";
const CHECK_TIMEOUT: Span = Span::seconds(20);

#[derive(Default)]
pub struct Handover {
    pub lock: Option<File>,
    pub client: Option<OwnedFd>,
    pub watchdog: Option<File>,
    pub sockets: Vec<(String, OwnedFd)>,
}

impl Handover {
    /// What the last binary left open; nothing, on a fresh start. Other descriptors are closed.
    pub fn take() -> Self {
        let numbers = std::env::var(HANDOVER).unwrap_or_default();
        let mut handover = Self::default();
        for descriptor in descriptors::take_inherited() {
            match numbers.split(',').position(|number| number.parse() == Ok(descriptor.as_raw_fd()))
            {
                _ if numbers.is_empty() => {}
                Some(0) => handover.lock = Some(descriptor.into()),
                Some(1) => handover.client = Some(descriptor),
                Some(2) => handover.watchdog = Some(descriptor.into()),
                _ => handover
                    .sockets
                    .extend(sockets::bound_name(&descriptor).map(|name| (name, descriptor))),
            }
        }
        handover
    }
}

/// Whether this binary could take over from the supervisor of `dir`. Changes nothing.
pub fn check_state(dir: &RuntimeDir) -> Result<()> {
    let unreadable = |path: String| {
        Err(format!("{path} is damaged, or in a format that this release does not know").into())
    };
    if let Some(bytes) = versioned::read_bytes(&records::path(dir))?
        && records::decode(&bytes).damaged
    {
        return unreadable(records::path(dir));
    }
    match versioned::read_bytes(&accepted::path(dir))? {
        Some(bytes) if accepted::decode(&bytes).is_none() => unreadable(accepted::path(dir)),
        _ => Ok(()),
    }
}

fn own_variables() -> Vec<(String, String)> {
    std::env::vars_os()
        .map(|(name, value)| (name.to_string_lossy().into(), value.to_string_lossy().into()))
        .collect()
}

impl Runtime {
    fn obstacle_to_upgrade(&self) -> Result<(), Failure> {
        // A load that waits for a mount or a slow disk may never end, and the successor takes it up.
        let loading = self.loader.is_busy() && self.loader.waiting.is_none();
        if loading || self.workers.is_running(Errand::Holds) || self.is_changing_settings() {
            Err(Failure::busy("a change is under way"))
        } else if self.policy.shutdown().is_some() {
            Err("the system is shutting down".into())
        } else if self.problems.has(Topic::Records) || self.problems.has(Topic::Plan) {
            Err("the run state cannot be handed over: it could not be written to the runtime folder".into())
        } else {
            Ok(())
        }
    }

    pub(super) fn begin_upgrade(&mut self, client: ClientId) -> Result<(), Failure> {
        self.obstacle_to_upgrade()?;
        if self.upgrade.is_some() {
            return Err(Failure::busy("another reexec is under way"));
        }
        self.upgrade = Some(client);
        self.wake_in(Timer::Upgrade, CHECK_TIMEOUT);
        self.start_worker(Errand::Upgrade, &|runtime| runtime.try_new_binary().map(Into::into));
        Ok(())
    }

    fn try_new_binary(&self) -> Result<()> {
        let (reader, writer) = std::io::pipe().cannot("make", "a pipe")?;
        let worker = process::own_pid();
        spawn::fork(&mut |child| {
            let words =
                [&self.program, "check-state", "--runtime-dir", &self.dir.0].map(String::from);
            if spawn::die_with(worker)
                && child.place(&writer, 1).and(child.place(&writer, 2)).is_ok()
            {
                crate::base::print::error(&spawn::exec(&self.program, &words, &own_variables()));
            }
            1
        })?;
        drop(writer);
        let mut output = Vec::new();
        reader.take(4096).read_to_end(&mut output).cannot("read from", &self.program)?;
        match String::from_utf8_lossy(&output).trim() {
            STATE_IS_READABLE => Ok(()),
            "" => Err("it did not answer as stoker does".into()),
            other => Err(one_line(other, 300).into()),
        }
    }

    pub(super) fn upgrade_checked(&mut self, result: Result<()>) {
        self.workers.cancel(Errand::Upgrade);
        self.cancel(Timer::Upgrade);
        let Some(client) = self.upgrade.take() else { return };
        if let Err(failure) = self.obstacle_to_upgrade() {
            return self.reply(client, Err(failure));
        }
        let cause = result.err().unwrap_or_else(|| self.exec_new_binary(client).into());
        let message =
            format!("cannot re-exec {}: {cause}; the running supervisor carries on", self.program);
        self.log(None, "warning", &message);
        self.reply(client, Err(message.into()));
    }

    /// Returns only if it fails.
    fn exec_new_binary(&mut self, client: ClientId) -> String {
        Errand::ALL.into_iter().for_each(|errand| self.workers.cancel(errand));
        self.feed_watchdog();
        // A pipe that no job holds would take its content with it.
        (0..self.outputs.len()).for_each(|id| self.flush_output(id));
        let nameless = [
            Some(self.lock.as_fd()),
            self.control.stream(client).map(AsFd::as_fd),
            self.watchdog.as_ref().map(|watchdog| watchdog.device.as_fd()),
        ];
        let mut passed: Vec<_> = nameless.iter().flatten().copied().collect();
        passed.extend(self.control.listener.as_ref().map(AsFd::as_fd));
        passed.extend(self.listeners.all().map(AsFd::as_fd));
        passed.extend(
            self.outputs
                .iter()
                .flatten()
                .filter_map(|output| Some(output.notify.as_ref()?.0.as_fd())),
        );
        let mut env = own_variables();
        env.push((
            HANDOVER.into(),
            nameless
                .map(|descriptor| descriptor.map_or(-1, |open| open.as_raw_fd()).to_string())
                .join(","),
        ));
        let words: Vec<String> =
            std::env::args_os().map(|word| word.to_string_lossy().into()).collect();
        passed.iter().for_each(|descriptor| descriptors::keep_across_exec(descriptor, true));
        // They stay pending until the new binary has its handlers.
        spawn::block_signals(true);
        let cause = spawn::exec(&self.program, &words, &env);
        spawn::block_signals(false);
        passed.iter().for_each(|descriptor| descriptors::keep_across_exec(descriptor, false));
        self.wake_in(Timer::Loader, Span::ZERO);
        self.flush_history_later();
        cause
    }
}
