//! Every decision: (state, event, now) -> actions. No I/O, no clock, no unsafe.
//!
//! [`Policy`] holds a few parts with private fields, and hands each what it needs. An event goes to
//! the part that it concerns. Then each part *advances*: it compares what is with what is wanted, and
//! takes the next step.
//!
//! The caller carries out every action, in order, before it reports anything new. An answer may come
//! later, and whatever asked the question stands still until it does.
#![forbid(unsafe_code)]

#[cfg(feature = "apps")]
pub mod apps;
mod change;
mod clock;
mod containers;
mod core;
mod current;
mod driver;
mod errand;
mod holds;
mod images;
mod job;
mod jobs;
mod judge;
mod load;
mod losses;
mod marks;
mod message;
mod notes;
mod outbox;
mod requests;
mod revision;
mod status;
mod system;
mod terms;
mod triggers;

pub use clock::Clock;
pub use containers::{
    Container, Cure, Look, News, NewsKind, Recalled, Resolver, RestartPolicy, Room, Roster, Rules,
    Sight, Surroundings, Tend,
};
pub use current::{Accepted, Current};
pub use driver::Driver;
pub use errand::*;
pub use images::Images;
pub use job::{Job, NotifyAccess, Phase, Sweep, Undo, loss_of, saved};
pub use jobs::{Gate, Jobs};
pub use marks::Marks;
pub use message::*;
pub use notes::{Note, Topic};
pub use revision::Revision;
pub use system::{Ending, Memo};
pub use triggers::Backlog;

use self::core::Core;
use self::job::Change;
use crate::base::time::Time;
use crate::protocol::{Failure, LastBoot, Loss};

/// A job's place in the table. It stays the same for as long as the job exists.
pub type JobId = usize;

#[derive(Default)]
pub struct Policy {
    core: Core,
    loader: load::Loader,
    changer: change::Changer,
    holds: holds::Holds,
    losses: losses::Losses,
    containers: containers::Containers,
    triggers: triggers::Triggers,
    system: system::System,
}

/// What an earlier supervisor of this boot has left.
#[derive(Default)]
pub struct Inheritance {
    pub jobs: Vec<(JobId, saved::Job)>,
    /// What has become of their processes since.
    pub missed: Vec<(JobId, JobEvent)>,
    /// Notify messages may have been lost, as they are unless this is a re-exec.
    pub missed_notify: bool,
    pub backlogs: Vec<(JobId, Backlog)>,
    pub memo: Memo,
    pub accepted: Option<Accepted>,
    /// The configuration has to be read: there is no accepted plan, or it came from elsewhere.
    pub reread: bool,
}

impl Policy {
    /// `program` is the path that `reexec` runs. `seed` differs from boot to boot.
    pub fn new(program: String, usual_state_dir: String, seed: u64) -> Self {
        let mut policy = Self::default();
        policy.core.current = Current::new(usual_state_dir, seed);
        policy.system.upgrade.program = program;
        policy
    }

    /// Call it once, before any event.
    pub fn start(&mut self, inheritance: Inheritance, now: Time) {
        let Core { current, jobs, out } = &mut self.core;
        out.now = now;
        let has_plan = inheritance.accepted.is_some();
        if let Some(accepted) = inheritance.accepted {
            self.losses.take_up(current.resume(accepted));
        }
        for (id, saved) in inheritance.jobs {
            jobs.adopt(id, saved, inheritance.missed_notify);
        }
        self.system.resume(inheritance.memo, current, jobs, out);
        if has_plan {
            out.act(Action::Configured);
        }
        jobs.resume(current.setup(), inheritance.missed, out);
        for (id, backlog) in inheritance.backlogs.into_iter().filter(|_| cfg!(feature = "triggers"))
        {
            jobs.job(id).inspect(|step| self.triggers.resume(step, backlog));
        }
        self.loader.start(&mut self.core, has_plan, inheritance.reread);
        self.advance();
    }

    pub fn jobs(&self) -> &Jobs {
        &self.core.jobs
    }

    pub fn current(&self) -> &Current {
        &self.core.current
    }

