//! Failed launches, as a group's scaling activities show them.

use std::time::{Duration, SystemTime};

use nodecast_aws::AwsProvider;
use nodecast_core::{CloudProvider, LaunchFailure, ScaleUp, Termination};
use serde_json::{Value, json};

use crate::mock::{Fault, Mock, isolate};

const ACTIVITIES: &str = "DescribeScalingActivities";
const LAUNCH: &str = "Launching a new EC2 instance";
const WITH_INSTANCE: &str = "Launching a new EC2 instance: i-web0";
const TERMINATION: &str = "Terminating EC2 instance: i-old";

fn ago(seconds: u64) -> String {
    (jiff::Timestamp::now() - Duration::from_secs(seconds)).to_string()
}

fn activity(seconds_ago: u64, status: &str, description: &str) -> Value {
    json!({
        "StartTime": ago(seconds_ago), "StatusCode": status, "Description": description, "StatusMessage": "no capacity",
    })
}

fn with(mut activity: Value, field: &str, value: &str) -> Value {
    activity[field] = json!(value);
    activity
}

fn ended(activity: Value, seconds_ago: u64) -> Value {
    with(activity, "EndTime", &ago(seconds_ago))
}

async fn failure(provider: &AwsProvider) -> Option<LaunchFailure> {
    provider.inventory().await.unwrap().groups.remove(0).launch_failure
}

/// A provider that has just asked for a group's first instance.
async fn ordered(aws: &Mock) -> AwsProvider {
    aws.add_group("web", 0);
    let provider = aws.provider().await;
    provider.grow(&ScaleUp::new("web", 0, 1)).await.unwrap();
    provider
}

fn list(aws: &Mock, instances: &[(&str, &str)]) {
    aws.set(
        "Instances",
        instances.iter().map(|(id, state)| json!({"InstanceId": id, "LifecycleState": state})).collect(),
    );
}

#[test]
fn only_a_failure_since_the_last_resize_counts() {
    isolate(async |aws| {
        aws.add_group("web", 1);
        aws.set("DesiredCapacity", json!(2));
        aws.account().page_size = 1;
        aws.account().activities = vec![
            activity(20, "Failed", TERMINATION),
            activity(60, "Successful", LAUNCH),
            activity(62, "Failed", LAUNCH),
        ];
        let provider = aws.provider().await;
        let found = failure(&provider).await.unwrap();
        assert_eq!((&*found.code, &*found.message), ("placeholder-cannot-be-fulfilled", "no capacity"));
        assert!(found.at.elapsed().unwrap() >= Duration::from_secs(62));
        aws.fail(ACTIVITIES, Fault::Error(400, "Throttling"));
        assert_eq!(failure(&provider).await.as_ref(), Some(&found));

        aws.fail("SetDesiredCapacity", Fault::Error(400, "ValidationError"));
        provider.grow(&ScaleUp::new("web", 2, 3)).await.unwrap_err();
        assert_eq!(failure(&provider).await, Some(found), "a refused order is no resize");
        provider.grow(&ScaleUp::new("web", 2, 3)).await.unwrap();
        assert_eq!(failure(&provider).await, None);
        aws.account().activities.insert(0, activity(0, "Cancelled", LAUNCH));
        assert!(failure(&provider).await.is_some());

        aws.set("DesiredCapacity", json!(1));
        let asked = aws.calls(ACTIVITIES).len();
        assert_eq!((failure(&provider).await, aws.calls(ACTIVITIES).len()), (None, asked));
    });
}

#[test]
fn a_lack_of_capacity_that_aws_has_got_past_does_not_count() {
    isolate(async |aws| {
        aws.add_group("web", 0);
        aws.set("DesiredCapacity", json!(1));
        aws.account().activities = vec![activity(5, "InProgress", LAUNCH), activity(300, "Failed", LAUNCH)];
        assert_eq!(failure(&aws.provider().await).await, None);
    });
}

#[test]
fn a_failure_is_dated_by_its_end_and_found_behind_older_activities() {
    isolate(async |aws| {
        let provider = ordered(&aws).await;
        let died = ended(activity(900, "Cancelled", WITH_INSTANCE), 0);
        let end: jiff::Timestamp = died["EndTime"].as_str().unwrap().parse().unwrap();
        aws.account().page_size = 1;
        aws.account().activities = vec![
            activity(90_000, "MidLifecycleAction", TERMINATION),
            ended(activity(300, "Successful", LAUNCH), 270),
            died,
        ];
        assert_eq!(failure(&provider).await.unwrap().at, SystemTime::from(end));
    });
}

