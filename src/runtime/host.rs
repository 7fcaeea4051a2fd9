//! What the plan asks of the machine itself: cgroups, the hardware watchdog, and word of a new date.

use super::reactor::{RETRY, Reactor, Timer};
use super::token::Token;
use crate::plan::{CgroupChoice, Plan, Supervisor};
use crate::policy::{Event, Note, Topic};
use crate::sys::cgroup::Tree;
use crate::sys::watchdog::Watchdog;
use crate::sys::{date_watch, limits};
use nix::sys::timerfd::TimerFd;
use std::fs::File;
use std::os::fd::{AsFd, AsRawFd};

/// Last in line for the OOM killer: killing us would free next to nothing.
const OWN_OOM_SCORE: i32 = -1000;

pub struct Host {
    cgroups: Option<Tree>,
    /// The choice that they were set up for.
    choice: Option<CgroupChoice>,
    watchdog: Option<Watchdog>,
    date: Option<TimerFd>,
    oom_protected: bool,
}

impl Host {
    /// `watchdog` is one that has come across a re-exec.
    pub fn new(reactor: &mut Reactor, watchdog: Option<File>) -> Self {
        // qemu-user refuses; orphans then go to init, which reaps them as well.
        let _ = nix::sys::prctl::set_child_subreaper(true);
        let watchdog = watchdog.map(|device| Watchdog::from_open(device, None));
        let mut host =
            Self { cgroups: None, choice: None, watchdog, date: None, oom_protected: false };
        host.protect(reactor);
        host
    }

    /// Some of it needs /proc.
    pub fn protect(&mut self, reactor: &mut Reactor) {
        self.oom_protected = limits::set_oom_score(OWN_OOM_SCORE).is_ok();
        limits::lift_own().into_iter().for_each(|text| reactor.warn(Topic::Limits, text));
    }

    /// Our own OOM score is lowered, so children must undo that.
    pub fn is_oom_protected(&self) -> bool {
        self.oom_protected
    }

    pub fn cgroups(&self) -> Option<&Tree> {
        self.cgroups.as_ref()
    }

    pub fn watchdog(&self) -> Option<&File> {
        self.watchdog.as_ref().map(|watchdog| &watchdog.device)
    }

    pub fn configure(&mut self, reactor: &mut Reactor, plan: &Plan) {
        let choice = &plan.supervisor.cgroup;
        if self.choice.replace(choice.clone()).as_ref() != Some(choice) || self.cgroups.is_none() {
            reactor.note(Note::Renewed(Topic::Cgroups));
            let mut warnings = Vec::new();
            self.cgroups = Tree::enter(choice, &mut warnings).unwrap_or_else(|cause| {
                warnings.push(format!("jobs run without cgroups: {cause}"));
                None
            });
            warnings.into_iter().for_each(|text| reactor.warn(Topic::Cgroups, text));
        }
        if !plan
            .jobs
            .iter()
            .filter_map(|job| job.schedule())
            .any(|times| !times.calendar.is_empty())
        {
            self.date = None;
        } else if self.date.is_none() {
            let opened = date_watch::open().and_then(|timer| {
                reactor.watch(&self.date.insert(timer).as_fd().as_raw_fd(), Token::Date)
            });
            opened.err().into_iter().for_each(|cause| reactor.warn(Topic::Schedule, cause.text));
        }
    }

    pub fn hear_date(&self, reactor: &mut Reactor) {
        if self.date.as_ref().is_some_and(|timer| {
            nix::unistd::read(timer, &mut [0; 8]) == Err(nix::Error::ECANCELED)
        }) {
            reactor.tell(Event::ClockSet);
        }
    }

    /// Also opens the device that the plan names, and lets go of one that it does not.
    pub fn feed_watchdog(&mut self, reactor: &mut Reactor, supervisor: &Supervisor) {
        let wanted = &supervisor.watchdog;
        let is_other = |watchdog: &mut Watchdog| {
            watchdog.path = watchdog.path.take().or(wanted.clone());
            wanted.is_none() || watchdog.path != *wanted
        };
        self.watchdog.take_if(is_other).into_iter().for_each(Watchdog::disarm);
        let Some(path) = wanted else { return reactor.note(Note::Outcome(Topic::Watchdog, None)) };
        let fed =
            self.watchdog.take().map_or_else(|| Watchdog::open(path), Ok).and_then(|watchdog| {
                let watchdog = self.watchdog.insert(watchdog);
                if let Some(timeout) =
                    supervisor.watchdog_timeout.filter(|timeout| watchdog.asked != Some(*timeout))
                {
                    reactor.note(Note::Renewed(Topic::Watchdog));
                    watchdog
                        .set_timeout(timeout)
                        .err()
                        .into_iter()
                        .for_each(|cause| reactor.warn(Topic::Watchdog, cause.text));
                }
                watchdog.feed()
            });
        reactor.report(Topic::Watchdog, fed);
        reactor.wake_in(
            Timer::Watchdog,
            self.watchdog.as_ref().map_or(RETRY, |watchdog| watchdog.period),
        );
    }

    pub fn disarm_watchdog(&mut self) {
        self.watchdog.take().into_iter().for_each(Watchdog::disarm);
    }
}
