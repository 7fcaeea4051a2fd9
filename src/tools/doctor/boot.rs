//! Whether a bad update could be left again.

use super::Exam;
use crate::base::time::Span;
use crate::child::command::Errand;
use crate::client::Client;
use crate::plan::{Boot, Plan};
use crate::protocol::NO_FALLBACK;
use crate::store::paths::{self, RuntimeDir};
use crate::sys::clock;

const CHECK: &str = "boot";
/// A supervisor that is stuck must not hold up the diagnosis.
const PATIENCE: Span = Span::seconds(5);

/// Only the running system can be asked, not an image's tree.
pub fn check(exam: &mut Exam<'_>, plan: &Plan, runtime_dir: &str) {
    let is_live = exam.root.locate("/").as_os_str() == "/";
    let Some(boot) = plan.boot.as_ref().filter(|_| is_live) else { return };
    let faults = supervisors_faults(runtime_dir).unwrap_or_else(|| ask_on_trial(plan, boot));
    for fault in faults {
        exam.problem(CHECK, &fault, "see what the boot loader must do, in docs/updates.md");
    }
    exam.otherwise(CHECK, "the boot loader answers, and nothing seems amiss");
}

/// The supervisor has asked at the start of this boot, before an install could change the answer.
fn supervisors_faults(runtime_dir: &str) -> Option<Vec<String>> {
    let mut client = Client::new(RuntimeDir(runtime_dir.into()));
    client.deadline = clock::now() + PATIENCE;
    let boot = client.status(None).ok()?.boot?;
    (!boot.is_asking || !boot.faults.is_empty()).then_some(boot.faults)
}

fn ask_on_trial(plan: &Plan, boot: &Boot) -> Vec<String> {
    let errand = Errand {
        command: &boot.on_trial,
        env: &[],
        // The notes that a scheme leaves there are the supervisor's.
        runtime_dir: "/dev/null",
        state_dir: &paths::state_dir(&plan.supervisor),
        timeout: boot.timeout,
        is_tied: true,
        takes_turns: false,
        mask: &|output| String::from_utf8_lossy(output).into_owned(),
    };
    match errand.run() {
        Ok(ran) if ran.has_no_answer() => vec![format!("boot.on_trial failed: {}", ran.summary)],
        Ok(ran) => ran.problem().iter().map(|problem| format!("{NO_FALLBACK}{problem}")).collect(),
        Err(cause) => vec![cause.text],
    }
}
