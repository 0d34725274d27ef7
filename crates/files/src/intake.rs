//! Sends each piece of a file where it belongs: to the cluster, the snapshot or the caller's reader.

use std::collections::BTreeMap;
use std::mem;

use nodecast_core::{Applied, Finding, Kind};
use serde::de::IgnoredAny;
use serde_json::Value;

use crate::error::{Cause, Fault, Position};
use crate::identity::{Identity, ItemType, kind_by_shape, kind_meant_by};
use crate::load::{Input, Reader};
use crate::snapshot::{self, Snapshot};
use crate::split::{Piece, Role};
use crate::spool::Spool;

/// These go to the reader as well as the cluster, since an autoscaler's own flags and state are kept in them.
const SHARED_KINDS: [Kind; 2] = [Kind::Deployment, Kind::ConfigMap];

/// What a file has held so far, from the least useful to the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Content {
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

pub(crate) struct Intake<'r> {
    reader: &'r mut dyn Reader,
    input: Input,
    file: String,
    content: Content,
    list: OpenList,
    in_snapshot: bool,
    /// For each kind of list, the file of a page that promises more, or `None` once a last page has come.
    open_pages: BTreeMap<String, Option<String>>,
    /// For each file, how many objects of unknown kind it has, and the first of them.
    without_kind: BTreeMap<String, (usize, String)>,
}

impl<'r> Intake<'r> {
    pub(crate) fn new(reader: &'r mut dyn Reader) -> Self {
        Self {
            reader,
            input: Input::default(),
            file: String::new(),
            content: Content::Nothing,
            list: OpenList::default(),
            in_snapshot: false,
            open_pages: BTreeMap::new(),
            without_kind: BTreeMap::new(),
        }
    }

    pub(crate) fn start_file(&mut self, name: String) {
        self.file = name;
        self.content = Content::Nothing;
        self.list = OpenList::default();
    }

    pub(crate) fn content(&self) -> Content {
        self.content
    }

    pub(crate) fn report(&mut self, message: String) {
        self.input.findings.push(Finding::warning("input-incomplete", message));
    }

    pub(crate) fn take(&mut self, Piece { role, text, at, prepared }: Piece<'_>) -> Result<(), Fault> {
        if let Some(object) = prepared {
            self.input.cluster.merge_prepared(object);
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

    pub(crate) fn finish(mut self) -> Result<Input, Cause> {
        for (kind, file) in mem::take(&mut self.open_pages) {
            if let Some(file) = file {
                self.report(format!("the {kind} in {file} has a continue token, and its last page is missing"));
            }
        }
        for (file, (count, first)) in mem::take(&mut self.without_kind) {
            self.report(format!("objects in {file} have no kind and are left out: {count}, starting with {first}"));
        }
        let Input { cluster, snapshot, .. } = &mut self.input;
        match snapshot {
            Some(snapshot) => snapshot.listed.iter().for_each(|&kind| cluster.finish_relist(kind)),
            None => _ = cluster.stand_in_for_workloads().map_err(Cause::Object)?,
        }
        Ok(self.input)
    }

    /// `head` is the list as far as its `items`.
    fn start_list(&mut self, head: &str) -> Result<OpenList, Fault> {
        let identity = Identity::of(head.as_bytes());
        if snapshot::is_snapshot(&identity) {
            self.content = Content::Ours;
            self.in_snapshot = true;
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
        let page = self.open_pages.entry(kind.clone()).or_insert_with(|| Some(self.file.clone()));
        if !promises_more {
            *page = None;
        }
        let mut known = OpenList { item_type: ItemType::of(&identity), waiting: None };
        let Some(waiting) = list.waiting else { return Ok(()) };
        waiting.replay(|text, at| self.item(text, at, &mut known).map_err(|fault| fault.or_at(at)))
    }

    fn end_snapshot(&mut self, text: &str) -> Result<(), Fault> {
        self.content = Content::Ours;
        self.in_snapshot = false;
        let snapshot = Snapshot::from_json(text)?;
        if self.input.snapshot.as_ref().is_some_and(|first| *first != snapshot) {
            return Err(Cause::SecondSnapshot.into());
        }
        self.input.snapshot = Some(snapshot);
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
        match self.input.cluster.merge_json(text, item_type.kind) {
            Ok(Applied::Skipped) => return Ok(false),
            Ok(_) => {}
            Err(error) => {
                check_syntax(text, at)?;
                if error.kind().is_none() {
                    return Ok(false);
                }
                // The controller carries on past any object, so its snapshot must too.
                if !error.is_contained() && !self.in_snapshot {
                    return Err(Cause::Object(error).into());
                }
            }
        }
        self.content = Content::Ours;
        let kind = item_type.kind.or_else(|| Kind::from_name(&Identity::kind_of(text.as_bytes())?));
        if kind.is_some_and(|kind| SHARED_KINDS.contains(&kind)) {
            self.offer(&typed(parse(text, at)?, item_type))?;
        }
        Ok(true)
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
                None => return Ok(()),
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
            self.without_kind.entry(self.file.clone()).or_insert_with(|| (0, name.to_owned())).0 += 1;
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
