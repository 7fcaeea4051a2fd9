//! Judges new settings by how their subscribers fare. A start that makes progress is waited for.

use crate::base::time::{Span, Time};
use crate::plan::Plan;
use crate::policy::clock::{Clock, Effort};
use crate::policy::job::Prompt;
use crate::policy::judge::{Ruling, Standing};
use crate::policy::outbox::Outbox;
use crate::policy::saved::Rest;
use crate::policy::{Job, JobId, Jobs, Phase, Reach, terms};

/// Failed attempts that condemn the new values.
const STRIKES: u32 = 3;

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
    was_absent: bool,
    /// What an earlier run had left behind has been ended, and may have caused its failures.
    was_hindered: bool,
    clock: Clock,
    /// Its checks are to pass once more after this time.
    second_look: Option<Time>,
}

#[derive(Debug, PartialEq)]
pub enum Verdict {
    /// Waiting for this job.
    Pending {
        job: JobId,
        is_settling: bool,
    },
    /// The others have passed, but this job has not started yet. Nobody should wait for it: whoever
    /// made the change may be the step that it needs, or the script that has stopped it.
    Adjourned {
        job: JobId,
    },
    Passed,
    Failed {
        job: JobId,
        cause: String,
        /// It has run out of time, and may still be running.
        is_overdue: bool,
    },
}

/// A start that hangs on the withdrawn values must not be left to finish first. One that makes
/// progress is.
pub fn abandon_starts(plan: &Plan, jobs: &mut Jobs, out: &mut Outbox) {
    let hangs = |job: &&Job| {
        job.phase().is_coming_up()
            && !job.is_step()
            && job.has_other_settings()
            && !job.intent.wants_restart()
            && seems_to_hang(job, plan)
    };
    let ids: Vec<_> = jobs.iter().filter(hangs).map(|job| job.id).collect();
    ids.into_iter().for_each(|id| jobs.prompt(id, Prompt::Renew, out));
}

fn seems_to_hang(job: &Job, plan: &Plan) -> bool {
    job.is_quiet_for(Span(terms::shortest_deadline(plan, &job.spec).0 / 2))
}

fn has_settings(job: &Job) -> bool {
    job.revisions.is_current() && !job.is_reloading()
}

impl Trial {
    /// Call it before the new values are configured. A subscriber that is already failing could only
    /// blame the `changed` sections for an old fault, and a change does not run a step again. But
    /// both are witnesses for the `unproven` ones, which are in force already.
    pub fn begin(jobs: &Jobs, changed: &[String], unproven: &[String]) -> Self {
        let is_witness = |job: &&Job| {
            let is_failing = job.attempts.failures_in_a_row() > 0
                && !job.phase().is_ready()
                && !job.revisions.has_new_values();
            let can_tell = !job.is_step() && (job.revisions.is_renewing() || !is_failing);
            let counts = |name| unproven.contains(name) || (can_tell && changed.contains(name));
            job.spec.settings.iter().any(counts)
        };
        Self { witnesses: jobs.iter().filter(is_witness).map(Witness::of).collect() }
    }

    /// For values that were in force before this supervisor began. A reload that has refused them
    /// counts, since no other will be asked for.
    pub fn resume(jobs: &Jobs, unproven: &[String]) -> Self {
        let mut trial = Self::begin(jobs, &[], unproven);
        for witness in &mut trial.witnesses {
            let is_loaded = |job: &Job| !job.revisions.needs_reload() && !job.is_reloading();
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
            Some(Witness { was_absent: witness.is_away(job), ..Witness::of(job) })
        };
        Self { witnesses: self.witnesses.iter().filter_map(again).collect() }
    }

    pub fn verdict(&mut self, plan: &Plan, jobs: &mut Jobs, out: &mut Outbox) -> Verdict {
        let mut verdict = Verdict::Passed;
        for witness in self.witnesses.iter_mut().rev() {
            if let Some(job) = jobs.find(&witness.name).filter(|job| has_settings(job)) {
                jobs.examine(job.id, job.steady_since(), out);
            }
            let Some(job) = jobs.find(&witness.name) else { continue };
            match witness.verdict(job, plan, out) {
                failed @ Verdict::Failed { .. } => return failed,
                pending @ Verdict::Pending { .. } => verdict = pending,
                adjourned @ Verdict::Adjourned { .. } if verdict == Verdict::Passed => {
                    verdict = adjourned;
                }
                Verdict::Adjourned { .. } | Verdict::Passed => {}
            }
            if let Some(after) = witness.second_look.take() {
                jobs.examine(job.id, after, out);
            }
        }
        verdict
    }
}

impl Witness {
    fn of(job: &Job) -> Self {
        Self {
            name: job.name().into(),
            failed: job.attempts.failed(),
            reloads: job.reload.count(),
            was_absent: !job.phase().is_live() && !job.revisions.is_renewing(),
            was_hindered: false,
            clock: Clock::default(),
            second_look: None,
        }
    }

    fn strikes(&self, job: &Job) -> u32 {
        job.attempts.failed().wrapping_sub(self.failed)
    }

