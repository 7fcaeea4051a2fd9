//! The plan and the secrets, for a command that prints what jobs have written.

use crate::config::{self, Source, user_files};
use crate::plan::Plan;
use crate::plan::settings::{Layers, Secrets};
use crate::protocol::Places;
use crate::store::paths::RuntimeDir;
use crate::store::{accepted, versioned};

#[cfg_attr(
    not(feature = "inspect"),
    allow(dead_code, reason = "`systemctl` needs only the secrets")
)]
pub struct Known {
    /// The one in force, or else what the files say.
    pub plan: Plan,
    pub source: Source,
    pub secrets: Secrets,
}

/// Changes nothing.
pub fn read(dir: &RuntimeDir, places: &Places) -> Known {
    let bytes = |path: &str| versioned::read_bytes(path).ok().flatten();
    let source = Source { path: places.config.clone(), preset: places.preset.clone() };
    let (plan, layers) = match bytes(&accepted::path(dir))
        .and_then(|bytes| accepted::decode(&bytes))
    {
        Some(accepted) => (accepted.plan, accepted.facts.layers),
        None => {
            let plan = config::load(&source).plan;
            let user = user_files::check(&plan, &config::Plain, &mut Vec::new(), &mut Vec::new());
            let stored = bytes(&format!("{}/settings.json", places.state_dir));
            let stored = stored.and_then(|bytes| versioned::decode(&bytes)).unwrap_or_default();
            (plan, Layers { user, stored, ..Layers::default() })
        }
    };
    Known { secrets: layers.secrets(&plan.schema), plan, source }
}
