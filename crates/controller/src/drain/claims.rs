//! Which nodes a job is at work on, and which need no more work.
//!
//! A node has at most one job at a time. Otherwise a recovery could undo the marks of a drain that is still running.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

use crate::store::{Groups, Node};

/// An instance that still runs so long after it was ended has come back without our seeing it.
const LONGEST_ENDING: Duration = Duration::from_secs(15 * 60);

#[derive(Default)]
pub(crate) struct Claims {
    claimed: Mutex<BTreeSet<String>>,
    /// Nodes whose instances are known to be ending, and since when. Their marks stay until the nodes have gone.
    ended: Mutex<BTreeMap<String, Instant>>,
}

impl Claims {
    /// Returns false if a job is already at work on the node.
    pub(super) fn claim(&self, node: &str) -> bool {
        self.claimed.lock().insert(node.to_owned())
    }

    pub(super) fn release(&self, node: &str) {
        self.claimed.lock().remove(node);
    }

    pub(super) fn claimed(&self) -> BTreeSet<String> {
        self.claimed.lock().clone()
    }

    pub(super) fn note_ended(&self, node: &str) {
        self.ended.lock().insert(node.to_owned(), Instant::now());
    }

    pub(super) fn has_ended(&self, node: &str) -> bool {
        self.ended.lock().contains_key(node)
    }

    pub(super) fn note_returned(&self, node: &str) {
        self.ended.lock().remove(node);
    }

    /// Forgets the ended nodes that have gone, lost their taint, or turned out to run on.
    pub(super) fn expire_ended(&self, find_node: impl Fn(&str) -> Option<Node>, groups: &Groups) {
        self.ended.lock().retain(|name, since| {
            let Some(node) = find_node(name) else { return false };
            let runs_on = since.elapsed() >= LONGEST_ENDING && groups.is_running(&node.provider_id);
            node.has_deletion_taint && !runs_on
        });
    }
}

#[cfg(test)]
mod tests {
    use nodecast_core::InstanceState;

    use super::*;
    use crate::testing::{group, groups};

    #[test]
    fn a_node_has_one_job_at_a_time() {
        let claims = Claims::default();
        assert!(claims.claim("a") && claims.claim("b"));
        assert!(!claims.claim("a"));
        claims.release("a");
        assert!(claims.claim("a"));
    }

    #[tokio::test(start_paused = true)]
    async fn an_ended_node_is_left_alone_until_it_goes_or_turns_out_to_run_on() {
        let groups = groups([group("web", &[("runs", InstanceState::Active), ("leaves", InstanceState::Leaving)])]);
        let find_node = |name: &str| {
            let node = Node { provider_id: format!("test:///{name}"), has_deletion_taint: true, ..Node::default() };
            (name != "gone").then_some(node)
        };
        let claims = Claims::default();
        let names = ["runs", "leaves", "gone"];
        for name in names {
            claims.note_ended(name);
        }
        claims.expire_ended(find_node, &groups);
        assert_eq!(names.map(|name| claims.has_ended(name)), [true, true, false]);

        tokio::time::advance(LONGEST_ENDING).await;
        claims.expire_ended(find_node, &groups);
        assert_eq!(names.map(|name| claims.has_ended(name)), [false, true, false]);
    }
}
