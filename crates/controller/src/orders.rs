//! Writes to the cloud. Each is in memory before it is sent, and its outcome after.

use std::time::Duration;

use futures::future::join_all;
use nodecast_core::{
    Cancel, GrowthCause, Plan, ProviderError, ProviderErrorKind, ScaleUp, Step, Termination, printable,
};

use tokio::time::Instant;

use crate::context::Context;
use crate::events::Reason;
use crate::group_locks::GroupGuard;

/// The loop waits for its orders, so one that hangs must not hold it for long.
const TIMEOUT: Duration = Duration::from_secs(45);

/// Sends a plan's growth and cancellations, all at once. Returns the growth that stands.
///
/// It must be awaited straight after planning: it claims each group before a drain can change that group's size.
pub(crate) async fn send<'p>(context: &Context, plan: &'p Plan) -> Vec<&'p ScaleUp> {
    let (mut cancels, mut growth) = (Vec::new(), Vec::new());
    for step in plan.cancels() {
        cancels.extend(context.gate.try_enter(&step.group).map(|pass| cancel(context, step, pass)));
    }
    for step in plan.scale_ups() {
        growth.extend(context.gate.try_enter(&step.group).map(|pass| grow(context, step, pass)));
    }
    let (_, grown) = futures::join!(join_all(cancels), join_all(growth));
    grown.into_iter().flatten().collect()
}

pub(crate) async fn prepare_termination(context: &Context, step: &Termination) -> Result<(), ProviderError> {
    context.call_cloud(TIMEOUT, context.cloud.prepare_termination(step)).await
}

/// Ends an instance, unless the call cannot leave by `deadline`.
pub(crate) async fn terminate(
    context: &Context,
    step: &Termination,
    deadline: Instant,
    pass: GroupGuard<'_>,
) -> Result<(), ProviderError> {
    if Instant::now() > deadline {
        return Err(ProviderError::new(ProviderErrorKind::Late, "the last look has grown too old"));
    }
    let outcome = write(context, step, context.cloud.terminate_by(step, deadline.into_std()), pass).await;
    outcome.inspect_err(|error| {
        tracing::warn!("terminating {} failed: {}", printable(&step.instance), printable(&error.to_string()));
    })
}

async fn grow<'p>(context: &Context, step: &'p ScaleUp, pass: GroupGuard<'_>) -> Option<&'p ScaleUp> {
    let ScaleUp { group, from, to, max, .. } = step;
    match write(context, step, context.cloud.grow(step), pass).await {
        Ok(()) => {
            let message = format!("Scale-up: group {group} size set to {to} instead of {from} (max: {max})");
            tracing::info!(cause = ?step.cause, "{}", printable(&message));
            context.events.always(context.status_subject(), Reason::Normal("ScaledUpGroup"), message);
        }
        Err(error) if error.kind() == ProviderErrorKind::Refused => {
            let message = format!("Scale-up failed for group {group}: {error}");
            tracing::warn!("{}", printable(&message));
            context.events.always(context.status_subject(), Reason::Warning("FailedToScaleUpGroup"), message);
            context.metrics.failed_scale_up("cloudProviderError", context.state.lock().group(group));
            // The group is backed off now, and another may take its pods.
            context.wake.notify_one();
            return None;
        }
        Err(error) => {
            tracing::warn!("{}", printable(&format!("the order {step} is not confirmed, and stands: {error}")))
        }
    }
    if step.cause == GrowthCause::Retry {
        return None;
    }
    context.metrics.scaled_up(step.add, context.state.lock().group(group));
    Some(step)
}

async fn cancel(context: &Context, step: &Cancel, pass: GroupGuard<'_>) {
    let (group, Cancel { from, to, .. }) = (printable(&step.group), step);
    match write(context, step, context.cloud.cancel(step), pass).await {
        Ok(()) => tracing::info!("took back the failed launches of {group}: {from}->{to}"),
        Err(error) => {
            tracing::warn!("cannot take back the failed launches of {group}: {}", printable(&error.to_string()))
        }
    }
}

async fn write<'s>(
    context: &Context,
    step: impl Into<Step<'s>> + Copy,
    call: impl Future<Output = Result<(), ProviderError>>,
    _pass: GroupGuard<'_>,
) -> Result<(), ProviderError> {
    context.tenure.while_it_lasts().await;
    context.state.lock().memory.begin(step, context.now());
    context.save_memory();
    let outcome = context.call_cloud(TIMEOUT, call).await;
    context.state.lock().memory.record(step, &outcome, context.now());
    context.save_memory();
    context.schedule.after_write();
    outcome
}
