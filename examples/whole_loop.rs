//! The whole loop of a controller: every kind of step, a drain, and a restart.
//!
//! The cloud is in memory, and `Api` stands where a Kubernetes client would.

use std::error::Error;
use std::time::{Duration, SystemTime};

use futures::executor::block_on;
use nodecast_core::{
    CloudProvider, Cluster, Group, InMemoryProvider, Kind, Memory, NodeSpec, Options, Planner, ProviderError,
    ProviderErrorKind, ScaleDown, Size, Step,
};
use serde_json::json;

type Fallible<T = ()> = Result<T, Box<dyn Error>>;

/// What a controller has of Kubernetes: the watched objects, and a place to store its memory.
#[derive(Default)]
struct Api {
    cluster: Cluster,
    stored_memory: Option<String>,
}

impl Api {
    fn run_pod(&mut self, name: &str, node: Option<&str>) -> Fallible {
        let owner = json!({"kind": "ReplicaSet", "name": "web", "controller": true});
        let spec = json!({"nodeName": node, "containers": [{"resources": {"requests": {"cpu": "500m"}}}]});
        let pod = json!({"kind": "Pod", "metadata": {"name": name, "ownerReferences": [owner]}, "spec": spec});
        self.cluster.apply_json(&pod.to_string(), None)?;
        Ok(())
    }

    /// A real one sets or lifts the taint `ToBeDeletedByClusterAutoscaler`, and waits for its watch to show that.
    fn set_tainted(&self, node: &str, is_tainted: bool) {
        println!("{node}: tainted is {is_tainted}");
    }
}

struct Controller {
    planner: Planner,
    memory: Memory,
}

impl Controller {
    fn start(api: &Api) -> Fallible<Self> {
        let mut memory = api.stored_memory.as_deref().map(Memory::from_json).transpose()?.unwrap_or_default();
        // Nobody is carrying these on. They are planned again if their nodes are still unneeded.
        for node in Vec::from_iter(memory.removals().map(str::to_owned)) {
            api.set_tainted(&node, false);
            memory.abandon_removal(&node);
        }
        Ok(Self { planner: Planner::new(Options::default().scan_interval(Duration::from_secs(60))), memory })
    }

    async fn reconcile(&mut self, api: &mut Api, cloud: &dyn CloudProvider, now: SystemTime) -> Fallible {
        let plan = self.planner.plan(&api.cluster, &cloud.inventory().await?, &self.memory, now);
        self.memory = plan.memory().clone();
        for step in plan.steps() {
            // Stored first, so that a crash cannot make a successor take the step twice.
            self.memory.begin(step, now);
            api.stored_memory = Some(self.memory.to_json());
            let outcome = match step {
                Step::Grow(step) => cloud.grow(step).await,
                Step::Cancel(step) => cloud.cancel(step).await,
                Step::Terminate(step) => cloud.terminate(step).await,
                Step::Remove(step) => self.remove(step, api, cloud, now).await,
                Step::Reopen(node) => {
                    api.set_tainted(node, false);
                    Ok(())
                }
            };
            self.memory.record(step, &outcome, now);
        }
        api.stored_memory = Some(self.memory.to_json());
        Ok(())
    }

    async fn remove(
        &self,
        step: &ScaleDown,
        api: &mut Api,
        cloud: &dyn CloudProvider,
        now: SystemTime,
    ) -> Result<(), ProviderError> {
        api.set_tainted(&step.node, true);
        let outcome = match self.drain(&step.node, api, cloud, now).await {
            Ok(()) => cloud.terminate(&step.termination).await,
            Err(error) => Err(ProviderError::new(ProviderErrorKind::Refused, error.to_string())),
        };
        // After an unclear answer the instance may be ending, so the taint stays.
        if outcome.as_ref().is_err_and(|error| error.kind() != ProviderErrorKind::Uncertain) {
            api.set_tainted(&step.node, false);
        }
        outcome
    }

    async fn drain(&self, node: &str, api: &mut Api, cloud: &dyn CloudProvider, now: SystemTime) -> Fallible {
        // A pod may have been bound between the plan and the taint.
        let second_look = self.planner.recheck(&api.cluster, &cloud.inventory().await?, &self.memory, now, node);
        for pod in second_look.map_err(|blockers| format!("{node} stays: {blockers:?}"))?.evictions {
            // A real one calls the Eviction API, and waits for the pod to go. Its owner makes the successor.
            api.cluster.delete(Kind::Pod, &pod.namespace, &pod.name);
            api.run_pod(&format!("{}-successor", pod.name), pod.moves_to.as_deref())?;
        }
        Ok(())
    }
}

/// Runs two underused nodes for a quarter of an hour, with a restart on the way. Gives the cluster that is left.
async fn run() -> Fallible<Cluster> {
    let node = NodeSpec::new(Size::new(2000, 8 << 30));
    let mut group = Group::new("web", 0, 10).launching(node.clone());
    group.desired = 2;
    let cloud = InMemoryProvider::new();
    cloud.add_group(group, node);
    let mut api = Api::default();
    cloud.join(&mut api.cluster)?;
    for node in Vec::from_iter(api.cluster.nodes().map(|node| node.name().to_owned())) {
        api.run_pod(&format!("on-{node}"), Some(&node))?;
    }

    let mut controller = Controller::start(&api)?;
    for minute in 0..15 {
        // The timers are stored, so the node still goes after ten minutes.
        if minute == 8 {
            controller = Controller::start(&api)?;
        }
        let now = SystemTime::UNIX_EPOCH + Duration::from_secs(1_800_000_000 + 60 * minute);
        controller.reconcile(&mut api, &cloud, now).await?;
        cloud.join(&mut api.cluster)?;
    }
    Ok(api.cluster)
}

fn main() -> Fallible {
    println!("{} node is left", block_on(run())?.count(Kind::Node));
    Ok(())
}

#[test]
fn both_pods_end_up_on_one_node() {
    let cluster = block_on(run()).unwrap();
    let pods: Vec<_> = cluster.nodes().map(|node| cluster.pods_on(node.name()).count()).collect();
    assert_eq!(pods, [2]);
}
