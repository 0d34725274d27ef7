//! The API server's storage: versions, paged lists, and watches that can stall, break and expire.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::StreamExt;
use futures::channel::mpsc::{UnboundedSender, unbounded};
use nodecast_core::Kind;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep_until};

use crate::api::{ApiError, Lines, ObjectRef, Query};

const PAGE: usize = 16;

#[derive(Default)]
pub(crate) struct Server {
    version: u64,
    objects: BTreeMap<Kind, BTreeMap<String, Arc<str>>>,
    history: Vec<Change>,
    /// Watches from before this version have expired.
    compacted: u64,
    watchers: Vec<(Kind, UnboundedSender<(Instant, String)>)>,
    /// The watch of each of these kinds delivers nothing until then, and gives no sign of it.
    pub(crate) stalls: BTreeMap<Kind, Instant>,
    /// The rest of each list that is being paged, as it stood at its first page.
    pages: Vec<Listing>,
    /// ConfigMaps and Leases.
    pub(crate) documents: BTreeMap<ObjectRef, Value>,
    pub(crate) events: Vec<Value>,
}

#[derive(Default)]
struct Listing {
    version: u64,
    items: Vec<Arc<str>>,
}

struct Change {
    kind: Kind,
    version: u64,
    line: String,
}

pub(crate) fn refusal(code: u16, message: &str) -> ApiError {
    ApiError::new(code, message)
}

impl Server {
    pub(crate) fn put(&mut self, kind: Kind, name: &str, object: &mut Value) {
        self.stamp(object);
        let text: Arc<str> = serde_json::to_string(object).unwrap().into();
        let old = self.objects.entry(kind).or_default().insert(name.to_owned(), text.clone());
        self.announce(kind, if old.is_some() { "MODIFIED" } else { "ADDED" }, &text);
    }

    pub(crate) fn remove(&mut self, kind: Kind, name: &str) {
        self.objects.entry(kind).or_default().remove(name);
        self.version += 1;
        let namespace = if kind == Kind::Node { "" } else { "default" };
        let metadata = json!({ "namespace": namespace, "name": name, "resourceVersion": self.version.to_string() });
        self.announce(kind, "DELETED", &json!({ "metadata": metadata }).to_string());
    }

    pub(crate) fn text(&self, kind: Kind, name: &str) -> Option<&str> {
        self.objects.get(&kind)?.get(name).map(|text| &**text)
    }

    /// Stores a ConfigMap or a Lease.
    pub(crate) fn file(&mut self, at: &ObjectRef, mut object: Value) -> Value {
        self.stamp(&mut object);
        self.documents.insert(at.clone(), object.clone());
        object
    }

    pub(crate) fn list(&mut self, query: &Query, token: Option<&str>) -> String {
        let Listing { version, mut items } = match token {
            Some(token) => std::mem::take(&mut self.pages[token.parse::<usize>().unwrap()]),
            None => self.select(query),
        };
        let mut token = String::new();
        if items.len() > PAGE {
            token = self.pages.len().to_string();
            self.pages.push(Listing { version, items: items.split_off(PAGE) });
        }
        format!(
            r#"{{"metadata":{{"resourceVersion":"{version}","continue":"{token}"}},"items":[{}]}}"#,
            items.join(",")
        )
    }

    fn select(&self, query: &Query) -> Listing {
        let all = self.objects.get(&query.kind()).into_iter().flat_map(BTreeMap::values);
        let mut items: Vec<Arc<str>> = all.cloned().collect();
        // Parsing each object would be slow, so the selector `spec.nodeName=a` is looked for as `"nodeName":"a"`.
        if let Some((path, value)) = query.field_selector().and_then(|selector| selector.split_once('=')) {
            let field = format!(r#""{}":"{value}""#, path.rsplit('.').next().unwrap());
            items.retain(|text| text.contains(&field));
        }
        Listing { version: self.version, items }
    }

    pub(crate) fn watch(&mut self, kind: Kind, version: u64) -> Lines {
        if version < self.compacted {
            let expired =
                r#"{"type":"ERROR","object":{"kind":"Status","code":410,"message":"too old resource version"}}"#;
            return futures::stream::iter([Ok(expired.to_owned())]).boxed();
        }
        let (sender, receiver) = unbounded();
        for change in self.history.iter().filter(|change| change.kind == kind && change.version > version) {
            sender.unbounded_send((self.delivery(kind), change.line.clone())).unwrap();
        }
        self.watchers.push((kind, sender));
        let deliver = |(due, line)| async move {
            if due > Instant::now() {
                sleep_until(due).await;
            }
            Ok(line)
        };
        receiver.then(deliver).boxed()
    }

    /// Ends every watch, and forgets the history from which they could be resumed.
    pub(crate) fn restart(&mut self) {
        self.watchers.clear();
        self.history.clear();
        self.compacted = self.version;
    }

    fn stamp(&mut self, object: &mut Value) {
        self.version += 1;
        object["metadata"]["resourceVersion"] = self.version.to_string().into();
    }

    fn announce(&mut self, kind: Kind, verb: &str, text: &str) {
        let line = format!(r#"{{"type":"{verb}","object":{text}}}"#);
        let due = self.delivery(kind);
        // A watcher that has hung up is dropped.
        self.watchers
            .retain(|(watched, sender)| *watched != kind || sender.unbounded_send((due, line.clone())).is_ok());
        self.history.push(Change { kind, version: self.version, line });
    }

    fn delivery(&self, kind: Kind) -> Instant {
        self.stalls.get(&kind).copied().unwrap_or_else(Instant::now)
    }
}
