//! The launches of one group that have no node yet.
//!
//! A cloud does not say which order an instance belongs to, and may swap a dying instance for a new one. So launches
//! are a queue: a new instance takes the oldest, and one that dies puts its launch back. A launch thereby keeps its
//! deadline, and the proof that we ordered it, through any number of instance ids.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::records::is_default;
use crate::time::Time;

/// Whether a launch is still expected to bring a node.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum LaunchState {
    /// It counts as an upcoming node.
    #[default]
    Awaited,
    /// It has failed or timed out. The cloud may go on trying, but no pod waits for it.
    WrittenOff,
}

/// What a launch keeps from one instance to the next.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Launch {
    /// When its wait began.
    since: Time,
    /// If it is surely ours, the time of the read that its order was planned from. Its instance is younger than that.
    #[serde(default, skip_serializing_if = "is_default")]
    ordered_after: Option<Time>,
    /// Whether an instance of it has died.
    #[serde(default, skip_serializing_if = "is_default")]
    retried: bool,
}

impl Launch {
    fn of_someone_else(since: Time) -> Self {
        Self { since, ordered_after: None, retried: false }
    }
}

/// Like launches that have no instance.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Missing {
    #[serde(flatten)]
    launch: Launch,
    #[serde(default, skip_serializing_if = "is_default")]
    state: LaunchState,
    count: u32,
}

/// An instance without a node.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Unregistered {
    /// When it was first listed.
    since: Time,
    #[serde(default, rename = "late", skip_serializing_if = "is_default")]
    written_off: bool,
    /// `None` if it was there before we looked.
    #[serde(default, skip_serializing_if = "is_default")]
    launch: Option<Launch>,
}

impl Unregistered {
    pub(crate) fn is_written_off(&self) -> bool {
        self.written_off
    }

    pub(crate) fn listed_since(&self) -> Time {
        self.since
    }

    /// Whether we saw it come. If not, it may be of any age.
    pub(crate) fn was_seen_to_launch(&self) -> bool {
        self.launch.is_some()
    }

    /// If our own order launched it, a time before which it did not exist.
    pub(crate) fn ordered_after(&self) -> Option<Time> {
        self.launch?.ordered_after
    }

    /// Whether it has had its chance to join: its own full time, or its launch's, if that has lost an instance before.
    pub(crate) fn is_overdue(&self, provision_time: Duration, now: Time) -> bool {
        let retried = self.launch.filter(|launch| launch.retried);
        now > retried.map_or(self.since, |launch| launch.since) + provision_time
    }

    fn launch(&self) -> Launch {
        self.launch.unwrap_or(Launch::of_someone_else(self.since))
    }
}

/// What one read of the cloud says of a group's launches.
pub(crate) struct Listing<'a> {
    /// How many instances the group is short of.
    pub(crate) missing: u32,
    /// The running instances that have no node, by id.
    pub(crate) without_node: &'a [&'a str],
    /// Whether an instance that had no node has since joined, or is being ended by us. If not, it has died.
    pub(crate) is_accounted_for: &'a dyn Fn(&str) -> bool,
    /// Whether this is the first read of the group.
    pub(crate) is_first: bool,
}

/// What a time-out has just written off.
#[derive(Default)]
pub(crate) struct TimedOut {
    pub(crate) without_instance: u32,
    pub(crate) instances: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Outstanding {
    #[serde(skip_serializing_if = "is_default")]
    missing: Vec<Missing>,
    #[serde(skip_serializing_if = "is_default")]
    unregistered: BTreeMap<String, Unregistered>,
    /// The first release stored these two in place of `missing`. The next plan converts them.
    #[serde(skip_serializing_if = "is_default")]
    short_since: Option<Time>,
    #[serde(skip_serializing_if = "is_default")]
    unfilled: u32,
}

impl Outstanding {
    /// Launches without an instance that still count as upcoming.
    pub(crate) fn awaited(&self) -> u32 {
        self.count(LaunchState::Awaited)
    }

    /// Launches without an instance that have been written off.
    pub(crate) fn unfilled(&self) -> u32 {
        self.count(LaunchState::WrittenOff)
    }

    fn count(&self, state: LaunchState) -> u32 {
        let alike = self.missing.iter().filter(|missing| missing.state == state);
        alike.fold(0, |sum, missing| sum.saturating_add(missing.count))
    }

    /// Whether our own orders account for every launch without an instance.
    pub(crate) fn are_all_ours(&self) -> bool {
        self.missing.iter().all(|missing| missing.launch.ordered_after.is_some())
    }

