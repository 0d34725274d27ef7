//! Sends each piece of a file where it belongs: to the cluster, the snapshot or the caller's reader.

use std::mem;

use nodecast_core::{Applied, Kind};
use serde::de::IgnoredAny;
use serde_json::Value;

use crate::error::{Cause, Fault, Position};
use crate::gathered::Gathered;
use crate::identity::{Identity, ItemType, kind_by_shape, kind_meant_by};
use crate::load::Reader;
use crate::snapshot::{self, Snapshot};
use crate::split::{Piece, Role};
use crate::spool::Spool;

/// These go to the reader as well as the cluster, since an autoscaler's own flags and state are kept in them.
const SHARED_KINDS: [Kind; 4] = [Kind::Deployment, Kind::DaemonSet, Kind::StatefulSet, Kind::ConfigMap];

/// What a file has held so far, from the least useful to the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Content {
    /// No text but white space.
    Blank,
    /// No document, as in a file of comments.
    Nothing,
    Foreign,
    /// What a query that matches nothing prints.
    EmptyArray,
    Ours,
}

/// A list whose items are arriving.
#[derive(Default)]
struct OpenList {
    item_type: ItemType,
    /// Present while the list has not said what it is.
    waiting: Option<Spool>,
}

/// The reading of one file.
pub(crate) struct Intake<'r> {
    reader: &'r mut dyn Reader,
    gathered: &'r mut Gathered,
    content: Content,
    list: OpenList,
    in_snapshot: bool,
}

impl<'r> Intake<'r> {
    pub(crate) fn new(file: String, gathered: &'r mut Gathered, reader: &'r mut dyn Reader) -> Self {
        reader.start_file(&file);
        gathered.start_file(file);
        Self { reader, gathered, content: Content::Nothing, list: OpenList::default(), in_snapshot: false }
    }

    pub(crate) fn content(&self) -> Content {
        self.content
    }

    pub(crate) fn take(&mut self, Piece { role, text, at, prepared }: Piece<'_>) -> Result<(), Fault> {
        if let Some(object) = prepared {
            let applied = self.gathered.input.cluster.merge_prepared(object);
            self.gathered.note_object(applied, text);
            self.content = Content::Ours;
            return Ok(());
        }
        self.content = self.content.max(Content::Foreign);
        let mut list = mem::take(&mut self.list);
        let outcome = match role {
            Role::Document => self.object(text, at, &mut OpenList::default()),
            Role::ListStart => self.start_list(text).map(|started| list = started),
            Role::Item => self.item(text, at, &mut list),
            Role::ListEnd => self.end_list(text, at, mem::take(&mut list)),
        };
        self.list = list;
        outcome.map_err(|fault| fault.or_at(at))
    }

    /// `head` is the list as far as its `items`.
    fn start_list(&mut self, head: &str) -> Result<OpenList, Fault> {
        let identity = Identity::of(head.as_bytes());
        if snapshot::is_snapshot(&identity) {
            self.content = Content::Ours;
            self.in_snapshot = true;
            self.gathered.start_snapshot();
            snapshot::check_format(head)?;
        }
        Ok(OpenList { item_type: ItemType::of(&identity), waiting: identity.kind.is_none().then(Spool::default) })
    }

    /// `text` is the list less the items that have been taken.
    fn end_list(&mut self, text: &str, at: Position, list: OpenList) -> Result<(), Fault> {
        let identity = Identity::of(text.as_bytes());
        let document = parse(text, at)?;
        if snapshot::is_snapshot(&identity) {
            return self.end_snapshot(text);
        }
        let Some(kind) = &identity.kind else {
            return if self.offer(&document)? { Ok(()) } else { Err(Cause::ListWithoutKind.into()) };
        };
        if !kind.ends_with("List") && identity.api_version.is_none() {
            return self.offer(&document).map(drop);
        }
        self.content = Content::Ours;
        if kind.ends_with("List") && !matches!(document["items"], Value::Null | Value::Array(_)) {
            return Err(Cause::NotItems.into());
        }
        let promises_more = document["metadata"]["continue"].as_str().is_some_and(|token| !token.is_empty());
        self.gathered.note_page(kind, promises_more);
        let mut known = OpenList { item_type: ItemType::of(&identity), waiting: None };
        let Some(waiting) = list.waiting else { return Ok(()) };
        waiting.replay(|text, at| self.item(text, at, &mut known).map_err(|fault| fault.or_at(at)))
    }

    fn end_snapshot(&mut self, text: &str) -> Result<(), Fault> {
        self.content = Content::Ours;
        self.in_snapshot = false;
        let snapshot = Snapshot::from_json(text)?;
        if self.gathered.input.snapshot.as_ref().is_some_and(|first| *first != snapshot) {
            return Err(Cause::SecondSnapshot.into());
        }
        self.gathered.input.snapshot = Some(snapshot);
        self.gathered.end_snapshot();
        self.gathered.layer_has_objects = true;
        Ok(())
    }

    fn item(&mut self, text: &str, at: Position, list: &mut OpenList) -> Result<(), Fault> {
        if text.starts_with('{') {
            return self.object(text, at, list);
        }
        check_syntax(text, at)?;
        if text == "null" { Ok(()) } else { Err(Cause::NotItems.into()) }
    }

