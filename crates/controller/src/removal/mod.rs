//! Retires a node: taint, look again, evict, look once more, terminate. Whatever goes wrong, the node is kept.

mod evict;
mod marks;
mod recover;
mod resident;
mod soft_taint;
mod unregistered;

use std::time::Duration;

use nodecast_core::{Kind, ProviderErrorKind, RemovalCause, ScaleDown, Termination, printable};
use tokio::time::{sleep, timeout};

use self::marks::Undo;
pub(crate) use self::marks::{RECORD, TO_BE_DELETED};
pub(crate) use self::recover::{sweep, undo_drains, unfinished};
use self::resident::Resident;
pub(crate) use self::soft_taint::{SoftTaints, run as keep_soft_taints};
use crate::api::{Address, ApiError, Query};
use crate::context::{Context, State};
use crate::events::{Reason, Subject};
use crate::metrics::Fault;
use crate::orders;

/// How often pods that land in spite of the taint are evicted, before the node is given up.
const ROUNDS: u32 = 3;
/// How long the watches may take to show what the API server has just said.
const CATCH_UP: Duration = Duration::from_secs(30);
/// The last look holds the group's gate, and is worthless if its answer is slow.
const LAST_LOOK: Duration = Duration::from_secs(5);
/// The waits after a terminate call was throttled.
const THROTTLED: [Duration; 3] = [Duration::from_secs(2), Duration::from_secs(5), Duration::from_secs(15)];

/// Work that runs beside the loop.
pub(crate) enum Job {
    Retire(Box<ScaleDown>),
    /// Finish or undo a removal that nothing is running any more.
    Recover(String),
    EndUnregistered(Vec<Termination>),
}

impl Job {
    /// Claims the node for removal, unless something is at work on it.
    pub(crate) fn retire(context: &Context, step: &ScaleDown) -> Option<Self> {
        let mut state = context.state.lock();
        if state.ended_nodes.contains(&step.node) || !state.busy_nodes.insert(step.node.clone()) {
            return None;
        }
        state.memory.begin_removal(step, context.now());
        Some(Self::Retire(Box::new(step.clone())))
    }

    /// Ends instances that never joined, unless an earlier plan's are still being ended.
    pub(crate) fn end_unregistered(context: &Context, steps: &[Termination]) -> Option<Self> {
        let idle = !steps.is_empty() && !std::mem::replace(&mut context.state.lock().ending_unregistered, true);
        idle.then(|| Self::EndUnregistered(steps.to_vec()))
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
            Self::EndUnregistered(steps) => {
                unregistered::end(context, &steps).await;
                context.state.lock().ending_unregistered = false;
            }
        }
    }
}

/// Why a removal stopped. Its instance is known not to be ending.
#[derive(Debug, thiserror::Error)]
enum Stop {
    /// Things have changed since the plan, and the next plan will see that for itself.
    #[error("{0}")]
    Kept(String),
    /// Scale-down pauses, and the node is spared for a while.
    #[error("{0}")]
    Failed(String),
}

