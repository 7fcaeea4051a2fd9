//! Dependencies: on other imported units, on mounts and devices, and on what is left behind.

use super::Imported;
use super::index::Index;
use super::job::{Job, quote, table};
use super::loaded::{Directive, Unit};
use crate::tools::unit::name::Name;
use crate::tools::unit::values::among;

const REQUIRES: &str = "Requires Requisite BindsTo BindTo";
/// The targets that an ordinary boot reaches.
const AT_BOOT: &str =
    "multi-user.target default.target graphical.target basic.target sysinit.target sockets.target";
/// How long to wait for a mount or a device that the unit can do without.
const PATIENCE: &str = "\"30s\"";

/// `from` starts after `to`.
struct Edge {
    from: usize,
    to: usize,
    needs: bool,
}

pub fn translate(imported: &[Imported], jobs: &mut [Job]) {
    let mut edges = Vec::new();
    // Order goes first, so that it is a requirement that gives way in a cycle.
    for keys in
        ["After Before Wants Upholds WantedBy Also", "Requires Requisite BindsTo BindTo RequiredBy"]
    {
        for (index, this) in imported.iter().enumerate() {
            let mut required = Index::default();
            for (_, name) in this.units().flat_map(|unit| unit.names(REQUIRES)) {
                required.add(&name);
            }
            for unit in this.units() {
                for (directive, name) in unit.names(keys) {
                    match imported.iter().position(|other| other.is_called(&name)) {
                        Some(other) if other == index => {}
                        Some(other) => connect(&mut edges, directive, &name, index, other),
                        None => outside(directive, &name, required.has(&name), &mut jobs[index]),
                    }
                }
            }
        }
    }
    for Edge { from, to, needs } in edges {
        let name = quote(&jobs[to].name);
        jobs[from].add(if needs { "needs" } else { "after" }, name);
    }
    for (this, job) in imported.iter().zip(jobs) {
        for unit in this.units() {
            mounts_for(this, unit, job);
        }
    }
}

fn connect(edges: &mut Vec<Edge>, directive: &Directive, name: &str, this: usize, other: usize) {
    let (from, to, needs) = match directive.key.as_str() {
        "After" => (this, other, false),
        "Before" => (other, this, false),
        "RequiredBy" => (other, this, true),
        key if among(key, REQUIRES) => (this, other, true),
        // Both start at boot, in no order.
        _ => return,
    };
    if let Some(edge) = edges.iter_mut().find(|edge| edge.from == from && edge.to == to) {
        edge.needs |= needs;
    } else if reaches(edges, to, from) {
        directive.note_on(name, "is dropped, since each would wait for the other: check the order");
    } else {
        edges.push(Edge { from, to, needs });
    }
}

fn reaches(edges: &[Edge], start: usize, goal: usize) -> bool {
    let mut seen = vec![start];
    let mut next = 0;
    while let Some(&at) = seen.get(next) {
        next += 1;
        for edge in edges.iter().filter(|edge| edge.from == at) {
            if !seen.contains(&edge.to) {
                seen.push(edge.to);
            }
        }
    }
    seen.contains(&goal)
}

/// A dependency on a unit that is not being imported.
fn outside(directive: &Directive, name: &str, is_required: bool, job: &mut Job) {
    let (key, parts) = (directive.key.as_str(), Name::new(name));
    let message = match parts.kind {
        _ if among(key, "WantedBy RequiredBy") && among(name, AT_BOOT) => {
            let implied = format!("{key}={name}");
            if !job.implied.contains(&implied) {
                job.implied.push(implied);
            }
            return;
        }
        _ if among(key, "WantedBy RequiredBy") => {
            "is not imported, and the job starts at boot: set `autostart = false` if it should not"
        }
        "mount" | "device" if !among(key, "Before Also") => {
            let timeout = if is_required { "" } else { PATIENCE };
            let what = if parts.kind == "mount" { "mount" } else { "path" };
            job.add("wait_for", table(&[(what, &quote(&parts.path())), ("timeout", timeout)]));
            return;
        }
        "target" => {
            "is dropped: stoker has no targets; if it matters, use `wait_for` or a step that waits"
        }
        "socket" => {
            "is not imported: if it is this service's, add `listen`; if not, `wait_for` its path"
        }
        _ => "is not imported, so the dependency is dropped: import both together if it matters",
    };
    directive.note_on(name, message);
}

/// `RequiresMountsFor=` names any path, and `wait_for` a mount point.
fn mounts_for(this: &Imported, unit: &Unit, job: &mut Job) {
    let mut points: Vec<String> =
        this.finder.units("mount").iter().map(|name| Name::new(name).path()).collect();
    let fstab = this.finder.root.read("/etc/fstab").unwrap_or_default();
    for line in fstab.lines().filter(|line| !line.trim_ascii_start().starts_with('#')) {
        points.extend(line.split_ascii_whitespace().nth(1).map(String::from));
    }
    for directive in unit.all("RequiresMountsFor WantsMountsFor") {
        for path in unit.words(directive) {
            let is_below =
                |point: &str| point != "/" && std::path::Path::new(&path).starts_with(point);
            let above: Vec<&String> = points.iter().filter(|point| is_below(point)).collect();
            let timeout = if directive.key == "WantsMountsFor" { PATIENCE } else { "" };
            for point in &above {
                job.add("wait_for", table(&[("mount", &quote(point)), ("timeout", timeout)]));
            }
            if !above.is_empty() {
                continue;
            }
            if is_below("/run") || !path.starts_with('/') {
                directive
                    .note_on(&path, "is dropped: if it has a mount of its own, add a `wait_for`");
            } else {
                job.add("wait_for", table(&[("mount", &quote(&path)), ("timeout", PATIENCE)]));
                directive.note_on(&path, "is on no known mount, so its `wait_for` has a timeout: name the real mount point, or remove it");
            }
        }
    }
}
