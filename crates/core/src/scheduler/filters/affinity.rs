//! InterPodAffinity: the node's domain has the pods that this one must be near, and none that it must be apart from.

use crate::scheduler::error::FilterError;
use crate::scheduler::topology::{ClassCounts, TermCounts, Topology};
use crate::scheduler::{Class, Snapshot, Target};

pub(in crate::scheduler) fn check<'c>(
    class: &Class<'c>,
    counts: &ClassCounts<'c>,
    target: Target,
    topology: &Topology<'c>,
    snapshot: &Snapshot<'c>,
) -> Result<(), FilterError<'c>> {
    let count_here = |term: &TermCounts<'c>| topology.count_at(term.counts, target, snapshot).map(|(_, count)| count);
    let vacant_choices = |term: &TermCounts<'c>| topology.vacant_choices(term.counts, target, snapshot);
    // A node of a mixed group has a domain of its own only while one of its types is left for it.
    let has_none_left = |term: &TermCounts<'c>| {
        vacant_choices(term).is_some_and(|vacant| vacant <= topology.counts(term.counts).unsettled_domains())
    };
    if let Some(term) = counts.apart.iter().find(|term| count_here(term) > Some(0) || has_none_left(term)) {
        return Err(FilterError::AntiAffinity(term.key));
    }
    // The first of a set of pods that must be together may go to any node that has the keys.
    let is_first = class.labels.attracts_itself && are_nowhere(&counts.near, topology);
    let is_near = |term: &TermCounts<'c>| {
        count_here(term).is_some_and(|count| count > 0 || is_first || vacant_choices(term) == Some(0))
    };
    match counts.near.iter().find(|term| !is_near(term)) {
        Some(term) => Err(FilterError::Affinity(term.key)),
        None => Ok(()),
    }
}

/// Whether no affinity or anti-affinity concerns a class: neither its own nor a placed pod's.
pub(in crate::scheduler) fn is_skipped(class: &Class<'_>, counts: &ClassCounts<'_>, topology: &Topology<'_>) -> bool {
    class.spec.affinity.is_empty() && class.spec.anti_affinity.is_empty() && are_nowhere(&counts.apart, topology)
}

fn are_nowhere(terms: &[TermCounts<'_>], topology: &Topology<'_>) -> bool {
    terms.iter().all(|term| topology.counts(term.counts).occupied_domains() == 0)
}

#[cfg(test)]
mod tests {
    use crate::testing::{Object, node, pod, verdict};

    /// The verdict on the node `n` in zone `a`, with the other pod on another node of this zone.
    fn with_other_in(zone: &str, other: Object, asking: Object) -> &'static str {
        verdict([node("n").label("zone", "a"), node("m").label("zone", zone), other.on("m"), asking])
    }

    #[test]
    fn anti_affinity_holds_whichever_of_the_two_pods_has_it() {
        let shy = |name| pod(name).label("app", "shy").avoiding("app", "app", "zone");
        assert_eq!(with_other_in("a", pod("other"), shy("p")), "pod-anti-affinity");
        assert_eq!(with_other_in("a", shy("other"), pod("p")), "pod-anti-affinity");
        assert_eq!(with_other_in("b", shy("other"), pod("p")), "fits");
    }

    #[test]
    fn affinity_needs_a_matching_pod_in_the_domain() {
        let follower = || pod("p").label("app", "follower").near("app", "app", "zone");
        assert_eq!(with_other_in("a", pod("other"), follower()), "fits");
        assert_eq!(with_other_in("b", pod("other"), follower()), "pod-affinity");
    }

    #[test]
    fn only_the_first_of_a_set_may_start_it_anywhere() {
        let one_of_a_set = || pod("p").near("app", "app", "zone");
        assert_eq!(verdict([node("n").label("zone", "a"), one_of_a_set()]), "fits");
        assert_eq!(with_other_in("b", pod("other"), one_of_a_set()), "pod-affinity");
    }
}
