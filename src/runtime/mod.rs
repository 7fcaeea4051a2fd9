//! The loop: descriptors, signals and timers become events; actions become system calls.
//!
//! It never waits for anything but `poll`. Whatever may block (a configuration file, the state
//! folder, a user database) is done in a forked [`worker`] or in the job's own [`child`].

mod actions;
mod adoption;
mod census;
mod commands;
mod control;
mod current;
mod events;
mod exits;
mod holds;
mod listeners;
mod loader;
mod notes;
mod output;
mod pid_files;
mod processes;
mod reexec;
mod run_state;
mod startup;
mod status;
mod survey;
mod token;
mod transaction;
mod worker;

pub use reexec::{STATE_IS_READABLE, check_state};
pub use startup::run;

use crate::base::time::{Span, Time};
use crate::config::Source;
use crate::policy::{Event, JobId, Policy};
use crate::store::paths::RuntimeDir;
use crate::store::records::Records;
use crate::sys::watchdog::Watchdog;
use crate::sys::{cgroup, clock, process};
use std::fs::File;
use token::{Timer, Token, Watcher};

/// How soon something that failed for want of space, memory or descriptors is tried again.
const RETRY: Span = Span::seconds(1);

struct Runtime {
    dir: RuntimeDir,
    source: Source,
    boot_id: String,
    /// The path that `reexec` runs.
    program: String,
    lock: File,
    now: Time,
    watcher: Watcher,
    signals: signal_hook_mio::v1_0::Signals,
    /// By [`Timer`].
    timers: [Time; Timer::ALL.len()],
    /// Sources that had more to give than one turn takes.
    backlog: Vec<Token>,
    /// Changes whenever `status` may have.
    revision: u64,
    exit: Option<Exit>,

    policy: Policy,
    current: current::Current,
    outputs: Vec<Option<output::Output>>,
    /// The jobs whose pipes wait for [`Timer::Output`].
    muted_outputs: Vec<JobId>,
    processes: processes::Processes,
    listeners: listeners::Listeners,
    control: control::Control,
    workers: worker::Workers,
    loader: loader::Loader,
    transaction: Option<transaction::Transaction>,
    records: Option<Records>,
    hold_writer: holds::HoldWriter,
    exits: exits::Exits,
    upgrade: Option<control::ClientId>,
    events: events::Events,
    /// What makes the system degraded, and what is merely worth knowing.
    problems: notes::Notes,
    warnings: notes::Notes,
    cgroups: Option<cgroup::Tree>,
    watchdog: Option<Watchdog>,
    /// Our own OOM score is lowered, so children must undo that.
    oom_protected: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Exit {
    Now,
    AfterShutdown,
}

impl Runtime {
    fn serve(&mut self) {
        let mut ready = mio::Events::with_capacity(32);
        loop {
            self.finish_turn();
            if self.exit == Some(Exit::Now) || (self.exit.is_some() && self.has_stopped()) {
                return;
            }
            let wake = self.timers.iter().fold(self.policy.next_wake(), |wake, at| wake.min(*at));
            let wake = if self.backlog.is_empty() { wake } else { Time(0) };
            self.watcher
                .wait(&mut ready, (wake != Time::NEVER).then(|| (wake - clock::now()).duration()));
            self.now = clock::now();
            let backlog = std::mem::take(&mut self.backlog);
            let fresh = ready.iter().filter_map(|event| Token::from_mio(event.token()));
            for token in
                fresh.filter(|token| !backlog.contains(token)).chain(backlog.iter().copied())
            {
                self.on_ready(token);
            }
            if self.policy.next_wake() <= self.now {
                self.tell(Event::Tick);
            }
            for timer in Timer::ALL {
                if self.timers[timer as usize] <= self.now {
                    self.timers[timer as usize] = Time::NEVER;
                    self.on_timer(timer);
                }
            }
        }
    }

    fn on_ready(&mut self, token: Token) {
        match token {
            Token::Signals => self.on_signals(),
            Token::Control => self.accept_clients(),
            Token::Client(slot) => self.serve_client(slot),
            Token::Worker(errand) => self.hear_worker(errand),
            Token::Pipe(job) => self.hear_output(job),
            Token::Notify(job) => self.hear_notices(job),
            Token::Channel(job, role) => self.hear_child(job, role),
            Token::Pidfd(job, role) => self.check_adopted(job, role),
        }
    }

    fn on_timer(&mut self, timer: Timer) {
        match timer {
            Timer::Output => self.hear_muted_outputs(),
            Timer::Adopted => self.poll_adopted(),
            Timer::Watchdog => self.feed_watchdog(),
            Timer::Loader => self.continue_loading(),
            Timer::History => self.flush_history(),
            Timer::Holds => self.store_holds(),
            Timer::RunState => self.store_run_state(),
            Timer::Control => {
                self.bind_control();
                self.accept_clients();
            }
            Timer::Upgrade => self.upgrade_checked(Err("it gave no answer in time".into())),
            // `finish_turn` looks at both.
            Timer::Trial | Timer::Shutdown => self.revision += 1,
        }
    }

    fn on_signals(&mut self) {
        for signal in self.signals.pending() {
            match signal {
                libc::SIGCHLD => self.reap(),
                libc::SIGHUP if self.policy.shutdown().is_none() => self.load(None),
                // When PID 1 exits, everything dies with it; so it stops things in order first.
                libc::SIGTERM if process::own_pid() != 1 => self.exit = Some(Exit::Now),
                libc::SIGTERM | libc::SIGINT => {
                    self.exit.get_or_insert(Exit::AfterShutdown);
                    self.begin_shutdown();
                }
                _ => {}
            }
        }
    }

    fn finish_turn(&mut self) {
        self.judge_trial();
        if self.has_stopped() {
            self.listeners.retain(&|_| false);
        }
        self.answer_watchers();
    }

    /// Sets a timer, unless it is already due sooner.
    fn wake_in(&mut self, timer: Timer, span: Span) {
        let at = &mut self.timers[timer as usize];
        *at = (*at).min(self.now + span);
    }

    fn cancel(&mut self, timer: Timer) {
        self.timers[timer as usize] = Time::NEVER;
    }

    fn begin_shutdown(&mut self) {
        self.abandon_loading();
        // Recorded before any job is signalled, or a successor would start that job again.
        self.policy.handle(Event::Shutdown, self.now);
        self.store_header();
        self.act();
        self.flush_history();
        self.timers[Timer::Shutdown as usize] =
            self.policy.shutdown().map_or(Time::NEVER, |shutdown| shutdown.deadline);
    }

    /// The shutdown is over, and what it wrote is on the disk.
    fn has_stopped(&self) -> bool {
        let flushed = |deadline| self.workers.are_idle() || self.now >= deadline;
        self.policy
            .shutdown()
            .is_some_and(|shutdown| shutdown.is_over() && flushed(shutdown.deadline))
    }
}
