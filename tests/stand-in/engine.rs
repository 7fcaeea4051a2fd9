//! A stand-in for a container engine, for the tests and the benchmark.
//!
//! The arguments are actions, done in order. After the last one the program stays until it is
//! signalled. A relative FILE is in the folder that the program was started from (that of `argv[0]`).
//!
//! | Action | Does |
//! |---|---|
//! | `ready`, `notify=TEXT` | sends `READY=1`, or TEXT, to `$NOTIFY_SOCKET` |
//! | `repeat=TEXT` | sends TEXT every 10 ms until it hangs, with a count in place of `#` |
//! | `connect` | sends all later messages through one socket that stays connected |
//! | `serve`, `bind=FILE` | answers `GET /_ping` on the `LISTEN_FDS` sockets, or on one of its own |
//! | | from a datagram socket or a FIFO, `serve` traces `got TEXT` |
//! | `watchdog` | sends `WATCHDOG=1`, ten times in each `$WATCHDOG_USEC` |
//! | `hang`, `busy` | stops answering and pinging; `busy` also keeps writing to a file |
//! | `await=FILE`, `require=FILE` | waits until FILE exists; exits 1 unless it does |
//! | `damage=FILE` | if FILE exists, prints it and exits 1 |
//! | `work=FILE` | keeps adding to FILE until it hangs |
//! | `spin` | keeps a processor half busy, with no I/O |
//! | `reject=TEXT` | exits 1 if a variable, or the file given to `read`, holds TEXT |
//! | `say=TEXT`, `warn=TEXT` | prints a line on standard output, or standard error |
//! | `flood=BYTES` | prints that much, in lines of 100 bytes; `flood` alone never ends |
//! | `lines=BYTES` | the same, with a write for each line |
//! | `count=FILE` | prints `line 1`, `line 2`, ... every 2 ms until FILE exists |
//! | `shim` | leaves a child in a session of its own, which holds the same output |
//! | `fork`, `hand-over` | leaves the other actions to a child, and exits 0; `hand-over` first sends `MAINPID=` |
//! | `pid=FILE` | writes its pid |
//! | `truncated` | sends a notify message with more descriptors than anybody has room for |
//! | `setsid` | starts a session of its own |
//! | `lock` | takes a lock named for the job; traces `duplicate` and exits 99 if it is held |
//! | `dump` | traces what it inherited, as JSON |
//! | `read=FILE` | traces the JSON in FILE, now and at each SIGHUP |
//! | `sleep=MS`, `exit=CODE` | |
//! | `as=LABEL` | traces under LABEL, not under `$STOKER_JOB` |
//! | `linger=FILE` | after SIGTERM, stays until FILE exists |
//! | `--` | ends the actions; the rest only shows in `dump` |
//!
//! If a file named `trace` is in that folder, each event is added to it as `LABEL PID EVENT`, and
//! signals are caught and traced: SIGTERM and SIGINT exit 0, and SIGUSR1 is `hang`.
//! Without one, no signal is caught, and no thread is started unless an action needs it.

// Rust's own start-up code ignores SIGPIPE, which would hide what the supervisor passed on.
#![no_main]
#![allow(unsafe_code)]

mod actions;
mod dump;
mod notify;
mod server;
mod signals;

use std::ffi::{CStr, c_char, c_int};
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::time::Duration;
use std::{env, process, thread};

/// What the threads of one run share.
struct Engine {
    args: Vec<String>,
    label: String,
    trace: Option<File>,
    hung: AtomicBool,
}

impl Engine {
    fn new(args: Vec<String>) -> Self {
        let mut engine = Self {
            args,
            label: env::var("STOKER_JOB").unwrap_or_else(|_| "engine".into()),
            trace: None,
            hung: AtomicBool::new(false),
        };
        if let Some(label) = engine.option("as") {
            engine.label = label.into();
        }
        engine.trace = File::options().append(true).open(engine.path("trace")).ok();
        engine
    }

    fn actions(&self) -> impl Iterator<Item = (&str, &str)> {
        let words = self.args.iter().skip(1).take_while(|word| *word != "--");
        words.map(|word| word.split_once('=').unwrap_or((word, "")))
    }

    /// The value of an action that holds from the start, wherever it stands.
    fn option(&self, name: &str) -> Option<&str> {
        self.actions().find_map(|(action, value)| (action == name).then_some(value))
    }

    fn path(&self, name: &str) -> PathBuf {
        Path::new(&self.args[0]).with_file_name("").join(name)
    }

    fn trace(&self, event: &str) {
        if let Some(mut file) = self.trace.as_ref() {
            // One write, so that lines from several processes never mix.
            let line = format!("{} {} {event}\n", self.label, process::id());
            file.write_all(line.as_bytes()).expect("write the trace");
        }
    }

    fn await_file(&self, name: &str) {
        while !self.path(name).exists() {
            thread::sleep(Duration::from_millis(5));
        }
    }

    fn exit(&self, code: i32) -> ! {
        self.trace(&format!("exit {code}"));
        process::exit(code)
    }
}

#[unsafe(no_mangle)]
extern "C" fn main(argc: c_int, argv: *const *const c_char) -> c_int {
    let args: Vec<String> = (0..usize::try_from(argc).unwrap_or(0))
        // SAFETY: the C runtime passes `argc` pointers to NUL-terminated strings.
        .map(|index| unsafe { CStr::from_ptr(*argv.add(index)) })
        .map(|word| word.to_string_lossy().into_owned())
        .collect();
    let inherited = args.iter().any(|word| word == "dump");
    let inherited = inherited.then(|| dump::inherited(&args));

    let engine: &'static Engine = Box::leak(Box::new(Engine::new(args)));
    if engine.trace.is_some() {
        signals::catch(engine);
    }
    engine.trace("start");
    for (index, (action, value)) in engine.actions().enumerate() {
        if matches!(action, "fork" | "hand-over") {
            actions::fork(engine, &engine.args[index + 2..], action == "hand-over");
        }
        actions::perform(engine, action, value, inherited.as_deref());
    }
    engine.trace("idle");
    loop {
        thread::park();
    }
}
