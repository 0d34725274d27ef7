//! Lists Auto Scaling groups.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use aws_sdk_autoscaling::types::Filter;
use futures::FutureExt;
use futures::future::{BoxFuture, Shared, WeakShared, try_join_all};

use super::api::{Api, Lane, for_each_page};
use super::failure::Failure;
use super::{lock, translate};
use crate::Selection;
use crate::records::GroupRecord;

const NAMES_PER_CALL: usize = 50;
/// How long a check waits for others to join it.
const GATHERING: Duration = Duration::from_millis(10);

pub(super) type Groups = BTreeMap<String, GroupRecord>;

/// The selected groups, and perhaps others.
pub(super) async fn list(api: &Api, selection: &Selection, all: bool) -> Result<Groups, Failure> {
    if all || selection.is_everything() {
        return describe(api, Lane::Refresh, None, None).await;
    }
    let mut groups = Groups::new();
    if !selection.tags.is_empty() {
        let filters = selection.tags.iter().map(|(key, value)| match value {
            Some(value) => Filter::builder().name(format!("tag:{key}")).values(value).build(),
            None => Filter::builder().name("tag-key").values(key).build(),
        });
        groups = describe(api, Lane::Refresh, None, Some(filters.collect())).await?;
    }
    let names = selection.named.keys().filter(|name| !groups.contains_key(*name)).cloned().collect();
    groups.append(&mut by_name(api, Lane::Refresh, names).await?);
    Ok(groups)
}

async fn by_name(api: &Api, lane: Lane, names: Vec<String>) -> Result<Groups, Failure> {
    let calls = names.chunks(NAMES_PER_CALL).map(|names| describe(api, lane, Some(names.to_vec()), None));
    Ok(try_join_all(calls).await?.into_iter().flatten().collect())
}

async fn describe(
    api: &Api,
    lane: Lane,
    names: Option<Vec<String>>,
    filters: Option<Vec<Filter>>,
) -> Result<Groups, Failure> {
    let request = api.autoscaling.describe_auto_scaling_groups().max_records(100);
    let request = request.set_auto_scaling_group_names(names).set_filters(filters);
    let mut groups = Groups::new();
    for_each_page!(api, lane, "DescribeAutoScalingGroups", "", request, |page| {
        groups.extend(page.auto_scaling_groups().iter().map(translate::group).map(|group| (group.name.clone(), group)));
    });
    Ok(groups)
}

type Answer = BoxFuture<'static, Result<Arc<Groups>, Failure>>;

/// The fresh look that comes before each write. Looks that are asked for together share one call.
#[derive(Default)]
pub(super) struct Checks {
    latest: Mutex<Option<Batch>>,
}

struct Batch {
    /// `None` once the call is made. A later check must not share an answer that may be older than it.
    names: Arc<Mutex<Option<BTreeSet<String>>>>,
    answer: WeakShared<Answer>,
}

impl Checks {
    /// `None` if there is no such group.
    pub(super) async fn look_at(&self, api: &Arc<Api>, name: &str) -> Result<Option<GroupRecord>, Failure> {
        Ok(self.join(api, name).await?.get(name).cloned())
    }

    fn join(&self, api: &Arc<Api>, name: &str) -> Shared<Answer> {
        let mut latest = lock(&self.latest);
        if let Some(batch) = &*latest
            && let Some(answer) = batch.answer.upgrade()
            && let Some(names) = &mut *lock(&batch.names)
        {
            names.insert(name.to_owned());
            return answer;
        }
        let names = Arc::new(Mutex::new(Some(BTreeSet::from([name.to_owned()]))));
        let api = Arc::clone(api);
        let gathered = Arc::clone(&names);
        let answer = async move {
            tokio::time::sleep(GATHERING).await;
            let names = lock(&gathered).take().into_iter().flatten().collect();
            by_name(&api, Lane::Order, names).await.map(Arc::new)
        };
        let answer = answer.boxed().shared();
        *latest = answer.downgrade().map(|answer| Batch { names, answer });
        answer
    }
}
