//! The verbs that read unit files: `enable` of a path, `daemon-reload` after an edit, and `preset`.

use super::install::load;
use super::view::View;
use super::{Session, fail, plain};
use crate::base::fingerprint;
use crate::base::print::remark;
use crate::base::text;
use crate::client::source;
use crate::protocol::{Done, FAILURE, Failure, Outcome, Request};
use crate::sys::files;
use crate::tools::import::{self, Note};
use std::path::Path;

/// Begins a file that `enable` has made. The digest of the rest follows, and the unit's path.
const HEADER: &str = "# systemctl daemon-reload imports this again: ";

struct Translation {
    toml: String,
    lost: Vec<Note>,
}

fn digest(toml: &str) -> String {
    fingerprint::of(toml.as_bytes()).to_string()
}

fn remark_on(notes: &[Note]) {
    notes.iter().for_each(|note| remark!("{}: {}", note.place(), note.message));
}

impl Translation {
    /// The job does not start by itself: whether it does is kept in the state folder.
    fn of(unit: &str) -> Result<Self, Failure> {
        let mut import = import::import(&[unit.into()], None, import::Extent::OneOfMany);
        if !import.refusals.is_empty() {
            remark_on(&import.refusals);
            return Err(format!("{unit} cannot be imported.").into());
        }
        import.notes.retain(|note| note.lost);
        // The first key of the first table, unless that job waits for a socket anyway.
        let first_table = import.toml.split("\ncommand = ").nth(1).unwrap_or_default();
        let off = if first_table.contains("\nautostart = ") { "" } else { "\nautostart = false" };
        let toml = import.toml.replacen("\ncommand = ", &format!("{off}\ncommand = "), 1);
        Ok(Self { toml, lost: import.notes })
    }

    fn write(&self, unit: &str, file: &str) -> Outcome {
        remark_on(&self.lost);
        let text = format!("{HEADER}{} {unit}\n{}", digest(&self.toml), self.toml);
        Ok(files::replace_durably(file, text.as_bytes())?)
    }
}

impl Session<'_> {
    /// Makes a job of the unit file at `path`, if there is none of its name. It does not start yet.
    pub(super) fn install(&mut self, path: &str) -> Outcome {
        let view = View::of(path, &self.status);
        if !path.starts_with('/') || view.exists() || !files::exists(path) {
            return Ok(());
        }
        let folder = self.source()?.path;
        let file = format!("{folder}/90-{}.toml", view.name);
        match Translation::of(path) {
            Ok(new) if Path::new(&folder).is_dir() && !files::exists(&file) => {
                new.write(path, &file)?;
            }
            _ => {
                let cause = format!("Failed to enable unit: {path} cannot be imported to {file}.");
                return fail(FAILURE, &cause);
            }
        }
        let applied = match self.is_offline {
            true => load(&source(None, None)).map(drop),
            false => self.client.ask::<Done>(&Request::ReloadConfig).map(drop),
        };
        if let Err(failure) = applied {
            // It would keep the gate shut at the next boot.
            files::remove(&file);
            return Err(plain(failure));
        }
        remark!("Imported {path} to {file}.");
        self.look()
    }

    /// Has the supervisor read its files again, with what has changed in the units behind them.
    pub(super) fn reload_units(&mut self) -> Outcome {
        let folder = self.source()?.path;
        let mut replaced = Vec::new();
        let mut outcome = Ok(());
        for name in files::list(&folder).iter().filter(|name| name.ends_with(".toml")) {
            let file = format!("{folder}/{name}");
            let Ok(Some(old)) = text::read(&file) else { continue };
            match import_again(&file, &old) {
                Ok(true) => replaced.push((file, old)),
                Ok(false) => {}
                Err(failure) => outcome = Err(failure),
            }
        }
        if let Err(failure) = self.client.ask::<Done>(&Request::ReloadConfig) {
            for (file, old) in replaced {
                files::replace_durably(&file, old.as_bytes())?;
            }
            return Err(plain(failure));
        }
        outcome
    }

    /// On a device whose supervisor runs, a unit that is enabled becomes a job too.
    pub(super) fn preset(&mut self, units: &[String]) -> Outcome {
        let root = Path::new(self.options.root.as_deref().unwrap_or("/"));
        // stoker runs no units of users.
        for unit in units.iter().filter(|_| !self.options.is_global) {
            let preset = import::install::preset(root, unit, !self.options.only_enables)
                .map_err(|cause| format!("Failed to preset unit: {cause}"))?;
            let is_live = root == Path::new("/") && self.look().is_ok();
            let Some(file) = preset.file.filter(|_| is_live) else { continue };
            let is_job = View::of(&file, &self.status).exists();
            if preset.is_enabled || (is_job && !self.options.only_enables) {
                self.verb = if preset.is_enabled { "enable" } else { "disable" };
                self.each(&[file])?;
                self.verb = "preset";
            }
        }
        Ok(())
    }
}

/// Returns true if `file`, which has the text `old`, has been replaced.
fn import_again(file: &str, old: &str) -> Result<bool, Failure> {
    let Some((header, toml)) = old.split_once('\n') else { return Ok(false) };
    let origin = header.strip_prefix(HEADER).and_then(|rest| rest.split_once(' '));
    let Some((written, unit)) = origin.filter(|(_, unit)| files::exists(unit)) else {
        return Ok(false);
    };
    let new = Translation::of(unit)?;
    if digest(&new.toml) == written {
        Ok(false)
    } else if digest(toml) == written {
        new.write(unit, file).map(|()| true)
    } else {
        Err(format!(
            "{unit} has changed, and {file} was edited too: remove that file and enable the unit \
             again, or remove its first line to keep it as it is."
        )
        .into())
    }
}
