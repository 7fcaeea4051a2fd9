//! The `[supervisor]` table.

use super::field::{Field, Table};
use super::job::triggers::condition;
use super::mending::{power_command, reboots};
use crate::base::suggest::near_miss;
use crate::base::time::Span;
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
        syslog: table.read("syslog", syslog),
        read_group: table.read("read_group", read_group),
        watchdog: table.read("watchdog", Field::path),
        watchdog_timeout: table.read("watchdog_timeout", watchdog_timeout),
        shutdown_timeout: table.span_or("shutdown_timeout", default.shutdown_timeout),
        reboot_command: table.read("reboot_command", power_command),
        poweroff_command: table.read("poweroff_command", power_command),
        reboots: reboots(table.get("reboots"), default.reboots),
    })
}

fn syslog(field: &Field<'_>) -> Option<String> {
    if !cfg!(feature = "inspect") {
        field.error(
            "this stoker was built without the feature \"inspect\", and cannot send to syslog",
        );
    }
    field.path()
}

fn read_group(field: &Field<'_>) -> Option<String> {
    if !cfg!(feature = "inspect") {
        field.error("this stoker was built without the feature \"inspect\"");
        return None;
    }
    field.word()
}

fn watchdog_timeout(field: &Field<'_>) -> Option<Span> {
    let span = Some(field.span()?).filter(|span| (1000..=86_400_000).contains(&span.0));
    field.expect(span, "a duration from \"1s\" to \"24h\"")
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
