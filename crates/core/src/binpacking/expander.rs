//! Choosing among the groups that could take some pods.

use crate::inventory::Group;
use crate::node_spec::Size;
use crate::options::Strategy;
use crate::template::Template;

/// Scores this close to the best are as good as it.
const TIE: f64 = 1.0;

/// The share of some machines that some requests leave unused, from 0 to 100: the mean of CPU and memory.
///
/// `machine` is one machine's catalog size, which is what is paid for.
pub fn waste(requested: Size, machine: Size, nodes: u32) -> f64 {
    let unused = |used: i64, each: i64| match each as f64 * f64::from(nodes) {
        all if all > 0.0 => (1.0 - used as f64 / all).clamp(0.0, 1.0),
        _ => 0.0,
    };
    50.0 * (unused(requested.cpu_millis, machine.cpu_millis) + unused(requested.memory_bytes, machine.memory_bytes))
}

/// A group, with what it would do for the pending pods that fit it.
#[derive(Clone, Copy, Debug)]
pub struct Candidate<'a> {
    pub(crate) id: usize,
    pub(crate) group: &'a Group,
    pub(crate) template: &'a Template,
    pub(crate) nodes: u32,
    pub(crate) pods: u32,
    pub(crate) waste: f64,
    pub(crate) idle_accelerators: bool,
    pub(crate) priority: Option<i64>,
    pub(crate) size: u32,
    pub(crate) lot: u64,
}

impl<'a> Candidate<'a> {
    /// The group.
    pub fn group(&self) -> &'a Group {
        self.group
    }

    /// The node that it would launch, in the first of its zones.
    pub fn template(&self) -> &'a Template {
        self.template
    }

    /// How many nodes it would add.
    pub fn nodes(&self) -> u32 {
        self.nodes
    }

    /// How many pods those would take.
    pub fn pods(&self) -> u32 {
        self.pods
    }

    /// Their [`waste`] score.
    pub fn waste(&self) -> f64 {
        self.waste
    }

    /// Whether some of those nodes would have accelerators that no pod on them asks for.
    pub fn idle_accelerators(&self) -> bool {
        self.idle_accelerators
    }

    /// Its tier in the priority ConfigMap.
    pub fn priority(&self) -> Option<i64> {
        self.priority
    }

    /// How many nodes it has, counting those of this plan so far.
    pub fn size(&self) -> u32 {
        self.size
    }
}

/// One step in choosing a group. What is left after the last goes to the smaller machine, then the smaller group,
/// then by name.
pub trait Expander: Send + Sync {
    /// Removes all but the best candidates. Removing all of them counts as having no preference.
    ///
    /// For plans to repeat, the answer must depend on the candidates alone.
    fn keep_best(&self, candidates: &mut Vec<Candidate<'_>>);

    /// Whether it goes by the priority ConfigMap, whose tiers balancing must then not cross.
    fn uses_priorities(&self) -> bool {
        false
    }
}

fn keep_least<K: Ord>(candidates: &mut Vec<Candidate<'_>>, key: impl Fn(&Candidate<'_>) -> K) {
    let least = candidates.iter().map(&key).min();
    candidates.retain(|candidate| Some(key(candidate)) == least);
}

impl Expander for Strategy {
    fn keep_best(&self, candidates: &mut Vec<Candidate<'_>>) {
        match self {
            Self::LeastWaste => {
                keep_least(candidates, |candidate| candidate.idle_accelerators);
                let least = candidates.iter().map(|candidate| candidate.waste).fold(f64::INFINITY, f64::min);
                candidates.retain(|candidate| candidate.waste <= least + TIE);
            }
            Self::Priority => keep_least(candidates, |candidate| std::cmp::Reverse(candidate.priority)),
            Self::MostPods => keep_least(candidates, |candidate| std::cmp::Reverse(candidate.pods)),
            Self::LeastNodes => keep_least(candidates, |candidate| candidate.nodes),
            Self::Random => keep_least(candidates, |candidate| candidate.lot),
        }
    }

    fn uses_priorities(&self) -> bool {
        *self == Self::Priority
    }
}

/// Runs a chain of expanders, and breaks the tie that is left.
pub(crate) fn choose(chain: &[&dyn Expander], mut candidates: Vec<Candidate<'_>>) -> Option<usize> {
    for expander in chain {
        let mut best = candidates.clone();
        expander.keep_best(&mut best);
        if !best.is_empty() {
            candidates = best;
        }
    }
    let best =
        candidates.iter().min_by_key(|each| (each.idle_accelerators, each.template.nominal(), each.size, each.id));
    best.map(|candidate| candidate.id)
}
