//! Keeps an anonymous volume with its service. Compose hands it from a container to its replacement,
//! but forgets it once a container is gone, as when a version on trial lacks that service.

use super::Site;
use crate::base::error::Result;
use crate::engine::tending::describe::{APP_LABEL, text};
use crate::engine::{api, verify};
use crate::protocol::object;
use crate::store::apps::Bundle;
use serde_json::Value;

pub const SERVICE_LABEL: &str = "com.docker.compose.service";
const NUMBER_LABEL: &str = "com.docker.compose.container-number";

fn place_of(listed: &Value) -> String {
    format!("{}/{}", text(&listed["Labels"][SERVICE_LABEL]), text(&listed["Labels"][NUMBER_LABEL]))
}

impl Site {
    /// `all` is the engine's list of the app's containers.
    pub(super) fn note_volumes(&self, all: &[Value]) -> Result<()> {
        let stored = self.shelf.read_volumes();
        let mut volumes = stored.clone();
        for listed in all {
            let mounts = listed["Mounts"].as_array().into_iter().flatten();
            let anonymous = mounts.filter(|mount| verify::is_id(text(&mount["Name"]).as_bytes()));
            let binds: Vec<Value> = anonymous
                .map(|it| format!("{}:{}", text(&it["Name"]), text(&it["Destination"])).into())
                .collect();
            // The engine lists them in any order.
            let known = stored.get(&place_of(listed)).and_then(Value::as_array);
            if !binds.iter().all(|bind| known.is_some_and(|known| known.contains(bind))) {
                volumes.insert(place_of(listed), binds.into());
            }
        }
        if volumes == stored { Ok(()) } else { self.shelf.write_volumes(volumes) }
    }

    /// For each container that is gone, makes one with its volumes, for Compose to replace.
    pub(super) fn offer_volumes(&self, all: &[Value], bundle: &Bundle) -> Result<()> {
        for (place, binds) in &self.shelf.read_volumes() {
            let (service, number) = place.split_once('/').unwrap_or_default();
            let is_gone = all.iter().all(|listed| place_of(listed) != *place);
            let Some(pin) = bundle.pins.iter().find(|pin| is_gone && pin.service == service) else {
                continue;
            };
            let labels = &mut [
                (APP_LABEL, self.plan.name.as_str().into()),
                ("com.docker.compose.project", self.plan.name.as_str().into()),
                (SERVICE_LABEL, service.into()),
                (NUMBER_LABEL, number.into()),
                ("com.docker.compose.oneoff", "False".into()),
                ("com.docker.compose.config-hash", "none".into()),
            ];
            let container = object(&mut [
                ("Image", pin.id.as_str().into()),
                ("Cmd", vec![Value::from("never-started")].into()),
                ("Labels", object(labels)),
                (
                    "HostConfig",
                    object(&mut [("Binds", binds.clone()), ("NetworkMode", "none".into())]),
                ),
            ]);
            api::post(&self.plan.socket, "/containers/create", &container)?;
        }
        Ok(())
    }
}
