//! Restarts, starts and logging, and how stoker's grow with the number of services.

use super::{SERVICES, named};
use crate::report::{Report, Target, interleave, median};
use crate::rig::{Contender, LIKE_THE_PEERS, QUIET, Rig, settle};
use crate::{Lab, procfs};
use std::thread::sleep;
use std::time::Duration;

/// Ten times the services may cost this many times as much, and one event this many times.
const LINEAR: f64 = 13.0;
const CONSTANT: f64 = 1.25;

/// The median milliseconds for a restart in each rig. The pause lets each of at least 30 engines
/// run for more than a second before its turn comes again.
fn restart_times<const N: usize>(rigs: &mut [Rig; N]) -> [f64; N] {
    let samples = interleave(300, |index| {
        sleep(Duration::from_millis(15));
        rigs[index].kill_oldest()
    });
    samples.map(|samples| median(&samples))
}

pub fn restart(lab: &Lab, report: &mut Report) {
    let mut rigs =
        Contender::ALL.map(|contender| Rig::running(lab, contender, SERVICES, LIKE_THE_PEERS));
    let times = named(restart_times(&mut rigs));
    report.feature("SIGKILL to the new process", "ms", Target::Times(0.75, "runit"), &times);
}

fn start_time(lab: &Lab, contender: Contender, count: usize) -> f64 {
    let mut rig = Rig::new(lab, contender, count, QUIET, "");
    // The kernel is still clearing up after the last.
    sleep(Duration::from_millis(100));
    rig.start()
}

pub fn start(lab: &Lab, report: &mut Report) {
    let samples = interleave(21, |index| start_time(lab, Contender::ALL[index], SERVICES));
    let times = named(samples.map(|samples| median(&samples)));
    report.feature("Start to 30 services running", "ms", Target::Times(0.5, "runit"), &times);
}

/// The supervisor's and the logger's milliseconds of CPU while the engine does `actions`.
fn logging_cost(lab: &Lab, contender: Contender, actions: &str) -> f64 {
    let mut rig = Rig::new(lab, contender, 1, &format!("ready sleep=300 {actions} ready"), "");
    rig.start();
    sleep(Duration::from_millis(100));
    let processes = rig.processes();
    let before = procfs::cpu_ms(&processes);
    rig.next_report();
    sleep(Duration::from_millis(200));
    let cost = procfs::cpu_ms(&processes) - before;
    assert!(rig.tmpfs_kib() >= 50.0, "{} did not keep the log", contender.name());
    cost
}

pub fn logging(lab: &Lab, report: &mut Report) {
    let per_megabyte = |actions: &str, megabytes: f64| {
        let samples = interleave(3, |index| logging_cost(lab, Contender::ALL[index], actions));
        named(samples.map(|samples| median(&samples) / megabytes))
    };
    let target = Target::Times(0.25, "s6");
    let lines = per_megabyte("lines=30000000", 30.0);
    report.feature("CPU per MB logged, a line at a time", "ms", target, &lines);
    report.add("… in blocks of 4 kB", "ms", target, &per_megabyte("flood=100000000", 100.0));
    let trickle = ["lines=100 sleep=2"; 600].join(" ");
    report.add("… a line every 2 ms", "ms", target, &per_megabyte(&trickle, 0.06));
}

pub fn scale(lab: &Lab, report: &mut Report) {
    let counts = [300, SERVICES];
    let labelled = |[many, few]: [f64; 2]| vec![("stoker", many), ("at 30", few)];
    let starts = interleave(3, |index| start_time(lab, Contender::Stoker, counts[index]));
    let starts = labelled(starts.map(|samples| median(&samples)));
    report.add("300 services: start", "ms", Target::Times(LINEAR, "at 30"), &starts);

    let mut rigs = counts.map(|count| Rig::running(lab, Contender::Stoker, count, LIKE_THE_PEERS));
    settle();
    let dirty = labelled(rigs.each_ref().map(|rig| procfs::dirty_kib(&rig.processes())));
    report.add("… private dirty memory", "KiB", Target::Times(LINEAR, "at 30"), &dirty);

    let commands = interleave(300, |index| {
        let began = procfs::cpu_ms(&[rigs[index].root()]);
        let sent = rigs[index].stoker(&["kill", "s0", "--signal", "SIGCONT"]).status();
        assert!(sent.expect("run stoker").success(), "kill failed");
        sleep(Duration::from_millis(1));
        (procfs::cpu_ms(&[rigs[index].root()]) - began) * 1e3
    });
    let commands = labelled(commands.map(|samples| median(&samples)));
    report.add("… CPU for one command", "µs", Target::Times(CONSTANT, "at 30"), &commands);
    let restarts = labelled(restart_times(&mut rigs));
    report.add("… SIGKILL to the new process", "ms", Target::Times(CONSTANT, "at 30"), &restarts);
}
