//! Finds out whether a terminate call that got no clear answer took effect.
//!
//! The instance counts as running only if a read of the groups that began well after the call still shows it so.
//! Until then its node keeps its taint, because a pod that landed there could be lost.

use std::time::Duration;

use nodecast_core::InstanceState;
use tokio::time::Instant;

use crate::signals::Signals;
use crate::store::{Groups, Store};

/// How long a terminate call may take to show in the cloud's lists, if it arrived at all.
const SETTLE: Duration = Duration::from_secs(60);
/// The same when the group is no longer listed, so that only the node's going can tell.
const SETTLE_UNLISTED: Duration = Duration::from_secs(10 * 60);

/// What one read of the groups says of the instance.
#[derive(Debug, PartialEq, Eq)]
enum Evidence {
    Ending,
    /// It runs on, if that is still so this long after the call.
    RunningIfStillSoAfter(Duration),
}

/// Waits until the cloud's lists can tell. `group` is the instance's, if that is known.
pub(super) async fn is_ending(store: &Store, signals: &Signals, node: &str, group: Option<&str>) -> bool {
    let began = Instant::now();
    loop {
        let Some(node) = store.node(node) else { return true };
        let groups = store.groups();
        let settle = match evidence(&groups, &node.provider_id, group) {
            Evidence::Ending => return true,
            Evidence::RunningIfStillSoAfter(settle) => settle,
        };
        let last_read = groups.read_began();
        if last_read.is_some_and(|read| read >= began + settle) {
            return false;
        }
        signals.refresh().soon();
        store.wait_until(SETTLE, || store.groups().read_began() > last_read).await;
    }
}

fn evidence(groups: &Groups, provider_id: &str, group: Option<&str>) -> Evidence {
    let listed_group = group.and_then(|name| groups.get(name));
    let instance = match listed_group {
        Some(group) => group.instances.iter().find(|instance| instance.is_named_by(provider_id)),
        None => groups.instance(provider_id).map(|(_, instance)| instance),
    };
    match instance {
        Some(instance) if instance.state == InstanceState::Leaving => Evidence::Ending,
        Some(_) => Evidence::RunningIfStillSoAfter(SETTLE),
        None if listed_group.is_some() => Evidence::Ending,
        // A group that has lost its discovery tag takes its running instances out of the list with it.
        None => Evidence::RunningIfStillSoAfter(SETTLE_UNLISTED),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{group, groups};

    #[test]
    fn an_instance_that_is_not_listed_has_ended_only_if_its_group_is() {
        let groups = groups([group("web", &[("i-1", InstanceState::Active), ("i-2", InstanceState::Leaving)])]);
        let of = |provider_id, group| evidence(&groups, provider_id, group);
        assert_eq!(of("test:///i-1", Some("web")), Evidence::RunningIfStillSoAfter(SETTLE));
        assert_eq!(of("test:///i-2", Some("web")), Evidence::Ending);
        assert_eq!(of("test:///i-2", None), Evidence::Ending);
        assert_eq!(of("test:///i-3", Some("web")), Evidence::Ending);
        assert_eq!(of("test:///i-3", Some("untagged")), Evidence::RunningIfStillSoAfter(SETTLE_UNLISTED));
        assert_eq!(of("test:///i-3", None), Evidence::RunningIfStillSoAfter(SETTLE_UNLISTED));
    }
}
