//! `nodecast demo`: the real planner on a made-up cluster with five faults.
//!
//! The narration says only what is done to the cluster. Every result comes from the planner.

mod group;
mod objects;
mod world;

use nodecast_core::{Options, describe_amount};
use serde_json::json;

use self::group::{Asg, LABEL_TAG, pair};
use self::objects::{pod, with_volume};
use self::world::{Fallible, World};
use crate::commands::plan::write_growth;
use crate::commands::refusals::write_nearest;
use crate::failure::Failure;
use crate::output::words::{counted, folded, listed, pods_like};
use crate::output::{Page, Table, Tone};

pub(crate) fn run() -> Result<(), Failure> {
    play().map_err(|error| Failure::input(format!("the demo stopped: {error}")))?.print()
}

fn groups() -> Vec<Asg> {
    let team = |name| pair("team", name);
    let mut groups = vec![
        Asg { user_data_labels: team("batch"), ..Asg::new("batch", 'a') },
        Asg {
            tags: pair("k8s.io/cluster-autoscaler/node_template/label/team", "reports"),
            image_labels: team("reports"),
            ..Asg::new("reports", 'a')
        },
        Asg { size: 1, image_labels: team("ml"), ..Asg::new("ml", 'b') },
    ];
    for zone in ['a', 'b', 'c'] {
        let zonal = |name: &str| Asg::new(&format!("{name}-1{zone}"), zone);
        groups.push(Asg { size: 1, managed_labels: Some(team("web")), ..zonal("web") });
        groups.push(Asg { size: (zone == 'a').into(), user_data_labels: team("api"), ..zonal("api") });
        groups.push(Asg { managed_labels: Some(team("db")), ..zonal("db") });
    }
    groups
}

fn play() -> Fallible<Page> {
    let mut demo = Demo { world: World::new(groups())?, page: Page::default() };
    demo.page.line(0, format!("The real planner, on a made-up cluster of {} in memory. It has five faults that stop or skew the Cluster Autoscaler.", counted(groups().len(), "AWS group")));
    demo.empty_groups()?;
    demo.new_tag()?;
    demo.zonal_twins()?;
    demo.fair_waste()?;
    demo.zonal_volume()?;
    let Demo { world, mut page } = demo;
    let bound = world.pods().filter(|(_, node)| node.is_some()).count();
    let all = world.pods().count();
    page.heading(format!("{bound} of {} have a node.", counted(all, "pod")));
    page.line(0, "Next: \"nodecast plan -f DIR\" on your own kubectl and aws output, or \"nodecast --help\".");
    Ok(page)
}

struct Demo {
    world: World,
    page: Page,
}

impl Demo {
    fn empty_groups(&mut self) -> Fallible {
        self.page.heading("1. A group at zero never grows for a pod with a nodeSelector");
        self.page.note(2, "batch and reports are empty, and a pod selects the team label of each.");
        self.world.objects.extend(["batch", "reports"].map(|team| pod(team, 0, &json!({"team": team}))));
        self.show_label("batch", "team")?;
        let plan = self.step()?;
        for finding in plan.findings().iter().filter(|finding| finding.code == "tag-misspelt") {
            let (Some(group), Some(tag)) = (&finding.group, finding.fix.as_ref().and_then(|fix| fix.tag.as_ref()))
            else {
                continue;
            };
            self.page.note(2, "That fix is applied.");
            self.world.edit(group, |group| group.tags = pair(&tag.key, &tag.value))?;
        }
        self.step().map(drop)
    }

    fn new_tag(&mut self) -> Fallible {
        self.page.heading("2. A tag added to an empty group has no effect");
        self.world.empty("ml")?;
        let stored = self.world.restart()?;
        self.page
            .note(2, format!("ml loses its last node, and nodecast restarts from {stored} bytes of stored memory."));
        self.show_label("ml", "team")?;
        self.page.note(2, "A pod selects team=ml and disk=fast.");
        self.world.objects.push(pod("train", 0, &json!({"team": "ml", "disk": "fast"})));
        self.step()?;
        self.page.note(2, "The group's image now sets disk=fast, and a tag is added to say so.");
        self.world.edit("ml", |group| {
            group.image_labels.extend(pair("disk", "fast"));
            group.tags = pair(format!("{LABEL_TAG}disk"), "fast");
        })?;
        self.show_label("ml", "disk")?;
        self.step().map(drop)
    }

