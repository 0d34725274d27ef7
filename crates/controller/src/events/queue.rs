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
