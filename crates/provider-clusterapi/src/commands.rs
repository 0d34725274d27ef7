//! Fixes as `kubectl` commands, to be run against the management cluster.

use nodecast_core::{Change, Evidence, Fix, Group, Source, Taint, format_amount};

use crate::annotations::Setting;
use crate::names::{CPU, DEFAULT_API_GROUP, DISK, Id, MEMORY, PODS};
use crate::objects::Labels;

fn kubectl(verb: &str, id: &Id, api_group: &str, rest: impl IntoIterator<Item = String>) -> Fix {
    let object = format!("{}/{}", id.kind.resource(api_group), id.name);
    let words = ["kubectl".to_owned(), verb.to_owned(), object, format!("--namespace={}", id.namespace)];
    Fix::command(words.into_iter().chain(rest))
}

/// Each change is `KEY=VALUE`, or `KEY-` to take the annotation off.
pub(crate) fn annotate(id: &Id, api_group: &str, changes: impl IntoIterator<Item = String>) -> Fix {
    kubectl("annotate", id, api_group, std::iter::once("--overwrite".to_owned()).chain(changes))
}

/// Words a change to a group as a `kubectl` command. It is a [`FixWording`](nodecast_core::FixWording).
pub fn fix_wording(group: &Group, change: &Change) -> Option<Fix> {
    fix_for_all(group, std::slice::from_ref(change))
}

/// One command for several changes. Labels share an annotation, so a second command would undo the first.
pub(crate) fn fix_for_all(group: &Group, changes: &[Change]) -> Option<Fix> {
    let id = Id::of_group(&group.name)?;
    let api_group = group.declared_at.as_deref().unwrap_or(DEFAULT_API_GROUP);
    let before = group.evidence.iter().find(|evidence| evidence.source == Source::Tag).cloned().unwrap_or_default();
    let Evidence { mut labels, mut taints, .. } = before.clone();
    let mut settings = Vec::new();
    for change in changes {
        match change {
            Change::SetDesired(size) => return Some(kubectl("scale", &id, api_group, [format!("--replicas={size}")])),
            Change::SetMinimum(size) => settings.push((Setting::MinSize, size.to_string())),
            Change::SetMaximum(size) => settings.push((Setting::MaxSize, size.to_string())),
            Change::DeclareLabel(key, value) => drop(labels.insert(key.clone(), value.clone())),
            Change::DeclareTaint(taint) => {
                taints.retain(|known| (&known.key, known.effect) != (&taint.key, taint.effect));
                taints.push(taint.clone());
            }
            Change::DeclareResource(name, amount) => settings.extend(resource_settings(group, name, *amount)?),
            _ => return None,
        }
    }
    if labels != before.labels {
        settings.push((Setting::Labels, label_list(&labels)));
    }
    if taints != before.taints {
        settings.push((Setting::Taints, taints.iter().map(Taint::to_string).collect::<Vec<_>>().join(",")));
    }
    if settings.is_empty() {
        return None;
    }
    let assignments = settings.into_iter().map(|(setting, value)| format!("{}={value}", setting.key(api_group)));
    Some(annotate(&id, api_group, assignments))
}

/// `None` if no annotation is free to hold the resource.
fn resource_settings(group: &Group, name: &str, amount: i64) -> Option<Vec<(Setting, String)>> {
    let quantity = format_amount(name, amount);
    let mut accelerators = group.machines.iter().flat_map(|machine| &machine.accelerators);
    Some(match name {
        CPU => vec![(Setting::Cpu, quantity)],
        MEMORY => vec![(Setting::Memory, quantity)],
        DISK => vec![(Setting::Disk, quantity)],
        PODS => vec![(Setting::MaxPods, amount.to_string())],
        _ if name.contains('/') && accelerators.all(|declared| declared == name) => {
            vec![(Setting::GpuType, name.to_owned()), (Setting::GpuCount, amount.to_string())]
        }
        _ => return None,
    })
}

fn label_list(labels: &Labels) -> String {
    labels.iter().map(|(key, value)| format!("{key}={value}")).collect::<Vec<_>>().join(",")
}
