//! Judges new settings by how their subscribers fare. A start that makes progress is waited for.

use crate::base::time::Span;
use crate::plan::{self, Plan, Ready};
use crate::policy::clock::{Clock, Effort};
use crate::policy::judge::{self, Ruling, Standing, Terms};
use crate::policy::{Core, Job, JobId, Jobs, Phase, Rest};

/// Failed attempts that condemn the new values.
const STRIKES: u32 = 3;
/// The usual `settle`, unless the subscriber's `backoff.reset` is shorter.
const SETTLE: Span = Span::seconds(2);
/// The usual `deadline`: for a subscriber whose health check says no, and for any other.
const DEADLINE: (Span, Span) = (Span::seconds(30), Span::seconds(600));
/// A subscriber always has this many times as long as its last start took.
const SLOWER: u64 = 4;

#[derive(Default)]
pub struct Trial {
    witnesses: Vec<Witness>,
}

/// A subscriber, and its counters when the trial began.
struct Witness {
    name: String,
    failed: u32,
    reloads: u32,
    /// It was down, and not for the sake of a change.
    absent: bool,
    clock: Clock,
}

/// The longest that any of the job's sections asks for.
fn asked_for(
    plan: &Plan,
    job: &plan::Job,
    key: fn(&plan::settings::Section) -> Option<Span>,
) -> Option<Span> {
    job.settings.iter().filter_map(|name| key(plan.schema.section(name)?)).max()
}

/// How closely the job's progress must be watched during a trial.
pub fn shortest_deadline(plan: &Plan, job: &plan::Job) -> Span {
    let usual = if job.settings.is_empty() { Span::NEVER } else { DEADLINE.0 };
    asked_for(plan, job, |section| section.deadline).unwrap_or(usual)
}

fn terms(plan: &Plan, job: &Job) -> Terms {
    let spec = &job.spec;
    let usual = match job.record.took {
        Some(_) if job.health.worry().is_none() => DEADLINE.1,
        Some(_) if job.is_coming_up() || spec.ready == Ready::Health => DEADLINE.0,
        // Ready does not mean warm, so it has as long as its checks would give it.
        Some(_) => {
            let allowed = |check: &plan::Check| {
                Span(check.interval.0.saturating_mul(u64::from(check.failures) + 1))
            };
            spec.health.iter().map(allowed).max().unwrap_or_default().clamp(DEADLINE.0, DEADLINE.1)
        }
        None => DEADLINE.1,
    };
    let slowest = Span(job.record.took.unwrap_or_default().0.saturating_mul(SLOWER));
    Terms {
        settle: asked_for(plan, spec, |it| it.settle).unwrap_or(SETTLE.min(spec.backoff.reset)),
        deadline: asked_for(plan, spec, |it| it.deadline).unwrap_or(usual.max(slowest)),
    }
}

/// Asks for a restart, unless the job is down anyway.
pub fn restart(core: &mut Core, name: &str) {
    if let Some(id) = core.jobs.find(name).filter(|job| job.is_live()).map(|job| job.id) {
        let (jobs, mut turn) = core.jobs_and_turn();
        jobs.tell(id, &mut turn, &mut |job, _| job.record.restart = true);
    }
}

/// Gives a job that gave up on the withdrawn values an attempt with the old ones.
pub fn revive(core: &mut Core, id: JobId) {
    let (jobs, mut turn) = core.jobs_and_turn();
    jobs.tell(id, &mut turn, &mut |job, _| (job.record.rest, job.record.requested) = (None, true));
}

impl Witness {
    fn of(job: &Job) -> Self {
        Self {
            name: job.record.name.clone(),
            failed: job.record.failed,
            reloads: job.record.reloads,
            absent: !job.is_live() && !job.record.renewing,
            clock: Clock::default(),
        }
    }

    fn has_given_up(&self, job: &Job) -> bool {
        job.record.rest == Some(Rest::GaveUp) && job.record.failed != self.failed
    }

