//! Where the configuration and the runtime folder are: by option, by variable, or as usual.

use crate::child::{DIR_VARIABLE, JOB_VARIABLE};
use crate::config::{DEFAULT_PATH, Source};
use crate::store::paths::RuntimeDir;

pub fn source(config: Option<&str>, preset: Option<&str>) -> Source {
    let path = path_from(config, "STOKER_CONFIG").unwrap_or(DEFAULT_PATH.into());
    Source { path, preset: preset.map(String::from) }
}

pub fn runtime_dir(option: Option<&str>) -> RuntimeDir {
    RuntimeDir(path_from(option, "STOKER_RUNTIME_DIR").unwrap_or_else(RuntimeDir::usual))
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
