//! What stoker must know of each service, from the file that `compose config` has printed.
//!
//! That is no YAML to be parsed. Both versions of Compose print one key a line, indented by two for
//! each level, and the rest of a long value further in than its key.

use crate::base::text::among;

#[derive(Debug, Default, PartialEq)]
pub struct Service<'a> {
    pub name: &'a str,
    pub image: &'a str,
    restart: &'a str,
    /// Of its `deploy.restart_policy`.
    condition: Option<&'a str>,
    keys: Vec<&'a str>,
}

impl Service<'_> {
    pub fn has(&self, key: &str) -> bool {
        self.keys.contains(&key)
    }

    pub fn has_restart_policy(&self) -> bool {
        self.condition.is_some()
    }

    /// Whether exit status 0 means that it has finished.
    pub fn is_task(&self) -> bool {
        match (self.condition, self.restart) {
            (Some(condition), _) => among(condition, "none on-failure"),
            (None, "") => !self.has("ports"),
            (None, restart) => !among(restart, "always unless-stopped"),
        }
    }
}

fn unquoted(text: &str) -> &str {
    text.trim().trim_matches(['\'', '"'])
}

pub fn of(resolved: &str) -> Vec<Service<'_>> {
    let mut all: Vec<Service<'_>> = Vec::new();
    // The last key at each level.
    let mut path = [""; 5];
    for line in resolved.lines() {
        let entry = line.trim_start_matches(' ');
        let level = (line.len() - entry.len()) / 2;
        let Some((key, value)) = entry.split_once(':').filter(|_| level < path.len()) else {
            continue;
        };
        let value = unquoted(value);
        path[level] = unquoted(key);
        match (&path[..=level], all.last_mut()) {
            (&["services", name], _) => all.push(Service { name, ..Service::default() }),
            (["services", _, "image"], Some(service)) => service.image = value,
            (["services", _, "restart"], Some(service)) => service.restart = value,
            (&["services", _, key], Some(service)) => service.keys.push(key),
            (["services", _, "deploy", "restart_policy"], Some(service)) => {
                service.condition = Some("")
            }
            (["services", _, "deploy", "restart_policy", "condition"], Some(service)) => {
                service.condition = Some(value)
            }
            _ => {}
        }
    }
    all
}

/// The value of a key at the top, such as `version`.
pub fn top<'a>(resolved: &'a str, key: &str) -> Option<&'a str> {
    resolved.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix(':').map(unquoted))
}
