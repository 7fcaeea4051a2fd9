//! The supervisor's cgroup tree: an uncapped root, a leaf for itself, and one for each job.
//! On v1 and hybrid systems, this is the `pids` hierarchy.

use super::{files, mounts};
use crate::base::error::Explain;
use crate::base::error::Result;
use crate::base::text::has_word;

/// No job can have this name.
pub const OWN_LEAF: &str = "_supervisor";
const CAPS: [&str; 4] = ["pids.max", "memory.max", "memory.high", "cpu.max"];
const WEIGHTS: [(&str, &str); 2] = [("cpu.weight", "100"), ("io.weight", "default 100")];
/// How many leaves a job may turn into parents before it has to do without one.
const MAX_LEAVES: usize = 1000;

#[derive(Clone, Debug, PartialEq)]
pub enum CgroupChoice {
    Auto,
    Off,
    Path(String),
}

pub struct Tree {
    mount: String,
    /// Below `mount`, with a leading slash.
    root: String,
}

impl Tree {
    /// Makes the tree and moves this process into it. `None` if cgroups are off.
    pub fn enter(choice: &CgroupChoice, warnings: &mut Vec<String>) -> Result<Option<Self>> {
        if *choice == CgroupChoice::Off {
            return Ok(None);
        }
        let (mount, own) = locate().ok_or("no cgroup file system is mounted")?;
        // After a re-exec, this process is already in its leaf.
        let placed =
            own.strip_suffix(&format!("/stoker/{OWN_LEAF}")).unwrap_or(&own).trim_end_matches('/');
        let (base, root) = match choice {
            CgroupChoice::Path(path) => ("", path.clone()),
            CgroupChoice::Auto | CgroupChoice::Off => (placed, format!("{placed}/stoker")),
        };
        let tree = Self { mount, root };
        tree.join(OWN_LEAF, &[])?;
        let ends = tree.root.match_indices('/').map(|(end, _)| end).chain([tree.root.len()]);
        for end in ends.filter(|end| *end >= base.len()) {
            warnings.extend(tree.enable_controllers(&tree.root[..end]).err().map(String::from));
        }
        Ok(Some(tree))
    }

    fn file(&self, group: &str, name: &str) -> String {
        format!("{}{group}/{name}", self.mount)
    }

    fn enable_controllers(&self, group: &str) -> Result<()> {
        let available =
            files::read_line(&self.file(group, "cgroup.controllers")).unwrap_or_default();
        let mut result = Ok(());
        for controller in available.split_ascii_whitespace() {
            let written = files::write_line(
                &self.file(group, "cgroup.subtree_control"),
                &format!("+{controller}"),
            );
            result = result.and(
                written
                    .cannot("enable", &format!("the {controller} controller in cgroup {group}/")),
            );
        }
        result
    }

    /// Moves this process into the job's leaf, gives that `caps` and no others, and lifts those on
    /// the root.
    pub fn join(&self, job: &str, caps: &[(&str, String)]) -> Result<()> {
        for attempt in 0..MAX_LEAVES {
            let group = match attempt {
                0 => format!("{}/{job}", self.root),
                _ => format!("{}/{job}+{attempt}", self.root),
            };
            let folder = self.file(&group, "");
            // The name may be that of a control file; or the job has made its leaf a parent.
            let is_file =
                std::fs::metadata(folder.trim_end_matches('/')).is_ok_and(|entry| entry.is_file());
            let delegates = files::read_line(&self.file(&group, "cgroup.subtree_control"));
            if is_file || delegates.is_some_and(|controllers| !controllers.is_empty()) {
                continue;
            }
            files::make_folders(&folder, 0o755)?;
            let lifted = self.lift_caps(&self.root).and(self.set_caps(&group, caps));
            return files::write_line(&self.file(&group, "cgroup.procs"), "0")
                .cannot("join cgroup", &group)
                .and(lifted);
        }
        Err(format!("cannot join cgroup {}/{job}: no free leaf", self.root).into())
    }

    /// The folder of the job's leaf, if this process is in it.
    #[cfg(feature = "confine")]
    pub fn joined(&self, job: &str) -> Option<String> {
        let (_, own) = locate()?;
        let leaf = own.strip_prefix(&self.root)?.strip_prefix('/')?;
        (leaf.split('+').next() == Some(job)).then(|| self.file(&own, ""))
    }

