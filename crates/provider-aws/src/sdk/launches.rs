//! Follows each group from read to read, to know when to ask about failed launches and which of them count.
//!
//! A group is asked about while it is short of instances. It is also asked about after it has lost one, because AWS
//! may list an instance, cancel its launch and list the next, so that no read ever finds the group short.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;
use std::time::{Duration, SystemTime};

use futures::future::join_all;
use nodecast_core::{InstanceState, LaunchFailure};

use super::activities::{self, Report};
use super::api::Api;
use super::cache::Gaps;
use super::lock;
use crate::records::{GroupRecord, InstanceRecord};

/// How far back to look for a group that was already short when it was first read.
const FIRST_LOOK_BACK: Duration = Duration::from_secs(3600);
/// AWS's clock is not ours, and it may round a time down to the second.
const CLOCK_SLACK: Duration = Duration::from_secs(1);
/// How long an instance may go on being listed after its launch has failed.
const LISTING_LAG: Duration = Duration::from_secs(20);
/// How long a loss is asked about. The activity that explains it may end after the instance has left the list.
const ASK_AFTER_LOSS: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(super) struct Launches(Mutex<BTreeMap<String, History>>);

struct History {
    /// When the group was last resized, at the earliest.
    resized: SystemTime,
    /// When it was last resized, or last had all its instances in service. An older failure is of no account.
    since: SystemTime,
    last_read: Option<Read>,
    /// Until when it is asked about even if it is not short.
    ask_until: Option<SystemTime>,
    failure: Option<LaunchFailure>,
    failed_zones: BTreeSet<String>,
}

struct Read {
    began: SystemTime,
    desired: u32,
    /// The ids of the instances that count towards the size.
    active: BTreeSet<String>,
}

struct Question<'g> {
    group: &'g str,
    since: SystemTime,
    is_short: bool,
}

impl Launches {
    /// Notes that we have resized the group, or may have, no sooner than this.
    pub(super) fn note_resize(&self, group: &str, at: SystemTime) {
        lock(&self.0).entry(group.to_owned()).or_insert_with(|| History::new(at)).note_resize(at);
    }

    /// Each group's failure. Where a call fails, the last answer stands.
    pub(super) async fn failed_launches(
        &self,
        api: &Api,
        groups: &[&GroupRecord],
        began: SystemTime,
    ) -> (BTreeMap<String, LaunchFailure>, Gaps) {
        let questions = self.note_read(groups, began);
        let mut calls = Vec::new();
        for question in &questions {
            calls.push(activities::report(api, question.group, question.since - CLOCK_SLACK, question.is_short));
        }
        let answers = join_all(calls).await;
        let mut histories = lock(&self.0);
        let mut failures = BTreeMap::new();
        let mut gaps = Gaps::default();
        for (question, answer) in questions.into_iter().zip(answers) {
            // A resize since the question makes the answer stale.
            let Some(history) = histories.get_mut(question.group).filter(|it| it.since == question.since) else {
                continue;
            };
            match answer {
                Ok(report) => history.note_report(report, question.is_short, began),
                Err(failure) if failure.is_denied() => gaps.denied = true,
                Err(failure) => tracing::warn!("{}", nodecast_core::printable(&failure.message)),
            }
            if let Some(mut failure) = history.failure.clone() {
                failure.zones.clone_from(&history.failed_zones);
                failures.insert(question.group.to_owned(), failure);
            }
        }
        (failures, gaps)
    }

    fn note_read<'g>(&self, groups: &[&'g GroupRecord], began: SystemTime) -> Vec<Question<'g>> {
        let mut histories = lock(&self.0);
        let mut earlier = std::mem::take(&mut *histories);
        let mut questions = Vec::new();
        for group in groups {
            let mut history = earlier.remove(&group.name).unwrap_or_else(|| History::new(began - FIRST_LOOK_BACK));
            questions.extend(history.note_read(group, began));
            histories.insert(group.name.clone(), history);
        }
        questions
    }
}

impl History {
    fn new(since: SystemTime) -> Self {
        Self { resized: since, since, last_read: None, ask_until: None, failure: None, failed_zones: BTreeSet::new() }
    }

    fn note_resize(&mut self, at: SystemTime) {
        self.resized = self.resized.max(at);
        self.start_afresh(at);
    }

    fn start_afresh(&mut self, at: SystemTime) {
        self.since = self.since.max(at);
        self.ask_until = None;
        self.failure = None;
        self.failed_zones.clear();
    }

    fn note_read<'g>(&mut self, group: &'g GroupRecord, began: SystemTime) -> Option<Question<'g>> {
        let read = Read::of(group, began);
        if let Some(last) = self.last_read.take() {
            // The resize came at some time after that read.
            if last.desired != read.desired {
                self.note_resize(last.began);
            }
            if read.shows_loss_since(&last) {
                self.since = self.since.min(last.began - LISTING_LAG).max(self.resized);
                self.ask_until = Some(began + ASK_AFTER_LOSS);
            }
        }
        self.last_read = Some(read);

        let is_short = group.active() < group.desired();
        if is_short || self.ask_until.is_some_and(|until| began < until) {
            return Some(Question { group: &group.name, since: self.since, is_short });
        }
        self.failure = None;
        // An instance that is still starting may yet die, and then the zones that failed before it matter.
        if !group.instances.iter().any(InstanceRecord::is_starting) {
            self.start_afresh(began);
        }
        None
    }

    fn note_report(&mut self, report: Report, is_short: bool, began: SystemTime) {
        if report.failure.is_some() && (is_short || report.is_launching) {
            // The next instance will be listed before its launch is known to work.
            self.ask_until = Some(began + ASK_AFTER_LOSS);
        } else if report.failure.is_none() && report.has_succeeded && !report.is_launching {
            self.ask_until = None;
        }
        self.failure = report.failure;
        self.failed_zones.extend(report.failed_zones);
    }
}

impl Read {
    fn of(group: &GroupRecord, began: SystemTime) -> Self {
        let active = group.instances.iter().filter(|instance| instance.state() == InstanceState::Active);
        Self { began, desired: group.desired(), active: active.map(|it| it.instance_id.clone()).collect() }
    }

    /// Whether an instance has gone that the group still had a place for.
    fn shows_loss_since(&self, last: &Self) -> bool {
        let was_shrinking = self.desired < last.desired || last.active.len() > self.desired as usize;
        !was_shrinking && !last.active.is_subset(&self.active)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn group_of(instance: &str) -> GroupRecord {
        let instances = vec![InstanceRecord { instance_id: instance.to_owned(), ..InstanceRecord::default() }];
        GroupRecord { desired_capacity: Some(1), instances, ..GroupRecord::default() }
    }

    fn failure_and(is_launching: bool) -> Report {
        let failure = Some(LaunchFailure::new(SystemTime::UNIX_EPOCH, "code", "message"));
        Report { failure, failed_zones: BTreeSet::new(), is_launching, has_succeeded: false }
    }

    #[test]
    fn a_loss_is_asked_about_for_as_long_as_its_retry_takes_and_no_longer() {
        let start = SystemTime::now();
        let mut history = History::new(start);
        assert!(history.note_read(&group_of("i-1"), start).is_none());
        let replaced = group_of("i-2");
        let mut now = start;
        for _ in 0..10 {
            now += ASK_AFTER_LOSS / 2;
            assert!(history.note_read(&replaced, now).is_some());
            history.note_report(failure_and(true), false, now);
        }
        history.note_report(failure_and(false), false, now + ASK_AFTER_LOSS / 2);
        assert!(history.note_read(&replaced, now + ASK_AFTER_LOSS).is_none());
    }
}
