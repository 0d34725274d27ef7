//! Finds the first node with room for a pod, without visiting the full ones.

use crate::cluster::resources::Resources;

/// CPU, memory, disk, and all extended resources together.
const DIMENSIONS: usize = 4;

/// What a node has free. It is negative on a node that takes no pod at all.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct FreeCapacity([i64; DIMENSIONS]);

impl FreeCapacity {
    pub(crate) const NONE: Self = Self([-1; DIMENSIONS]);

    pub(crate) fn of(free: &Resources) -> Self {
        if free.pods() > 0 { Self(dimensions(free)) } else { Self::NONE }
    }

    fn holds(&self, requests: &[i64; DIMENSIONS]) -> bool {
        self.0.iter().zip(requests).all(|(free, requested)| free >= requested)
    }

    fn most_of(self, other: Self) -> Self {
        Self(std::array::from_fn(|dimension| self.0[dimension].max(other.0[dimension])))
    }
}

fn dimensions(resources: &Resources) -> [i64; DIMENSIONS] {
    let extended = resources.extended().iter().map(|(_, amount)| *amount.max(&0)).fold(0, i64::saturating_add);
    [resources.cpu(), resources.memory(), resources.disk(), extended].map(|amount| amount.max(0))
}

/// A binary tree over a list of nodes. Each branch has the most of each resource that any node under it has.
#[derive(Clone, Default)]
pub(crate) struct CapacityTree {
    /// The root is at 1, and the leaves fill the second half.
    tree: Vec<FreeCapacity>,
    len: usize,
}

impl CapacityTree {
    pub(crate) fn new(leaves: impl ExactSizeIterator<Item = FreeCapacity>) -> Self {
        let len = leaves.len();
        let width = (len + 1).next_power_of_two();
        let mut tree = vec![FreeCapacity::NONE; width];
        tree.extend(leaves);
        tree.resize(2 * width, FreeCapacity::NONE);
        for branch in (1..width).rev() {
            tree[branch] = tree[2 * branch].most_of(tree[2 * branch + 1]);
        }
        Self { tree, len }
    }

    fn width(&self) -> usize {
        self.tree.len() / 2
    }

    pub(crate) fn push(&mut self, capacity: FreeCapacity) {
        if self.len == self.width() {
            *self = Self::new(self.tree[self.width()..].iter().copied());
        }
        self.len += 1;
        self.set(self.len - 1, capacity);
    }

    pub(super) fn pop(&mut self) {
        self.len -= 1;
        self.set(self.len, FreeCapacity::NONE);
    }

    pub(crate) fn set(&mut self, position: usize, mut capacity: FreeCapacity) {
        let mut at = self.width() + position;
        while self.tree[at] != capacity {
            self.tree[at] = capacity;
            if at == 1 {
                return;
            }
            at /= 2;
            capacity = self.tree[2 * at].most_of(self.tree[2 * at + 1]);
        }
    }

    /// The first position, from `start` on, whose node may have room. Extended resources are told apart only later.
    pub(crate) fn first(&self, start: usize, requests: &Resources) -> Option<usize> {
        if start >= self.len {
            return None;
        }
        let requests = dimensions(requests);
        let mut at = self.width() + start;
        loop {
            if !self.tree[at].holds(&requests) {
                // Climb while this is a right child, then step to the subtree on its right.
                at >>= at.trailing_ones();
                if at == 0 {
                    return None;
                }
                at += 1;
            } else if at < self.width() {
                at *= 2;
            } else {
                return Some(at - self.width());
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cluster::intern::Sym;

    fn any_resources(dice: &mut fastrand::Rng, pods: i64) -> Resources {
        let amounts = ["cpu", "memory", "ephemeral-storage", "a/gpu"].map(|name| (name, dice.i64(0..6)));
        Resources::of(amounts.into_iter().chain([("pods", pods)]), Sym::of)
    }

    #[test]
    fn the_tree_finds_what_a_scan_finds() {
        let mut dice = fastrand::Rng::with_seed(1);
        let mut nodes = Vec::new();
        let mut tree = CapacityTree::default();
        let mut found = 0;
        for _ in 0..2000 {
            let pods = dice.i64(0..4);
            let free = any_resources(&mut dice, pods);
            match dice.u8(0..4) {
                0 if nodes.pop().is_some() => tree.pop(),
                1 if !nodes.is_empty() => {
                    let position = dice.usize(..nodes.len());
                    tree.set(position, FreeCapacity::of(&free));
                    nodes[position] = free;
                }
                _ => {
                    tree.push(FreeCapacity::of(&free));
                    nodes.push(free);
                }
            }
            let requests = any_resources(&mut dice, 1);
            let start = dice.usize(..=nodes.len());
            let scanned = (start..nodes.len()).find(|position| requests.short_in(&nodes[*position]).is_none());
            assert_eq!(tree.first(start, &requests), scanned);
            found += usize::from(scanned.is_some());
        }
        assert!(found > 500);
    }
}