    /// Those that nobody has acknowledged.
    pub fn losses(&self) -> &[Loss] {
        self.losses.list()
    }

    /// Returns true if [`Event::Happened`] could start a step.
    pub fn has_triggers(&self) -> bool {
        cfg!(feature = "triggers")
            && self.core.jobs.notable().any(|job| !job.spec.triggers().is_empty())
    }

    /// The event that the step runs for, as JSON.
    pub fn event_for(&self, step: JobId) -> Option<&str> {
        self.triggers.event_for(step).filter(|_| cfg!(feature = "triggers"))
    }

    /// The path that `reexec` runs.
    pub fn program(&self) -> &str {
        &self.system.upgrade.program
    }

    /// What a successor must know beyond the jobs' records.
    pub fn memo(&self) -> Memo {
        self.system.memo(&self.core.jobs)
    }

    pub fn ending(&self) -> Option<&Ending> {
        self.system.ending()
    }

    /// What [`Work::History`] is to record as the end of this boot.
    pub fn end_of_boot(&self) -> Option<&LastBoot> {
        self.system.history.end()
    }

    /// What the state folder is known to hold of images, if one has been confirmed.
    pub fn images(&self) -> Option<&Images> {
        self.system.boot.images().filter(|images| images.good.is_some())
    }

    /// Returns true if the shutdown is over, and what it wrote is on the disk.
    pub fn has_stopped(&self) -> bool {
        self.core.jobs.has_stopped(&self.core.out)
    }

    /// Returns true if nothing is left to do: all has stopped, and any reboot command has run.
    pub fn is_finished(&self) -> bool {
        self.has_stopped() && self.system.ending().is_none_or(|ending| ending.done)
    }

    /// Returns true if [`Event::Awaited`] would be news.
    pub fn can_hurry(&self) -> bool {
        self.loader.copies.can_hurry()
    }

    pub fn next_action(&mut self) -> Option<Action> {
        let action = self.core.out.next_action()?;
        if cfg!(feature = "triggers")
            && let Action::Reply(client, answer) = &action
        {
            self.triggers.answered(*client, answer.as_ref().ok().and_then(Reply::changes));
        }
        Some(action)
    }

    /// A job whose record should be stored, once all actions have been carried out.
    pub fn next_touched(&mut self) -> Option<JobId> {
        self.core.jobs.next_touched()
    }

    /// Every action has been carried out, and every event that came of them has been handled.
    /// Returns true if that leads to more actions.
    fn end_turn(&mut self) -> bool {
        let Core { jobs, out, .. } = &mut self.core;
        if cfg!(feature = "triggers") {
            self.triggers.turn_ended(jobs, out);
        }
        out.has_actions()
    }

    /// When [`Event::Tick`] is next due.
    pub fn next_wake(&self) -> Time {
        self.core.out.wake().min(self.core.jobs.next_wake())
    }

    pub fn handle(&mut self, event: Event, now: Time) {
        let Core { jobs, out, .. } = &mut self.core;
        out.now = now;
        match event {
            Event::Tick => jobs.tick(out),
            Event::Job(id, event) => jobs.handle(id, event, out),
            Event::Counted(query, count) => jobs.counted(query, count, out),
            Event::Request { client, request, caller } => self.request(client, request, &caller),
            Event::Gone(client) => {
                self.changer.forget(client);
                if cfg!(feature = "triggers") {
                    self.triggers.answered(client, None);
                }
            }
            Event::Awaited => self.loader.copies.hurry(),
            Event::ReloadConfig if jobs.shutdown().is_some() => {}
            Event::ReloadConfig => self.loader.load(&mut self.core, None),
            Event::Shutdown => self.system.shut_down(None, jobs, out),
            Event::Errand(errand, answer) => self.errand_done(errand, answer),
            Event::Checked(unmet) => self.loader.checked(&mut self.core, &unmet),
            Event::Quoted(lines) => self.changer.quoted(&lines),
            Event::HistoryAppended(kind) => self.system.history.appended(kind, now),
            Event::Repaired(loss) => self.losses.repaired(loss, out),
            Event::Happened(_) | Event::Absent(_) | Event::Asks { .. }
                if !cfg!(feature = "triggers") => {}
            Event::Happened(entry) => self.triggers.happened(&entry, jobs, out),
            Event::Asks { step, client, job } => self.triggers.asked(step, client, job),
            Event::Absent(path) => self.triggers.withdraw(&path),
            Event::ClockSet => system::calendars::forget(jobs, out),
            Event::ExecFailed(client, cause) => self.system.upgrade.refuse(client, &cause, out),
            Event::Note(note) => out.note(note),
        }
        self.advance();
    }

