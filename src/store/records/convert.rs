//! Converts between a run record and what the policy saves of a job.

use super::format::{Hold, Outcome, Phase, Record, Reloading, Rest, Revision};
use crate::policy::saved::{self, Leftover, ReloadStage, RepairMade, RepairTally, Search};
use crate::policy::{self, ByRole, Reach, Sweep, Undo};
use crate::protocol::LogPosition;

/// The phase, and how far it has got.
fn stored_phase(phase: policy::Phase) -> (Phase, usize) {
    use policy::Phase as Own;
    match phase {
        Own::Idle => (Phase::Idle, 0),
        Own::Backoff { .. } => (Phase::Backoff, 0),
        Own::PreStart { hook } => (Phase::PreStart, hook),
        Own::Starting { .. } => (Phase::Starting, 0),
        Own::PostStart { hook } => (Phase::PostStart, hook),
        Own::Ready { has_kept_copies, .. } => (Phase::Ready, has_kept_copies.into()),
        Own::ShutdownHook { has_run } => (Phase::ShutdownHook, has_run.into()),
        Own::StopCommand { has_run, .. } => (Phase::StopCommand, has_run.into()),
        Own::Ending { has_signalled_all, .. } => (Phase::Ending, has_signalled_all.into()),
        // In the format, a sweep is of the whole job. A successor comes to this one anew.
        Own::Sweeping(sweep) if sweep.reach() == Reach::Leftovers => (Phase::Ending, 0),
        Own::Sweeping(_) => (Phase::Sweeping, 0),
        Own::PostStop { hook, .. } => (Phase::PostStop, hook),
        Own::Repairing { .. } => (Phase::PostStop, 0),
        Own::Done { .. } => (Phase::Done, 0),
        Own::Undoing { next: Undo::OnShutdown, .. } => (Phase::ShutdownHook, 0),
        Own::Undoing { next: Undo::OnStop, .. } => (Phase::ShutdownHook, 1),
        Own::Undoing { next: Undo::Finish, .. } => (Phase::ShutdownHook, 2),
    }
}

fn own_phase(record: &Record) -> policy::Phase {
    use policy::Phase as Own;
    let Record { deadline, index, .. } = *record;
    match record.phase {
        Phase::Idle => Own::Idle,
        Phase::Backoff => Own::Backoff { until: deadline },
        Phase::PreStart => Own::PreStart { hook: index },
        Phase::Starting => Own::Starting { deadline },
        Phase::PostStart => Own::PostStart { hook: index },
        Phase::Ready => Own::Ready { deadline, has_kept_copies: index > 0 },
        Phase::ShutdownHook if record.step => {
            let next = [Undo::OnShutdown, Undo::OnStop].get(index).copied().unwrap_or(Undo::Finish);
            Own::Undoing { deadline, next }
        }
        Phase::ShutdownHook => Own::ShutdownHook { has_run: index > 0 },
        Phase::StopCommand => Own::StopCommand { deadline, has_run: index > 0 },
        Phase::Ending => Own::Ending { deadline, has_signalled_all: index > 0 },
        Phase::Sweeping => Own::Sweeping(Sweep::new(Reach::Job, record.since, deadline)),
        Phase::PostStop if record.diagnosed => Own::Repairing { deadline },
        Phase::PostStop => Own::PostStop { deadline, hook: index },
        Phase::Done => Own::Done { deadline, is_undone: record.undone },
    }
}

impl From<saved::Job> for Record {
    fn from(job: saved::Job) -> Self {
        use policy::Phase as Own;
        let saved::Job { intent, attempts, processes, revisions, reload, repairs, .. } = job;
        let (phase, index) = stored_phase(job.phase);
        let (running, revision) = (processes.running, revisions.running);
        let leftover = |it: &Leftover| [it.group.unsigned_abs(), it.was_stopped.into()];
        Self {
            name: job.name,
            step: job.is_step,
            phase,
            index,
            since: job.since,
            deadline: if let Own::Backoff { until } = job.phase {
                until
            } else {
                job.phase.deadline()
            },
            undone: matches!(job.phase, Own::Done { is_undone: true, .. } | Own::Undoing { .. }),
            diagnosed: matches!(job.phase, Own::Repairing { .. }),

            hold: intent.hold.map(|hold| Hold { until: hold.until, forever: hold.forever }),
            hold_loaded: intent.knows_stored_hold,
            requested: intent.is_requested,
            restart: intent.restart,
            again: intent.again,
            tested: intent.has_passed_test,
            rest: intent.rest.map(|rest| match rest {
                saved::Rest::Finished => Rest::Finished,
                saved::Rest::Skipped => Rest::Skipped,
                saved::Rest::GaveUp => Rest::GaveUp,
            }),
            switch: intent.switch,
            pinned: intent.pinned,

            starts: attempts.starts,
            ended: attempts.ended,
            failed: attempts.failed,
            failures: attempts.failures_in_a_row,
            outcome: match attempts.outcome {
                saved::Outcome::Asked => Outcome::Asked,
                saved::Outcome::Failed => Outcome::Failed,
                saved::Outcome::Finished => Outcome::Finished,
            },
            unfinished: attempts.is_unfinished,
            failure: attempts.failure,
            failed_at: attempts.failed_at,
            mark: [attempts.output.generation, attempts.output.offset],
            lost_output: attempts.has_lost_output,
            trying: attempts.trying_since,
            steady: attempts.sound_since,
            took: attempts.took,
            down: attempts.downtime,

            processes: [running.main, running.hook, running.probe],
            step_pid: processes.step_pid,
            spawned: processes.has_had_main,
            last_exit: processes.last_exit,
            leftovers: processes.leftovers.iter().map(leftover).collect(),
            seeking: job.succession.search == Some(Search::Announced),
            suspects_heir: job.succession.search == Some(Search::Suspected),
            launched: job.succession.launcher_start,

            revision: Revision {
                keys: revision.keys,
                restart: revision.restart,
                reload: revision.reload,
                routes: [revision.restart_routes, revision.reload_routes],
            },
            unrevised: revisions.is_unknown,
            renewing: revisions.is_renewing,
            version: revisions.version,

            reload: reload.is_requested,
            reloading: match reload.stage {
                None => Reloading::No,
                Some(ReloadStage::Asked) => Reloading::Asked,
                Some(ReloadStage::Announced) => Reloading::Announced,
                Some(ReloadStage::Answered) => Reloading::Answered,
            },
            reloads: reload.count,
            reload_failure: reload.failure,

            tallies: repairs.tallies.iter().map(|it| [it.id, it.streak, it.runs]).collect(),
            repaired: repairs.latest.iter().map(|it| [it.id, it.at]).collect(),
            repairs: repairs.total,
            repairing: repairs.under_way,
            repeated: repairs.is_repeated,
            recovering: repairs.awaited_step,
            recoveries: 0,

            next_period: job.schedule.next_period,
            next_date: job.schedule.next_date,
            awaited: job.schedule.awaited,
            fired: job.schedule.fired,

            period: job.watchdog_period,
            deaf: job.readiness.missed_notify,
            leaving: job.readiness.is_leaving,
            cut_short: job.readiness.was_cut_short,
            progress: job.progress.text,
            progress_at: job.progress.made_at,
            io: job.progress.io,
            unmet: job.unmet_since,
        }
    }
}

