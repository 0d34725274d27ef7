//! Retires a node: taint, look again, evict, look once more, terminate. Whatever goes wrong, the node is kept.

mod evict;
mod live;
mod recover;
mod unregistered;

use std::time::Duration;

use nodecast_core::{Kind, ProviderError, ProviderErrorKind, RemovalCause, ScaleDown, Termination, printable};
use tokio::time::{Instant, sleep, timeout_at};

use self::live::LivePods;
pub(crate) use self::recover::{sweep, undo_drains, unfinished};
use self::unregistered::KnownNodes;
use crate::api::{ApiError, ObjectRef};
use crate::context::{Context, State, blocking};
use crate::events::{Reason, Subject};
use crate::metrics::Fault;
use crate::node_marks::{self, Undo};
use crate::orders;

/// How often pods that land in spite of the taint are evicted, before the node is given up.
const ROUNDS: u32 = 3;
/// How long the watches may take to show what the API server has just said.
const CATCH_UP: Duration = Duration::from_secs(30);
/// How long a last look may be relied on, from when it began. A pod that lands later is lost with the instance.
const LOOK_LIFETIME: Duration = Duration::from_secs(2);
/// How often a last look is taken, if the terminate call cannot follow it in time.
const LAST_LOOKS: u32 = 5;
/// The waits after a terminate call was throttled.
const THROTTLED: [Duration; 3] = [Duration::from_secs(2), Duration::from_secs(5), Duration::from_secs(15)];

/// Work that runs beside the loop.
pub(crate) enum Job {
    Retire(Box<ScaleDown>),
    /// Finish or undo a removal that nothing is running any more.
    Recover(String),
    /// Lift the marks of a finished removal from a node whose instance has come back.
    Reopen(String),
    EndUnregistered(Vec<Termination>, KnownNodes),
}

impl Job {
    /// Claims the node for removal, unless something is at work on it.
    pub(crate) fn retire(context: &Context, step: &ScaleDown) -> Option<Self> {
        let mut state = context.state.lock();
        if state.ended_nodes.contains_key(&step.node) || !state.busy_nodes.insert(step.node.clone()) {
            return None;
        }
        state.memory.begin_removal(step, context.now());
        Some(Self::Retire(Box::new(step.clone())))
    }

    /// Ends instances that never joined, unless an earlier plan's are still being ended.
    pub(crate) fn end_unregistered(context: &Context, steps: &[Termination]) -> Option<Self> {
        let mut state = context.state.lock();
        if steps.is_empty() || state.ending_unregistered {
            return None;
        }
        state.ending_unregistered = true;
        Some(Self::EndUnregistered(steps.to_vec(), KnownNodes::of(&state.cluster)))
    }

    pub(crate) async fn run(self, context: &Context) {
        match self {
            Self::Retire(step) => {
                let uid = context.state.lock().cluster.node(&step.node).and_then(|node| node.uid().map(str::to_owned));
                Removal { context, step: &step, uid }.run().await;
                context.state.lock().busy_nodes.remove(&step.node);
            }
            Self::Recover(node) => {
                recover::run(context, &node).await;
                context.state.lock().busy_nodes.remove(&node);
            }
            Self::Reopen(node) => {
                recover::reopen(context, &node).await;
                context.state.lock().busy_nodes.remove(&node);
            }
            Self::EndUnregistered(steps, known) => {
                unregistered::end(context, &steps, &known).await;
                context.state.lock().ending_unregistered = false;
            }
        }
    }
}

/// Why a removal stopped. Its instance is known not to be ending.
#[derive(Debug, thiserror::Error)]
pub(crate) enum DrainError {
    /// An operator has paused scale-down.
    #[error("scale-down is paused")]
    Paused,
    /// Things have changed since the plan. The node is spared for a while, lest it take every turn from the others.
    #[error("{0}")]
    Kept(String),
    /// Scale-down pauses, and the node is spared for a while.
    #[error("{0}")]
    Failed(String),
}

impl From<ApiError> for DrainError {
    fn from(error: ApiError) -> Self {
        Self::Failed(error.message)
    }
}

struct Removal<'a> {
    context: &'a Context,
    step: &'a ScaleDown,
    /// Of the node that was planned for. Another of the same name is not touched.
    uid: Option<String>,
}

