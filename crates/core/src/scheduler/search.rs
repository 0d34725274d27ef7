//! First fit for a run of pods of one class, in time that is linear in pods plus nodes.
//!
//! While the run lasts nodes only fill, so a node that refused once is not asked again. Spread is the exception: a
//! node in a full domain takes pods again once the emptiest domain has caught up. Such a node waits in its domain's
//! queue, and the queue sleeps until then.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use foldhash::HashMap;
use index_vec::{IndexVec, define_index_type};

use super::error::{FilterError, Skew};
use super::filters::spread;
use super::index::{Domain, ListId};
use super::{Assume, Class, NodeId, Scheduler, ShapeId};
use crate::cluster::pods::PodId;

define_index_type! {
    struct QueueId = u32;
}

type MinHeap<T> = BinaryHeap<Reverse<T>>;

/// The nodes that one domain of one constraint holds up, as positions in the list.
struct Queue {
    constraint: usize,
    domain: Domain,
    positions: MinHeap<usize>,
}

pub(crate) struct Search {
    list: ListId,
    /// Every node before this position has refused, or is in a queue.
    cursor: usize,
    queues: IndexVec<QueueId, Queue>,
    by_domain: HashMap<(usize, Domain), QueueId>,
    /// For each constraint, queues by the minimum that they wait for. A queue that has nodes is here or awake.
    asleep: Vec<MinHeap<(u32, QueueId)>>,
    /// Queues by their first position.
    awake: MinHeap<(usize, QueueId)>,
}