    fn set_caps(&self, group: &str, caps: &[(&str, String)]) -> Result<()> {
        let defaults = CAPS.map(|cap| (cap, "max"));
        let mut result = Ok(());
        for (name, default) in defaults.into_iter().chain(WEIGHTS) {
            let file = self.file(group, name);
            let wanted = caps.iter().find(|(cap, _)| *cap == name).map(|(_, value)| value.as_str());
            let written = match (wanted, files::read_line(&file)) {
                (Some(_), None) => {
                    Err(format!("cannot set {name}: cgroup {group} has no such controller").into())
                }
                (None, None) => continue,
                (None, Some(present))
                    if present.split('\n').next() == Some(default)
                        || present.starts_with("max") =>
                {
                    continue;
                }
                (_, Some(_)) => {
                    let value = wanted.unwrap_or(default);
                    files::write_line(&file, value).cannot(&format!("write \"{value}\" to"), &file)
                }
            };
            result = result.and(written);
        }
        result
    }

    /// A cap on these keeps us from forking the child that would lift it.
    pub fn lift_own_caps(&self) {
        for group in [&self.root, &format!("{}/{OWN_LEAF}", self.root)] {
            // The next fork says so if it is still in the way.
            let _ = self.lift_caps(group);
        }
    }

    fn caps(&self, group: &str) -> impl Iterator<Item = (&'static str, String)> {
        let values = CAPS
            .into_iter()
            .filter_map(move |cap| Some((cap, files::read_line(&self.file(group, cap))?)));
        values.filter(|(_, value)| !value.starts_with("max"))
    }

    fn lift_caps(&self, group: &str) -> Result<()> {
        self.caps(group).try_for_each(|(cap, _)| {
            let file = self.file(group, cap);
            files::write_line(&file, "max").cannot("write \"max\" to", &file)
        })
    }

    /// The caps above the root. They bind every job, and are not ours to lift.
    pub fn ancestor_caps(&self) -> Vec<String> {
        let mut found = Vec::new();
        for group in self.root.match_indices('/').map(|(end, _)| &self.root[..end]) {
            let name = if group.is_empty() { "/" } else { group };
            found.extend(
                self.caps(group)
                    .map(|(cap, value)| format!("cgroup {name} caps every job: {cap} is {value}")),
            );
        }
        found
    }

    /// The pids in and below the leaves of one job, or of all.
    pub fn members(&self, job: Option<&str>) -> Vec<i32> {
        let mut groups = files::list(&self.file(&self.root, ""));
        groups
            .retain(|leaf| job.map_or(leaf != OWN_LEAF, |job| leaf.split('+').next() == Some(job)));
        groups = groups.iter().map(|leaf| format!("{}/{leaf}", self.root)).collect();
        let mut pids = Vec::new();
        while let Some(group) = groups.pop() {
            let Some(listed) = files::read_line(&self.file(&group, "cgroup.procs")) else {
                continue;
            };
            pids.extend(listed.lines().filter_map(|pid| pid.parse::<i32>().ok()));
            groups.extend(
                files::list(&self.file(&group, "")).iter().map(|below| format!("{group}/{below}")),
            );
        }
        pids
    }

    /// Removes the leaf of a job that is gone, unless something is still in it.
    pub fn remove(&self, job: &str) {
        let _ = std::fs::remove_dir(self.file(&self.root, job));
    }
}

/// The mount point of the hierarchy to use, and this process's group below it.
fn locate() -> Option<(String, String)> {
    let mounts = mounts::table();
    let v1 =
        mounts.iter().rfind(|mount| mount.kind == "cgroup" && has_word(&mount.options, "pids"));
    let mount = v1.or(mounts.iter().rfind(|mount| mount.kind == "cgroup2"))?;
    let memberships = files::read_line("/proc/self/cgroup")?;
    let own = group_in(&memberships, if v1.is_some() { "pids" } else { "" })?;
    Some((
        mount.point.clone(),
        own.strip_prefix(mount.root.trim_end_matches('/')).unwrap_or(own).into(),
    ))
}

/// A process's group, by the text of its /proc/PID/cgroup. No `controller` means the v2 hierarchy.
pub fn group_in<'a>(memberships: &'a str, controller: &str) -> Option<&'a str> {
    memberships.lines().find_map(|line| {
        let (controllers, path) = line.split_once(':')?.1.split_once(':')?;
        has_word(controllers, controller).then_some(path)
    })
}
