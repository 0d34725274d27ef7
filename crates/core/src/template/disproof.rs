//! Forecast fields that a settled node did not show.

use super::context;
use crate::memory::records::Disproof;
use crate::node_spec::Field;
use crate::time::Time;

/// One group's disproofs, as of now.
pub(super) struct Disproofs {
    pub(super) all: Vec<Disproof>,
    context: String,
    now: Time,
    /// The node that judges, while it lives. What it disproves does not expire.
    pub(super) newest_node: Option<String>,
}

impl Disproofs {
    /// Drops those that were made under other settings or DaemonSets.
    ///
    /// Those of the first release are taken over if the group's settings are still those of its newest node.
    pub(super) fn new(stored: &[Disproof], context: String, settings_are_unchanged: bool, now: Time) -> Self {
        let still_holds = |disproof: &&Disproof| {
            disproof.context == context || (settings_are_unchanged && context::is_unversioned(&disproof.context))
        };
        let restamp = |disproof: &Disproof| Disproof { context: context.clone(), ..disproof.clone() };
        let all = stored.iter().filter(still_holds).map(restamp).collect();
        Self { all, context, now, newest_node: None }
    }

    pub(super) fn holds(&self, disproof: &Disproof) -> bool {
        self.now < disproof.until
            || (self.newest_node.as_ref() == Some(&disproof.node) && !matches!(disproof.field, Field::Zone(_)))
    }

    pub(super) fn clear(&mut self, field: &Field) {
        self.all.retain(|disproof| disproof.field != *field);
    }

    /// The wait doubles only when a new node disproves what had been given another trial.
    pub(super) fn raise(&mut self, field: Field, node: &str, absent: bool) {
        let (strikes, until) = match self.all.iter().find(|disproof| disproof.field == field) {
            Some(known) if known.node == node || self.now < known.until => (known.strikes, known.until),
            known => {
                let strikes = known.map_or(0, |known| known.strikes).saturating_add(1);
                (strikes, self.now + Disproof::lifetime(strikes))
            }
        };
        self.clear(&field);
        self.all.push(Disproof { field, node: node.to_owned(), absent, context: self.context.clone(), strikes, until });
        self.all.sort_by(|a, b| a.field.cmp(&b.field));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kept(stored_context: &str, settings_are_unchanged: bool) -> Vec<String> {
        let now = Time::from_unix_seconds(0).unwrap();
        let mut earlier = Disproofs::new(&[], stored_context.to_owned(), true, now);
        earlier.raise(Field::Label("app".to_owned()), "web-1", true);
        let later = Disproofs::new(&earlier.all, "2:today".to_owned(), settings_are_unchanged, now);
        later.all.into_iter().map(|disproof| disproof.context).collect()
    }

    #[test]
    fn a_disproof_ends_with_its_settings() {
        assert_eq!(kept("2:today", true), ["2:today"]);
        assert!(kept("2:yesterday", true).is_empty());
    }

    #[test]
    fn a_disproof_of_the_first_release_is_taken_over_unless_the_settings_have_changed() {
        assert_eq!(kept("9f3a0c55d1e2b347", true), ["2:today"]);
        assert!(kept("9f3a0c55d1e2b347", false).is_empty());
    }
}
