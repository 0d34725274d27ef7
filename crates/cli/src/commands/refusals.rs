//! Why groups refuse a pod, as `plan`, `explain`, `diff` and `demo` show it.

use nodecast_core::{Fix, Refusal};
use serde::Deserialize;

use crate::output::words::{counted, folded, listed};
use crate::output::{Page, Tone};

/// A refusal or a blocker, in the shape of its JSON.
#[derive(Deserialize)]
pub(crate) struct Cause {
    #[serde(default)]
    group: Option<String>,
    pub(super) code: String,
    pub(super) message: String,
    #[serde(flatten)]
    pub(super) fix: Option<Fix>,
}

impl From<&Refusal> for Cause {
    fn from(refusal: &Refusal) -> Self {
        let (group, code) = (refusal.group.clone(), refusal.reason.code().to_owned());
        Self { group, code, message: refusal.message(), fix: refusal.fix.clone() }
    }
}

/// The nearest miss with its fix, and the other groups in brief.
pub(crate) fn write_nearest(page: &mut Page, indent: usize, refusals: &[Refusal]) {
    let causes: Vec<Cause> = refusals.iter().map(Cause::from).collect();
    let folds = folded(&causes, |cause| cause.message.clone());
    let Some((nearest, others)) = folds.split_first() else { return };
    write_fold(page, indent, nearest, true);
    let others = folded(others.iter().flatten(), |cause| cause.code.clone());
    let tally: Vec<String> =
        others.iter().map(|same| format!("{} by {}", counted(same.len(), "group"), same[0].code)).collect();
    if !tally.is_empty() {
        page.note(indent, format!("Also ruled out: {}.", tally.join(", ")));
    }
}

/// Every refusal, nearest miss first. Groups that give the same reason share a line.
pub(super) fn write_all(page: &mut Page, indent: usize, causes: &[Cause], with_fixes: bool) {
    for fold in folded(causes, |cause| cause.message.clone()) {
        write_fold(page, indent, &fold, with_fixes);
    }
}

fn write_fold(page: &mut Page, indent: usize, fold: &[&Cause], with_fix: bool) {
    let groups: Vec<&String> = fold.iter().flat_map(|cause| &cause.group).collect();
    let label = if groups.is_empty() { "cause".to_owned() } else { listed(&groups, 3) };
    page.item(indent, Tone::Strong, label, &fold[0].message);
    page.fix(indent + 2, fold.iter().find_map(|cause| cause.fix.as_ref()).filter(|_| with_fix));
}
