//! Coming and going: taking over from an earlier supervisor, and handing over to a new binary.
//!
//! Sockets cross an `exec` open, and are known again by their names. The few descriptors that have
//! no name are listed in one variable.

use super::errands::upgrade::own_variables;
use super::readers::{Readers, Relay};
use super::token::Chore;
use super::{Diary, Exit, Host, Outputs, Reactor, RunState, Runtime, Sockets, instance};
use crate::base::error::Result;
use crate::base::fingerprint;
use crate::config::Source;
use crate::plan::{Listen, Supervisor};
use crate::policy::{
    ClientId, Errand, ErrandError, Event, JobEvent, JobId, Policy, Role, Topic, saved,
};
use crate::protocol::{Kind, Power, Release, Request, to_json};
use crate::store::backlog;
use crate::store::paths::{self, RuntimeDir};
use crate::sys::{clock, descriptors, files, process, sockets, spawn};
use std::fs::File;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};

/// `LOCK,CLIENT,WATCHDOG`: descriptor numbers, or -1. A stored format, like the run records.
const HANDOVER: &str = "STOKER_HANDOVER";
const RELEASE: &str = env!("CARGO_PKG_VERSION");

#[derive(Default)]
struct Handover {
    is_reexec: bool,
    lock: Option<File>,
    client: Option<OwnedFd>,
    watchdog: Option<File>,
    sockets: Vec<(String, OwnedFd)>,
}

/// Of a socket, or of a FIFO.
fn name_of(descriptor: &OwnedFd) -> Option<String> {
    sockets::bound_name(descriptor).or_else(|| {
        let path = std::fs::read_link(format!("/proc/self/fd/{}", descriptor.as_raw_fd())).ok()?;
        path.into_os_string().into_string().ok().filter(|path| path.starts_with('/'))
    })
}

impl Handover {
    /// What the last binary left open; nothing, on a fresh start. Other descriptors are closed.
    fn take() -> Self {
        let numbers = std::env::var(HANDOVER).unwrap_or_default();
        let mut handover = Self::default();
        for descriptor in descriptors::take_inherited() {
            match numbers.split(',').position(|number| number.parse() == Ok(descriptor.as_raw_fd()))
            {
                _ if numbers.is_empty() => {}
                Some(0) => handover.lock = Some(descriptor.into()),
                Some(1) => handover.client = Some(descriptor),
                Some(2) => handover.watchdog = Some(descriptor.into()),
                _ => handover.sockets.extend(name_of(&descriptor).map(|name| (name, descriptor))),
            }
        }
        Self { is_reexec: handover.lock.is_some(), ..handover }
    }

    fn socket(&mut self, name: &str) -> Option<OwnedFd> {
        let index = self.sockets.iter().position(|(other, _)| other == name)?;
        Some(self.sockets.swap_remove(index).1)
    }
}

/// Supervises until a signal says to exit. With a `shutdown_request`, it takes over only to carry
/// that out.
pub fn run(
    dir: RuntimeDir,
    source: Source,
    shutdown_request: Option<Request>,
    relay: Option<Relay>,
) -> Result<()> {
    spawn::take_signals();
    // A job with a user of its own must get through our folders to its sockets and files.
    nix::sys::stat::umask(nix::sys::stat::Mode::from_bits_truncate(0o022));
    let mut handover = Handover::take();
    // It lasts until the process exits, which spares the binary the code to take it apart.
    let mut runtime = std::mem::ManuallyDrop::new(Runtime::new(dir, source, &mut handover)?);
    runtime.readers = Readers::new(relay);
    let needs_command = matches!(shutdown_request, Some(Request::End { .. }));
    runtime.take_over(handover, shutdown_request);
    runtime.serve();
    let has_failed = needs_command && runtime.policy.ending().is_none();
    runtime.leave();
    if has_failed {
        Err("the command for that could not be run; see stoker events".into())
    } else {
        Ok(())
    }
}

