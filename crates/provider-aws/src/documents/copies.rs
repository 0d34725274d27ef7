//! Chooses among copies of a record, whatever order they came in.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::fmt::Debug;

use jiff::Timestamp;

#[derive(Clone, Debug)]
pub(super) struct Copies<K, T>(BTreeMap<K, Chosen<T>>);

#[derive(Clone, Debug)]
struct Chosen<T> {
    time: Option<Timestamp>,
    record: T,
    /// Whether a different copy is just as new.
    ambiguous: bool,
}

impl<K, T> Default for Copies<K, T> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<K: Clone + Ord, T: Clone + Debug + PartialEq> Copies<K, T> {
    /// The newer copy wins. Between two of one age the content decides, arbitrarily but always alike.
    pub(super) fn add(&mut self, key: K, time: Option<Timestamp>, record: T) {
        match self.0.get_mut(&key).map(|chosen| (time.cmp(&chosen.time), chosen)) {
            Some((Ordering::Equal, chosen)) if chosen.record != record => {
                chosen.ambiguous = true;
                if format!("{record:?}") > format!("{:?}", chosen.record) {
                    chosen.record = record;
                }
            }
            Some((Ordering::Equal | Ordering::Less, _)) => {}
            Some((Ordering::Greater, _)) | None => {
                self.0.insert(key, Chosen { time, record, ambiguous: false });
            }
        }
    }

    pub(super) fn contains(&self, key: &K) -> bool {
        self.0.contains_key(key)
    }

    pub(super) fn is_ambiguous(&self, key: &K) -> bool {
        self.0.get(key).is_some_and(|chosen| chosen.ambiguous)
    }

    pub(super) fn newest(&self) -> impl Iterator<Item = (&K, &T)> {
        self.0.iter().map(|(key, chosen)| (key, &chosen.record))
    }

    pub(super) fn to_map(&self) -> BTreeMap<K, T> {
        self.newest().map(|(key, record)| (key.clone(), record.clone())).collect()
    }
}
