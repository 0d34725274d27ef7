//! Reads a group's scaling activities, which are the only place where a failed launch shows.

use std::collections::BTreeSet;
use std::time::{Duration, SystemTime};

use aws_sdk_autoscaling::primitives::DateTime;
use aws_sdk_autoscaling::types::{Activity, ScalingActivityStatusCode};
use nodecast_core::LaunchFailure;
use serde_json::Value;

use super::api::{Api, Lane, for_each_page};
use super::failure::Failure;
use crate::labels::region_of;

/// The Cluster Autoscaler's word for it, which dashboards and alerts match.
const CODE: &str = "placeholder-cannot-be-fulfilled";
/// Launches that begin this close together are one attempt, of which a part may fail.
const ONE_ATTEMPT: Duration = Duration::from_secs(10);
/// How long before its failure a launch may have begun. A lifecycle hook times out after an hour by default.
const LONGEST_LAUNCH: Duration = Duration::from_secs(75 * 60);
/// AWS keeps six weeks of activities, and this is asked at every read.
const MAX_PAGES: u32 = 5;

/// What a group's launches have come to since some time.
pub(super) struct Report {
    /// The latest failure that AWS has not got past. Its zones are left empty.
    pub failure: Option<LaunchFailure>,
    /// The zones of all the failures.
    pub failed_zones: BTreeSet<String>,
    pub is_launching: bool,
    pub has_succeeded: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Status {
    InProgress,
    Succeeded,
    Failed,
    /// It failed after AWS had started an instance.
    Died,
}

struct Launch {
    status: Status,
    started: SystemTime,
    /// Its start, if AWS gives no end.
    ended: SystemTime,
    message: String,
    zone: Option<String>,
}

/// Asks about the launches that are in progress, or ended at `since` or later.
pub(super) async fn report(api: &Api, group: &str, since: SystemTime, is_short: bool) -> Result<Report, Failure> {
    let mut launches = Vec::new();
    let mut pages = 0;
    let request = api.autoscaling.describe_scaling_activities().auto_scaling_group_name(group).max_records(100);
    for_each_page!(api, Lane::Refresh, "DescribeScalingActivities", group, request, |page| {
        let listed = page.activities().iter().filter_map(Launch::of);
        launches.extend(listed.filter(|launch| launch.status == Status::InProgress || launch.ended >= since));
        // A launch that began earlier may have failed since. It is worth a search only while no failure is known.
        let horizon = if launches.iter().any(Launch::has_failed) { since } else { since - LONGEST_LAUNCH };
        // AWS lists those in progress first, however old, and then the rest by start, newest first.
        let oldest = page.activities().last().filter(|activity| status_of(activity) != Status::InProgress);
        let is_far_enough = oldest.and_then(|activity| time(activity.start_time())).is_some_and(|at| at < horizon);
        pages += 1;
        if is_far_enough || pages == MAX_PAGES {
            break;
        }
    });
    Ok(Report::of(&launches, is_short))
}

impl Report {
    fn of(launches: &[Launch], is_short: bool) -> Self {
        let failures = || launches.iter().filter(|launch| launch.has_failed());
        let standing = failures().filter(|failure| !launches.iter().any(|later| later.gets_past(failure, is_short)));
        let latest = standing.max_by_key(|failure| failure.ended);
        Self {
            failure: latest.map(|failure| LaunchFailure::new(failure.ended, CODE, &failure.message)),
            failed_zones: failures().filter_map(|failure| failure.zone.clone()).collect(),
            is_launching: launches.iter().any(|launch| launch.status == Status::InProgress),
            has_succeeded: launches.iter().any(|launch| launch.status == Status::Succeeded),
        }
    }
}

impl Launch {
    /// A failed launch is described in many ways, so it is the other activities that are picked out.
    fn of(activity: &Activity) -> Option<Self> {
        let description = activity.description().unwrap_or_default();
        let is_other = ["Terminating", "Detaching", "Moving", "Updating"].iter().any(|it| description.starts_with(it));
        if is_other || description.contains("into warm pool") {
            return None;
        }
        let started = time(activity.start_time())?;
        // AWS rounds an end down to the second, and not a start.
        let ended = time(activity.end_time()).map_or(started, |ended| ended.max(started));
        let message = activity.status_message().or(activity.description()).unwrap_or("the launch failed");
        let zone = zone_in_details(activity).or_else(|| zone_in_message(message));
        Some(Self { status: status_of(activity), started, ended, message: message.to_owned(), zone })
    }

    fn has_failed(&self) -> bool {
        matches!(self.status, Status::Failed | Status::Died)
    }

    /// Whether this launch shows that AWS has got past a failure.
    fn gets_past(&self, failure: &Self, is_short: bool) -> bool {
        // In a group that is still short, this may be just the part of the same attempt that worked.
        if is_short && self.started <= failure.started + ONE_ATTEMPT {
            return false;
        }
        match self.status {
            Status::Succeeded => self.ended >= failure.ended,
            // It shows that there is capacity again, but not that this instance will live where the last one died.
            Status::InProgress => failure.status == Status::Failed && self.started >= failure.started,
            Status::Failed | Status::Died => false,
        }
    }
}

fn status_of(activity: &Activity) -> Status {
    let names_instance = activity.description().is_some_and(|description| description.contains(": i-"));
    match activity.status_code() {
        Some(ScalingActivityStatusCode::Successful) => Status::Succeeded,
        Some(ScalingActivityStatusCode::Failed) if !names_instance => Status::Failed,
        Some(ScalingActivityStatusCode::Failed | ScalingActivityStatusCode::Cancelled) => Status::Died,
        _ => Status::InProgress,
    }
}

fn time(time: Option<&DateTime>) -> Option<SystemTime> {
    SystemTime::try_from(*time?).ok()
}

fn zone_in_details(activity: &Activity) -> Option<String> {
    let details: Value = serde_json::from_str(activity.details()?).ok()?;
    details["Availability Zone"].as_str().and_then(as_zone)
}

/// The zone that was asked for. The message may go on to suggest others.
fn zone_in_message(message: &str) -> Option<String> {
    let openings = ["you requested (", "your requested Availability Zone ("];
    let (_, rest) = openings.iter().find_map(|opening| message.split_once(opening))?;
    as_zone(rest.split_once(')')?.0)
}

fn as_zone(name: &str) -> Option<String> {
    let is_zone = region_of(name).is_some_and(|region| region.contains('-'));
    is_zone.then(|| name.to_owned())
}