    pub(crate) fn instance(&self, id: &str) -> Option<&Unregistered> {
        self.unregistered.get(id)
    }

    pub(crate) fn instances(&self) -> impl Iterator<Item = &Unregistered> {
        self.unregistered.values()
    }

    /// How many launches a failure would write off: those without an instance, and those on a further one.
    pub(crate) fn at_risk(&self) -> u32 {
        let retrying = self.instances().filter(|instance| !instance.written_off && instance.launch().retried);
        self.awaited().saturating_add(retrying.count() as u32)
    }

    /// Adds the launches of an order that was sent `at`, and planned from a read that began at `read_at`.
    pub(super) fn add_order(&mut self, count: u32, at: Time, read_at: Time) {
        let launch = Launch { since: at, ordered_after: Some(read_at), retried: false };
        self.missing.push(Missing { launch, state: LaunchState::Awaited, count });
    }

    /// Takes out so many launches of the latest order, which the cloud will not make.
    pub(super) fn withdraw_order(&mut self, count: u32, at: Time) {
        if let Some(missing) = self.missing.iter_mut().rfind(|missing| missing.launch.since == at) {
            missing.count = missing.count.saturating_sub(count);
        }
        self.missing.retain(|missing| missing.count > 0);
    }

    /// Brings the queue into line with a read.
    pub(crate) fn reconcile(&mut self, listing: &Listing<'_>, now: Time) {
        let mut earlier = std::mem::take(&mut self.unregistered);
        let mut new_ids = Vec::new();
        for &id in listing.without_node {
            match earlier.remove_entry(id) {
                Some((id, known)) => drop(self.unregistered.insert(id, known)),
                None if listing.is_first => {
                    self.unregistered
                        .insert(id.to_owned(), Unregistered { since: now, written_off: false, launch: None });
                }
                None => new_ids.push(id),
            }
        }
        for (_, dead) in earlier.iter().filter(|(id, _)| !(listing.is_accounted_for)(id)) {
            let state = if dead.written_off { LaunchState::WrittenOff } else { LaunchState::Awaited };
            self.missing.push(Missing { launch: Launch { retried: true, ..dead.launch() }, state, count: 1 });
        }

        let wanted = listing.missing.saturating_add(new_ids.len() as u32);
        self.add_unexplained(wanted, now);
        // An instance is a sign of life for a launch that is awaited before it is for one that has been given up.
        self.missing.sort_by_key(|missing| (missing.state == LaunchState::WrittenOff, missing.launch.since));
        // What is left over has launched and joined between two reads, or has been taken back.
        self.take_oldest(self.awaited().saturating_add(self.unfilled()).saturating_sub(wanted));
        if !self.are_all_ours() {
            // Nothing tells whose launch the next instance is.
            self.missing.iter_mut().for_each(|missing| missing.launch.ordered_after = None);
        }
        for id in new_ids {
            let Some(&Missing { launch, state, .. }) = self.missing.first() else { break };
            let written_off = state == LaunchState::WrittenOff;
            self.unregistered.insert(id.to_owned(), Unregistered { since: now, written_off, launch: Some(launch) });
            self.take_oldest(1);
        }
    }

    /// Adds the launches that no order of ours accounts for, up to `wanted` in all.
    fn add_unexplained(&mut self, wanted: u32, now: Time) {
        let launch = Launch::of_someone_else(self.short_since.take().unwrap_or(now));
        let unexplained = wanted.saturating_sub(self.awaited().saturating_add(self.unfilled()));
        let written_off = std::mem::take(&mut self.unfilled).min(unexplained);
        self.missing.push(Missing { launch, state: LaunchState::WrittenOff, count: written_off });
        self.missing.push(Missing { launch, state: LaunchState::Awaited, count: unexplained - written_off });
        self.missing.retain(|missing| missing.count > 0);
    }

    fn take_oldest(&mut self, mut count: u32) {
        self.missing.retain_mut(|missing| {
            let taken = missing.count.min(count);
            count -= taken;
            missing.count -= taken;
            missing.count > 0
        });
    }

    /// Writes off all that is [at risk](Self::at_risk).
    pub(crate) fn fail(&mut self) {
        self.missing.iter_mut().for_each(|missing| missing.state = LaunchState::WrittenOff);
        for instance in self.unregistered.values_mut() {
            instance.written_off |= instance.launch().retried;
        }
    }

