//! Cgroup mounts, controllers, and caps above the engine.

use super::{Exam, Level};
use crate::base::text::has_word;
use crate::plan::CgroupChoice;
use crate::sys::cgroup;

const TOP: &str = "/sys/fs/cgroup";

/// Its name on v1, its name on v2 if it has one, how much it matters, and what is lost without it.
const CONTROLLERS: [(&str, &str, Level, &str); 8] = [
    ("devices", "", Level::Problem, "the engine will not start"),
    ("memory", "memory", Level::Problem, "containers get no memory limits"),
    ("pids", "pids", Level::Warning, "containers get no process limits"),
    ("cpu", "cpu", Level::Warning, "containers get no CPU limits"),
    ("cpuset", "cpuset", Level::Warning, "containers cannot be pinned to processors"),
    ("blkio", "io", Level::Warning, "containers get no I/O limits"),
    ("cpuacct", "", Level::Warning, "CPU use is not counted"),
    ("freezer", "", Level::Warning, "containers cannot be paused"),
];

/// A file that holds a cap, the controller that has it on v1, and the value that lifts it.
const CAPS: [(&str, &str, &str); 6] = [
    ("pids.max", "pids", "max"),
    ("memory.max", "", "max"),
    ("memory.high", "", "max"),
    ("cpu.max", "", "max"),
    ("memory.limit_in_bytes", "memory", "-1"),
    ("cpu.cfs_quota_us", "cpu", "-1"),
];
/// On v1, no memory limit reads as a number this large or larger: 2^31 pages on a 32-bit kernel.
const NO_LIMIT: u64 = 1 << 42;

pub fn check(exam: &mut Exam, choice: &CgroupChoice) {
    let top = exam.mounts.iter().rfind(|mount| mount.point == TOP);
    let unified = top.is_some_and(|mount| mount.kind == "cgroup2");
    let read_only = unified && top.is_some_and(|mount| has_word(&mount.options, "ro"));
    if !unified && !exam.mounts.iter().any(|mount| mount.kind == "cgroup") {
        let fix = "add `cgroup2 /sys/fs/cgroup cgroup2 defaults 0 0` to /etc/fstab, and mount it";
        exam.problem(
            "cgroups",
            "no cgroups are mounted at /sys/fs/cgroup, and the engine mounts none",
            fix,
        );
        return;
    }
    if read_only {
        exam.problem(
            "cgroups",
            "/sys/fs/cgroup is read-only",
            "mount -o remount,rw /sys/fs/cgroup",
        );
    }
    controllers(exam, unified);
    exam.otherwise(
        "cgroups",
        if unified { "v2, with its controllers" } else { "v1, with its controllers" },
    );
    caps(exam, unified, choice);
    exam.otherwise("caps", "no cgroup above the engine is capped");
}

/// Where a controller is mounted on v1.
fn hierarchy(exam: &Exam, controller: &str) -> Option<String> {
    let mount = exam
        .mounts
        .iter()
        .find(|mount| mount.kind == "cgroup" && has_word(&mount.options, controller));
    mount.map(|mount| mount.point.clone())
}

fn controllers(exam: &mut Exam, unified: bool) {
    // Not /proc/cgroups: newer kernels leave out of it what only v2 has.
    let available = exam.read("/sys/fs/cgroup/cgroup.controllers");
    let known = exam.read("/proc/cgroups");
    let one_processor = exam.read("/sys/devices/system/cpu/possible") == "0";
    for (old, new, level, loss) in CONTROLLERS {
        let name = if unified { new } else { old };
        let present =
            if unified { has_word(&available, new) } else { hierarchy(exam, old).is_some() };
        if present || name.is_empty() || (name == "cpuset" && one_processor) {
            continue;
        }
        let enabled = known.lines().any(|line| has_word(line, old) && line.ends_with('1'));
        let fix = if enabled && !unified {
            format!("mkdir {TOP}/{name} && mount -t cgroup -o {name} cgroup {TOP}/{name}")
        } else if name == "memory" {
            "add cgroup_enable=memory to the end of the kernel's arguments (on a Raspberry Pi, in \
             cmdline.txt on the boot partition), remove any cgroup_disable=memory, and reboot; \
             newer kernels have it on v2 only"
                .into()
        } else {
            "remove any cgroup_disable= from the kernel's arguments, or build the kernel with it"
                .into()
        };
        exam.add("cgroups", level, &format!("the {name} controller is missing: {loss}"), &fix);
    }
}

fn caps(exam: &mut Exam, unified: bool, choice: &CgroupChoice) {
    let membership = exam.read(&format!("{}/cgroup", exam.process));
    let chosen = match choice {
        CgroupChoice::Path(path) => path,
        CgroupChoice::Auto => "/stoker",
        CgroupChoice::Off => "/",
    };
    for (file, controller, lift) in CAPS {
        let Some(top) = (if unified { Some(TOP.into()) } else { hierarchy(exam, controller) })
        else {
            continue;
        };
        let own = cgroup::group_in(&membership, if unified { "" } else { controller });
        // Containers are in /docker, outside the engine's own group.
        for mut group in [own.unwrap_or("/"), chosen, "/docker"] {
            loop {
                let path = format!("{top}{}/{file}", group.trim_end_matches('/'));
                let value = exam.read(&path);
                let number = value.split(' ').next().and_then(|number| number.parse::<u64>().ok());
                if number.is_some_and(|number| number < NO_LIMIT) {
                    let fix = format!("echo {lift} >{path}, and remove what sets it");
                    exam.problem(
                        "caps",
                        &format!("{path} is {value}, which caps all below it"),
                        &fix,
                    );
                }
                let Some((parent, _)) = group.rsplit_once('/') else { break };
                group = parent;
            }
        }
    }
}
