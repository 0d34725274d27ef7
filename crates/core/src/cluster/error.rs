//! An object that could not be read.

use serde_json::Value;

use super::Kind;

/// An object that could not be read. Its text names the kind, the object, the field and the cause.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{object}: {cause}")]
pub struct ObjectError {
    kind: Option<Kind>,
    object: String,
    cause: String,
    contained: bool,
}

impl ObjectError {
    pub(super) fn new(kind: Kind, named: Option<&Named>, cause: String) -> Self {
        let object = match named {
            Some(Named { namespace, name, .. }) if kind.is_namespaced() => format!("{kind} {namespace}/{name}"),
            Some(Named { name, .. }) => format!("{kind} {name}"),
            None => format!("a {kind}"),
        };
        Self { kind: Some(kind), object, cause, contained: false }
    }

    pub(super) fn of_unknown_kind(cause: String) -> Self {
        Self { kind: None, object: "an object".to_owned(), cause, contained: false }
    }

    pub(super) fn of_other_kind(object: String, cause: String) -> Self {
        Self { kind: None, object, cause, contained: false }
    }

    pub(super) fn contained(self) -> Self {
        Self { contained: true, ..self }
    }

    /// The object's kind, if that much could be read.
    pub fn kind(&self) -> Option<Kind> {
        self.kind
    }

    /// Whether the fault stays with one pod, which the cluster keeps as unreadable: plans report it, keep its node,
    /// and are otherwise sound.
    pub fn is_contained(&self) -> bool {
        self.contained
    }
}

/// What can still be told of an unreadable object.
pub(super) struct Named {
    pub(super) namespace: String,
    pub(super) name: String,
    pub(super) node: Option<String>,
}

impl Named {
    pub(super) fn salvage(kind: Kind, json: &str) -> Option<Self> {
        let object: Value = serde_json::from_str(json).ok()?;
        let text = |path| object.pointer(path)?.as_str().filter(|text| !text.is_empty()).map(str::to_owned);
        let namespace = kind.is_namespaced().then(|| text("/metadata/namespace").unwrap_or_else(|| "default".into()));
        Some(Self {
            namespace: namespace.unwrap_or_default(),
            name: text("/metadata/name")?,
            node: text("/spec/nodeName"),
        })
    }
}
