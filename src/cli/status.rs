//! `stoker status`

use super::{Args, Outcome};
use crate::base::print::{self, say};
use crate::base::time::Span;
use crate::client::{Client, job_in, text};
use crate::protocol::{Failure, NOT_OK, Request, texts};
use serde_json::Value;

pub fn run(args: &Args) -> Outcome {
    let status =
        Client::new(args.runtime_dir()).ask(&Request::Status { name: args.name(), seen: None })?;
    if args.flag("json") {
        say!("{status}");
    } else {
        print::out(render(&status).as_bytes());
    }
    if status["state"] == "ok" { Ok(()) } else { Err(Failure::new(NOT_OK, "")) }
}

fn render(status: &Value) -> String {
    let mut page = text(&status["state"]).to_owned();
    for (index, reason) in texts(&status["reasons"]).iter().enumerate() {
        page += if index == 0 { ": " } else { "\n  and: " };
        page += reason;
    }
    page.push('\n');
    let pending = texts(&status["reboot_required"]);
    if !pending.is_empty() {
        page += &format!("reboot required for: {}\n", pending.join(", "));
    }
    let mut rows = vec![["NAME", "STATE", "PID", "FOR", "RESTARTS", "WHY"].map(String::from)];
    for name in texts(&status["order"]) {
        let job = job_in(status, &name);
        let age = Span(job["for_ms"].as_u64().unwrap_or(0));
        let age = if age < Span::seconds(1) { "0s".into() } else { age.to_string() };
        let pid = job["pid"].as_u64().map_or("-".into(), |pid| pid.to_string());
        let restarts = job["starts"].as_u64().unwrap_or(0).saturating_sub(1).to_string();
        rows.push([
            name,
            text(&job["state"]).into(),
            pid,
            age,
            restarts,
            text(&job["reason"]).into(),
        ]);
    }
    if rows.len() > 1 {
        page.push('\n');
        page += &table(&rows);
    }
    for (index, warning) in texts(&status["warnings"]).iter().enumerate() {
        page += &format!("{}note: {warning}\n", if index == 0 { "\n" } else { "" });
    }
    page
}

fn table(rows: &[[String; 6]]) -> String {
    let widths: [usize; 6] =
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