    /// It is stopped, or has yet to make its first attempt.
    fn is_away(&self, job: &Job) -> bool {
        let has_tried = job.is_live() || job.record.failed != self.failed;
        job.record.hold.is_some()
            || (self.absent && !has_tried && job.record.phase != Phase::Backoff)
    }
}

#[derive(Debug, PartialEq)]
pub enum Verdict {
    /// Waiting for this job.
    Pending {
        job: String,
        is_settling: bool,
    },
    /// The others have passed, but this job has not started yet. Nobody should wait for it: whoever
    /// made the change may be the step that it needs, or the script that has stopped it.
    Adjourned {
        job: String,
    },
    Passed,
    Failed {
        job: String,
        cause: String,
        /// It has run out of time, and may still be running.
        is_overdue: bool,
    },
}

impl Trial {
    /// Call it before the new values are configured. A subscriber that is already failing
    /// could only blame the `changed` sections for an old fault. But it is a witness for the
    /// `unproven` ones, which are in force already and may be that fault.
    pub fn begin(jobs: &Jobs, changed: &[String], unproven: &[String]) -> Self {
        let is_witness = |job: &&Job| {
            let failing = job.record.failures > 0 && job.record.phase != Phase::Ready;
            let sound = job.record.renewing || !failing;
            let counts = |name| unproven.contains(name) || (sound && changed.contains(name));
            job.spec.settings.iter().any(counts)
        };
        let witnesses = jobs.iter().filter(is_witness).filter(|job| {
            // A change does not run a step again. One that has yet to run meets what is unproven.
            !job.record.step || job.spec.settings.iter().any(|name| unproven.contains(name))
        });
        Self { witnesses: witnesses.map(Witness::of).collect() }
    }

    /// For values that were in force before this supervisor began. A reload that has refused them
    /// counts, since no other will be asked for.
    pub fn resume(jobs: &Jobs, unproven: &[String]) -> Self {
        let mut trial = Self::begin(jobs, &[], unproven);
        for witness in &mut trial.witnesses {
            let is_loaded = |job: &Job| !job.has_unloaded_settings() && !job.is_reloading();
            if jobs.find(&witness.name).is_some_and(is_loaded) {
                witness.reloads = witness.reloads.wrapping_sub(1);
            }
        }
        trial
    }

    /// The witnesses that are not tried again.
    pub fn fallen(&self, jobs: &Jobs) -> Vec<JobId> {
        let id = |witness: &Witness| {
            jobs.find(&witness.name).filter(|job| witness.has_given_up(job)).map(|job| job.id)
        };
        self.witnesses.iter().filter_map(id).collect()
    }

    /// The same witnesses, with a clean sheet.
    pub fn again(&self, jobs: &Jobs) -> Self {
        let again = |witness: &Witness| {
            let job = jobs.find(&witness.name)?;
            Some(Witness { absent: witness.is_away(job), ..Witness::of(job) })
        };
        Self { witnesses: self.witnesses.iter().filter_map(again).collect() }
    }

    /// A start that hangs on the withdrawn values must not be left to finish first. One that makes
    /// progress is.
    pub fn abandon_starts(core: &mut Core) {
        let is_stuck = |job: &&Job| {
            let limit = shortest_deadline(&core.current.plan, &job.spec);
            job.is_quiet_for(Span(limit.0 / 2))
        };
        let has_them = |job: &&Job| job.has_other_settings() && !job.record.restart;
        let starts = core.jobs.iter().filter(|job| job.is_coming_up() && !job.record.step);
        let names: Vec<_> =
            starts.filter(has_them).filter(is_stuck).map(|job| job.record.name.clone()).collect();
        names.iter().for_each(|name| restart(core, name));
    }

    pub fn verdict(&mut self, core: &mut Core) -> Verdict {
        let mut verdict = Verdict::Passed;
        for witness in self.witnesses.iter_mut().rev() {
            match witness.verdict(core) {
                failed @ Verdict::Failed { .. } => return failed,
                pending @ Verdict::Pending { .. } => verdict = pending,
                adjourned @ Verdict::Adjourned { .. } if verdict == Verdict::Passed => {
                    verdict = adjourned;
                }
                Verdict::Adjourned { .. } | Verdict::Passed => {}
            }
        }
        verdict
    }
}

