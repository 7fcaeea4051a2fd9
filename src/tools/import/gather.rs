//! From the arguments to the services that they mean, each with the units that start it.

use super::find::{Finder, TRIGGERS};
use super::index::Index;
use super::loaded::Unit;
use super::note::Note;
use super::{Imported, bus, triggers};
use crate::base::names::is_job_name;
use crate::tools::unit::name::Name;
use crate::tools::unit::values::among;
use std::path::Path;

/// The keys by which one unit has another started.
pub const PULLS: &str = "Requires BindsTo BindTo Wants Upholds";

/// Kinds of unit that are no job, and what to do with them.
const OTHER_KINDS: [(&str, &str); 3] = [
    (
        "mount automount swap",
        "stoker mounts nothing: move it to /etc/fstab, and `wait_for` the mount",
    ),
    ("conf", "this is a drop-in: import its unit, which brings it along"),
    ("target slice scope device", "this is no job: name its services, or use --enabled"),
];

#[derive(Default)]
pub struct Gathered {
    imported: Vec<Imported>,
    /// The place in `imported` for each name of each unit.
    owners: Index,
}

impl Gathered {
    pub fn add_arguments(
        &mut self,
        words: &[String],
        root: Option<&Path>,
        refusals: &mut Vec<Note>,
    ) {
        let mut previous = None;
        // A trigger goes last, so that it can join a service from another folder.
        for triggers in [false, true] {
            for word in
                words.iter().filter(|word| among(Name::new(word).kind, TRIGGERS) == triggers)
            {
                let (finder, name) = Finder::new(word, root, previous.as_ref());
                let added = match triggers {
                    true => self.add_trigger(&finder, &name, false),
                    false => self.add_service(&finder, &name, false).map(drop),
                };
                refusals.extend(added.err());
                previous = Some(finder);
            }
        }
    }

    /// With `is_enabled`, it comes alone: the image's links say what else belongs to it.
    pub fn add_service(
        &mut self,
        finder: &Finder,
        name: &str,
        is_enabled: bool,
    ) -> Result<&mut Imported, Note> {
        let service = load_service(finder, name)?;
        if let Some(at) = self.owners.find(&service.name) {
            let other = &self.imported[at].service;
            if other.files[0] == service.files[0] {
                return Ok(&mut self.imported[at]);
            } else if other.name == service.name {
                return Err(Note::at(
                    &service.files[0],
                    0,
                    "another unit of this name is being imported",
                ));
            }
        }
        let mut this = Imported {
            finder: finder.clone(),
            service,
            triggers: Vec::new(),
            at_boot: false,
            is_enabled,
            bus_names: Vec::new(),
        };
        if !is_enabled {
            find_triggers(&mut this)?;
            let waits = |unit: &Unit| unit.name().kind != "socket" || unit.is_installed();
            this.at_boot = this.service.is_installed() || !this.triggers.iter().any(waits);
        }
        let at = self.imported.len();
        for unit in this.units() {
            unit.enter_names(&mut self.owners, at);
        }
        self.imported.push(this);
        Ok(&mut self.imported[at])
    }

    pub fn add_trigger(
        &mut self,
        finder: &Finder,
        name: &str,
        is_enabled: bool,
    ) -> Result<(), Note> {
        if self.owners.has(name) {
            return Ok(());
        }
        let trigger = finder.load(name)?;
        let mut starts = trigger.starts();
        if !self.owners.has(&starts) && !finder.has(&starts) {
            let names = |this: &&Imported| named_by(&this.service).contains(&trigger.name);
            let Some(user) = self.imported.iter().find(names) else {
                let advice = match trigger.enabled("Accept") {
                    Some(_) => super::sockets::NO_ACCEPT.into(),
                    None => format!(
                        "its service, {starts}, was not found: name the service that uses it"
                    ),
                };
                return Err(Note::at(&trigger.files[0], 0, &advice));
            };
            starts.clone_from(&user.service.name);
        }
        if !self.owners.has(&starts) {
            starts = self.add_service(finder, &starts, is_enabled)?.service.name.clone();
        }
        if let Some(at) = self.owners.find(&starts).filter(|_| !self.owners.has(&trigger.name)) {
            trigger.enter_names(&mut self.owners, at);
            self.imported[at].triggers.push(trigger);
        }
        Ok(())
    }

