//! Pods that no scheduler has seen, in a cluster that was saved.

use super::Cluster;
use super::intern::Sym;

impl Cluster {
    /// Takes each pod without a node as one that the scheduler has failed to place, unless it was merged from one of
    /// the [sources](Self::begin_source) in `saved`.
    ///
    /// A saved plan [waits for the scheduler](crate::Options::wait_for_scheduler), which will never mark a pod that is
    /// added to it afterwards.
    pub fn mark_added_pods(&mut self, saved: &[u32]) {
        for id in self.pods.by_name(self.pods.unbound.iter().copied()) {
            let Some((stamp, mut pod)) = self.pods.take(id) else { continue };
            if !saved.contains(&stamp.source) {
                // It may be younger than the saved clock, and would then stay too new for good.
                pod.created = None;
                pod.state.get_or_insert_default().marked.get_or_insert_with(|| Sym::of(""));
            }
            self.pods.insert(stamp, pod);
        }
    }
}
