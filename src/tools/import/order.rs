//! The order among jobs. Targets are points in it, and vanish at the end.

use super::index::Index;
use super::job::{Job, quote};
use super::loaded::Directive;

const CYCLE: &str = "an order is dropped, since each would wait for the other: check it";
/// More than this would not fit in a configuration file.
const MOST_LINKS: usize = 1 << 18;

struct Edge<'a> {
    to: usize,
    needs: bool,
    from: Option<&'a Directive>,
    is_dropped: bool,
}

/// The points are numbered: first the jobs, then the targets.
pub struct Order<'a> {
    jobs: usize,
    targets: Index,
    /// For each point, what it starts after.
    edges: Vec<Vec<Edge<'a>>>,
    /// For two points, the place of their edge in the list of the first.
    places: Index,
}

impl<'a> Order<'a> {
    pub fn new(jobs: usize) -> Self {
        let (targets, places) = Default::default();
        Self { jobs, targets, edges: (0..jobs).map(|_| Vec::new()).collect(), places }
    }

    /// The point of a target, and whether this is its first mention.
    pub fn target(&mut self, name: &str) -> (usize, bool) {
        let is_new = self.targets.add(name);
        if is_new {
            self.edges.push(Vec::new());
        }
        (self.jobs + self.targets.find(name).unwrap_or(0), is_new)
    }

    /// Has `later` start after `earlier`, unless the opposite has been said.
    pub fn link(&mut self, later: usize, earlier: usize, needs: bool, from: Option<&'a Directive>) {
        let key = |a: usize, b: usize| format!("{a} {b}");
        if self.places.has(&key(earlier, later)) {
            from.inspect(|from| from.lose(CYCLE));
        } else if let Some(at) = self.places.find(&key(later, earlier)) {
            self.edges[later][at].needs |= needs;
        } else if later != earlier {
            self.places.set(&key(later, earlier), self.edges[later].len());
            self.edges[later].push(Edge { to: earlier, needs, from, is_dropped: false });
        }
    }

    /// The jobs that `point` starts after, directly or through targets.
    fn jobs_before(&self, point: usize) -> Vec<(usize, bool)> {
        let (mut found, mut pending, mut seen) = (Vec::new(), vec![point], Index::default());
        while let Some(at) = pending.pop() {
            for edge in self.edges[at].iter().filter(|edge| !edge.is_dropped) {
                match seen.add(&edge.to.to_string()) {
                    true if edge.to < self.jobs => found.push((edge.to, edge.needs && at == point)),
                    true => pending.push(edge.to),
                    false => {}
                }
            }
        }
        found
    }

    pub fn write(&mut self, jobs: &mut [Job]) {
        self.break_cycles();
        let mut count = 0;
        for at in 0..self.jobs {
            for (earlier, needs) in
                if count < MOST_LINKS { self.jobs_before(at) } else { Vec::new() }
            {
                let name = quote(&jobs[earlier].name);
                jobs[at].add(if needs { "needs" } else { "after" }, name);
                count += 1;
            }
        }
    }

    /// A depth-first walk, which drops each edge that leads back into its own path.
    fn break_cycles(&mut self) {
        let mut is_on_path = vec![false; self.edges.len()];
        let mut next = vec![0; self.edges.len()];
        for start in 0..self.edges.len() {
            // Each point, with the latest directive that led to it.
            let mut path = vec![(start, None)];
            while let Some(&(at, cause)) = path.last() {
                let edge = self.edges[at].get_mut(next[at]);
                is_on_path[at] = edge.is_some();
                let Some(edge) = edge else {
                    path.pop();
                    continue;
                };
                next[at] += 1;
                let cause: Option<&Directive> = edge.from.or(cause);
                if is_on_path[edge.to] {
                    edge.is_dropped = true;
                    cause.inspect(|cause| cause.lose(CYCLE));
                } else {
                    path.push((edge.to, cause));
                }
            }
        }
    }
}