    /// The units that `OnFailure=` names come along, and wait for a failure.
    fn add_handlers(&mut self) {
        let mut next = 0;
        while let Some(this) = self.imported.get(next) {
            let (finder, mut names) = (this.finder.clone(), this.service.plain_names("OnFailure"));
            names.retain(|name| !triggers::is_same_template(&this.service, name));
            for name in names {
                // One that is not there gets its note later.
                let Ok(handler) = self.add_service(&finder, &name, true) else { continue };
                handler.at_boot &= handler.is_enabled || handler.service.is_installed();
            }
            next += 1;
        }
    }

    /// A service that nothing enables waits for a call, if the bus is imported too.
    fn find_bus_names(&mut self) {
        let has_bus = self.imported.iter().any(|this| bus::is_bus(&this.service));
        let in_tree = self.imported.iter().find(|this| this.finder.is_tree());
        for activation in in_tree.map(|this| bus::activations(&this.finder)).unwrap_or_default() {
            let Some(at) = self.owners.find(&activation.unit) else { continue };
            let this = &mut self.imported[at];
            this.bus_names.push(activation.name);
            if this.is_enabled {
                this.at_boot |= !has_bus;
            } else {
                this.at_boot &= !has_bus || this.service.is_installed();
            }
        }
    }

    /// A service that another one pulls in does not wait for its triggers.
    pub fn finish(mut self) -> Vec<Imported> {
        self.add_handlers();
        self.find_bus_names();
        for index in 0..self.imported.len() {
            let pulled = self.imported[index].service.plain_names(PULLS);
            for name in pulled.iter().filter(|name| name.ends_with(".service")) {
                if let Some(at) = self.owners.find(name).filter(|at| *at != index) {
                    self.imported[at].at_boot = true;
                }
            }
        }
        self.imported
    }
}

fn load_service(finder: &Finder, name: &str) -> Result<Unit, Note> {
    let mut service = finder.load(name)?;
    let refuse = |unit: &Unit, advice: &str| Err(Note::at(&unit.files[0], 0, advice));
    if let Some((_, advice)) = OTHER_KINDS.iter().find(|row| among(service.name().kind, row.0)) {
        return refuse(&service, advice);
    }
    if service.name().instance == Some("") {
        let stem = service.name().stem;
        let Some((_, instance)) = service.text("DefaultInstance") else {
            let advice =
                format!("a template is no unit yet: name an instance, as in {stem}NAME.service");
            return refuse(&service, &advice);
        };
        service = finder.load(&format!("{stem}{instance}.service"))?;
    }
    service.list("DefaultInstance");
    if !is_job_name(service.name().stem) {
        let advice = "a job's name is a letter or digit, then letters, digits and _.@:-, \
                      at most 64 in all: rename the unit";
        return refuse(&service, advice);
    }
    Ok(service)
}

/// The units that the service asks for by name.
fn named_by(service: &Unit) -> Vec<String> {
    service.plain_names("Sockets Requires BindsTo Wants Also")
}

/// Loads the units that start the service: by its names, by its dependencies, and by theirs.
fn find_triggers(Imported { finder, service, triggers, .. }: &mut Imported) -> Result<(), Note> {
    let mut candidates = named_by(service);
    let asked = candidates.len();
    for name in std::iter::once(&service.name).chain(&service.aliases) {
        for kind in TRIGGERS.split(' ') {
            candidates.push(format!("{}.{kind}", Name::new(name).stem));
        }
        candidates.extend_from_slice(finder.triggers_of(name));
    }
    let (mut listed, mut tried, mut taken) = (Index::default(), Index::default(), Index::default());
    for name in service.plain_names("Sockets") {
        listed.add(&name);
    }
    for (at, name) in candidates.iter().enumerate() {
        let kind = Name::new(name).kind;
        let is_usable = among(kind, TRIGGERS) && name != super::links::SYSLOG_SOCKET;
        if !is_usable || !tried.add(name) || !finder.has(name) || finder.is_masked(name) {
            continue;
        }
        let trigger = finder.load(name)?;
        let starts = trigger.starts();
        // `Requires=dbus.socket` names another service's socket.
        let is_orphan =
            kind == "socket" && trigger.list("Service").is_empty() && !finder.has(&starts);
        if !(service.is_called(&starts) || listed.has(name) || is_orphan)
            || !taken.add(&trigger.name)
        {
            continue;
        }
        // Such as ssh.socket: a second way to run the service, which overrides its own ports.
        let has_port =
            trigger.list("ListenStream").iter().any(|line| !line.value.starts_with(['/', '%']));
        if at >= asked && has_port && service.is_installed() && !finder.is_linked(name) {
            let remark =
                "is not enabled, so the service listens by itself: name this unit to have it held";
            service.remarks.push(Note::at(&trigger.files[0], 0, remark).harmless());
        } else {
            triggers.push(trigger);
        }
    }
    Ok(())
}
