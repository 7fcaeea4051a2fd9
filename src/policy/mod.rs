//! Every decision: (state, event, now) -> actions. No I/O, no clock, no unsafe.
//!
//! [`Policy`] holds a few parts with private fields, and the [`Core`] that they all work on. An
//! event goes to the part that it concerns. Then each part *advances*: it compares what is with what
//! is wanted, and takes the next step.
//!
//! The caller carries out every action, in order, before it reports anything new. An answer may come
//! later, and whatever asked the question stands still until it does.
#![forbid(unsafe_code)]

mod change;
mod clock;
mod core;
mod current;
mod driver;
mod errand;
mod holds;
mod job;
mod jobs;
mod judge;
mod load;
mod losses;
mod message;
mod notes;
mod record;
mod requests;
mod status;
mod system;

pub use current::Current;
pub use driver::Driver;
pub use errand::*;
pub use holds::Marks;
pub use job::{Job, PLAUSIBLE_DATE, Voice, loss_of};
pub use jobs::{Gate, JobId, Jobs};
pub use message::*;
pub use notes::{Note, Topic};
pub use record::*;
pub use system::{Ending, Images, Memo};

use self::core::Core;
use self::jobs::{Change, Setup, Shutdown, Turn, Wanted};
use crate::base::process::Exit;
use crate::base::time::Time;
use crate::plan::Plan;
use crate::plan::settings::{Layers, Values};
use crate::protocol::{Failure, LastBoot, Loss};
use std::rc::Rc;

#[derive(Default)]
pub struct Policy {
    core: Core,
    loader: load::Loader,
    changer: change::Changer,
    holds: holds::Holds,
    losses: losses::Losses,
    system: system::System,
}

/// What an earlier supervisor of this boot has left.
#[derive(Default)]
pub struct Inheritance {
    pub records: Vec<(JobId, Record)>,
    /// The recorded processes that have ended since.
    pub departed: Vec<(JobId, Role, Exit)>,
    /// Notify messages may have been lost, as they are unless this is a re-exec.
    pub deaf: bool,
    pub memo: Memo,
    pub accepted: Option<Accepted>,
    /// The configuration has to be read: there is no accepted plan, or it came from elsewhere.
    pub reread: bool,
}

pub struct Accepted {
    pub plan: Plan,
    pub tree: String,
    pub layers: Layers,
    pub state_known: bool,
    /// What the state folder was known to hold. The jobs' records may not say so yet.
    pub marks: Marks,
    pub done: Values,
    pub losses: Vec<Loss>,
}

impl Policy {
    /// `seed` differs from boot to boot.
    pub fn new(program: String, usual_state_dir: String, seed: u64) -> Self {
        let mut policy = Self::default();
        (policy.core.current.usual_state_dir, policy.core.current.seed) = (usual_state_dir, seed);
        policy.core.current.program = program;
        policy
    }

    /// Call it once, before any event.
    pub fn start(&mut self, inheritance: Inheritance, now: Time) {
        let Inheritance { records, departed, deaf, memo, accepted, reread } = inheritance;
        let core = &mut self.core;
        core.now = now;
        let has_plan = accepted.is_some();
        if let Some(Accepted { plan, tree, layers, state_known, marks, done, losses }) = accepted {
            let current = &mut core.current;
            (current.plan, current.tree, current.layers) = (Rc::new(plan), tree.into(), layers);
            (current.state_known, current.gate) = (state_known, Gate::Open);
            (current.marks, current.done) = (marks, done);
            current.losses = losses;
        }
        for (id, record) in records {
            core.jobs.adopt(id, record, deaf);
        }
        self.system.resume(core, memo);
        if has_plan {
            core.act(Action::Configured);
        }
        let setup = core.current.setup();
        let (jobs, mut turn) = core.jobs_and_turn();
        jobs.resume(setup, &departed, &mut turn);
        self.loader.start(core, has_plan, reread);
        self.advance();
    }

    pub fn jobs(&self) -> &Jobs {
        &self.core.jobs
    }

    pub fn current(&self) -> &Current {
        &self.core.current
    }

    /// What a successor must know beyond the jobs' records.
    pub fn memo(&self) -> Memo {
        self.system.memo(&self.core)
    }

    pub fn ending(&self) -> Option<&Ending> {
        self.system.ending()
    }

    /// What [`Work::History`] is to record as the end of this boot.
    pub fn end_of_boot(&self) -> Option<&LastBoot> {
        self.system.history.end()
    }

    /// The shutdown is over, and what it wrote is on the disk.
    pub fn has_stopped(&self) -> bool {
        self.core.has_stopped()
    }

    /// Nothing is left to do: it has stopped, and any reboot command has run.
    pub fn is_finished(&self) -> bool {
        self.has_stopped() && self.system.ending().is_none_or(|ending| ending.done)
    }

