//! Requests to the management cluster. Each has a time limit, and each failure names its object.

use std::collections::BTreeMap;
use std::error::Error;
use std::time::Duration;

use kube::api::{ApiResource, DynamicObject, GroupVersionKind, ListParams, Patch, PatchParams, PostParams, TypeMeta};
use nodecast_core::{ProviderError, ProviderErrorKind};
use parking_lot::Mutex;
use serde_json::json;
use tokio::time::timeout;

use crate::names::{DELETE_MACHINE, Id, Kind};
use crate::objects::{Machine, ObjectError, Scalable};
use crate::options::Options;
use crate::store::{Object, Store};

const REQUEST_TIMEOUT: Duration = Duration::from_secs(15);

/// A request that failed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub(super) struct Failure {
    /// The HTTP status, if there was an answer.
    status: Option<u16>,
    message: String,
}

impl Failure {
    pub(super) fn new(status: Option<u16>, what: &str, cause: &str) -> Self {
        Self { status, message: format!("cannot {what}: {cause}") }
    }

    pub(super) fn of_kube(what: &str, error: &kube::Error) -> Self {
        if let kube::Error::Api(status) = error {
            return Self::new(Some(status.code), what, &status.message);
        }
        let causes = std::iter::successors(Some(error as &dyn Error), |error| (*error).source());
        Self::new(None, what, &causes.last().unwrap_or(error).to_string())
    }

    pub(super) fn is_forbidden(&self) -> bool {
        self.status == Some(403)
    }

    pub(super) fn is_not_found(&self) -> bool {
        self.status == Some(404)
    }

    pub(super) fn is_conflict(&self) -> bool {
        self.status == Some(409)
    }

    /// Whether a write may have taken effect, or may yet.
    pub(super) fn is_unclear(&self) -> bool {
        self.status.is_none_or(|status| status >= 500 || status == 408)
    }

    /// The error of a request that would have changed a group's size.
    pub(super) fn of_resize(self) -> ProviderError {
        if self.is_unclear() { ProviderError::new(ProviderErrorKind::Uncertain, self.message) } else { self.into() }
    }
}

/// The error of any other request, which leaves every size as it was.
impl From<Failure> for ProviderError {
    fn from(failure: Failure) -> Self {
        let may_pass = failure.is_unclear() || failure.is_conflict() || failure.status == Some(429);
        Self::new(if may_pass { ProviderErrorKind::Throttled } else { ProviderErrorKind::Refused }, failure.message)
    }
}

async fn call<T>(what: &str, request: impl Future<Output = kube::Result<T>>) -> Result<T, Failure> {
    match timeout(REQUEST_TIMEOUT, request).await {
        Ok(answer) => answer.map_err(|error| Failure::of_kube(what, &error)),
        Err(_) => Err(Failure::new(None, what, &format!("no answer in {REQUEST_TIMEOUT:?}"))),
    }
}

/// One kind, in one namespace or in all.
pub(super) struct Collection {
    pub(super) objects: kube::Api<DynamicObject>,
    pub(super) resource: ApiResource,
}

impl Collection {
    pub(super) fn convert(&self, mut object: DynamicObject, options: &Options) -> Result<Object, ObjectError> {
        // The items of a list need not say what they are.
        object.types =
            Some(TypeMeta { api_version: self.resource.api_version.clone(), kind: self.resource.kind.clone() });
        object.metadata.managed_fields = None;
        Object::read(&json!(object), options)
    }
}

pub(super) struct Api {
    client: kube::Client,
    pub(super) options: Options,
    version: Option<String>,
    /// By API group and kind.
    resources: Mutex<BTreeMap<(String, String), ApiResource>>,
}

impl Api {
    pub(super) fn new(client: kube::Client, options: Options, version: Option<String>) -> Self {
        Self { client, options, version, resources: Mutex::default() }
    }

    /// Asks the server for a kind's version and plural. They change when Cluster API is upgraded.
    pub(super) async fn discover(
        &self,
        group: &str,
        kind: &str,
        namespace: Option<&str>,
    ) -> Result<Collection, Failure> {
        let what = format!("find {kind}.{group}");
        let mut versions = Vec::from_iter(self.version.clone().filter(|_| group == self.options.api_group));
        if versions.is_empty() {
            let groups = call(&what, self.client.list_api_groups()).await?.groups;
            for served in groups.into_iter().filter(|served| served.name == group) {
                versions.extend(served.preferred_version.into_iter().chain(served.versions).map(|it| it.version));
            }
            versions.dedup();
        }
        for version in versions {
            let served = call(&what, self.client.list_api_group_resources(&format!("{group}/{version}"))).await?;
            if let Some(found) = served.resources.iter().find(|it| it.kind == kind && !it.name.contains('/')) {
                let resource =
                    ApiResource::from_gvk_with_plural(&GroupVersionKind::gvk(group, &version, kind), &found.name);
                self.resources.lock().insert((group.to_owned(), kind.to_owned()), resource.clone());
                return Ok(self.collection(resource, namespace));
            }
        }
        Err(Failure::new(Some(404), &what, "the management cluster does not serve it"))
    }

