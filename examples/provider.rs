//! A provider for another cloud. The cloud is made up: a map of server pools stands where its API client would.

use std::collections::BTreeMap;
use std::error::Error;
use std::time::SystemTime;

use async_trait::async_trait;
use futures::executor::block_on;
use futures::lock::Mutex;
use nodecast_core::{
    Cancel, Change, CloudProvider, Cluster, Fix, FixWording, Group, Instance, Inventory, Memory, NodeSpec, Options,
    Planner, ProviderError, ProviderErrorKind, ScaleUp, Size, Termination,
};

/// A pool, in the cloud's own terms.
struct Pool {
    cores: i64,
    limit: u32,
    target: u32,
    servers: Vec<String>,
}

struct Nimbus {
    pools: Mutex<BTreeMap<String, Pool>>,
}

impl Nimbus {
    fn with_pool(name: &str, pool: Pool) -> Self {
        Self { pools: Mutex::new([(name.to_owned(), pool)].into()) }
    }

    /// One call to the cloud. A real one would give `Uncertain` for a time-out, and `Throttled` for a rate limit.
    async fn update(
        &self,
        name: &str,
        change: impl FnOnce(&mut Pool) -> Result<(), &'static str>,
    ) -> Result<(), ProviderError> {
        let outcome = self.pools.lock().await.get_mut(name).ok_or("there is no such pool").and_then(change);
        outcome.map_err(|cause| ProviderError::new(ProviderErrorKind::Refused, format!("updating {name}: {cause}")))
    }
}

fn group_of((name, pool): (&String, &Pool)) -> Group {
    let node = NodeSpec::new(Size::new(pool.cores * 1000, (pool.cores * 4) << 30)).label("nimbus.example/pool", name);
    let mut group = Group::new(name, 0, pool.limit).launching(node).in_zone("north-1");
    group.desired = pool.target;
    // An id is the end of its node's `spec.providerID`.
    group.instances = pool.servers.iter().map(Instance::new).collect();
    // When this changes, what earlier nodes showed no longer outranks the settings.
    group.fingerprint = format!("cores={}", pool.cores);
    // Pools that differ only in this label are still balanced.
    group.identity_keys.insert("nimbus.example/pool".to_owned());
    group
}

#[async_trait]
impl CloudProvider for Nimbus {
    async fn inventory(&self) -> Result<Inventory, ProviderError> {
        Ok(Inventory::new(self.pools.lock().await.iter().map(group_of)))
    }

    async fn grow(&self, step: &ScaleUp) -> Result<(), ProviderError> {
        self.update(&step.group, |pool| {
            // A step may be sent twice, or late, and must never shrink the pool.
            pool.target = pool.target.max(step.to);
            Ok(())
        })
        .await
    }

    async fn terminate(&self, step: &Termination) -> Result<(), ProviderError> {
        self.update(&step.group, |pool| {
            if pool.servers.contains(&step.instance) {
                pool.servers.retain(|server| *server != step.instance);
                pool.target = pool.target.saturating_sub(1);
            }
            Ok(())
        })
        .await
    }

    async fn cancel(&self, step: &Cancel) -> Result<(), ProviderError> {
        self.update(&step.group, |pool| {
            // Otherwise the cloud would pick a server to end, busy or not.
            if pool.target != step.from || pool.servers.len() > step.to as usize {
                return Err("the pool has changed since the plan");
            }
            pool.target = step.to;
            Ok(())
        })
        .await
    }

    fn fix_wording(&self) -> FixWording {
        |group, change| match change {
            Change::SetMaximum(size) => Some(Fix::command(["nimbus", "set-limit", &group.name, &size.to_string()])),
            _ => None,
        }
    }
}

/// Plans for three pods that each need a server, and grows the pool. Says why any pod is left waiting.
async fn scale(cloud: &dyn CloudProvider) -> Result<Vec<String>, Box<dyn Error>> {
    let mut cluster = Cluster::new();
    for name in ["a", "b", "c"] {
        let spec = serde_json::json!({"containers": [{"name": "main", "resources": {"requests": {"cpu": "3"}}}]});
        let pod = serde_json::json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec});
        cluster.apply_json(&pod.to_string(), None)?;
    }
    let planner = Planner::new(Options::default()).with_fix_wording(cloud.fix_wording());
    let plan = planner.plan(&cluster, &cloud.inventory().await?, &Memory::default(), SystemTime::now());
    for step in plan.scale_ups() {
        cloud.grow(step).await?;
        println!("grew {step}");
    }
    let waiting = plan.pods().iter().filter(|pod| !pod.refusals.is_empty());
    Ok(waiting.map(|pod| format!("{} waits: {}", pod.pod, pod.why_not())).collect())
}

fn main() -> Result<(), Box<dyn Error>> {
    let cloud = Nimbus::with_pool("batch", Pool { cores: 4, limit: 2, target: 0, servers: Vec::new() });
    block_on(scale(&cloud))?.iter().for_each(|line| println!("{line}"));
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn size(cloud: &Nimbus) -> u32 {
        block_on(cloud.inventory()).unwrap().groups[0].desired
    }

    #[test]
    fn the_pool_grows_to_its_limit_and_the_fix_is_in_the_clouds_words() {
        let cloud = Nimbus::with_pool("batch", Pool { cores: 4, limit: 2, target: 0, servers: Vec::new() });
        let waiting = block_on(scale(&cloud)).unwrap();
        assert_eq!(size(&cloud), 2);
        assert!(matches!(&waiting[..], [line] if line.contains("nimbus set-limit batch")), "{waiting:?}");
    }

    #[test]
    fn a_repeated_or_late_step_does_no_harm() {
        let servers = vec!["s1".to_owned(), "s2".to_owned()];
        let cloud = Nimbus::with_pool("batch", Pool { cores: 4, limit: 9, target: 4, servers });
        block_on(cloud.grow(&ScaleUp::new("batch", 0, 1))).unwrap();
        block_on(cloud.cancel(&Cancel::new("batch", 4, 1))).unwrap_err();
        for _ in 0..2 {
            block_on(cloud.terminate(&Termination::new("batch", "s1"))).unwrap();
        }
        assert_eq!(size(&cloud), 3);
    }
}
