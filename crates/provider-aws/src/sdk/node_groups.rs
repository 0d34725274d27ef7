//! Reads managed node groups, without letting an EKS endpoint that cannot be reached hold up the rest.
//!
//! A private VPC often has endpoints for Auto Scaling and EC2, and none for EKS. Calls to it then hang. So a read waits
//! only briefly. After that it goes on with the last answers, while one call in the background watches for EKS's return.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::FutureExt;
use tokio::task::JoinSet;

use super::api::Api;
use super::cache::{Cache, Found, Gaps, MANY};
use super::failure::Failure;
use super::settings;
use crate::account::Call;
use crate::records::{GroupRecord, NodeGroup};

/// How long the answers about many node groups last. EKS cannot describe several at once.
const ANSWERS_LAST: Duration = Duration::from_secs(30);
/// How long a read waits for one answer, unless EKS is known to be slower than that.
const PATIENCE: Duration = Duration::from_secs(3);

/// The cluster and the node group's name.
type Key = (String, String);

#[derive(Default)]
pub(super) struct NodeGroups {
    cache: Cache<Key, NodeGroup>,
    /// When all of them were last asked about.
    last_read: Option<Instant>,
    /// The call in the background, while EKS does not answer. It gives the time that an answer took.
    probe: JoinSet<Option<Duration>>,
    /// How long the last probe's answer took.
    latency: Duration,
}

impl NodeGroups {
    /// A node group's labels and taints can be edited at any time.
    pub(super) async fn refresh(&mut self, api: &Arc<Api>, groups: &[&GroupRecord]) -> Result<Gaps, Failure> {
        let wanted: BTreeSet<Key> = groups.iter().filter_map(|group| key_of(group)).collect();
        let Some(first) = wanted.first().cloned() else {
            *self = Self::default();
            return Ok(Gaps::default());
        };
        if self.is_down(api, &first) {
            return Ok(Gaps { failing: true, ..Gaps::default() });
        }
        let are_recent = wanted.len() >= MANY && self.last_read.is_some_and(|read| read.elapsed() < ANSWERS_LAST);
        if !are_recent {
            self.last_read = Some(Instant::now());
        }
        let patience = PATIENCE.max(self.latency * 2);
        let stale = self.cache.stale(wanted, |_, _| are_recent);
        let lookups = stale.into_iter().map(|key| (vec![key.clone()], ask(api, key, patience).boxed())).collect();
        let mut gaps = self.cache.refresh(Call::NodeGroups, lookups).await?;
        if gaps.is_unreachable {
            gaps.failing = true;
            self.last_read = None;
            self.start_probe(api, first);
        }
        Ok(gaps)
    }

    fn is_down(&mut self, api: &Arc<Api>, key: &Key) -> bool {
        match self.probe.try_join_next() {
            None => !self.probe.is_empty(),
            Some(Ok(Some(latency))) => {
                self.latency = latency;
                false
            }
            Some(_) => {
                self.start_probe(api, key.clone());
                true
            }
        }
    }

    fn start_probe(&mut self, api: &Arc<Api>, key: Key) {
        let api = Arc::clone(api);
        self.probe.spawn(async move {
            let started = Instant::now();
            match settings::node_group(&api, key).await {
                Err(failure) if failure.is_unanswered() => None,
                _ => Some(started.elapsed()),
            }
        });
    }

    /// The node groups, by the name of the Auto Scaling group that each owns.
    pub(super) fn by_group(&self, groups: &[&GroupRecord]) -> BTreeMap<String, NodeGroup> {
        let known = self.cache.values();
        groups.iter().filter_map(|group| Some((group.name.clone(), known.get(&key_of(group)?)?.clone()))).collect()
    }
}

fn key_of(group: &GroupRecord) -> Option<Key> {
    group.node_group().map(|(cluster, name)| (cluster.to_owned(), name.to_owned()))
}

async fn ask(api: &Api, key: Key, patience: Duration) -> Found<Key, NodeGroup> {
    let answer = tokio::time::timeout(patience, settings::node_group(api, key)).await;
    answer.unwrap_or_else(|_| Err(Failure::unanswered("DescribeNodegroup", patience)))
}
