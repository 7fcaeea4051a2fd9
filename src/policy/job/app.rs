//! What the keeper of an app has said of it.

use super::Phase;
use super::context::Context;
use crate::base::time::Time;
use crate::policy::judge::Standing;
use crate::policy::{Action, Memory};
use crate::protocol::{AppReport, Kind, UpdateResult};

#[derive(Default)]
pub struct Reports {
    /// It may be that of a keeper that has gone.
    last: Option<Box<AppReport>>,
}

impl Reports {
    pub(super) fn hear(&mut self, report: Box<AppReport>, cx: &mut Context<'_>) {
        let mut tell = |event, kind, cause: &str| {
            cx.log(event, cause);
            let (job, cause) = (Some(cx.id), cause.into());
            cx.act(Action::Remember(Memory { kind, job, cause, ..Memory::default() }));
        };
        let known = self.last.as_ref().and_then(|known| known.trouble.as_ref());
        if let Some(trouble) = report.trouble.as_ref().filter(|it| Some(*it) != known) {
            tell("container", Kind::Failure, trouble);
        }
        if let Some(update) = report.last_update.as_ref().filter(|_| report.has_news) {
            let is_kept = update.result == UpdateResult::Kept;
            tell("update", if is_kept { Kind::Restart } else { Kind::Failure }, &update.reason);
        }
        self.last = Some(report);
    }

    /// A new keeper has to say again how the app fares.
    pub(super) fn begin_attempt(&mut self) {
        if let Some(report) = &mut self.last {
            **report = AppReport { last_update: report.last_update.take(), ..AppReport::default() };
        }
    }

    pub fn last(&self) -> Option<&AppReport> {
        self.last.as_deref()
    }

    fn current(&self, phase: Phase) -> Option<&AppReport> {
        self.last().filter(|_| phase.is_live())
    }

    /// Nobody can judge an app before its own trial or download is over.
    pub(super) fn standing(&self, phase: Phase) -> Option<Standing> {
        let report = self.current(phase)?;
        Some(match report.sound_since {
            _ if report.on_trial || (report.is_busy && report.trouble.is_none()) => {
                Standing::undecided(Time::NEVER)
            }
            Some(since) => Standing::sound(since),
            None => Standing::FAILING,
        })
    }

    /// An image has also failed if the version that it has brought is not the one that runs.
    pub(super) fn standing_for_image(&self, phase: Phase) -> Option<Standing> {
        let (standing, is_outdated) = (self.standing(phase)?, self.current(phase)?.is_outdated);
        Some(if standing.is_sound() && is_outdated { Standing::FAILING } else { standing })
    }

    pub fn refusal(&self, phase: Phase) -> Option<&str> {
        self.trouble(phase).filter(|_| self.current(phase).is_some_and(|it| it.refuses_settings))
    }

    pub fn is_on_trial(&self, phase: Phase) -> bool {
        self.current(phase).is_some_and(|report| report.on_trial)
    }

    pub fn trouble(&self, phase: Phase) -> Option<&str> {
        self.current(phase)?.trouble.as_deref()
    }

    /// Returns true while somebody who waits for the app has to go on waiting.
    pub fn is_unsettled(&self, phase: Phase) -> bool {
        self.current(phase).is_some_and(|report| report.is_busy || !report.is_up)
    }
}
