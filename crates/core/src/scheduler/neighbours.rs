//! The predicates that depend on other pods' places: topology spread, affinity and anti-affinity.

use std::rc::Rc;
use std::slice;

use super::check::{FilterError, Skew, Target};
use super::class::Class;
use super::index::Domain;
use super::tally::{TallyId, Who};
use super::trial::Scheduler;
use crate::cluster::intern::Sym;
use crate::cluster::model::Spread;

/// The tallies that one class reads.
pub(super) struct Watch<'c> {
    spread: Vec<TallyId>,
    near: Vec<(TallyId, &'c Sym)>,
    apart: Vec<(TallyId, &'c Sym)>,
}

fn selects_all(spread: &Spread) -> bool {
    spread.term.selector.as_ref().is_some_and(|selector| selector.0.is_empty())
}

impl<'c> Scheduler<'c> {
    fn watch(&mut self, class: &Class<'c>) -> Rc<Watch<'c>> {
        if let Some(Some(watch)) = self.tallies.watches.get(class.id) {
            return Rc::clone(watch);
        }
        let spec = class.spec;
        let mut watch = Watch { spread: Vec::new(), near: Vec::new(), apart: Vec::new() };
        for spread in &spec.spread {
            // To the scheduler an empty selector matches the pod itself, but counts no other.

            let who = Who::Matching(if selects_all(spread) { &[] } else { slice::from_ref(&spread.term) });
            let scope = self.scope(spec, spread);
            watch.spread.push(self.tally(who, &spread.term.key, Some(scope)));
        }
        for term in &spec.affinity {
            watch.near.push((self.tally(Who::Matching(&spec.affinity), &term.key, None), &term.key));
        }
        let avoided = spec.anti_affinity.iter().map(|term| (Who::Matching(slice::from_ref(term)), term));
        for (who, term) in avoided.chain(class.standing.repelled_by.iter().map(|term| (Who::Holding(term), *term))) {
            watch.apart.push((self.tally(who, &term.key, None), &term.key));
        }
        let watches = &mut self.tallies.watches;
        watches.resize(watches.len().max(class.id + 1), None);
        Rc::clone(watches[class.id].insert(Rc::new(watch)))
    }

    /// The target's domain and its count. A template is counted as if it had been launched.
    fn count_at(&self, id: TallyId, target: Target) -> Option<(Domain, u32)> {
        let tally = &self.tallies.all[id];
        let domain = self.columns.domain(tally.column, target.site, target.slot.unwrap_or(self.slots.len()))?;
        let brought = if target.slot.is_none() { self.daemons_in(id, target.site) } else { 0 };
        Some((domain, tally.count(domain) + brought))
    }

    pub(super) fn check_neighbours(&mut self, class: &Class<'c>, target: Target) -> Result<(), FilterError<'c>> {
        if !class.depends_on_others() && class.spec.anti_affinity.is_empty() && class.standing.repelled_by.is_empty() {
            return Ok(());
        }
        let watch = self.watch(class);
        for (constraint, (spread, &id)) in class.spec.spread.iter().zip(&watch.spread).enumerate() {
            let (domain, count) = self.count_at(id, target).ok_or(FilterError::SpreadKey(&spread.term.key))?;
            let needed = (count + u32::from(class.standing.counts_itself[constraint])).saturating_sub(spread.max_skew);
            let joining = self.tallies.all[id]
                .scope
                .filter(|scope| target.slot.is_none() && self.site_in_scope(*scope, target.site));
            let new_domain = joining.is_some_and(|scope| !self.domains(scope).contains_key(&domain));
            if needed > self.floor_with(class, constraint, id, new_domain.then_some(count)) {
                return Err(FilterError::Skew(Skew { constraint, domain, needed }));
            }
        }
        let count = |id: &TallyId| self.count_at(*id, target).map(|(_, count)| count);
        if let Some((_, key)) = watch.apart.iter().find(|(id, _)| count(id) > Some(0)) {
            return Err(FilterError::AntiAffinity(key));
        }
        // The first of a set of pods that must be together may go anywhere that has the keys.
        let is_first = class.standing.attracts_itself
            && watch.near.iter().all(|(id, _)| self.tallies.all[*id].occupied_domains() == 0);
        if let Some((_, key)) = watch.near.iter().find(|(id, _)| count(id).is_none_or(|count| count == 0 && !is_first))
        {
            return Err(FilterError::Affinity(key));
        }
        Ok(())
    }

    /// Whether no affinity or anti-affinity, its own or a placed pod's, concerns a class.
    pub(super) fn is_free_of_affinity(&mut self, class: &Class<'c>) -> bool {
        let has_own = !class.spec.affinity.is_empty() || !class.spec.anti_affinity.is_empty();
        !has_own && self.watch(class).apart.iter().all(|(id, _)| self.tallies.all[*id].occupied_domains() == 0)
    }

    /// A spread with an empty selector counts no placed pod, but it does count a node's nominees.
    pub(super) fn skewed_by_nominees(&mut self, class: &Class<'c>, nominees: u32) -> Option<&'c Sym> {
        let watch = self.watch(class);
        let skewed = class.spec.spread.iter().zip(&watch.spread).find(|(spread, id)| {
            let domains = self.tallies.all[**id].scope.map_or(0, |scope| self.domains(scope).len());
            selects_all(spread) && nominees >= spread.max_skew && (domains > 1 || spread.min_domains > 1)
        });
        skewed.map(|(spread, _)| &spread.term.key)
    }

    /// The count of the emptiest domain of one of a class's spread constraints.
    pub(super) fn floor(&mut self, class: &Class<'c>, constraint: usize) -> u32 {
        let id = self.watch(class).spread[constraint];
        self.floor_with(class, constraint, id, None)
    }

    fn floor_with(&mut self, class: &Class<'c>, constraint: usize, id: TallyId, new_domain: Option<u32>) -> u32 {
        let domains = self.tallies.all[id].scope.map_or(0, |scope| self.domains(scope).len());
        let too_few = domains + usize::from(new_domain.is_some()) < class.spec.spread[constraint].min_domains as usize;
        let tally = &self.tallies.all[id];
        if too_few || tally.occupied_domains() < domains {
            return 0;
        }
        tally.lowest_count().into_iter().chain(new_domain).min().unwrap_or(0)
    }
}