    fn errand_done(&mut self, errand: Errand, answer: Result<Answer, ErrandError>) {
        let Core { current, jobs, out } = &mut self.core;
        // It may have been cancelled just as it ended.
        if !out.came_back(errand) {
            return;
        }
        let ran = Ran::from_answer(&answer);
        let has_died = matches!(answer, Err(ErrandError::HelperDied));
        let answer = answer.map_err(String::from);
        match errand {
            Errand::Config => self.loader.config_read(&mut self.core, answer),
            Errand::Survey => {
                if let Some(found) = self.loader.surveyed(&mut self.core, answer) {
                    self.losses.take_up(found.losses);
                    self.system.take_survey(found.rebooted, found.images, found.root);
                }
            }
            Errand::Settings => self.changer.stored(&mut self.core, answer.err(), has_died),
            Errand::Verify => self.changer.verified(&ran),
            Errand::Holds => {
                self.holds
                    .stored(answer.err(), out)
                    .into_iter()
                    .for_each(|it| current.set_marks(it));
            }
            Errand::Losses => self.losses.stored(answer, jobs.shutdown().is_some(), out),
            Errand::History => self.system.history.flushed(answer, out),
            Errand::Upgrade => self.new_binary_tried(answer.err()),
            Errand::Reboots => self.system.counted(answer, current, jobs, out),
            Errand::Boot => self.system.boot.ran(&ran, out),
            Errand::Images => self.system.boot.recorded(answer.err(), out),
            Errand::Flush => {}
            Errand::Power => self.system.power_ran(&ran, jobs, out),
            Errand::Schedules => self.system.calendars.answered(answer, jobs, out),
            Errand::Look | Errand::Tend if !cfg!(feature = "containers") => {}
            Errand::Look => self.containers.looked(answer, current, out),
            Errand::Tend => self.containers.tended(answer, out),
            Errand::Copies => load::Copies::kept(answer.err(), out),
        }
    }

    fn new_binary_tried(&mut self, failure: Option<String>) {
        let obstacle = self.obstacle_to_upgrade();
        let out = &mut self.core.out;
        if obstacle.is_ok() && failure.is_none() {
            // The new binary would not know these clients.
            self.loader.answer(Err(Failure::busy("a reexec is under way")), out);
            self.holds.dismiss("it is not on the flash yet", out);
        }
        self.system.upgrade.checked(failure, obstacle, out);
    }

    fn advance(&mut self) {
        self.core.out.begin_round();
        self.loader.advance(&mut self.core);
        let is_loading = self.loader.is_busy();
        self.changer.advance(&mut self.core, is_loading);
        let Core { current, jobs, out } = &mut self.core;
        if cfg!(feature = "triggers") {
            self.triggers.advance(jobs, out);
        }
        self.holds.advance(is_loading, current, jobs, out);
        self.losses.advance(jobs.shutdown().is_some(), current, out);
        if cfg!(feature = "containers") {
            let is_on_trial = !self.system.boot.is_confirmed();
            self.system.hear_of(self.containers.advance(is_on_trial, current, jobs, out));
        }
        // Whether the system is ok costs a look at every job, so it is only worked out on demand.
        let may_copy = !is_loading && self.loader.copies.await_ok(current, jobs, out);
        let is_ok = (may_copy || self.system.awaits_ok()) && self.is_ok();
        let Core { current, jobs, out } = &mut self.core;
        self.loader.copies.advance(may_copy && is_ok, current, jobs, out);
        self.system.advance(self.system.awaits_ok() && is_ok, current, jobs, out);
        if out.take_round_request() {
            self.advance();
        }
    }
}
