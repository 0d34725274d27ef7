//! kube-scheduler's verdict on one pod, in a cluster where it may be preempting to make room for others.

use super::filters::{affinity, spread};
use super::{Assume, Class, NodeId, Scheduler, Snapshot, Target};
use crate::cluster::pods::PodId;
use crate::reason::Reason;

/// The pods for which the scheduler is making room, by name, and where.
pub(crate) struct Nominees(Vec<(PodId, NodeId)>);

impl Nominees {
    pub(crate) fn of(snapshot: &Snapshot<'_>) -> Self {
        let pods = &snapshot.cluster().pods;
        let nominated = pods.by_name(pods.unbound.iter().copied().filter(|id| pods[*id].state().nominated.is_some()));
        let with_node = |id: PodId| Some((id, snapshot.node_named(pods[id].state().nominated.as_ref()?)?));
        Self(nominated.into_iter().filter_map(with_node).collect())
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (PodId, NodeId)> {
        self.0.iter().copied()
    }

    /// A pod must fit both with and without those of the node's nominees whose priority is no lower.
    pub(crate) fn refusal<'c>(
        &self,
        scheduler: &mut Scheduler<'c>,
        class: &Class<'c>,
        id: PodId,
        target: Target,
    ) -> Option<Reason> {
        if let Some(reason) = scheduler.refusal(class, id, target, Assume::Worst) {
            return Some(reason);
        }
        let pods = scheduler.snapshot.pods();
        let pod = pods.get(id);
        let here = self.iter().filter(|(other, node)| Some(*node) == target.node && *other != id);
        let ahead: Vec<_> =
            here.map(|(other, _)| other).filter(|it| pods.get(*it).priority() >= pod.priority()).collect();
        if ahead.is_empty() {
            return None;
        }
        let counts = scheduler.topology.of_class(class, &mut scheduler.snapshot);
        // The scheduler decides whether to run its affinity filter before it adds the nominees.
        let skips_affinity = affinity::is_skipped(class, &counts, &scheduler.topology);

        scheduler.fork();
        ahead.iter().for_each(|other| scheduler.move_pod(*other, target.node));
        let refusal = scheduler.refusal(class, id, target, Assume::Worst);
        scheduler.revert();

        match refusal {
            Some(Reason::PodAntiAffinity(_)) if skips_affinity => {}
            Some(reason) => return Some(reason),
            None => {}
        }
        let in_its_namespace = ahead.iter().filter(|other| pods.get(**other).namespace() == pod.namespace()).count();
        let key = spread::skewed_by_nominees(&counts, in_its_namespace as u32, &scheduler.topology)?;
        Some(Reason::Spread(key.to_string()))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::testing::{node, pod, verdict};

    #[test]
    fn a_nominee_holds_its_room_against_all_but_more_urgent_pods() {
        let nominee = || pod("nominee").cpu("2").status(json!({ "nominatedNodeName": "n" }));
        let with_priority = |priority| verdict([node("n"), nominee(), pod("p").spec(json!({ "priority": priority }))]);
        assert_eq!(with_priority(0), "resources");
        assert_eq!(with_priority(1), "fits");
    }
}
