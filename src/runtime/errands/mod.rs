//! The policy's errands: what a helper does for each, and how the loop reads its answer.

mod containers;
mod schedules;
mod survey;
pub mod upgrade;

use crate::base::decode::from_json;
use crate::base::error::Result;
use crate::child::command;
use crate::config::{self, Source, render};
use crate::plan::settings::{Layers, Stored};
use crate::policy::{Answer, Current, Errand, Images, Marks, Reading, Tend, Work};
use crate::protocol::{LastBoot, Power, object, texts, to_json};
use crate::store::copies::{self, Copies};
use crate::store::device::{self, Holds, Switches};
use crate::store::history::History;
use crate::store::paths::RuntimeDir;
use crate::store::{boots, images, losses, reboots};
use crate::sys::{clock, files, power};
use serde_json::Value;

/// What a helper says of the count of reboots.
const COUNTED: &str = "counted";
const SPENT: &str = "spent";
const CLEARED: &str = "cleared";

const WIPED: &str = "the state folder has been wiped: reboot first";

/// What a helper knows: all that the supervisor did when it was forked.
pub struct Scene<'a> {
    pub dir: &'a RuntimeDir,
    pub source: &'a Source,
    pub current: &'a Current,
    /// The path that `reexec` runs.
    pub program: &'a str,
    pub is_init: bool,
    pub end_of_boot: Option<&'a LastBoot>,
    pub images: Option<&'a Images>,
}

impl Scene<'_> {
    pub fn work(&self, work: &Work) -> Result<Value> {
        let (current, state_dir) = (self.current, self.current.state_dir());
        let is_wiped = || boots::is_wiped(state_dir, self.dir);
        // Memory has what a wipe has removed, and to store a change would bring that back.
        let is_gone = |file: &str| is_wiped() && !files::exists(&format!("{state_dir}/{file}"));
        Ok(match work {
            Work::Copies if is_wiped() => Value::Null,
            // The record of images is not the last owner's, and without it this one would be on trial.
            Work::History if is_wiped() => {
                self.images.map(|record| images::write(state_dir, record)).transpose()?.into()
            }
            Work::Settings { .. }
                if !current.layers.stored.values.is_empty() && is_gone("settings.json") =>
            {
                return Err(WIPED.into());
            }
            Work::Holds { .. } if is_gone("holds.json") && is_gone("switches.json") => {
                return Err(WIPED.into());
            }
            Work::Config => {
                let copies = Copies::for_loading(self.source, self.dir);
                let loaded = config::load_with(self.source, &copies);
                object(&mut [
                    ("tree", loaded.tree),
                    ("errors", loaded.errors.into()),
                    ("warnings", loaded.warnings.into()),
                    ("copies_missed", copies.were_missed().into()),
                ])
            }
            Work::Survey(plan, scope) => {
                to_json(&survey::survey(plan, self.dir, &current.layers, *scope))
            }
            Work::Settings { layers, undo, known, render } => {
                self.store_settings(layers, undo.as_deref(), known.as_ref(), *render)?.into()
            }
            Work::Holds { marks, before, unread } => {
                store_marks(state_dir, marks, before, *unread)?.into()
            }
            Work::History => self.store_history()?.into(),
            Work::Upgrade => upgrade::try_new_binary(self.program, self.dir)?.into(),
            Work::CountReboot { rejected, max } => self.count_reboot(*rejected, *max)?.into(),
            Work::RecountReboot { rejected } => self.count_reboot(*rejected, u32::MAX)?.into(),
            Work::UncountReboot { rejected } => {
                files::remove(&self.counted_mark(*rejected));
                reboots::lower(state_dir, *rejected, 1)?.into()
            }
            Work::ClearRejects => reboots::lower(state_dir, true, u32::MAX)?.into(),
            Work::Images(record) => images::write(state_dir, record)?.into(),
            Work::Flush => {
                nix::unistd::sync();
                Value::Null
            }
            Work::Restart(argument) => power::restart(Some(argument))?.into(),
            Work::ClearReboots => {
                for rejected in [false, true] {
                    files::remove(&self.counted_mark(rejected));
                }
                reboots::clear(state_dir);
                CLEARED.into()
            }
            Work::Run { errand, command, env, timeout } => {
                let mut command = command.clone();
                // The usual commands would only ask init, and that is us.
                let is_usual = command.len() == 1 && Power::parse(&command[0]).is_some();
                if *errand == Errand::Power && self.is_init && is_usual {
                    command.push("-f".into());
                }
                let secrets = current.layers.secrets(&current.plan.schema);
                let run = command::Errand {
                    command: &command,
                    env,
                    runtime_dir: &self.dir.0,
                    state_dir,
                    timeout: *timeout,
                    is_tied: *errand == Errand::Verify,
                    takes_turns: *errand == Errand::Boot,
                    mask: &|output| secrets.mask_excerpt(output, 0),
                };
                to_json(&run.run()?)
            }
            Work::Copies => {
                copies::keep(self.source, self.dir, &current.tree, &current.layers.user)?.into()
            }
            Work::Losses { keep, remove } => to_json(&losses::update(state_dir, keep, remove)?),
            Work::Look(_) | Work::Tend(_) if !cfg!(feature = "containers") => Value::Null,
            Work::Tend(tend) if matches!(**tend, Tend::Store(_)) && is_wiped() => Value::Null,
            Work::Look(look) => containers::look(look, current)?,
            Work::Tend(tend) => containers::tend(tend, current)?,
            Work::Schedules(_) if !cfg!(feature = "calendar") => Value::Null,
            Work::Schedules(queries) => {
                let zone = clock::local_zone();
                queries
                    .iter()
                    .map(|query| to_json(&schedules::next_run(query, &zone, state_dir)))
                    .collect()
            }
        })
    }

    fn counted_mark(&self, rejected: bool) -> String {
        self.dir.file(if rejected { "counted-reject" } else { "counted-reboot" })
    }

    /// A boot ends once, so it is counted once, even if an earlier answer was lost.
    fn count_reboot(&self, rejected: bool, max: u32) -> Result<&'static str> {
        let mark = self.counted_mark(rejected);
        let is_counted =
            files::exists(&mark) || reboots::count(self.current.state_dir(), rejected, max)?;
        if is_counted {
            let _ = files::open(&mark, libc::O_WRONLY | libc::O_CREAT);
        }
        Ok(if is_counted { COUNTED } else { SPENT })
    }

    /// Returns what was found damaged.
    fn store_history(&self) -> Result<Vec<String>> {
        self.write_history().inspect_err(|_| {
            if let Some(ended) = self.end_of_boot.and_then(|end| end.ended) {
                boots::mark_end(self.current.state_dir(), ended);
            }
        })
    }

    fn write_history(&self) -> Result<Vec<String>> {
        let (current, state_dir, mut damage) = (self.current, self.current.state_dir(), Vec::new());
        let has_news = History::flush(state_dir, self.dir, &mut damage)?;
        if current.doubt_of_state_dir().is_none() {
            boots::begin(state_dir, self.dir)?;
            if has_news || self.end_of_boot.is_some() {
                let secrets = current.layers.secrets(&current.plan.schema);
                boots::keep(state_dir, self.dir, &secrets, self.end_of_boot)?;
            }
            let (stored, is_last) = (&current.layers.stored, self.end_of_boot.is_some());
            device::forget_old_secrets(state_dir, &current.plan.schema, stored, is_last);
        }
        Ok(damage)
    }

    fn store_settings(
        &self,
        layers: &Layers,
        undo: Option<&Layers>,
        known: Option<&Stored>,
        render: bool,
    ) -> Result<()> {
        let state_dir = self.current.state_dir();
        if let Some(known) = known {
            device::ensure_known(device::read_settings(state_dir)?, known)?;
        }
        let store = |layers: &Layers| {
            device::write_settings(state_dir, &layers.stored)?;
            let plan = &self.current.plan;
            let copies = Copies::of(&plan.supervisor, self.dir);
            if render { render::write_all(plan, layers, &copies, true) } else { Ok(()) }
        };
        // It is the first error that says what is wrong.
        store(layers).inspect_err(|_| drop(undo.map(store)))
    }
}

