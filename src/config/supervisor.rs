//! The `[supervisor]` table.

use super::field::{Field, Table};
use super::job::condition;
use crate::base::suggest::near_miss;
use crate::plan::{CgroupChoice, Supervisor};

pub fn decode(field: Option<Field<'_>>) -> Supervisor {
    let Some(field) = field else { return Supervisor::default() };
    let errors_before = field.report.error_count();
    let mut supervisor = Table::within(&field, keys).unwrap_or_default();
    // The mistake may be in the very key that says to leave the cgroups alone.
    if field.report.error_count() > errors_before {
        supervisor.cgroup = CgroupChoice::Off;
    }
    supervisor
}

fn keys(table: &Table<'_>) -> Option<Supervisor> {
    let default = Supervisor::default();
    Some(Supervisor {
        state_dir: table.read("state_dir", Field::path),
        wait_for: table.list("wait_for", condition),
        cgroup: table.read("cgroup", cgroup).unwrap_or(default.cgroup),
        user_data: table.read("user_data", Field::path),
        watchdog: table.read("watchdog", Field::path),
        shutdown_timeout: table
            .read("shutdown_timeout", Field::nonzero_span)
            .unwrap_or(default.shutdown_timeout),
    })
}

fn cgroup(field: &Field<'_>) -> Option<CgroupChoice> {
    let text = field.text()?;
    let path = text.trim_matches('/');
    let hint = near_miss(&text, &["auto", "off"]);
    let choice = match text.as_str() {
        "auto" => Some(CgroupChoice::Auto),
        "off" => Some(CgroupChoice::Off),
        _ if !hint.is_empty() || path.split('/').any(|part| matches!(part, "" | "." | "..")) => {
            None
        }
        _ => Some(CgroupChoice::Path(format!("/{path}"))),
    };
    field.expect(choice, &format!("\"auto\", \"off\" or a path below the cgroup mount{hint}"))
}
