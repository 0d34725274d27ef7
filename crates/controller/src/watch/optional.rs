//! The kinds that planning can do without, because older roles of the Cluster Autoscaler may not read them.

use nodecast_core::{Finding, Fix, Kind};

use crate::api::{ApiError, Query};

/// Why an optional kind cannot be had.
#[derive(Debug)]
pub(crate) enum Absence {
    /// The finding says what is lost, and names the right.
    Forbidden(Finding),
    /// The server does not serve the kind, so there is nothing to miss.
    NotServed,
}

/// `None` unless the kind is optional and this error is a lasting one. Planning must then wait for the kind.
pub(crate) fn absence(query: &Query, error: &ApiError) -> Option<Absence> {
    let loss = match query.kind() {
        Kind::VolumeAttachment => "volumes that are still attached do not count against a node's limit",
        Kind::ConfigMap => "the priority expander has no priorities",
        _ => return None,
    };
    if error.is_not_found() {
        return Some(Absence::NotServed);
    }
    if !error.is_forbidden() {
        return None;
    }
    let message = format!("listing {} is forbidden, so {loss}", query.kind().plural());
    let fix = Fix::advice(format!("grant the RBAC rule {}", query.rbac_rule()));
    Some(Absence::Forbidden(Finding::warning("permission-denied", message).fixed_by(fix)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn absence_of(kind: Kind, code: u16) -> Option<Absence> {
        absence(&Query::all(kind), &ApiError::new(code, ""))
    }

    #[test]
    fn only_a_lasting_error_on_an_optional_kind_is_done_without() {
        assert!(matches!(absence_of(Kind::VolumeAttachment, 403), Some(Absence::Forbidden(_))));
        assert!(matches!(absence_of(Kind::VolumeAttachment, 404), Some(Absence::NotServed)));
        assert!(absence_of(Kind::VolumeAttachment, 500).is_none());
        assert!(absence_of(Kind::PodDisruptionBudget, 403).is_none());
    }
}