fn store_marks(state_dir: &str, marks: &Marks, before: &Marks, unread: bool) -> Result<()> {
    let holds = |marks: &Marks| Holds { jobs: marks.holds.clone() };
    if device::is_outdated(device::read_holds(state_dir), holds(before), holds(marks), unread)? {
        device::write_holds(state_dir, &holds(marks))?;
    }
    let switches = |marks: &Marks| Switches { jobs: marks.switches.clone() };
    let found = device::read_switches(state_dir);
    if device::is_outdated(found, switches(before), switches(marks), unread)? {
        device::write_switches(state_dir, &switches(marks))?;
    }
    Ok(())
}

pub fn read_answer(errand: Errand, value: Value) -> Option<Answer> {
    Some(match errand {
        Errand::Config => {
            let tree = value.get("tree")?;
            Answer::Config(Box::new(Reading {
                plan: config::decode(tree).0,
                tree: tree.to_string(),
                errors: texts(&value["errors"]),
                warnings: texts(&value["warnings"]),
                copies_missed: value["copies_missed"] == true,
            }))
        }
        Errand::Survey => Answer::Survey(Box::new(from_json(&value)?)),
        Errand::Settings
        | Errand::Holds
        | Errand::Upgrade
        | Errand::Copies
        | Errand::Images
        | Errand::Flush => Answer::Done,
        Errand::Look | Errand::Tend if !cfg!(feature = "containers") => Answer::Done,
        Errand::Look | Errand::Tend => containers::read_answer(errand, &value)?,
        Errand::History => Answer::Flushed(texts(&value)),
        Errand::Reboots => match value.as_str() {
            Some(COUNTED) => Answer::Counted,
            Some(SPENT) => Answer::CountIsSpent,
            Some(CLEARED) => Answer::CountCleared,
            _ => Answer::Done,
        },
        Errand::Verify | Errand::Boot | Errand::Power => Answer::Ran(from_json(&value)?),
        Errand::Losses => Answer::Losses(from_json(&value)?),
        Errand::Schedules => Answer::NextRuns(from_json(&value)?),
    })
}
