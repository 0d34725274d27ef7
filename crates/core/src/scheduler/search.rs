//! First fit for a run of pods of one class, in time that is linear in pods plus nodes.
//!
//! While the run lasts nodes only fill, so a node that refused once is not asked again. Spread is the exception:
//! such a node waits in its domain's queue until the emptiest domain has caught up.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use foldhash::HashMap;

use super::check::{FilterError, Skew};
use super::class::Class;
use super::index::{Domain, LaneId};
use super::site::Assume;
use super::trial::{NodeId, Scheduler};
use crate::cluster::pods::PodId;

type MinHeap<T> = BinaryHeap<Reverse<T>>;

/// Positions in the lane that one domain of one constraint holds up.
struct Queue {
    cause: (usize, Domain),
    positions: MinHeap<usize>,
}

pub(crate) struct Search {
    lane: LaneId,
    /// Every node before this has refused, or is in a queue.
    cursor: usize,
    queues: Vec<Queue>,
    by_cause: HashMap<(usize, Domain), usize>,
    /// For each constraint, queues by the floor that they wait for. A queue that has nodes is here or awake.
    asleep: Vec<MinHeap<(u32, usize)>>,
    /// Queues by their first position.
    awake: MinHeap<(usize, usize)>,
}

impl Search {
    pub(crate) fn new<'c>(trial: &mut Scheduler<'c>, class: &Class<'c>) -> Self {
        Self {
            lane: trial.narrowest(class.filter.musts()),
            cursor: 0,
            queues: Vec::new(),
            by_cause: HashMap::default(),
            asleep: vec![MinHeap::new(); class.spec.spread.len()],
            awake: MinHeap::new(),
        }
    }

    /// Whether a template has the label that every node of this search has. A quick first test.
    pub(crate) fn may_use(&self, trial: &Scheduler<'_>, site: usize) -> bool {
        trial.is_in_lane(self.lane, site)
    }

    /// An open node that surely takes the pod, slots added since the last call included.
    pub(crate) fn next<'c>(&mut self, trial: &mut Scheduler<'c>, class: &Class<'c>, pod: PodId) -> Option<NodeId> {
        if class.blocked.is_some() {
            return None;
        }
        self.wake(trial, class);
        let lane = self.lane;
        let ask = |trial: &mut Scheduler<'c>, position: usize| {
            let slot = trial.members(lane)[position];
            trial.check(class, pod, trial.target(slot), Assume::Worst).map(|()| slot)
        };
        while let Some(&Reverse((_, id))) = self.awake.peek() {
            let &Reverse(position) = self.queues[id].positions.peek()?;
            let miss = match ask(trial, position) {
                Ok(slot) => return Some(slot),
                Err(miss) => miss,
            };
            self.awake.pop();
            match miss {
                FilterError::Skew(skew) if (skew.constraint, skew.domain) == self.queues[id].cause => {
                    self.sleep(id, skew)
                }
                miss => {
                    self.queues[id].positions.pop();
                    self.rouse(id);
                    self.park(position, &miss);
                }
            }
        }
        while let Some(position) = trial.rooms(lane)?.first(self.cursor, &class.spec.requests) {
            self.cursor = position;
            match ask(trial, position) {
                Ok(slot) => return Some(slot),
                Err(miss) => self.park(position, &miss),
            }
            self.cursor += 1;
        }
        self.cursor = trial.members(lane).len();
        None
    }

    fn wake<'c>(&mut self, trial: &mut Scheduler<'c>, class: &Class<'c>) {
        for constraint in 0..self.asleep.len() {
            while let Some(&Reverse((needed, id))) = self.asleep[constraint].peek()
                && needed <= trial.floor(class, constraint)
            {
                self.asleep[constraint].pop();
                self.rouse(id);
            }
        }
    }

    fn rouse(&mut self, id: usize) {
        self.awake.extend(self.queues[id].positions.peek().map(|Reverse(first)| Reverse((*first, id))));
    }

    fn sleep(&mut self, id: usize, skew: Skew) {
        self.asleep[skew.constraint].push(Reverse((skew.needed, id)));
    }

    fn park(&mut self, position: usize, miss: &FilterError<'_>) {
        let FilterError::Skew(skew) = *miss else { return };
        let cause = (skew.constraint, skew.domain);
        let id = *self.by_cause.entry(cause).or_insert_with(|| {
            self.queues.push(Queue { cause, positions: MinHeap::new() });
            self.queues.len() - 1
        });
        if self.queues[id].positions.is_empty() {
            self.sleep(id, skew);
        }
        self.queues[id].positions.push(Reverse(position));
    }
}
