//! What the rest of the system means for one job. The table of jobs works it out before each step.

use crate::base::time::{Span, Time};
use crate::policy::clock::Effort;

pub struct Around {
    /// The job should run now, for its own sake or for a repair's.
    pub is_wanted: bool,
    /// A failing service waits for this step.
    pub is_called: bool,
    /// `[boot] requires` names it.
    pub is_required: bool,
    /// It is down, and needs a job that stays off.
    pub is_stranded: bool,
    pub is_gate_open: bool,
    /// The gate lets this job through.
    pub is_admitted: bool,
    /// The gate, the state folder or another job holds its start back.
    pub is_blocked: bool,
    /// It is this job's turn to restart for a change, and it could start again at once.
    pub may_renew: bool,
    pub may_reload: bool,
    /// The other job that the repair under way runs or restarts, unless that job may not start.
    pub repair_target: Option<RepairTarget>,
    pub is_image_confirmed: bool,
    pub effort: Effort,
    /// The shortest limit that its progress may hold off: its own, or that of a job that waits for it.
    pub watch: Option<Span>,
    pub shutdown: Option<ShutdownTerms>,
}

#[derive(Clone, Copy)]
pub struct RepairTarget {
    /// How many of its attempts have ended.
    pub ended: u32,
    pub is_live: bool,
}

#[derive(Clone, Copy)]
pub struct ShutdownTerms {
    /// All that should stop before this job has stopped.
    pub is_in_turn: bool,
    /// Until when it may go on, if it is the job that asked for the shutdown.
    pub grace: Option<Time>,
    pub halfway: Time,
    /// From here on, whatever still runs is killed.
    pub kill_at: Time,
}

impl Around {
    /// A shutdown cuts every deadline short.
    pub(super) fn limit(&self, deadline: Time) -> Time {
        self.shutdown.map_or(deadline, |shutdown| deadline.min(shutdown.kill_at))
    }
}
