//! The `[repair.NAME]` and `[boot]` tables, and the keys about reboots.

use super::field::{Field, Table};
use super::job::Draft;
use crate::base::names::is_job_name;
use crate::base::suggest::near_miss;
use crate::base::time::Span;
use crate::plan::{Boot, Command, Job, Reboots, Remedy, Repair, Run};

/// What the id of a service's `recover` is made from. No table can have this name.
pub const RECOVER: &str = "(recover)";
/// A service's run record has room for the counts of this many.
const MAX_REPAIRS: usize = 32;
/// The header of the run records has room for this much.
const MAX_POWER_COMMAND: usize = 1000;

pub fn power_command(field: &Field<'_>) -> Option<Command> {
    let fits = field.value.to_string().len() <= MAX_POWER_COMMAND;
    field.expect(Some(field.command()?).filter(|_| fits), "a command of at most 1000 bytes")
}

pub fn reboots(field: Option<Field<'_>>, mut reboots: Reboots) -> Reboots {
    if let Some(table) = field.and_then(|field| field.table()) {
        reboots.max = table.read("max", |field| field.count(0)).unwrap_or(reboots.max);
        reboots.reset = table.span_or("reset", reboots.reset);
        table.finish();
    }
    reboots
}

/// The job that `field` names.
pub fn find(field: &Field<'_>, drafts: &[Draft<'_>]) -> Option<usize> {
    let name = field.text()?;
    let found = drafts.iter().position(|draft| draft.job.name == name);
    if found.is_none() {
        let known: Vec<&str> = drafts.iter().map(|draft| draft.job.name.as_str()).collect();
        field.error(&format!("unknown job \"{name}\"{}", near_miss(&name, &known)));
    }
    found
}

fn find_service(field: &Field<'_>, drafts: &[Draft<'_>]) -> Option<usize> {
    let index = Some(find(field, drafts)?).filter(|index| drafts[*index].job.step.is_none());
    field.expect(index, "a service, not a step")
}

/// Gives each service its repairs, its `recover` key among them.
pub fn add_repairs(field: Option<Field<'_>>, drafts: &mut [Draft<'_>]) {
    let mut found = Vec::new();
    for (index, draft) in drafts.iter().enumerate().filter(|(_, draft)| draft.job.step.is_none()) {
        if let Some(table) = draft.field.at("recover").and_then(|field| field.table()) {
            found.extend(recover(&table, &draft.job, drafts).map(|repair| (index, repair)));
            table.finish();
        }
    }
    for (name, field) in field.map(|field| field.entries()).unwrap_or_default() {
        let Some(table) = field.table() else { continue };
        if !is_job_name(name) {
            field.error("a name is a letter or digit, then letters, digits and _.@:-");
        }
        // What is switched off need not make sense: its preset may have dropped it since.
        if table.flag_or("enabled", true) {
            found.extend(repair(name, &table, drafts));
            table.finish();
        } else if field.at("service").is_none() {
            field.warn("there is no such repair to switch off");
        }
    }
    for (index, repair) in found {
        let Draft { job, field, .. } = &mut drafts[index];
        if job.repairs.len() == MAX_REPAIRS {
            field.error("too many repairs: the limit is 32");
        }
        let place = job.repairs.partition_point(|other| other.order <= repair.order);
        job.repairs.reserve_exact(1);
        job.repairs.insert(place, repair);
    }
}

/// The key `recover` is short for a repair that has its step's name.
fn recover(table: &Table<'_>, repaired: &Job, drafts: &[Draft<'_>]) -> Option<Repair> {
    let step = table.require("step");
    Some(Repair {
        name: step.as_ref().and_then(|step| step.value.as_str()).unwrap_or_default().into(),
        id: Repair::id_of(RECOVER),
        output: Vec::new(),
        unless: Vec::new(),
        failures: table.read("failures", |field| field.count(1)).unwrap_or(5),
        max: table.read("max", |field| field.count(0)).unwrap_or(1),
        order: i32::MAX,
        loses: None,
        remedy: repair_step(&step?, &table.field, Some(repaired), drafts)?,
    })
}

