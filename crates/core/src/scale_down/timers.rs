//! When an unneeded node falls due, and whether its removal may start.

use std::time::Duration;

use crate::memory::records::GroupMemory;
use crate::nodes::{Deletion, NodeState, Phase};
use crate::state::ClusterState;
use crate::step::{GrowthCause, ScaleDown, ScaleUp};
use crate::time::Time;
use crate::well_known::DELETION_CANDIDATE;

/// The longest time between two plans that can be a caller's usual pace.
const SLOWEST_PACE: Duration = Duration::from_secs(30 * 60);

/// How much of the time since the last plan nobody watched: all of it, if it is far longer than plans usually take.
fn gap(interval: Duration, last_interval: Duration, scan_interval: Duration) -> Duration {
    let usual = scan_interval.saturating_mul(3).max(last_interval.saturating_mul(2).min(SLOWEST_PACE));
    if interval > usual { interval } else { Duration::ZERO }
}

pub(super) struct Timers<'s> {
    survey: &'s ClusterState<'s>,
    /// For each group, when its pause ends.
    pauses: Vec<Option<Time>>,
    /// The time since the last plan that does not count as unneeded time. `None` if there was no plan.
    gap: Option<Duration>,
}

impl<'s> Timers<'s> {
    pub(super) fn new(survey: &'s ClusterState<'s>, growth: &[ScaleUp]) -> Self {
        let (options, now) = (survey.input.options, survey.input.now);
        let pause = |memory: &GroupMemory, grows: bool| {
            let ordered = memory.launches.order().filter(|order| order.to > order.from).map(|order| order.at);
            let grown = memory.grown_at.max(ordered).max(grows.then_some(now));
            let causes = [
                (grown, options.delay_after_add),
                (memory.shrunk_at, options.delay_after_delete),
                (memory.removal_failed_at, options.delay_after_failure),
            ];
            causes.into_iter().filter_map(|(at, delay)| Some(at? + delay)).max()
        };
        let grows = |name: &String| {
            growth.binary_search_by(|step| step.group.cmp(name)).is_ok_and(|at| growth[at].cause != GrowthCause::Retry)
        };
        let mut pauses: Vec<_> =
            survey.fleets.iter().map(|fleet| pause(&fleet.memory, grows(&fleet.group.name))).collect();
        if !options.delay_per_group {
            let longest = pauses.iter().copied().max().flatten();
            pauses.fill(longest);
        }
        let gap = survey.last_planned.map(|last| gap(now.since(last), survey.last_interval, options.scan_interval));
        Self { survey, pauses, gap }
    }

    pub(super) fn any_pause_holds(&self) -> bool {
        self.survey.input.options.scale_down_paused || self.pauses.iter().any(|end| *end > Some(self.survey.input.now))
    }

    /// Since when a node that is unneeded now has been so.
    pub(super) fn since(&self, member: &NodeState<'_>) -> Time {
        let (options, now) = (self.survey.input.options, self.survey.input.now);
        let stored = self.memory_of(member).and_then(|memory| memory.unneeded.get(member.name.as_str()));
        let since = match (stored, self.gap) {
            (Some(since), Some(gap)) => Some(*since + gap),
            // The last plan found the node needed, whatever its taint says.
            (None, Some(Duration::ZERO)) => None,
            _ => {
                let taint = member.node.attributes.taint(DELETION_CANDIDATE);
                let tainted = taint.and_then(|taint| Time::from_unix_seconds(taint.value.parse().ok()?));
                tainted.filter(|at| now.since(*at) < options.deletion_candidate_ttl)
            }
        };
        since.map_or(now, |since| since.min(now))
    }

    fn memory_of(&self, member: &NodeState<'_>) -> Option<&GroupMemory> {
        member.group().map(|group| &self.survey.fleets[group].memory)
    }

    pub(super) fn has_failed_before(&self, member: &NodeState<'_>) -> bool {
        self.memory_of(member).is_some_and(|memory| memory.failed_removals.contains_key(member.name.as_str()))
    }

    pub(super) fn due_at(&self, member: &NodeState<'_>, group: usize) -> Option<Time> {
        let (options, own) = (self.survey.input.options, &self.survey.fleets[group].group.overrides);
        let wait = match member.phase {
            Phase::Unready => own.unready_time.unwrap_or(options.unready_time),
            _ => own.unneeded_time.unwrap_or(options.unneeded_time),
        };
        Some(self.since(member) + wait).max(self.pauses[group]).filter(|_| !options.scale_down_paused)
    }

    /// Starts those that are due, in order, as far as the limits on removals at once allow.
    pub(super) fn start(&self, steps: &mut [ScaleDown]) {
        let options = self.survey.input.options;
        let remembered = self.survey.fleets.iter().flat_map(|fleet| fleet.memory.removals.values().copied());
        let is_remembered =
            |member| self.memory_of(member).is_none_or(|memory| memory.removals.contains_key(member.name.as_str()));
        // A failed removal whose taint cannot be lifted is not going on, and must not take another's turn.
        let tainted = self.survey.members.iter().filter(|member| {
            member.deletion == Some(Deletion::Draining)
                && !member.node.deleting
                && !is_remembered(member)
                && !self.has_failed_before(member)
        });
        let (mut removals, mut drains) = (0, 0);
        for is_drain in remembered.chain(tainted.map(NodeState::has_workloads)) {
            (removals, drains) = (removals + 1, drains + u32::from(is_drain));
        }
        for step in steps.iter_mut().filter(|step| step.due) {
            let is_drain = step.evictions.iter().any(|eviction| !eviction.daemon);
            step.start =
                removals < options.max_scale_down_parallelism && (!is_drain || drains < options.max_drain_parallelism);
            (removals, drains) = (removals + u32::from(step.start), drains + u32::from(step.start && is_drain));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_gap_is_a_wait_far_longer_than_the_scan_interval_and_the_last_wait() {
        let gap =
            |interval, last| gap(Duration::from_secs(interval), Duration::from_secs(last), Duration::from_secs(10));
        assert_eq!([gap(30, 1), gap(300, 300)], [Duration::ZERO; 2]);
        assert_eq!([gap(31, 10), gap(3600, 3600)].map(|gap| gap.as_secs()), [31, 3600]);
    }
}
