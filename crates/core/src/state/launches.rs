//! Reconciles a group's inventory with the orders in memory: what is on its way, and what has failed.

use std::time::Duration;

use foldhash::HashSet;

use super::cleanup::LaunchCleanup;
use crate::inventory::{Instance, InstanceState};
use crate::memory::launches::OrderState;
use crate::memory::outstanding::Listing;
use crate::nodes::PlanInput;
use crate::nodes::{NodeState, Phase};
use crate::plan::Notice;
use crate::state::GroupState;
use crate::text::counted;

impl<'c> GroupState<'c> {
    /// Works out the desired size, and which launches have no node yet. Returns the instances among them.
    pub(super) fn reconcile(
        &mut self,
        members: &[NodeState<'c>],
        input: &PlanInput<'_>,
        cleanup: &mut LaunchCleanup,
    ) -> Vec<&'c Instance> {
        let PlanInput { options, now, read, .. } = *input;
        let active: Vec<_> = self.group.instances.iter().filter(|it| it.state == InstanceState::Active).collect();
        let terminating = active.iter().filter(|instance| self.memory.launches.is_terminating(&instance.id)).count();
        self.running = (active.len() - terminating) as u32;

        let reported = self.group.desired.saturating_sub(terminating as u32);
        self.desired = reported;
        self.memory.launches.expire_backoff(options, now);
        if let OrderState::Unread { to, send_again } =
            self.memory.launches.reconcile_order(reported, read, options, now)
        {
            self.desired = to;
            self.retry_from = send_again.then_some(reported);
        }

        let registered: HashSet<_> = self.members(members).filter_map(|member| Some(&*member.managed?.1.id)).collect();
        let mut without_node: Vec<_> = active.into_iter().filter(|it| !registered.contains(&*it.id)).collect();
        without_node.sort_by_key(|instance| &instance.id);
        without_node.dedup_by_key(|instance| &instance.id);
        let launches = &mut self.memory.launches;
        // A termination may turn out not to have happened, so the instance keeps its record until it has gone.
        let is_known = |id: &&str| !launches.is_terminating(id) || launches.outstanding.instance(id).is_some();
        let ids: Vec<&str> = without_node.iter().map(|instance| instance.id.as_str()).filter(is_known).collect();
        let ended: HashSet<String> = launches.terminating().map(str::to_owned).collect();
        let listing = Listing {
            // The size of a group that is left alone may not be in nodes at all.
            missing: if self.group.unsupported.is_some() { 0 } else { self.desired.saturating_sub(self.running) },
            without_node: &ids,
            is_accounted_for: &|id| registered.contains(id) || ended.contains(id),
            is_first: self.memory.listed_at.is_none() && launches.order().is_none(),
        };
        launches.outstanding.reconcile(&listing, now);
        without_node.retain(|instance| !ended.contains(&instance.id));

        if reported == self.desired {
            self.heed_failure(input, cleanup);
        }
        without_node
    }

    fn heed_failure(&mut self, input: &PlanInput<'_>, cleanup: &mut LaunchCleanup) {
        let failure = self.group.launch_failure.as_ref();
        let zones = &self.group.zones;
        let has_other_zones = zones.len() > 1
            && failure.is_some_and(|failure| zones.iter().any(|zone| !failure.zones.contains(&zone.name)));
        let nodes = self.memory.launches.heed_failure(failure, has_other_zones, input.options, input.now);
        if let Some(failure) = failure.filter(|_| nodes > 0) {
            cleanup.notices.push(Notice::LaunchFailed {
                group: self.group.name.clone(),
                nodes,
                code: failure.code.clone(),
                message: failure.message.clone(),
            });
        }
    }

    /// Ends an order once nothing of it is on its way. Returns any zone that its trial node missed, and that node.
    pub(super) fn close_order(
        &mut self,
        members: &[NodeState<'c>],
        input: &PlanInput<'_>,
        cleanup: &mut LaunchCleanup,
    ) -> Option<(String, String)> {
        if self.upcoming(members) > 0 || self.desired > self.group.desired {
            return None;
        }
        let order = self.memory.launches.close_order().filter(|order| order.to > order.from)?;
        self.memory.grown_at = Some(order.at);
        // Creation times are in whole seconds.
        let is_new = |member: &&NodeState<'_>| member.started.is_some_and(|at| at + Duration::from_secs(1) > order.at);
        let arrived: Vec<_> = self.members(members).filter(is_new).collect();
        let stuck = arrived.iter().filter(|member| member.phase == Phase::Unready).count() as u32;
        if stuck > 0 {
            self.time_out(stuck, "turn ready", input, cleanup);
        } else if !arrived.is_empty() {
            self.memory.launches.succeeded(&order);
        }
        let missed = order.zone.filter(|zone| arrived.iter().all(|member| member.zone != zone))?;
        Some((missed, arrived.first()?.name.to_string()))
    }

    /// Backs the group off, if any nodes did not take this step in time.
    pub(super) fn time_out(&mut self, nodes: u32, step: &str, input: &PlanInput<'_>, cleanup: &mut LaunchCleanup) {
        if nodes == 0 {
            return;
        }
        let message = format!("{} did not {step} in time", counted(nodes, "node"));
        self.memory.launches.back_off("timeout", message, input.options, input.now);
        cleanup.notices.push(Notice::LaunchTimedOut { group: self.group.name.clone(), nodes });
    }
}
