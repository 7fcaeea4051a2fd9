//! Judges new settings by how their subscribers fare. Being slow is never a failure.

use crate::base::time::{Span, Time};
use crate::policy::{Job, Jobs, Phase};

/// Failed attempts that condemn the new values.
const STRIKES: u32 = 3;
/// How long a subscriber must stay ready, unless its `backoff.reset` is shorter.
const PROOF: Span = Span::seconds(2);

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
}

impl Witness {
    fn of(job: &Job) -> Self {
        Self {
            name: job.record.name.clone(),
            failed: job.record.failed,
            reloads: job.record.reloads,
            absent: !job.is_live() && !job.record.renewing,
        }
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
    /// Waiting for this job. Ask again after the next event, or at `wake`.
    Pending {
        job: String,
        wake: Time,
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
            !job.record.step && job.spec.settings.iter().any(counts)
        };
        let witnesses = jobs.iter().filter(is_witness);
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

    /// The same witnesses, with a clean sheet.
    pub fn again(&self, jobs: &Jobs) -> Self {
        let again = self.witnesses.iter().filter_map(|witness| jobs.find(&witness.name));
        Self { witnesses: again.map(Witness::of).collect() }
    }

    pub fn verdict(&self, jobs: &Jobs, now: Time) -> Verdict {
        let mut verdict = Verdict::Passed;
        for witness in self.witnesses.iter().rev() {
            let Some(job) = jobs.find(&witness.name).filter(|job| job.is_expected()) else {
                continue;
            };
            let name = witness.name.clone();
            if job.record.failed.wrapping_sub(witness.failed) >= STRIKES {
                return Verdict::Failed { job: name, cause: job.record.failure.clone() };
            }
            if let Some(cause) =
                job.record.reload_failure.as_ref().filter(|_| job.record.reloads != witness.reloads)
            {
                return Verdict::Failed { job: name, cause: format!("reload: {cause}") };
            }
            if witness.is_away(job) {
                if verdict == Verdict::Passed {
                    verdict = Verdict::Adjourned { job: name };
                }
                continue;
            }
            let settled = job.record.phase == Phase::Ready
                && job.record.revision == job.revision
                && !job.is_reloading();
            let wake = if settled {
                job.steady_since + PROOF.min(job.spec.backoff.reset)
            } else {
                Time::NEVER
            };
            if now < wake {
                verdict = Verdict::Pending { job: name, wake };
            }
        }
        verdict
    }
}
