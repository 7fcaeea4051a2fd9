//! The times on log lines.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use rstest::rstest;
use serde_json::Value;

use crate::fixtures::*;

pub fn now() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs()
}

pub fn entries(s: &Sandbox, line: &str) -> Vec<Value> {
    s.ok(line).lines().map(|line| line.parse().unwrap()).collect()
}

fn number(entry: &Value, key: &str) -> u64 {
    entry[key].as_u64().unwrap_or_else(|| panic!("no {key} in {entry}"))
}

/// `a` says one, `b` two, and `a` three, over a second apart. Also gives the second of `two`.
fn conversation() -> (Sandbox, u64) {
    let s = start(&[
        &service("a", "say=one await=a say=three", &[]),
        &service("b", "await=b say=two", &[]),
    ]);
    let mut began = [0; 2];
    for (index, (said, next)) in [(("a", "one"), "b"), (("b", "two"), "a")].into_iter().enumerate()
    {
        s.wait_log(said.0, said.1);
        began[index] = now() + 2;
        until("the clock to move on", || now() >= began[index]);
        s.touch(next);
    }
    s.wait_log("a", "three");
    (s, began[0])
}

#[test]
fn jobs_are_merged_and_filtered_by_time() {
    let (s, two) = conversation();
    let texts =
        |line: &str| s.ok(line).lines().map(|line| line[21..].to_owned()).collect::<Vec<_>>();
    assert_eq!(texts("logs -t"), ["a | one", "b | two", "a | three"]);
    assert_eq!(texts("logs -t b a -n 2"), ["b | two", "a | three"]);
    assert_eq!(texts("logs -t a"), ["one", "three"]);
    assert_eq!(s.ok("logs b a"), "b | two\na | one\na | three\n");
    assert_eq!(s.ok(&format!("logs --since @{}", two - 1)), "a | three\nb | two\n");
    assert_eq!(s.ok("logs a --since 1h"), "one\nthree\n");
    assert_eq!(s.ok("logs --since 2999-01-01"), "");
    let times: Vec<_> =
        entries(&s, "logs -t --json").iter().map(|entry| number(entry, "time")).collect();
    assert!(
        times[0] < two && (two - 1..times[2]).contains(&times[1]) && times[2] <= now(),
        "{times:?}"
    );
}

#[rstest]
#[case("logs a --since soon", "soon")]
#[case("logs a --boot -2", "-1")]
#[case("events --boot -1 -f", "ended")]
#[case("logs a dokcer", "dokcer")]
#[case("events dokcer", "dokcer")]
fn what_cannot_be_meant_is_refused(#[case] line: &str, #[case] cause: &str) {
    assert_eq!(
        start(&[&service("a", "say=one", &[])]).stoker(line).exits(2).says(cause).stdout,
        ""
    );
}

/// The reader's clock stands for the device's after it has been set.
#[test]
fn what_was_logged_before_the_clock_was_set_gets_its_true_date() {
    skip_if!(
        std::env::var_os("STOKER_BIN").is_some(),
        "a static binary cannot preload libfaketime"
    );
    let mut s = sandbox(&[&service("a", "say=early exit=3", &[NO_RETRY])]);
    s.launch.prefix = vec![
        "env",
        "LD_PRELOAD=/usr/$LIB/faketime/libfaketime.so.1",
        "FAKETIME=@1970-01-03 00:00:00",
        "FAKETIME_DONT_FAKE_MONOTONIC=1",
        "FAKETIME_DISABLE_SHM=1",
    ];
    let began = now();
    s.run();
    skip_if!(s.supervisor().output().contains("LD_PRELOAD"), "libfaketime is not installed");
    s.wait_state("a", "backoff");
    assert_has(s.read("run/events/log.000000000000"), "\"time\":17");
    let exit = eventually("the exit", || s.stoker("history --json").json().get(0).cloned());
    for entry in [entries(&s, "logs a --json"), entries(&s, "events --json"), vec![exit]].concat() {
        assert!((began - 1..=now()).contains(&number(&entry, "time")), "{entry}");
    }
}