    /// Writes off the launches whose deadline has passed.
    pub(crate) fn time_out(&mut self, provision_time: Duration, now: Time) -> TimedOut {
        let is_late = |launch: Launch| now > launch.since + provision_time;
        let mut timed_out = TimedOut::default();
        for missing in &mut self.missing {
            if missing.state == LaunchState::Awaited && is_late(missing.launch) {
                missing.state = LaunchState::WrittenOff;
                timed_out.without_instance = timed_out.without_instance.saturating_add(missing.count);
            }
        }
        for (id, instance) in &mut self.unregistered {
            if !instance.written_off && is_late(instance.launch()) {
                instance.written_off = true;
                timed_out.instances.push(id.clone());
            }
        }
        timed_out
    }

    pub(super) fn clamp_to(&mut self, now: Time) {
        let of_instances = self.unregistered.values_mut().filter_map(|instance| {
            instance.since.clamp_to(now);
            instance.launch.as_mut()
        });
        for launch in of_instances.chain(self.missing.iter_mut().map(|missing| &mut missing.launch)) {
            launch.since.clamp_to(now);
            // A time from a fast clock would clear nodes that came after the order, so it proves nothing.
            launch.ordered_after.take_if(|read_at| *read_at > now);
        }
        self.short_since.iter_mut().for_each(|since| since.clamp_to(now));
    }

    pub(super) fn forget_instances(&mut self) {
        self.unregistered.clear();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PROVISION_TIME: Duration = Duration::from_secs(100);

    fn at(seconds: i64) -> Time {
        Time::from_unix_seconds(seconds).unwrap()
    }

    fn read(outstanding: &mut Outstanding, seconds: i64, missing: u32, without_node: &[&str]) -> TimedOut {
        let listing = Listing { missing, without_node, is_accounted_for: &|id| id == "joined", is_first: false };
        outstanding.reconcile(&listing, at(seconds));
        outstanding.time_out(PROVISION_TIME, at(seconds))
    }

    fn ordered(count: u32) -> Outstanding {
        let mut outstanding = Outstanding::default();
        outstanding.add_order(count, at(10), at(5));
        outstanding
    }

    #[test]
    fn new_instance_ids_do_not_restart_the_deadline() {
        let mut outstanding = ordered(1);
        read(&mut outstanding, 20, 0, &["first"]);
        read(&mut outstanding, 60, 1, &[]);
        read(&mut outstanding, 70, 0, &["second"]);
        assert_eq!(read(&mut outstanding, 111, 0, &["third"]).instances, ["third"]);
        let third = outstanding.instance("third").unwrap();
        assert_eq!(third.ordered_after(), Some(at(5)));
        assert!(third.is_overdue(PROVISION_TIME, at(111)));
    }

    #[test]
    fn a_later_order_restarts_no_deadline_and_gets_its_own() {
        let mut outstanding = ordered(2);
        outstanding.add_order(1, at(90), at(85));
        assert_eq!(read(&mut outstanding, 111, 3, &[]).without_instance, 2);
        assert_eq!((outstanding.awaited(), outstanding.unfilled()), (1, 2));
    }

    #[test]
    fn a_first_instance_that_comes_late_gets_its_full_time_to_join() {
        let mut outstanding = ordered(1);
        read(&mut outstanding, 111, 1, &[]);
        read(&mut outstanding, 500, 0, &["late"]);
        let late = outstanding.instance("late").unwrap();
        assert!(late.is_written_off() && !late.is_overdue(PROVISION_TIME, at(600)));
        assert!(late.is_overdue(PROVISION_TIME, at(601)));
    }

    #[test]
    fn no_instance_is_ours_if_someone_else_has_ordered_too() {
        let mut outstanding = ordered(1);
        read(&mut outstanding, 20, 1, &["first"]);
        read(&mut outstanding, 30, 0, &["first", "second"]);
        assert!(outstanding.instances().all(|instance| instance.ordered_after().is_none()));
    }

    #[test]
    fn an_instance_that_joins_takes_its_launch_with_it() {
        let mut outstanding = ordered(1);
        read(&mut outstanding, 20, 0, &["joined"]);
        read(&mut outstanding, 30, 0, &[]);
        assert_eq!(outstanding, Outstanding::default());
    }

    #[test]
    fn the_first_releases_counts_keep_their_state_and_deadline() {
        let stored = r#"{"shortSince": "1970-01-01T00:00:10Z", "unfilled": 1}"#;
        let mut outstanding: Outstanding = serde_json::from_str(stored).unwrap();
        read(&mut outstanding, 50, 3, &[]);
        assert_eq!((outstanding.awaited(), outstanding.unfilled()), (2, 1));
        assert_eq!(read(&mut outstanding, 111, 3, &[]).without_instance, 2);
    }
}
