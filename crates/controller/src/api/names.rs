//! Names for objects and lists, and their URLs.

use nodecast_core::Kind;

/// Small pages bound the memory that a first list takes.
const PAGE: &str = "250";
/// The server ends each watch after so many seconds, and it is then resumed.
const WATCH_SECONDS: &str = "300";
/// The one ConfigMap that planning reads.
const PRIORITIES: &str = "cluster-autoscaler-priority-expander";

/// What the controller reads or writes singly.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Resource {
    Node,
    Pod,
    Eviction,
    ConfigMap,
    Event,
    Lease,
}

/// One object.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct ObjectRef {
    pub(crate) resource: Resource,
    pub(crate) namespace: String,
    pub(crate) name: String,
}

impl ObjectRef {
    pub(crate) fn new(resource: Resource, namespace: &str, name: &str) -> Self {
        Self { resource, namespace: namespace.to_owned(), name: name.to_owned() }
    }

    pub(crate) fn node(name: &str) -> Self {
        Self::new(Resource::Node, "", name)
    }

    pub(crate) fn priorities(namespace: &str) -> Self {
        Self::new(Resource::ConfigMap, namespace, PRIORITIES)
    }

    pub(super) fn path(&self) -> String {
        format!("{}/{}", self.collection(), escaped(&self.name))
    }

    /// Where it is created.
    pub(super) fn collection(&self) -> String {
        let namespace = escaped(&self.namespace);
        match self.resource {
            Resource::Node => "/api/v1/nodes".to_owned(),
            Resource::Pod => format!("/api/v1/namespaces/{namespace}/pods"),
            Resource::Eviction => format!("/api/v1/namespaces/{namespace}/pods/{}/eviction", escaped(&self.name)),
            Resource::ConfigMap => format!("/api/v1/namespaces/{namespace}/configmaps"),
            Resource::Event => format!("/api/v1/namespaces/{namespace}/events"),
            Resource::Lease => format!("/apis/coordination.k8s.io/v1/namespaces/{namespace}/leases"),
        }
    }
}

/// The objects of one kind, or some of them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Query {
    pub(crate) kind: Kind,
    pub(crate) namespace: Option<String>,
    /// A field selector's path and value.
    pub(crate) field: Option<(&'static str, String)>,
}

impl Query {
    pub(crate) fn all(kind: Kind) -> Self {
        Self { kind, namespace: None, field: None }
    }

    /// What planning reads of this kind. `namespace` holds the priority ConfigMap.
    pub(crate) fn for_planning(kind: Kind, namespace: &str) -> Self {
        if kind != Kind::ConfigMap {
            return Self::all(kind);
        }
        Self { kind, namespace: Some(namespace.to_owned()), field: Some(("metadata.name", PRIORITIES.to_owned())) }
    }

    pub(crate) fn pods_on(node: &str) -> Self {
        Self { field: Some(("spec.nodeName", node.to_owned())), ..Self::all(Kind::Pod) }
    }

    /// The RBAC rule that allows listing and watching it.
    pub(crate) fn rule(&self) -> String {
        let group = self.kind.api_version().rsplit_once('/').map_or("", |(group, _)| group);
        format!("{{apiGroups: [{group:?}], resources: [{}], verbs: [list, watch]}}", self.kind.plural())
    }

    pub(super) fn list_path(&self, token: Option<&str>) -> String {
        self.path([("limit", PAGE)].into_iter().chain(token.map(|token| ("continue", token))))
    }

    pub(super) fn watch_path(&self, version: &str) -> String {
        let resume = [("resourceVersion", version), ("allowWatchBookmarks", "true")];
        self.path([("watch", "true"), ("timeoutSeconds", WATCH_SECONDS)].into_iter().chain(resume))
    }

    fn path<'a>(&self, parameters: impl Iterator<Item = (&'a str, &'a str)>) -> String {
        let version = self.kind.api_version();
        let root = if version.contains('/') { "apis" } else { "api" };
        let scope = self.namespace.as_ref().map(|name| format!("/namespaces/{}", escaped(name))).unwrap_or_default();
        let mut query = form_urlencoded::Serializer::new(String::new());
        query.extend_pairs(parameters);
        query.extend_pairs(self.field.iter().map(|(path, value)| ("fieldSelector", format!("{path}={value}"))));
        format!("/{root}/{version}{scope}/{}?{}", self.kind.plural(), query.finish())
    }
}

fn escaped(segment: &str) -> String {
    form_urlencoded::byte_serialize(segment.as_bytes()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_are_paged_and_narrowed_on_the_server() {
        assert_eq!(
            Query::all(Kind::CsiNode).list_path(Some("a+b")),
            "/apis/storage.k8s.io/v1/csinodes?limit=250&continue=a%2Bb"
        );
        assert_eq!(Query::pods_on("n1").list_path(None), "/api/v1/pods?limit=250&fieldSelector=spec.nodeName%3Dn1");
        let priorities = Query::for_planning(Kind::ConfigMap, "ops").watch_path("7");
        assert!(priorities.starts_with("/api/v1/namespaces/ops/configmaps?watch=true&"), "{priorities}");
        assert!(priorities.ends_with("fieldSelector=metadata.name%3Dcluster-autoscaler-priority-expander"));
    }

    #[test]
    fn a_name_stays_one_segment() {
        let path = ObjectRef::new(Resource::ConfigMap, "a/b", "c?d").path();
        assert_eq!(path, "/api/v1/namespaces/a%2Fb/configmaps/c%3Fd");
    }
}
