//! What a pod requests in all, as kube-scheduler adds it up.

use super::{Converted, Converter, condition};
use crate::cluster::resources::Resources;
use crate::cluster::wire::{self, Map, entries, given, items};
use crate::quantity::{amount_of, parse_millis};
use crate::well_known::{CPU, MEMORY, PODS};

/// Thousandths of a unit, since only the total is rounded.
#[derive(Clone, Default)]
struct Sum<'t>(Vec<(&'t str, i128)>);

impl<'t> Sum<'t> {
    fn read(field: &str, map: &'t Option<Map<'_>>) -> Converted<Self> {
        let read = |(name, text)| Ok((name, parse_millis(text).map_err(|error| format!("{field}.{name}: {error}"))?));
        entries(map).map(read).collect::<Converted<_>>().map(Self)
    }

    fn merge(&mut self, other: &Self, combine: fn(i128, i128) -> i128) {
        for &(name, amount) in &other.0 {
            match self.0.iter_mut().find(|(known, _)| *known == name) {
                Some((_, own)) => *own = combine(*own, amount),
                None => self.0.push((name, amount)),
            }
        }
    }

    fn add(&mut self, other: &Self) {
        self.merge(other, i128::saturating_add);
    }

    fn raise_to(&mut self, other: &Self) {
        self.merge(other, i128::max);
    }

    /// The larger of old and new counts, unless the kubelet has refused the new.
    fn allow_for_resize(
        &mut self,
        status: &wire::PodStatus<'_>,
        actual: &'t wire::Requirements<'_>,
        allocated: &'t Option<Map<'_>>,
    ) -> Converted<()> {
        let pending = condition(&status.conditions, "PodResizePending");
        if pending.is_some_and(|pending| given(&pending.reason) == Some("Infeasible")) {
            self.0.clear();
        }
        self.raise_to(&Self::read("status.resources.requests", &actual.requests)?);
        self.raise_to(&Self::read("status.allocatedResources", allocated)?);
        Ok(())
    }

    fn fill_from(&mut self, other: &Self) {
        self.merge(other, |own, _| own);
    }
}

pub(super) fn is_sidecar(container: &wire::Container<'_>) -> bool {
    given(&container.restart_policy) == Some("Always")
}

/// A limit without a request is the request.
fn container_requests<'t>(
    container: &'t wire::Container<'_>,
    status: Option<&'t wire::PodStatus<'_>>,
) -> Converted<Sum<'t>> {
    let mut sum = Sum::default();
    if let Some(resources) = &container.resources {
        sum = Sum::read("resources.requests", &resources.requests)?;
        sum.fill_from(&Sum::read("resources.limits", &resources.limits)?);
    }
    let Some(status) = status else { return Ok(sum) };
    let mut statuses = items(&status.container_statuses).iter().chain(items(&status.init_container_statuses));
    if let Some(own) = statuses.find(|own| given(&own.name) == given(&container.name))
        && let Some(actual) = &own.resources
    {
        sum.allow_for_resize(status, actual, &own.allocated_resources)?;
    }
    Ok(sum)
}

impl Converter {
    pub(super) fn requests(
        &mut self,
        spec: &wire::PodSpec<'_>,
        status: Option<&wire::PodStatus<'_>>,
    ) -> Converted<Resources> {
        let of = |container, status| {
            container_requests(container, status)
                .map_err(|cause| format!("container {}: {cause}", given(&container.name).unwrap_or_default()))
        };
        let mut total = Sum::default();
        let mut sidecars = Sum::default();
        let mut start_up = Sum::default();
        for container in items(&spec.containers) {
            total.add(&of(container, status)?);
        }
        for container in items(&spec.init_containers) {
            if is_sidecar(container) {
                sidecars.add(&of(container, status)?);
            } else {
                let mut running = of(container, None)?;
                running.add(&sidecars);
                start_up.raise_to(&running);
            }
        }
        total.add(&sidecars);
        total.raise_to(&start_up);
        if let Some(whole) = &spec.resources {
            let mut requests = Sum::read("spec.resources.requests", &whole.requests)?;
            let mut limits = Sum::read("spec.resources.limits", &whole.limits)?;
            if let Some(status) = status
                && let Some(actual) = &status.resources
            {
                let requested: Vec<_> = requests.0.iter().map(|(name, _)| *name).collect();
                requests.allow_for_resize(status, actual, &status.allocated_resources)?;
                requests.0.retain(|(name, _)| requested.contains(name));
            }
            for sum in [&mut requests, &mut limits] {
                sum.0.retain(|(name, _)| *name == CPU || *name == MEMORY || name.starts_with("hugepages-"));
            }
            requests.fill_from(&total);
            requests.fill_from(&limits);
            total = requests;
        }
        total.add(&Sum::read("spec.overhead", &spec.overhead)?);
        total.0.retain(|(name, _)| *name != PODS);
        total.0.push((PODS, 1000));
        Ok(self.rounded(&total))
    }

    pub(super) fn resources(&mut self, field: &str, map: &Option<Map<'_>>) -> Converted<Resources> {
        Ok(self.rounded(&Sum::read(field, map)?))
    }

    fn rounded(&mut self, sum: &Sum<'_>) -> Resources {
        Resources::of(sum.0.iter().map(|&(name, millis)| (name, amount_of(name, millis))), |name| self.sym(name))
    }
}
