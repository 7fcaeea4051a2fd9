//! The emulated Pi Zero, with the real engine.

use crate::Lab;
use crate::report::{Figures, Report, Target, interleave, median};
use std::collections::BTreeMap;
use std::process::{Command, Stdio};

/// Of stoker and of the shell script, which must be told apart by 3%. The others boot once.
const BOOTS: usize = 2;

/// What a script on the board prints.
pub type Readings = BTreeMap<String, f64>;

pub fn run(program: &str, arguments: &[&str]) -> String {
    let mut command = Command::new(program);
    let output = command.args(arguments).stderr(Stdio::piped()).output().expect(program);
    let [said, complaints] =
        [&output.stdout, &output.stderr].map(|text| String::from_utf8_lossy(text));
    assert!(output.status.success(), "{program} {arguments:?} failed:\n{said}{complaints}");
    said.into()
}

pub fn read(program: &str, arguments: &[&str]) -> Readings {
    let reading = |line: &str| {
        let (name, number) = line.split_once('=')?;
        Some((name.into(), number.parse().ok()?))
    };
    run(program, arguments).lines().filter_map(reading).collect()
}

/// Returns the path of the binary that was given with `--stoker`, or else builds one.
pub fn armv6_binary() -> String {
    std::env::var(super::GIVEN_BINARY).unwrap_or_else(|_| {
        run("cross/build", &["armv6"]);
        "dist/armv6/stoker".into()
    })
}

fn boot_with(contender: &str, binary: &str) -> Readings {
    let overlay = format!("tests/bench/guest/{contender}");
    let mut arguments = vec!["--deadline", "400", "--overlay", "tests/bench/guest/common"];
    match contender {
        "stoker" => arguments.extend(["--stoker", binary]),
        _ => arguments.extend(["--stoker", "none", "--overlay", &overlay]),
    }
    match contender {
        "runit" => arguments.extend(["--package", "runit"]),
        "systemd" => {
            arguments.extend(["--package", "systemd", "--append", "init=/lib/systemd/systemd"])
        }
        _ => {}
    }
    arguments.push("tests/bench/guest/measure.sh");
    let readings = read("board/run", &arguments);
    eprint!("{contender} {:.1} s, ", readings["ready"]);
    readings
}

pub fn boot(_: &Lab, report: &mut Report) {
    let binary = armv6_binary();
    let [stoker, shell] = interleave(BOOTS, |index| boot_with(["stoker", "shell"][index], &binary));
    let [runit, systemd] = ["runit", "systemd"].map(|peer| vec![boot_with(peer, &binary)]);
    let all = [("stoker", stoker), ("runit", runit), ("systemd", systemd), ("shell", shell)];
    let figures = |name: &str, contenders: usize| -> Figures {
        let of =
            |boots: &[Readings]| median(&boots.iter().map(|boot| boot[name]).collect::<Vec<_>>());
        all[..contenders].iter().map(|(contender, boots)| (*contender, of(boots))).collect()
    };
    let (ready, dirty) = (figures("ready", 4), figures("dirty", 3));
    assert!(dirty.iter().all(|(_, kib)| *kib > 0.0), "a supervisor was not found: {dirty:?}");
    report.feature(
        "Boot to engine ready, emulated Pi Zero",
        "s",
        Target::Times(1.03, "shell"),
        &ready,
    );
    report.feature("Private dirty memory, emulated Pi Zero", "KiB", Target::AtMost(256.0), &dirty);
    report.add("… anonymous memory", "KiB", Target::None, &figures("anonymous", 3));
    report.add("… of the supervisor alone", "KiB", Target::AtMost(128.0), &figures("alone", 1));
    report.add("… PSS", "KiB", Target::None, &figures("pss", 3));
    report.add("… logs and state on tmpfs", "KiB", Target::None, &figures("tmpfs", 3));
}

pub fn image(_: &Lab, report: &mut Report) {
    let readings = read("tests/image/run", &["--bench"]);
    let figures = |name: &str| -> Figures {
        ["stoker", "systemd"].map(|init| (init, readings[&format!("{init}.{name}")])).into()
    };
    let times = |limit| Target::Times(limit, "systemd");
    report.feature("Boot of a whole image, emulated Pi Zero", "s", times(1.0), &figures("boot"));
    report.feature("Private dirty memory of its init", "KiB", times(0.1), &figures("dirty"));
    report.add("… PSS", "KiB", Target::None, &figures("pss"));
}

pub fn size(_: &Lab, report: &mut Report) {
    for (label, target, budget) in [
        ("Stripped static ARMv6 binary", "armv6", 1152.0),
        ("… without the optional features", "armv6-minimal", 704.0),
    ] {
        run("cross/build", &[target]);
        let binary = format!("dist/{target}/stoker");
        let kib = std::fs::metadata(&binary).expect(&binary).len().div_ceil(1024) as f64;
        report.add(label, "KiB", Target::AtMost(budget), &vec![("stoker", kib)]);
    }
}

/// What each of the default features adds to the minimal ARMv6 binary.
pub fn features(_: &Lab, report: &mut Report) {
    let kib = |binary: &str| std::fs::metadata(binary).expect(binary).len() as f64 / 1024.0;
    let manifest = std::fs::read_to_string("Cargo.toml").expect("Cargo.toml");
    let list = manifest.lines().find(|line| line.starts_with("default = ")).expect("the features");
    run("cross/build", &["armv6-minimal"]);
    for feature in list.split('"').skip(1).step_by(2) {
        run("cross/build", &["--with", feature, "armv6-minimal"]);
        let with = kib(&format!("dist/armv6-minimal+{feature}/stoker"));
        let added = vec![("stoker", (with - kib("dist/armv6-minimal/stoker")).round())];
        report.add(&format!("The feature `{feature}` adds"), "KiB", Target::None, &added);
    }
}