    /// Whether [`Event::Awaited`] would be news.
    pub fn can_hurry(&self) -> bool {
        self.loader.copies.can_hurry()
    }

    pub fn next_action(&mut self) -> Option<Action> {
        self.core.actions.pop_front()
    }

    /// A job whose record should be stored, once all actions have been carried out.
    pub fn next_touched(&mut self) -> Option<JobId> {
        self.core.jobs.next_touched()
    }

    /// When [`Event::Tick`] is next due.
    pub fn next_wake(&self) -> Time {
        self.core.wake.min(self.core.jobs.next_wake())
    }

    pub fn handle(&mut self, event: Event, now: Time) {
        let core = &mut self.core;
        core.now = now;
        let (jobs, mut turn) = core.jobs_and_turn();
        match event {
            Event::Tick => jobs.tick(&mut turn),
            Event::Job(id, event) => jobs.handle(id, event, &mut turn),
            Event::Counted(query, count) => jobs.counted(query, &count, &mut turn),
            Event::Request { client, request, caller } => self.request(client, request, &caller),
            Event::Gone(client) => self.changer.forget(client),
            Event::Awaited => self.loader.copies.hurry(),
            Event::ReloadConfig if core.jobs.shutdown().is_some() => {}
            Event::ReloadConfig => self.loader.load(core, None),
            Event::Shutdown => self.system.shut_down(core, None),
            Event::Errand(errand, answer) => self.errand_done(errand, answer),
            Event::Checked(unmet) => self.loader.checked(core, &unmet),
            Event::Quoted(lines) => self.changer.quoted(&lines),
            Event::Remembered => self.system.history.grown(system::News::Trouble, core),
            Event::Noted => self.system.history.grown(system::News::Routine, core),
            Event::Repaired(loss) => self.losses.repaired(core, loss),
            Event::ClockSet => system::calendars::forget(core),
            Event::ExecFailed(client, cause) => system::upgrade::refuse(core, client, &cause),
            Event::Note(note) => core.note(note),
        }
        self.advance();
    }

    fn errand_done(&mut self, errand: Errand, answer: Result<Answer, String>) {
        let core = &mut self.core;
        // It may have been cancelled just as it ended.
        if !core.came_back(errand) {
            return;
        }
        match errand {
            Errand::Config => self.loader.config_read(core, answer),
            Errand::Survey => self.loader.surveyed(core, answer),
            Errand::Settings => self.changer.stored(core, answer.err()),
            Errand::Verify => self.changer.verified(core, ran(answer)),
            Errand::Holds => self.holds.stored(core, answer.err()),
            Errand::Losses => self.losses.stored(core, answer),
            Errand::History => self.system.history.flushed(core, answer),
            Errand::Upgrade => {
                let obstacle = self.obstacle_to_upgrade();
                if obstacle.is_ok() && answer.is_ok() {
                    // The new binary would not know them.
                    self.loader.answer(&mut self.core, Err(Failure::busy("a reexec is under way")));
                    self.holds.dismiss(&mut self.core, "it is not on the flash yet");
                }
                self.system.upgrade.checked(&mut self.core, answer.err(), obstacle);
            }
            Errand::Reboots => self.system.counted(core, answer),
            Errand::Boot => self.system.boot.ran(core, ran(answer)),
            Errand::Images => self.system.boot.recorded(core, answer.err()),
            Errand::Flush => {}
            Errand::Power => self.system.power_ran(core, ran(answer)),
            Errand::Reckon => self.system.calendars.reckoned(core, answer),
            Errand::Copies => load::Copies::kept(core, answer.err()),
        }
    }

    fn advance(&mut self) {
        self.core.wake = Time::NEVER;
        self.loader.advance(&mut self.core);
        self.changer.advance(&mut self.core, self.loader.is_busy());
        self.holds.advance(&mut self.core, self.loader.is_busy());
        self.losses.advance(&mut self.core);
        let is_good =
            !self.loader.is_busy() && self.loader.copies.await_ok(&self.core) && self.is_ok();
        self.loader.copies.advance(&mut self.core, is_good);
        let is_ok = self.system.awaits_ok(&self.core) && self.is_ok();
        self.system.advance(&mut self.core, is_ok);
        // Something has only just begun, such as a shutdown, that the earlier parts must hear of.
        if std::mem::take(&mut self.core.look_again) {
            self.advance();
        }
    }
}

/// A helper that died is as good as a command that could not start.
fn ran(answer: Result<Answer, String>) -> Ran {
    match answer {
        Ok(Answer::Ran(ran)) => ran,
        other => {
            let summary = other.err().unwrap_or_default();
            Ran { code: None, killed: summary == HELPER_DIED, summary, ..Ran::default() }
        }
    }
}
