//! The loop: descriptors, signals and timers become events; actions become system calls.
//!
//! It decides nothing, and never waits for anything but `poll`. Whatever may block (a configuration
//! file, the state folder, a user database) is done in a helper or in the job's own child.
//!
//! [`Runtime`] holds a few owners. Each keeps its fields private and gives events back through the
//! [`Reactor`]; only the loop sees them all.

mod actions;
mod census;
mod control;
mod diary;
mod errands;
mod handover;
mod helpers;
mod host;
mod instance;
mod outputs;
mod paths;
mod pid_files;
mod processes;
mod reactor;
mod readers;
mod run_state;
mod sockets;
mod status;
mod syslog;
mod token;

pub use errands::upgrade::{STATE_IS_READABLE, check_state};
pub use handover::run;

use crate::base::process;
use crate::policy::{
    ClientId, Errand, ErrandError, Event, Gate, Job, JobEvent, JobId, NotifyAccess, Policy, Query,
    Reach, Role,
};
use crate::protocol::{Failure, Places, Power, Request, notify, to_json};
use crate::store::paths::RuntimeDir;
use crate::sys;
use crate::sys::notify::Sender;
use diary::Diary;

use host::Host;
use outputs::Outputs;
use reactor::{Reactor, Timer};
use run_state::RunState;
use sockets::Sockets;
use token::{Chore, Token};

const ACCEPTS_PER_TURN: usize = 16;
const NOTICES_PER_TURN: usize = 32;

struct Runtime {
    dir: RuntimeDir,
    lock: std::fs::File,
    /// Changes whenever `status` may have.
    revision: u64,
    exit: Option<Exit>,
    policy: Policy,
    reactor: Reactor,
    processes: processes::Processes,
    outputs: Outputs,
    sockets: Sockets,
    paths: paths::Paths,
    control: control::Control,
    readers: readers::Readers,
    helpers: helpers::Helpers,
    census: census::Census,
    run_state: RunState,
    diary: Diary,
    syslog: syslog::Syslog,
    host: Host,
}

#[derive(Clone, Copy, PartialEq)]
enum Exit {
    Now,
    AfterShutdown,
    AfterRequest,
}

/// What it takes to tell whose a process is. A macro, so that the other fields stay free to borrow.
macro_rules! scene {
    ($runtime:ident) => {
        &census::Scene {
            runtime_dir: &$runtime.dir.0,
            jobs: $runtime.policy.jobs(),
            cgroups: $runtime.host.cgroups(),
            session_of: &|id| $runtime.processes.session(id),
            supervisor: sys::process::own_pid(),
        }
    };
}

impl Runtime {
    fn serve(&mut self) {
        loop {
            for (client, request) in self.control.due_watchers(self.revision) {
                self.serve_request(client, request);
            }
            self.settle();
            self.diary.flush_console(&self.reactor, &mut self.helpers, false);
            let has_news = self.diary.take_news() | self.outputs.take_news();
            self.syslog.tend(
                &mut self.reactor,
                &mut self.helpers,
                &self.dir,
                self.policy.current(),
                has_news,
            );
            if self.reactor.has_events() {
                continue;
            }
            let is_over = match self.exit {
                None => false,
                Some(Exit::Now) => true,
                Some(Exit::AfterShutdown) => self.policy.is_finished(),
                Some(Exit::AfterRequest) => {
                    self.policy.is_finished() || self.policy.jobs().shutdown().is_none()
                }
            };
            if is_over {
                return;
            }
            let ready = self.reactor.wait(self.policy.next_wake());
            self.notice_proc();
            for token in ready {
                self.on_ready(token);
                self.settle();
            }
            if self.policy.next_wake() <= self.reactor.now() {
                self.tell(Event::Tick);
            }
            for timer in Timer::ALL {
                if self.reactor.has_rung(timer) {
                    self.on_timer(timer);
                    self.settle();
                }
            }
        }
    }

    fn tell(&mut self, event: Event) {
        self.reactor.tell(event);
        self.settle();
    }

    /// Next to PID 1, stoker may have started before /proc was mounted.
    fn notice_proc(&mut self) {
        if self.run_state.learn_boot_id() {
            self.host.protect(&mut self.reactor);
            self.processes.identify(&mut self.reactor);
            self.settle();
            self.run_state.store_all(&mut self.reactor, &self.policy);
            if self.policy.current().gate != Gate::Reading {
                self.configure();
            }
        }
    }