impl Search {
    pub(crate) fn new<'c>(scheduler: &mut Scheduler<'c>, class: &Class<'c>) -> Self {
        Self {
            list: scheduler.snapshot.shortest_list(class.node_filter.musts()),
            cursor: 0,
            queues: IndexVec::new(),
            by_domain: HashMap::default(),
            asleep: vec![MinHeap::new(); class.spec.spread.len()],
            awake: MinHeap::new(),
        }
    }

    /// Whether a template has the label that every node of this search has. It is a quick first test.
    pub(crate) fn may_use(&self, scheduler: &Scheduler<'_>, shape: ShapeId) -> bool {
        scheduler.snapshot.index().belongs_in(self.list, shape)
    }

    /// An open node that surely takes the pod. Nodes that were added since the last call count too.
    pub(crate) fn next<'c>(&mut self, scheduler: &mut Scheduler<'c>, class: &Class<'c>, pod: PodId) -> Option<NodeId> {
        if class.blocked.is_some() {
            return None;
        }
        self.wake_queues(scheduler, class);
        self.next_in_queues(scheduler, class, pod).or_else(|| self.next_in_list(scheduler, class, pod))
    }

    fn next_in_queues<'c>(&mut self, scheduler: &mut Scheduler<'c>, class: &Class<'c>, pod: PodId) -> Option<NodeId> {
        while let Some(&Reverse((_, id))) = self.awake.peek() {
            let &Reverse(position) = self.queues[id].positions.peek()?;
            let error = match self.ask(scheduler, class, pod, position) {
                Ok(node) => return Some(node),
                Err(error) => error,
            };
            self.awake.pop();
            let queue = &mut self.queues[id];
            match error {
                FilterError::Skew(skew) if skew.constraint == queue.constraint && skew.domain == queue.domain => {
                    self.put_to_sleep(id, skew);
                }
                error => {
                    queue.positions.pop();
                    self.wake(id);
                    self.queue_if_skewed(position, &error);
                }
            }
        }
        None
    }

    fn next_in_list<'c>(&mut self, scheduler: &mut Scheduler<'c>, class: &Class<'c>, pod: PodId) -> Option<NodeId> {
        while let Some(position) = scheduler.snapshot.first_with_room(self.list, self.cursor, &class.spec.requests) {
            self.cursor = position;
            match self.ask(scheduler, class, pod, position) {
                Ok(node) => return Some(node),
                Err(error) => self.queue_if_skewed(position, &error),
            }
            self.cursor += 1;
        }
        self.cursor = scheduler.snapshot.index().nodes(self.list).len();
        None
    }

    fn ask<'c>(
        &self,
        scheduler: &mut Scheduler<'c>,
        class: &Class<'c>,
        pod: PodId,
        position: usize,
    ) -> Result<NodeId, FilterError<'c>> {
        let node = scheduler.snapshot.index().nodes(self.list)[position];
        scheduler.check(class, pod, scheduler.snapshot.target(node), Assume::Worst)?;
        Ok(node)
    }

    fn wake_queues<'c>(&mut self, scheduler: &mut Scheduler<'c>, class: &Class<'c>) {
        if self.queues.is_empty() {
            return;
        }
        let counts = scheduler.topology.of_class(class, &mut scheduler.snapshot);
        for (constraint, each) in counts.spread.iter().enumerate() {
            let minimum = spread::minimum(each, &scheduler.topology, None);
            while let Some(&Reverse((needed, id))) = self.asleep[constraint].peek()
                && needed <= minimum
            {
                self.asleep[constraint].pop();
                self.wake(id);
            }
        }
    }

    fn wake(&mut self, id: QueueId) {
        if let Some(&Reverse(first)) = self.queues[id].positions.peek() {
            self.awake.push(Reverse((first, id)));
        }
    }

    fn put_to_sleep(&mut self, id: QueueId, skew: Skew) {
        self.asleep[skew.constraint].push(Reverse((skew.needed, id)));
    }

    fn queue_if_skewed(&mut self, position: usize, error: &FilterError<'_>) {
        let FilterError::Skew(skew @ Skew { constraint, domain, .. }) = *error else { return };
        let entry = self.by_domain.entry((constraint, domain));
        let id = *entry.or_insert_with(|| self.queues.push(Queue { constraint, domain, positions: MinHeap::new() }));
        if self.queues[id].positions.is_empty() {
            self.put_to_sleep(id, skew);
        }
        self.queues[id].positions.push(Reverse(position));
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::{Object, cluster, node, pod, scheduler_of};

    /// The node that each of so many such pods gets in turn, by its position. `-` is none.
    fn placements(nodes: Vec<Object>, count: usize, pod: impl Fn(&str) -> Object) -> String {
        let cluster = cluster(nodes.into_iter().chain((0..count).map(|number| pod(&number.to_string()))));
        let mut scheduler = scheduler_of(&cluster);
        let pods = cluster.pods.by_name(cluster.pods.unbound.iter().copied());
        let class = scheduler.class_of(pods[0]);
        let mut search = Search::new(&mut scheduler, &class);
        let place = |pod| match search.next(&mut scheduler, &class, pod) {
            Some(node) => {
                scheduler.place(&class, pod, node);
                node.index().to_string()
            }
            None => "-".to_owned(),
        };
        pods.into_iter().map(place).collect()
    }

    #[test]
    fn each_node_fills_before_the_next() {
        assert_eq!(placements(vec![node("a"), node("b")], 5, |name| pod(name).cpu("1")), "0011-");
    }

    #[test]
    fn room_that_a_revert_frees_is_found_again_after_few_changes_or_many() {
        for placed in [2, 4] {
            let pods = (0..4).map(|number| pod(&number.to_string()).cpu("1"));
            let cluster = cluster([node("a"), node("b")].into_iter().chain(pods));
            let mut scheduler = scheduler_of(&cluster);
            let pods = cluster.pods.by_name(cluster.pods.unbound.iter().copied());
            let class = scheduler.class_of(pods[0]);
            let mut search = Search::new(&mut scheduler, &class);
            scheduler.fork();
            for &pod in &pods[..placed] {
                let node = search.next(&mut scheduler, &class, pod).unwrap();
                scheduler.place(&class, pod, node);
            }
            scheduler.revert();

            let found = Search::new(&mut scheduler, &class).next(&mut scheduler, &class, pods[0]);
            assert_eq!(found, Some(NodeId::new(0)), "after {placed} pods");
        }
    }

    #[test]
    fn a_node_that_a_spread_refused_is_asked_again_once_the_others_have_caught_up() {
        let nodes = vec![node("a").label("zone", "a"), node("b").label("zone", "a"), node("c").label("zone", "b")];
        assert_eq!(placements(nodes, 6, |name| pod(name).cpu("1").spreading("zone", json!({}))), "02021-");
    }
}
