//! An app's keeper: the process that carries out `policy::apps`, through Compose and the engine's API.
//! It runs each task in a child, so that it stays small and never waits for the engine.

mod compose;
mod containers;
mod fetch;
mod images;
mod keeper;
mod lanes;
mod logs;
mod processor;
pub mod services;
mod volumes;

pub use keeper::run;

use super::api;
use super::hooks::Call;
use crate::base::error::Result;
use crate::base::fingerprint;
use crate::plan;
use crate::protocol::to_json;
use crate::store::apps::Shelf;
use crate::store::paths::RuntimeDir;
use crate::sys::spawn;
use serde_json::Value;

/// What every task has at hand.
struct Site {
    plan: plan::App,
    shelf: Shelf,
    dir: RuntimeDir,
    /// The job's own, without those that differ from one start to the next.
    variables: Vec<(String, String)>,
}

impl Site {
    fn new(plan: plan::App, dir: RuntimeDir, state_dir: &str, env: &[(String, String)]) -> Self {
        let is_own = |name: &str| !name.starts_with("STOKER_") && name != "NOTIFY_SOCKET";
        let variables = env.iter().filter(|(name, _)| is_own(name)).cloned().collect();
        Self {
            shelf: Shelf { state_dir: state_dir.into(), app: plan.name.clone() },
            plan,
            dir,
            variables,
        }
    }

    fn digest_of_variables(&self) -> u64 {
        let add = |digest, (name, value): &(String, String)| {
            fingerprint::add(digest, name, &value.as_str().into())
        };
        self.variables.iter().fold(fingerprint::EMPTY, add)
    }

    /// In the runtime folder.
    fn file(&self, name: &str) -> String {
        format!("{}/{name}", self.dir.job(&self.plan.name))
    }

    /// Null if the engine has no such thing.
    fn call(&self, method: &str, path: &str) -> Result<Value> {
        // A start or a stop takes as long as its container does.
        let timeout = if method == "GET" { api::TIMEOUT } else { 10 * api::TIMEOUT };
        Ok(api::call(&self.plan.socket, method, path, timeout)?.unwrap_or_default())
    }
}

/// `builtin:app` becomes the keeper, and `builtin:app stopped` follows its end.
pub fn hook(call: &Call<'_>) -> Result<()> {
    let plan = call.job.app.as_deref().ok_or("builtin:app is only for an [app] table")?;
    if call.arguments.is_empty() {
        // It is a new run of this program, since a fork would keep all of the supervisor's memory.
        let words = ["app-keeper".into(), "keep-app".into(), to_json(plan).to_string()];
        return Err(spawn::exec("/proc/self/exe", &words, call.env).into());
    }
    let site = Site::new(plan.clone(), call.dir.clone(), call.state_dir, call.env);
    if call.is_dismissed { site.stop() } else { Ok(()) }
}
