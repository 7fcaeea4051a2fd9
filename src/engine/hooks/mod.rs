//! The `builtin:` commands of the presets. Each runs in the child that the supervisor has forked
//! for a hook, a health check or a repair, and starts no shell.

mod balena;
mod check;
mod command;
mod defaults;
#[cfg(feature = "kubelet")]
mod kubelet;
mod notes;
mod podman;
mod reload;
mod setup;
mod shutdown;
mod watch;

pub(super) use command::capture;
#[cfg(all(feature = "kubelet", feature = "import"))]
pub use kubelet::PLAUSIBLE_DATE;
pub use notes::Notes;
pub use watch::watch_in_foreground;

use crate::base::error::Result;
use crate::base::process::Process;
use crate::config::Reader;
use crate::plan::{Job, Plan};
use crate::protocol::Ended;
use crate::store::boots;
use crate::store::paths::RuntimeDir;

/// What a command tells the supervisor, beside its exit status.
pub enum Message<'a> {
    /// What it waits for. An empty text ends that.
    Blocked(&'a str),
    /// What is lost, and the folder that holds what is left of it.
    Lost(&'a str, Option<&'a str>),
}

pub struct Call<'a> {
    /// After the command's name.
    pub arguments: &'a [String],
    pub env: &'a [(String, String)],
    pub job: &'a Job,
    /// The service's process, while it has one.
    pub main: Option<Process>,
    /// That process was asked to stop, and did so by itself.
    pub has_stopped_cleanly: bool,
    pub is_shutdown: bool,
    /// An app's containers are to stop with its keeper.
    #[cfg(feature = "apps")]
    pub is_dismissed: bool,
    /// The job's latest repair is one that the user has written.
    pub follows_own_repair: bool,
    pub plan: &'a Plan,
    /// For the files that people edit.
    pub reader: &'a dyn Reader,
    pub dir: &'a RuntimeDir,
    pub state_dir: &'a str,
    pub tell: &'a dyn Fn(Message<'_>),
}

impl Call<'_> {
    fn argument(&self, index: usize) -> &str {
        self.arguments.get(index).map_or("", String::as_str)
    }

    fn notes(&self) -> Notes {
        Notes::of(self.dir, &self.job.name)
    }

    fn was_last_boot_unclean(&self) -> bool {
        boots::Finding::read(self.dir).unwrap_or_default().end.ended == Some(Ended::Unclean)
    }

    /// Returns the exit status.
    pub fn run(&self, name: &str) -> Result<i32> {
        match name {
            #[cfg(feature = "apps")]
            "app" => super::apps::hook(self),
            "balena-migration" => balena::report_migration(self),
            "balena-probe" | "containerd-probe" => watch::probe_containerd(self),
            "engine-check" => check::check(self),
            "engine-defaults" => defaults::write(self),
            "engine-reload" => reload::reload(self),
            "engine-repair" => return check::repair(self),
            "engine-watch" => watch::watch(self),
            #[cfg(feature = "kubelet")]
            "kubelet" => return kubelet::run(self),
            "podman" => podman::run(self),
            "stop-tasks" => shutdown::stop_tasks(self),
            _ => Err(format!("nothing is built in as \"{name}\"").into()),
        }
        .map(|()| 0)
    }
}

/// A line for the job's log.
fn log(line: &str) {
    crate::base::print::error(&crate::base::text::printable(line));
}
