//! Traces signals and acts on them.

use std::sync::atomic::Ordering::Relaxed;
use std::thread;

use nix::sys::signal::SigSet;
use nix::sys::signal::Signal::{SIGHUP, SIGINT, SIGTERM, SIGUSR1};

use crate::{Engine, actions};

/// Call before any other thread starts: they inherit the mask.
pub fn catch(engine: &'static Engine) {
    let caught = SigSet::from_iter([SIGHUP, SIGINT, SIGTERM, SIGUSR1]);
    caught.thread_block().expect("block signals");
    thread::spawn(move || {
        while let Ok(signal) = caught.wait() {
            engine.trace(signal.as_str());
            match (signal, engine.option("linger")) {
                (SIGHUP, _) => actions::read(engine),
                (SIGUSR1, _) => engine.hung.store(true, Relaxed),
                (_, None) => engine.exit(0),
                (_, Some(file)) => drop(thread::spawn(move || {
                    engine.await_file(file);
                    engine.exit(0)
                })),
            }
        }
    });
}
