//! The whole cost of the `docker` preset on the emulated Pi Zero, beside a bare script.

use super::board::{Readings, armv6_binary, read, run};
use crate::Lab;
use crate::report::{Figures, Report, Target, median};

/// As `tests/bench/data-root` makes them.
const LAYERS_PER_CONTAINER: u32 = 4;

pub fn small(_: &Lab, report: &mut Report) {
    measure(report, 1, "one container");
}

pub fn large(_: &Lab, report: &mut Report) {
    measure(report, 50, "200 layers, 50 containers");
}

pub fn app(_: &Lab, report: &mut Report) {
    let packages = ["--package", "netcat-openbsd", "--package", "docker-compose"];
    let overlays = ["--overlay", "tests/bench/guest/common", "--overlay", "tests/bench/guest/app"];
    let rest = ["--deadline", "3600", "--stoker", &armv6_binary(), "tests/bench/guest/app.sh"];
    let readings = read("board/run", &[&packages[..], &overlays, &rest].concat());
    assert_eq!(readings["healthy"], 20.0, "healthy containers");
    let own = |name: &str| -> Figures { vec![("stoker", readings[name])] };
    let shown = series(&readings, "shown.").map(|(_, seconds)| seconds).fold(0.0, f64::max);
    report.add("Idle app, 20 containers: CPU", "%", Target::AtMost(0.2), &own("cpu"));
    report.add("… private dirty memory", "KiB", Target::AtMost(256.0), &own("dirty"));
    report.add("… anonymous memory at rest", "KiB", Target::None, &own("rest"));
    report.add("… written in 3 minutes", "B", Target::AtMost(0.0), &own("written"));
    report.add(
        "… SIGKILL of a container to `status`",
        "s",
        Target::AtMost(2.0),
        &vec![("stoker", shown)],
    );
}

fn boot_with(options: &[&str], containers: u32) -> Readings {
    let data_root = run("tests/bench/data-root", &[&containers.to_string()]);
    let common = ["--deadline", "1800", "--package", "netcat-openbsd"];
    let overlays = ["--overlay", "tests/bench/guest/common", "--overlay", data_root.trim_end()];
    let script = ["tests/bench/guest/preset.sh"];
    let readings = read("board/run", &[&common, &overlays, options, &script].concat());
    assert_eq!(readings["containers"], f64::from(containers), "containers in the engine");
    assert_eq!(readings["layers"], f64::from(containers * LAYERS_PER_CONTAINER), "layers");
    readings
}

/// Returns the readings whose names begin with `prefix`, by the rest of their names.
fn series<'a>(readings: &'a Readings, prefix: &'a str) -> impl Iterator<Item = (&'a str, f64)> {
    readings.iter().filter_map(move |(name, value)| Some((name.strip_prefix(prefix)?, *value)))
}

fn restart(readings: &Readings) -> f64 {
    median(&series(readings, "restart.").map(|(_, seconds)| seconds).collect::<Vec<_>>())
}

fn measure(report: &mut Report, containers: u32, label: &str) {
    let stoker = boot_with(&["--stoker", &armv6_binary()], containers);
    let shell =
        boot_with(&["--stoker", "none", "--overlay", "tests/bench/guest/shell"], containers);
    assert!(stoker["residents"] > 0.0, "stoker was not found");
    assert!(stoker["forks"] > 0.0, "the trace shows no health check");
    for (program, times) in series(&stoker, "ran.") {
        eprint!("{program} ran {times} times, ");
    }

    let own = |name: &str| -> Figures { vec![("stoker", stoker[name])] };
    let memory = vec![("stoker", stoker["peak"]), ("at rest", stoker["rest"])];
    let restarts = vec![("stoker", restart(&stoker)), ("shell", restart(&shell))];
    let boots = vec![("stoker", stoker["ready"]), ("shell", shell["ready"])];
    let none = Target::AtMost(0.0);
    report.add(&format!("Idle preset, {label}: CPU"), "%", Target::AtMost(0.2), &own("cpu"));
    report.add("… peak anonymous memory", "KiB", Target::None, &memory);
    report.add("… written in 3 minutes", "B", none, &own("written"));
    report.add("… written to the card, by the engine too", "B", Target::None, &own("card"));
    report.add("… shells and other programs started", "", none, &own("programs"));
    report.add("… SIGKILL of dockerd to its answer", "s", Target::Times(1.05, "shell"), &restarts);
    report.add("… boot to engine ready", "s", Target::Times(1.03, "shell"), &boots);
}