    fn object(&mut self, text: &str, at: Position, list: &mut OpenList) -> Result<(), Fault> {
        if text.starts_with('{') && self.merge(text, at, &list.item_type)? {
            return Ok(());
        }
        let identity = Identity::of(text.as_bytes());
        if let Some(waiting) = list.waiting.as_mut().filter(|_| identity.kind.is_none()) {
            check_syntax(text, at)?;
            return waiting.push(text, at);
        }
        match parse(text, at)? {
            Value::Array(elements) => {
                if elements.is_empty() {
                    self.content = self.content.max(Content::EmptyArray);
                }
                elements.iter().try_for_each(|element| self.object(&element.to_string(), at, &mut OpenList::default()))
            }
            document if document.get("items").is_some() => self.whole_list(text, at, &document),
            document @ Value::Object(_) => self.other(text, at, identity, typed(document, &list.item_type)),
            _ => Ok(()),
        }
    }

    /// Whether the cluster knows the object's kind.
    fn merge(&mut self, text: &str, at: Position, item_type: &ItemType) -> Result<bool, Fault> {
        match self.gathered.input.cluster.merge_json(text, item_type.kind) {
            Ok(Applied::Skipped) => return Ok(false),
            Ok(applied) => self.gathered.note_object(applied, text),
            Err(error) => {
                check_syntax(text, at)?;
                if error.kind().is_none() {
                    return Ok(false);
                }
                // The controller carries on past any object, so its snapshot must too.
                if !error.is_contained() && !self.in_snapshot {
                    return Err(Cause::Object(error).into());
                }
                self.gathered.layer_has_objects = true;
            }
        }
        self.content = Content::Ours;
        let kind = item_type.kind.or_else(|| Kind::from_name(&Identity::kind_of(text.as_bytes())?));
        if kind.is_some_and(|kind| SHARED_KINDS.contains(&kind)) {
            self.offer(&typed(parse(text, at)?, item_type))?;
        }
        // The cluster keeps no template of these. Nearly all are a Deployment's, and are not worth a second parse.
        if matches!(kind, Some(Kind::ReplicaSet | Kind::ReplicationController)) && !text.contains("\"ownerReferences\"")
        {
            self.keep_pod_templates(text, &typed(parse(text, at)?, item_type));
        }
        Ok(true)
    }

    fn keep_pod_templates(&mut self, text: &str, document: &Value) {
        match self.gathered.input.cluster.merge_pod_templates(document) {
            Ok(Applied::Skipped) => {}
            Ok(applied) => self.gathered.note_object(applied, text),
            Err(error) => self.gathered.note_unreadable_template(&error),
        }
    }

    /// A list that was not streamed: one inside another, or one whose items are `null` or an alias.
    fn whole_list(&mut self, text: &str, at: Position, document: &Value) -> Result<(), Fault> {
        let mut list = self.start_list(text)?;
        for item in document["items"].as_array().into_iter().flatten() {
            self.item(&item.to_string(), at, &mut list)?;
        }
        self.end_list(text, at, list)
    }

    /// An object that the cluster has skipped.
    fn other(&mut self, text: &str, at: Position, identity: Identity, document: Value) -> Result<(), Fault> {
        if snapshot::is_snapshot(&identity) {
            return self.end_snapshot(text);
        }
        if self.offer(&document)? {
            return Ok(());
        }
        let api_version = document["apiVersion"].as_str();
        if let Some(kind) = document["kind"].as_str().filter(|kind| !kind.is_empty()) {
            let Some(api_version) = api_version else { return Ok(()) };
            self.content = Content::Ours;
            let cause = match kind_meant_by(api_version, kind) {
                Some(meant) => Cause::Mistyped { found: format!("{api_version} {kind}"), meant },
                None if !kind.is_ascii() => Cause::KindNotAscii,
                None => {
                    self.keep_pod_templates(text, &document);
                    return Ok(());
                }
            };
            return Err(cause.at(at).within(text.as_bytes()));
        }
        let Some(name) = document["metadata"]["name"].as_str() else { return Ok(()) };
        if let Some(kind) = kind_by_shape(&document) {
            let guess = ItemType { name: Some(kind.name().to_owned()), api_version: None, kind: Some(kind) };
            if self.merge(text, at, &guess)? {
                return Ok(());
            }
        }
        if api_version.is_some() || document["metadata"]["uid"].is_string() || self.content == Content::Ours {
            self.gathered.note_object_without_kind(name);
        }
        Ok(())
    }

    fn offer(&mut self, document: &Value) -> Result<bool, Fault> {
        let taken = self.reader.read(document).map_err(Cause::Reader)?;
        if taken {
            self.content = Content::Ours;
        }
        Ok(taken)
    }
}

/// The item with the `kind` and `apiVersion` that its list gives it.
fn typed(mut item: Value, item_type: &ItemType) -> Value {
    if item_type.name.is_some()
        && let Value::Object(fields) = &mut item
    {
        for (key, given) in [("kind", &item_type.name), ("apiVersion", &item_type.api_version)] {
            if let Some(given) = given.as_deref().filter(|_| fields.get(key).is_none_or(Value::is_null)) {
                fields.insert(key.to_owned(), given.into());
            }
        }
    }
    item
}

fn parse(text: &str, at: Position) -> Result<Value, Fault> {
    serde_json::from_str(text).map_err(|error| Fault::in_json(&error, text.as_bytes(), at))
}

fn check_syntax(text: &str, at: Position) -> Result<(), Fault> {
    serde_json::from_str(text).map(|IgnoredAny| ()).map_err(|error| Fault::in_json(&error, text.as_bytes(), at))
}
