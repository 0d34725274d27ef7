//! Chooses among copies of a record, whatever order they came in.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Debug;

use jiff::Timestamp;

/// Where a document was read.
#[derive(Clone, Debug, Default)]
pub(super) struct Place {
    /// A later layer is a change to the earlier ones.
    pub layer: usize,
    /// Empty if the caller did not say.
    pub file: String,
}

#[derive(Clone, Debug)]
pub(super) struct Copies<K, T>(BTreeMap<K, Chosen<T>>);

#[derive(Clone, Debug)]
struct Chosen<T> {
    layer: usize,
    time: Option<Timestamp>,
    record: T,
    /// The files of the copies that are this new.
    files: BTreeSet<String>,
    /// Whether those copies differ.
    is_ambiguous: bool,
}

impl<K, T> Default for Copies<K, T> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<K: Clone + Ord, T: Clone + Debug + PartialEq> Copies<K, T> {
    /// The later layer wins, and then the newer copy. In a tie the content decides, so that order never matters.
    pub(super) fn add(&mut self, key: K, place: &Place, time: Option<Timestamp>, record: T) {
        let order =
            self.0.get(&key).map_or(Ordering::Greater, |held| (place.layer, time).cmp(&(held.layer, held.time)));
        match (order, self.0.get_mut(&key)) {
            (Ordering::Less, _) => {}
            (Ordering::Equal, Some(held)) => {
                held.files.insert(place.file.clone());
                if held.record != record {
                    held.is_ambiguous = true;
                    if format!("{record:?}") > format!("{:?}", held.record) {
                        held.record = record;
                    }
                }
            }
            _ => {
                let files = BTreeSet::from([place.file.clone()]);
                self.0.insert(key, Chosen { layer: place.layer, time, record, files, is_ambiguous: false });
            }
        }
    }

    /// Takes the records of `other` that `is_wanted` accepts, except where `layer` has a copy of its own.
    pub(super) fn inherit(&mut self, other: &Self, layer: usize, is_wanted: impl Fn(&T) -> bool) {
        for (key, chosen) in other.0.iter().filter(|(_, chosen)| is_wanted(&chosen.record)) {
            if self.0.get(key).is_none_or(|own| own.layer < layer) {
                self.0.insert(key.clone(), chosen.clone());
            }
        }
    }

    pub(super) fn keep_only_layer(&mut self, layer: usize) {
        self.0.retain(|_, chosen| chosen.layer == layer);
    }

    pub(super) fn has_layer(&self, layer: usize) -> bool {
        self.0.values().any(|chosen| chosen.layer == layer)
    }

    pub(super) fn get(&self, key: &K) -> Option<&T> {
        Some(&self.0.get(key)?.record)
    }

    /// The records whose newest copies differ, with the files of those copies.
    pub(super) fn ambiguous(&self) -> impl Iterator<Item = (&K, &BTreeSet<String>)> {
        self.0.iter().filter(|(_, chosen)| chosen.is_ambiguous).map(|(key, chosen)| (key, &chosen.files))
    }

    pub(super) fn newest(&self) -> impl Iterator<Item = &T> {
        self.0.values().map(|chosen| &chosen.record)
    }

    pub(super) fn to_map(&self) -> BTreeMap<K, T> {
        self.0.iter().map(|(key, chosen)| (key.clone(), chosen.record.clone())).collect()
    }
}
