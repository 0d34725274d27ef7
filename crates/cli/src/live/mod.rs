//! The commands that reach a cluster or a cloud: wiring from flags to the controller and the provider.

mod logs;
mod read;
mod run;

use nodecast_controller::{Config, Connection, Error};
use nodecast_core::Memory;

pub(crate) use self::read::{load, snapshot};
pub(crate) use self::run::run;
use crate::failure::Failure;
use crate::flags::Settings;

pub(crate) fn read_memory(settings: &Settings) -> Result<Memory, Failure> {
    block_on(async { Ok(connect(settings).await?.stored(&config(settings)).await?.0) })
}

pub(crate) fn forget(settings: &Settings, group: &str) -> Result<(), Failure> {
    block_on(async { Ok(connect(settings).await?.forget(&config(settings), group).await?) })
}

pub(crate) fn explain_remote(url: &str, pods: &[String], node: Option<&str>) -> Result<serde_json::Value, Failure> {
    block_on(async { Ok(nodecast_controller::ask_to_explain(url, pods, node).await?) })
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        if matches!(error, Error::Invalid(_)) { Self::input(error) } else { Self::unreachable(error) }
    }
}

/// The work runs on this thread. One more serves connections, so that a long plan stalls no probe.
fn block_on<T>(work: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build();
    let runtime = runtime.map_err(|error| Failure::unreachable(format!("cannot start a thread: {error}")))?;
    let outcome = runtime.block_on(work);
    // A name lookup that hangs must not hold up the exit.
    runtime.shutdown_background();
    outcome
}

async fn connect(settings: &Settings) -> Result<Connection, Failure> {
    Ok(Connection::open(settings.kubeconfig.as_deref(), settings.kubernetes.as_deref()).await?)
}

fn config(settings: &Settings) -> Config {
    Config::default()
        .namespace(settings.namespace.clone())
        .scan_interval(settings.scan_interval)
        .frequent_loops(settings.frequent_loops_enabled)
        .write_status(settings.write_status_configmap)
        .status_name(settings.status_config_map_name.clone())
        .per_group_metrics(settings.emit_per_nodegroup_metrics)
        .record_duplicated_events(settings.record_duplicated_events)
        .explain_remote_peers(settings.explain_remote_peers)
        .max_inactivity(settings.max_inactivity)
        .max_failing_time(settings.max_failing_time)
        .max_startup_time(settings.max_startup_time)
        .leader_elect(settings.leader_elect)
        .lease_name(settings.leader_elect_resource_name.clone())
        .lease_duration(settings.leader_elect_lease_duration)
        .renew_deadline(settings.leader_elect_renew_deadline)
        .retry_period(settings.leader_elect_retry_period)
        .max_bulk_soft_taint(settings.max_bulk_soft_taint_count)
        .cordon(settings.cordon_node_before_terminating)
        .delay_after_taint(settings.node_delete_delay_after_taint)
        .max_graceful_termination(settings.max_graceful_termination)
        .drain_priorities(settings.drain_priority_config.clone())
        .max_pod_eviction_time(settings.max_pod_eviction_time)
        .deletion_delay_timeout(settings.node_deletion_delay_timeout)
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    fn config_from(flags: &[&str]) -> Config {
        let (flags, _) = crate::flags::split(flags.iter().map(std::ffi::OsString::from)).unwrap();
        config(&Settings::new(&flags).unwrap())
    }

    /// The controller's own tests show what each setting then does.
    #[test]
    fn each_flag_reaches_its_own_setting() {
        let plain = Config::default;
        let seconds = Duration::from_secs;
        assert_eq!(config_from(&[]), plain());
        for (flag, expected) in [
            ("--namespace=ops", plain().namespace("ops".into())),
            ("--scan-interval=3s", plain().scan_interval(seconds(3))),
            ("--frequent-loops-enabled=false", plain().frequent_loops(false)),
            ("--write-status-configmap=false", plain().write_status(false)),
            ("--status-config-map-name=state", plain().status_name("state".into())),
            ("--emit-per-nodegroup-metrics", plain().per_group_metrics(true)),
            ("--record-duplicated-events", plain().record_duplicated_events(true)),
            ("--explain-remote-peers", plain().explain_remote_peers(true)),
            ("--max-inactivity=3s", plain().max_inactivity(seconds(3))),
            ("--max-failing-time=3s", plain().max_failing_time(seconds(3))),
            ("--max-startup-time=3s", plain().max_startup_time(seconds(3))),
            ("--leader-elect=false", plain().leader_elect(false)),
            ("--leader-elect-resource-name=lock", plain().lease_name("lock".into())),
            ("--leader-elect-lease-duration=30s", plain().lease_duration(seconds(30))),
            ("--leader-elect-renew-deadline=3s", plain().renew_deadline(seconds(3))),
            ("--leader-elect-retry-period=3s", plain().retry_period(seconds(3))),
            ("--max-bulk-soft-taint-count=3", plain().max_bulk_soft_taint(3)),
            ("--cordon-node-before-terminating=false", plain().cordon(false)),
            ("--node-delete-delay-after-taint=3s", plain().delay_after_taint(seconds(3))),
            ("--max-graceful-termination-sec=3", plain().max_graceful_termination(seconds(3))),
            ("--drain-priority-config=7:3", plain().drain_priorities(vec![(7, seconds(3))])),
            ("--max-pod-eviction-time=3s", plain().max_pod_eviction_time(seconds(3))),
            ("--node-deletion-delay-timeout=3s", plain().deletion_delay_timeout(seconds(3))),
        ] {
            assert_eq!(config_from(&[flag]), expected, "{flag}");
        }
    }
}
