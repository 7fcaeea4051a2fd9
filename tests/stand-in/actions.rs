//! What each argument does. The table is in `engine.rs`.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};
use std::{env, thread};

use nix::fcntl::{Flock, FlockArg};

use crate::notify::{self, notify};
use crate::{Engine, server};

pub fn perform(engine: &'static Engine, action: &str, value: &str, inherited: Option<&str>) {
    match action {
        "as" | "linger" => {}
        "ready" => {
            engine.trace("ready");
            notify("READY=1");
        }
        "notify" => notify(value),
        "repeat" => repeat(engine, value.into()),
        "connect" => notify::connect(),
        "truncated" => notify::with_descriptors(),
        "serve" => server::serve_inherited(engine),
        "bind" => server::bind(engine, value),
        "watchdog" => ping_watchdog(engine),
        "hang" => engine.hung.store(true, Relaxed),
        "busy" => become_busy(engine),
        "await" => {
            engine.trace(&format!("await {value}"));
            engine.await_file(value);
        }
        "require" if engine.path(value).exists() => {}
        "require" => fail(engine, &format!("cannot find {value}")),
        "damage" => {
            if let Ok(text) = fs::read_to_string(engine.path(value)) {
                fail(engine, &text)
            }
        }
        "work" => work(engine, value),
        "spin" => spin(engine),
        "pid" => fs::write(engine.path(value), format!("{}\n", std::process::id())).expect("write"),
        "reject" => reject(engine, value),
        "say" => println!("{value}"),
        "warn" => eprintln!("{value}"),
        "flood" => flood(value.parse().unwrap_or(u64::MAX), 40),
        "lines" => flood(value.parse().expect("a number of bytes"), 1),
        "count" => count(engine, value),
        "shim" => leave_shim(engine),
        "setsid" => drop(nix::unistd::setsid()),
        "lock" => lock(engine),
        "dump" => engine.trace(&format!("dump {}", inherited.unwrap_or_default())),
        "read" => read(engine),
        "sleep" => thread::sleep(Duration::from_millis(value.parse().expect("milliseconds"))),
        "exit" => engine.exit(value.parse().expect("an exit code")),
        _ => fail(engine, &format!("unknown action {action}")),
    }
}

fn fail(engine: &Engine, cause: &str) -> ! {
    eprintln!("{}: {cause}", engine.label);
    engine.exit(1)
}

fn ping_watchdog(engine: &'static Engine) {
    let Some(period) = env::var("WATCHDOG_USEC").ok().and_then(|n| n.parse().ok()) else {
        fail(engine, "WATCHDOG_USEC is not set");
    };
    thread::spawn(move || {
        while !engine.hung.load(Relaxed) {
            notify("WATCHDOG=1");
            engine.trace("watchdog");
            thread::sleep(Duration::from_micros(period) / 10);
        }
    });
}

fn become_busy(engine: &'static Engine) {
    let scratch = tempfile::tempfile_in(engine.path(".")).expect("a scratch file");
    engine.hung.store(true, Relaxed);
    thread::spawn(move || {
        loop {
            let _ = scratch.write_all_at(&vec![b'x'; 256 * 1024], 0);
            thread::sleep(Duration::from_millis(10));
        }
    });
}

/// Calls `task` with a count, on a thread of its own, until the engine hangs.
fn keep_doing(engine: &'static Engine, task: impl Fn(u64) + Send + 'static) {
    thread::spawn(move || {
        for count in (1..).take_while(|_| !engine.hung.load(Relaxed)) {
            task(count);
            thread::sleep(Duration::from_millis(10));
        }
    });
}

fn repeat(engine: &'static Engine, text: String) {
    keep_doing(engine, move |count| notify(&text.replace('#', &count.to_string())));
}

fn work(engine: &'static Engine, name: &str) {
    let file = File::create(engine.path(name)).expect("a file to work on");
    // A page counts as written when it is first dirtied, so a slow flush cannot hold this up.
    keep_doing(engine, move |count| drop(file.write_all_at(b"x", count * 4096)));
}

fn spin(engine: &'static Engine) {
    keep_doing(engine, |_| {
        let began = Instant::now();
        while began.elapsed() < Duration::from_millis(10) {}
    });
}

pub fn fork(engine: &Engine, actions: &[String], announce: bool) -> ! {
    let mut command = Command::new(env::current_exe().expect("the program's path"));
    let child = command.arg0(&engine.args[0]).args(actions).spawn().expect("start a child").id();
    if announce {
        notify(&format!("MAINPID={child}"));
    }
    engine.exit(0)
}

fn settings_file(engine: &Engine) -> Option<String> {
    fs::read_to_string(engine.path(engine.option("read")?)).ok()
}

pub fn read(engine: &Engine) {
    if let Some(text) = settings_file(engine) {
        engine.trace(&format!("read {}", text.replace('\n', " ")));
    }
}

fn reject(engine: &Engine, text: &str) {
    let values = env::vars().map(|(_, value)| value);
    if let Some(value) = (values.chain(settings_file(engine))).find(|value| value.contains(text)) {
        fail(engine, &format!("cannot work with {value}"));
    }
}

fn flood(bytes: u64, lines_per_write: usize) {
    let line = format!("{:.<99}\n", "level=info msg=flood ");
    let block = line.repeat(lines_per_write);
    let mut left = bytes;
    while left > 0 {
        let size = usize::try_from(left).map_or(block.len(), |left| left.min(block.len()));
        let part = &block.as_bytes()[..size];
        io::stdout().write_all(part).expect("write the log");
        left -= size as u64;
    }
}

fn count(engine: &Engine, until: &str) {
    let mut number = 0;
    while !engine.path(until).exists() {
        number += 1;
        println!("line {number}");
        if number % 10 == 0 {
            engine.trace("ten-lines");
        }
        thread::sleep(Duration::from_millis(2));
    }
    println!("{number} lines in all");
}

#[expect(clippy::zombie_processes, reason = "a shim outlives its parent")]
fn leave_shim(engine: &Engine) {
    Command::new(env::current_exe().expect("the program's path"))
        .arg0(&engine.args[0])
        .args(["as=shim", "setsid"])
        .spawn()
        .expect("start a shim");
}

fn lock(engine: &Engine) {
    let file = File::create(engine.path(&format!("{}.lock", engine.label))).expect("a lock file");
    match Flock::lock(file, FlockArg::LockExclusiveNonblock) {
        Ok(held) => std::mem::forget(held),
        Err(_) => {
            engine.trace("duplicate");
            engine.exit(99);
        }
    }
}