impl Witness {
    fn verdict(&mut self, core: &mut Core) -> Verdict {
        let has_settings = |job: &Job| job.record.revision == job.revision && !job.is_reloading();
        if let Some(job) = core.jobs.find(&self.name).filter(|job| has_settings(job)) {
            let (id, after) = (job.id, job.steady_since);
            judge::examine(core, id, after);
        }
        let Some(job) = core.jobs.find(&self.name) else { return Verdict::Passed };
        let (id, name, record) = (job.id, self.name.clone(), &job.record);
        let strikes = record.failed.wrapping_sub(self.failed);
        if self.has_given_up(job) || (strikes >= STRIKES && job.is_expected() && !record.step) {
            return Verdict::Failed { job: name, cause: record.failure.clone(), is_overdue: false };
        }
        if !job.is_expected() || (record.step && job.is_satisfied()) {
            return Verdict::Passed;
        }
        if record.step {
            return self.verdict_on_step(core, id);
        }
        if let Some(cause) =
            record.reload_failure.as_ref().filter(|_| record.reloads != self.reloads)
        {
            return Verdict::Failed {
                job: name,
                cause: format!("reload: {cause}"),
                is_overdue: false,
            };
        }
        let is_up = record.phase == Phase::Ready && has_settings(job);
        let standing =
            if is_up { job.standing_of_checks(job.steady_since) } else { Standing::FAILING };
        // Time that it spends on its old values, or in waiting for others, is not held against the new.
        // Progress counts in any attempt, since the strikes bound those.
        let is_trying = record.revision == job.revision && record.phase != Phase::Idle;
        let is_away = self.is_away(job);
        let effort = Effort { held: is_away || !is_trying, ..job.effort_if(true) };
        let terms = terms(&core.current.plan, job);
        let worry = job.health.worry().map(|miss| format!("; health check: {miss}"));
        // A signal has no answer, so the first checks may have met the old values.
        let settled_at = standing.sound_since + terms.settle;
        let needs_second_look = record.reloads != self.reloads
            && !job.spec.health.is_empty()
            && !job.standing_of_checks(settled_at).is_sound();
        match terms.rule(standing, effort, &mut self.clock, core) {
            _ if is_away => Verdict::Adjourned { job: name },
            Ruling::Open => Verdict::Pending { job: name, is_settling: standing.is_sound() },
            Ruling::Sound if needs_second_look => {
                judge::examine(core, id, settled_at);
                Verdict::Pending { job: name, is_settling: true }
            }
            Ruling::Sound => Verdict::Passed,
            Ruling::Overdue => {
                let cause =
                    format!("not sound within {}{}", terms.deadline, worry.unwrap_or_default());
                Verdict::Failed { job: name, cause, is_overdue: true }
            }
        }
    }

    /// A step may fail until something else is there, and may itself call `set`. So it has the
    /// deadline and no strikes, and nobody waits for it. Its first attempt has no limit.
    fn verdict_on_step(&mut self, core: &mut Core, id: JobId) -> Verdict {
        let Some(job) = core.jobs.job(id) else { return Verdict::Passed };
        let held = job.record.failed == self.failed || job.record.hold.is_some();
        let effort = Effort { held, ..job.effort_if(true) };
        let deadline = asked_for(&core.current.plan, &job.spec, |it| it.deadline);
        let terms = Terms { settle: Span(0), deadline: deadline.unwrap_or(DEADLINE.1) };
        let (job, cause) = (self.name.clone(), job.record.failure.clone());
        match terms.rule(Standing::FAILING, effort, &mut self.clock, core) {
            Ruling::Overdue => Verdict::Failed { job, cause, is_overdue: false },
            Ruling::Open | Ruling::Sound => Verdict::Adjourned { job },
        }
    }
}
