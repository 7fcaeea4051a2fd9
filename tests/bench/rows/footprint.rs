//! What a supervisor costs while nothing happens.

use super::{SERVICES, named};
use crate::report::{Report, Target};
use crate::rig::{Contender, Rig, settle};
use crate::{Lab, procfs};
use std::thread::sleep;
use std::time::Duration;

const IDLE: Duration = Duration::from_secs(12);
/// The allocator keeps or returns a page or two. The least leak in a reload would take four.
const NO_GROWTH: f64 = 1.05;

pub fn memory(lab: &Lab, report: &mut Report) {
    let rigs = Contender::ALL.map(|contender| Rig::running(lab, contender, SERVICES, ""));
    let of = |measure: &dyn Fn(&Rig) -> f64| named(rigs.each_ref().map(measure));
    let dirty = of(&|rig| procfs::dirty_kib(&rig.processes()));
    let pss = of(&|rig| procfs::total(&rig.processes(), "smaps_rollup", "Pss:"));
    report.feature("Private dirty memory, 30 services", "KiB", Target::AtMost(280.0), &dirty);
    report.add("… PSS", "KiB", Target::None, &pss);
    report.add("… logs and state on tmpfs", "KiB", Target::None, &of(&|rig| rig.tmpfs_kib()));
}

/// Ten restarts and a reload that changes the configuration, so many times.
fn wear(rig: &mut Rig, rounds: usize) -> f64 {
    for round in 0..rounds {
        for _ in 0..10 {
            rig.kill_oldest();
        }
        rig.configure("20-change", &format!("service.s0.slow_after = '{}m'", 10 + round % 2));
        let reloaded = rig.stoker(&["reload-config"]).status().expect("run stoker");
        assert!(reloaded.success(), "reload-config failed");
    }
    settle();
    // Without a helper that may be writing the history.
    procfs::dirty_kib(&[rig.root()])
}

pub fn growth(lab: &Lab, report: &mut Report) {
    let keys = "backoff = { min = '1ms', max = '1ms', reset = 0 }";
    let mut rig = Rig::running(lab, Contender::Stoker, SERVICES, keys);
    let fresh = procfs::dirty_kib(&rig.processes());
    let warm = wear(&mut rig, 100);
    let worn = wear(&mut rig, 1000);
    let figures = vec![("stoker", worn), ("before", warm), ("at the start", fresh)];
    let measure = "After 10,000 restarts and 1,000 reloads";
    report.add(measure, "KiB", Target::Times(NO_GROWTH, "before"), &figures);
}

pub fn idle(lab: &Lab, report: &mut Report) {
    let rigs = Contender::ALL.map(|contender| Rig::running(lab, contender, SERVICES, ""));
    let keys = "health = [{ command = ['true'], interval = '500ms' }]";
    let mut checked = Rig::running(lab, Contender::Stoker, 2, keys);
    // A first start keeps a copy of the configuration, two seconds in.
    settle();
    // This includes the writes of the children that it has reaped.
    let written = |rig: &Rig| procfs::total(&[rig.root()], "io", "write_bytes:");
    let wake_ups = || rigs.each_ref().map(|rig| procfs::wake_ups(&rig.processes()));
    let before = (wake_ups(), written(&rigs[0]) + written(&checked));
    sleep(IDLE);
    let after = (wake_ups(), written(&rigs[0]) + written(&checked));
    let woken = named(std::array::from_fn(|index| after.0[index] - before.0[index]));
    report.add("Wake-ups in 12 idle seconds", "", Target::AtMost(0.0), &woken);
    let bytes = vec![("stoker", after.1 - before.1)];
    report.add("… written to disk, with health checks too", "B", Target::AtMost(0.0), &bytes);

    let quiet = written(&checked);
    checked.kill_oldest();
    let is_counted = (0..20).any(|_| {
        settle();
        written(&checked) > quiet
    });
    assert!(is_counted, "writing the history was not counted: is target/ on a disk?");
}
