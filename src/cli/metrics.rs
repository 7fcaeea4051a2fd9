//! `stoker metrics`, in Prometheus's text format. No sample has a timestamp, which would make
//! node_exporter skip the file.

use super::{Args, Outcome};
use crate::base::print;
use crate::client::{Client, usage};
use crate::protocol::{
    BootState, Ended, Failure, JobState, JobStatus, NOT_RUNNING, Status, SystemState,
};

/// A name after `stoker_`, what it means, and its value. A name with `seconds` has milliseconds.
type Metric<T> = (&'static str, &'static str, fn(&T) -> Option<u64>);

#[rustfmt::skip]
const SYSTEM: [Metric<Status>; 11] = [
    ("system_ok", "Whether the system's state is ok", |status| Some((status.state == SystemState::Ok).into())),
    ("system_degraded", "Whether it is degraded", |status| Some((status.state == SystemState::Degraded).into())),
    ("reboot_required", "Whether a setting waits for a reboot", |status| Some((!status.reboot_required.is_empty()).into())),
    ("boot_on_trial", "Whether this image is not confirmed yet", |status| Some(matches!(status.boot.as_ref()?.state, BootState::Trial | BootState::Sound).into())),
    ("boot_rejected", "Whether the last new image was not kept", |status| status.boot.as_ref().map(|boot| (boot.state == BootState::Rejected || boot.last_rejected.is_some()).into())),
    ("boot_unprotected", "Whether this device cannot fall back", |status| Some((status.boot.as_ref()?.state == BootState::Unprotected).into())),
    ("settings_rolled_back", "Whether the last change of settings failed its trial", |status| Some(status.settings_rolled_back.into())),
    ("last_boot_unclean", "Whether the boot before ended without a shutdown", |status| Some((status.last_boot.ended == Some(Ended::Unclean)).into())),
    ("repairs_total", "Repairs in this boot", |status| Some(status.repairs_total)),
    ("losses", "Losses that nobody has acknowledged", |status| Some(status.losses.len() as u64)),
    ("syslog_dropped_bytes_total", "Output that never reached syslog", |status| Some(status.syslog.as_ref()?.dropped_bytes)),
];

#[rustfmt::skip]
const JOBS: [Metric<JobStatus>; 8] = [
    ("job_up", "Whether the service is ready, or the step done", |job| Some(matches!(job.state, JobState::Ready | JobState::Done).into())),
    ("job_restarts_total", "Starts after the first, in this boot", |job| Some(job.starts.saturating_sub(1).into())),
    ("job_failures_total", "Failed attempts in this boot", |job| Some(job.failed.into())),
    ("job_state_seconds", "How long it has been in its state", |job| Some(job.for_ms)),
    ("job_next_run_seconds", "How long until its next scheduled run", |job| job.next_run_in_ms),
    ("job_memory_bytes", "Resident memory of its processes", |job| job.memory_bytes),
    ("job_cpu_seconds_total", "CPU time of its processes and their ended children", |job| job.cpu_ms),
    ("job_tasks", "Threads of its processes", |job| job.tasks),
];

pub fn run(args: &Args) -> Outcome {
    if args.flag("json") {
        return Err(Failure::invalid("metrics has no JSON form; see: stoker status --json"));
    }
    let dir = args.runtime_dir();
    let up = |is_up: bool| {
        family("up", "Whether the supervisor answers", &[(String::new(), Some(is_up.into()))])
    };
    let mut status = Client::new(dir.clone()).status(None).inspect_err(|failure| {
        if failure.exit == NOT_RUNNING {
            print::out(&up(false));
        }
    })?;
    usage::measure(&mut status, &dir);
    let mut page = up(true)
        + &family(
            "build_info",
            "The release that runs",
            &[(format!("{{release={}}}", quoted(&status.release)), Some(1))],
        );
    for (name, help, value) in SYSTEM {
        page += &family(name, help, &[(String::new(), value(&status))]);
    }
    let samples = |sample: &dyn Fn(&JobStatus) -> (String, Option<u64>)| {
        status.jobs.iter().map(sample).collect::<Vec<_>>()
    };
    page += &family(
        "job_state",
        "The state that it is in",
        &samples(&|job| {
            (format!("{{name={},state=\"{}\"}}", quoted(&job.name), job.state), Some(1))
        }),
    );
    for (name, help, value) in JOBS {
        page += &family(
            name,
            help,
            &samples(&|job| (format!("{{name={}}}", quoted(&job.name)), value(job))),
        );
    }
    let containers: Vec<_> = status
        .containers()
        .map(|(name, it)| (format!("{{name={}}}", quoted(name)), it.is_up().map(u64::from)))
        .collect();
    page += &family("container_up", "Whether it runs, and is not unhealthy", &containers);
    print::out(&page);
    Ok(())
}

fn quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n"))
}

/// Nothing, if no sample has a value.
fn family(name: &str, help: &str, samples: &[(String, Option<u64>)]) -> String {
    let mut text = String::new();
    for (labels, value) in samples {
        let Some(value) = value else { continue };
        if text.is_empty() {
            let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
            text = format!("# HELP stoker_{name} {help}.\n# TYPE stoker_{name} {kind}\n");
        }
        let value = if name.contains("seconds") {
            format!("{}.{:03}", value / 1000, value % 1000)
        } else {
            value.to_string()
        };
        text += &format!("stoker_{name}{labels} {value}\n");
    }
    text
}