fn repair(name: &str, table: &Table<'_>, drafts: &[Draft<'_>]) -> Option<(usize, Repair)> {
    let service = table.require("service").and_then(|field| find_service(&field, drafts));
    let repaired = service.map(|index| &drafts[index].job);
    let remedy = table.one_of(&["move_aside", "restore", "step", "restart", "command"]);
    let remedy = remedy.and_then(|(kind, field)| match kind {
        0 => paths(&field).map(Remedy::MoveAside),
        1 => paths(&field).map(Remedy::Restore),
        2 => repair_step(&field, &field, repaired, drafts),
        3 => {
            let other = Some(find_service(&field, drafts)?).filter(|other| Some(*other) != service);
            Some(Remedy::Restart(drafts[field.expect(other, "another service")?].job.name.clone()))
        }
        _ => field.command().map(Remedy::Command),
    });
    let names_its_losses =
        matches!(&remedy, Some(Remedy::Command(command)) if command[0] == "builtin:engine-repair");
    let repair = Repair {
        name: name.into(),
        id: Repair::id_of(name),
        output: table.read("output", needles).unwrap_or_default(),
        unless: table.read("unless", needles).unwrap_or_default(),
        failures: table.read("failures", |field| field.count(1)).unwrap_or(2),
        max: table.read("max", |field| field.count(0)).unwrap_or(1),
        order: table.read("order", |field| field.integer(-1_000_000, 1_000_000)).unwrap_or(0),
        loses: table.read("loses", Field::text).filter(|_| !names_its_losses),
        remedy: remedy?,
    };
    Some((service?, repair))
}

/// An empty text would match every failure.
fn needles(field: &Field<'_>) -> Option<Vec<String>> {
    let texts = Some(field.texts()).filter(|texts| texts.iter().all(|text| !text.is_empty()));
    field.expect(texts, "texts that are not empty")
}

fn paths(field: &Field<'_>) -> Option<Vec<String>> {
    let mut paths = Vec::new();
    for item in field.items() {
        let path = item.text()?;
        let is_safe = (path.starts_with('/') || path.starts_with("${"))
            && path.split('/').any(|part| !matches!(part, "" | "."))
            && path.split('/').all(|part| part != "..");
        paths.push(item.expect(is_safe.then_some(path), "an absolute path below /, without ..")?);
    }
    field.expect(Some(paths).filter(|paths| !paths.is_empty()), "at least one path")
}

/// A wrong step is reported at `place`.
fn repair_step(
    field: &Field<'_>,
    place: &Field<'_>,
    repaired: Option<&Job>,
    drafts: &[Draft<'_>],
) -> Option<Remedy> {
    let step = &drafts[find(field, drafts)?].job;
    if step.step.is_none() || step.runs(Run::Once) {
        place.error(&format!("{} must be a step with run = \"on-demand\"", step.name));
    } else if let Some(repaired) = repaired.filter(|repaired| repaired.rescue && !step.rescue) {
        place.error(&super::graph::rescue_rule(repaired, step));
    }
    Some(Remedy::Step(step.name.clone()))
}

pub fn boot(field: &Field<'_>, drafts: &[Draft<'_>]) -> Option<Boot> {
    let table = field.table()?;
    // `files` has already filled in the scheme's commands, or said why it could not.
    let counts_every_boot = table.read("scheme", Field::text).as_deref() == Some("rauc");
    let [on_trial, confirm, reject] = ["on_trial", "confirm", "reject"]
        .map(|key| table.require(key).and_then(|field| field.command()));
    let mut requires = Vec::new();
    for item in table.get("requires").map(|field| field.items()).unwrap_or_default() {
        let Some(job) = find(&item, drafts).map(|index| &drafts[index].job) else { continue };
        if !job.autostart || job.runs(Run::OnDemand) {
            item.warn(&format!("{} does not start at boot, so an image may be rejected", job.name));
        }
        requires.push(job.name.clone());
    }
    let names_requires = table.field.at("requires").is_some();
    if !names_requires {
        let jobs = drafts.iter().map(|draft| &draft.job);
        requires.extend(jobs.filter(|job| job.judges_image).map(|job| job.name.clone()));
    }
    let reboot = table.read("reboot", power_command);
    let settle = table.read("settle", Field::span).unwrap_or(Span::seconds(120));
    let deadline = table.span_or("deadline", Span::seconds(1800));
    let timeout = table.span_or("timeout", Span::seconds(60));
    table.finish();
    let (on_trial, confirm, reject) = (on_trial?, confirm?, reject?);
    Some(Boot {
        on_trial,
        confirm,
        reject,
        reboot,
        requires,
        names_requires,
        counts_every_boot,
        settle,
        deadline,
        timeout,
    })
}
