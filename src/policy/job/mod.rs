//! One job's state machine.
//!
//! ```text
//! Idle -> PreStart -> Starting -> PostStart -> Ready
//!  ^          `-----------+-----------+---------'-> ShutdownHook -> StopCommand -> Ending
//!  `-- Backoff, or Done <- PostStop <- Sweeping <--------------------------------------'
//! ```

mod facts;
mod health;
mod intent;
mod orders;
mod progress;
mod reload;
mod repair;
mod start;
mod step;
mod stop;
mod succession;
mod triggers;

pub(super) use intent::Intent;
pub use repair::loss_of;
pub(super) use stop::sweep_pause;
pub use succession::Voice;
pub use triggers::PLAUSIBLE_DATE;

use super::jobs::{Around, Links, Outlook};
use super::{Action, JobId, Mark, Phase, Record, Revision, Role, Task, Turn};
use crate::base::process::Process;
use crate::base::time::{Span, Time};
use crate::plan;
use crate::protocol::ReasonCode;
use health::Health;
use nix::sys::signal::Signal;
use std::rc::Rc;

/// A service that has failed this often in a row is in trouble even while it is up.
pub(super) const FLAPPING: u32 = 3;

pub struct Job {
    pub id: JobId,
    pub spec: Rc<plan::Job>,
    pub record: Record,
    /// What the main process should run with.
    pub revision: Revision,
    /// Not in the configuration any more.
    pub retired: bool,
    /// When the service last became ready or was reloaded.
    pub(super) steady_since: Time,
    /// The version that the journal has as done.
    pub(super) recorded: Option<u32>,
    /// `[boot] requires` names it.
    pub(super) is_required: bool,
    pub(super) links: Links,
    pub(super) outlook: Outlook,
    pub(super) wake: Time,
    pub(super) scheduled: bool,
    pub(super) touched: bool,
    /// Why the last inspection held the start back: a reason code and a reason.
    pub(super) obstacle: Option<(ReasonCode, String)>,
    pub(super) health: Health,
    /// A question is out. Nothing moves until it is answered.
    asked: bool,
    /// The last inspection or sweep found nothing in the way.
    clear: bool,
    /// When to inspect, sweep or try a reload again.
    poll_at: Time,
    swept_since: Time,
    /// This supervisor has seen a sweep through. The last one may have died before its signal went out.
    has_swept: bool,
    /// Its sockets have been asked for; and a first client would be reported.
    pub(super) listening: bool,
    awaiting: bool,
    /// A look for progress is out, and when the last one came back.
    gauging: bool,
    gauged_at: Time,
    /// It has failed to stay ready for `reboot_after`.
    pub(super) overdue: bool,
    /// The calendar's next time is known.
    pub(super) reckoned: bool,
    failed_mark: Option<Mark>,
    pub(super) seed: u64,
    /// The pid that `MAINPID=` has named, until it has been checked.
    claimed: Option<i32>,
    /// A repair asks for this other service to be restarted.
    pub(super) restart_other: Option<String>,
    /// The service has said, or shown, that it is up.
    up: bool,
    reported_slow: bool,
    /// The last signal that somebody asked for in this attempt, and when.
    signalled: Option<(Signal, Time)>,
    /// By [`Role`]: whether it has been sent SIGKILL, and what it said before it exited.
    killed: [bool; 3],
    complaints: [Option<String>; 3],
}

impl Job {
    pub(super) fn new(id: JobId, spec: Rc<plan::Job>, record: Record) -> Self {
        Self {
            id,
            spec,
            revision: record.revision,
            retired: true,
            steady_since: record.since,
            recorded: None,
            is_required: false,
            links: Links::default(),
            outlook: Outlook::default(),
            wake: Time::NEVER,
            scheduled: false,
            touched: false,
            obstacle: None,
            health: Health::default(),
            asked: false,
            clear: false,
            poll_at: Time(0),
            swept_since: record.since,
            listening: false,
            awaiting: false,
            gauging: false,
            gauged_at: Time(0),
            overdue: false,
            reckoned: false,
            seed: 0,
            has_swept: false,
            failed_mark: None,
            claimed: None,
            restart_other: None,
            up: record.phase != Phase::Starting,
            reported_slow: false,
            signalled: None,
            killed: [false; 3],
            complaints: Default::default(),
            record,
        }
    }

    /// Takes at most one step, and says whether it did. If not, `wake` is when to look again.
    pub(super) fn advance(&mut self, around: &Around, turn: &mut Turn<'_>) -> bool {
        self.wake = Time::NEVER;
        if self.asked {
            return false;
        }
        if let Some(hold) = self.record.hold
            && self.is_due(hold.until, turn)
        {
            self.record.hold = None;
            self.log(turn, "released", "its stop has run out".into());
            return true;
        }
        self.watch_slowness(around, turn);
        self.watch_downtime(around, turn);
        if self.keep_schedule(around, turn) {
            return true;
        }
        if self.record.seeking && self.is_live() {
            return self.stop_if_due(around, turn) || self.watch_progress(turn) || self.seek(turn);
        }
        // A step's hooks go on when it has finished.
        let alive = self.process(Role::Main).is_some()
            || (self.record.step && self.record.phase == Phase::PostStart);
        if (alive || self.record.phase == Phase::PreStart) && self.watch_progress(turn) {
            return true;
        }
        match self.record.phase {
            Phase::Idle => self.idle(around, turn),
            Phase::Backoff => self.backoff(around, turn),
            Phase::Done => self.done(around, turn),
            Phase::Starting | Phase::PostStart | Phase::Ready if !alive => self.lost(turn),
            Phase::PreStart => self.stop_if_due(around, turn) || self.pre_start(around, turn),
            Phase::Starting => self.stop_if_due(around, turn) || self.starting(turn),
            Phase::PostStart => self.stop_if_due(around, turn) || self.post_start(turn),
            Phase::Ready => self.stop_if_due(around, turn) || self.ready(around, turn),
            Phase::ShutdownHook if self.record.step => self.undoing(around, turn),
            Phase::ShutdownHook => self.shutdown_hook(around, turn),
            Phase::StopCommand => self.stop_command(around, turn),
            Phase::Ending => self.ending(around, turn),
            Phase::Sweeping => self.sweeping(around, turn),
            Phase::PostStop => self.post_stop(around, turn),
        }
    }

