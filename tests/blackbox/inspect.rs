//! The page of `status NAME`, usage, `metrics`, `report` and `journalctl`.

use rstest::rstest;
use serde_json::Value;

use crate::device::*;
use crate::fixtures::*;

#[test]
fn the_page_tells_all_about_a_job() {
    let health = "health = [{ command = ['test', 'a b'], interval = '1h' }]";
    let s = start(&[&service("a", "say=hello ready", &[health]), &service("b", "", &[])]);
    s.write("etc/60-more.toml", "service.a.description = 'The engine'");
    s.write("etc/70-other.toml", "service.b.description = 'Another'");
    s.ok("reload-config");
    let pid = kill_and_await(&s, "a");
    let page = s.stoker("status a").stdout;
    let process = format!("processes:  {pid} ");
    let parts = [
        "a: The engine",
        "ready for ",
        "engine say=hello ready",
        "50-test.toml",
        "60-more.toml",
        "every 1h: test 'a b'",
        " MiB, CPU ",
        &process,
        "Z was killed by SIGKILL",
        "Z hello\n",
    ];
    parts.iter().for_each(|part| assert_has(&page, part));
    assert_lacks(&page, "70-other.toml");
    assert_lacks(s.stoker("status a -n 0").stdout, "last lines");
}

#[test]
fn the_page_of_a_scheduled_step_has_its_next_run() {
    let s = start(&[&step("m", "", &["schedule = { every = '3h', first = '150m' }"])]);
    s.wait_reason_code("m", "scheduled");
    s.stoker("status m").says("next run:   in 2h ");
}

#[test]
fn usage_counts_children_and_orphans_but_no_other_job() {
    skip_if!(programs::is_emulated(), "under qemu-user, orphans do not pass to stoker");
    let script = "i=0; while [ $i -lt 100000 ]; do i=$((i+1)); done; (setsid ~/engine as=orphan &); ~/engine as=child";
    let s = start(&[
        &format!("[service.a]\ncommand = ['sh', '-c', '{script}; exit']"),
        &service("b", "", &[]),
        &service("off", "", &["autostart = false"]),
    ]);
    s.wait_trace("orphan", "idle", 1);
    s.wait_trace("child", "idle", 1);
    s.ready("b");
    let (a, b) = (s.job("a"), s.job("b"));
    assert_eq!(a["tasks"].as_u64(), b["tasks"].as_u64().map(|each| 2 * each + 1));
    assert!(
        a["cpu_ms"].as_u64() >= Some(20) && a["memory_bytes"].as_u64() > b["memory_bytes"].as_u64()
    );
    let resident = procfs::status_number(s.pid("b"), "VmRSS") << 10;
    assert!((resident / 2..resident * 2).contains(&b["memory_bytes"].as_u64().unwrap()));
    assert_eq!(s.job("off")["memory_bytes"], Value::Null);
}

#[test]
fn metrics_are_valid_for_any_name() {
    let s = start(&[
        &plain(),
        &service(r"'x\x2d@a:b'", "", &["autostart = false"]),
        &step("m", "", &[]),
    ]);
    s.ok("wait");
    kill_and_await(&s, "a");
    let text = s.ok("metrics");
    let samples = [
        "up 1",
        r#"job_up{name="a"} 1"#,
        r#"job_up{name="m"} 1"#,
        r#"job_up{name="x\\x2d@a:b"} 0"#,
        r#"job_restarts_total{name="a"} 1"#,
        r#"job_state{name="m",state="done"} 1"#,
    ];
    samples.iter().for_each(|sample| assert_has(&text, &format!("\nstoker_{sample}\n")));
    s.write("stoker.prom", &text);
    s.end_stoker(SIGKILL);
    assert!(s.stoker("metrics").exits(4).stdout.ends_with("\nstoker_up 0\n"));
    let lint = s.execute(&["sh", "-c", "promtool check metrics <stoker.prom"]);
    skip_if!(lint.code == Some(127), "promtool is not installed");
    assert_eq!(lint.exits(0).text(), "");
}

#[rstest]
fn a_report_has_every_part_and_no_secret(#[values(true, false)] runs: bool) {
    let s = device_with("say=proxy:${HTTP_PROXY}");
    s.write("agent.env", "DB_PASSWORD=letmein\nSITE=harbour\n");
    s.write(
        "etc/60-agent.toml",
        "[service.agent]\nenv.API_TOKEN = 'tok-4711'\nenv.MODE = 'careful'\nenv_files = ['~/agent.env']\n\
         command = ['sh', '-c', 'echo $SITE $DB_PASSWORD; echo $API_TOKEN $2 ftp://me:sesame@host/; exit 9', 'sh', '--password', 'swordfish']\n\
         backoff = { min = '1h', max = '1h' }",
    );
    s.run();
    s.ok("set proxy.http=http://user:hunter2@proxy");
    s.wait_state("agent", "backoff");
    if !runs {
        s.end_stoker(SIGINT);
    }
    let report = s.ok("report");
    for title in ["status", "doctor", "configuration", "history", "events", "logs of engine"] {
        assert_has(&report, &format!("\n===== {title} =====\n"));
    }
    for part in [
        "code 9",
        "\"MODE\": \"careful\"",
        "Z proxy:********",
        "Z harbour ********",
        "Z ******** ******** ftp://me:********@host/",
    ] {
        assert_has(&report, part);
    }
    ["hunter2", "tok-4711", "swordfish", "sesame", "letmein"]
        .iter()
        .for_each(|secret| assert_lacks(&report, secret));
}

fn journal() -> Sandbox {
    let mut s = start(&[
        &service("a", "say=one say=two ready await=go say=three", &[]),
        &service("b", "say=other ready", &[]),
    ]);
    s.ok("wait");
    std::os::unix::fs::symlink(programs::binary(), s.path("journalctl")).unwrap();
    s.launch.binary = Some(s.path("journalctl"));
    s
}

#[test]
fn journalctl_shows_a_unit_with_its_events() {
    let s = journal();
    let cat = s.ok("-u a.service -o cat --no-pager -b -xe");
    assert!(
        cat.contains("a: started") && cat.contains("one\ntwo\n") && !cat.contains("other"),
        "{cat}"
    );
    let short = s.ok("-u a -u b --since -1h --no-hostname");
    assert!(short.lines().any(|line| line[15..] == *" b: other"), "{short}");
    assert_eq!(s.ok("-n 3").lines().count(), 3);
    assert_eq!(
        s.ok("-r -o cat").lines().rev().collect::<Vec<_>>(),
        s.ok("-o cat").lines().collect::<Vec<_>>()
    );
    let entries = crate::times::entries(&s, "--unit=b -ojson");
    let entry = entries.iter().find(|entry| entry["MESSAGE"] == "other").unwrap();
    assert_eq!(entry["_SYSTEMD_UNIT"], "b.service");
    let micros: u64 = entry["__REALTIME_TIMESTAMP"].as_str().unwrap().parse().unwrap();
    assert!(crate::times::now() - micros / 1_000_000 < 600);
    assert_eq!(s.ok("-u absent"), "-- No entries --\n");
    s.stoker("-b -1").exits(1).says("nothing was kept");
    s.stoker("-k").exits(1).says("Unknown option -k");
    s.stoker("-o export").exits(1).says("export");
}

#[test]
fn journalctl_follows() {
    let s = journal();
    let follow = s.background("-fu a");
    follow.wait_output("a: two\n");
    s.touch("go");
    follow.wait_output("a: three\n");
}
