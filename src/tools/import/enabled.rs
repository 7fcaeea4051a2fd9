//! `--enabled`: all that an image starts, by the links that `systemctl enable` left in it.

use super::find::Finder;
use super::find::TRIGGERS;
use super::gather::{Gathered, PULLS};
use super::index::Index;
use super::links::SYSLOG_SOCKET;
use super::note::Note;
use super::{Import, bus};
use crate::tools::unit::name::Name;
use crate::tools::unit::values::{among, fits};
use std::path::Path;

/// The targets of every boot. An image without systemd has their `.wants` folders only.
const TARGETS: &str =
    "default multi-user getty basic sockets timers paths sysinit local-fs remote-fs";
/// What only keeps systemd itself going, or what stoker does in its own way.
const NEEDLESS: &str = "systemd-journal* systemd-tmpfiles-* systemd-ask-password-* systemd-initctl.* \
    systemd-update-* systemd-user-sessions.* systemd-machine-id-* systemd-firstboot.* systemd-pcr* \
    systemd-fsck* systemd-udev-load-credentials.* getty-static.*";
/// What does not run without systemd, or is the work of an init.
const OF_SYSTEMD: &str = "systemd-* kmod-static-nodes.* ldconfig.* modprobe@* user@*";
/// Those among them that need no systemd.
const OF_UDEV: &str = "systemd-udev*";

pub fn gather(gathered: &mut Gathered, root: Option<&Path>, result: &mut Import) {
    let (finder, _) = Finder::new("default.target", root, None);
    let mut pending: Vec<String> =
        TARGETS.split(' ').map(|name| format!("{name}.target")).collect();
    if !finder.has("default.target") {
        pending.push("graphical.target".into());
    }
    // What a device starts is started at boot, and waits for that device.
    for folder in finder.units("wants") {
        let unit = Name::new(&folder).stem;
        if fits(unit, "bluetooth.target sound.target usb-gadget.target")
            || unit.ends_with(".device")
        {
            pending.push(unit.into());
        }
    }
    let (mut seen, mut next, mut triggers, mut is_empty) = (Index::default(), 0, Vec::new(), true);
    // The places in `pending` of the units that only a call on the bus starts. They come last.
    let mut on_call = None;
    let mut has_bus = false;
    loop {
        if next == pending.len() && on_call.is_none() && has_bus {
            pending.extend(bus::activations(&finder).into_iter().map(|activation| activation.unit));
            on_call = Some(next..pending.len());
        }
        let Some(name) = pending.get(next).cloned() else { break };
        let is_on_call = on_call.as_ref().is_some_and(|places| places.contains(&next));
        next += 1;
        let kind = Name::new(&name).kind;
        let is_job = kind == "service" || among(kind, TRIGGERS);
        let is_void = finder.is_masked(&name) || fits(&name, NEEDLESS) || name == SYSLOG_SOCKET;
        if !seen.add(&name) || is_void || (!finder.has(&name) && !among(kind, "target device")) {
            continue;
        }
        let unit = match finder.load_or_links(&name) {
            Ok(unit) => unit,
            Err(refusal) => {
                result.notes.push(left_out(refusal));
                continue;
            }
        };
        let is_of_systemd = fits(&unit.name, OF_SYSTEMD) && !fits(&unit.name, OF_UDEV);
        if is_of_systemd || among(kind, "mount automount swap") {
            let cause = match is_job {
                true => "is part of systemd: if the image needs its work, have the init do it",
                false => "stoker mounts nothing: move it to /etc/fstab",
            };
            result.notes.push(left_out(Note::at(&unit.files[0], 0, cause)));
            continue;
        }
        pending.extend(unit.plain_names(PULLS));
        pending.extend(unit.plain_names("Sockets"));
        is_empty &= !is_job;
        if kind == "service" {
            match gathered.add_service(&finder, &name, true) {
                Ok(this) => this.at_boot |= !is_on_call,
                Err(refusal) => result.notes.push(left_out(refusal)),
            }
        } else if is_job {
            // The service waits for its trigger, and what it pulls in does not.
            pending.extend(
                finder.load(&unit.starts()).iter().flat_map(|unit| unit.plain_names(PULLS)),
            );
            triggers.push(name);
        }
        has_bus |= unit.name().stem == "dbus";
    }
    for name in triggers {
        result.notes.extend(gathered.add_trigger(&finder, &name, true).err().map(left_out));
    }
    scripts(&finder, &mut result.notes);
    if is_empty {
        let cause =
            "no unit is enabled there: name the units, or enable them with links in .wants folders";
        result.refusals.push(Note::at(&finder.root.place("/etc/systemd/system"), 0, cause));
    }
}

/// One unit that cannot be imported does not hold up a whole image.
pub fn left_out(refusal: Note) -> Note {
    Note { message: format!("left out: {}", refusal.message), ..refusal }
}

/// Notes the boot scripts that systemd makes units of.
fn scripts(finder: &Finder, notes: &mut Vec<Note>) {
    let mut paths = vec![String::from("/etc/rc.local")];
    for link in finder.root.list("/etc/rc3.d") {
        let name = link.strip_prefix('S').and_then(|rest| rest.get(2..));
        let lacks_unit =
            |name: &&str| !finder.has(&format!("{}.service", name.trim_end_matches(".sh")));
        paths.extend(name.filter(lacks_unit).map(|name| format!("/etc/init.d/{name}")));
    }
    for path in paths.iter().filter(|path| finder.root.locate(path).exists()) {
        let cause = "is a script with no unit: have the init run it, or write a step for it";
        notes.push(left_out(Note::at(&finder.root.place(path), 0, cause)));
    }
}
