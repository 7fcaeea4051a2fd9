//! How long a subscriber has on new settings.

use super::Job;
use super::judge::Terms;
use crate::base::time::Span;
use crate::plan::settings::Section;
use crate::plan::{self, Plan, Ready};

/// The usual `settle`, unless the subscriber's `backoff.reset` is shorter.
const SETTLE: Span = Span::seconds(2);
/// The usual `deadline`: for a subscriber whose health check says no, and for any other.
const SHORT_DEADLINE: Span = Span::seconds(30);
const LONG_DEADLINE: Span = Span::seconds(600);
/// A subscriber always has this many times as long as its last start took.
const SLOWER: u64 = 4;

/// The longest that any of the job's sections asks for.
fn asked_for(plan: &Plan, job: &plan::Job, key: fn(&Section) -> Option<Span>) -> Option<Span> {
    job.settings.iter().filter_map(|name| key(plan.schema.section(name)?)).max()
}

/// How closely the job's progress must be watched during a trial.
pub fn shortest_deadline(plan: &Plan, job: &plan::Job) -> Span {
    let usual = if job.settings.is_empty() { Span::NEVER } else { SHORT_DEADLINE };
    asked_for(plan, job, |section| section.deadline).unwrap_or(usual)
}

pub fn for_step(plan: &Plan, step: &plan::Job) -> Terms {
    let deadline = asked_for(plan, step, |section| section.deadline);
    Terms { settle: Span::ZERO, deadline: deadline.unwrap_or(LONG_DEADLINE) }
}

pub fn for_service(plan: &Plan, job: &Job) -> Terms {
    let (spec, took) = (&job.spec, job.attempts.took());
    #[cfg(feature = "apps")]
    if let Some(app) = &spec.app {
        return Terms {
            settle: asked_for(plan, spec, |it| it.settle).unwrap_or(app.settle),
            deadline: asked_for(plan, spec, |it| it.deadline).unwrap_or(app.deadline),
        };
    }
    let usual = if took.is_none() || job.health.worry().is_none() {
        LONG_DEADLINE
    } else if job.phase().is_coming_up() || spec.ready == Ready::Health {
        SHORT_DEADLINE
    } else {
        // Ready does not mean warm, so it has as long as its checks would give it.
        let allowed = |check: &plan::Check| {
            Span(check.interval.0.saturating_mul(u64::from(check.failures) + 1))
        };
        let longest = spec.health.iter().map(allowed).max().unwrap_or_default();
        longest.clamp(SHORT_DEADLINE, LONG_DEADLINE)
    };
    let slowest = Span(took.unwrap_or_default().0.saturating_mul(SLOWER));
    Terms {
        settle: asked_for(plan, spec, |it| it.settle).unwrap_or(SETTLE.min(spec.backoff.reset)),
        deadline: asked_for(plan, spec, |it| it.deadline).unwrap_or(usual.max(slowest)),
    }
}