    /// Has no process, and is not about to have one.
    pub fn is_at_rest(&self) -> bool {
        matches!(self.record.phase, Phase::Idle | Phase::Backoff | Phase::Done)
            && self.process(Role::Hook).is_none()
    }

    /// On its way up, or up.
    pub(super) fn is_live(&self) -> bool {
        matches!(
            self.record.phase,
            Phase::PreStart | Phase::Starting | Phase::PostStart | Phase::Ready
        )
    }

    pub(super) fn is_satisfied(&self) -> bool {
        matches!(self.record.phase, Phase::Ready | Phase::Done)
    }

    /// A long run forgives earlier failures.
    pub fn failures_in_a_row(&self, now: Time) -> u32 {
        if self.is_good_run(now) { 0 } else { self.record.failures }
    }

    fn is_good_run(&self, until: Time) -> bool {
        self.record.phase == Phase::Ready && until - self.record.since >= self.spec.backoff.reset
    }

    fn forgive(&mut self) {
        self.record.failures = 0;
        self.record.tallies.iter_mut().for_each(|[_, streak, _]| *streak = 0);
    }

    pub(super) fn is_slow(&self, now: Time) -> bool {
        self.record.trying.is_some_and(|since| now >= since + self.spec.slow_after)
    }

    /// A service that must restart to take up a change.
    pub(super) fn is_stale(&self) -> bool {
        let (running, wanted) = (self.record.revision, self.revision);
        !self.record.step
            && !self.retired
            && self.is_live()
            && (self.record.spawned || running.keys != wanted.keys)
            && (self.takes_restart(running, wanted) || self.spec.step.is_some())
    }

    /// Whether a reload cannot bring the process from one revision to the other.
    pub(super) fn takes_restart(&self, from: Revision, to: Revision) -> bool {
        from.keys != to.keys
            || from.restart != to.restart
            || from.routes[0] != to.routes[0]
            || (from != from.reloaded(to) && self.spec.reload.is_none())
    }

    /// Where the output of its last failed attempt begins, while it keeps failing; else of the latest.
    pub fn latest_output(&self) -> Mark {
        self.failed_mark.filter(|_| self.record.failures > 0).unwrap_or(self.record.mark)
    }

    pub fn process(&self, role: Role) -> Option<Process> {
        self.record.process(role)
    }

    fn watch_slowness(&mut self, around: &Around, turn: &mut Turn<'_>) {
        if self.is_satisfied() || !around.wanted {
            self.record.trying = None;
            self.reported_slow = false;
            return;
        }
        let since = *self.record.trying.get_or_insert(turn.now);
        if !self.reported_slow && self.is_due(since + self.spec.slow_after, turn) {
            self.reported_slow = true;
            self.record.renewing = false;
            self.log(turn, "slow", format!("not up after {}; it is left alone", turn.now - since));
        }
    }

    /// Whether `at` has come. If not, the job is woken then.
    fn is_due(&mut self, at: Time, turn: &Turn<'_>) -> bool {
        if turn.now < at {
            self.wake = self.wake.min(at);
        }
        turn.now >= at
    }

    /// Always true, for the sake of `advance`.
    fn enter(&mut self, phase: Phase, turn: &Turn<'_>) -> bool {
        let shown = self.state();
        self.record.phase = phase;
        self.record.index = 0;
        self.clear = false;
        self.awaiting = false;
        self.poll_at = turn.now;
        if self.state() != shown {
            self.record.since = turn.now;
        }
        true
    }

    /// Always false: nothing moves until the answer.
    fn ask(&mut self, question: Action, turn: &mut Turn<'_>) -> bool {
        self.asked = true;
        turn.actions.push_back(question);
        false
    }

    fn spawn(&mut self, task: Task, turn: &mut Turn<'_>) -> bool {
        self.signalled.take_if(|_| task == Task::Main);
        self.killed[task.role() as usize] = false;
        self.complaints[task.role() as usize] = None;
        self.ask(Action::Spawn(self.id, task), turn)
    }

    fn signal(&self, role: Role, signal: Signal, turn: &mut Turn<'_>) {
        turn.actions
            .extend(self.process(role).map(|process| Action::Signal(role, process, signal)));
    }

    /// Sends SIGKILL once, and says whether it did so now.
    fn kill(&mut self, role: Role, turn: &mut Turn<'_>) -> bool {
        let due = self.process(role).is_some() && !self.killed[role as usize];
        if due {
            self.killed[role as usize] = true;
            self.signal(role, Signal::SIGKILL, turn);
        }
        due
    }

    fn set_deadline(&mut self, span: Span, turn: &Turn<'_>) {
        self.record.deadline = turn.now + span;
    }

    pub(super) fn log(&self, turn: &mut Turn<'_>, event: &'static str, message: String) {
        turn.actions.push_back(Action::Log { job: Some(self.record.name.clone()), event, message });
    }
}
