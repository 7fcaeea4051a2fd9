//! From the engine's JSON to what the policy needs of it.

use super::resolver;
use crate::base::signal;
use crate::base::text::one_line;
use crate::policy::{Container, News, NewsKind, RestartPolicy};
use crate::protocol::{ContainerHealth, ContainerState};
use nix::sys::signal::Signal;
use serde_json::Value;

pub const APP_LABEL: &str = "stoker.app";
pub const TASK_LABEL: &str = "stoker.task";
const MAX_TEXT: usize = 300;
const ENDING_SIGNALS: [Signal; 4] =
    [Signal::SIGINT, Signal::SIGQUIT, Signal::SIGKILL, Signal::SIGTERM];

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn container(id: &str, inspected: &Value, name_servers: &[String]) -> Container {
    let (status, policy) = (&inspected["State"], &inspected["HostConfig"]["RestartPolicy"]);
    let state = match text(&status["Status"]) {
        // These are podman's words.
        "stopped" => ContainerState::Exited,
        "configured" | "initialized" => ContainerState::Created,
        word => ContainerState::parse(word).unwrap_or_default(),
    };
    let (is_running, labels) = (state == ContainerState::Running, &inspected["Config"]["Labels"]);
    let error = Some(text(&status["Error"])).filter(|error| !error.is_empty() && !is_running);
    Container {
        id: id.into(),
        name: one_line(text(&inspected["Name"]).trim_start_matches('/'), MAX_TEXT),
        started_at: text(&status["StartedAt"]).into(),
        state,
        restart: match RestartPolicy::parse(text(&policy["Name"])).unwrap_or_default() {
            RestartPolicy::OnFailure if policy["MaximumRetryCount"].as_u64() > Some(0) => {
                RestartPolicy::Limited
            }
            policy => policy,
        },
        error: error.map(|error| one_line(error, MAX_TEXT)),
        lacks_free_port: false,
        health: health(&status["Health"]).filter(|_| is_running),
        failed_check: failed_check(&status["Health"]),
        is_spared: labels["stoker.restart-unhealthy"] == "false",
        exit_code: status["ExitCode"].as_i64().and_then(|it| it.try_into().ok()).unwrap_or(0),
        app: labels[APP_LABEL].as_str().map(|name| one_line(name, MAX_TEXT)),
        is_task: labels[TASK_LABEL] == "true",
        resolver: resolver::File::of(id, inspected)
            .filter(|_| is_running)
            .map(|file| file.compare(name_servers))
            .unwrap_or_default(),
    }
}

/// The port that Docker's own list of ports has denied to a container.
pub fn denied_port(error: &str) -> Option<u64> {
    let (start, _) = error.split_once(" failed: port is already allocated")?;
    start.rsplit(':').next()?.parse().ok()
}

/// Docker calls a container unhealthy when it pauses it, and until its next check.
fn health(health: &Value) -> Option<ContainerHealth> {
    match ContainerHealth::parse(text(&health["Status"]))? {
        ContainerHealth::Unhealthy if health["FailingStreak"] == 0 => {
            Some(ContainerHealth::Starting)
        }
        other => Some(other),
    }
}

/// The exit code is -1 both for a check that has hung, and for one that the engine could not run.
fn failed_check(health: &Value) -> Option<String> {
    let last = health["Log"].as_array()?.last()?;
    let output = text(&last["Output"]);
    let has_failed = last["ExitCode"].as_i64() > Some(0) || output.contains("exceeded timeout");
    (has_failed && health["FailingStreak"].as_u64() > Some(0))
        .then(|| one_line(output.trim(), MAX_TEXT))
}

/// `inspected` describes the container that the event is about.
pub fn news(event: &Value, inspected: &Value) -> News {
    let attributes = &event["Actor"]["Attributes"];
    let own_signal = signal::parse(text(&inspected["Config"]["StopSignal"]));
    let is_harmless = |sent| !ENDING_SIGNALS.contains(&sent) && Some(sent) != own_signal;
    let kind = match text(&event["Action"]) {
        "start" => NewsKind::Started,
        "kill" if signal::parse(text(&attributes["signal"])).is_some_and(is_harmless) => {
            NewsKind::Signalled
        }
        "kill" | "stop" => NewsKind::Stopped,
        "die" | "died" => NewsKind::Died,
        _ => NewsKind::Other,
    };
    let exit_code = text(&attributes["exitCode"]).parse().unwrap_or_default();
    News { id: text(&event["Actor"]["ID"]).into(), kind, exit_code }
}
