//! The core's `World`, with groups that are described as AWS describes them.

use std::error::Error;
use std::ops::{Deref, DerefMut};
use std::time::Duration;

use nodecast_aws::{Documents, Selection};
use nodecast_core::{Inventory, Planner, Template};

use super::group::Asg;
use super::objects::{csi_node, volume_driver};

pub(crate) type Fallible<T = ()> = Result<T, Box<dyn Error>>;

pub(crate) struct World {
    world: nodecast_core::World,
    groups: Vec<Asg>,
}

impl World {
    /// These groups, with the EBS driver installed, and their first nodes seen.
    pub(crate) fn new(groups: Vec<Asg>) -> Fallible<Self> {
        let described = describe(&groups)?;
        let true_node = |name: &str| groups.iter().find(|group| group.name == name).map(Asg::true_node);
        let with_nodes =
            described.groups.into_iter().filter_map(|group| true_node(&group.name).map(|node| (group, node)));
        let mut world = nodecast_core::World::new(with_nodes);
        world.findings = described.findings;
        world.conventions = described.conventions;
        world.planner = Planner::default().with_fix_wording(nodecast_aws::fix_wording);
        world.objects.push(volume_driver());
        world.with_each_node = |node| vec![csi_node(node)];
        world.plan()?;
        Ok(Self { world, groups })
    }

    pub(crate) fn template(&self, group: &str) -> Fallible<Template> {
        Ok(self.world.template(group)?.ok_or_else(|| format!("{group} has no template"))?)
    }

    /// Changes a group's settings, as an operator would in AWS.
    pub(crate) fn edit(&mut self, name: &str, edit: impl FnOnce(&mut Asg)) -> Fallible {
        let asg = self.groups.iter_mut().find(|group| group.name == name);
        let asg = asg.ok_or_else(|| format!("no group is named {name}"))?;
        edit(asg);
        let node = asg.true_node();
        let described = describe(&self.groups)?;
        self.findings = described.findings;
        for mut fresh in described.groups.into_iter().filter(|group| group.name == name) {
            self.cloud.edit_group(name, |group, true_node| {
                fresh.desired = group.desired;
                fresh.instances = std::mem::take(&mut group.instances);
                *group = fresh;
                *true_node = node.clone();
            });
        }
        Ok(())
    }

    /// Ends all of a group's instances.
    pub(crate) fn empty(&mut self, name: &str) -> Fallible {
        self.cloud.edit_group(name, |group, _| group.desired = 0);
        self.wait(Duration::from_secs(60));
        self.plan()?;
        Ok(())
    }
}

impl Deref for World {
    type Target = nodecast_core::World;

    fn deref(&self) -> &Self::Target {
        &self.world
    }
}

impl DerefMut for World {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.world
    }
}

fn describe(groups: &[Asg]) -> Fallible<Inventory> {
    let mut documents = Documents::default();
    for document in groups.iter().flat_map(Asg::documents) {
        documents.add(&document)?;
    }
    Ok(documents.inventory(&Selection::default()))
}