    fn on_ready(&mut self, token: Token) {
        let reactor = &mut self.reactor;
        match token {
            Token::Signals => self.on_signals(),
            Token::Control => self.accept_clients(),
            Token::Date => self.host.hear_date(reactor),
            Token::Orphans => self.outputs.hear_orphans(reactor),
            Token::Paths if cfg!(feature = "triggers") => self.paths.hear(reactor),
            Token::Paths => {}
            Token::Client(slot) => self.hear_client(slot),
            Token::Helper(chore) => self.hear_helper(chore),
            Token::Pipe(id) => self.outputs.hear(reactor, id),
            Token::Notify(id) if self.outputs.may_read_notices(reactor, id) => {
                self.hear_notices(id)
            }
            Token::Notify(_) => {}
            Token::Connection(id) => self
                .policy
                .jobs()
                .job(id)
                .into_iter()
                .for_each(|job| self.sockets.hear_connection(reactor, job)),
            Token::Channel(id, role) => {
                self.processes.hear(reactor, id, role, &|text| self.policy.current().mask(text))
            }
            Token::Pidfd(id, role) => {
                // It may have become our child, and then its exit status is to be had.
                self.reap();
                self.find_departed(Some((id, role)));
            }
        }
    }

    fn on_timer(&mut self, timer: Timer) {
        match timer {
            Timer::Output => self.outputs.hear_muted(&mut self.reactor),
            Timer::Adopted => self.find_departed(None),
            Timer::Watchdog => self.feed_watchdog(),
            Timer::RunState => self.run_state.store_all(&mut self.reactor, &self.policy),
            Timer::Control => {
                self.control.bind(&mut self.reactor, &self.dir.file("control"), None);
                self.admit_readers();
                self.accept_clients();
            }
            Timer::Census => {
                self.helpers.cancel(Chore::Census);
                self.census.answer(&mut self.reactor, scene!(self), None);
            }
        }
    }

    fn on_signals(&mut self) {
        while let Some(signal) = self.reactor.next_signal() {
            match signal {
                libc::SIGCHLD => self.reap(),
                libc::SIGHUP => self.tell(Event::ReloadConfig),
                // When PID 1 exits, everything dies with it; so it stops things in order first.
                libc::SIGTERM if sys::process::own_pid() != 1 => self.exit = Some(Exit::Now),
                libc::SIGTERM | libc::SIGINT => {
                    self.exit.get_or_insert(Exit::AfterShutdown);
                    self.tell(Event::Shutdown);
                }
                _ => {}
            }
        }
    }

    /// Once all has stopped and been flushed for a reboot it is left to run out, in case that reboot hangs.
    fn feed_watchdog(&mut self) {
        let reboots = self.policy.ending().is_some_and(|ending| ending.power == Power::Reboot);
        if reboots && self.policy.has_stopped() {
            self.reactor.wake_in(Timer::Watchdog, reactor::RETRY);
        } else if self.policy.current().gate != Gate::Reading
            || self.policy.current().plan.supervisor.watchdog.is_some()
        {
            self.host.feed_watchdog(&mut self.reactor, &self.policy.current().plan.supervisor);
        }
    }

    fn ask_census(&mut self) {
        self.census.send(&mut self.reactor, &mut self.helpers, scene!(self));
    }

    fn hear_helper(&mut self, chore: Chore) {
        let Some(answer) = self.helpers.hear(chore) else { return };
        match chore {
            Chore::Errand(errand) => {
                // The reboot's command gets all of the watchdog's timeout.
                if errand == Errand::Flush {
                    self.feed_watchdog();
                }
                let answer = answer.and_then(|value| {
                    errands::read_answer(errand, value).ok_or(ErrandError::HelperDied)
                });
                self.reactor.tell(Event::Errand(errand, answer));
            }
            Chore::Census => {
                for (query, count) in
                    self.census.answer(&mut self.reactor, scene!(self), answer.ok())
                {
                    if let Query::Sweep(id, Reach::Job, _) = query
                        && !count.left
                        && self.policy.jobs().job(id).is_none_or(|job| job.pid().is_none())
                    {
                        self.processes.forget_session(id);
                    }
                }
            }
            Chore::Readers if cfg!(feature = "inspect") => {
                readers::socket_opened(&mut self.reactor, answer.err())
            }
            Chore::Readers | Chore::Owners | Chore::Console | Chore::Syslog | Chore::LastSyslog => {
            }
        }
    }

