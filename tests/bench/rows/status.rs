//! How long `stoker status` takes while the supervisor has other things to do.

use super::SERVICES;
use crate::report::{Report, Target, interleave, median};
use crate::rig::{Contender, Rig, milliseconds_since, settle};
use crate::{Lab, procfs};
use nix::fcntl::{Flock, FlockArg};
use nix::sys::signal::{Signal, kill};
use std::fs::File;
use std::time::Instant;

/// The whole command, as a user meets it.
fn time_status(rig: &Rig) -> f64 {
    let began = Instant::now();
    let status = rig.stoker(&["status"]).status().expect("run stoker");
    assert!(status.success(), "status is not ok");
    milliseconds_since(began)
}

fn is_flushing(rig: &Rig) -> bool {
    rig.processes().into_iter().any(|pid| procfs::name(pid) == "helper")
}

pub fn under_stress(lab: &Lab, report: &mut Report) {
    let keys = crate::rig::LIKE_THE_PEERS;
    let [idle, mut stalled] =
        [(); 2].map(|()| Rig::running(lab, Contender::Stoker, SERVICES, keys));
    // An exit is written to the history, and the helper that does so waits for this lock.
    let draft = File::create(stalled.disk.join("state/history.json.new")).expect("create a file");
    let _lock = Flock::lock(draft, FlockArg::LockExclusive).expect("lock a file");
    stalled.kill_oldest();
    settle();

    let flooded = Rig::running(lab, Contender::Stoker, SERVICES, keys);
    let command = format!("service.s0.command = [{:?}, 'ready', 'flood']", lab.engine);
    flooded.configure("20-flood", &command);
    assert!(flooded.stoker(&["reload-config"]).status().expect("run stoker").success());
    let writer = flooded.next_report();
    settle();

    let rigs = [&idle, &flooded, &stalled];
    let samples = interleave(20, |index| {
        let signal = if index == 1 { Signal::SIGCONT } else { Signal::SIGSTOP };
        kill(writer, signal).expect("signal the writer");
        [(); 20].map(|()| time_status(rigs[index]))
    });
    assert!(is_flushing(&stalled), "the flush was not stalled");
    let [idle, flooded, stalled] = samples.map(|batches| median(&batches.concat()));
    for (measure, time) in
        [("`status` during a log flood", flooded), ("… a stalled disk flush", stalled)]
    {
        report.add(
            measure,
            "ms",
            Target::Times(2.0, "idle"),
            &vec![("stoker", time), ("idle", idle)],
        );
    }
}
