//! Checks that a [`CloudProvider`] keeps the promises that the planner and the controller rely on.
//!
//! [`check`] **really resizes a group**: it adds three instances and ends those three again. Run it against a mock, or
//! a group that exists for the purpose.
//!
//! ```
//! use nodecast_core::{Group, InMemoryProvider, NodeSpec, Size, conformance};
//!
//! let node = NodeSpec::new(Size::new(2000, 8 << 30));
//! let provider = InMemoryProvider::new();
//! provider.add_group(Group::new("test", 0, 5).launching(node.clone()), node);
//!
//! // This cloud acts at once, so there is nothing to wait for.
//! futures::executor::block_on(conformance::check(&provider, "test", async || {}))?;
//! # Ok::<(), conformance::Violation>(())
//! ```

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use regex::Regex;

use crate::inventory::{Group, InstanceState, Inventory};
use crate::provider::{CloudProvider, ProviderError, ProviderErrorKind};
use crate::step::{Cancel, ScaleUp, Termination};

/// With three, the one in the middle is neither the oldest nor the newest, which a cloud might end by itself.
const ADDED: u32 = 3;

/// The first promise that a provider broke.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{rule}, but {found}")]
#[non_exhaustive]
pub struct Violation {
    /// What must hold.
    pub rule: &'static str,
    /// What happened instead.
    pub found: String,
}

fn require(holds: bool, rule: &'static str, found: impl FnOnce() -> String) -> Result<(), Violation> {
    if holds { Ok(()) } else { Err(Violation { rule, found: found() }) }
}

fn succeeds<T>(rule: &'static str, outcome: Result<T, ProviderError>) -> Result<T, Violation> {
    outcome.map_err(|error| Violation { rule, found: format!("the call failed: {error}") })
}

fn is_refused(rule: &'static str, outcome: Result<(), ProviderError>) -> Result<(), Violation> {
    let is_refusal = outcome.as_ref().is_err_and(|error| error.kind() == ProviderErrorKind::Refused);
    require(is_refusal, rule, || format!("the call gave {outcome:?}"))
}

/// A group's desired size, and the ids of its active instances.
#[derive(Clone, Debug, PartialEq, Eq)]
struct State {
    desired: u32,
    active: BTreeSet<String>,
}

impl State {
    fn of(group: &Group) -> Self {
        let active = group.instances.iter().filter(|instance| instance.state == InstanceState::Active);
        Self { desired: group.desired, active: active.map(|instance| instance.id.clone()).collect() }
    }
}

/// Runs a provider through growth, cancellation and termination, each with the repeats that a controller makes.
///
/// `group` must be at its desired size, within its limits, and have room for three more. Nothing else may resize any
/// group meanwhile. `settle` must return once the cloud has acted on every write so far, and an inventory shows that.
///
/// # Errors
/// At the first broken promise. The group may then be left larger than it was.
pub async fn check(provider: &dyn CloudProvider, group: &str, settle: impl AsyncFnMut()) -> Result<(), Violation> {
    let inventory = succeeds("the inventory can be read", provider.inventory().await)?;
    check_inventory(&inventory)?;
    let rule = "the group to test is listed, is at its desired size, and has room for three more";
    let Some(listed) = inventory.groups.iter().find(|listed| listed.name == group) else {
        return Err(Violation { rule, found: format!("there is no group {group}") });
    };
    let before = State::of(listed);
    let has_room = before.desired >= listed.min && before.desired.saturating_add(ADDED) <= listed.max;
    require(has_room && before.active.len() == before.desired as usize, rule, || format!("it is {before:?}"))?;

    let mut run = Run {
        provider,
        group,
        settle,
        fingerprint: listed.fingerprint.clone(),
        expected: inventory.groups.iter().map(|group| (group.name.clone(), State::of(group))).collect(),
    };
    let added = run.grow(&before).await?;
    run.cancel(before.desired + ADDED).await?;
    run.terminate(&added).await
}

