//! Caps, scheduling and the terminal.

use super::job::{Job, accepts, quote};
use super::loaded::{Directive, Unit};
use crate::tools::unit::values::{self, INFINITY, among};

/// Directives, and their key.
const KEYS: [(&str, &str); 11] = [
    ("MemoryMax MemoryLimit", "resources.memory_max"),
    ("MemoryHigh", "resources.memory_high"),
    ("CPUQuota", "resources.cpu_max"),
    ("CPUWeight", "resources.cpu_weight"),
    ("IOWeight", "resources.io_weight"),
    ("TasksMax", "resources.tasks_max"),
    ("CPUSchedulingPolicy", "scheduling.policy"),
    ("CPUSchedulingPriority", "scheduling.priority"),
    ("IOSchedulingClass", "scheduling.io_class"),
    ("IOSchedulingPriority", "scheduling.io_priority"),
    ("CPUAffinity", "scheduling.cpus"),
];
const IO_CLASSES: [&str; 4] = ["none", "realtime", "best-effort", "idle"];
const MOST_PROCESSORS: usize = 1024;

pub fn translate(unit: &Unit, job: &mut Job) {
    for (keys, key) in KEYS {
        let directives = unit.list(keys);
        let Some(&last) = directives.last() else { continue };
        let value = match values::size(&last.value) {
            _ if keys == "CPUAffinity" => processors(&directives),
            Some(number @ 0..4) if keys == "IOSchedulingClass" => {
                quote(IO_CLASSES[usize::try_from(number).unwrap_or(0)])
            }
            Some(INFINITY) => quote("none"),
            Some(number) => number.to_string(),
            None if last.value == "idle" && keys == "CPUWeight" => "1".into(),
            None => quote(&last.value),
        };
        // A priority is valid only beside its policy.
        let policy = if key == "scheduling.priority" { "\nscheduling.policy = \"rr\"" } else { "" };
        let is_idle = !policy.is_empty()
            && unit
                .list("CPUSchedulingPolicy")
                .pop()
                .is_none_or(|set| !among(&set.value, "fifo rr"));
        if value == "\"none\"" || is_idle {
            job.imply(last);
        } else if job.is_engine && key.starts_with("resources") {
            last.lose("dropped: an engine stays uncapped, since its shims share its cgroup");
        } else if accepts(key, &[&value, policy].concat()) {
            job.set(key, value);
        } else {
            last.lose_on(
                &last.value,
                "is dropped, since stoker takes no such value: write a plain number",
            );
        }
    }
    terminal(unit, job);
}

/// `0 2-3` as `[0, 2, 3]`. A list that cannot be read gives what no key takes.
fn processors(directives: &[&Directive]) -> String {
    let mut chosen = [false; MOST_PROCESSORS];
    for word in directives
        .iter()
        .flat_map(|line| line.value.split([' ', ',']))
        .filter(|word| !word.is_empty())
    {
        let (low, high) = word.split_once('-').unwrap_or((word, word));
        let number = |text| values::count(text).and_then(|number| usize::try_from(number).ok());
        match number(low).zip(number(high)).and_then(|(low, high)| chosen.get_mut(low..=high)) {
            Some(range) => range.fill(true),
            None => return "false".into(),
        }
    }
    let numbers: Vec<String> =
        (0..chosen.len()).filter(|&at| chosen[at]).map(|at| at.to_string()).collect();
    format!("[{}]", numbers.join(", "))
}

fn terminal(unit: &Unit, job: &mut Job) {
    let input = unit.directives.iter().rfind(|directive| directive.key == "StandardInput");
    if !input.is_some_and(|input| input.value.starts_with("tty")) {
        return;
    }
    let path = unit.text("TTYPath").map_or("/dev/console".into(), |(_, path)| path);
    let is_virtual = path.strip_prefix("/dev/tty").and_then(values::count).is_some();
    if !job.has("env.TERM") {
        job.set_text("env.TERM", if is_virtual { "linux" } else { "vt220" });
    }
    job.set_text("tty", &path);
    for directive in unit.list("StandardInput StandardOutput StandardError TTYReset TTYVHangup") {
        if directive.key.starts_with("Standard")
            && !directive.value.starts_with("tty")
            && directive.value != "inherit"
        {
            directive.lose("dropped: a job with a `tty` writes all its output there");
        }
    }
}
