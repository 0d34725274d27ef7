//! Failed launches, which show only among a group's scaling activities.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::{Duration, SystemTime};

use aws_sdk_autoscaling::types::{Activity, ScalingActivityStatusCode};
use futures::future::join_all;
use nodecast_core::LaunchFailure;

use super::api::{Api, Lane, for_each_page};
use super::cache::Gaps;
use super::failure::Failure;
use super::lock;
use crate::records::GroupRecord;

/// The Cluster Autoscaler's word for it, which dashboards and alerts match.
const CODE: &str = "placeholder-cannot-be-fulfilled";
/// How far back to look for a group that was already short when it was first read.
const FIRST_LOOK_BACK: Duration = Duration::from_secs(3600);
/// AWS's clock is not ours, and it may round a time down to the second.
const CLOCK_SLACK: Duration = Duration::from_secs(1);
/// Launches that begin this close together are one attempt, of which a part may fail.
const ONE_ATTEMPT: Duration = Duration::from_secs(10);

/// When each group was last resized, or last had all its instances. An older failure is not about today's shortfall.
#[derive(Default)]
pub(super) struct Resizes(Mutex<BTreeMap<String, History>>);

#[derive(Clone)]
struct History {
    since: SystemTime,
    /// The desired size at the last read, and when that began.
    last_read: Option<(u32, SystemTime)>,
    failure: Option<LaunchFailure>,
}

impl Resizes {
    /// Notes that the group is about to be resized.
    pub(super) fn begin(&self, group: &str) {
        lock(&self.0).insert(group.to_owned(), History { since: SystemTime::now(), last_read: None, failure: None });
    }

    /// Asks only about groups that are short. Where a call fails, the last answer stands.
    pub(super) async fn failed_launches(
        &self,
        api: &Api,
        groups: &[&GroupRecord],
        began: SystemTime,
    ) -> (BTreeMap<String, LaunchFailure>, Gaps) {
        let short = self.note_read(groups, began);
        let mut calls = Vec::new();
        for (name, since) in &short {
            calls.push(latest_failure(api, name, *since - CLOCK_SLACK));
        }
        let answers = join_all(calls).await;
        let mut histories = lock(&self.0);
        let (mut failures, mut gaps) = (BTreeMap::new(), Gaps::default());
        for ((name, since), answer) in short.into_iter().zip(answers) {
            // A resize since the question makes the answer stale.
            let Some(history) = histories.get_mut(&name).filter(|history| history.since == since) else { continue };
            match answer {
                Ok(failure) => history.failure = failure,
                Err(failure) if failure.is_denied() => gaps.denied = true,
                Err(failure) => tracing::warn!("{}", nodecast_core::printable(&failure.message)),
            }
            failures.extend(history.failure.clone().map(|failure| (name, failure)));
        }
        (failures, gaps)
    }

    /// Gives the groups that are short, each with the time from which a failure counts.
    fn note_read(&self, groups: &[&GroupRecord], began: SystemTime) -> Vec<(String, SystemTime)> {
        let mut histories = lock(&self.0);
        let mut earlier = std::mem::take(&mut *histories);
        let mut short = Vec::new();
        for group in groups {
            let first = History { since: began - FIRST_LOOK_BACK, last_read: None, failure: None };
            let mut history = earlier.remove(&group.name).unwrap_or(first);
            let is_short = group.active() < group.desired();
            let changed = match history.last_read.replace((group.desired(), began)) {
                _ if !is_short => Some(began),
                // Someone else resized it, at some time after that read.
                Some((desired, read)) if desired != group.desired() => Some(read),
                _ => None,
            };
            if let Some(changed) = changed {
                history = History { since: history.since.max(changed), failure: None, ..history };
            }
            short.extend(is_short.then(|| (group.name.clone(), history.since)));
            histories.insert(group.name.clone(), history);
        }
        short
    }
}

/// The failure in the group's latest attempt to launch, if it had one. AWS lists the newest activity first.
async fn latest_failure(api: &Api, group: &str, mut since: SystemTime) -> Result<Option<LaunchFailure>, Failure> {
    let request = api.autoscaling.describe_scaling_activities().auto_scaling_group_name(group).max_records(100);
    for_each_page!(api, Lane::Refresh, "DescribeScalingActivities", group, request, |page| {
        for activity in page.activities() {
            let Some(at) = activity.start_time().and_then(|time| SystemTime::try_from(*time).ok()) else { continue };
            if at < since {
                return Ok(None);
            }
            match activity.status_code() {
                _ if !is_launch(activity) => {}
                Some(ScalingActivityStatusCode::Failed | ScalingActivityStatusCode::Cancelled) => {
                    let message = activity.status_message().or(activity.description()).unwrap_or("the launch failed");
                    return Ok(Some(LaunchFailure::new(at, CODE, message)));
                }
                _ => since = since.max(at.checked_sub(ONE_ATTEMPT).unwrap_or(at)),
            }
        }
    });
    Ok(None)
}

/// A failed launch is described in many ways, so it is the other activities that are picked out.
fn is_launch(activity: &Activity) -> bool {
    let description = activity.description().unwrap_or_default();
    !description.contains("into warm pool")
        && !["Terminating", "Detaching", "Moving", "Updating"].into_iter().any(|verb| description.starts_with(verb))
}
