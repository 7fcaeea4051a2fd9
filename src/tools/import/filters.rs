//! The sandboxing directives that list what is allowed or, after a `~`, what is not.

use super::index::Index;
use super::job::{Job, accepts, quote};
use super::loaded::{Directive, Unit};
use crate::tools::unit::values::{boolean, count};

const NAMESPACES: &str = "cgroup ipc mnt net pid time user uts";
const UNKNOWN: &str = "is unknown to stoker, and is left out";

/// The lines of one directive, added up.
#[derive(Default)]
struct Filter {
    /// What the first line is. `None` restricts nothing.
    allows: Option<bool>,
    /// For each word, 1 if the last line that has it allows it.
    words: Index,
}

impl Filter {
    /// `key` is one of `confine` that takes the words.
    fn read(unit: &Unit, name: &str, key: &str) -> Self {
        let mut filter = Self::default();
        for directive in unit.all(name) {
            let (value, is_bounding) = (directive.value.as_str(), name == "CapabilityBoundingSet");
            if value.is_empty() || value == "~" || value == "none" || boolean(value).is_some() {
                let is_closed = value == "none"
                    || boolean(value) == Some(true)
                    || (is_bounding && value.is_empty());
                filter = Self { allows: is_closed.then_some(true), ..Self::default() };
                continue;
            }
            let allows = !value.starts_with('~');
            filter.allows.get_or_insert(allows);
            for word in value.trim_start_matches('~').split_ascii_whitespace() {
                let word = word.trim_matches(['"', '\'']);
                let (word, error) = word.split_once(':').unwrap_or((word, ""));
                if !error.is_empty() {
                    directive.note_on(
                        word,
                        "fails as the other calls do: a call has no error of its own",
                    );
                }
                if filter.words.has(word) || takes(directive, key, word) {
                    filter.words.put(word, allows.into());
                }
            }
        }
        filter
    }

    /// Adds to the list `key` the words that are allowed, or those that are not.
    fn write(&self, allowed: bool, key: &str, job: &mut Job) {
        if allowed {
            job.confine(key, String::new());
        }
        for word in self.words.sorted().filter(|word| self.words.find(word) == Some(allowed.into()))
        {
            job.confine(key, quote(word));
        }
    }
}

fn takes(directive: &Directive, key: &str, word: &str) -> bool {
    let is_taken = accepts(&format!("confine.{key}"), &format!("[{}]", quote(word)));
    if !is_taken {
        directive.lose_on(word, UNKNOWN);
    }
    is_taken
}

pub fn translate(unit: &Unit, job: &mut Job) {
    for (name, allow, deny) in [
        ("CapabilityBoundingSet", "capabilities", "drop_capabilities"),
        ("RestrictAddressFamilies", "address_families", "deny_address_families"),
    ] {
        let filter = Filter::read(unit, name, allow);
        if let Some(allows) = filter.allows {
            filter.write(allows, if allows { allow } else { deny }, job);
        }
    }
    let ambient = Filter::read(unit, "AmbientCapabilities", "ambient");
    match ambient.allows {
        Some(true) => ambient.write(true, "ambient", job),
        Some(false) => unit
            .list("AmbientCapabilities")
            .iter()
            .for_each(|line| line.lose("dropped: name those that it needs")),
        None => {}
    }
    let namespaces = Filter::read(unit, "RestrictNamespaces", "namespaces");
    if let Some(allows) = namespaces.allows {
        job.confine("namespaces", String::new());
        for name in NAMESPACES
            .split(' ')
            .filter(|name| namespaces.words.find(name).map_or(!allows, |bit| bit == 1))
        {
            job.confine("namespaces", quote(name));
        }
    }
    system_calls(unit, job);
    devices(unit, job);
    for (name, key) in [("IPAddressDeny", "ip_deny"), ("IPAddressAllow", "ip_allow")] {
        for directive in
            unit.list(name).into_iter().filter(|_| !unit.list("IPAddressDeny").is_empty())
        {
            for word in
                directive.value.split_ascii_whitespace().filter(|word| takes(directive, key, word))
            {
                job.confine(key, quote(word));
            }
        }
    }
}

fn system_calls(unit: &Unit, job: &mut Job) {
    let calls = Filter::read(unit, "SystemCallFilter", "system_calls.deny");
    let error = unit.list("SystemCallErrorNumber").pop().filter(|error| error.value != "kill");
    if let Some(allows) = calls.allows {
        if allows {
            calls.write(true, "system_calls.allow", job);
        }
        calls.write(false, "system_calls.deny", job);
        let later = unit
            .list("SystemCallFilter")
            .into_iter()
            .filter(|line| !allows && !line.value.starts_with('~'));
        later.for_each(|line| line.note("a call that is also in a denied group stays denied"));
        if let Some(error) = error {
            let value =
                count(&error.value).map_or(quote(&error.value), |number| number.to_string());
            let is_known = accepts("confine.system_calls.errno", &value);
            job.confine_by("system_calls.errno", if is_known { value } else { quote("EPERM") });
            if !is_known {
                error.note("became EPERM: write the error's number to keep it");
            }
        }
    }
    for directive in unit.list("SystemCallArchitectures") {
        job.confine_by("native_calls_only", "true".into());
        if directive.value != "native" {
            directive.note("only the calls of stoker's own architecture are allowed");
        }
    }
}

fn devices(unit: &Unit, job: &mut Job) {
    let allowed = unit.list("DeviceAllow");
    let policy =
        unit.choice("DevicePolicy", "auto closed strict").filter(|policy| policy.value != "auto");
    if allowed.is_empty() && policy.is_none() {
        return;
    }
    if let Some(strict) = policy.filter(|policy| policy.value == "strict") {
        strict.lose("became \"closed\": /dev/null, /dev/random, /dev/tty and their like stay open");
    }
    job.confine("devices", String::new());
    for directive in allowed {
        let device = unit.words(directive).join(" ");
        if takes(directive, "devices", &device) {
            job.confine("devices", quote(&device));
        }
    }
    if unit.enabled("ProtectClock").is_some() {
        job.confine("devices", quote("char-rtc r"));
    }
}
