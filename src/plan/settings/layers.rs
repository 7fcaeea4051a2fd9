//! The layers of values, and what follows from them: what is wanted, what is in force, and what
//! waits for a reboot.

use super::{Apply, Key, Schema, Secrets, Values, as_text};
use crate::base::fingerprint;
use serde::{Deserialize, Serialize};
use serde_json::Value;

const MAX_SEEN: usize = 32;

/// What `set` has stored. Values that the schema does not know are kept and ignored.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Stored {
    pub values: Values,
    /// The values to go back to, for as long as some of `values` have not proved themselves.
    pub previous: Option<Values>,
    /// What was stored before the change that is on trial. It differs from `previous` in the values
    /// that wait for a reboot.
    pub before: Option<Values>,
    /// The last change has failed its trial.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub rolled_back: bool,
}

impl Stored {
    /// The key's value, and those that it may go back to.
    pub fn all_of(&self, key: &Key) -> impl Iterator<Item = &Value> {
        let all = [Some(&self.values), self.previous.as_ref(), self.before.as_ref()];
        all.map(|values| values?.get(&key.name)).into_iter().flatten()
    }

    fn new(values: Values, proven: Values) -> Self {
        Self { previous: (proven != values).then_some(proven), values, ..Self::default() }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Layers {
    pub user: Values,
    pub stored: Stored,
    /// What each key of a `reboot` section was when this boot first saw it; null for no value.
    pub boot: Values,
    /// The latest secrets of this boot. One that has been replaced may still be in a log.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub seen: Vec<String>,
}

impl Layers {
    /// The value by precedence, and the name of the layer that gives it.
    pub fn wanted_from<'a>(&'a self, key: &'a Key) -> Option<(&'a Value, &'static str)> {
        let layers = [
            (self.stored.values.get(&key.name), "set"),
            (self.user.get(&key.name), "user-data"),
            (key.default.as_ref(), "default"),
        ];
        layers.into_iter().find_map(|(value, layer)| {
            value.filter(|value| key.kind.check(value).is_ok()).map(|value| (value, layer))
        })
    }

    pub fn wanted<'a>(&'a self, key: &'a Key) -> Option<&'a Value> {
        self.wanted_from(key).map(|(value, _)| value)
    }

    /// The value that a job gets if it starts now.
    pub fn in_force<'a>(&'a self, key: &'a Key) -> Option<&'a Value> {
        match self.boot.get(&key.name) {
            Some(value) if key.apply == Apply::Reboot => {
                Some(value).filter(|value| !value.is_null())
            }
            _ => self.wanted(key),
        }
    }

    /// Fixes, until the next boot, each `reboot` key that is not fixed yet.
    pub fn pin(&mut self, schema: &Schema) {
        for key in schema.keys.iter().filter(|key| key.apply == Apply::Reboot) {
            let value = self.wanted(key).cloned().unwrap_or_default();
            self.boot.entry(&key.name).or_insert(value);
        }
    }

    pub fn reboot_required(&self, schema: &Schema) -> Vec<String> {
        let pending = schema.keys.iter().filter(|key| self.in_force(key) != self.wanted(key));
        let mut sections: Vec<String> = pending.map(|key| key.section().into()).collect();
        sections.dedup();
        sections
    }

    /// The `set` keys that are in force without having proved themselves.
    pub fn on_trial<'a>(&self, schema: &'a Schema) -> Vec<&'a Key> {
        let Some(previous) = &self.stored.previous else { return Vec::new() };
        let differs = |key: &&Key| previous.get(&key.name) != self.stored.values.get(&key.name);
        schema
            .keys
            .iter()
            .filter(differs)
            .filter(|key| self.in_force(key) == self.wanted(key))
            .collect()
    }

    /// With new stored values, which have yet to prove themselves.
    pub fn proposed(&self, schema: &Schema, values: Values) -> Self {
        let proven = self.stored.previous.as_ref().unwrap_or(&self.stored.values).clone();
        let mut layers = Self { stored: Stored::new(values, proven), ..self.clone() };
        if !layers.on_trial(schema).is_empty() {
            layers.stored.before = Some(self.stored.values.clone());
        }
        layers
    }

    /// After a trial that went well. Values that wait for a reboot stand trial then.
    pub fn confirmed(&self, schema: &Schema) -> Self {
        let mut proven = self.stored.values.clone();
        for key in schema.keys.iter().filter(|key| self.in_force(key) != self.wanted(key)) {
            copy(key, self.stored.previous.as_ref().unwrap_or(&self.stored.values), &mut proven);
        }
        let stored = Stored::new(self.stored.values.clone(), proven);
        Self { stored: Stored { rolled_back: self.stored.rolled_back, ..stored }, ..self.clone() }
    }

    /// After a trial that failed: the proven values are in force, and those that were waiting for a
    /// reboot before the change go on waiting.
    pub fn rolled_back(&self, schema: &Schema) -> Self {
        let proven = self.stored.previous.as_ref().unwrap_or(&self.stored.values);
        let mut layers = self.clone();
        let mut values = self.stored.before.as_ref().unwrap_or(&self.stored.values).clone();
        for key in self.on_trial(schema) {
            let untouched = values.get(&key.name) == self.stored.values.get(&key.name);
            if untouched || key.apply != Apply::Reboot {
                copy(key, proven, &mut values);
            }
            layers.boot.remove(&key.name);
        }
        layers.stored.values.clone_from(proven);
        layers.pin(schema);
        layers.stored = Stored { rolled_back: true, ..Stored::new(values, proven.clone()) };
        layers
    }

    pub fn environment(&self, schema: &Schema, sections: &[String]) -> Vec<(String, String)> {
        let mut env = Vec::new();
        for key in schema.keys_of(sections) {
            if let Some(value) = self.in_force(key) {
                env.extend(key.env.iter().map(|name| (name.clone(), as_text(value))));
            }
        }
        env
    }

    /// A digest of the values in force that reach a subscriber of `sections` by `apply`.
    pub fn fingerprint(&self, schema: &Schema, sections: &[String], apply: Apply) -> u64 {
        let keys = schema.keys_of(sections).filter(|key| key.apply == apply);
        keys.fold(fingerprint::EMPTY, |digest, key| match self.in_force(key) {
            Some(value) => fingerprint::add(digest, &key.name, value),
            None => digest,
        })
    }

    /// A digest of the variables and JSON keys by which the values in force reach a subscriber of
    /// `sections`: of those that a reload can change, or else of all others. It is never 0.
    pub fn routes(&self, schema: &Schema, sections: &[String], apply: Apply) -> u64 {
        let keys = schema.keys_of(sections).filter(|key| self.in_force(key).is_some());
        let keys = keys.filter(|key| (key.apply == Apply::Reload) == (apply == Apply::Reload));
        keys.fold(1, |digest, key| {
            let mut route: Vec<&str> = key.env.iter().map(String::as_str).collect();
            if let Some((file, json_key)) = &key.json {
                let file = schema.files.iter().find(|known| known.name == *file);
                route.extend([file.map_or("", |file| &file.path), json_key]);
            }
            fingerprint::add(digest, &key.name, &route.join("\n").into()) | 1
        })
    }

    /// Every secret value, old or new.
    pub fn secrets(&self, schema: &Schema) -> Secrets {
        let mut secrets = Secrets::default();
        self.secret_values(schema).iter().chain(&self.seen).for_each(|value| secrets.add(value));
        secrets
    }

    /// Hides them in text that a job wrote.
    pub fn mask(&self, schema: &Schema, text: &str) -> String {
        self.secrets(schema).mask(text)
    }

    /// Makes `mask` hide the present secrets even after they have been replaced.
    pub fn note_secrets(&mut self, schema: &Schema) {
        for secret in self.secret_values(schema) {
            self.seen.retain(|other| *other != secret);
            self.seen.insert(0, secret);
        }
        self.seen.truncate(MAX_SEEN);
    }

    fn secret_values(&self, schema: &Schema) -> Vec<String> {
        let mut secrets = Vec::new();
        for key in schema.keys.iter().filter(|key| key.secret) {
            let layers = [
                Some(&self.stored.values),
                self.stored.previous.as_ref(),
                Some(&self.user),
                Some(&self.boot),
            ];
            let values = layers.into_iter().filter_map(|values| values?.get(&key.name));
            for value in values.chain(&key.default) {
                for item in value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice) {
                    secrets.push(as_text(item));
                }
            }
        }
        secrets
    }
}

fn copy(key: &Key, from: &Values, to: &mut Values) {
    match from.get(&key.name) {
        Some(value) => to.insert(key.name.clone(), value.clone()),
        None => to.remove(&key.name),
    };
}