impl From<ApiError> for Stop {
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
            Err(Stop::Kept(_)) => state.memory.abandon_removal(node),
            _ => state.memory.end_removal(node, outcome.is_ok(), context.now()),
        }
        state.ended_nodes.extend(outcome.is_ok().then(|| node.to_owned()));
        context.save_memory();
        context.wake.notify_one();
    }

    async fn take(&self) -> Result<(), Stop> {
        self.unless_paused().await?;
        self.edit(|node| marks::take(node, self.context.config.cordon, self.context.now())).await?;
        let message = || "marked the node as toBeDeleted/unschedulable".to_owned();
        self.context.events.once(self.subject(), Reason::Normal("ScaleDown"), message);
        Ok(())
    }

    /// Returns whether there were pods to drain.
    async fn drain_and_end(&self) -> Result<bool, Stop> {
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
            self.edit(|node| marks::set_terminating(node, false)).await?;
        }
        Err(Stop::Failed(format!("pods keep landing on it in spite of its taint, most lately {landed}")))
    }

    /// Asks the planner again, once the model shows all that the API server says of the node and its pods.
    async fn second_look(&self) -> Result<ScaleDown, Stop> {
        let (context, name) = (self.context, self.step.node.as_str());
        self.unless_paused().await?;
        let node = self.edit(|node| marks::check_ours(node).map(|_| false)).await?;
        // A pod may have been bound between the plan and the taint, and the watch may not have said so yet.
        let pods = self.residents().await?;
        let caught_up = |State { feeds, .. }: &State| {
            feeds.lagging().is_none()
                && feeds.has_seen(Kind::Node, marks::version(&node))
                && pods.iter().all(|pod| feeds.has_seen(Kind::Pod, pod.version()))
        };
        if !context.until(CATCH_UP, caught_up).await {
            return Err(Stop::Failed(format!("the watches are more than {CATCH_UP:?} behind")));
        }
        let state = context.state.lock();
        let verdict = state.planner.recheck(&state.cluster, &state.inventory, &state.memory, context.now(), name);
        verdict.map_err(|blockers| {
            Stop::Kept(blockers.iter().map(|blocker| blocker.reason.to_string()).collect::<Vec<_>>().join("; "))
        })
    }

    /// Ends the instance, unless a pod is found on it at the last moment: then returns that pod.
    async fn end(&self) -> Result<Option<String>, Stop> {
        let (context, termination) = (self.context, &self.step.termination);
        let mut waits = THROTTLED.into_iter();
        loop {
            self.unless_paused().await?;
            // From here on, a successor knows that the call may have been made.
            self.edit(|node| marks::set_terminating(node, true)).await?;
            let pass = context.gate.enter(&termination.group).await;
            let slow = |_| Stop::Failed(format!("the API server did not list its pods within {LAST_LOOK:?}"));
            let pods = timeout(LAST_LOOK, self.residents()).await.map_err(slow)??;
            if let Some(pod) = pods.iter().find(|pod| pod.needs_its_node(context.now())) {
                return Ok(Some(pod.to_string()));
            }
            let Err(error) = orders::terminate(context, termination, pass).await else { return Ok(None) };
            match (error.kind(), waits.next()) {
                (ProviderErrorKind::Throttled, Some(wait)) => sleep(wait).await,
                (ProviderErrorKind::Throttled | ProviderErrorKind::Refused, _) => {
                    return Err(Stop::Failed(error.to_string()));
                }
                // A second call might lower the group's size twice, so only the cloud's own list can tell.
                _ if recover::is_ending(context, &termination.instance).await => return Ok(None),
                _ => return Err(Stop::Failed(error.to_string())),
            }
        }
    }

    async fn residents(&self) -> Result<Vec<Resident>, ApiError> {
        self.context.api.list_as(&Query::pods_on(&self.step.node)).await
    }

    async fn unless_paused(&self) -> Result<(), Stop> {
        self.context.read_status().await?;
        heed_pause(self.context)
    }

    async fn edit(
        &self,
        change: impl Fn(&mut serde_json::Value) -> Result<bool, Stop>,
    ) -> Result<serde_json::Value, Stop> {
        let gone = || Stop::Kept("the node is gone".to_owned());
        let same = |node: &mut serde_json::Value| {
            if node["metadata"]["uid"].as_str() == self.uid.as_deref() { change(node) } else { Err(gone()) }
        };
        self.context.api.edit(&Address::node(&self.step.node), same).await?.ok_or_else(gone)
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

    fn tell_of_stop(&self, stop: &Stop) {
        let message = match self.step.cause {
            RemovalCause::Empty => format!("failed to delete empty node: {stop}"),
            _ => format!("failed to drain and delete node: {stop}"),
        };
        if matches!(stop, Stop::Failed(_)) {
            self.context.metrics.fault(Fault::Removal);
        }
        tracing::warn!("keeping {}: {}", printable(&self.step.node), printable(&stop.to_string()));
        self.context.events.once(self.subject(), Reason::Warning("ScaleDownFailed"), || message);
    }
}

fn heed_pause(context: &Context) -> Result<(), Stop> {
    if context.state.lock().paused { Err(Stop::Kept("scale-down is paused".to_owned())) } else { Ok(()) }
}
