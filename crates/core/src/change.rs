//! The changes to a group that the planner recommends. Each cloud words them as its own commands.

use crate::finding::Fix;
use crate::inventory::Group;
use crate::node_spec::Taint;
use crate::quantity::format_amount;

/// A change to a group that the planner recommends, and that a provider words as a command.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Change {
    /// Declare that the group's nodes have the label with this key and value.
    DeclareLabel(String, String),
    /// Declare that the group's nodes have this taint.
    DeclareTaint(Taint),
    /// Declare that the group's nodes have this amount of the named resource.
    DeclareResource(String, i64),
    /// Set the group's maximum size.
    SetMaximum(u32),
    /// Set the group's minimum size.
    SetMinimum(u32),
    /// Set the group's desired size.
    SetDesired(u32),
}

/// Words a change to a group as a command of one cloud. `None` leaves it as a plain instruction.
pub type FixWording = fn(&Group, &Change) -> Option<Fix>;

impl Change {
    pub(crate) fn worded(&self, group: &Group, wording: FixWording) -> Fix {
        wording(group, self).unwrap_or_else(|| {
            let group = &group.name;
            Fix::advice(match self {
                Self::DeclareLabel(key, value) => format!("declare the label {key}={value} on {group}"),
                Self::DeclareTaint(taint) => format!("declare the taint {taint} on {group}"),
                Self::DeclareResource(name, amount) => {
                    format!("declare {} of {name} on {group}", format_amount(name, *amount))
                }
                Self::SetMaximum(size) => format!("raise the maximum size of {group} to {size}"),
                Self::SetMinimum(size) => format!("lower the minimum size of {group} to {size}"),
                Self::SetDesired(size) => format!("set the desired size of {group} to {size}"),
            })
        })
    }
}