impl Removal<'_> {
    async fn run(&self) {
        let (context, node) = (self.context, self.step.node.as_str());
        tracing::info!("removing {} ({})", printable(node), self.step.cause);
        let (outcome, undo) = match self.take().await {
            Ok(()) => (self.drain_and_end().await, Undo::Always),
            // The write may have taken effect. Or the marks are those of an earlier removal, which got further.
            Err(stop) => (Err(stop), Undo::UnlessTerminating),
        };
        match &outcome {
            Ok(drained) => self.tell_of_success(*drained),
            Err(stop) => {
                self.tell_of_stop(stop);
                recover::undo(context, node, undo).await;
            }
        }
        let mut state = context.state.lock();
        match outcome {
            Err(DrainError::Paused) => state.memory.abandon_removal(node),
            Err(DrainError::Kept(_)) => state.memory.postpone_removal(node, context.now()),
            _ => state.memory.end_removal(node, outcome.is_ok(), context.now()),
        }
        if outcome.is_ok() {
            state.ended_nodes.insert(node.to_owned(), Instant::now());
        }
        context.save_memory();
        context.wake.notify_one();
    }

    async fn take(&self) -> Result<(), DrainError> {
        self.unless_paused().await?;
        self.edit(|node| {
            node_marks::take(node, &self.step.termination.group, self.context.config.cordon, self.context.now())
        })
        .await?;
        let message = || "marked the node as toBeDeleted/unschedulable".to_owned();
        self.context.events.once(self.subject(), Reason::Normal("ScaleDown"), message);
        Ok(())
    }

    /// Returns whether there were pods to drain.
    async fn drain_and_end(&self) -> Result<bool, DrainError> {
        let (context, node) = (self.context, self.step.node.as_str());
        sleep(context.config.delay_after_taint).await;
        let (mut drained, mut landed) = (false, String::new());
        for round in 0..ROUNDS {
            let mut evictions = self.second_look().await?.evictions;
            // A DaemonSet replaces its pod at once, so evicting that again would never end.
            evictions.retain(|pod| round == 0 || !pod.daemon);
            drained |= evictions.iter().any(|pod| !pod.daemon);
            evict::all(context, &evictions).await?;
            let released = |state: &State| !state.cluster.node(node).is_some_and(|node| node.holds_termination());
            context.until(context.config.deletion_delay_timeout, released).await;
            match self.end().await? {
                None => return Ok(drained),
                Some(pod) => landed = pod,
            }
            self.edit(|node| node_marks::set_terminating(node, false)).await?;
        }
        Err(DrainError::Failed(format!("pods keep landing on it in spite of its taint, most lately {landed}")))
    }

    /// Asks the planner again, once the model shows all that the API server says of the node and its pods.
    async fn second_look(&self) -> Result<ScaleDown, DrainError> {
        let (context, name) = (self.context, self.step.node.as_str());
        self.unless_paused().await?;
        let node = self.edit(|node| node_marks::check_ours(node).map(|_| false)).await?;
        // A pod may have been bound between the plan and the taint, and the watch may not have said so yet.
        let pods = LivePods::on_node(&context.api, name).await?;
        let caught_up = |State { feeds, .. }: &State| {
            feeds.lagging().is_none()
                && feeds.has_seen(Kind::Node, node_marks::version(&node))
                && pods.versions.iter().all(|version| feeds.has_seen(Kind::Pod, version))
        };
        if !context.until(CATCH_UP, caught_up).await {
            return Err(DrainError::Failed(format!("the watches are more than {CATCH_UP:?} behind")));
        }
        let state = context.state.lock();
        heed_pause_in(&state)?;
        let verdict =
            blocking(|| state.planner.recheck(&state.cluster, &state.inventory, &state.memory, context.now(), name));
        verdict.map_err(|blockers| {
            DrainError::Kept(blockers.iter().map(|blocker| blocker.reason.to_string()).collect::<Vec<_>>().join("; "))
        })
    }

    /// Ends the instance, unless a pod is found on it at the last moment: then returns that pod.
    async fn end(&self) -> Result<Option<String>, DrainError> {
        let (context, termination) = (self.context, &self.step.termination);
        let mut waits = THROTTLED.into_iter();
        let mut looks = 0;
        loop {
            self.unless_paused().await?;
            // The cloud's own reads may be slow, so they come before the last look.
            if let Err(error) = orders::prepare_termination(context, termination).await {
                let wait = waits.next().filter(|_| error.kind() != ProviderErrorKind::Refused);
                sleep(wait.ok_or_else(|| DrainError::Failed(error.to_string()))?).await;
                continue;
            }
            // From here on, a successor knows that the call may have been made.
            self.edit(|node| node_marks::set_terminating(node, true)).await?;
            let pass = context.gate.enter(&termination.group).await;
            let deadline = Instant::now() + LOOK_LIFETIME;
            let error = match timeout_at(deadline, self.last_look()).await {
                Ok(Ok(None)) => match orders::terminate(context, termination, deadline, pass).await {
                    Ok(()) => return Ok(None),
                    Err(error) => error,
                },
                Ok(landed_or_stop) => return landed_or_stop,
                Err(_) => {
                    let cause = format!("the API server did not answer the last look within {LOOK_LIFETIME:?}");
                    ProviderError::new(ProviderErrorKind::Late, cause)
                }
            };
            looks += 1;
            let failed = DrainError::Failed(error.to_string());
            match error.kind() {
                ProviderErrorKind::Late if looks < LAST_LOOKS => {}
                ProviderErrorKind::Late | ProviderErrorKind::Refused => return Err(failed),
                ProviderErrorKind::Throttled => sleep(waits.next().ok_or(failed)?).await,
                // A second call might lower the group's size twice, so only the cloud's own list can tell.
                _ if recover::is_ending(context, &self.step.node, Some(&termination.group)).await => return Ok(None),
                _ => return Err(failed),
            }
        }
    }

    /// Reads the pause, the node and its pods, all at once. Returns a pod that would be lost.
    async fn last_look(&self) -> Result<Option<String>, DrainError> {
        let name = &self.step.node;
        let pods = async { Ok(LivePods::on_node(&self.context.api, name).await?) };
        let still_ours = self.edit(|node| node_marks::check_ours(node).map(|_| false));
        let (pods, ..) = futures::try_join!(pods, still_ours, self.unless_paused())?;
        let landed = pods.cluster.pods_on(name).find(|pod| pod.needs_its_node(self.context.now()));
        Ok(landed.map(|pod| pod.name()))
    }

    async fn unless_paused(&self) -> Result<(), DrainError> {
        self.context.read_status().await?;
        heed_pause(self.context)
    }

    async fn edit(
        &self,
        change: impl Fn(&mut serde_json::Value) -> Result<bool, DrainError>,
    ) -> Result<serde_json::Value, DrainError> {
        let gone = || DrainError::Kept("the node is gone".to_owned());
        let same = |node: &mut serde_json::Value| {
            if node["metadata"]["uid"].as_str() == self.uid.as_deref() { change(node) } else { Err(gone()) }
        };
        self.context.api.edit(&ObjectRef::node(&self.step.node), same).await?.ok_or_else(gone)
    }

    fn subject(&self) -> Subject {
        Subject::node(&self.step.node, self.uid.as_deref())
    }

    fn tell_of_success(&self, drained: bool) {
        let (context, node) = (self.context, &self.step.node);
        let (reason, message) = if drained {
            ("ScaleDown", format!("Scale-down: node {node} removed with drain"))
        } else {
            ("ScaleDownEmpty", format!("Scale-down: empty node {node} removed"))
        };
        tracing::info!("{}", printable(&message));
        context.events.always(context.status_subject(), Reason::Normal(reason), message);
        context.metrics.scaled_down(self.step.cause, context.state.lock().group(&self.step.termination.group));
    }

    fn tell_of_stop(&self, stop: &DrainError) {
        let message = match self.step.cause {
            RemovalCause::Empty => format!("failed to delete empty node: {stop}"),
            _ => format!("failed to drain and delete node: {stop}"),
        };
        if matches!(stop, DrainError::Failed(_)) {
            self.context.metrics.fault(Fault::Removal);
        }
        tracing::warn!("keeping {}: {}", printable(&self.step.node), printable(&stop.to_string()));
        self.context.events.once(self.subject(), Reason::Warning("ScaleDownFailed"), || message);
    }
}

fn heed_pause(context: &Context) -> Result<(), DrainError> {
    heed_pause_in(&context.state.lock())
}

fn heed_pause_in(state: &State) -> Result<(), DrainError> {
    if state.is_paused() { Err(DrainError::Paused) } else { Ok(()) }
}
