//! Timers, as schedules.

use super::job::{Job, accepts, array, duration, quote, table};
use super::loaded::Unit;
use super::{Imported, triggers};
use crate::tools::unit::values::{self, INFINITY, SECOND};

const AFTER_BOOT: &str = "OnBootSec OnStartupSec OnActiveSec";
const PERIODS: &str = "OnUnitActiveSec OnUnitInactiveSec";

pub fn translate(this: &Imported, job: &mut Job) {
    for timer in this.triggers("timer") {
        let Some(schedule) = schedule(timer) else { continue };
        if job.is_step && !this.at_boot && !job.has("schedule") {
            job.set("schedule", schedule);
            continue;
        }
        // The job has another reason to run too, so the timer is a step that starts it.
        let command = if job.is_step {
            // A run that is under way must not be cut short.
            let script = r#"stoker wait "$$0"; exec stoker restart --again "$$0""#;
            ["/bin/sh", "-c", script, &job.name].map(String::from)
        } else {
            triggers::start(&job.name)
        };
        job.companion(&timer.name, &command).set("schedule", schedule);
        for from in timer.list("OnUnitInactiveSec").into_iter().filter(|_| !job.is_step) {
            from.lose("counts from the last start of a service, and not from its end");
        }
    }
}

fn schedule(timer: &Unit) -> Option<String> {
    timer.list("Unit");
    let mut calendar = Vec::new();
    for directive in timer.all("OnCalendar").into_iter().filter(|directive| !directive.is_reset) {
        let Some(text) = timer.expand(directive, &directive.value).map(|text| quote(&text)) else {
            continue;
        };
        if accepts("schedule.calendar", &text) {
            calendar.push(text);
        } else {
            directive
                .lose("stoker cannot read this time: write it as `Mon *-*-* 03:00`, in local time");
        }
    }
    let calendar = if calendar.len() > 1 { array(&calendar) } else { calendar.concat() };
    let (first, every) = (shortest(timer, AFTER_BOOT, 0), shortest(timer, PERIODS, SECOND));
    let jitter = timer.span("RandomizedDelaySec").filter(|&span| span != 0 && span != INFINITY);
    let catches_up = timer.enabled("Persistent").is_some() && !calendar.is_empty();
    let from_end = timer.list("OnUnitInactiveSec").pop();
    let has_both = !timer.list("OnUnitActiveSec").is_empty();
    if let Some(from) = from_end.filter(|_| has_both) {
        from.lose("a schedule has one period: the shorter is kept, and counts from each start");
    }
    if let Some(from) = timer.list(PERIODS).pop().filter(|_| calendar.len() + first.len() == 0) {
        from.note("counts from the boot, where systemd waits for something else to start the unit");
    }
    (calendar.len() + first.len() + every.len() > 0).then(|| {
        table(&[
            ("calendar", &calendar),
            ("every", &every),
            ("from_end", if from_end.is_some() && !has_both { "true" } else { "" }),
            ("first", &first),
            ("jitter", &jitter.map(duration).unwrap_or_default()),
            ("catch_up", if catches_up { "true" } else { "" }),
        ])
    })
}

/// The shortest of the spans that `keys` give, as TOML. Empty if there is none.
fn shortest(timer: &Unit, keys: &str, least: u64) -> String {
    let mut shortest = INFINITY;
    for directive in timer.all(keys).into_iter().filter(|directive| !directive.is_reset) {
        match values::span(&directive.value, SECOND) {
            None => {
                directive.note_on(&directive.value, "is no valid value: skipped, as by systemd")
            }
            Some(span) => {
                if shortest != INFINITY && shortest != span && least == 0 {
                    directive.lose("a schedule has one `first` run, so only the earliest is kept");
                }
                shortest = shortest.min(span);
            }
        }
    }
    if shortest == INFINITY { String::new() } else { duration(shortest.max(least)) }
}
