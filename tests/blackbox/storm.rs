//! SIGKILL of stoker at random moments, while it starts services and runs steps.

use std::time::Duration;

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use rstest::rstest;

use crate::fixtures::*;

/// For each of the four cases, which makes 1,000 natively.
fn kills() -> usize {
    if programs::is_emulated() { 20 } else { 250 }
}

const STEPS: usize = 8;
const AT_ONCE: &str = "backoff = { min = '1ms', max = '1ms' }";

/// Jobs that are always at some stage of starting or ending, beside one that must notice nothing.
fn restless_system() -> String {
    let steps: String = (0..STEPS)
        .map(|number| {
            let needs = (number > 0).then(|| format!("needs = ['m{}']", number - 1));
            step(
                &format!("m{number}"),
                &format!("lock require=open{number} sleep=5"),
                &[AT_ONCE, &needs.unwrap_or_default()],
            )
        })
        .collect();
    steps
        + &service("steady", "lock count=calm", &["log_size = '8M'"])
        + &service("brief", "lock serve ready sleep=5 require=calm", &[AT_ONCE, LISTEN])
        + &service(
            "hooked",
            "lock sleep=5 require=calm",
            &[AT_ONCE, &hook("pre_start", "lock sleep=2")],
        )
}

#[rstest]
#[case::seed_1(1, Kernel::Current)]
#[case::seed_2(2, Kernel::Current)]
#[case::seed_3_without_pidfd(3, Kernel::Old)]
#[case::seed_4_without_pidfd(4, Kernel::Old)]
fn kills_leave_no_duplicate_and_no_orphan(#[case] seed: u8, #[case] kernel: Kernel) {
    let mut random = TestRng::from_seed(RngAlgorithm::ChaCha, &[seed; 32]);
    let s = start_on(kernel, &[&restless_system()]);
    let steady = s.ready("steady");

    for round in 0..kills() {
        s.touch(&format!("open{}", round * STEPS / kills()));
        // A quarter die in their own start-up. The rest first get as far as starting a job.
        if !random.next_u32().is_multiple_of(4) {
            let stoker = s.supervisor();
            let before = stoker.output().matches("started").count();
            until("a start", || stoker.output().matches("started").count() > before);
        }
        // This chooses the moment; nothing depends on its length.
        std::thread::sleep(Duration::from_micros(random.next_u64() % 15_000));
        assert_eq!(s.end_stoker(SIGKILL), 128 + 9, "stoker had exited by itself");
        s.run_without_waiting();
    }

    s.touch("calm");
    s.wait_system("ok");
    assert_undisturbed(&s, "steady", steady);
    assert_counted_without_a_gap(&s.wait_log("steady", "lines in all\n"));
    until("only the processes that status knows", || {
        let status = s.status();
        let services = status["services"].as_object().unwrap().values();
        let mut known: Vec<_> = services.chain([&status]).map(|job| job["pid"].as_i64()).collect();
        let mut found: Vec<_> =
            s.processes().iter().map(|stat| Some(stat.pid.as_raw().into())).collect();
        known.sort_unstable();
        found.sort_unstable();
        known == found
    });
    assert_eq!(s.order("duplicate"), [""; 0]);
    let finished: Vec<_> =
        s.order("exit 0").into_iter().filter(|label| label.starts_with('m')).collect();
    assert_eq!(finished, (0..STEPS).map(|number| format!("m{number}")).collect::<Vec<_>>());
    let brief = s.ready("brief");
    assert_eq!(s.send_ping("api.sock").answered_by(), brief);
}
