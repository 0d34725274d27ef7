//! A write leaves soon after the look that it rests on, or not at all.

use std::time::{Duration, Instant};

use futures::future::{join, join_all};
use nodecast_core::ProviderErrorKind::{Late, Refused, Uncertain};
use nodecast_core::{Cancel, CloudProvider, ScaleUp, Termination};
use serde_json::json;

use crate::mock::{Fault, Mock, isolate};

const LIST: &str = "DescribeAutoScalingGroups";
const SET: &str = "SetDesiredCapacity";
const TERMINATE: &str = "TerminateInstanceInAutoScalingGroup";
/// Longer than a read of a size lasts.
const TOO_SLOW: Fault = Fault::Slow(Duration::from_millis(2100));

fn far_off() -> Instant {
    Instant::now() + Duration::from_secs(3600)
}

fn soon() -> Instant {
    Instant::now() + Duration::from_millis(200)
}

/// Someone else sets the size while the first read is on its way back.
async fn resize_meanwhile(aws: &Mock, size: u32) {
    aws.called(LIST, 1).await;
    aws.set("DesiredCapacity", json!(size));
}

#[test]
fn a_prepared_termination_reads_nothing_and_is_sent_once() {
    isolate(async |aws| {
        aws.add_group("web", 2);
        aws.account().groups[0]["Instances"][1]["LifecycleState"] = json!("Terminating");
        let provider = aws.provider().await;
        let running = Termination::new("web", "i-web0");
        let leaving = Termination::new("web", "i-web1");
        provider.prepare_termination(&running).await.unwrap();
        provider.prepare_termination(&leaving).await.unwrap();
        assert_eq!(aws.calls(TERMINATE).len(), 0);
        for step in [&running, &running, &leaving] {
            provider.terminate_by(step, far_off()).await.unwrap();
        }
        assert_eq!((aws.calls(LIST).len(), aws.calls(TERMINATE).len(), aws.desired()), (2, 1, 1));
    });
}

#[test]
fn a_termination_past_its_deadline_is_not_sent_and_can_be_tried_again() {
    isolate(async |aws| {
        aws.add_group("web", 1);
        let provider = aws.provider().await;
        let step = Termination::new("web", "i-web0");
        provider.prepare_termination(&step).await.unwrap();
        assert_eq!(provider.terminate_by(&step, Instant::now()).await.unwrap_err().kind(), Late);
        assert_eq!(aws.calls(TERMINATE).len(), 0);
        provider.terminate_by(&step, far_off()).await.unwrap();
        assert_eq!((aws.calls(LIST).len(), aws.calls(TERMINATE).len()), (1, 1));
    });
}

#[test]
fn an_unprepared_termination_checks_first_and_heeds_its_deadline() {
    isolate(async |aws| {
        aws.add_group("web", 2);
        let provider = aws.provider().await;
        aws.fail(LIST, Fault::Slow(Duration::from_millis(300)));
        assert_eq!(provider.terminate_by(&Termination::new("web", "i-web0"), soon()).await.unwrap_err().kind(), Late);
        provider.terminate_by(&Termination::new("web", "i-web1"), far_off()).await.unwrap();
        assert_eq!((aws.calls(LIST).len(), aws.calls(TERMINATE).len()), (2, 1));
    });
}

#[test]
fn the_wait_behind_other_writes_counts() {
    isolate(async |aws| {
        let others: Vec<ScaleUp> = (0..5).map(|index| ScaleUp::new(format!("g{index}"), 1, 2)).collect();
        for step in &others {
            aws.add_group(&step.group, 1);
            aws.fail(SET, TOO_SLOW);
        }
        aws.add_group("web", 1);
        let provider = aws.provider().await;
        // The one waits for its group's turn, and the other for room in the lane.
        let steps = [Termination::new("g0", "i-g00"), Termination::new("web", "i-web0")];
        for step in &steps {
            provider.prepare_termination(step).await.unwrap();
        }
        let terminations = async {
            aws.called(SET, others.len()).await;
            join_all(steps.iter().map(|step| provider.terminate_by(step, soon()))).await
        };
        let (_, outcomes) = join(join_all(others.iter().map(|step| provider.grow(step))), terminations).await;
        assert!(outcomes.into_iter().all(|outcome| outcome.unwrap_err().kind() == Late));
        assert_eq!(aws.calls(TERMINATE).len(), 0);
    });
}

#[test]
fn a_preparation_from_before_an_unanswered_call_does_not_repeat_it() {
    isolate(async |aws| {
        aws.add_group("web", 2);
        let provider = aws.provider().await;
        let step = Termination::new("web", "i-web0");
        aws.fail(LIST, TOO_SLOW);
        aws.fail(TERMINATE, Fault::LostReply);
        let overtakes = async {
            aws.called(LIST, 1).await;
            provider.terminate(&step).await.unwrap_err().kind()
        };
        assert_eq!(join(provider.prepare_termination(&step), overtakes).await, (Ok(()), Uncertain));
        provider.terminate_by(&step, far_off()).await.unwrap();
        assert_eq!((aws.desired(), aws.calls(TERMINATE).len()), (1, 1));
    });
}

#[test]
fn growth_after_a_slow_read_does_not_undo_a_larger_size() {
    isolate(async |aws| {
        aws.add_group("web", 1);
        let provider = aws.provider().await;
        aws.fail(LIST, TOO_SLOW);
        join(provider.grow(&ScaleUp::new("web", 1, 2)), resize_meanwhile(&aws, 5)).await.0.unwrap();
        assert_eq!((aws.desired(), aws.calls(SET).len()), (5, 0));
    });
}

#[test]
fn growth_goes_ahead_on_three_slow_reads_that_agree() {
    isolate(async |aws| {
        aws.add_group("web", 1);
        (0..3).for_each(|_| aws.fail(LIST, TOO_SLOW));
        aws.provider().await.grow(&ScaleUp::new("web", 1, 4)).await.unwrap();
        assert_eq!((aws.desired(), aws.calls(LIST).len(), aws.calls(SET).len()), (4, 3, 1));
    });
}

#[test]
fn growth_is_late_after_three_slow_reads_that_differ() {
    isolate(async |aws| {
        aws.add_group("web", 1);
        let provider = aws.provider().await;
        (0..3).for_each(|_| aws.fail(LIST, TOO_SLOW));
        let (outcome, ()) = join(provider.grow(&ScaleUp::new("web", 1, 4)), resize_meanwhile(&aws, 2)).await;
        assert_eq!((outcome.unwrap_err().kind(), aws.calls(LIST).len(), aws.calls(SET).len()), (Late, 3, 0));
    });
}

#[test]
fn a_cancellation_never_rests_on_a_slow_read() {
    isolate(async |aws| {
        aws.add_group("web", 1);
        aws.set("DesiredCapacity", json!(3));
        let provider = aws.provider().await;
        aws.fail(LIST, TOO_SLOW);
        let (outcome, ()) = join(provider.cancel(&Cancel::new("web", 3, 1)), resize_meanwhile(&aws, 4)).await;
        assert_eq!(outcome.unwrap_err().kind(), Refused);

        (0..3).for_each(|_| aws.fail(LIST, TOO_SLOW));
        assert_eq!(provider.cancel(&Cancel::new("web", 4, 1)).await.unwrap_err().kind(), Late);
        assert_eq!((aws.calls(LIST).len(), aws.calls(SET).len()), (5, 0));
    });
}