impl Runtime {
    /// All that can fail for good.
    fn new(dir: RuntimeDir, source: Source, handover: &mut Handover) -> Result<Self> {
        let lock = handover.lock.take().map_or_else(|| instance::lock(&dir), Ok)?;
        let mut reactor = Reactor::new()?;
        let run_state = RunState::new(dir.clone(), source);
        let seed = fingerprint::of(run_state.boot_id().as_bytes()) ^ clock::date_ms();
        Ok(Self {
            policy: Policy::new(
                instance::own_program(),
                paths::state_dir(&Supervisor::default()),
                seed,
            ),
            // So that a client's revision from the last supervisor is not taken for ours.
            revision: reactor.now().0 << 10,
            exit: None,
            lock,
            host: Host::new(&mut reactor, handover.watchdog.take()),
            outputs: Outputs::new(dir.clone(), &mut reactor),
            sockets: Sockets::new(dir.clone()),
            diary: Diary::new(&dir),
            processes: Default::default(),
            control: Default::default(),
            helpers: Default::default(),
            census: Default::default(),
            paths: Default::default(),
            readers: Default::default(),
            syslog: Default::default(),
            run_state,
            reactor,
            dir,
        })
    }

    fn take_over(&mut self, mut handover: Handover, shutdown_request: Option<Request>) {
        let (path, reactor) = (self.dir.file("control"), &mut self.reactor);
        self.control.bind(reactor, &path, handover.socket(&path));
        let mut inheritance = self.run_state.inherit(reactor, shutdown_request.is_some());
        inheritance.missed_notify = !handover.is_reexec;
        for (id, job) in &inheritance.jobs {
            self.adopt(*id, job, &mut inheritance.missed);
            if cfg!(feature = "triggers") && job.is_step {
                inheritance
                    .backlogs
                    .extend(backlog::read(&self.dir, &job.name).map(|it| (*id, it)));
            }
        }
        let reactor = &mut self.reactor;
        if let Some(request) = shutdown_request {
            // No job must start meanwhile.
            inheritance.memo.shutdown.get_or_insert(reactor.now());
            reactor.tell(Event::Request {
                client: 0,
                request,
                caller: "a client, with no supervisor running".into(),
            });
            self.exit = Some(Exit::AfterRequest);
        }
        let had_run = inheritance.jobs.iter().filter(|(_, job)| job.attempts.starts > 0);
        let had_run: Vec<_> = had_run.map(|(id, _)| *id).collect();
        self.policy.start(inheritance, reactor.now());
        for id in had_run {
            self.reattach(id, &mut handover);
        }
        let listens: Vec<&Listen> =
            self.policy.jobs().iter().flat_map(|job| &job.spec.listen).collect();
        for (name, socket) in handover.sockets {
            self.sockets.inherit(&listens, &name, socket);
        }
        if self.diary.has_exits() {
            self.reactor.tell(Event::HistoryAppended(Kind::Failure));
        }
        self.settle();
        self.reap();
        if let Some(client) =
            handover.client.and_then(|client| self.control.readmit(&self.reactor, client.into()))
        {
            self.announce(None, "reexec", format!("now running release {RELEASE}"));
            let answer = to_json(&Release { release: RELEASE.into() }).to_string();
            self.control.answer(&mut self.reactor, client, Ok(answer));
        }
        self.accept_clients();
    }

    /// For the events that the policy does not know of.
    fn announce(&mut self, job: Option<String>, event: &str, message: String) {
        let entry = self.diary.log(job, event, message);
        if cfg!(feature = "triggers") {
            self.reactor.tell(Event::Happened(Box::new(entry)));
        }
    }

    /// Watches the job's processes. What has become of the others goes into `missed`.
    fn adopt(&mut self, id: JobId, job: &saved::Job, missed: &mut Vec<(JobId, JobEvent)>) {
        #[cfg(feature = "apps")]
        for notice in crate::store::apps::last_notices(&self.dir, &job.name) {
            missed.push((id, JobEvent::Notified(notice)));
        }
        for role in Role::ALL {
            let Some(process) = job.processes.running[role] else { continue };
            match (self.processes.adopt(&mut self.reactor, id, role, process), role) {
                (Some(exit), Role::Main) if job.is_step => {
                    let exit = self.run_state.exit_of_step(id, process, exit);
                    missed.push((id, JobEvent::Exited(role, exit)));
                }
                (Some(exit), _) => {
                    if role == Role::Main && process::is_leaderless_group(process.pid) {
                        missed.push((id, JobEvent::LeftBehind(process.pid)));
                    }
                    missed.push((id, JobEvent::Exited(role, exit)));
                }
                (None, Role::Main) => {
                    let pid = job.processes.step_pid.unwrap_or(process.pid);
                    self.announce(Some(job.name.clone()), "adopted", format!("adopted, pid {pid}"));
                }
                (None, Role::Hook | Role::Probe) => {}
            }
        }
    }

