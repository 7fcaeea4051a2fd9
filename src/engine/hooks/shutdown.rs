//! Stops the containers that an engine leaves running at a shutdown.

use super::Call;
use crate::base::error::Result;
use crate::base::process::Process;
use crate::base::signal;
use crate::base::time::{Span, Time};
use crate::engine::containers;
use crate::engine::layout::DataRoot;
use crate::sys::{clock, process};
use nix::sys::signal::Signal;

/// What the engines give a container that names no timeout.
const GRACE: Span = Span::seconds(10);
const POLL: Span = Span(100);
/// The pids of containerd's tasks that have had their signal.
const STOPPING: &str = "stopping";

/// Kills each process that is still there at its time.
fn wait_for(mut processes: Vec<(Process, Time)>) {
    while !processes.is_empty() {
        std::thread::sleep(POLL.duration());
        processes.retain(|(process, deadline)| {
            let is_overdue = clock::now() >= *deadline;
            if is_overdue {
                process::signal(*process, Signal::SIGKILL);
            }
            !is_overdue && process::exit_of(*process).is_none()
        });
    }
}

/// For Docker's containers, where live-restore could not be turned off because it is given as a flag
/// or in a file of the user's. The engine has gone, so it takes none for stopped on request.
pub fn stop_containers(root: &DataRoot) {
    let mut signalled = Vec::new();
    for id in containers::ids(root) {
        let Some(main) = containers::process(root, &id) else { continue };
        let config = &containers::config(root, &id)["Config"];
        let own_signal = config["StopSignal"].as_str().and_then(signal::parse);
        process::signal(main, own_signal.unwrap_or(Signal::SIGTERM));
        let timeout = config["StopTimeout"]
            .as_i64()
            .map(|it| u32::try_from(it).map_or(Span::NEVER, |it| Span::seconds(it.into())));
        signalled.push((main, clock::now() + timeout.unwrap_or(GRACE)));
    }
    wait_for(signalled);
}

/// `signal` sends each of containerd's tasks its image's stop signal. `wait` gives them their time
/// once containerd has gone, whose restart monitor would start them again.
pub fn stop_tasks(call: &Call<'_>) -> Result<()> {
    let notes = call.notes();
    if call.argument(0) != "signal" {
        let (pids, deadline) = (notes.get(STOPPING).unwrap_or_default(), clock::now() + GRACE);
        let tasks = pids.split(' ').filter_map(|pid| process::stat(pid.parse().ok()?));
        wait_for(tasks.map(|task| (task.process, deadline)).collect());
        notes.remove(STOPPING);
        return Ok(());
    }
    let mut pids = Vec::new();
    for namespace in call.output(&["ctr", "namespaces", "list", "-q"])?.lines() {
        let task =
            |words: &[&str]| call.output(&[&["ctr", "-n", namespace, "task"], words].concat());
        for line in task(&["list"]).unwrap_or_default().lines() {
            let fields: Vec<&str> = line.split_ascii_whitespace().collect();
            let [name, pid, state @ ("RUNNING" | "PAUSED")] = fields[..] else { continue };
            pids.push(pid.to_owned());
            notes.set(STOPPING, &pids.join(" "));
            // One task's failure, which is in the log, must not keep the others running.
            if state == "PAUSED" {
                let _ = task(&["resume", name]);
            }
            let _ = task(&["kill", name]);
        }
    }
    Ok(())
}