#[test]
fn a_line_that_waited_for_a_supervisor_keeps_its_time() {
    let s = start(&[&service("a", "await=go say=meanwhile", &[])]);
    s.wait_trace("a", "await go", 1);
    s.end_stoker(SIGKILL);
    s.touch("go");
    s.wait_trace("a", "idle", 1);
    let said = now();
    until("the clock to move on", || now() >= said + 3);
    s.run();
    s.wait_log("a", "meanwhile");
    assert!(number(&entries(&s, "logs a --json")[0], "time") <= said);
}

#[test]
fn a_line_without_a_stamp_has_no_time() {
    let s = start(&[&service("a", "say=one", &[])]);
    s.wait_log("a", "one");
    s.remove("run/jobs/a/times.000000000000");
    assert_eq!(entries(&s, "logs a --json")[0]["time"], Value::Null);
    assert_eq!(s.ok("logs a -t").split_whitespace().collect::<Vec<_>>(), ["-", "one"]);
}

#[test]
fn stamps_go_with_their_files() {
    let s = start(&[&service("a", "flood=500000 say=last", &["log_size = '16K'"])]);
    s.wait_log("a", "last\n");
    assert_eq!(s.files("run/jobs/a").len(), 4);
    assert!(entries(&s, "logs a --json").iter().all(|entry| entry["time"].is_u64()));
}

#[test]
fn events_take_names() {
    let s = start(&[&plain(), &service("b", "", &[])]);
    s.ok("wait");
    let events = entries(&s, "events a --json");
    assert!(!events.is_empty() && events.iter().all(|event| event["job"] == "a"));
    assert_has(s.ok("events a -n 1"), "a: ready");
}

/// Each line has its number and the date at which it was made, so it was written before the next one's.
#[test]
fn a_storm_of_kills_loses_no_line_and_gives_none_a_wrong_time() {
    let script = "n=0; until test -e ~/calm; do echo $((n+=1)) $(date +%s); sleep 0.0$((n%8)); done; echo $n lines; exec sleep 999";
    let s = start(&[&format!("[service.a]\ncommand = ['sh', '-c', '{script}']")]);
    s.wait_log("a", "1 ");
    let began = now();
    let mut random = fastrand::Rng::with_seed(1);
    // A line waits for its time until a supervisor reads it, which on a busy machine can be long.
    let (mut read_at, mut longest_gap) = (std::time::Instant::now(), Duration::ZERO);
    for round in 1..=if programs::is_emulated() { 50 } else { 1000 } {
        // This chooses the moment; nothing depends on its length.
        std::thread::sleep(Duration::from_micros(random.u64(..30_000)));
        s.end_stoker(SIGKILL);
        s.run_without_waiting();
        if round % 5 == 0 {
            until("an answer", || s.try_status().is_some());
            longest_gap = longest_gap.max(read_at.elapsed());
            read_at = std::time::Instant::now();
        }
    }
    let slack = 1 + (longest_gap + Duration::from_millis(500)).as_secs();
    until("lines from several seconds", || now() > began + 5);
    s.touch("calm");
    s.wait_log("a", " lines\n");
    let mut lines = entries(&s, "logs a --json");
    assert_eq!(lines.pop().unwrap()["line"], format!("{} lines", lines.len()));
    let said = |entry: &Value| -> Vec<u64> {
        entry["line"].as_str().unwrap().split(' ').map(|word| word.parse().unwrap()).collect()
    };
    assert!(
        said(&lines[lines.len() - 1])[1] > said(&lines[0])[1] + 3,
        "too short to show anything"
    );
    for (pair, count) in lines.windows(2).zip(1..) {
        let (own, next) = (said(&pair[0]), said(&pair[1]));
        assert_eq!(own[0], count);
        assert!((own[1] - 1..=next[1] + slack).contains(&number(&pair[0], "time")), "{}", pair[0]);
    }
}
