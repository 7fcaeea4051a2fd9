//! `.path` units and `OnFailure=`, as entries of `on`.

use super::Imported;
use super::job::{Job, accepts, quote, table};
use super::loaded::{Directive, Unit};
use super::process::absolute;
use crate::base::pattern::is_pattern;
use crate::base::text::expand::literal;
use crate::tools::unit::name::Name;
use crate::tools::unit::values::{SECOND, count, span};

/// systemd's `DefaultStartLimitBurst=`.
pub const START_LIMIT: u64 = 5;
/// These start a unit again when it ends, if the path is still there.
pub const WHILE_THERE: &str = "PathExists PathExistsGlob DirectoryNotEmpty";

/// A directive, its key in `on`, and what follows the path there.
const WATCHES: [(&str, &str, &str); 5] = [
    ("PathChanged", "changed", ""),
    ("PathModified", "modified", ""),
    ("PathExists", "exists", ""),
    ("PathExistsGlob", "exists", ""),
    ("DirectoryNotEmpty", "exists", "/*"),
];

pub fn start(job: &str) -> [String; 4] {
    ["stoker", "start", "--no-wait", job].map(String::from)
}

fn add(job: &mut Job, from: &Directive, entry: String) {
    // The job that an entry names is not there to be checked.
    if from.key != "OnFailure" && !accepts("on", &format!("[{entry}]")) {
        from.lose("dropped: in `on`, only the last part of a path may be a pattern");
    } else if job.is_step {
        job.add("on", entry);
    } else {
        // Only a step has `on`, so a service gets one that starts it.
        job.companion(&format!("{}.starter", job.name), &start(&job.name)).add("on", entry);
    }
}

pub fn paths(this: &Imported, job: &mut Job) {
    for unit in this.triggers("path") {
        unit.list("Unit");
        let mut folders = Vec::new();
        for (name, key, ending) in WATCHES {
            for from in unit.all(name).into_iter().filter(|from| !from.is_reset) {
                let text = unit.expand(from, &from.value);
                let Some(path) = text.and_then(|text| absolute(from, &text)) else { continue };
                let watched = [path.trim_end_matches('/'), ending].concat();
                if name == "PathExists" && is_pattern(&path) {
                    from.lose("in `exists`, the characters *, ? and [ make a pattern");
                } else if key == "exists" && !job.is_step {
                    let is_spool = name != "PathExists" && !this.at_boot;
                    from.remark("is looked at again only when a Type=oneshot unit ends", is_spool);
                }
                add(job, from, table(&[(key, &quote(&watched))]));
                folders.extend((!name.starts_with("PathExists")).then(|| literal(&path)));
            }
        }
        let mode = unit.mode("DirectoryMode").unwrap_or("0755".into());
        if unit.enabled("MakeDirectory").is_some() && !folders.is_empty() {
            let mut command = Vec::from(["mkdir", "-p", "-m", &mode].map(String::from));
            command.extend(folders);
            job.companion(&unit.name, &command).set_text("run", "boot");
        }
    }
}

/// With `is_apart`, other files may define the same handler, and its `on` would replace theirs.
pub fn on_failure(imported: &[Imported], jobs: &mut [Job], is_apart: bool) {
    for (at, this) in imported.iter().enumerate() {
        for (from, name) in this.service.names("OnFailure") {
            match imported.iter().position(|other| other.service.is_called(&name)) {
                // A drop-in for all units gives a handler itself as its handler.
                _ if is_same_template(&this.service, &name) => jobs[at].imply_on(from, &name),
                Some(handler) => {
                    let job = quote(&jobs[at].name);
                    let failures = failures_to_fail(&this.service, from);
                    let keys = [("event", "\"failed\""), ("job", &job), ("failures", &failures)];
                    if is_apart {
                        let (own, other) = (jobs[at].name.clone(), jobs[handler].name.clone());
                        let step = jobs[at].companion(&format!("{own}.{other}"), &start(&other));
                        step.add("on", table(&keys));
                    } else {
                        add(&mut jobs[handler], from, table(&keys));
                    }
                }
                None => from
                    .lose_on(&name, "is no service that could be imported: write a step with `on`"),
            }
        }
    }
}

pub fn is_same_template(unit: &Unit, other: &str) -> bool {
    Name::new(other).prefix == unit.name().prefix
}

/// A unit that is restarted has failed only at its start limit. Empty for any other.
fn failures_to_fail(unit: &Unit, from: &Directive) -> String {
    if unit.list("Restart").pop().is_none_or(|restart| restart.value == "no") {
        return String::new();
    }
    let value =
        |key: &str| Some(&unit.directives.iter().rfind(|it| it.key.starts_with(key))?.value);
    let burst = value("StartLimitBurst").and_then(|burst| count(burst));
    let has_no_limit =
        burst == Some(0) || value("StartLimitInterval").and_then(|it| span(it, SECOND)) == Some(0);
    let burst = if has_no_limit { Some(i32::MAX.unsigned_abs().into()) } else { burst };
    from.note("stands in for the start limit by `failures`: remove that to run at each failure");
    burst.unwrap_or(START_LIMIT).to_string()
}

/// Debian has logrotate signal rsyslogd only under systemd, so a step does it after each rotation.
pub fn reopen_after_rotation(this: &Imported, job: &mut Job) {
    let script = || this.finder.root.read("/usr/lib/rsyslog/rsyslog-rotate");
    if job.name == "rsyslog" && script().is_some_and(|text| text.contains("/run/systemd/system")) {
        let command = ["stoker", "kill", "--signal", "HUP", "rsyslog"].map(String::from);
        let step = job.companion("rsyslog.reopen", &command);
        step.add("on", table(&[("changed", "\"/var/lib/logrotate/status\"")]));
    }
}
