//! What stoker reports, what the stand-ins saw, and waiting for either.

use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::net::UnixStream;

use serde_json::Value;

use super::{DEADLINE, Output, Pid, Sandbox, eventually, procfs, programs, until};

/// One line of the stand-ins' trace.
#[derive(Debug)]
pub struct Traced {
    pub label: String,
    pub pid: Pid,
    pub event: String,
}

impl Sandbox {
    /// Polling uses the native client: an emulator's start would take most of the suite's time.
    fn probe(&self, args: &[&str]) -> Output {
        self.execute(&[&[programs::NATIVE], args].concat())
    }

    /// The most frequent poll, so it starts no program at all. `None` unless stoker gives a status.
    pub fn try_status(&self) -> Option<Value> {
        let mut stream = UnixStream::connect(self.path("run/control")).ok()?;
        stream.set_read_timeout(Some(DEADLINE)).expect("a timeout");
        stream.write_all(b"[\"status\",\"\",\"\"]\n").ok()?;
        let mut line = String::new();
        BufReader::new(stream).read_line(&mut line).ok()?;
        serde_json::from_str(&line).ok().filter(|answer: &Value| answer["error"].is_null())
    }

    #[track_caller]
    pub fn status(&self) -> Value {
        self.probe(&["status", "--json"]).json()
    }

    /// The status of a service or a step; null if there is none.
    #[track_caller]
    pub fn job(&self, name: &str) -> Value {
        job_in(&self.status(), name).clone()
    }

    /// The pid that status gives for a job.
    #[track_caller]
    pub fn pid(&self, name: &str) -> Pid {
        pid_in(&self.job(name)).unwrap_or_else(|| panic!("{name} has no pid"))
    }

    #[track_caller]
    pub fn wait_status(&self, what: &str, holds: impl Fn(&Value) -> bool) -> Value {
        eventually(what, || self.try_status().filter(&holds))
    }

    #[track_caller]
    pub fn wait_system(&self, state: &str) -> Value {
        self.wait_status(&format!("the system to be {state}"), |status| status["state"] == state)
    }

    /// Waits until the system's `reasons` or `warnings` hold this text.
    #[track_caller]
    pub fn wait_complaint(&self, part: &str) -> Value {
        self.wait_status(&format!("status to complain of {part:?}"), |status| {
            format!("{}{}", status["reasons"], status["warnings"]).contains(part)
        })
    }

    #[track_caller]
    pub fn wait_job(&self, name: &str, what: &str, holds: impl Fn(&Value) -> bool) -> Value {
        let status = self.wait_status(&format!("{name}: {what}"), |all| holds(job_in(all, name)));
        job_in(&status, name).clone()
    }

    #[track_caller]
    pub fn wait_state(&self, name: &str, state: &str) -> Value {
        self.wait_job(name, state, |job| job["state"] == state)
    }

    #[track_caller]
    pub fn wait_reason_code(&self, name: &str, code: &str) -> Value {
        self.wait_job(name, code, |job| job["reason_code"] == code)
    }

    #[track_caller]
    pub fn wait_reason(&self, name: &str, part: &str) -> Value {
        self.wait_job(name, part, |job| {
            job["reason"].as_str().is_some_and(|why| why.contains(part))
        })
    }

    /// Waits until stoker's own clock has seen the job stay this long in one state.
    #[track_caller]
    pub fn wait_age(&self, name: &str, state: &str, milliseconds: u64) -> Value {
        self.wait_job(name, &format!("{state} for {milliseconds} ms"), |job| {
            job["state"] == state && job["for_ms"].as_u64() >= Some(milliseconds)
        })
    }

    /// Waits until a stand-in service is ready, alive and catching signals.
    #[track_caller]
    pub fn ready(&self, name: &str) -> Pid {
        self.ready_after(name, Pid::from_raw(0))
    }

    /// Like [`Sandbox::ready`], for a process other than `old`.
    #[track_caller]
    pub fn ready_after(&self, name: &str, old: Pid) -> Pid {
        let job = self.wait_job(name, "ready", |job| {
            let is_up = |pid| procfs::is_alive(pid) && self.pids(name, "start").contains(&pid);
            job["state"] == "ready" && pid_in(job).is_some_and(|pid| pid != old && is_up(pid))
        });
        pid_in(&job).expect("a pid")
    }

    /// The messages of one kind of event, oldest first.
    pub fn events(&self, job: Option<&str>, kind: &str) -> Vec<String> {
        let lines = self.probe(&["events", "--json"]).stdout;
        (lines.lines())
            .map(|line| serde_json::from_str::<Value>(line).expect("an event"))
            .filter(|event| event["job"].as_str() == job && event["event"] == kind)
            .map(|event| event["message"].as_str().unwrap_or_default().to_owned())
            .collect()
    }

    #[track_caller]
    pub fn wait_event(&self, job: &str, kind: &str) -> String {
        eventually(&format!("{job}: the event {kind}"), || self.events(Some(job), kind).pop())
    }

