//! Labels that a pod selects and no group has, and that are a slip of the keys away from one that a group does have.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;

use crate::state::ClusterState;
use crate::well_known::is_kubernetes_label;

pub(super) type Label<'s> = (&'s str, &'s str);

pub(super) struct Spelling<'s> {
    /// The values that the groups' templates have for each key.
    values: BTreeMap<&'s str, BTreeSet<&'s str>>,
    known: HashMap<Label<'s>, Option<Label<'s>>>,
}

impl<'s> Spelling<'s> {
    pub(super) fn new(state: &'s ClusterState<'s>) -> Self {
        let mut values = BTreeMap::<_, BTreeSet<_>>::new();
        for (key, label) in state.groups.iter().flat_map(|group| &group.templates).flat_map(|it| it.labels()) {
            values.entry(key.as_str()).or_default().insert(label.value.as_str());
        }
        Self { values, known: HashMap::default() }
    }

    /// The label that was probably meant.
    pub(super) fn meant(&mut self, (key, value): Label<'s>) -> Option<Label<'s>> {
        *self.known.entry((key, value)).or_insert_with(|| match self.values.get_key_value(key) {
            Some((_, values)) if values.contains(value) => None,
            // `arm64` is no slip for `amd64`, nor one zone for another.
            Some((key, _)) if is_kubernetes_label(key) => None,
            Some((key, values)) => values.iter().find(|known| is_slip(value, known)).map(|known| (*key, *known)),
            None => {
                let mut similar = self.values.iter().filter(|(known, _)| is_slip(key, known));
                similar.find_map(|(known, values)| Some((*known, *values.get(value)?)))
            }
        })
    }
}

/// Names that differ in their numbers, such as `pool1` and `pool2`, are different names.
fn is_slip(typed: &str, known: &str) -> bool {
    let digits = |text: &str| text.matches(char::is_numeric).collect::<String>();
    let most_edits = (typed.len() / 4).min(2);
    typed.len().abs_diff(known.len()) <= most_edits
        && digits(typed) == digits(known)
        && strsim::osa_distance(&typed.to_lowercase(), &known.to_lowercase()) <= most_edits
}
