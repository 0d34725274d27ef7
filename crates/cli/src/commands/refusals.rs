//! Why groups refuse a pod, as `plan`, `explain`, `diff` and `demo` show it.

use std::collections::HashSet;

use nodecast_core::{Fix, Refusal};
use serde::Deserialize;

use crate::output::words::{counted, folded, listed};
use crate::output::{Page, Tone};

/// A refusal or a blocker, in the shape of its JSON.
#[derive(Clone, Deserialize)]
pub(crate) struct Cause {
    #[serde(default)]
    group: Option<String>,
    pub(super) code: String,
    pub(super) message: String,
    /// What else stops the same group.
    #[serde(default)]
    also: Vec<String>,
    #[serde(flatten)]
    pub(super) fix: Option<Fix>,
}

impl From<&Refusal> for Cause {
    fn from(refusal: &Refusal) -> Self {
        let group = refusal.group.clone();
        let code = refusal.reason.code().to_owned();
        let also = refusal.also.iter().map(ToString::to_string).collect();
        Self { group, code, message: refusal.message(), also, fix: refusal.fix.clone() }
    }
}

/// Pods that no group takes, the commonest cause first. Pods with the same cause share an entry.
pub(crate) fn write_refused<'a>(page: &mut Page, pods: impl Iterator<Item = (&'a str, &'a [Refusal])>) {
    let mut folds = folded(pods, |(_, refusals)| {
        let codes: Vec<_> = refusals.iter().map(|refusal| refusal.reason.code()).collect();
        (refusals.first().map(|nearest| (nearest.group.clone(), nearest.message())), codes)
    });
    folds.sort_by_key(|same| std::cmp::Reverse(same.len()));
    page.some_of(&folds, "cause", |page, folds| {
        for same in folds {
            page.say(
                2,
                Tone::Bad,
                listed(&Vec::from_iter(same.iter().map(|(pod, _)| pod)), if same.len() > 2 { 1 } else { 2 }),
            );
            if page.is_full() {
                write_all(page, 4, &causes(same[0].1), true);
            } else {
                write_nearest(page, 4, same[0].1);
            }
        }
    });
}

fn causes(refusals: &[Refusal]) -> Vec<Cause> {
    refusals.iter().map(Cause::from).collect()
}

pub(crate) fn write_nearest(page: &mut Page, indent: usize, refusals: &[Refusal]) {
    write_brief(page, indent, &causes(refusals));
}

/// The nearest miss with its fix, and the other groups in one line.
pub(super) fn write_brief(page: &mut Page, indent: usize, causes: &[Cause]) {
    let folds = folded(causes, |cause| (cause.message.clone(), cause.also.clone()));
    let Some((nearest, others)) = folds.split_first() else { return };
    write_fold(page, indent, nearest, nearest[0].fix.as_ref());
    let others = folded(others.iter().flatten(), |cause| cause.code.clone());
    let tally: Vec<String> =
        others.iter().map(|same| format!("{} by {}", counted(same.len(), "group"), same[0].code)).collect();
    if !tally.is_empty() {
        page.note(indent, format!("Also ruled out: {}.", tally.join(", ")));
    }
}

/// Every refusal, nearest miss first. Groups that give the same reason share a line, and no fix is given twice.
pub(super) fn write_all(page: &mut Page, indent: usize, causes: &[Cause], with_fixes: bool) {
    let mut given = HashSet::new();
    for fold in folded(causes, |cause| (cause.message.clone(), cause.also.clone())) {
        write_fold(page, indent, &fold, fold[0].fix.as_ref().filter(|fix| with_fixes && given.insert(*fix)));
    }
}

fn write_fold(page: &mut Page, indent: usize, fold: &[&Cause], fix: Option<&Fix>) {
    let groups: Vec<&String> = fold.iter().flat_map(|cause| &cause.group).collect();
    let most = if page.is_full() { groups.len() } else { 3 };
    let label = if groups.is_empty() { "cause".to_owned() } else { listed(&groups, most) };
    page.item(indent, Tone::Strong, label, &fold[0].message);
    for obstacle in &fold[0].also {
        page.item(indent + 2, Tone::Plain, "also", obstacle);
    }
    page.fix(indent + 2, fix);
}
