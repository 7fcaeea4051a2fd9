//! The benchmark's driver. `tests/bench/run` builds what it needs, and starts it in the repository.

mod chart;
mod procfs;
mod report;
mod rig;
mod rows;

use report::Report;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::{self, ExitCode};
use std::time::Instant;
use std::{env, fs, panic, thread};

/// The programs under test, and scratch folders for them.
pub struct Lab {
    pub stoker: PathBuf,
    pub engine: PathBuf,
    /// Debian's runit and s6, unpacked.
    pub peers: PathBuf,
    pub tmpfs: PathBuf,
    pub disk: PathBuf,
}

impl Lab {
    fn new(peers: &str) -> Self {
        let repository = env::current_dir().expect("the working directory");
        let name = format!("stoker-bench.{}", process::id());
        let disk = repository.join("target/bench").join(&name);
        let (tmpfs, peers) = (Path::new("/dev/shm").join(name), PathBuf::from(peers));
        for folder in [&disk, &tmpfs] {
            fs::create_dir_all(folder).expect("a scratch folder");
        }
        Self { stoker: disk.join("stoker"), engine: disk.join(procfs::ENGINE), peers, tmpfs, disk }
    }

    /// Puts in place the programs that the rows on the host run.
    fn install(&self) {
        // Where `run` has told s6-svscan to look.
        symlink(self.peers.join("usr/bin/s6-supervise"), self.tmpfs.join("s6-supervise"))
            .expect("a link");
        // Copies, so that a build meanwhile changes nothing. Flushed, since a page that has yet to
        // be written back counts as dirty in the process that maps it.
        let copy = |from: &str, to: &Path| {
            fs::copy(from, to).expect(from);
            fs::File::open(to).and_then(|file| file.sync_all()).expect(from);
        };
        copy("dist/x86_64/stoker", &self.stoker);
        copy("target/release/examples/stand-in", &self.engine);
    }

    /// Ends what was started here. As a subreaper, this process is the ancestor of all of it.
    fn clean_up(&self) {
        while let left @ [_, ..] = &procfs::family(nix::unistd::getpid())[1..] {
            procfs::kill_all(left);
        }
        for folder in [&self.tmpfs, &self.disk] {
            let _ = fs::remove_dir_all(folder);
        }
    }

    fn describe(&self) -> String {
        let read = |path: &Path| fs::read_to_string(path).unwrap_or_default();
        let cpus = read("/proc/cpuinfo".as_ref());
        let model = cpus.lines().find_map(|line| line.strip_prefix("model name\t: "));
        format!(
            "{}, {} cores, Linux {}{}",
            model.unwrap_or("an unknown processor"),
            thread::available_parallelism().map_or(0, usize::from),
            read("/proc/sys/kernel/osrelease".as_ref()).trim(),
            read(&self.peers.join("versions"))
                .lines()
                .flat_map(|peer| ["; ", peer])
                .collect::<String>(),
        )
    }
}

fn measure(lab: &Lab, wanted: &[String], chart: &str) -> bool {
    let mut report = Report::default();
    let mut busy = Vec::new();
    for (name, row) in rows::ALL {
        if wanted.is_empty() || wanted.iter().any(|word| word == name) {
            busy.push(procfs::busy_share());
            let began = Instant::now();
            eprint!("{name}: ");
            row(lab, &mut report);
            eprintln!("{:.0} s", began.elapsed().as_secs_f64());
        }
    }
    println!("{}", report.table());
    println!("{}.", lab.describe());
    println!(
        "Between rows, other work took {:.0}% of the processors (at most {:.0}%).",
        100.0 * report::median(&busy),
        100.0 * busy.iter().copied().fold(0.0, f64::max)
    );
    if !report.panels.is_empty() {
        fs::write(chart, chart::draw(&report.panels)).expect(chart);
        eprintln!("The chart is in {chart}");
    }
    report.all_met()
}

fn main() -> ExitCode {
    let args: Vec<String> = env::args().skip(1).collect();
    let [peers, chart, wanted @ ..] = &args[..] else {
        eprintln!("This is started by tests/bench/run");
        return ExitCode::from(2);
    };
    if let Some(word) = wanted.iter().find(|word| rows::ALL.iter().all(|(name, _)| name != word)) {
        eprintln!("tests/bench/run: unknown row '{word}'; see --help");
        return ExitCode::from(2);
    }
    nix::sys::prctl::set_child_subreaper(true).expect("become a subreaper");
    let lab: &Lab = Box::leak(Box::new(Lab::new(peers)));
    let mut signals =
        signal_hook::iterator::Signals::new([SIGHUP, SIGINT, SIGTERM]).expect("catch signals");
    thread::spawn(move || {
        signals.forever().next();
        lab.clean_up();
        process::exit(130);
    });
    // A panic aborts, so nothing is dropped.
    panic::set_hook(Box::new(|failure| {
        eprintln!("{failure}");
        lab.clean_up();
        process::exit(1);
    }));
    // With a binary for the board, `run` has built nothing for the host.
    if env::var_os(rows::GIVEN_BINARY).is_none() {
        lab.install();
    }
    let all_met = measure(lab, wanted, chart);
    lab.clean_up();
    if all_met { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
