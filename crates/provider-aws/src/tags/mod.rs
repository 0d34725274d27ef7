//! The Cluster Autoscaler's template tags.

mod cluster;
mod discovery;
mod near_miss;
mod values;

use nodecast_core::{Evidence, Field, Finding, Fix, Overrides, Severity, Source, parse_amount};

pub(crate) use self::cluster::clusters;
pub(crate) use self::discovery::misspelt_discovery_tags;
pub(crate) use self::near_miss::template_tag;
pub(crate) use self::values::effect_in_any_spelling;
use crate::commands::Holder;
use crate::labels;
use crate::records::Tags;

pub(crate) const AUTOSCALER: &str = "k8s.io/cluster-autoscaler/";
pub(crate) const ENABLED_TAG: &str = "k8s.io/cluster-autoscaler/enabled";
pub(crate) const TEMPLATE: &str = "k8s.io/cluster-autoscaler/node-template/";

/// What a template tag declares.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Label,
    Taint,
    Resource,
    Option,
}

impl Kind {
    const ALL: [Self; 4] = [Self::Label, Self::Taint, Self::Resource, Self::Option];

    fn segment(self) -> &'static str {
        match self {
            Self::Label => "label",
            Self::Taint => "taint",
            Self::Resource => "resources",
            Self::Option => "autoscaling-options",
        }
    }

    pub(crate) fn key(self, name: &str) -> String {
        format!("{TEMPLATE}{}/{name}", self.segment())
    }

    fn field(self, name: &str) -> Option<Field> {
        match self {
            Self::Label => Some(Field::Label(name.to_owned())),
            Self::Taint => Some(Field::Taint(name.to_owned())),
            Self::Resource => Some(Field::Resource(name.to_owned())),
            Self::Option => None,
        }
    }
}

/// What a group's tags under `k8s.io/cluster-autoscaler/node-template/` declare, and what is wrong with them.
///
/// ```
/// use nodecast_aws::TemplateTags;
///
/// let tags = TemplateTags::parse(
///     "gpu",
///     [
///         ("k8s.io/cluster-autoscaler/node-template/label/team", "ml"),
///         ("k8s.io/cluster-autoscaler/node-template/taints/gpu", "true:NoSchedule"),
///     ],
/// );
/// assert_eq!(tags.evidence.labels["team"], "ml");
/// // "taints" should be "taint", so that tag is reported and not obeyed.
/// assert_eq!(tags.evidence.taints, []);
/// assert_eq!(tags.findings[0].code, "tag-misspelt");
/// ```
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct TemplateTags {
    /// The labels, taints and resources.
    pub evidence: Evidence,
    /// The scale-down options.
    pub overrides: Overrides,
    /// The tags that are misspelt or invalid, each with its fix.
    pub findings: Vec<Finding>,
}

impl TemplateTags {
    /// Reads the keys and values of an Auto Scaling group's tags. The group's name goes into the findings.
    pub fn parse(group: &str, tags: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>) -> Self {
        let tags = tags.into_iter().map(|(key, value)| (key.into(), value.into())).collect();
        let mut parsed = Self::read(&tags, Holder::Group(group, None), &[]);
        for finding in &mut parsed.findings {
            finding.group = Some(group.to_owned());
        }
        parsed
    }

    /// Reads a group's or a node group's tags. `others` is the evidence that could make a bad tag harmless.
    pub(crate) fn read(tags: &Tags, holder: Holder<'_>, others: &[Evidence]) -> Self {
        let mut parsed =
            Self { evidence: Evidence::new(Source::Tag), overrides: Overrides::default(), findings: Vec::new() };
        for (key, value) in tags {
            let Some((kind, name)) = near_miss::template_tag(key) else {
                if key.starts_with(TEMPLATE) {
                    let message = format!("the tag {key} declares no label, taint, resource or known option");
                    parsed.findings.push(Finding::warning("tag-ignored", message).fixed_by(Fix::advice("remove it")));
                }
                continue;
            };
            let right_key = kind.key(name);
            let is_misspelt = right_key != *key;
            let finding = if is_misspelt {
                misspelt(tags, holder, key, &right_key, &repaired(kind, name, value))
            } else {
                parsed.obey(kind, name, value).err().map(|cause| invalid(holder, kind, name, value, &cause))
            };
            let Some(mut finding) = finding else { continue };
            // It is an error only if the template lacks something because of it.
            let is_replaced = is_misspelt && tags.contains_key(&right_key);
            match kind.field(name) {
                Some(field) if !is_replaced && !is_given(others, &field, value) => finding.withholds = Some(field),
                _ => finding.severity = Severity::Warning,
            }
            parsed.findings.push(finding);
        }
        parsed
    }

    fn obey(&mut self, kind: Kind, name: &str, value: &str) -> Result<(), String> {
        if kind != Kind::Option && !labels::is_key(name) {
            return Err(format!("{name:?} is not a name that Kubernetes accepts"));
        }
        match kind {
            Kind::Label => {
                self.evidence.labels.insert(name.to_owned(), values::label(value)?);
            }
            Kind::Taint => self.evidence.taints.push(values::taint(name, value)?),
            Kind::Resource => {
                let amount = parse_amount(name, value).map_err(|_| "it is not a quantity, such as 2 or 100Gi")?;
                self.evidence.resources.insert(name.to_owned(), amount);
            }
            Kind::Option => values::set_option(&mut self.overrides, name, value)?,
        }
        Ok(())
    }
}

/// Whether the template has this label or taint anyway.
fn is_given(evidence: &[Evidence], field: &Field, value: &str) -> bool {
    evidence.iter().any(|evidence| match field {
        Field::Label(key) => evidence.labels.get(key).is_some_and(|given| given == value),
        Field::Taint(key) => evidence.taints.iter().any(|taint| taint.key == *key),
        _ => false,
    })
}

fn repaired(kind: Kind, name: &str, value: &str) -> String {
    values::repair(kind, name, value).unwrap_or_else(|| value.to_owned())
}

/// A near miss is harmless once the right tag stands beside it, with the same value.
fn misspelt(tags: &Tags, holder: Holder<'_>, key: &str, right: &str, value: &str) -> Option<Finding> {
    if tags.get(right).is_some_and(|present| present == value) {
        return None;
    }
    let finding = Finding::error("tag-misspelt", format!("{} {key} is ignored: it should be {right}", noun(holder)));
    Some(finding.fixed_by(match tags.get(right) {
        Some(present) => Fix::advice(format!("remove it, or give its value to the right tag, which holds {present:?}")),
        None => holder.set_tag(right, value),
    }))
}

fn invalid(holder: Holder<'_>, kind: Kind, name: &str, value: &str, cause: &str) -> Finding {
    let key = kind.key(name);
    let fix = match values::repair(kind, name, value) {
        _ if kind != Kind::Option && !labels::is_key(name) => Fix::advice("correct the tag's key, or remove it"),
        Some(value) => holder.set_tag(&key, &value),
        None => Fix::advice(format!("give the tag a value such as {}", values::example(kind, name))),
    };
    Finding::error("tag-invalid", format!("{} {key} holds {value:?}, and is ignored: {cause}", noun(holder)))
        .fixed_by(fix)
}

fn noun(holder: Holder<'_>) -> &'static str {
    match holder {
        Holder::Group(..) | Holder::DeclaredGroup(_) => "the tag",
        Holder::NodeGroup(..) | Holder::DeclaredNodeGroup(_) => "the node group's tag",
    }
}