    /// Also collects the orphans that come to a subreaper, or to PID 1.
    fn reap(&mut self) {
        while let Some((pid, exit)) = sys::process::reap() {
            match self.processes.reaped(pid) {
                Some((id, role)) => self.ended(id, role, exit),
                None => {
                    self.helpers.reaped(pid);
                    if cfg!(feature = "inspect") {
                        self.readers.reaped(pid);
                    }
                }
            }
        }
    }

    fn find_departed(&mut self, only: Option<(JobId, Role)>) {
        while let Some((id, role, exit)) = self.processes.next_departed(&mut self.reactor, only) {
            self.ended(id, role, exit);
        }
    }

    fn ended(&mut self, id: JobId, role: Role, mut exit: process::Exit) {
        // All that it said comes before its exit.
        self.processes.hear(&mut self.reactor, id, role, &|text| self.policy.current().mask(text));
        self.processes.drop_role(id, role);
        self.outputs.flush(&mut self.reactor, id);
        if role == Role::Main {
            self.hear_notices(id);
        }
        // So do the changes that it has made. It may also have mounted a disk.
        if cfg!(feature = "triggers") && role != Role::Probe {
            self.paths.look_again(&mut self.reactor);
        }
        let Some(job) = self.policy.jobs().job(id) else { return };
        let (reactor, current) = (&mut self.reactor, self.policy.current());
        let last_words = match role {
            Role::Main => {
                for leftover in job.processes.leftovers() {
                    if !sys::process::is_leaderless_group(leftover.group) {
                        reactor.tell_job(id, JobEvent::GroupEmptied(leftover.group));
                    }
                }
                if let Some(group) = self.processes.group_left(id) {
                    reactor.tell_job(id, JobEvent::LeftBehind(group));
                }
                let Some((pid, main)) = job.pid().zip(job.process(role)) else { return };
                if job.is_step() {
                    exit = self.run_state.exit_of_step(id, main, exit);
                }
                (exit == process::Exit::Signal(libc::SIGKILL)
                    && sys::oom::has_killed(pid, main.start))
                .then(|| format!("{exit}, from the kernel: out of memory"))
            }
            // A repair's last line says what it did.
            Role::Hook
                if exit == process::Exit::SUCCESS && job.repairs.under_way(&job.spec).is_some() =>
            {
                self.last_lines(id, Some(job.attempts.output())).pop()
            }
            Role::Hook => None,
            Role::Probe => {
                let secrets = current.layers.secrets(&current.plan.schema);
                let has_failed = exit != process::Exit::SUCCESS;
                let said = self.outputs.end_probe(reactor, id, has_failed, &secrets);
                said.map(|line| format!("{exit}: {line}"))
            }
        };
        if let Some(words) = last_words {
            self.reactor.tell_job(id, JobEvent::LastWords(role, words));
        }
        let exit = Event::Job(id, JobEvent::Exited(role, exit));
        let is_forwarded = syslog::socket(self.policy.current()).is_some();
        if is_forwarded && role != Role::Probe && self.policy.jobs().shutdown().is_some() {
            self.syslog.tell_when_sent(exit);
        } else {
            self.tell(exit);
        }
    }

    fn hear_notices(&mut self, id: JobId) {
        for _ in 0..NOTICES_PER_TURN {
            let Some((message, sender)) = self.outputs.next_notice(id, self.reactor.now()) else {
                return;
            };
            let Some((job, sender)) = self.policy.jobs().job(id).zip(sender) else { continue };
            if !self.may_notify(job, sender) {
                let cause =
                    "the message is dropped: the job's notify_from does not admit this process";
                let _ = sys::notify::send(&sys::notify::refusals(sender.pid), cause);
                continue;
            }
            // Masked first: a secret that the length limit had cut in two would not be found.
            let message = self.policy.current().mask_status(&String::from_utf8_lossy(&message));
            for notice in notify::parse(message.as_bytes()) {
                self.reactor.tell_job(id, JobEvent::Notified(notice));
            }
            // It may have named another sender.
            self.settle();
        }
        self.reactor.again(Token::Notify(id));
    }

