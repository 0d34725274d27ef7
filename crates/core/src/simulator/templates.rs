//! Each group's templates as the scheduler sees them, with what came of the group's earlier launches.

use foldhash::HashMap;
use index_vec::{IndexSlice, IndexVec};

use super::empty_nodes;
use crate::cluster::pods::PodId;
use crate::nodes::{GroupId, PlanInput};
use crate::scheduler::{ClassId, Scheduler, ShapeId, Stopped};
use crate::state::{ClusterState, GroupState, ZoneId};
use crate::template::Template;

pub(crate) struct TemplateShapes(IndexVec<GroupId, IndexVec<ZoneId, ShapeId>>);

impl TemplateShapes {
    pub(crate) fn add_to<'s>(scheduler: &mut Scheduler<'s>, state: &'s ClusterState<'s>) -> Self {
        let mut by_group = IndexVec::new();
        for group in &state.groups {
            let stopped = stopped_classes(group, &state.input, scheduler);
            let add = |template: &Template| {
                let mut shape = template.shape(&state.forecaster.daemons);
                if let Some(forecast) = &mut shape.forecast {
                    forecast.empty_nodes = empty_nodes::of(template, group, state);
                    forecast.stopped.clone_from(&stopped);
                }
                scheduler.add_shape(shape)
            };
            by_group.push(group.templates.iter().map(add).collect());
        }
        Self(by_group)
    }

    /// One for each zone. None if the size of the group's nodes is unknown.
    pub(crate) fn of(&self, group: GroupId) -> &IndexSlice<ZoneId, [ShapeId]> {
        &self.0[group]
    }
}

/// The classes for which a group has launched nodes in vain too often.
fn stopped_classes(
    group: &GroupState<'_>,
    input: &PlanInput<'_>,
    scheduler: &mut Scheduler<'_>,
) -> HashMap<ClassId, Stopped> {
    let mut stopped: Vec<(PodId, Stopped)> = Vec::new();
    for (pod, attempt) in &group.attempts {
        if let Some(until) = attempt.stopped_until(input.options.backoff_reset).filter(|until| input.now < *until) {
            stopped.push((*pod, Stopped { orders: attempt.fruitless(), until }));
        }
    }
    // Classes are numbered as they are met, so the order must not be a hash map's.
    stopped.sort_by_key(|(pod, _)| input.pods.get(*pod).sort_key());
    stopped.into_iter().map(|(pod, stopped)| (scheduler.class_of(pod).id, stopped)).collect()
}