    /// Waits until a job's log has this text, and gives all of it.
    #[track_caller]
    pub fn wait_log(&self, name: &str, part: &str) -> String {
        eventually(&format!("{part:?} in the log of {name}"), || {
            let log = self.probe(&["logs", name, "-n", "1000000"]).stdout;
            log.contains(part).then_some(log)
        })
    }

    /// What the stand-ins for `reboot` and `poweroff` were called for, as `reboot: REASON`.
    pub fn power(&self) -> Vec<String> {
        let text = self.read("power");
        text.split_inclusive('\n')
            .filter_map(|line| Some(line.strip_suffix('\n')?.into()))
            .collect()
    }

    #[track_caller]
    pub fn wait_power(&self, nth: usize) -> String {
        eventually(&format!("a reboot or a poweroff, {nth} times"), || {
            self.power().into_iter().nth(nth - 1)
        })
    }

    pub fn trace(&self) -> Vec<Traced> {
        let text = self.read("trace");
        (text.split_inclusive('\n'))
            .filter_map(|line| {
                let mut words = line.strip_suffix('\n')?.splitn(3, ' ');
                Some(Traced {
                    label: words.next()?.into(),
                    pid: Pid::from_raw(words.next()?.parse().ok()?),
                    event: words.next()?.into(),
                })
            })
            .collect()
    }

    /// Who traced this event under this label, oldest first.
    pub fn pids(&self, label: &str, event: &str) -> Vec<Pid> {
        let lines = self.trace().into_iter();
        let lines = lines.filter(|line| line.label == label && line.event == event);
        lines.map(|line| line.pid).collect()
    }

    pub fn count(&self, label: &str, event: &str) -> usize {
        self.pids(label, event).len()
    }

    /// The labels that traced this event, oldest first.
    pub fn order(&self, event: &str) -> Vec<String> {
        let lines = self.trace().into_iter().filter(|line| line.event == event);
        lines.map(|line| line.label).collect()
    }

    /// Waits until an event has been traced `nth` times, and gives the pid of that one.
    #[track_caller]
    pub fn wait_trace(&self, label: &str, event: &str, nth: usize) -> Pid {
        eventually(&format!("{label}: {event}, {nth} times"), || {
            self.pids(label, event).get(nth - 1).copied()
        })
    }

    /// The JSON of each `dump` or `read` action under this label, oldest first.
    pub fn reports(&self, label: &str, action: &str) -> Vec<Value> {
        (self.trace().iter())
            .filter(|line| line.label == label)
            .filter_map(|line| line.event.strip_prefix(action)?.strip_prefix(' '))
            .map(|json| serde_json::from_str(json).expect("JSON in the trace"))
            .collect()
    }

    #[track_caller]
    pub fn wait_report(&self, label: &str, action: &str, nth: usize) -> Value {
        eventually(&format!("{label}: {action}, {nth} times"), || {
            self.reports(label, action).into_iter().nth(nth - 1)
        })
    }

    /// What the `nth` process with this label inherited. It must have the action `dump`.
    #[track_caller]
    pub fn dump(&self, label: &str, nth: usize) -> Value {
        self.wait_report(label, "dump", nth)
    }

    /// Waits until the process has died and been reaped.
    #[track_caller]
    pub fn wait_gone(&self, pid: Pid) {
        let mut processes = self.processes().into_iter();
        if let Some(old) = processes.find(|stat| stat.pid == pid) {
            until(&format!("process {pid} to go"), || {
                procfs::stat(pid).is_none_or(|now| now.started != old.started)
            });
        }
    }

    /// Sends `GET /_ping` to a socket in the sandbox.
    #[track_caller]
    pub fn send_ping(&self, socket: &str) -> Ping {
        let stream = UnixStream::connect(self.path(socket)).expect("connect to the engine");
        stream.set_read_timeout(Some(DEADLINE)).expect("a timeout");
        Ping::send(stream)
    }
}

/// A request that has been sent.
pub struct Ping(Box<dyn Read>);

impl Ping {
    #[track_caller]
    pub fn send(mut stream: impl Read + Write + 'static) -> Self {
        stream.write_all(b"GET /_ping HTTP/1.0\r\n\r\n").expect("send a request");
        Self(Box::new(stream))
    }

    #[track_caller]
    pub fn answered_by(mut self) -> Pid {
        let mut reply = String::new();
        self.0.read_to_string(&mut reply).expect("an answer");
        let pid = reply.lines().find_map(|line| line.strip_prefix("Pid: ")?.parse().ok());
        Pid::from_raw(pid.unwrap_or_else(|| panic!("a strange answer: {reply:?}")))
    }
}

fn job_in<'a>(status: &'a Value, name: &str) -> &'a Value {
    status["services"].get(name).unwrap_or(&status["steps"][name])
}

fn pid_in(job: &Value) -> Option<Pid> {
    Some(Pid::from_raw(job["pid"].as_i64()?.try_into().ok()?))
}
