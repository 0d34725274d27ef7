//! The scheduler's verdict on one pod, in a cluster where it may be making room for others.

use super::{Assume, Class, NodeId, Scheduler, Target};
use crate::cluster::pods::PodId;
use crate::reason::Reason;

impl<'c> Scheduler<'c> {
    /// The pods for which the scheduler is making room, and where.
    pub(crate) fn nominees(&self) -> Vec<(PodId, NodeId)> {
        let pods = &self.cluster.pods;
        let nominated = pods.by_name(pods.unbound.iter().copied().filter(|id| pods[*id].state().nominated.is_some()));
        nominated
            .into_iter()
            .filter_map(|id| Some((id, self.slot_named(pods[id].state().nominated.as_ref()?)?)))
            .collect()
    }

    /// Asks about a pod as if it had no node, and then puts it back.
    pub(crate) fn alone<T>(&mut self, id: PodId, ask: impl FnOnce(&mut Self, &Class<'c>) -> T) -> T {
        let pod = &self.cluster.pods[id];
        let (class, place) = (self.classes.of(pod), self.slot_of(id).filter(|_| !pod.finished));
        place.inspect(|_| self.shift(id, None));
        let answer = ask(self, &class);
        place.inspect(|_| self.shift(id, place));
        answer
    }

    /// The scheduler's verdict: a pod must fit both with and without the node's nominees that rank no lower.
    pub(crate) fn verdict(
        &mut self,
        class: &Class<'c>,
        id: PodId,
        target: Target,
        nominees: &[(PodId, NodeId)],
    ) -> Option<Reason> {
        let pods = &self.cluster.pods;
        let is_ahead = |(other, slot): &&(PodId, NodeId)| {
            Some(*slot) == target.slot && *other != id && pods[*other].priority() >= pods[id].priority()
        };
        let without = self.refusal(class, id, target, Assume::Worst);
        if without.is_some() || !nominees.iter().any(|nominee| is_ahead(&nominee)) {
            return without;
        }
        // The scheduler decides whether to run its affinity filter before it adds the nominees.
        let skips_affinity = self.is_free_of_affinity(class);
        nominees.iter().filter(is_ahead).for_each(|(other, _)| self.shift(*other, target.slot));
        let with = self.refusal(class, id, target, Assume::Worst);
        nominees.iter().filter(is_ahead).for_each(|(other, _)| self.shift(*other, None));
        let neighbours =
            nominees.iter().filter(is_ahead).filter(|(other, _)| pods[*other].namespace() == pods[id].namespace());
        with.filter(|reason| !(skips_affinity && matches!(reason, Reason::PodAntiAffinity(_)))).or_else(|| {
            self.skewed_by_nominees(class, neighbours.count() as u32).map(|key| Reason::Spread(key.to_string()))
        })
    }
}
