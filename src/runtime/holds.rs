//! Keeps the state folder's list of the jobs that are stopped for ever.

use super::Runtime;
use super::control::ClientId;
use super::notes::Topic;
use super::token::Timer;
use super::worker::Errand;
use crate::base::error::Result;
use crate::base::time::Span;
use crate::policy::Job;
use crate::store::device::{self, Holds};
use serde_json::Value;

const HOLDS_RETRY: Span = Span::seconds(30);

#[derive(Default)]
pub struct HoldWriter {
    /// The names that a helper is writing, if one is.
    writing: Option<Vec<String>>,
    /// Those whose answer waits until the holds are stored.
    clients: Vec<(ClientId, Value)>,
}

impl Runtime {
    /// The jobs stopped for ever. A stored name stays until its job has heard of it.
    fn wanted_holds(&self) -> Vec<String> {
        let forever = |job: &Job| job.record.hold.is_some_and(|hold| hold.forever);
        let mut names = self.current.holds.clone();
        names.retain(|name| {
            self.policy.find(name).is_none_or(|job| !job.record.hold_loaded || forever(job))
        });
        let held = self.policy.jobs().filter(|job| forever(job)).map(|job| &job.record.name);
        names.extend(held.filter(|name| !self.current.holds.contains(name)).cloned());
        names
    }

    /// Sends `answer` once the state folder agrees with the job's hold.
    pub(super) fn reply_when_hold_is_stored(&mut self, client: ClientId, job: &str, answer: Value) {
        let forever = answer["hold"]["forever"] == true;
        let differs = |names: &Vec<String>| names.iter().any(|name| name == job) != forever;
        let pending =
            differs(&self.current.holds) || self.hold_writer.writing.as_ref().is_some_and(differs);
        if pending && !self.current.state_known && forever {
            self.reply(client, Err("it is stopped, but a reboot would undo that: the state folder is not there yet".into()));
        } else if pending && self.current.state_known {
            self.hold_writer.clients.push((client, answer));
            self.store_holds();
        } else {
            self.reply(client, Ok(answer));
        }
    }

    pub(super) fn store_holds(&mut self) {
        let is_reading = !self.loader.has_stored && self.loader.is_busy();
        if self.workers.is_running(Errand::Holds) || !self.current.state_known || is_reading {
            return;
        }
        let holds = Holds { jobs: self.wanted_holds() };
        if holds.jobs != self.current.holds {
            self.hold_writer.writing = Some(holds.jobs.clone());
            return self.start_worker(Errand::Holds, &|runtime| {
                let state_dir = runtime.current.state_dir();
                if !runtime.loader.has_stored {
                    let known = Holds { jobs: runtime.current.holds.clone() };
                    device::ensure_known(device::read_holds(&state_dir)?, &known)?;
                }
                device::write_holds(&state_dir, &holds).map(|()| Value::Null)
            });
        }
        self.problems.clear(Topic::Holds);
        for (client, answer) in std::mem::take(&mut self.hold_writer.clients) {
            self.reply(client, Ok(answer));
        }
    }

    pub(super) fn holds_stored(&mut self, result: Result<()>) {
        let names = self.hold_writer.writing.take().unwrap_or_default();
        match result {
            Ok(()) => {
                self.current.holds = names;
                self.store_holds();
            }
            Err(cause) => {
                for (client, _) in std::mem::take(&mut self.hold_writer.clients) {
                    self.reply(
                        client,
                        Err(format!("done, but a reboot would undo it: {cause}").into()),
                    );
                }
                self.report(Topic::Holds, Err(cause));
                self.wake_in(Timer::Holds, HOLDS_RETRY);
            }
        }
    }
}
