//! Dependencies: on other imported units, through targets, and on what is left behind.

use super::Imported;
use super::index::Index;
use super::job::{Job, quote, table};
use super::loaded::{Directive, Unit};
use super::order::Order;
use crate::base::names::is_job_name;
use crate::tools::unit::name::Name;
use crate::tools::unit::values::{among, fits};

/// Where journald forwards to. Without journald, a syslog daemon opens /dev/log itself.
pub const SYSLOG_SOCKET: &str = "syslog.socket";

const REQUIRES: &str = "Requires Requisite BindsTo BindTo";
const PROPAGATES: &str =
    "PartOf ReloadPropagatedFrom StopPropagatedFrom PropagatesReloadTo PropagatesStopTo";
/// Runs of systemd's targets, each reached before the next. An image need not have their files.
const TARGETS: [&str; 3] = [
    "local-fs-pre local-fs sysinit basic multi-user graphical default",
    "network-pre network network-online",
    "time-set time-sync",
];
/// Targets that no boot reaches.
const ELSEWHERE: &str = "shutdown.* umount.* final.* reboot.* halt.* poweroff.* sleep.* suspend.* \
                         hibernate.* rescue.* emergency.*";
/// The targets that an ordinary boot reaches, beside those above.
const AT_BOOT: &str = "sockets timers paths getty remote-fs nss-lookup";
/// Jobs that bring up a network, for a firewall that is imported without them.
const NETWORKS: &str = "networking NetworkManager dhcpcd connman wpa_supplicant";
/// How long to wait for what the unit can do without.
const PATIENCE: &str = "\"30s\"";

struct Linker<'a> {
    imported: &'a [Imported],
    /// The job for each name of each unit.
    owners: Index,
    order: Order<'a>,
    /// Targets whose own files have yet to be read, with a job that led to each.
    unread: Vec<(String, usize)>,
    /// What is not imported does not run.
    is_whole: bool,
}

pub fn translate(imported: &[Imported], jobs: &mut [Job], is_whole: bool) {
    let (owners, unread) = Default::default();
    let mut linker = Linker { imported, owners, order: Order::new(jobs.len()), unread, is_whole };
    for (at, this) in imported.iter().enumerate() {
        this.units().for_each(|unit| unit.enter_names(&mut linker.owners, at));
    }
    for run in TARGETS.into_iter().filter(|_| !imported.is_empty()) {
        for (earlier, later) in run.split(' ').zip(run.split(' ').skip(1)) {
            let (later, earlier) = (linker.named(later), linker.named(earlier));
            linker.order.link(later, earlier, false, None);
        }
    }
    // What is said outright goes first, so that it is the rest that gives way in a conflict.
    for (at, job) in jobs.iter_mut().enumerate() {
        linker.follow(at, "After Before", job);
    }
    for (at, job) in jobs.iter_mut().enumerate() {
        linker.defaults(at, job);
        linker.follow(at, REQUIRES, job);
        linker.follow(at, "Wants Upholds WantedBy RequiredBy Also Conflicts", job);
        linker.follow(at, PROPAGATES, job);
    }
    while let Some((name, at)) = linker.unread.pop() {
        linker.read_target(&name, at);
    }
    let awaits_network = |this: &Imported| this.service.says("Before", "network-online.target");
    let is_awaited = is_whole || imported.iter().any(awaits_network);
    for (this, job) in imported.iter().zip(&mut *jobs) {
        if !is_awaited && !job.is_engine && this.service.says("After", "network-online.target") {
            job.add("wait_for", table(&[("route", "\"default\""), ("timeout", PATIENCE)]));
        }
        mounts_for(this, job);
    }
    linker.order.write(jobs);
}

pub fn is_syslog(unit: &Unit) -> bool {
    unit.is_called("syslog.service") || unit.says("Requires", SYSLOG_SOCKET)
}

impl<'a> Linker<'a> {
    fn named(&mut self, target: &str) -> usize {
        self.target(&format!("{target}.target"), 0)
    }

    fn target(&mut self, name: &str, job: usize) -> usize {
        let (point, is_new) = self.order.target(name);
        if is_new {
            self.unread.push((name.into(), job));
        }
        point
    }

