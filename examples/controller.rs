//! A small `kube` controller that embeds the engine.
//!
//! It watches the cluster of your kubeconfig and writes nothing to it. Its cloud is in memory, so the nodes that it
//! orders never join: put your own provider in that place. It removes no node: `whole_loop.rs` shows how to.

use std::error::Error;
use std::time::{Duration, SystemTime};

use futures::{Stream, StreamExt, stream};
use kube::api::{ApiResource, DynamicObject, GroupVersionKind};
use kube::runtime::WatchStreamExt;
use kube::runtime::watcher::{self, Event, watcher};
use kube::{Api, Client, ResourceExt};
use nodecast_core::{
    CloudProvider, Cluster, Group, InMemoryProvider, Kind, Memory, NodeSpec, Options, Planner, Size, Step,
};

type Update = (Kind, watcher::Result<Event<DynamicObject>>);

fn watch(client: Client, kind: Kind) -> impl Stream<Item = Update> + Unpin {
    let (group, version) = kind.api_version().split_once('/').unwrap_or(("", kind.api_version()));
    let resource =
        ApiResource::from_gvk_with_plural(&GroupVersionKind::gvk(group, version, kind.name()), kind.plural());
    let mut config = watcher::Config::default();
    if kind == Kind::ConfigMap {
        config = config.fields("metadata.name=cluster-autoscaler-priority-expander");
    }
    watcher(Api::all_with(client, &resource), config).default_backoff().map(move |event| (kind, event)).boxed()
}

/// The cluster is the only store: no whole object is kept.
fn apply(cluster: &mut Cluster, (kind, event): Update) -> Result<(), Box<dyn Error>> {
    match event? {
        Event::Init => cluster.begin_relist(kind),
        Event::InitDone => cluster.finish_relist(kind),
        Event::Delete(object) => cluster.delete(kind, &object.namespace().unwrap_or_default(), &object.name_any()),
        Event::InitApply(object) | Event::Apply(object) => {
            cluster.apply_json(&serde_json::to_string(&object)?, Some(kind))?;
        }
    }
    Ok(())
}

async fn reconcile(
    planner: &Planner,
    cluster: &Cluster,
    cloud: &dyn CloudProvider,
    memory: &mut Memory,
) -> Result<(), Box<dyn Error>> {
    let plan = planner.plan(cluster, &cloud.inventory().await?, memory, SystemTime::now());
    *memory = plan.memory().clone();
    for step in plan.steps() {
        // To survive a restart, store `memory.to_json()` after each of these two changes.
        memory.begin(step, SystemTime::now());
        let outcome = match step {
            Step::Grow(step) => cloud.grow(step).await,
            Step::Cancel(step) => cloud.cancel(step).await,
            Step::Terminate(step) => cloud.terminate(step).await,
            // Scale-down is turned off.
            Step::Remove(_) | Step::Reopen(_) => continue,
        };
        memory.record(step, &outcome, SystemTime::now());
        match outcome {
            Ok(()) => println!("done: {step:?}"),
            Err(error) => eprintln!("failed: {step:?}: {error}"),
        }
    }
    Ok(())
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let client = Client::try_default().await?;
    let mut updates = stream::select_all(Kind::WATCHED.iter().map(|&kind| watch(client.clone(), kind)));

    let (cloud, node) = (InMemoryProvider::new(), NodeSpec::new(Size::new(4000, 16 << 30)));
    cloud.add_group(Group::new("workers", 0, 10).launching(node.clone()), node);

    let planner = Planner::new(Options::default().wait_for_scheduler(true).scale_down_enabled(false));
    let (mut cluster, mut memory) = (Cluster::new(), Memory::default());
    let mut ticks = tokio::time::interval(Duration::from_secs(10));
    loop {
        let outcome = tokio::select! {
            Some(update) = updates.next() => apply(&mut cluster, update),
            // A plan made from half a list would order nodes for pods that already have room.
            _ = ticks.tick(), if Kind::WATCHED.iter().all(|&kind| cluster.is_listed(kind)) => {
                reconcile(&planner, &cluster, &cloud, &mut memory).await
            }
        };
        if let Err(error) = outcome {
            eprintln!("{error}");
        }
    }
}