impl From<Record> for saved::Job {
    fn from(record: Record) -> Self {
        let [main, hook, probe] = record.processes;
        let [generation, offset] = record.mark;
        let Revision { keys, restart, reload, routes: [restart_routes, reload_routes] } =
            record.revision;
        let leftover = |&[group, stopped]: &[u32; 2]| Leftover {
            group: group.cast_signed(),
            was_stopped: stopped > 0,
        };
        let tally = |&[id, streak, runs]: &[u32; 3]| RepairTally { id, streak, runs };
        Self {
            phase: own_phase(&record),
            name: record.name,
            is_step: record.step,
            since: record.since,
            intent: saved::Intent {
                hold: record.hold.map(|it| policy::Hold { until: it.until, forever: it.forever }),
                knows_stored_hold: record.hold_loaded,
                is_requested: record.requested,
                restart: record.restart,
                again: record.again,
                has_passed_test: record.tested,
                rest: record.rest.map(|rest| match rest {
                    Rest::Finished => saved::Rest::Finished,
                    Rest::Skipped => saved::Rest::Skipped,
                    Rest::GaveUp => saved::Rest::GaveUp,
                }),
                switch: record.switch,
                pinned: record.pinned,
            },
            attempts: saved::Attempts {
                starts: record.starts,
                ended: record.ended,
                failed: record.failed,
                failures_in_a_row: record.failures,
                outcome: match record.outcome {
                    Outcome::Asked => saved::Outcome::Asked,
                    Outcome::Failed => saved::Outcome::Failed,
                    Outcome::Finished => saved::Outcome::Finished,
                },
                is_unfinished: record.unfinished,
                failure: record.failure,
                failed_at: record.failed_at,
                output: LogPosition { generation, offset },
                has_lost_output: record.lost_output,
                trying_since: record.trying,
                sound_since: record.steady,
                took: record.took,
                downtime: record.down,
            },
            processes: saved::Processes {
                running: ByRole { main, hook, probe },
                step_pid: record.step_pid,
                has_had_main: record.spawned,
                last_exit: record.last_exit,
                leftovers: record.leftovers.iter().map(leftover).collect(),
            },
            succession: saved::Succession {
                search: (record.seeking.then_some(Search::Announced))
                    .or(record.suspects_heir.then_some(Search::Suspected)),
                launcher_start: record.launched,
            },
            revisions: saved::Revisions {
                running: policy::Revision { keys, restart, reload, restart_routes, reload_routes },
                is_unknown: record.unrevised,
                is_renewing: record.renewing,
                version: record.version,
            },
            reload: saved::Reload {
                is_requested: record.reload,
                stage: match record.reloading {
                    Reloading::No => None,
                    Reloading::Asked => Some(ReloadStage::Asked),
                    Reloading::Announced => Some(ReloadStage::Announced),
                    Reloading::Answered => Some(ReloadStage::Answered),
                },
                count: record.reloads,
                failure: record.reload_failure,
            },
            watchdog_period: record.period,
            repairs: saved::Repairs {
                tallies: record.tallies.iter().map(tally).collect(),
                latest: record.repaired.iter().map(|&[id, at]| RepairMade { id, at }).collect(),
                total: record.repairs,
                under_way: record.repairing,
                is_repeated: record.repeated,
                awaited_step: record.recovering,
            },
            schedule: saved::Schedule {
                next_period: record.next_period,
                next_date: record.next_date,
                awaited: record.awaited,
                fired: record.fired,
            },
            readiness: saved::Readiness {
                missed_notify: record.deaf,
                is_leaving: record.leaving,
                was_cut_short: record.cut_short,
            },
            progress: saved::Progress {
                text: record.progress,
                made_at: record.progress_at,
                io: record.io,
            },
            unmet_since: record.unmet,
        }
    }
}