    fn zonal_twins(&mut self) -> Fallible {
        self.page.heading("3. Groups that differ only by zone are not balanced");
        self.page.note(2, "Three managed node groups have a node each. Balancing is on, and nine pods arrive.");
        let one = self.world.template("web-1a")?;
        let other = self.world.template("web-1b")?;
        let differing = one
            .labels()
            .iter()
            .filter(|(key, label)| other.labels().get(*key).is_none_or(|twin| twin.value != label.value));
        let differing: Vec<&String> = differing.map(|(key, _)| key).collect();
        self.page.item(
            2,
            Tone::Plain,
            "Labels that differ",
            differing.iter().map(|key| key.as_str()).collect::<Vec<_>>().join(", "),
        );
        self.world.options = Options::default().balance_similar_groups(true);
        let verdict = nodecast_core::difference(&one, &other, &self.world.options);
        self.page.item(
            2,
            Tone::Plain,
            "Differences that count",
            verdict.map_or("none".to_owned(), |it| it.to_string()),
        );
        self.world.objects.extend((0..9).map(|index| pod("web", index, &json!({"team": "web"}))));
        self.step().map(drop)
    }

    fn fair_waste(&mut self) -> Fallible {
        self.page.heading("4. least-waste always picks the group that already has nodes");
        self.page.note(2, "Of three m5.large groups, only api-1a has a node. Balancing is off, and two pods arrive.");
        let mut rows = Vec::new();
        for group in ["api-1a", "api-1b", "api-1c"] {
            let template = self.world.template(group)?;
            let memory = template.capacity().get("memory").ok_or("a template has no memory")?;
            let shown = |bytes| describe_amount("memory", bytes);
            rows.push([
                group.to_owned(),
                format!("{} ({})", shown(memory.value), memory.source),
                shown(template.nominal().memory_bytes),
            ]);
        }
        self.page.table(4, &Table::new(["GROUP", "MEMORY TO PACK ON", "MEMORY TO SCORE ON"], rows));
        self.page.gap();
        self.world.options = Options::default();
        self.world.objects.extend((0..2).map(|index| pod("api", index, &json!({"team": "api"}))));
        self.step().map(drop)
    }

    fn zonal_volume(&mut self) -> Fallible {
        self.page.heading("5. A StatefulSet with an EBS volume never wakes its zone's group");
        self.page
            .note(2, "The three db groups have never had a node. Balancing is on, and db-0's volume is in us-east-1b.");
        self.world.options = Options::default().balance_similar_groups(true);
        self.world.objects.extend(with_volume(pod("db", 0, &json!({"team": "db"})), "us-east-1b"));
        self.show_label("db-1b", "topology.ebs.csi.aws.com/zone")?;
        self.step().map(drop)
    }

    fn show_label(&mut self, group: &str, key: &str) -> Fallible {
        let forecast = match self.world.template(group)?.labels().get(key) {
            Some(label) => format!("{key}={} (source: {})", label.value, label.source),
            None => format!("no label {key}"),
        };
        self.page.item(2, Tone::Plain, format!("Forecast for {group}"), forecast);
        Ok(())
    }

    /// One loop, with what it ordered, which pods got a node, and why the others did not.
    fn step(&mut self) -> Fallible<nodecast_core::Plan> {
        let plan = self.world.step()?;
        if !plan.scale_ups().is_empty() {
            write_growth(&mut self.page, 4, &plan);
        }
        let was_pending = |name: &str| plan.pods().iter().any(|pod| pod.pod.strip_prefix("default/") == Some(name));
        let bound = self.world.pods().filter(|(name, node)| node.is_some() && was_pending(name));
        let bound: Vec<&str> = bound.map(|(name, _)| name).collect();
        if !bound.is_empty() {
            self.page.item(2, Tone::Good, "Running a minute later", listed(&bound, 4));
        }
        for alike in folded(plan.pods().iter().filter(|pod| !pod.refusals.is_empty()), |pod| pod.class) {
            self.page.item(2, Tone::Bad, "Still pending", pods_like(&alike[0].pod, alike.len()));
            write_nearest(&mut self.page, 4, &alike[0].refusals);
        }
        Ok(plan)
    }
}
