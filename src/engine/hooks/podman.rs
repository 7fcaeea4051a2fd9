//! What podman leaves to systemd: containers at boot and at shutdown, and their health checks. The
//! first argument is `defaults`, `start`, `stop` or `check`, and the rest are podman's own options.

use super::command::detach;
use super::{Call, log};
use crate::base::error::Result;
use crate::base::text::{expand, has_word};
use crate::base::time::Span;
use crate::engine::layout;
use crate::sys::{clock, files, process};
use nix::sys::signal::Signal;

/// The containers have been started, and not stopped for a shutdown since.
const STARTED: &str = "started";
/// In the state folder, an ID a line: the `unless-stopped` containers that the user has stopped,
/// which podman forgets at a reboot; and those that a shutdown has, which podman takes for the same.
const STOPPED_BY_USER: &str = "podman.stopped";
const STOPPED_BY_SHUTDOWN: &str = "podman.suspended";
/// A health check that takes longer goes on beside the next container's.
const TURN: Span = Span::seconds(5);
/// Some versions never end a check that hangs, so it is killed this long after its own timeout.
const OVERDUE: Span = Span::seconds(30);
const POLL: Span = Span(100);

const OWN_FILE: &str = "/etc/containers/containers.conf.d/00-stoker.conf";
const FILE_IN_RAM: &str = "/run/stoker/containers.conf";
const VARIABLES: &str = "/run/stoker/podman.env";
const LOG_BOUND: &str =
    "# From the podman preset of stoker.\n[containers]\nlog_size_max = 10485760\n";

struct Podman<'a>(&'a Call<'a>);

pub fn run(call: &Call<'_>) -> Result<()> {
    let podman = Podman(call);
    match call.argument(0) {
        "defaults" => bound_logs(call),
        "start" => podman.start(),
        "stop" => podman.stop(),
        // A container's health is not the service's.
        _ => podman.remember().and(podman.check_health()).or_else(|cause| {
            log(&cause);
            Ok(())
        }),
    }
}

/// The podman command reads /etc alone. Where that is read-only, the API still has the bound.
fn bound_logs(call: &Call<'_>) -> Result<()> {
    let sets_logs = |path: &String| {
        let text = files::read_line(path).unwrap_or_default();
        let is_key = |line: &str| {
            ["log_size_max", "log_driver"].iter().any(|key| line.trim_start().starts_with(key))
        };
        path != OWN_FILE && text.lines().any(is_key)
    };
    let patterns = [
        "usr/share/containers/containers.conf",
        "etc/containers/containers.conf",
        "etc/containers/containers.conf.d/*",
    ];
    let mut paths = patterns
        .iter()
        .flat_map(|pattern| layout::expand("/", pattern))
        .map(|name| format!("/{name}"));
    files::remove(VARIABLES);
    if paths.any(|path| sets_logs(&path))
        || expand::lookup(call.env, "CONTAINERS_CONF").is_some_and(|it| !it.is_empty())
    {
        files::remove(OWN_FILE);
    } else if files::read_line(OWN_FILE).as_deref() != Some(LOG_BOUND.trim_end())
        && files::replace(OWN_FILE, LOG_BOUND.as_bytes(), 0o644)
            .and_then(|()| files::flush(OWN_FILE))
            .is_err()
    {
        files::replace(FILE_IN_RAM, LOG_BOUND.as_bytes(), 0o644)?;
        files::replace(
            VARIABLES,
            format!("CONTAINERS_CONF_OVERRIDE={FILE_IN_RAM}\n").as_bytes(),
            0o644,
        )?;
    }
    Ok(())
}

