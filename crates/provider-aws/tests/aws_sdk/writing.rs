use futures::future::{join, try_join_all};
use nodecast_aws::{AwsOptions, Selection};
use nodecast_core::ProviderErrorKind::{Refused, Throttled, Uncertain};
use nodecast_core::{Cancel, CloudProvider, ScaleUp, Termination};
use serde_json::json;

use crate::mock::{Fault, isolate, isolate_with};

const LIST: &str = "DescribeAutoScalingGroups";
const SET: &str = "SetDesiredCapacity";
const TERMINATE: &str = "TerminateInstanceInAutoScalingGroup";

#[test]
fn growing_never_lowers() {
    isolate(async |aws| {
        aws.add_group("web", 1);
        let provider = aws.provider().await;
        let more = ScaleUp::new("web", 1, 5);
        let fewer = ScaleUp::new("web", 1, 3);
        assert_eq!(join(provider.grow(&more), provider.grow(&fewer)).await, (Ok(()), Ok(())));
        provider.grow(&more).await.unwrap();
        assert_eq!((aws.desired(), aws.calls(SET).len()), (5, 1));
        assert_eq!(aws.calls(SET)[0]["HonorCooldown"], "false");
    });
}

#[test]
fn orders_that_come_together_share_their_check() {
    isolate(async |aws| {
        let steps: Vec<ScaleUp> = (0..60).map(|index| ScaleUp::new(format!("g{index}"), 0, 2)).collect();
        steps.iter().for_each(|step| aws.add_group(&step.group, 0));
        let provider = aws.provider().await;
        try_join_all(steps.iter().map(|step| provider.grow(step))).await.unwrap();
        assert!(aws.account().groups.iter().all(|group| group["DesiredCapacity"] == 2));
        assert!(aws.calls(LIST).len() < 30);
    });
}

#[test]
fn a_write_is_sent_once_and_its_error_says_what_it_left() {
    isolate_with(&[("AWS_MAX_ATTEMPTS", "5")], async |aws| {
        aws.add_group("web", 1);
        let provider = aws.provider().await;
        let faults = [
            (Fault::Error(400, "ValidationError"), Refused),
            (Fault::Error(403, "AccessDenied"), Refused),
            (Fault::Error(400, "Throttling"), Throttled),
            (Fault::Error(500, "ResourceContention"), Throttled),
            (Fault::Error(400, "ScalingActivityInProgress"), Throttled),
            (Fault::LostReply, Uncertain),
        ];
        for (fault, kind) in faults {
            aws.fail(SET, fault);
            aws.fail(TERMINATE, fault);
            let error = provider.grow(&ScaleUp::new("web", 1, 3)).await.unwrap_err();
            assert!(
                error.kind() == kind && error.to_string().starts_with("SetDesiredCapacity of web failed"),
                "{error}"
            );
            assert_eq!(provider.terminate(&Termination::new("web", "i-web0")).await.unwrap_err().kind(), kind);
        }
        provider.terminate(&Termination::new("web", "i-web0")).await.unwrap();
        assert_eq!((aws.calls(SET).len(), aws.calls(TERMINATE).len(), aws.desired()), (6, 6, 2));
    });
}

#[test]
fn nothing_is_written_without_a_look_at_a_managed_group() {
    isolate(async |aws| {
        aws.add_group("web", 1);
        aws.add_group("other", 1);
        let provider =
            aws.connect(AwsOptions::default().selection(Selection::default().nodes("0:9:web").unwrap())).await;
        aws.fail(LIST, Fault::Error(400, "Throttling"));
        assert_eq!(provider.grow(&ScaleUp::new("web", 1, 2)).await.unwrap_err().kind(), Throttled);
        for group in ["other", "gone"] {
            assert_eq!(provider.grow(&ScaleUp::new(group, 1, 2)).await.unwrap_err().kind(), Refused);
        }
        for step in [Termination::new("other", "i-other0"), Termination::new("gone", "i-gone0")] {
            assert_eq!(provider.terminate(&step).await.unwrap_err().kind(), Refused);
            assert_eq!(provider.prepare_termination(&step).await.unwrap_err().kind(), Refused);
        }
        provider.terminate(&Termination::new("web", "i-other0")).await.unwrap();
        assert_eq!((aws.calls(SET).len(), aws.calls(TERMINATE).len()), (0, 0));
    });
}

#[test]
fn an_instance_is_ended_once() {
    isolate(async |aws| {
        aws.add_group("web", 3);
        aws.account().groups[0]["Instances"][2]["LifecycleState"] = json!("Warmed:Running");
        let provider = aws.provider().await;
        let step = Termination::new("web", "i-web0");
        assert_eq!(join(provider.terminate(&step), provider.terminate(&step)).await, (Ok(()), Ok(())));
        aws.provider().await.terminate(&step).await.unwrap();
        assert_eq!((aws.desired(), aws.calls(TERMINATE).len()), (2, 1));

        aws.fail(TERMINATE, Fault::NotYetVisible);
        for _ in 0..2 {
            provider.terminate(&Termination::new("web", "i-web1")).await.unwrap();
        }
        assert_eq!(provider.terminate(&Termination::new("web", "i-web2")).await.unwrap_err().kind(), Refused);
        assert_eq!(aws.calls(TERMINATE).len(), 2);
    });
}

#[test]
fn an_instance_that_is_back_from_the_warm_pool_can_be_ended_again() {
    isolate(async |aws| {
        aws.add_group("web", 1);
        let provider = aws.provider().await;
        let step = Termination::new("web", "i-web0");
        let set_state = |state: &str| aws.account().groups[0]["Instances"][0]["LifecycleState"] = json!(state);
        provider.terminate(&step).await.unwrap();
        for state in ["InService", "Warmed:Pending"] {
            set_state(state);
            provider.inventory().await.unwrap();
            provider.terminate(&step).await.unwrap();
            assert_eq!(aws.calls(TERMINATE).len(), 1, "a read that shows {state} calls for no second call");
        }

        provider.grow(&ScaleUp::new("web", 0, 1)).await.unwrap();
        set_state("InService");
        for _ in 0..2 {
            provider.terminate(&step).await.unwrap();
        }
        assert_eq!((aws.desired(), aws.calls(TERMINATE).len()), (0, 2));
    });
}

#[test]
fn an_unanswered_termination_is_given_time_to_show() {
    isolate(async |aws| {
        aws.add_group("web", 1);
        let provider = aws.provider().await;
        let step = Termination::new("web", "i-web0");
        aws.fail(TERMINATE, Fault::Error(500, "InternalFailure"));
        provider.terminate(&step).await.unwrap_err();
        let shows_late = async {
            aws.called(LIST, 2).await;
            aws.account().groups[0]["Instances"][0]["LifecycleState"] = json!("Terminating");
        };
        join(provider.terminate(&step), shows_late).await.0.unwrap();
        assert_eq!(aws.calls(TERMINATE).len(), 1);
    });
}

#[test]
fn a_cancellation_is_refused_if_the_group_has_moved_on() {
    isolate(async |aws| {
        aws.add_group("web", 2);
        aws.set("DesiredCapacity", json!(4));
        let provider = aws.provider().await;
        for (from, to) in [(3, 2), (4, 1), (4, 5)] {
            assert_eq!(provider.cancel(&Cancel::new("web", from, to)).await.unwrap_err().kind(), Refused);
        }
        provider.cancel(&Cancel::new("web", 4, 2)).await.unwrap();
        assert_eq!((aws.desired(), aws.calls(SET).len()), (2, 1));
    });
}
