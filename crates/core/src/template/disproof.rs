//! Forecast fields that a settled node did not show.

use std::time::Duration;

use crate::memory::records::Disproof;
use crate::node_spec::Field;
use crate::time::Time;

const FIRST_WAIT: Duration = Duration::from_secs(3600);
const LONGEST_WAIT: Duration = Duration::from_secs(24 * 3600);

/// A digest that stays the same across restarts (FNV-1a).
pub(super) fn digest(text: &str) -> String {
    let hash = text
        .bytes()
        .fold(0xcbf2_9ce4_8422_2325_u64, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3));
    format!("{hash:016x}")
}

/// One group's disproofs, as of now.
pub(super) struct Disproofs {
    pub(super) all: Vec<Disproof>,
    context: String,
    now: Time,
    /// The node that judges, while it lives. What it disproves does not expire.
    pub(super) witness: Option<String>,
}

impl Disproofs {
    /// Drops those that were made under other settings or DaemonSets.
    pub(super) fn new(stored: &[Disproof], context: String, now: Time) -> Self {
        let all = stored.iter().filter(|disproof| disproof.context == context).cloned().collect();
        Self { all, context, now, witness: None }
    }

    pub(super) fn holds(&self, disproof: &Disproof) -> bool {
        self.now < disproof.until
            || (self.witness.as_ref() == Some(&disproof.node) && !matches!(disproof.field, Field::Zone(_)))
    }

    pub(super) fn clear(&mut self, field: &Field) {
        self.all.retain(|disproof| disproof.field != *field);
    }

    /// The wait doubles only when a new node disproves what had been given another trial.
    pub(super) fn raise(&mut self, field: Field, node: &str, absent: bool) {
        let (strikes, until) = match self.all.iter().find(|disproof| disproof.field == field) {
            Some(known) if known.node == node || self.now < known.until => (known.strikes, known.until),
            known => {
                let earlier = known.map_or(0, |known| known.strikes);
                (
                    earlier.saturating_add(1),
                    self.now + FIRST_WAIT.saturating_mul(2u32.saturating_pow(earlier)).min(LONGEST_WAIT),
                )
            }
        };
        self.clear(&field);
        self.all.push(Disproof { field, node: node.to_owned(), absent, context: self.context.clone(), strikes, until });
        self.all.sort_by(|a, b| a.field.cmp(&b.field));
    }
}
