//! Where the configuration and the runtime folder are: by option, by variable, or as usual.

use super::Client;
use crate::child::{DIR_VARIABLE, JOB_VARIABLE};
use crate::config::{self, DEFAULT_PATH, Loaded, Source};
use crate::protocol::{Failure, NOT_RUNNING, Places, Request};
use crate::store::paths::{self, RuntimeDir};
use crate::sys::files;

pub fn source(config: Option<&str>, preset: Option<&str>) -> Source {
    let path = path_from(config, "STOKER_CONFIG").unwrap_or(DEFAULT_PATH.into());
    Source { path, preset: preset.map(String::from) }
}

/// For a client. A user who runs no supervisor means the system's.
pub fn runtime_dir(option: Option<&str>) -> RuntimeDir {
    let usual = || {
        let own = RuntimeDir::usual();
        let is_own = files::exists(&format!("{own}/control")) || !files::exists(RuntimeDir::SYSTEM);
        if is_own { own } else { RuntimeDir::SYSTEM.into() }
    };
    RuntimeDir(path_from(option, DIR_VARIABLE).unwrap_or_else(usual))
}

/// For a supervisor.
pub fn own_runtime_dir(option: Option<&str>) -> RuntimeDir {
    RuntimeDir(path_from(option, DIR_VARIABLE).unwrap_or_else(RuntimeDir::usual))
}

/// Absolute, because jobs start in another directory.
fn path_from(option: Option<&str>, variable: &str) -> Option<String> {
    let given = option.map(String::from).or_else(|| std::env::var(variable).ok())?;
    let path = std::path::absolute(given).ok()?.to_string_lossy().into_owned();
    Some(path.strip_suffix('/').filter(|path| !path.is_empty()).map_or(path.clone(), String::from))
}

/// The job that this command is run from, if that is one of this supervisor's.
pub fn own_job(dir: &RuntimeDir) -> Option<String> {
    std::env::var(JOB_VARIABLE)
        .ok()
        .filter(|_| std::env::var(DIR_VARIABLE).is_ok_and(|own| own == dir.0))
}

/// Where the supervisor says that things are. Without one, where the configuration says; what was
/// recorded is most wanted when things have gone wrong.
pub fn locate(dir: &RuntimeDir, source: Source) -> Result<Places, Failure> {
    match Client::new(dir.clone()).ask(&Request::Logs(None)) {
        Err(failure) if failure.exit == NOT_RUNNING => Ok(configured_places(source)),
        answer => answer,
    }
}

pub fn configured_places(source: Source) -> Places {
    let Loaded { plan, errors, .. } = config::load(&source);
    Places {
        state_dir: paths::state_dir(&plan.supervisor),
        state_doubt: plan.supervisor.doubt_of_state_dir(&errors).cloned(),
        config: source.path,
        preset: source.preset,
        ..Places::default()
    }
}
