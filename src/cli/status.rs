//! `stoker status`

use super::{Args, Outcome};
use crate::base::print::{self, say};
use crate::base::text::printable;
use crate::base::time::Span;
use crate::client::Client;
use crate::protocol::{Failure, NOT_OK, Status, SystemState};
use crate::sys::files;

/// In percent.
const NEARLY_FULL: u64 = 90;

pub fn run(args: &Args) -> Outcome {
    let mut status = Client::new(args.runtime_dir()).status(args.name().as_deref())?;
    for path in &status.disks {
        if let Some(full) = files::percent_full(path).filter(|full| *full >= NEARLY_FULL) {
            let path = std::fs::canonicalize(path).unwrap_or(path.into());
            status.warnings.push(format!("the disk of {} is {full}% full", path.display()));
        }
    }
    if args.flag("json") {
        #[cfg(feature = "inspect")]
        crate::client::usage::measure(&mut status, &args.runtime_dir());
        say!("{}", status.encode());
    } else {
        print::out(&render(&status));
        #[cfg(feature = "inspect")]
        if args.name().is_some() {
            super::page::print(args, &mut status)?;
        }
    }
    if status.state == SystemState::Ok { Ok(()) } else { Err(Failure::new(NOT_OK, "")) }
}

fn render(status: &Status) -> String {
    let mut page = status.state.to_string();
    for (index, reason) in status.reasons.iter().enumerate() {
        page += if index == 0 { ": " } else { "\n  and: " };
        page += &printable(reason);
    }
    page.push('\n');
    if !status.reboot_required.is_empty() {
        page += &format!("reboot required for: {}\n", status.reboot_required.join(", "));
    }
    if let Some(boot) = &status.boot {
        let reason = boot.reason.as_ref().map(|reason| format!(": {}", printable(reason)));
        page += &format!("boot: {}{}\n", boot.state, reason.unwrap_or_default());
        page.extend(
            boot.last_rejected
                .iter()
                .map(|why| format!("the last update was not kept: {}\n", printable(why))),
        );
    }
    if status.settings_rolled_back {
        page += "the last change of settings was withdrawn; see stoker history\n";
    }
    page.extend(status.last_boot.describe().map(|end| end + "\n"));
    for repair in &status.repairs {
        let lost = repair.loses.as_ref().map(|lost| format!("; lost: {}", printable(lost)));
        page +=
            &format!("repaired: {}, by {}{}\n", repair.job, repair.name, lost.unwrap_or_default());
    }
    #[cfg(feature = "apps")]
    for (name, app) in status.apps.as_object().into_iter().flatten() {
        if app["last_update"]["result"] == "undone" {
            let reason = app["last_update"]["reason"].as_str().unwrap_or_default();
            page += &format!("the last update of {name}: {}\n", printable(reason));
        }
    }
    let mut rows = vec![["NAME", "STATE", "PID", "FOR", "RESTARTS", "WHY"].map(String::from)];
    for job in &status.jobs {
        rows.push([
            job.name.clone(),
            job.state.to_string(),
            job.pid.map_or("-".into(), |pid| pid.to_string()),
            if job.for_ms < 1000 { "0s".into() } else { Span(job.for_ms).to_string() },
            job.starts.saturating_sub(1).to_string(),
            printable(job.reason.as_deref().unwrap_or_default()),
        ]);
    }
    if rows.len() > 1 {
        page.push('\n');
        page += &table(&rows);
    }
    if cfg!(feature = "containers") {
        page += &containers(status);
    }
    for (index, warning) in status.warnings.iter().enumerate() {
        page += &format!("{}note: {}\n", if index == 0 { "\n" } else { "" }, printable(warning));
    }
    page
}

fn containers(status: &Status) -> String {
    let mut rows = vec![["CONTAINER", "STATE", "HEALTH", "SHOULD RUN"].map(String::from)];
    for (name, container) in status.containers() {
        rows.push([
            printable(name),
            container.state.to_string(),
            container.health.map_or("-", |health| health.word()).into(),
            if container.should_run { "yes" } else { "no" }.into(),
        ]);
    }
    if rows.len() > 1 { format!("\n{}", table(&rows)) } else { String::new() }
}

fn table<const N: usize>(rows: &[[String; N]]) -> String {
    let widths: [usize; N] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].len()).max().unwrap_or(0));
    let mut page = String::new();
    for row in rows {
        let line: String =
            row.iter().zip(widths).map(|(cell, width)| format!("{cell:<width$}  ")).collect();
        page += line.trim_end();
        page.push('\n');
    }
    page
}
