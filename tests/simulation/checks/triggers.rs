//! What a step may run `on`.

use crate::machine::Machine;
use crate::plan::{self, Trigger};
use crate::policy::{JobId, Task};
use crate::protocol::EventEntry;

impl Machine {
    /// The machine gives each event a `time` of its own.
    pub fn witness_event(&mut self, id: JobId, spec: &plan::Job, task: Task) {
        if task != Task::Main {
            return;
        }
        let event = self.policy().event_for(id).map(|text| serde_json::from_str(text).unwrap());
        let name = &spec.name;
        let earlier: Option<EventEntry> =
            std::mem::replace(&mut self.life(name).event, event.clone());
        let Some(event) = event.filter(|event| Some(event) != earlier.as_ref()) else { return };
        let is_meant = |trigger: &Trigger| match trigger {
            Trigger::Event { name, job, .. } => {
                *name == event.event && (job.is_none() || *job == event.job)
            }
            Trigger::File(_, path) => *path == event.message,
        };
        assert!(spec.triggers().iter().any(is_meant), "{name} runs for {event:?}");
        assert_ne!(event.job.as_ref(), Some(name), "{name} triggers itself");
        let handled = &mut self.ram.evidence.handled;
        let last = handled.iter().rfind(|(step, _)| step == name);
        assert!(last.is_none_or(|(_, last)| last.time < event.time), "{name} runs out of turn");
        handled.push((name.clone(), event));
    }
}