/// Checks what must hold of any inventory. It calls nothing, so it also suits one that was made from files.
///
/// # Errors
/// At the first broken promise.
pub fn check_inventory(inventory: &Inventory) -> Result<(), Violation> {
    let mut names = BTreeSet::new();
    let mut ids = BTreeSet::new();
    for group in &inventory.groups {
        let name = &group.name;
        require(!name.is_empty() && names.insert(name), "each group has a name of its own", || {
            format!("{name:?} does not")
        })?;
        require(group.min <= group.max, "no minimum is above its maximum", || format!("that of {name} is"))?;
        for id in group.instances.iter().map(|instance| &instance.id) {
            let is_unique = !id.is_empty() && ids.insert(id.to_ascii_lowercase());
            require(is_unique, "each instance has an id of its own, in any letter case", || format!("{id:?} is not"))?;
        }
    }
    if let Some(Err(error)) = inventory.provider_id_pattern.as_deref().map(Regex::new) {
        return Err(Violation { rule: "the provider id pattern is a regular expression", found: error.to_string() });
    }
    let stored = serde_json::to_string(inventory).and_then(|json| serde_json::from_str::<Inventory>(&json));
    let keeps_groups =
        stored.is_ok_and(|stored| stored.groups.iter().map(State::of).eq(inventory.groups.iter().map(State::of)));
    require(keeps_groups, "a snapshot can store the inventory", || "it does not read back".to_owned())
}

struct Run<'a, Settle> {
    provider: &'a dyn CloudProvider,
    group: &'a str,
    settle: Settle,
    fingerprint: String,
    /// Every group, as it should be by now.
    expected: BTreeMap<String, State>,
}

