//! The versions of an app, in the state folder, and what its keeper leaves in the runtime folder.

use super::paths::RuntimeDir;
use super::{generations, versioned};
use crate::base::decode::with_defaults;
use crate::base::error::Result;
use crate::base::fingerprint;
use crate::plan::settings::Values;
use crate::policy::apps::Record;
use crate::protocol::notify::{self, MAX_MESSAGE, Notice};
use crate::protocol::object;
use crate::sys::files;
use serde::Serialize;

const VERSION: u64 = 1;

with_defaults! {
    /// The image of one service.
    #[derive(Clone, Debug, Default, PartialEq, Serialize)]
    pub struct Pin {
        pub service: String,
        /// As the compose file has it.
        pub name: String,
        pub id: String,
        /// The name with its digest in the registry, if it has come from one.
        pub origin: Option<String>,
    }
}

with_defaults! {
    /// All that it takes to run a version again. Its file never changes.
    #[derive(Clone, Debug, Default, PartialEq, Serialize)]
    pub struct Bundle {
        /// The compose file, the file `.env` beside it, and the folder of both.
        pub compose: String,
        pub dotenv: String,
        pub folder: String,
        pub archives: Vec<String>,
        /// What Compose has made of those.
        pub resolved: String,
        pub pins: Vec<Pin>,
    }
}

/// The socket of an app's keeper.
pub fn socket(dir: &RuntimeDir, app: &str) -> String {
    dir.job(app) + "/app"
}

/// The keeper's last message, for a supervisor that was away.
pub fn message_file(dir: &RuntimeDir, app: &str) -> String {
    dir.job(app) + "/report"
}

pub fn last_notices(dir: &RuntimeDir, app: &str) -> Vec<Notice> {
    notify::parse(&files::read(&message_file(dir, app), MAX_MESSAGE as u64).unwrap_or_default())
}

pub struct Shelf {
    pub state_dir: String,
    pub app: String,
}

impl Shelf {
    fn folder(&self) -> String {
        format!("{}/apps/{}", self.state_dir, self.app)
    }

    fn path(&self, key: u64) -> String {
        format!("{}/{key:016x}.json", self.folder())
    }

    /// A version whose file is lost is left out, and the one before it takes its place.
    pub fn read_record(&self) -> Result<Record> {
        let (path, what) = (self.folder() + "/app.json", format!("the versions of {}", self.app));
        let mut record: Record =
            generations::read(&self.state_dir, &path, &what)?.or_blank(&mut Vec::new());
        let is_lost = |key| self.read_bundle(key).is_err_and(|cause| cause.errno.is_none());
        record.trial.take_if(|trial| is_lost(trial.version.key));
        record.previous.take_if(|version| is_lost(version.key));
        if record.current.is_some_and(|version| is_lost(version.key)) {
            record.current =
                record.trial.take().map(|it| it.version).or_else(|| record.previous.take());
        }
        Ok(record)
    }

    pub fn write_record(&self, record: &Record) -> Result<()> {
        generations::write(&(self.folder() + "/app.json"), &versioned::encode(VERSION, record))
    }

    /// By `SERVICE/NUMBER`: the anonymous volumes of that container, each as `NAME:PATH`.
    pub fn read_volumes(&self) -> Values {
        let bytes = versioned::read_bytes(&(self.folder() + "/volumes.json")).ok().flatten();
        let stored = versioned::envelope(&bytes.unwrap_or_default());
        stored.and_then(|(_, it)| it["volumes"].as_object().cloned()).unwrap_or_default()
    }

    pub fn write_volumes(&self, volumes: Values) -> Result<()> {
        let text = versioned::encode(VERSION, &object(&mut [("volumes", volumes.into())]));
        files::replace_durably(&(self.folder() + "/volumes.json"), text.as_bytes())
    }

    pub fn read_bundle(&self, key: u64) -> Result<Bundle> {
        let (path, what) = (self.path(key), format!("a version of {}", self.app));
        let bundle: Bundle =
            generations::read(&self.state_dir, &path, &what)?.or_blank(&mut Vec::new());
        if bundle.pins.is_empty() { Err(format!("{path} is lost").into()) } else { Ok(bundle) }
    }

    /// Returns its key.
    pub fn write_bundle(&self, bundle: &Bundle) -> Result<u64> {
        let text = versioned::encode(VERSION, bundle);
        let key = fingerprint::of(text.as_bytes());
        if self.read_bundle(key).is_err() {
            generations::write(&self.path(key), &text)?;
        }
        Ok(key)
    }

    pub fn remove_bundle(&self, key: u64) {
        // A spare that outlasted its file would bring that back.
        for ending in [".previous", ".copy", ""] {
            files::remove(&(self.path(key) + ending));
        }
    }

    /// The keys of the bundles that the record does not name.
    pub fn litter(&self, record: &Record) -> Vec<u64> {
        let names = files::list(&self.folder());
        let keys = names
            .iter()
            .filter_map(|name| u64::from_str_radix(name.strip_suffix(".json")?, 16).ok());
        keys.filter(|key| record.versions().all(|version| version.key != *key)).collect()
    }
}
