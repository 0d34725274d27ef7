//! The quantiles of the loop's durations.
//!
//! The `prometheus` crate can print a summary, but has no type that keeps one, so the samples are kept here.

use std::collections::{BTreeMap, VecDeque};

use prometheus::proto::{Metric, MetricFamily, MetricType, Quantile, Summary};

use super::series::label_pair;

/// Quantiles are of so many of the latest loops: an hour's, at the default scan interval.
const WINDOW: usize = 360;

#[derive(Default)]
pub(super) struct Durations {
    by_function: BTreeMap<&'static str, Samples>,
}

#[derive(Default)]
struct Samples {
    latest: VecDeque<f64>,
    count: u64,
    sum: f64,
}

impl Durations {
    pub(super) fn observe(&mut self, function: &'static str, seconds: f64) {
        let samples = self.by_function.entry(function).or_default();
        if samples.latest.len() == WINDOW {
            samples.latest.pop_front();
        }
        samples.latest.push_back(seconds);
        samples.count += 1;
        samples.sum += seconds;
    }

    pub(super) fn family(&self) -> MetricFamily {
        let mut family = MetricFamily::default();
        family.set_name("cluster_autoscaler_function_duration_quantile_seconds".to_owned());
        family.set_help("How long each part of the loop has lately taken.".to_owned());
        family.set_field_type(MetricType::SUMMARY);
        for (function, samples) in &self.by_function {
            let mut metric = Metric::from_label(vec![label_pair("function", function)]);
            metric.set_summary(samples.summary());
            family.mut_metric().push(metric);
        }
        family
    }
}

impl Samples {
    fn summary(&self) -> Summary {
        let mut sorted = Vec::from(self.latest.clone());
        sorted.sort_by(f64::total_cmp);
        let quantile = |rank: f64| {
            let mut quantile = Quantile::default();
            quantile.set_quantile(rank);
            quantile.set_value(sorted.get((rank * sorted.len() as f64) as usize).copied().unwrap_or(f64::NAN));
            quantile
        };
        let mut summary = Summary::default();
        summary.set_sample_count(self.count);
        summary.set_sample_sum(self.sum);
        summary.set_quantile([0.5, 0.9, 0.99].map(quantile).into());
        summary
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantiles_are_of_the_latest_loops_and_totals_of_all() {
        let mut durations = Durations::default();
        for seconds in [100.0, 1.0] {
            for _ in 0..WINDOW {
                durations.observe("main", seconds);
            }
        }
        let summary = durations.by_function["main"].summary();
        assert_eq!(summary.get_quantile().iter().map(Quantile::value).collect::<Vec<_>>(), [1.0; 3]);
        assert_eq!(summary.sample_count(), 720);
    }
}
