//! Waiting on conditions.

use std::thread;
use std::time::{Duration, Instant};

/// Only a failing test waits this long, so it is set for a badly overloaded machine.
pub const DEADLINE: Duration = Duration::from_secs(120);

fn deadline() -> Duration {
    let seconds = std::env::var("STOKER_TEST_DEADLINE").ok();
    seconds.map_or(DEADLINE, |n| Duration::from_secs(n.parse().expect("seconds")))
}

/// Polls until `probe` gives a value.
#[track_caller]
pub fn eventually<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let end = Instant::now() + deadline();
    let mut pause = Duration::from_millis(1);
    loop {
        if let Some(value) = probe() {
            return value;
        }
        assert!(Instant::now() < end, "gave up waiting for {what}");
        thread::sleep(pause);
        pause = (pause * 3 / 2).min(Duration::from_millis(100));
    }
}

/// Polls until `condition` holds.
#[track_caller]
pub fn until(what: &str, mut condition: impl FnMut() -> bool) {
    eventually(what, || condition().then_some(()));
}
