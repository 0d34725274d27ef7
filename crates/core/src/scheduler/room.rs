//! Finds the first node with enough CPU and memory without visiting the full ones.

use crate::cluster::resources::Resources;

/// Free CPU and memory. Negative on a node that takes no pod at all.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct FreeCapacity(i64, i64);

impl FreeCapacity {
    pub(crate) const NONE: Self = Self(-1, -1);

    pub(crate) fn of(free: &Resources) -> Self {
        if free.pods() > 0 { Self(free.cpu().max(0), free.memory().max(0)) } else { Self::NONE }
    }

    fn holds(self, requests: &Resources) -> bool {
        self.0 >= requests.cpu() && self.1 >= requests.memory()
    }
}

/// A binary tree over a list of nodes. Each branch has the most CPU and the most memory of any node under it.
#[derive(Default)]
pub(crate) struct CapacityTree {
    /// The root is at 1, and the leaves fill the second half.
    tree: Vec<FreeCapacity>,
    len: usize,
}

impl CapacityTree {
    pub(crate) fn new(rooms: impl ExactSizeIterator<Item = FreeCapacity>) -> Self {
        let (len, width) = (rooms.len(), (rooms.len() + 1).next_power_of_two());
        let mut tree = vec![FreeCapacity::NONE; width];
        tree.extend(rooms);
        tree.resize(2 * width, FreeCapacity::NONE);
        let mut built = Self { tree, len };
        (1..width).rev().for_each(|branch| built.tree[branch] = built.of_children(branch));
        built
    }

    fn width(&self) -> usize {
        self.tree.len() / 2
    }

    fn of_children(&self, branch: usize) -> FreeCapacity {
        let (left, right) = (self.tree[2 * branch], self.tree[2 * branch + 1]);
        FreeCapacity(left.0.max(right.0), left.1.max(right.1))
    }

    pub(crate) fn push(&mut self, room: FreeCapacity) {
        if self.len == self.width() {
            *self = Self::new(self.tree[self.width()..].iter().copied());
        }
        self.len += 1;
        self.set(self.len - 1, room);
    }

    pub(crate) fn set(&mut self, position: usize, mut room: FreeCapacity) {
        let mut at = self.width() + position;
        while self.tree[at] != room {
            self.tree[at] = room;
            if at == 1 {
                return;
            }
            at /= 2;
            room = self.of_children(at);
        }
    }

    /// The first position, from `start` on, whose node has the CPU and memory.
    pub(crate) fn first(&self, start: usize, requests: &Resources) -> Option<usize> {
        let mut at = (start < self.len).then(|| self.width() + start)?;
        loop {
            if !self.tree[at].holds(requests) {
                // Climb while this is a right child, then step to the subtree on its right.
                at >>= at.trailing_ones();
                at = (at > 0).then_some(at + 1)?;
            } else if at < self.width() {
                at *= 2;
            } else {
                return Some(at - self.width());
            }
        }
    }
}
