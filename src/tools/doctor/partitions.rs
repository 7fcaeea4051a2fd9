//! Partitions that stoker or the engine relies on, and that are not there.

use super::Exam;
use super::daemon::Daemon;
use crate::base::time::Span;
use crate::plan::{Awaited, Condition, Plan};
use crate::store::paths::state_dir;

const FIX: &str = "see that the partition exists, and that it is mounted at boot";

pub fn check(exam: &mut Exam, plan: &Plan, daemons: &[Daemon]) {
    for condition in &plan.supervisor.wait_for {
        awaited(exam, "every job", condition);
    }
    let mut folders = vec![state_dir(&plan.supervisor)];
    folders.extend(plan.supervisor.user_data.clone());
    for daemon in daemons {
        for condition in daemon.job.iter().flat_map(|job| &job.wait_for) {
            awaited(exam, daemon.name, condition);
        }
        folders.push(daemon.invocation.data_folder(&daemon.json));
    }
    for point in exam.root.fstab() {
        let place = exam.root.locate(&point);
        let below = folders.iter().find(|folder| exam.root.locate(folder).starts_with(&place));
        if let Some(folder) = below.filter(|_| !is_mounted(exam, &point)) {
            let message =
                format!("{folder} belongs on {point}, which /etc/fstab has but is not mounted");
            exam.problem("partitions", &message, FIX);
        }
    }
    exam.otherwise("partitions", "those that are needed are mounted");
}

fn awaited(exam: &mut Exam, waiter: &str, condition: &Condition) {
    let (is_met, lack) = match condition.kind {
        Awaited::Interface | Awaited::Route => return,
        Awaited::Mount => (is_mounted(exam, &condition.subject), "is not mounted"),
        Awaited::Path => (exam.root.locate(&condition.subject).exists(), "does not exist"),
    };
    if is_met {
        return;
    }
    let message = format!("{waiter} waits for {}, which {lack}", condition.subject);
    if condition.timeout == Span::NEVER {
        exam.problem("partitions", &message, FIX);
    } else {
        exam.warning("partitions", &(message + ", and then starts without it"), FIX);
    }
}

fn is_mounted(exam: &Exam, point: &str) -> bool {
    let place = exam.root.locate(point);
    exam.mounts.iter().any(|mount| exam.root.locate(&mount.point) == place)
}