    fn reattach(&mut self, id: JobId, handover: &mut Handover) {
        let (reactor, Some(job)) = (&mut self.reactor, self.policy.jobs().job(id)) else { return };
        self.outputs.open(reactor, job);
        self.outputs.catch_up(reactor, id);
        // Without its definition, there is no telling whether it sends notify messages.
        if (!job.intent.is_configured() || job.spec.uses_notify())
            && let Err(cause) =
                self.outputs.open_notify(reactor, job, &mut |name| handover.socket(name))
        {
            reactor.warn(Topic::Launch(id), cause.text);
        }
        let must_be_heard = job.spec.uses_notify()
            && (job.spec.watchdog().is_some()
                || job.health.watchdog_period().is_some()
                || !job.phase().is_ready());
        if !handover.is_reexec && !job.is_step() && (must_be_heard || !job.intent.is_configured()) {
            self.outputs.reconnect(reactor, job);
        }
    }

    /// A shutdown is the first half of a reboot more often than not, and the watchdog covers the rest.
    fn leave(&mut self) {
        let is_stand_in = self.exit == Some(Exit::AfterRequest);
        // After a shutdown that a client carried out itself, a supervisor that init starts must find the system shut down.
        if self.policy.has_stopped() && !is_stand_in {
            self.run_state.discard();
        }
        files::remove(&self.dir.file("control"));
        self.diary.flush_console(&self.reactor, &mut self.helpers, true);
        if self.policy.has_stopped() {
            self.syslog.finish(&self.reactor, &mut self.helpers, &self.dir, self.policy.current());
        }
        let powers_off = self.policy.ending().is_some_and(|ending| ending.power == Power::Off);
        if powers_off || (self.policy.jobs().shutdown().is_none() && !is_stand_in) {
            self.host.disarm_watchdog();
        }
    }

    /// Returns only if it fails.
    pub(super) fn exec_new_binary(&mut self, client: ClientId) -> String {
        self.feed_watchdog();
        // A pipe that no job holds would take its content with it.
        self.outputs.flush_all(&mut self.reactor);
        self.diary.flush_console(&self.reactor, &mut self.helpers, true);
        // The new binary would not know them, and asks for their work again.
        for errand in Errand::ALL {
            if self.helpers.is_running(Chore::Errand(errand)) {
                self.helpers.cancel(Chore::Errand(errand));
                self.reactor.tell(Event::Errand(
                    errand,
                    Err(ErrandError::Failed("it was cut short by a reexec".into())),
                ));
            }
        }
        self.helpers.cancel(Chore::Census);
        self.syslog.renew(&mut self.helpers);
        let nameless = [
            Some(self.lock.as_fd()),
            self.control.stream(client).map(AsFd::as_fd),
            self.host.watchdog().map(AsFd::as_fd),
        ];
        let mut passed: Vec<_> = nameless.iter().flatten().copied().collect();
        passed.extend(self.control.listener().map(AsFd::as_fd));
        passed.extend(self.sockets.all().chain(self.outputs.notify_sockets()).map(AsFd::as_fd));
        let mut env = own_variables();
        let numbers =
            nameless.map(|descriptor| descriptor.map_or(-1, |open| open.as_raw_fd()).to_string());
        env.push((HANDOVER.into(), numbers.join(",")));
        let words: Vec<String> =
            std::env::args_os().map(|word| word.to_string_lossy().into()).collect();
        passed.iter().for_each(|descriptor| descriptors::keep_across_exec(descriptor, true));
        // They stay pending until the new binary is ready for them.
        spawn::block_signals(true);
        let cause = spawn::exec(self.policy.program(), &words, &env);
        spawn::take_signals();
        passed.iter().for_each(|descriptor| descriptors::keep_across_exec(descriptor, false));
        cause
    }
}
