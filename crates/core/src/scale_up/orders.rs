//! Which pods each order is for, so that the next plans can tell whether it did them any good.

use std::collections::BTreeSet;

use index_vec::{IndexVec, index_vec};

use crate::cluster::pods::PodId;
use crate::nodes::{GroupId, Phase};
use crate::simulator::{Batches, Simulator};
use crate::state::{Attempt, Groups};
use crate::time::Time;

#[derive(Clone, Default)]
struct GroupOrder {
    /// One pod of each batch that the group grows for.
    pods: Vec<PodId>,
    /// When the newest of its nodes started that has registered, is upcoming, and gets no pod.
    passed_over: Option<Time>,
    /// When the newest of its settled nodes started that has pods or is given some.
    in_use: Option<Time>,
}

pub(crate) struct Orders(IndexVec<GroupId, GroupOrder>);

impl Orders {
    pub(super) fn of(simulator: &Simulator<'_>, batches: &Batches<'_>) -> Self {
        let state = simulator.state;
        let mut orders: IndexVec<GroupId, _> = index_vec![GroupOrder::default(); state.groups.len()];
        for (id, node) in state.nodes.iter_enumerated() {
            let Some(order) = node.group().map(|group| &mut orders[group]) else { continue };
            let has_pods = node.has_workloads() || simulator.is_taken(id);
            if node.is_upcoming() && !has_pods {
                order.passed_over = order.passed_over.max(node.started);
            } else if node.phase == Phase::Settled && has_pods {
                order.in_use = order.in_use.max(node.started);
            }
        }

        let snapshot = simulator.scheduler.snapshot();
        for batch in batches {
            let launches = batch.pods.iter().filter_map(|pod| simulator.launch(snapshot.node_of(*pod)?));
            for group in BTreeSet::from_iter(launches.filter(|launch| launch.is_new).map(|launch| launch.group)) {
                // The pod that stood for its batch last time does so again. Otherwise the oldest, which is served first.
                let is_new_here = |pod: &PodId| !state.groups[group].attempts.contains_key(pod);
                let pod = batch.pods.iter().min_by_key(|pod| (is_new_here(pod), simulator.pod(**pod).created));
                orders[group].pods.extend(pod);
            }
        }
        Self(orders)
    }

    /// Brings each group's attempts up to date.
    pub(crate) fn note_in(self, groups: &mut Groups<'_>, now: Time) {
        for (group, order) in groups.iter_mut().zip(self.0) {
            // An extra pod is pending for ever. An order for it has done its job if a node that came of it is in use.
            group.attempts.retain(|pod, attempt| !(pod.is_extra() && attempt.may_have_brought(order.in_use)));
            for pod in order.pods {
                let earlier = group.attempts.remove(&pod);
                group.attempts.insert(pod, Attempt::after(earlier, order.passed_over, now));
            }
        }
    }
}
