//! An app's containers: looking at them, having Compose bring them up, and stopping them.

use super::compose::Compose;
use super::{Site, services};
use crate::base::error::Result;
use crate::engine::tending::describe::{self, APP_LABEL, text};
use crate::engine::{api, verify};
use crate::policy::Container;
use crate::policy::apps::{Composed, Version};
use crate::store::apps::Bundle;
use crate::sys::{clock, files};
use serde_json::Value;
use std::io::BufRead;

/// In the runtime folder: what Compose has brought up in this boot.
const COMPOSED: &str = "composed";
const UP: [&str; 4] = ["up", "-d", "--no-build", "--remove-orphans"];
/// While Compose replaces a container, one of the two has this many digits and a `_` before its name.
const PREFIX: usize = 12;

fn name_of(listed: &Value) -> &str {
    text(&listed["Names"][0]).trim_start_matches('/')
}

fn service_of(listed: &Value) -> &str {
    text(&listed["Labels"][super::volumes::SERVICE_LABEL])
}

fn is_running(listed: &Value) -> bool {
    listed["State"] == "running"
}

impl Site {
    /// For a query of the engine's. `more` is JSON that begins with a comma.
    pub(super) fn filter(&self, more: &str) -> String {
        api::escape(&format!(r#"{{"label":["{APP_LABEL}={}"]{more}}}"#, self.plan.name))
    }

    fn list(&self) -> Result<Vec<Value>> {
        match self.call("GET", &format!("/containers/json?all=1&filters={}", self.filter("")))? {
            Value::Array(mut all) => {
                all.retain(|listed| verify::is_id(text(&listed["Id"]).as_bytes()));
                Ok(all)
            }
            _ => Err("the engine's answer is no list of containers".into()),
        }
    }

    fn order(&self, method: &str, listed: &Value, verb: &str) -> Result<Value> {
        self.call(method, &format!("/containers/{}{verb}", text(&listed["Id"])))
    }

    pub(super) fn look(&self, start: &[String]) -> Result<Vec<Container>> {
        // The description has the cause of a start that fails.
        start.iter().for_each(|id| drop(self.call("POST", &format!("/containers/{id}/start"))));
        let mut all = Vec::new();
        for listed in self.list()? {
            let inspected = Some(self.order("GET", &listed, "/json")?).filter(|it| !it.is_null());
            all.extend(inspected.map(|it| describe::container(text(&listed["Id"]), &it, &[])));
        }
        for container in all.iter_mut().filter(|container| container.has_finished()) {
            container.is_task = !self.was_signalled(&container.id);
        }
        Ok(all)
    }

    /// A daemon that is told to stop may exit with status 0, and has not finished for all that.
    fn was_signalled(&self, id: &str) -> bool {
        // podman has no event for the signal of a stop, and at times none for the stop.
        let podman = self.call("GET", &format!("/v4.0.0/libpod/containers/{id}/json"));
        if podman.is_ok_and(|inspected| inspected["State"]["StoppedByUser"] == true) {
            return true;
        }
        let filter = self.filter(&format!(r#","container":["{id}"],"event":["start","kill"]"#));
        let path = format!("/events?since=1&until={}.999&filters={filter}", clock::date());
        let events = api::follow(&self.plan.socket, &path).into_iter().flat_map(BufRead::lines);
        events
            .map_while(|line| line.ok())
            .last()
            .is_some_and(|it| verify::json::decode(it.as_bytes())["Action"] == "kill")
    }

    pub(super) fn composed(&self) -> Option<Composed> {
        let note = files::read_line(&self.file(COMPOSED))?;
        let (effect, containers) = note.split_once(' ')?;
        Some(Composed { effect: effect.parse().ok()?, containers: containers.parse().ok()? })
    }

    /// Returns how many containers the version has.
    pub(super) fn compose(&self, version: Version) -> Result<usize> {
        files::remove(&self.file(COMPOSED));
        let (bundle, compose) = (self.shelf.read_bundle(version.key)?, Compose::new(self, "up"));
        for pin in &bundle.pins {
            if !self.has_image(&pin.id)? {
                let _lock = self.lock_images();
                let brought = self.bring_back(pin, &bundle, &compose);
                self.restore_names(&bundle);
                brought?;
            }
            self.keep_image(pin)?;
        }
        self.finish_replacements()?;
        let all = self.list()?;
        // The way back must not wait for a disk that is full.
        let _ = self.note_volumes(&all);
        self.offer_volumes(&all, &bundle)?;
        for listed in all.iter().filter(|listed| self.is_beyond_starting(listed)) {
            let _ = compose.manage(
                &bundle,
                &["up", "--no-start", "--no-deps", "--force-recreate", service_of(listed)],
            );
        }
        let names = bundle.pins.iter().map(|pin| pin.service.as_str());
        let command: Vec<&str> = UP.into_iter().chain(names).collect();
        compose.manage(&bundle, &command).inspect_err(|_| self.compose_each(&bundle, &compose))?;
        let all = self.list()?;
        let _ = self.note_volumes(&all);
        let containers = all.len();
        let _ = files::replace(
            &self.file(COMPOSED),
            format!("{} {containers}", version.effect).as_bytes(),
            0o600,
        );
        Ok(containers)
    }

    /// Version 2 gives up at the first failure, also on the services that do not depend on it.
    fn compose_each(&self, bundle: &Bundle, compose: &Compose<'_>) {
        let is_version_2 = services::top(&bundle.resolved, "name").is_some();
        for pin in bundle.pins.iter().filter(|_| is_version_2 && bundle.pins.len() > 1) {
            let runs = |listed: &Value| is_running(listed) && service_of(listed) == pin.service;
            if self.list().is_ok_and(|all| !all.iter().any(runs)) {
                let _ = compose.manage(bundle, &[&UP[..], &[&pin.service]].concat());
            }
        }
    }

    /// Compose does not go on from a replacement that was cut short. The container that has never
    /// run goes, since the other one may be all that knows of an anonymous volume.
    fn finish_replacements(&self) -> Result<()> {
        let all = self.list()?;
        for renamed in &all {
            let parts = name_of(renamed).split_once('_');
            let is_prefix = |digits: &str| {
                digits.len() == PREFIX && digits.bytes().all(|it| it.is_ascii_hexdigit())
            };
            let Some((_, name)) = parts.filter(|(digits, _)| is_prefix(digits)) else { continue };
            match all.iter().find(|twin| name_of(twin) == name) {
                Some(twin) if renamed["State"] != "created" && twin["State"] == "created" => {
                    self.order("DELETE", twin, "?force=1")?;
                }
                Some(_) => {
                    self.order("DELETE", renamed, "?force=1")?;
                    continue;
                }
                None => {}
            }
            self.order("POST", renamed, &format!("/rename?name={}", api::escape(name)))?;
        }
        Ok(())
    }

    /// Whether it is dead, or knows its network by an ID that is gone.
    fn is_beyond_starting(&self, listed: &Value) -> bool {
        let networks = listed["NetworkSettings"]["Networks"].as_object().into_iter().flatten();
        let mut ids = networks
            .filter(|(name, _)| *name != "bridge")
            .map(|(_, network)| text(&network["NetworkID"]));
        let is_gone = |id: &str| {
            verify::is_id(id.as_bytes())
                && self.call("GET", &format!("/networks/{id}")).is_ok_and(|it| it.is_null())
        };
        listed["State"] == "dead" || (!is_running(listed) && ids.any(is_gone))
    }

    /// Compose stops them side by side, and each before those that it depends on.
    pub(super) fn stop(&self) -> Result<()> {
        files::remove(&self.file(COMPOSED));
        if self.list()?.iter().filter(|listed| is_running(listed)).count() > 1 {
            let version = self.shelf.read_record().ok().and_then(|record| record.target());
            if let Some(bundle) = version.and_then(|it| self.shelf.read_bundle(it.key).ok()) {
                let _ = Compose::new(self, "up").manage(&bundle, &["stop"]);
            }
        }
        let all = self.list()?;
        let mut left =
            all.iter().filter(|listed| is_running(listed) || listed["State"] == "paused");
        left.try_for_each(|listed| self.order("POST", listed, "/stop").map(drop))
    }
}
