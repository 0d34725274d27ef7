//! The events that wait to be sent.
//!
//! Repeats are dropped, and so is what does not fit. An event that did not fit is not counted as sent, so a later loop
//! records it again if its cause lasts.

use std::collections::{HashMap, VecDeque};
use std::time::Duration;

use tokio::time::Instant;

use super::event::{Event, Reason, Subject};

const REPEAT_AFTER: Duration = Duration::from_secs(300);
/// Of each of the two queues.
const CAPACITY: usize = 2000;

/// When a subject may get another event of the same reason.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Repeat {
    Always,
    AfterAWhile,
}

#[derive(Default)]
pub(super) struct EventQueue {
    /// Events on nodes and ConfigMaps go first, and have room of their own that a surge of pods cannot take.
    on_others: VecDeque<Event>,
    on_pods: VecDeque<Event>,
    recorded_at: HashMap<(Subject, Reason), Instant>,
    serial: u32,
}

impl EventQueue {
    /// Returns whether the event was queued. Its message is only worded if so.
    pub(super) fn push(
        &mut self,
        subject: Subject,
        reason: Reason,
        repeat: Repeat,
        message: impl FnOnce() -> String,
    ) -> bool {
        let queue = if subject.is_pod() { &mut self.on_pods } else { &mut self.on_others };
        if queue.len() >= CAPACITY {
            return false;
        }
        if repeat == Repeat::AfterAWhile {
            let key = (subject.clone(), reason);
            if self.recorded_at.get(&key).is_some_and(|at| at.elapsed() < REPEAT_AFTER) {
                return false;
            }
            self.recorded_at.insert(key, Instant::now());
        }
        self.serial = self.serial.wrapping_add(1);
        queue.push_back(Event::new(subject, reason, message(), self.serial));
        true
    }

    pub(super) fn pop(&mut self) -> Option<Event> {
        self.on_others.pop_front().or_else(|| self.on_pods.pop_front())
    }

    pub(super) fn expire(&mut self) {
        let now = Instant::now();
        self.recorded_at.retain(|_, at| now - *at < REPEAT_AFTER);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::ObjectRef;

    fn push(queue: &mut EventQueue, subject: Subject) -> bool {
        queue.push(subject, Reason::ScaleDown, Repeat::AfterAWhile, String::new)
    }

    fn pod(uid: usize) -> Subject {
        Subject::pod("default", "web-0", Some(&uid.to_string()))
    }

    #[tokio::test(start_paused = true)]
    async fn a_subject_gets_one_event_of_a_reason_in_five_minutes() {
        let mut queue = EventQueue::default();
        assert!(push(&mut queue, pod(1)));
        assert!(!push(&mut queue, pod(1)));
        assert!(push(&mut queue, pod(2)), "a successor of the same name is another subject");
        assert!(queue.push(pod(1), Reason::ScaleDownFailed, Repeat::AfterAWhile, String::new));
        assert!(queue.push(pod(1), Reason::ScaleDown, Repeat::Always, String::new));

        tokio::time::advance(REPEAT_AFTER).await;
        assert!(push(&mut queue, pod(1)));
        queue.expire();
        assert_eq!(queue.recorded_at.len(), 1);
    }

    #[tokio::test]
    async fn a_surge_of_pods_neither_crowds_out_a_node_nor_loses_its_own_events_for_good() {
        let mut queue = EventQueue::default();
        for uid in 0..CAPACITY {
            assert!(push(&mut queue, pod(uid)));
        }
        assert!(!push(&mut queue, pod(CAPACITY)));
        assert!(push(&mut queue, Subject::new(ObjectRef::node("n1"), None)));
        assert_eq!(queue.pop().unwrap().to_string(), "ScaleDown on n1");
        queue.pop();
        assert!(push(&mut queue, pod(CAPACITY)));
    }
}
