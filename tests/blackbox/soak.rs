//! SIGKILL of stoker at random moments, with timers, forking daemons and trials under way.
//!
//! CI runs a short one. `STOKER_SOAK_KILLS=100000` makes it a soak, and `STOKER_SOAK_SEED` another.

use std::time::Duration;

use crate::fixtures::*;

/// Then all must come to rest, and the next lot gets a new sandbox.
const KILLS_PER_SANDBOX: u64 = 500;
/// Most of the time goes to waiting for the moment to kill.
const THREADS: u64 = 4;
const AT_ONCE: &str = "backoff = { min = '1ms', max = '1ms', reset = '30ms' }";
/// An adopted service counts as ready, so a poisoned one must be watched for longer than it lasts.
const WATCHED: &str = "backoff = { min = '1ms', max = '1ms', reset = '1s' }";
const FORK: &str = "ready = 'fork'";

fn number_from(variable: &str) -> Option<u64> {
    std::env::var(variable).ok().map(|text| text.parse().expect("a number"))
}

fn busy_system() -> Sandbox {
    let pid_file = |name| format!("main_pid_file = '~/{name}.pid'");
    start(&[
        "[settings.fleet]\napply = 'restart'\nkeys.name = { type = 'string', env = 'FLEET' }",
        &service("daemon", "fork setsid lock pid=daemon.pid", &[FORK, &pid_file("daemon")]),
        &service(
            "brief",
            "fork setsid lock pid=brief.pid sleep=60 require=calm",
            &[FORK, &pid_file("brief"), AT_ONCE],
        ),
        &service("agent", "lock reject=poison ready", &["settings = ['fleet']", WATCHED]),
        &step("tick", "lock sleep=5", &["schedule = { every = '100ms', jitter = '20ms' }"]),
    ])
}

fn is_on_trial(s: &Sandbox) -> bool {
    s.exists("state/settings.json") && !s.read_json("state/settings.json")["previous"].is_null()
}

/// Returns how many changes of settings were begun.
fn storm(seed: u64, kills: u64) -> u64 {
    let mut random = fastrand::Rng::with_seed(seed);
    let s = busy_system();
    s.wait_state("agent", "ready");
    let daemon = s.wait_trace("daemon", "idle", 1);
    let (mut changes, mut client) = (0, None::<Process>);
    for _ in 0..kills {
        let is_free = client.as_ref().is_none_or(|client| client.exit_code().is_some());
        let has_rested =
            || s.try_status().is_some_and(|status| status["services"]["agent"]["state"] == "ready");
        if is_free && !is_on_trial(&s) && has_rested() {
            changes += 1;
            let name = if random.bool() { "poison" } else { "sound" };
            client = Some(s.background(&format!("set fleet.name={name}{changes}")));
        }
        // This chooses the moment; nothing depends on its length.
        std::thread::sleep(Duration::from_micros(random.u64(..40_000)));
        assert_eq!(s.end_stoker(SIGKILL), 128 + 9, "seed {seed}: stoker had exited by itself");
        // A quarter die in their own start-up.
        if random.u8(..4) == 0 {
            s.run_without_waiting()
        } else {
            s.run()
        };
    }
    client.map(|client| client.wait());
    s.touch("calm");
    until("the end of the trial", || !is_on_trial(&s));
    s.wait_system("ok");
    assert_lacks(s.ok("get fleet.name"), "poison");
    s.wait_trace("tick", "exit 0", s.count("tick", "exit 0") + 1);
    s.ok("stop tick");
    s.wait_job("daemon", "its first daemon", |job| {
        job["pid"] == daemon.as_raw() && job["starts"] == 1
    });
    // stoker, and one for each service.
    until("only the processes that status knows", || s.processes().len() == 4);
    assert_eq!(s.order("duplicate"), [""; 0], "seed {seed}");
    changes
}

#[test]
fn kills_disturb_no_timer_daemon_or_trial() {
    let first = number_from("STOKER_SOAK_SEED").unwrap_or(1);
    let Some(kills) = number_from("STOKER_SOAK_KILLS") else {
        storm(first, if programs::is_emulated() { 10 } else { 100 });
        return;
    };
    std::thread::scope(|scope| {
        for thread in 0..THREADS {
            scope.spawn(move || {
                for lot in
                    (0..kills.div_ceil(KILLS_PER_SANDBOX)).filter(|lot| lot % THREADS == thread)
                {
                    let changes = storm(first + lot, KILLS_PER_SANDBOX);
                    println!(
                        "seed {}: {KILLS_PER_SANDBOX} kills, {changes} changes of settings",
                        first + lot
                    );
                }
            });
        }
    });
}
