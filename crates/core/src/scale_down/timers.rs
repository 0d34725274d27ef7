//! When an unneeded node falls due, and whether its removal may start.

use std::time::Duration;

use crate::memory::records::GroupMemory;
use crate::plan::{GrowthCause, ScaleDown, ScaleUp};
use crate::survey::{Going, Member, Phase, Survey};
use crate::time::Time;
use crate::well_known::DELETION_CANDIDATE;

/// After so long without a plan, nobody knows whether a node was needed meanwhile.
const LONGEST_GAP: Duration = Duration::from_secs(30 * 60);

pub(super) struct Timers<'s> {
    survey: &'s Survey<'s>,
    /// For each group, when its pause ends.
    pauses: Vec<Option<Time>>,
    is_continuous: bool,
}

impl<'s> Timers<'s> {
    pub(super) fn new(survey: &'s Survey<'s>, growth: &[ScaleUp]) -> Self {
        let (options, now) = (survey.setting.options, survey.setting.now);
        let pause = |memory: &GroupMemory, grows: bool| {
            let ordered = memory.order.as_ref().filter(|order| order.to > order.from).map(|order| order.at);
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
        Self { survey, pauses, is_continuous: survey.last_planned.is_some_and(|last| now.since(last) <= LONGEST_GAP) }
    }

    pub(super) fn any_pause_holds(&self) -> bool {
        self.survey.setting.options.scale_down_paused
            || self.pauses.iter().any(|end| *end > Some(self.survey.setting.now))
    }

    /// Since when a node that is unneeded now has been so.
    pub(super) fn since(&self, member: &Member<'_>) -> Time {
        let (options, now) = (self.survey.setting.options, self.survey.setting.now);
        let restored = if self.is_continuous {
            member
                .group()
                .and_then(|group| self.survey.fleets[group].memory.unneeded.get(member.name.as_str()).copied())
        } else {
            let tainted = member
                .node
                .face
                .taint(DELETION_CANDIDATE)
                .and_then(|taint| Time::from_unix_seconds(taint.value.parse().ok()?));
            tainted.filter(|at| now.since(*at) < options.deletion_candidate_ttl)
        };
        restored.map_or(now, |since| since.min(now))
    }

    pub(super) fn due_at(&self, member: &Member<'_>, group: usize) -> Option<Time> {
        let (options, own) = (self.survey.setting.options, &self.survey.fleets[group].group.overrides);
        let wait = match member.phase {
            Phase::Unready => own.unready_time.unwrap_or(options.unready_time),
            _ => own.unneeded_time.unwrap_or(options.unneeded_time),
        };
        Some(self.since(member) + wait).max(self.pauses[group]).filter(|_| !options.scale_down_paused)
    }

    /// Starts those that are due, in order, as far as the limits on removals at once allow.
    pub(super) fn start(&self, steps: &mut [ScaleDown]) {
        let options = self.survey.setting.options;
        let remembered = self.survey.fleets.iter().flat_map(|fleet| fleet.memory.removals.values().copied());
        let is_remembered = |member: &Member<'_>| {
            member
                .group()
                .is_none_or(|group| self.survey.fleets[group].memory.removals.contains_key(member.name.as_str()))
        };
        let tainted =
            self.survey.members.iter().filter(|member| {
                member.going == Some(Going::Draining) && !member.node.deleting && !is_remembered(member)
            });
        let (mut removals, mut drains) = (0, 0);
        for is_drain in remembered.chain(tainted.map(Member::has_workloads)) {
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
