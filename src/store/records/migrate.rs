//! Fills in what the run records of an earlier release do not say.

use super::format::Record;
use crate::config::RECOVER;
use crate::plan::Repair;
use crate::plan::settings::Apply;
use crate::policy::Accepted;
use serde_json::Value;

/// `accepted` is the plan that the same supervisor has left.
pub fn record(record: &mut Record, accepted: Option<&Accepted>) {
    if record.repairs == 0 {
        record.repairs = record.repaired.len().try_into().unwrap_or_default();
    }
    if record.launched == 0 {
        record.launched = record.processes[0].map_or(0, |main| main.start);
    }
    // Before there were tables of repairs, `recover` had its own fields.
    let recover = Repair::id_of(RECOVER);
    if record.recoveries > 0 && record.tallies.is_empty() {
        record.tallies.push([recover, 0, record.recoveries]);
    }
    record.repairing = record.repairing.or(record.recovering.map(|_| recover));
    if let Some(Accepted { plan, layers, .. }) = accepted
        && let Some(job) = plan.jobs.iter().find(|job| job.name == record.name)
        && record.revision.routes == [0; 2]
    {
        let routes = |apply| layers.routes(&plan.schema, &job.settings, apply);
        record.revision.routes = [routes(Apply::Restart), routes(Apply::Reload)];
    }
}

/// Release 0.1.0 did not note that the updater had answered, and took each boot of some schemes for
/// a trial. So the updater is asked again, and a confirmation that has begun stands.
pub fn memo(memo: &mut Value) {
    let Some(image) = memo.get_mut("image").filter(|image| image["answered"] != true) else {
        return;
    };
    if image["stage"] == "trial" && image["on_request"] != true {
        image["stage"] = "asking".into();
    } else if image["stage"] == "confirming" {
        image["is_kept"] = true.into();
    }
}
