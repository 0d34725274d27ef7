//! Keeps the answers of an optional call, so that a failed one changes no template.

use std::collections::{BTreeMap, BTreeSet};

use futures::StreamExt;
use futures::future::BoxFuture;
use nodecast_core::ProviderErrorKind;

use super::api::AT_ONCE;
use super::failure::Failure;
use crate::account::Call;

/// How many reads in a row fail for want of launch settings, before the rest goes ahead without them.
const PATIENCE: u32 = 3;

/// From this many templates or node groups on, a call for each at every read would soon be throttled.
pub(super) const MANY: usize = 10;

/// What was found of the keys that were asked about.
pub(super) type Found<K, V> = Result<BTreeMap<K, V>, Failure>;
/// A call that has not been made yet, and the keys that it asks about.
pub(super) type Lookup<'a, K, V> = (Vec<K>, BoxFuture<'a, Found<K, V>>);

pub(super) struct Cache<K, V> {
    /// `None` is the answer that there is no such thing.
    known: BTreeMap<K, Option<V>>,
    failed_reads: u32,
}

/// What a refresh could not get.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Gaps {
    pub denied: bool,
    pub failing: bool,
    /// Whether the service gave no answer at all.
    pub is_unreachable: bool,
}

impl<K, V> Default for Cache<K, V> {
    fn default() -> Self {
        Self { known: BTreeMap::new(), failed_reads: 0 }
    }
}

impl<K: Clone + Ord, V: Clone> Cache<K, V> {
    /// Forgets what is no longer wanted. Gives the keys whose answers are absent, or do not `last`.
    pub(super) fn stale(&mut self, wanted: BTreeSet<K>, lasts: impl Fn(&K, Option<&V>) -> bool) -> Vec<K> {
        self.known.retain(|key, _| wanted.contains(key));
        wanted.into_iter().filter(|key| !self.known.get(key).is_some_and(|value| lasts(key, value.as_ref()))).collect()
    }

    pub(super) fn insert(&mut self, key: K, value: V) {
        self.known.insert(key, Some(value));
    }

    pub(super) fn values(&self) -> BTreeMap<K, V> {
        self.known.iter().filter_map(|(key, value)| Some((key.clone(), value.clone()?))).collect()
    }

    /// Makes the calls. Where one fails, the last answer stands; where there is none, the read fails or has a gap.
    pub(super) async fn refresh(&mut self, call: Call, lookups: Vec<Lookup<'_, K, V>>) -> Result<Gaps, Failure> {
        let (keys, calls): (Vec<_>, Vec<_>) = lookups.into_iter().unzip();
        let mut answers = futures::stream::iter(calls).buffered(AT_ONCE);
        let mut gaps = Gaps::default();
        let mut unreachable = None::<Failure>;
        let mut unanswered = None;
        for keys in keys {
            // Each further call to a service that does not answer would wait out its own time-out.
            let answer = match &unreachable {
                Some(failure) => Err(failure.clone()),
                None => answers.next().await.unwrap_or(Ok(BTreeMap::new())),
            };
            match answer {
                Ok(mut found) => self.known.extend(keys.into_iter().map(|key| (key.clone(), found.remove(&key)))),
                Err(failure) if failure.is_denied() => {
                    gaps.denied = true;
                    self.known.retain(|key, _| !keys.contains(key));
                }
                Err(failure) => {
                    if unreachable.is_none() {
                        tracing::warn!("{}", nodecast_core::printable(&failure.message));
                        unreachable = failure.is_unanswered().then(|| failure.clone());
                    }
                    if keys.iter().any(|key| !self.known.contains_key(key)) {
                        unanswered = Some(failure);
                    }
                }
            }
        }
        gaps.is_unreachable = unreachable.is_some();
        let Some(failure) = unanswered else {
            self.failed_reads = 0;
            return Ok(gaps);
        };
        let is_worth_waiting_for = match (failure.kind, call) {
            (ProviderErrorKind::Throttled, _) => true,
            // Many private networks have no route to EKS, and never will.
            (_, Call::NodeGroups) if gaps.is_unreachable => false,
            (ProviderErrorKind::Uncertain, Call::Templates | Call::Configurations | Call::NodeGroups) => {
                self.failed_reads = self.failed_reads.saturating_add(1);
                self.failed_reads <= PATIENCE
            }
            _ => false,
        };
        if is_worth_waiting_for { Err(failure) } else { Ok(Gaps { failing: true, ..gaps }) }
    }
}
