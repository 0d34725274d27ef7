//! Amounts of resources, as a dense vector with a short tail for extended ones.

use super::intern::Sym;
use crate::node_spec::{Amounts, Size};
use crate::well_known::{CPU, DISK, MEMORY, PODS};

const DENSE: [&str; 4] = [CPU, MEMORY, DISK, PODS];

/// Sums wrap, so that subtracting always undoes adding.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Resources {
    dense: [i64; 4],
    /// Sorted by name, with no zeros.
    extended: Vec<(Sym, i64)>,
}

impl Resources {
    pub(crate) fn of<'a>(amounts: impl IntoIterator<Item = (&'a str, i64)>, mut sym: impl FnMut(&str) -> Sym) -> Self {
        let mut resources = Self::default();
        for (name, amount) in amounts {
            match DENSE.iter().position(|dense| *dense == name) {
                Some(index) => resources.dense[index] = amount,
                None if amount != 0 => resources.shift(&sym(name), amount),
                None => {}
            }
        }
        resources
    }

    pub(crate) fn cpu(&self) -> i64 {
        self.dense[0]
    }

    pub(crate) fn memory(&self) -> i64 {
        self.dense[1]
    }

    pub(crate) fn pods(&self) -> i64 {
        self.dense[3]
    }

    pub(crate) fn size(&self) -> Size {
        Size::new(self.cpu(), self.memory())
    }

    pub(crate) fn extended(&self) -> &[(Sym, i64)] {
        &self.extended
    }

    pub(crate) fn get(&self, name: &str) -> i64 {
        self.iter().find(|(known, _)| *known == name).map_or(0, |(_, amount)| amount)
    }

    /// The resources that are not zero.
    pub(crate) fn iter(&self) -> impl Iterator<Item = (&str, i64)> {
        let extended = self.extended.iter().map(|(name, amount)| (name.as_str(), *amount));
        DENSE.into_iter().zip(self.dense).filter(|(_, amount)| *amount != 0).chain(extended)
    }

    pub(crate) fn amounts(&self) -> Amounts {
        self.iter().map(|(name, amount)| (name.to_owned(), amount)).collect()
    }

    /// Adds `other` so many times, or takes it away.
    pub(crate) fn add(&mut self, other: &Self, times: i64) {
        for (own, amount) in self.dense.iter_mut().zip(other.dense) {
            *own = own.wrapping_add(amount.wrapping_mul(times));
        }
        for (name, amount) in &other.extended {
            self.shift(name, amount.wrapping_mul(times));
        }
    }

    pub(crate) fn less(&self, other: &Self) -> Self {
        let mut rest = self.clone();
        rest.add(other, -1);
        rest
    }

    /// Keeps the smaller amount of each resource.
    pub(crate) fn lower_to(&mut self, other: &Self) {
        for (own, amount) in self.dense.iter_mut().zip(other.dense) {
            *own = amount.min(*own);
        }
        self.extended.retain_mut(|(name, own)| {
            *own = other.extended_amount(name).min(*own);
            *own != 0
        });
    }

    fn shift(&mut self, name: &Sym, by: i64) {
        match self.extended.binary_search_by(|(known, _)| known.cmp(name)) {
            Ok(index) if self.extended[index].1.wrapping_add(by) == 0 => drop(self.extended.remove(index)),
            Ok(index) => self.extended[index].1 = self.extended[index].1.wrapping_add(by),
            Err(index) if by != 0 => self.extended.insert(index, (name.clone(), by)),
            Err(_) => {}
        }
    }

    fn extended_amount(&self, name: &Sym) -> i64 {
        self.extended.iter().find(|(known, _)| known == name).map_or(0, |(_, amount)| *amount)
    }

    /// The first resource of which these requests ask more than is free. A request of zero always fits.
    pub(crate) fn short_in(&self, free: &Self) -> Option<&str> {
        let dense = (0..DENSE.len()).find(|&index| self.dense[index] > free.dense[index].max(0));
        let extended = || self.extended.iter().find(|(name, amount)| *amount > free.extended_amount(name));
        dense.map(|index| DENSE[index]).or_else(|| extended().map(|(name, _)| name.as_str()))
    }

    /// How many times these requests fit into what is free.
    pub(crate) fn times_in(&self, free: &Self) -> u32 {
        let extended = self.extended.iter().map(|(name, amount)| (*amount, free.extended_amount(name)));
        let pairs = self.dense.into_iter().zip(free.dense).chain(extended).filter(|(amount, _)| *amount > 0);
        pairs.map(|(amount, free)| free / amount).min().unwrap_or(0).clamp(0, u32::MAX.into()) as u32
    }
}
