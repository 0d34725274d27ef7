//! Compares one group's real size with what a dry run would have made it.
//!
//! Growth agrees if it reaches the size that we planned. A removal agrees if we found that node unneeded, whatever its
//! timer said.

use std::collections::BTreeMap;
use std::time::Duration;

use nodecast_core::{Group, InstanceState};
use tokio::time::Instant;

/// How long planned growth may take to show: the other autoscaler's loop, and then our next read of the groups.
pub(super) const PATIENCE: Duration = Duration::from_secs(150);

pub(super) struct GroupTracker {
    /// The desired size at the last plan.
    size: u32,
    expected: Option<ExpectedScaleUp>,
    /// By provider id.
    verdicts: BTreeMap<String, Verdict>,
}

/// Growth that we would have ordered.
struct ExpectedScaleUp {
    to: u32,
    /// Such as "for default/web-0".
    purpose: String,
    since: Instant,
    was_reported_overdue: bool,
}

struct Verdict {
    node: String,
    /// `None` if the node is unneeded.
    reason_to_keep: Option<String>,
}

impl GroupTracker {
    pub(super) fn new(size: u32) -> Self {
        Self { size, expected: None, verdicts: BTreeMap::new() }
    }

    pub(super) fn note_verdict(&mut self, provider_id: String, node: String, reason_to_keep: Option<String>) {
        self.verdicts.insert(provider_id, Verdict { node, reason_to_keep });
    }

    pub(super) fn expects(&self, size: u32) -> bool {
        self.expected.as_ref().is_some_and(|expected| expected.to == size)
    }

    /// A change of the planned size does not restart the wait, or growth that keeps changing would never be overdue.
    pub(super) fn expect(&mut self, to: u32, purpose: String) {
        match &mut self.expected {
            Some(expected) => {
                expected.to = to;
                expected.purpose = purpose;
            }
            None => {
                self.expected =
                    Some(ExpectedScaleUp { to, purpose, since: Instant::now(), was_reported_overdue: false });
            }
        }
    }

    /// Takes in the group as it is now. Says how its size has moved, if that is not as we would have moved it.
    ///
    /// `is_going` says whether a node has gone, or has the deletion taint.
    pub(super) fn observe(
        &mut self,
        group: &Group,
        is_going: impl Fn(&str) -> bool,
        pending_pods: &str,
    ) -> Option<String> {
        let from = self.size;
        let to = group.desired;
        self.size = to;

        let has_left = |provider_id: &String, verdict: &mut Verdict| {
            let is_active = (group.instances.iter())
                .any(|instance| instance.state == InstanceState::Active && instance.is_named_by(provider_id));
            // An instance may be listed for a while after the size was lowered. Its taint tells that it is the one.
            !is_active || (to < from && is_going(&verdict.node))
        };
        let removed: Vec<Verdict> = self.verdicts.extract_if(.., has_left).map(|(_, verdict)| verdict).collect();

        if to < from {
            let objection = objection_to_removing(&removed)?;
            Some(format!("shrank {from}->{to}, and nodecast {objection}"))
        } else if to > from {
            let planned = match self.expected.take() {
                Some(expected) if expected.to == to => return None,
                Some(expected) => format!("{} {}", expected.to, expected.purpose),
                None => format!("no growth for it: {pending_pods}"),
            };
            Some(format!("grew {from}->{to}, and nodecast planned {planned}"))
        } else {
            None
        }
    }

    /// Says, once, that growth which we planned has not come. It is forgotten if the latest plan no longer wants it.
    pub(super) fn check_overdue(&mut self, is_still_planned: bool) -> Option<String> {
        let expected = self.expected.as_mut().filter(|expected| expected.since.elapsed() > PATIENCE)?;
        let mut difference = None;
        if !expected.was_reported_overdue {
            expected.was_reported_overdue = true;
            difference =
                Some(format!("stayed at {}, and nodecast planned {} {}", self.size, expected.to, expected.purpose));
        }
        if !is_still_planned {
            self.expected = None;
        }
        difference
    }
}

fn objection_to_removing(removed: &[Verdict]) -> Option<String> {
    if removed.is_empty() {
        return Some("had no node of it to remove".to_owned());
    }
    let mut kept = Vec::new();
    for verdict in removed {
        if let Some(reason) = &verdict.reason_to_keep {
            kept.push(format!("{}: {reason}", verdict.node));
        }
    }
    if kept.is_empty() {
        return None;
    }
    Some(format!("would have kept {}", kept.join("; ")))
}

#[cfg(test)]
mod tests {
    use tokio::time::advance;

    use super::*;
    use crate::testing::group;

    fn observe(tracker: &mut GroupTracker, instances: &[&str]) -> Option<String> {
        let instances: Vec<_> = instances.iter().map(|id| (*id, InstanceState::Active)).collect();
        tracker.observe(&group("web", &instances), |_| false, "no pod was waiting")
    }

    #[test]
    fn growth_agrees_only_at_the_planned_size() {
        let mut tracker = GroupTracker::new(0);
        tracker.expect(1, "for a".to_owned());
        assert_eq!(observe(&mut tracker, &["1"]), None);
        tracker.expect(2, "for b".to_owned());
        assert_eq!(observe(&mut tracker, &["1", "2", "3"]).unwrap(), "grew 1->3, and nodecast planned 2 for b");
        assert_eq!(
            observe(&mut tracker, &["1", "2", "3", "4"]).unwrap(),
            "grew 3->4, and nodecast planned no growth for it: no pod was waiting"
        );
    }

    #[test]
    fn a_removal_agrees_only_if_its_node_was_unneeded() {
        let mut tracker = GroupTracker::new(3);
        tracker.note_verdict("test:///1".to_owned(), "idle".to_owned(), None);
        tracker.note_verdict("test:///2".to_owned(), "busy".to_owned(), Some("it is busy".to_owned()));
        assert_eq!(observe(&mut tracker, &["2", "3"]), None);
        assert_eq!(
            observe(&mut tracker, &["3"]).unwrap(),
            "shrank 2->1, and nodecast would have kept busy: it is busy"
        );
        assert_eq!(observe(&mut tracker, &[]).unwrap(), "shrank 1->0, and nodecast had no node of it to remove");
    }

    #[tokio::test(start_paused = true)]
    async fn growth_that_does_not_come_is_reported_once_however_its_size_changes() {
        let mut tracker = GroupTracker::new(0);
        tracker.expect(1, "for a".to_owned());
        advance(PATIENCE).await;
        tracker.expect(2, "for b".to_owned());
        assert_eq!(tracker.check_overdue(true), None);
        advance(Duration::from_secs(1)).await;
        assert_eq!(tracker.check_overdue(true).unwrap(), "stayed at 0, and nodecast planned 2 for b");
        assert_eq!(tracker.check_overdue(false), None);
        assert!(!tracker.expects(2));
    }
}