    fn has_reloaded(&self, job: &Job) -> bool {
        job.reload.count() != self.reloads
    }

    fn has_given_up(&self, job: &Job) -> bool {
        job.intent.rest() == Some(Rest::GaveUp) && self.strikes(job) > 0
    }

    /// Returns true if it is stopped, or has yet to make its first attempt.
    fn is_away(&self, job: &Job) -> bool {
        let has_tried = job.phase().is_live() || job.phase().is_backoff() || self.strikes(job) > 0;
        job.intent.hold().is_some() || (self.was_absent && !has_tried)
    }

    fn verdict(&mut self, job: &Job, plan: &Plan, out: &mut Outbox) -> Verdict {
        let failed = |cause| Verdict::Failed { job: job.id, cause, is_overdue: false };
        let is_expected = job.demand().is_expected();
        self.was_hindered |=
            matches!(job.phase(), Phase::Sweeping(sweep) if sweep.reach() == Reach::Leftovers);
        let most_strikes = STRIKES + u32::from(self.was_hindered);
        let is_struck_out = self.strikes(job) >= most_strikes && is_expected && !job.is_step();
        if self.has_given_up(job) || is_struck_out {
            failed(job.attempts.failure().into())
        } else if job.is_kept_stale() {
            // It goes on with the old values, and meets the new ones when it is unmasked.
            Verdict::Adjourned { job: job.id }
        } else if !is_expected || (job.is_step() && job.phase().is_done()) {
            Verdict::Passed
        } else if job.is_step() {
            self.verdict_on_step(job, plan, out)
        } else if let Some(cause) = job.reload.failure().filter(|_| self.has_reloaded(job)) {
            failed(format!("reload: {cause}"))
        } else {
            self.verdict_on_service(job, plan, out)
        }
    }

    fn verdict_on_service(&mut self, job: &Job, plan: &Plan, out: &mut Outbox) -> Verdict {
        #[cfg(feature = "apps")]
        if let Some(cause) = job.app.refusal(job.phase()).filter(|_| has_settings(job)) {
            return Verdict::Failed { job: job.id, cause: cause.into(), is_overdue: false };
        }
        let is_up = job.phase().is_ready() && has_settings(job);
        let standing =
            if is_up { job.standing_of_checks(job.steady_since()) } else { Standing::FAILING };
        // Time that it spends on its old values, or in waiting for others, is not held against the new.
        // Progress counts in any attempt, since the strikes bound those.
        let is_trying = job.revisions.is_current() && job.phase() != Phase::Idle;
        // Nor is the time in which an app tries a new version.
        #[cfg(feature = "apps")]
        let is_trying = is_trying && !job.app.is_on_trial(job.phase());
        let is_away = self.is_away(job);
        let terms = terms::for_service(plan, job);
        let settled_at = standing.sound_since + terms.settle;
        // Or that in which it only waits: for its watchdog's next ping, or for other subscribers.
        let is_settling = standing.is_sound() && out.now < settled_at;
        let is_waiting = standing.undecided_until == Time::NEVER && !is_settling;
        let effort = Effort { held: is_away || !is_trying || is_waiting, ..job.any_effort() };
        // A signal has no answer, so the first checks may have met the old values.
        let needs_second_look = self.has_reloaded(job)
            && !job.spec.health.is_empty()
            && !job.standing_of_checks(settled_at).is_sound();
        match terms.rule(standing, effort, &mut self.clock, out) {
            _ if is_away => Verdict::Adjourned { job: job.id },
            Ruling::Open => Verdict::Pending { job: job.id, is_settling: standing.is_sound() },
            Ruling::Sound if needs_second_look => {
                self.second_look = Some(settled_at);
                Verdict::Pending { job: job.id, is_settling: true }
            }
            Ruling::Sound => Verdict::Passed,
            // A start that has only just begun is not cut short for the time that earlier ones took.
            Ruling::Overdue if job.phase().is_coming_up() && !seems_to_hang(job, plan) => {
                Verdict::Pending { job: job.id, is_settling: false }
            }
            Ruling::Overdue => {
                let worry = job.health.worry().map(|miss| format!("; health check: {miss}"));
                let cause =
                    format!("not sound within {}{}", terms.deadline, worry.unwrap_or_default());
                Verdict::Failed { job: job.id, cause, is_overdue: true }
            }
        }
    }

    /// A step may fail until something else is there, and may itself call `set`. So it has the
    /// deadline and no strikes, and nobody waits for it. Its first attempt has no limit.
    fn verdict_on_step(&mut self, job: &Job, plan: &Plan, out: &mut Outbox) -> Verdict {
        let held = self.strikes(job) == 0 || job.intent.hold().is_some();
        let effort = Effort { held, ..job.any_effort() };
        match terms::for_step(plan, &job.spec).rule(Standing::FAILING, effort, &mut self.clock, out)
        {
            Ruling::Overdue => {
                let cause = job.attempts.failure().into();
                Verdict::Failed { job: job.id, cause, is_overdue: false }
            }
            Ruling::Open | Ruling::Sound => Verdict::Adjourned { job: job.id },
        }
    }
}