    /// The point of an imported unit or of a target.
    fn point(&mut self, name: &str, job: usize) -> Option<usize> {
        let is_target = name.ends_with(".target") && !fits(name, ELSEWHERE);
        if is_target { Some(self.target(name, job)) } else { self.owners.find(name) }
    }

    fn follow(&mut self, at: usize, keys: &str, job: &mut Job) {
        let this = &self.imported[at];
        let mut required = Index::default();
        for name in this.units().flat_map(|unit| unit.plain_names(REQUIRES)) {
            required.add(&name);
        }
        for unit in this.units() {
            let is_service = unit.name().kind == "service";
            for (directive, name) in unit.names(keys) {
                match self.point(&name, at) {
                    // A socket or a timer is in place before any job starts.
                    Some(other) if other == at || (!is_service && directive.key == "Before") => {
                        job.imply_on(directive, &name);
                    }
                    Some(other) if other < self.imported.len() => {
                        self.connect(directive, &name, at, other)
                    }
                    Some(target) => self.join(unit, directive, &name, (at, target), job),
                    None => self.outside(this, directive, &name, required.has(&name), job),
                }
            }
        }
    }

    fn connect(&mut self, directive: &'a Directive, name: &str, this: usize, other: usize) {
        let (later, earlier, needs) = match directive.key.as_str() {
            "After" => (this, other, false),
            "Before" => (other, this, false),
            "RequiredBy" => (other, this, true),
            key if among(key, PROPAGATES) => {
                return directive.lose_on(
                    name,
                    "is stopped and reloaded apart from this job: name both in your scripts",
                );
            }
            "Conflicts" => {
                return directive
                    .lose_on(name, "is imported too, and starting one does not stop the other");
            }
            key if among(key, REQUIRES) => (this, other, true),
            // Both start at boot, in no order.
            _ => return,
        };
        self.order.link(later, earlier, needs && self.imported[earlier].at_boot, Some(directive));
    }

    /// A dependency on a target.
    fn join(
        &mut self,
        unit: &Unit,
        directive: &'a Directive,
        name: &str,
        (at, target): (usize, usize),
        job: &mut Job,
    ) {
        let stem = Name::new(name).stem;
        match directive.key.as_str() {
            "After" => self.order.link(at, target, false, Some(directive)),
            "Before" => self.order.link(target, at, false, Some(directive)),
            "WantedBy" | "RequiredBy" if unit.name().kind == "service" => {
                self.wanted(target, at);
                let is_usual = among(stem, AT_BOOT) || TARGETS.iter().any(|run| among(stem, run));
                if !is_usual && !self.is_whole {
                    return directive.note_on(
                        name,
                        "is no job, so this one starts at boot: disable it if it should not",
                    );
                }
            }
            _ => {}
        }
        if stem == "network-pre" && directive.key == "Before" && !self.is_whole {
            for other in
                NETWORKS.split(' ').filter(|other| !self.owners.has(&format!("{other}.service")))
            {
                job.add("before", quote(other));
            }
            directive.note("it starts before the usual network daemons: if another job brings up the network, add it to `before`");
        }
        job.imply_on(directive, name);
    }

    /// A target is reached once what it wants has started.
    fn wanted(&mut self, target: usize, point: usize) {
        let waits = |this: &Imported| {
            this.at_boot && this.service.flag("DefaultDependencies") != Some(false)
        };
        if self.imported.get(point).is_none_or(waits) {
            self.order.link(target, point, false, None);
        }
    }

