//! Checks the references between jobs, and puts the jobs in dependency order.

use super::field::Field;
use super::job::Draft;
use crate::base::names::Index;
use crate::base::suggest::near_miss;
use crate::plan::{Job, Trigger};
use std::rc::Rc;

/// The valid jobs, each after those that it depends on.
pub fn link(mut drafts: Vec<Draft<'_>>) -> Vec<Rc<Job>> {
    let (mut names, mut sockets) = (Index::default(), Index::default());
    for (index, draft) in drafts.iter_mut().enumerate() {
        if !names.add(&draft.job.name, index) {
            draft.field.error("a service has this name too");
            draft.valid = false;
        }
        for listen in &draft.job.listen {
            if !sockets.add(&listen.address, index) {
                key(draft, "listen").error(&format!("{} is listened on twice", listen.address));
                draft.valid = false;
            }
        }
    }
    for index in 0..drafts.len() {
        check_references(&drafts[index], &drafts, &names);
        let name = drafts[index].job.name.clone();
        let needed_by = std::mem::take(&mut drafts[index].needed_by);
        let before = std::mem::take(&mut drafts[index].before);
        for (dependents, is_needed) in [(needed_by, true), (before, false)] {
            for other in dependents.iter().filter_map(|dependent| names.get(dependent)) {
                let job = &mut drafts[other].job;
                let list = if is_needed { &mut job.needs } else { &mut job.after };
                if !list.contains(&name) {
                    list.push(name.clone());
                }
            }
        }
    }
    let order = sort(&drafts, &names);
    let mut jobs: Vec<_> =
        drafts.into_iter().map(|draft| draft.valid.then_some(draft.job)).collect();
    order.into_iter().filter_map(|index| jobs[index].take()).map(Rc::new).collect()
}

pub fn rescue_rule(dependent: &Job, needed: &Job) -> String {
    format!(
        "{} is a rescue job, so it may need only rescue jobs, and {} is not one",
        dependent.name, needed.name
    )
}

fn key<'a>(draft: &Draft<'a>, key: &str) -> Field<'a> {
    draft.field.at(key).unwrap_or_else(|| draft.field.clone())
}

fn check_references(draft: &Draft<'_>, drafts: &[Draft<'_>], names: &Index) {
    let job = &draft.job;
    let find = |name: &String| names.get(name).map(|index| &drafts[index].job);
    let unknown = |name: &String| {
        // Searching for near misses among thousands of names is only worth it for a few mistakes.
        let limit = if draft.field.report.finding_count() < 50 { usize::MAX } else { 0 };
        let known: Vec<&str> = names.names().take(limit).collect();
        format!("unknown job \"{name}\"{}", near_miss(name, &known))
    };
    let check_rescue = |field: &str, dependent: &Job, needed: &Job| {
        if dependent.rescue && !needed.rescue {
            key(draft, field).error(&rescue_rule(dependent, needed));
        }
    };
    for name in &job.needs {
        match find(name) {
            None => key(draft, "needs").error(&unknown(name)),
            Some(needed) => {
                check_rescue("needs", job, needed);
                if job.autostart && !needed.autostart {
                    key(draft, "needs").warn(&format!("{name} does not start by itself"));
                }
            }
        }
    }
    for name in &draft.needed_by {
        match find(name) {
            None => key(draft, "needed_by").error(&unknown(name)),
            Some(dependent) => check_rescue("needed_by", dependent, job),
        }
    }
    for trigger in job.triggers() {
        let Trigger::Event { job: Some(name), .. } = trigger else { continue };
        if *name == job.name {
            key(draft, "on").error("a step never triggers itself: name another job");
        } else if find(name).is_none() {
            key(draft, "on").error(&unknown(name));
        }
    }
    for name in job.after.iter().filter(|name| find(name).is_none()) {
        key(draft, "after").warn(&format!("ignored: {}", unknown(name)));
    }
}

/// A depth-first order that leaves out the jobs of each cycle. It keeps its own stack, because
/// a chain may be thousands of jobs long.
fn sort(drafts: &[Draft<'_>], names: &Index) -> Vec<usize> {
    #[derive(Clone, Copy, PartialEq)]
    enum Mark {
        New,
        Open,
        Cyclic,
        Sorted,
    }
    let mut marks = vec![Mark::New; drafts.len()];
    let mut order = Vec::new();
    for root in 0..drafts.len() {
        let mut stack = Vec::new();
        if marks[root] == Mark::New {
            marks[root] = Mark::Open;
            stack.push((root, 0));
        }
        while let Some((index, edge)) = stack.pop() {
            let job = &drafts[index].job;
            let Some(name) = job.needs.iter().chain(&job.after).nth(edge) else {
                if marks[index] == Mark::Open {
                    marks[index] = Mark::Sorted;
                    order.push(index);
                }
                continue;
            };
            stack.push((index, edge + 1));
            let Some(next) = names.get(name) else { continue };
            match marks[next] {
                Mark::New => {
                    marks[next] = Mark::Open;
                    stack.push((next, 0));
                }
                Mark::Open => {
                    let mut cycle = String::from("dependency cycle: ");
                    for (member, _) in stack.iter().skip_while(|(member, _)| *member != next) {
                        marks[*member] = Mark::Cyclic;
                        cycle += &format!("{} -> ", drafts[*member].job.name);
                    }
                    let field = if edge < job.needs.len() { "needs" } else { "after" };
                    key(&drafts[index], field).error(&(cycle + name));
                }
                Mark::Cyclic | Mark::Sorted => {}
            }
        }
    }
    order
}
