//! Containers, on a mock of the engine's API. The simulation has the decisions, and a board the engine.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixListener;
use std::sync::{Arc, Mutex};

use rstest::rstest;
use serde_json::{Value, json};

use crate::fixtures::*;

const CONFIG: &str = "[containers]\nservice = 'a'";
const HEALTH: &str = "health = [{ http = '/_ping', socket = '~/mock.sock', interval = '1h' }]";

/// Serves one container, and returns the first line of each POST that it has had.
fn mock(s: &Sandbox, container: Value) -> Arc<Mutex<Vec<String>>> {
    let listener = UnixListener::bind(s.path("mock.sock")).unwrap();
    let posts = Arc::new(Mutex::new(Vec::new()));
    let seen = posts.clone();
    std::thread::spawn(move || {
        let mut followers = Vec::new();
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
            let request = head.first().cloned().unwrap_or_default();
            let body = match request.split(['?', ' ']).nth(1) {
                Some("/events") => String::new(),
                Some("/containers/json") => json!([{ "Id": "a".repeat(64) }]).to_string(),
                Some("/info") => json!({ "LoggingDriver": container["Driver"] }).to_string(),
                _ => container.to_string(),
            };
            let _ = write!(stream, "HTTP/1.0 200 OK\r\n\r\n{body}");
            followers.extend(body.is_empty().then_some(stream));
            seen.lock().unwrap().extend(request.starts_with("POST").then_some(request));
        }
    });
    posts
}

fn failed(policy: &str, name: &str, error: &str) -> Value {
    json!({
        "Name": format!("/{name}"),
        "State": { "Status": "exited", "Error": error },
        "HostConfig": { "RestartPolicy": { "Name": policy } },
    })
}

#[test]
fn a_container_that_cannot_start_is_named_and_tried_again() {
    let s = sandbox(&[CONFIG, &service("a", "", &[HEALTH])]);
    let posts = mock(&s, failed("always", "web", "no such device"));
    s.run();
    until("a start", || !posts.lock().unwrap().is_empty());
    assert_eq!(
        posts.lock().unwrap()[0],
        format!("POST /containers/{}/start HTTP/1.0", "a".repeat(64))
    );
    s.stoker("status").exits(3).says("degraded: the container web cannot start: no such device");
    assert_eq!(
        s.stoker("status --json").json()["containers"],
        json!({ "web": { "state": "exited", "health": null, "should_run": true, "app": null, "error": "no such device" } })
    );
    assert_has(s.ok("metrics"), "stoker_container_up{name=\"web\"} 0\n");
    assert_has(s.ok("history"), "the container web cannot start");
}

#[test]
fn a_container_with_no_restart_policy_is_shown_and_no_trouble() {
    let s = sandbox(&[CONFIG, &service("a", "", &[HEALTH])]);
    mock(&s, failed("no", "task", "no such device"));
    s.run();
    assert_eq!(s.stoker("wait --json").exits(0).json()["containers"]["task"]["should_run"], false);
}

#[rstest]
fn names_and_errors_stay_text(#[values("status", "events", "history", "metrics")] line: &str) {
    let s = sandbox(&[CONFIG, &service("a", "", &[HEALTH])]);
    mock(&s, failed("always", "we\"b\nok", "bad \x1b[2J\nok"));
    s.run();
    s.wait_status("the container", |status| status["state"] == "degraded");
    let shown = s.stoker(line).stdout;
    assert_has(&shown, "\"b");
    ["\x1b", "\nok"].iter().for_each(|part| assert_lacks(&shown, part));
}

#[test]
fn an_engine_that_does_not_answer_is_not_ok() {
    let s = start(&[CONFIG, &service("a", "", &[HEALTH])]);
    s.wait_complaint("the containers cannot be watched");
    s.stoker("status").exits(3).says("degraded: the containers cannot be watched: cannot connect");
}

#[test]
fn the_watch_holds_up_no_shutdown() {
    let s = sandbox(&["supervisor.shutdown_timeout = '1h'", CONFIG, &service("a", "", &[HEALTH])]);
    mock(&s, failed("no", "task", ""));
    s.run();
    s.ok("wait");
    s.ok("shutdown");
}

#[test]
fn a_driver_that_needs_systemd_is_named() {
    let s = sandbox(&[CONFIG, &service("a", "", &[HEALTH])]);
    mock(&s, json!({ "Driver": "journald" }));
    s.run();
    s.ok("wait");
    let has_journald = std::path::Path::new("/run/systemd/journal/socket").exists();
    assert_eq!(s.ok("status").contains("LoggingDriver is journald"), !has_journald);
}
