//! The findings that say that something is not known, and what each means for a comparison.

use nodecast_core::diff::Gap;
use nodecast_core::{Field, Finding, Fix, Severity};

const VALUE_UNKNOWN: &str = "value-unknown";
pub(crate) const ZONES_UNKNOWN: &str = "zones-unknown";
pub(crate) const VALUE_ASSUMED: &str = "value-assumed";

/// What one of this crate's findings says is not known. It is a [`GapReader`](nodecast_core::diff::GapReader).
pub fn gap_of(finding: &Finding) -> Option<Gap> {
    let is_error = finding.severity == Severity::Error;
    Some(match (finding.code.as_str(), &finding.withholds) {
        (VALUE_UNKNOWN, Some(Field::Label(key))) => Gap::Label(key.clone()),
        (VALUE_UNKNOWN | "launch-template-missing" | "node-group-missing" | "user-data-unreadable", _) => Gap::Launch,
        ("unknown-instance-type", _) if is_error => Gap::Launch,
        (ZONES_UNKNOWN, _) => Gap::Zones,
        (VALUE_ASSUMED, _) => Gap::Assumed,
        ("list-incomplete" | "group-repeated" | "copies-differ" | "terraform-unread" | "discovery-empty", _) => {
            Gap::Input
        }
        ("group-missing", _) => Gap::Input,
        _ => return None,
    })
}

/// `what` is a part of a group, such as "user data".
pub(crate) fn value_unknown(what: &str) -> Finding {
    let message = format!("its {what} could not be checked: the value is unknown until apply, or is marked sensitive");
    let fix =
        Fix::advice("apply what it depends on first, with -target; if it is no secret, wrap it in nonsensitive()");
    Finding::warning(VALUE_UNKNOWN, message).fixed_by(fix)
}
