//! Enabling and masking, with a supervisor or without one; and `cat`.

use super::view::View;
use super::{Session, fail, plain};
use crate::base::print::say;
use crate::client::source;
use crate::config::{self, Source};
use crate::plan::Plan;
use crate::protocol::{FAILURE, Failure, JobStatus, Outcome, Places, Request, Status, Switch};
use crate::store::device::{self, Switches};
use crate::store::{paths::state_dir, versioned::Found};

pub(super) fn load(source: &Source) -> Result<Plan, Failure> {
    let loaded = config::load(source);
    loaded.errors.into_iter().next().map_or(Ok(loaded.plan), |error| Err(error.into()))
}

fn switches(state_dir: &str) -> Result<Switches, Failure> {
    match device::read_switches(state_dir)? {
        Found::Sound(switches) | Found::Restored(switches, _) => Ok(switches),
        Found::Absent => Ok(Switches::default()),
        Found::Damaged(cause) => Err(cause.into()),
    }
}

/// What the files say of the jobs.
pub fn offline_status() -> Result<Status, Failure> {
    let plan = load(&source(None, None))?;
    let switches = switches(&state_dir(&plan.supervisor))?.jobs;
    let mut status = Status::default();
    for job in &plan.jobs {
        let configured = if job.autostart { Switch::Enabled } else { Switch::Disabled };
        status.jobs.push(JobStatus {
            name: job.name.clone(),
            is_step: job.step.is_some(),
            enabled: switches.iter().find(|row| row.0 == job.name).map_or(configured, |row| row.1),
            ..JobStatus::default()
        });
    }
    Ok(status)
}

impl Session<'_> {
    pub(super) fn switch(&mut self, view: &View) -> Outcome {
        let to = match (self.verb, view.file_state()) {
            ("enable", "masked") => {
                return fail(
                    FAILURE,
                    &format!("Failed to enable unit: Unit file {} is masked.", view.unit),
                );
            }
            ("mask", _) => Switch::Masked,
            ("unmask", "masked") => Switch::AsConfigured,
            ("unmask", _) | ("disable", "masked") => return Ok(()),
            ("enable", _) => Switch::Enabled,
            _ => Switch::Disabled,
        };
        self.turn(view, to, self.options.now && self.verb != "unmask")
    }

    pub(super) fn turn(&mut self, view: &View, to: Switch, now: bool) -> Outcome {
        if !self.is_offline {
            return self.order(view, &Request::Switch { name: view.name.clone(), to, now });
        }
        let folder = state_dir(&load(&source(None, None))?.supervisor);
        let mut switches = switches(&folder)?;
        switches.jobs.retain(|(name, _)| *name != view.name);
        switches.jobs.extend((to != Switch::AsConfigured).then(|| (view.name.clone(), to)));
        Ok(device::write_switches(&folder, &switches)?)
    }

    /// The supervisor's configuration.
    pub(super) fn source(&mut self) -> Result<Source, Failure> {
        if self.is_offline {
            return Ok(source(None, None));
        }
        let places: Places = self.client.ask(&Request::Logs(None)).map_err(plain)?;
        Ok(Source { path: places.config, preset: places.preset })
    }

    pub(super) fn cat(&mut self, view: &View) -> Outcome {
        let source = self.source()?;
        let plan = load(&source)?;
        let Some(job) = plan.jobs.iter().find(|job| job.name == view.name) else {
            return super::not_found("cat", &view.unit);
        };
        let quoted = |word: &String| match word.is_empty()
            || word.contains([' ', '\t', '\n', '"', '\'', '\\'])
        {
            true => serde_json::Value::from(word.as_str()).to_string(),
            false => word.clone(),
        };
        let command: Vec<String> = job.command.iter().map(quoted).collect();
        say!("# {}, in part\n[Unit]\nDescription={}\n\n[Service]", source.path, view.description());
        say!("ExecStart={}", command.join(" ").replace('%', "%%"));
        job.context.user.iter().for_each(|user| say!("User={user}"));
        job.context.env_files.iter().for_each(|file| say!("EnvironmentFile={file}"));
        Ok(())
    }
}
