//! Stands in for the census: questions go out together, and the answers may be old when they come.

use crate::base::time::Span;
use crate::machine::{Happening, Machine};
use crate::policy::{Count, Event, Heir, Query, Reach};
use crate::processes::Proc;

/// After this long the runtime answers by itself.
pub const PATIENCE: Span = Span::seconds(2);

/// With its answer, if that has been found already.
type Question = (Query, Option<Count>);

#[derive(Default)]
pub struct Census {
    waiting: Vec<Query>,
    /// The helper's number, and its questions.
    out: Option<(u64, Vec<Question>)>,
}

impl Census {
    pub fn ask(&mut self, query: Query) {
        self.waiting.push(query);
    }
}

impl Machine {
    pub fn ask_census(&mut self) {
        let census = &mut self.supervisor().census;
        if census.waiting.is_empty() || census.out.is_some() {
            return;
        }
        let queries = std::mem::take(&mut census.waiting);
        let (helper, looks_first) = (self.next_serial(), self.random.bool());
        let out = queries.into_iter().map(|it| (it, looks_first.then(|| self.count(it)))).collect();
        self.supervisor().census.out = Some((helper, out));
        let delay = if self.is_unlucky(6) { self.random.u64(1..=PATIENCE.0) } else { 3 };
        self.schedule(Span(delay), Happening::Census(helper));
    }

    pub fn answer_census(&mut self, helper: u64) {
        let Some(supervisor) = &mut self.ram.supervisor else { return };
        let Some((_, out)) = supervisor.census.out.take_if(|out| out.0 == helper) else { return };
        for (query, count) in out {
            let count = count.unwrap_or_else(|| self.count(query));
            self.supervisor().events.push_back(Event::Counted(query, count));
        }
        self.settle();
    }

    fn count(&mut self, query: Query) -> Count {
        let job = query.job().map(|id| self.policy().jobs().job(id));
        if job.is_some_and(|job| job.is_none()) {
            return Count::default();
        }
        let job = job.flatten();
        let belongs = |proc: &&Proc| job.is_none_or(|job| job.name() == proc.spec.name);
        let is_meant = |proc: &&Proc| match (job, query) {
            (Some(job), Query::Sweep(_, Reach::Leftovers, _)) => {
                job.processes.leftovers().iter().any(|it| proc.group == Some(it.group))
            }
            (Some(job), _) => job.processes.all().all(|process| process != proc.id),
            (None, _) => true,
        };
        let members = self.ram.procs.values().filter(belongs);
        let others: Vec<_> = members.clone().filter(is_meant).map(|proc| proc.id).collect();
        let mut count = Count { left: !others.is_empty(), ..Count::default() };
        match query {
            Query::Gauge(_) => {
                count.io = members.map(|it| (it.busy_until.min(self.now) - it.born).0).sum();
            }
            Query::Seek(_, heir) => {
                let is_named = |it: &&Proc| !matches!(heir, Heir::Named(pid) if pid != it.id.pid);
                let heirs = members.filter(is_named).filter(|proc| proc.is_heir);
                count.main = heirs.map(|proc| proc.id).max_by_key(|process| process.start);
            }
            Query::Sweep(_, _, signal) | Query::SweepAll(signal) => {
                for (process, signal) in others.iter().filter_map(|it| Some((*it, signal?))) {
                    self.check_sweep(process);
                    self.deliver(process, signal);
                }
            }
        }
        count
    }
}