    /// The order that systemd gives a service without being told.
    fn defaults(&mut self, at: usize, job: &mut Job) {
        let unit = &self.imported[at].service;
        let (early, basic) = (self.named("sysinit"), self.named("basic"));
        // Under systemd, /dev/log is there before any service starts.
        if is_syslog(unit) {
            if unit.list("After").is_empty() {
                self.order.link(basic, at, false, None);
            } else {
                job.set("stop_last", "true".into());
            }
        }
        if unit.flag("DefaultDependencies") != Some(false) {
            self.order.link(at, early, false, None);
            self.order.link(at, basic, false, None);
        }
        unit.list("DefaultDependencies").into_iter().for_each(|directive| job.imply(directive));
        // Not every network daemon says that it comes after the firewall.
        if unit.says("Before", "network.target") {
            let firewall = self.named("network-pre");
            self.order.link(at, firewall, false, None);
        }
        match self.owners.find("dbus.service").filter(|_| job.bus_service) {
            Some(bus) => self.order.link(at, bus, false, None),
            None if job.bus_service && self.imported[at].finder.has("dbus.service") => {
                job.add("after", quote("dbus"))
            }
            None => {}
        }
    }

    fn read_target(&mut self, name: &str, job: usize) {
        let Ok(unit) = self.imported[job].finder.load_or_links(name) else { return };
        let target = self.target(name, job);
        for key in ["After", "Before", "Wants Requires"] {
            // Sockets and timers are wanted too, and stand for nothing that a target waits for.
            for name in unit
                .plain_names(key)
                .iter()
                .filter(|name| name.ends_with(".service") || name.ends_with(".target"))
            {
                match (key, self.point(name, job)) {
                    (_, None) => {}
                    ("After", Some(other)) => self.order.link(target, other, false, None),
                    ("Before", Some(other)) => self.order.link(other, target, false, None),
                    (_, Some(other)) => self.wanted(target, other),
                }
            }
        }
    }

    /// A dependency on a unit that is not being imported.
    fn outside(
        &self,
        this: &Imported,
        directive: &Directive,
        name: &str,
        is_required: bool,
        job: &mut Job,
    ) {
        let (key, parts) = (directive.key.as_str(), Name::new(name));
        if among(parts.kind, "mount device")
            && parts.stem != "-"
            && !among(key, "Before Also Conflicts")
        {
            let timeout = if is_required || key == "WantedBy" { "" } else { PATIENCE };
            let (what, place) =
                if parts.kind == "mount" { ("mount", parts.path()) } else { parts.device() };
            job.add("wait_for", table(&[(what, &quote(&place)), ("timeout", timeout)]));
            if among(key, "BindsTo PartOf") {
                directive.note_on(
                    name,
                    "is waited for at each start, and the job is not stopped when it goes",
                );
            }
            return;
        }
        let is_void = fits(name, ELSEWHERE)
            || fits(name, "syslog.socket systemd-journald* systemd-tmpfiles* -.*");
        let may_run = !self.is_whole && (this.finder.has(name) || !this.finder.is_tree());
        if among(key, "WantedBy RequiredBy") && !self.is_whole {
            return directive.note_on(
                name,
                "does not start this job, which starts at boot: disable it if it should not",
            );
        }
        if is_void || !(may_run || is_required) || key == "Conflicts" || among(key, PROPAGATES) {
            return job.imply_on(directive, name);
        }
        let is_job = among(parts.kind, "service socket") && is_job_name(parts.stem);
        if may_run && is_job && this.finder.has(name) && !among(key, "Wants Upholds Also") {
            let stem = Name::new(&this.finder.real_name(name)).stem.to_owned();
            job.add(if key == "Before" { "before" } else { "after" }, quote(&stem));
        }
        if among(key, "Requires BindsTo BindTo") {
            directive.lose_on(
                name,
                "is not imported, so the job starts without it: import both together",
            );
        } else {
            directive.note_on(name, "is not imported: import both together if it matters");
        }
    }
}

/// `RequiresMountsFor=` names any path, and `wait_for` a mount point.
fn mounts_for(this: &Imported, job: &mut Job) {
    for unit in this.units() {
        for directive in unit.all("RequiresMountsFor WantsMountsFor") {
            let timeout = if directive.key == "WantsMountsFor" { PATIENCE } else { "" };
            for path in unit.words(directive) {
                let points = this.finder.mounts_above(&path);
                for point in &points {
                    job.add("wait_for", table(&[("mount", &quote(point)), ("timeout", timeout)]));
                }
                if points.is_empty() {
                    directive.note_on(&path, "is on no mount of fstab or of a unit: if your init mounts it, add a `wait_for`");
                }
            }
        }
    }
}