impl Podman<'_> {
    fn words<'w>(&'w self, words: &[&'w str]) -> Vec<&'w str> {
        let options = self.0.arguments.iter().skip(1).map(String::as_str);
        ["podman"].into_iter().chain(options).chain(words.iter().copied()).collect()
    }

    fn output(&self, words: &[&str]) -> Result<String> {
        self.0.output(&self.words(words))
    }

    /// A line in this format for each container that `ps` lists with these options.
    fn inspect(&self, format: &str, options: &[&str]) -> Result<String> {
        let ids = self.output(&[&["ps", "-q"], options].concat())?;
        let words: Vec<&str> = ["inspect", "-f", format].into_iter().chain(ids.lines()).collect();
        if ids.trim().is_empty() { Ok(String::new()) } else { self.output(&words) }
    }

    fn list(&self, name: &str) -> String {
        files::read_line(&format!("{}/{name}", self.0.state_dir)).unwrap_or_default()
    }

    fn store(&self, name: &str, ids: &[&str]) -> Result<()> {
        let old = self.list(name);
        if old.lines().count() == ids.len() && ids.iter().all(|id| has_word(&old, id)) {
            return Ok(());
        }
        files::replace_durably(
            &format!("{}/{name}", self.0.state_dir),
            (ids.join("\n") + "\n").as_bytes(),
        )
    }

    /// Brings both lists up to date, and returns the `unless-stopped` containers that should run.
    fn remember(&self) -> Result<Vec<String>> {
        let format =
            "{{.ID}} {{.State.Running}} {{or .State.StoppedByUser .State.StartedAt.IsZero}}";
        let lines = self.inspect(format, &["-a", "-f", "restart-policy=unless-stopped"])?;
        let (was_stopped, was_suspended) =
            (self.list(STOPPED_BY_USER), self.list(STOPPED_BY_SHUTDOWN));
        let (mut stopped, mut suspended, mut wanted) = (Vec::new(), Vec::new(), Vec::new());
        for line in lines.lines() {
            let [id, running, by_user] = line.split(' ').collect::<Vec<_>>()[..] else { continue };
            if running != "true" && has_word(&was_suspended, id) {
                suspended.push(id);
            } else if running != "true" && (by_user == "true" || has_word(&was_stopped, id)) {
                stopped.push(id);
                continue;
            }
            wanted.push(id.into());
        }
        self.store(STOPPED_BY_USER, &stopped)?;
        self.store(STOPPED_BY_SHUTDOWN, &suspended)?;
        Ok(wanted)
    }

    fn start(&self) -> Result<()> {
        if self.0.notes().get(STARTED).is_some() {
            return Ok(());
        }
        let stopped = self.list(STOPPED_BY_USER);
        let ids =
            self.output(&["ps", "-aq", "--no-trunc", "-f", "restart-policy=unless-stopped"])?;
        // One container's failure, which is in the log, must not keep the others down.
        for id in ids.lines().filter(|id| !has_word(&stopped, id)) {
            let _ = self.output(&["start", id]);
        }
        let _ = self.output(&["start", "--all", "-f", "restart-policy=always"]);
        self.0.notes().set(STARTED, "");
        // From here on, a container that stops was stopped by its user.
        if self.list(STOPPED_BY_SHUTDOWN).is_empty() { Ok(()) } else { self.remember().map(drop) }
    }

    fn stop(&self) -> Result<()> {
        let stored = self.remember().and_then(|wanted| {
            self.store(STOPPED_BY_SHUTDOWN, &wanted.iter().map(String::as_str).collect::<Vec<_>>())
        });
        self.0.notes().remove(STARTED);
        let _ = self.output(&["unpause", "--all"]);
        self.output(&["stop", "--all"]).and(stored)
    }

    fn check_health(&self) -> Result<()> {
        let format = r#"{{.ID}}{{with .Config.Healthcheck}} {{.Interval.Milliseconds}} {{.Timeout.Milliseconds}}{{end}}"#;
        let (notes, lines) = (self.0.notes(), self.inspect(format, &[])?);
        // A line for each container: its ID, and the pid and start time of its last check.
        let (earlier, mut latest) = (notes.get("checks").unwrap_or_default(), String::new());
        for line in lines.lines() {
            let [id, interval, timeout] = line.split(' ').collect::<Vec<_>>()[..] else { continue };
            let [interval, timeout] = [interval, timeout].map(|ms| Span(ms.parse().unwrap_or(0)));
            let mut last = earlier
                .lines()
                .find_map(|line| super::notes::parse_process(line.strip_prefix(id)?.trim()));
            let age = last.map_or(Span::NEVER, |it| {
                Span(clock::uptime().0.saturating_sub(clock::ticks_to_ms(it.start)))
            });
            let is_running = last.is_some_and(|check| process::exit_of(check).is_none());
            if is_running && age.0 >= timeout.0.saturating_add(OVERDUE.0) {
                last.inspect(|check| process::signal(*check, Signal::SIGKILL));
            } else if !is_running && interval > Span::ZERO && age >= interval {
                let pid = detach(&|| self.0.exec(&self.words(&["healthcheck", "run", id])))?;
                last = process::stat(pid).map(|stat| stat.process);
                let end = clock::now() + TURN;
                while clock::now() < end
                    && last.is_some_and(|check| process::exit_of(check).is_none())
                {
                    std::thread::sleep(POLL.duration());
                }
            }
            latest.extend(last.map(|check| format!("{id} {} {}\n", check.pid, check.start)));
        }
        notes.set("checks", &latest);
        Ok(())
    }
}
