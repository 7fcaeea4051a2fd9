//! How things must stand once nothing goes wrong any more.

use crate::base::time::{Span, Time};
use crate::design::SECTIONS;
use crate::machine::{DAY, HOUR, Machine, Weather};
use crate::plan::{self, Restart, Run};
use crate::protocol::{JobState, ReasonCode, Request, SystemState};

/// As documented, a subscriber that lives through the rollback of a `reboot` value keeps it.
fn is_alike(values: &[String], wanted: &[String]) -> bool {
    let mut pairs = SECTIONS.into_iter().zip(values.iter().zip(wanted));
    pairs.all(|(section, (value, wanted))| section == "reboot" || value == wanted)
}

impl Machine {
    pub fn state_of(&self, name: &str) -> Option<JobState> {
        let jobs = self.ram.supervisor.as_ref()?.policy.jobs();
        Some(jobs.state_of(jobs.find(name)?))
    }

    /// Those that `status` says so of, and that had the right to.
    pub fn jobs_that_gave_up(&self) -> Vec<String> {
        let Some(supervisor) = &self.ram.supervisor else { return Vec::new() };
        let jobs = supervisor.policy.jobs().iter().filter(|job| {
            let has_limit = job.spec.restart == Restart::Never
                || !job.spec.give_up_on.is_empty()
                || job.spec.step.as_ref().is_some_and(|step| step.attempts < u32::MAX);
            has_limit
                && self.ram.lives.get(&job.spec.name).is_some_and(|life| life.has_failed)
                && supervisor.policy.describe(job, self.now).reason_code == Some(ReasonCode::GaveUp)
        });
        jobs.map(|job| job.spec.name.clone()).collect()
    }

    fn is_well(&self, spec: &plan::Job) -> bool {
        let (name, state) = (&spec.name, self.state_of(&spec.name));
        match self.main_of(name) {
            _ if spec.runs(Run::OnDemand) => state.is_some(),
            Some(_) if spec.step.is_some() => false,
            Some(main) => {
                let is_current = main.spec.fingerprint == spec.fingerprint
                    && is_alike(&main.values, &self.values_for(spec));
                state == Some(JobState::Ready)
                    && main.up
                    && !main.hung
                    && !main.stopping
                    && is_current
            }
            None if self.may_rest(spec) => true,
            None if spec.step.is_some() => state == Some(JobState::Done) && self.is_done(spec),
            None => self.ram.supervisor.as_ref().unwrap().awaited.contains(name),
        }
    }

    /// The first thing that is wanted and not so.
    pub fn shortfall(&self) -> Option<String> {
        let Some(supervisor) = &self.ram.supervisor else { return Some("no supervisor".into()) };
        let (policy, wanted) = (&supervisor.policy, &self.files.plan.jobs);
        if let Some(spec) = wanted.iter().find(|spec| !self.is_well(spec)) {
            let status = policy.jobs().find(&spec.name).map(|job| policy.describe(job, self.now));
            let status = status.map(|status| (status.state, status.reason));
            return Some(format!("{} is {status:?}", spec.name));
        }
        for job in policy.jobs().iter() {
            if wanted.iter().all(|spec| spec.name != job.spec.name) {
                return Some(format!("{} is still there", job.spec.name));
            }
            if self.main_of(&job.spec.name).is_some() && policy.describe(job, self.now).pending {
                return Some(format!("an order for {} is still pending", job.spec.name));
            }
        }
        let current = policy.current();
        let state = policy.status(None, self.now, 0);
        if !self.loader.is_marked_good() || self.loader.image().is_rejected {
            Some("the image is not marked good".into())
        } else if !current.layers.on_trial(&current.plan.schema).is_empty() {
            Some("a setting is still on trial".into())
        } else if current.layers.stored.values != self.flash.settings.values {
            Some("the flash has other settings than those in force".into())
        } else if current.marks != self.flash.marks {
            Some("the flash has other stops or switches than those in force".into())
        } else if state.losses != self.flash.losses {
            Some(format!("status has {:?}, and the flash {:?}", state.losses, self.flash.losses))
        } else {
            let is_whole = self.flash.losses.is_empty();
            let due = if is_whole { SystemState::Ok } else { SystemState::Degraded };
            (state.state != due || !state.settled)
                .then(|| format!("{}: {:?}", state.state, state.reasons))
        }
    }

    /// All that is wanted comes to run, by itself.
    pub fn expect_all_well(&mut self) {
        (self.weather, self.fuse) = (Weather::Calm, None);
        let (end, mut pause) = (self.age() + Span::seconds(DAY), Span::seconds(5));
        loop {
            self.run_for(pause);
            let Some(shortfall) = self.shortfall() else { break };
            assert!(self.age() < end, "faults have stopped, and still {shortfall}");
            pause = pause.doubled(1);
            for name in self.jobs_that_gave_up() {
                self.request(Request::Start(name));
            }
        }
    }

    /// With all well and nothing to check or run, nothing wakes and nothing is written.
    pub fn expect_quiet(&mut self) {
        // After a crash loop, the history may wait three and a half hours for its next write.
        self.run_for(Span::seconds(4 * HOUR));
        self.check_all_are_answered(None);
        assert_eq!(self.flash.reboots, Default::default(), "the count of reboots is never cleared");
        self.ask(Request::Acknowledge).unwrap();
        assert_eq!(self.flash.losses, [], "a loss outlasts its acknowledgement");
        let is_timed =
            |job: &&std::rc::Rc<plan::Job>| !job.health.is_empty() || job.schedule().is_some();
        if !self.files.plan.jobs.iter().any(|job| is_timed(&job)) {
            let writes = self.tally.flash_writes;
            assert_eq!(self.policy().next_wake(), Time::NEVER, "an idle supervisor wakes");
            self.run_for(Span::seconds(DAY));
            assert_eq!(self.tally.flash_writes, writes, "an idle supervisor writes to the flash");
        }
    }

    pub fn expect_clean_shutdown(&mut self) {
        self.ask(Request::Shutdown).unwrap();
        let timeout = self.files.plan.supervisor.shutdown_timeout;
        assert!(self.run_until(timeout, |it| it.policy().is_finished()), "the shutdown never ends");
        self.check_all_has_stopped();
        self.check_all_are_answered(None);
        for spec in &self.files.plan.jobs {
            let has_undo = spec.step.as_ref().is_some_and(|step| step.on_stop.is_some());
            let is_left = self.ram.lives.get(&spec.name).is_some_and(|life| life.may_be_undone);
            assert!(!has_undo || !is_left, "{} is not undone at the shutdown", spec.name);
        }
    }
}