    fn collection(&self, resource: ApiResource, namespace: Option<&str>) -> Collection {
        let objects = match namespace {
            Some(namespace) => kube::Api::namespaced_with(self.client.clone(), namespace, &resource),
            None => kube::Api::all_with(self.client.clone(), &resource),
        };
        Collection { objects, resource }
    }

    async fn own(&self, kind: Kind, namespace: &str) -> Result<Collection, Failure> {
        let group = &self.options.api_group;
        let known = self.resources.lock().get(&(group.clone(), kind.name().to_owned())).cloned();
        match known {
            Some(resource) => Ok(self.collection(resource, Some(namespace))),
            None => self.discover(group, kind.name(), Some(namespace)).await,
        }
    }

    /// A group, and then its sets and Machines. So a write under the group's version rests on no older list.
    pub(super) async fn read_group(&self, id: &Id) -> Result<(Scalable, Store), Failure> {
        let what = format!("read {id}");
        let collection = self.own(id.kind, &id.namespace).await?;
        let object = call(&what, collection.objects.get(&id.name)).await?;
        let group =
            Scalable::read(id.kind, &json!(object), &self.options).map_err(|error| unreadable(&what, &error))?;
        let labels: Vec<_> = group.selector.match_labels.iter().map(|(key, value)| format!("{key}={value}")).collect();
        let selected =
            if labels.is_empty() { ListParams::default() } else { ListParams::default().labels(&labels.join(",")) };
        let sets = async {
            match id.kind {
                Kind::Deployment => self.list(Kind::Set, &id.namespace, &ListParams::default()).await,
                _ => Ok(Vec::new()),
            }
        };
        let (machines, sets) = futures::try_join!(self.list(Kind::Machine, &id.namespace, &selected), sets)?;
        let mut store = Store::default();
        machines.into_iter().chain(sets).for_each(|object| store.insert(object));
        Ok((group, store))
    }

    async fn list(&self, kind: Kind, namespace: &str, params: &ListParams) -> Result<Vec<Object>, Failure> {
        let what = format!("list {} in {namespace}", kind.resource(&self.options.api_group));
        let collection = self.own(kind, namespace).await?;
        let items = call(&what, collection.objects.list(params)).await?.items;
        let convert = |item| collection.convert(item, &self.options).map_err(|error| unreadable(&what, &error));
        items.into_iter().map(convert).collect()
    }

    /// Fails with a conflict if the group has changed in any way since it was read.
    pub(super) async fn scale(&self, group: &Scalable, replicas: u32) -> Result<(), Failure> {
        let what = format!("scale {} to {replicas}", group.id);
        let collection = self.own(group.id.kind, &group.id.namespace).await?;
        let patch = json!({"metadata": {"resourceVersion": group.resource_version}, "spec": {"replicas": replicas}});
        call(&what, collection.objects.patch_scale(&group.id.name, &PatchParams::default(), &Patch::Merge(patch)))
            .await?;
        Ok(())
    }

    /// Sets or removes a Machine's mark, if `applies` still holds of it. Returns whether it did.
    ///
    /// It is an update, because the Cluster Autoscaler has no right to patch Machines.
    pub(super) async fn set_mark(
        &self,
        id: &Id,
        mark: Option<&str>,
        applies: impl Fn(&Machine) -> bool,
    ) -> Result<bool, Failure> {
        let what = format!("{} {id}", if mark.is_some() { "mark" } else { "unmark" });
        let collection = self.own(Kind::Machine, &id.namespace).await?;
        let Some(mut object) = call(&what, collection.objects.get_opt(&id.name)).await? else { return Ok(false) };
        if !applies(&Machine::read(&json!(object), &self.options).map_err(|error| unreadable(&what, &error))?) {
            return Ok(false);
        }
        let annotations = object.metadata.annotations.get_or_insert_default();
        match mark {
            Some(mark) => annotations.insert(self.options.key(DELETE_MACHINE), mark.to_owned()),
            None => annotations.remove(&self.options.key(DELETE_MACHINE)),
        };
        call(&what, collection.objects.replace(&id.name, &PostParams::default(), &object)).await?;
        Ok(true)
    }
}

fn unreadable(what: &str, error: &ObjectError) -> Failure {
    Failure::new(Some(422), what, &error.to_string())
}
