//! `/metrics`, under the Cluster Autoscaler's names and a few of our own.

mod gauges;
mod series;
mod summary;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use nodecast_core::{Group, RemovalCause};
use parking_lot::Mutex;
use prometheus::core::Collector;
use prometheus::proto::LabelPair;
use prometheus::{HistogramVec, IntCounterVec, TextEncoder};

use self::series::Series;
use self::summary::Durations;

const ACCELERATOR: &str = "k8s.amazonaws.com/accelerator";

/// The controller's metrics. Clones share them.
///
/// A controller has its own. Make one beforehand only to add a provider's calls to it.
#[derive(Clone)]
pub struct Metrics {
    /// Locked as a whole, so that a scrape never sees half of a plan's figures.
    inner: Arc<Mutex<Inner>>,
}

struct Inner {
    series: Series,
    durations: Durations,
    requests: Vec<HistogramVec>,
}

/// What `errors_total` counts.
#[derive(Clone, Copy)]
pub(crate) enum Fault {
    Cloud,
    Api,
    Removal,
}

impl Default for Metrics {
    fn default() -> Self {
        // A counter that first appears at 1 shows no increase, so each begins at 0.
        let series = Series::new();
        for kind in ["cloudProviderError", "apiCallError", "internalError", "transientError", "configurationError"] {
            add(&series.errors_total, &[kind], 0);
        }
        for reason in ["cloudProviderError", "apiCallError", "timeout", "placeholder-cannot-be-fulfilled"] {
            add(&series.failed_scale_ups_total, &[reason, "", "", ""], 0);
        }
        for reason in ["empty", "underutilized", "unready"] {
            add(&series.scaled_down_nodes_total, &[reason, "", "", ""], 0);
        }
        for result in ["succeeded", "failed"] {
            add(&series.evicted_pods_total, &[result], 0);
        }
        for direction in ["up", "down"] {
            add(&series.skipped_scale_events_count, &[direction, "CpuResourceLimit"], 0);
            add(&series.skipped_scale_events_count, &[direction, "MemoryResourceLimit"], 0);
        }
        add(&series.scaled_up_nodes_total, &["", "", ""], 0);
        add(&series.old_unregistered_nodes_removed_count, &[], 0);
        gauges::set(&series.leader, &[], false);
        Self { inner: Arc::new(Mutex::new(Inner { series, durations: Durations::default(), requests: Vec::new() })) }
    }
}

impl fmt::Debug for Metrics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Metrics").finish_non_exhaustive()
    }
}

impl Metrics {
    /// Adds the histogram `cluster_autoscaler_<cloud>_request_duration_seconds`, and returns what feeds it: a
    /// function of a call's endpoint, status and duration.
    ///
    /// Call it once for each cloud. A name that cannot be part of a metric's records nothing.
    pub fn request_timer(&self, cloud: &str) -> impl Fn(&str, &str, Duration) + Send + Sync + use<> {
        let histogram = series::request_durations(cloud);
        self.inner.lock().requests.extend(histogram.clone());
        move |endpoint, status, took| {
            if let Some(histogram) = &histogram {
                histogram.with_label_values(&[endpoint, status]).observe(took.as_secs_f64());
            }
        }
    }

    /// Prometheus' text format. In a dry run every series says so, lest it be added to the real autoscaler's.
    pub(crate) fn encode(&self, dry_run: bool) -> String {
        let inner = self.inner.lock();
        let mut families: Vec<_> = inner.series.all().into_iter().flat_map(Collector::collect).collect();
        families.extend(inner.requests.iter().flat_map(Collector::collect));
        families.push(inner.durations.family());
        families.retain(|family| !family.get_metric().is_empty());
        for metric in families.iter_mut().flat_map(|family| family.mut_metric()).filter(|_| dry_run) {
            let labels = [metric.take_label(), vec![label("dry_run", "true")]].concat();
            metric.set_label(labels);
        }
        TextEncoder::new().encode_to_string(&families).unwrap_or_else(|error| format!("# {error}\n"))
    }

    pub(crate) fn timed(&self, function: &'static str, took: Duration) {
        let mut inner = self.inner.lock();
        inner.series.function_duration_seconds.with_label_values(&[function]).observe(took.as_secs_f64());
        inner.durations.observe(function, took.as_secs_f64());
    }

    pub(crate) fn fault(&self, fault: Fault) {
        let kind = match fault {
            Fault::Cloud => "cloudProviderError",
            Fault::Api => "apiCallError",
            Fault::Removal => "transientError",
        };
        add(&self.inner.lock().series.errors_total, &[kind], 1);
    }

    pub(crate) fn scaled_up(&self, nodes: u32, group: Option<&Group>) {
        let (resource, name) = accelerator(group);
        add(&self.inner.lock().series.scaled_up_nodes_total, &[resource, name, ""], nodes);
    }

    pub(crate) fn failed_scale_up(&self, reason: &str, group: Option<&Group>) {
        let (resource, name) = accelerator(group);
        add(&self.inner.lock().series.failed_scale_ups_total, &[reason, resource, name, ""], 1);
    }

    pub(crate) fn scaled_down(&self, cause: RemovalCause, group: Option<&Group>) {
        let (resource, name) = accelerator(group);
        add(&self.inner.lock().series.scaled_down_nodes_total, &[&cause.to_string(), resource, name, ""], 1);
    }

    pub(crate) fn evicted(&self, succeeded: bool) {
        add(&self.inner.lock().series.evicted_pods_total, &[if succeeded { "succeeded" } else { "failed" }], 1);
    }

    pub(crate) fn removed_unregistered(&self) {
        add(&self.inner.lock().series.old_unregistered_nodes_removed_count, &[], 1);
    }

    pub(crate) fn differed(&self, group: &str) {
        add(&self.inner.lock().series.dry_run_differences_total, &[group], 1);
    }
}

fn add(counter: &IntCounterVec, labels: &[&str], count: u32) {
    counter.with_label_values(labels).inc_by(count.into());
}

fn label(name: &str, value: &str) -> LabelPair {
    let mut pair = LabelPair::default();
    pair.set_name(name.to_owned());
    pair.set_value(value.to_owned());
    pair
}

/// The resource and the type of a group's accelerators. Both are empty if it has none.
fn accelerator(group: Option<&Group>) -> (&str, &str) {
    let found = group.and_then(|group| {
        let resource = group.machines.iter().find_map(|machine| machine.accelerators.first())?;
        let name = group.evidence.iter().rev().find_map(|evidence| evidence.labels.get(ACCELERATOR));
        Some((resource.as_str(), name.map_or("generic", String::as_str)))
    });
    found.unwrap_or_default()
}
