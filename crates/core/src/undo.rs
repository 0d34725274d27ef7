//! The log behind `fork`, `commit` and `revert`.

/// How to undo each change since the outermost fork. Outside a fork it keeps nothing.
#[derive(Clone)]
pub(crate) struct UndoLog<T> {
    entries: Vec<T>,
    /// Where each open fork began.
    forks: Vec<usize>,
}

impl<T> Default for UndoLog<T> {
    fn default() -> Self {
        Self { entries: Vec::new(), forks: Vec::new() }
    }
}

impl<T> UndoLog<T> {
    pub(crate) fn push(&mut self, undo: T) {
        if !self.forks.is_empty() {
            self.entries.push(undo);
        }
    }

    pub(crate) fn fork(&mut self) {
        self.forks.push(self.entries.len());
    }

    /// Ends the latest fork. Its entries now belong to the fork around it, if there is one.
    pub(crate) fn commit(&mut self) {
        self.forks.pop();
        if self.forks.is_empty() {
            self.entries.clear();
        }
    }

    /// Ends the latest fork, and gives its entries, newest first.
    pub(crate) fn revert(&mut self) -> impl ExactSizeIterator<Item = T> + use<T> {
        let start = self.forks.pop().unwrap_or_default();
        self.entries.split_off(start).into_iter().rev()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_revert_gives_the_entries_of_its_fork_and_of_those_committed_inside_it() {
        let mut log = UndoLog::default();
        log.push("before any fork");
        log.fork();
        log.push("outer");
        log.fork();
        log.push("committed");
        log.commit();
        log.fork();
        log.push("reverted");
        assert_eq!(Vec::from_iter(log.revert()), ["reverted"]);
        assert_eq!(Vec::from_iter(log.revert()), ["committed", "outer"]);
    }
}