    fn may_notify(&self, job: &Job, sender: Sender) -> bool {
        match job.notify_access(sender.pid) {
            NotifyAccess::Granted => true,
            NotifyAccess::Denied => false,
            NotifyAccess::IfTrusted => {
                sender.is_trusted()
                    || job.pid().and_then(|main| sys::process::status_field(main, "Uid:"))
                        == Some(sender.uid.into())
            }
            NotifyAccess::IfMember => census::Scene::seems_to_belong(scene!(self), job, sender.pid),
        }
    }

    fn accept_clients(&mut self) {
        for _ in 0..ACCEPTS_PER_TURN {
            let Some(slot) = self.control.accept(&mut self.reactor) else { return };
            self.hear_client(slot);
        }
    }

    fn hear_client(&mut self, slot: usize) {
        match self.control.hear(&mut self.reactor, slot) {
            Some((client, Ok(request))) => self.serve_request(client, request),
            Some((client, Err(failure))) => {
                self.control.answer(&mut self.reactor, client, Err(failure))
            }
            None => {}
        }
    }

    /// The loop itself answers what only needs a look.
    fn serve_request(&mut self, client: ClientId, request: Request) {
        let answer = match &request {
            Request::Status { seen: Some(seen), .. }
            | Request::StatusBeside { seen: Some(seen), .. }
                if *seen == self.revision =>
            {
                let is_for_all = !matches!(request, Request::Status { name: Some(_), .. });
                self.control.park(client, request, self.revision);
                if is_for_all && self.policy.can_hurry() {
                    self.tell(Event::Awaited);
                }
                return;
            }
            Request::Status { name, .. } => self.status(name.as_deref(), None),
            Request::StatusBeside { job, .. } => self.status(None, Some(job)),
            Request::Read(words) if cfg!(feature = "inspect") => {
                let Some(stream) = self.control.stream(client) else { return };
                match self.readers.serve(stream, &self.dir, words) {
                    Ok(()) => return self.control.let_go(&self.reactor, client),
                    Err(failure) => Err(failure),
                }
            }
            Request::Logs(name) => {
                self.policy.admit(&request).and_then(|()| self.places(name.as_deref()))
            }
            _ => match self.control.has_room_to_wait() {
                Err(failure) if !request.is_ending() && !request.is_question() => Err(failure),
                _ => {
                    if self.policy.has_triggers() && !request.is_question() {
                        self.trace_to_step(client, &request);
                    }
                    return self.tell(Event::Request {
                        client,
                        caller: self.control.caller(client),
                        request,
                    });
                }
            },
        };
        self.control.answer(&mut self.reactor, client, answer);
    }

    /// A step must not run `on` what its own request leads to.
    fn trace_to_step(&mut self, client: ClientId, request: &Request) {
        let Some(peer) = self.control.stream(client).and_then(|it| sys::sockets::peer(it)) else {
            return;
        };
        for step in self.policy.jobs().iter().filter(|job| !job.spec.triggers().is_empty()) {
            if !step.is_at_rest() && census::Scene::seems_to_belong(scene!(self), step, peer.pid())
            {
                let job = request.job().map(Into::into);
                self.reactor.tell(Event::Asks { step: step.id, client, job });
            }
        }
    }

    fn status(&self, name: Option<&str>, beside: Option<&str>) -> Result<String, Failure> {
        let scene = status::Scene {
            policy: &self.policy,
            dir: &self.dir,
            cgroups: self.host.cgroups(),
            revision: self.revision,
            now: self.reactor.now(),
        };
        scene.status(name, beside)
    }

    /// Also brings the logs up to date.
    fn places(&mut self, name: Option<&str>) -> Result<String, Failure> {
        let (jobs, current, source) =
            (self.policy.jobs_named(name)?, self.policy.current(), self.run_state.source());
        jobs.iter().for_each(|job| self.outputs.flush(&mut self.reactor, job.id));
        let places = Places {
            jobs: jobs.iter().map(|job| job.name().to_owned()).collect(),
            last_lines: name.and(jobs.first()).map(|job| self.last_lines(job.id, None)),
            state_dir: current.state_dir().into(),
            state_doubt: current.doubt_of_state_dir(),
            config: source.path.clone(),
            preset: source.preset.clone(),
        };
        Ok(to_json(&places).to_string())
    }
}