#[test]
fn paging_is_bounded() {
    isolate(async |aws| {
        let provider = ordered(&aws).await;
        aws.account().page_size = 1;
        aws.account().activities = vec![activity(90_000, "Failed", LAUNCH); 20];
        assert_eq!((failure(&provider).await, aws.calls(ACTIVITIES).len()), (None, 1));
        aws.account().activities = vec![activity(90_000, "InProgress", TERMINATION); 20];
        assert_eq!((failure(&provider).await, aws.calls(ACTIVITIES).len()), (None, 1 + 5));
    });
}

#[test]
fn a_failure_has_each_zone_that_failed_since_the_resize() {
    isolate(async |aws| {
        let provider = ordered(&aws).await;
        let saying = |seconds_ago, message| with(activity(seconds_ago, "Failed", LAUNCH), "StatusMessage", message);
        aws.account().activities = vec![
            saying(0, "No capacity in the zone you requested (us-east-1a). Try choosing us-east-1d, us-east-1f."),
            saying(0, "The type (m5.large) is not supported in your requested Availability Zone (us-east-1e)."),
            saying(0, "More than the limit that you requested (32)."),
            saying(600, "No capacity in the zone you requested (us-east-1c)."),
        ];
        assert_eq!(Vec::from_iter(failure(&provider).await.unwrap().zones), ["us-east-1a", "us-east-1e"]);

        // AWS starts an instance in another zone, where it dies.
        list(&aws, &[("i-web0", "Pending")]);
        aws.account().activities = vec![activity(0, "PreInService", WITH_INSTANCE)];
        assert_eq!(failure(&provider).await, None);
        list(&aws, &[]);
        let details = r#"{"Subnet ID":"subnet-1","Availability Zone":"us-east-1b"}"#;
        aws.account().activities = vec![with(activity(0, "Cancelled", WITH_INSTANCE), "Details", details)];
        assert_eq!(Vec::from_iter(failure(&provider).await.unwrap().zones), ["us-east-1a", "us-east-1b", "us-east-1e"]);

        provider.grow(&ScaleUp::new("web", 1, 2)).await.unwrap();
        aws.account().activities = vec![activity(0, "Failed", LAUNCH)];
        assert!(failure(&provider).await.unwrap().zones.is_empty());
    });
}

#[test]
fn a_launch_that_dies_is_reported_until_a_retry_succeeds() {
    isolate(async |aws| {
        aws.add_group("web", 1);
        for replaced in [&[("i-web1", "Pending")][..], &[("i-web0", "Terminating"), ("i-web1", "Pending")]] {
            let provider = aws.provider().await;
            list(&aws, &[("i-web0", "InService")]);
            assert_eq!(failure(&provider).await, None);

            // The instance leaves the list before its activity ends.
            list(&aws, replaced);
            aws.account().activities = vec![activity(60, "PreInService", WITH_INSTANCE)];
            assert_eq!(failure(&provider).await, None);
            let died = ended(activity(60, "Cancelled", WITH_INSTANCE), 5);
            aws.account().activities = vec![activity(1, "PreInService", LAUNCH), died.clone()];
            for _ in 0..2 {
                assert!(failure(&provider).await.is_some());
            }

            aws.account().activities = vec![ended(activity(1, "Successful", LAUNCH), 0), died];
            assert_eq!(failure(&provider).await, None);
            let asked = aws.calls(ACTIVITIES).len();
            assert_eq!((failure(&provider).await, aws.calls(ACTIVITIES).len()), (None, asked));
        }
    });
}

#[test]
fn a_group_that_is_steady_or_shrinks_is_not_asked_about() {
    isolate(async |aws| {
        aws.add_group("web", 3);
        let provider = aws.provider().await;
        failure(&provider).await;
        failure(&provider).await;
        provider.terminate(&Termination::new("web", "i-web0")).await.unwrap();
        failure(&provider).await;
        // Someone else lowers the size, and AWS acts on that a read later.
        aws.set("DesiredCapacity", json!(1));
        failure(&provider).await;
        list(&aws, &[("i-web2", "InService")]);
        failure(&provider).await;
        assert_eq!(aws.calls(ACTIVITIES).len(), 0);
    });
}