impl<Settle: AsyncFnMut()> Run<'_, Settle> {
    /// Returns the ids of the new instances, oldest first.
    async fn grow(&mut self, before: &State) -> Result<Vec<String>, Violation> {
        let rule = "growth sets the desired size, however often it is sent, and ends nothing";
        let mut added = Vec::new();
        let mut known = before.active.clone();
        for to in before.desired + 1..=before.desired + ADDED {
            let step = ScaleUp::new(self.group, to - 1, to);
            succeeds(rule, self.provider.grow(&step).await)?;
            succeeds(rule, self.provider.grow(&step).await)?;
            let now = self.read().await?.remove(self.group);
            let has_grown =
                |now: &State| now.desired == to && now.active.len() == to as usize && now.active.is_superset(&known);
            let Some(now) = now.clone().filter(has_grown) else {
                return Err(Violation { rule, found: format!("after growth to {to} the group is {now:?}") });
            };
            added.extend(now.active.difference(&known).cloned());
            known.clone_from(&now.active);
            self.expected.insert(self.group.to_owned(), now);
        }

        let rule = "growth to a smaller size succeeds and does nothing";
        succeeds(rule, self.provider.grow(&ScaleUp::new(self.group, before.desired, before.desired + 1)).await)?;
        self.compare(rule).await?;

        let rule = "growth of a group that does not exist is refused";
        is_refused(rule, self.provider.grow(&ScaleUp::new(format!("{}-absent", self.group), 0, 1)).await)?;
        self.compare(rule).await?;
        Ok(added)
    }

    async fn cancel(&mut self, size: u32) -> Result<(), Violation> {
        for (rule, from, to) in [
            ("a cancellation from another size than the present one is refused", size + 1, size),
            ("a cancellation that would end an instance is refused", size, size - 1),
        ] {
            is_refused(rule, self.provider.cancel(&Cancel::new(self.group, from, to)).await)?;
            self.compare(rule).await?;
        }
        Ok(())
    }

    async fn terminate(&mut self, added: &[String]) -> Result<(), Violation> {
        let [oldest, middle, newest] = [0, 1, 2].map(|index| Termination::new(self.group, &added[index]));

        let rule = "preparing a termination changes nothing";
        succeeds(rule, self.provider.prepare_termination(&middle).await)?;
        self.compare(rule).await?;

        let rule =
            "a termination ends its own instance, and lowers the desired size once, however soon it is sent again";
        succeeds(rule, self.provider.terminate(&middle).await)?;
        succeeds(rule, self.provider.terminate(&middle).await)?;
        self.expect_ended(&middle);
        self.compare(rule).await?;

        let rule = "a termination of an instance that has gone succeeds and does nothing";
        succeeds(rule, self.provider.terminate(&middle).await)?;
        self.compare(rule).await?;

        let rule = "a termination at its deadline is either made, or fails as late and changes nothing";
        succeeds(rule, self.provider.prepare_termination(&oldest).await)?;
        match self.provider.terminate_by(&oldest, Instant::now()).await {
            Err(error) if error.kind() == ProviderErrorKind::Late => {}
            outcome => {
                succeeds(rule, outcome)?;
                self.expect_ended(&oldest);
            }
        }
        self.compare(rule).await?;

        let rule = "each of several terminations ends its own instance";
        for step in [newest, oldest] {
            succeeds(rule, self.provider.terminate(&step).await)?;
            self.expect_ended(&step);
            self.compare(rule).await?;
        }

        let rule = "tidying changes no group";
        succeeds(rule, self.provider.tidy().await)?;
        self.compare(rule).await
    }

    fn expect_ended(&mut self, step: &Termination) {
        if let Some(state) = self.expected.get_mut(self.group)
            && state.active.remove(&step.instance)
        {
            state.desired -= 1;
        }
    }

    async fn read(&mut self) -> Result<BTreeMap<String, State>, Violation> {
        (self.settle)().await;
        let inventory = succeeds("the inventory can be read", self.provider.inventory().await)?;
        check_inventory(&inventory)?;
        let is_changed = |group: &Group| group.name == self.group && group.fingerprint != self.fingerprint;
        require(!inventory.groups.iter().any(is_changed), "resizing keeps a group's fingerprint", || {
            "it changed".to_owned()
        })?;
        Ok(inventory.groups.iter().map(|group| (group.name.clone(), State::of(group))).collect())
    }

    async fn compare(&mut self, rule: &'static str) -> Result<(), Violation> {
        let found = self.read().await?;
        for (name, expected) in &self.expected {
            let found = found.get(name);
            require(found == Some(expected), rule, || format!("{name} is {found:?}, not {expected:?}"))?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use async_trait::async_trait;
    use futures::executor::block_on;

    use super::*;
    use crate::{InMemoryProvider, NodeSpec, Size};

    #[derive(Clone, Copy, Debug, PartialEq)]
    enum Flaw {
        None,
        GrowsByDifference,
        GrowthLowers,
        CancelsBlindly,
        EndsTheOldest,
        LowersAtEachCall,
    }

    struct Flawed(InMemoryProvider, Flaw);

    impl Flawed {
        fn resize(&self, group: &str, size: impl FnOnce(u32) -> u32) -> Result<(), ProviderError> {
            self.0.edit_group(group, |group, _| group.desired = size(group.desired));
            Ok(())
        }
    }

    #[async_trait]
    impl CloudProvider for Flawed {
        async fn inventory(&self) -> Result<Inventory, ProviderError> {
            self.0.inventory().await
        }

        async fn grow(&self, step: &ScaleUp) -> Result<(), ProviderError> {
            match self.1 {
                Flaw::GrowsByDifference => self.resize(&step.group, |size| size + step.add),
                Flaw::GrowthLowers => self.resize(&step.group, |_| step.to),
                _ => self.0.grow(step).await,
            }
        }

        async fn terminate(&self, step: &Termination) -> Result<(), ProviderError> {
            let instances = self.0.list().groups.remove(0).instances;
            let is_listed = instances.iter().any(|instance| instance.id == step.instance);
            match self.1 {
                Flaw::EndsTheOldest if instances.len() == 4 => self.resize(&step.group, |size| size - 1),
                Flaw::EndsTheOldest => Ok(()),
                Flaw::LowersAtEachCall if !is_listed => self.resize(&step.group, |size| size - 1),
                _ => self.0.terminate(step).await,
            }
        }

        async fn cancel(&self, step: &Cancel) -> Result<(), ProviderError> {
            match self.1 {
                Flaw::CancelsBlindly => self.resize(&step.group, |_| step.to),
                _ => self.0.cancel(step).await,
            }
        }
    }

    fn run(flaw: Flaw) -> Result<(), Violation> {
        let node = NodeSpec::new(Size::new(2000, 8 << 30));
        let provider = InMemoryProvider::new();
        for name in ["a", "b"] {
            provider.add_group(Group { desired: 1, ..Group::new(name, 0, 9) }.launching(node.clone()), node.clone());
        }
        block_on(check(&Flawed(provider, flaw), "a", async || {}))
    }

    #[test]
    fn the_provider_in_memory_conforms() {
        run(Flaw::None).unwrap();
    }

    #[test]
    fn each_flaw_breaks_its_own_rule() {
        for (flaw, rule) in [
            (Flaw::GrowsByDifference, "growth sets the desired size"),
            (Flaw::GrowthLowers, "growth to a smaller size"),
            (Flaw::CancelsBlindly, "a cancellation from another size"),
            (Flaw::EndsTheOldest, "a termination ends its own instance"),
            (Flaw::LowersAtEachCall, "a termination ends its own instance"),
        ] {
            let violation = run(flaw).unwrap_err();
            assert!(violation.rule.starts_with(rule), "{flaw:?}: {violation}");
        }
    }
}
