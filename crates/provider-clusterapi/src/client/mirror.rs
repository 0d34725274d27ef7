//! A copy of the management cluster's objects, which watches keep up to date.
//!
//! Each kind has a feed for each namespace that discovery names. A feed that fails starts again from a new list, so
//! its copy is either current or known not to be.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use futures::TryStreamExt;
use futures::future::join_all;
use kube::ResourceExt;
use kube::runtime::watcher::{self, Event};
use nodecast_core::{Finding, Fix, ProviderError};
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};

use super::api::{Api, Failure};
use crate::annotations::Annotations;
use crate::names::{Kind, is_dns_name};
use crate::objects::ObjectError;
use crate::store::{Object, Store};

/// How long a read waits for a feed's first list.
const LIST_TIMEOUT: Duration = Duration::from_secs(40);
/// How long one watch request lasts. A connection that has died in silence is found soon after.
const WATCH_SECONDS: u32 = 60;
const RETRY: Duration = Duration::from_secs(3);
/// The wait after an answer that only an operator can change: a kind that is forbidden, or not installed.
const SLOW_RETRY: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Mode {
    Watch,
    List,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Subject {
    api_group: String,
    kind: String,
    namespace: Option<String>,
}

/// By namespace and name.
type Objects = BTreeMap<(Option<String>, String), Result<Object, ObjectError>>;

/// `None` until the first attempt has ended.
type Contents = Option<Result<Objects, Failure>>;

struct Feed {
    contents: watch::Receiver<Contents>,
    task: JoinHandle<()>,
}

impl Drop for Feed {
    fn drop(&mut self) {
        self.task.abort();
    }
}

pub(super) struct Mirror {
    api: Arc<Api>,
    mode: Mode,
    feeds: Mutex<BTreeMap<Subject, Arc<Feed>>>,
}

impl Mirror {
    pub(super) fn new(api: Arc<Api>, mode: Mode) -> Self {
        Self { api, mode, feeds: Mutex::default() }
    }

    /// The objects, and findings about those that could not be read.
    pub(super) async fn read(&self) -> Result<(Store, Vec<Finding>), ProviderError> {
        let mut store = Store::default();
        let mut findings = Vec::new();
        let own = self.own_subjects();
        for (subject, outcome) in self.read_all(&own).await {
            match outcome {
                Ok(objects) => add(objects, &mut store, &mut findings),
                // An installation may lack any kind of group.
                Err(failure) if failure.is_not_found() && subject.kind != Kind::Machine.name() => {}
                Err(failure) if failure.is_forbidden() && subject.kind == Kind::Pool.name() => {
                    findings.push(denied(&failure, "no MachinePool is managed"));
                }
                Err(failure) => return Err(failure.into()),
            }
        }
        let templates = self.template_subjects(&store);
        for (_, outcome) in self.read_all(&templates).await {
            match outcome {
                Ok(objects) => add(objects, &mut store, &mut findings),
                Err(failure) if failure.is_not_found() => {}
                Err(failure) if failure.is_forbidden() => {
                    findings.push(denied(&failure, "only annotations and nodes give those groups' sizes"));
                }
                Err(failure) => {
                    let message = format!("{failure}; only annotations and nodes give those groups' sizes");
                    findings.push(Finding::warning("unreadable", message));
                }
            }
        }
        let is_needed = |subject: &Subject| own.contains(subject) || templates.contains(subject);
        self.feeds.lock().retain(|subject, _| self.mode == Mode::Watch && is_needed(subject));
        Ok((store, findings))
    }

    /// With a namespace in each discovery flag, rights in those namespaces are enough.
    fn namespaces(&self) -> Vec<Option<String>> {
        let named: BTreeSet<_> = self.api.options.discovery.iter().map(|it| it.namespace.clone()).collect();
        if named.is_empty() || named.contains(&None) { vec![None] } else { Vec::from_iter(named) }
    }

    fn own_subjects(&self) -> BTreeSet<Subject> {
        let mut subjects = BTreeSet::new();
        for namespace in self.namespaces() {
            subjects.extend(Kind::ALL.map(|kind| Subject {
                api_group: self.api.options.api_group.clone(),
                kind: kind.name().to_owned(),
                namespace: namespace.clone(),
            }));
        }
        subjects
    }

    /// The kinds that the groups' `infrastructureRef`s name.
    fn template_subjects(&self, store: &Store) -> BTreeSet<Subject> {
        let options = &self.api.options;
        let is_cluster_wide = self.namespaces() == [None];
        let mut subjects = BTreeSet::new();
        for group in store.discovered(options).filter(|group| Annotations::of(group, options).limits().is_some()) {
            let template = &group.launch.infrastructure;
            if is_dns_name(&template.api_group) {
                subjects.insert(Subject {
                    api_group: template.api_group.clone(),
                    kind: template.kind.clone(),
                    namespace: Some(group.id.namespace.clone()).filter(|_| !is_cluster_wide),
                });
            }
        }
        subjects
    }

    async fn read_all<'s>(&self, subjects: &'s BTreeSet<Subject>) -> Vec<(&'s Subject, Result<Objects, Failure>)> {
        let read = async |subject: &'s Subject| {
            let feed = self.feed(subject);
            let mut contents = feed.contents.clone();
            let _ = timeout(LIST_TIMEOUT, contents.wait_for(Option::is_some)).await;
            let unanswered = || Err(Failure::new(None, &format!("list {}s", subject.kind), "there is no answer yet"));
            let objects = contents.borrow().clone().unwrap_or_else(unanswered);
            (subject, objects)
        };
        join_all(subjects.iter().map(read)).await
    }

    fn feed(&self, subject: &Subject) -> Arc<Feed> {
        let start = || {
            let (sender, contents) = watch::channel(None);
            let task = tokio::spawn(keep(self.api.clone(), subject.clone(), self.mode, sender));
            Arc::new(Feed { contents, task })
        };
        match self.mode {
            Mode::Watch => self.feeds.lock().entry(subject.clone()).or_insert_with(start).clone(),
            Mode::List => start(),
        }
    }
}

fn add(objects: Objects, store: &mut Store, findings: &mut Vec<Finding>) {
    for object in objects.into_values() {
        match object {
            Ok(object) => store.insert(object),
            Err(error) => {
                let fix = Fix::advice("correct the field that is named");
                findings.push(Finding::error("unreadable", error.to_string()).fixed_by(fix));
            }
        }
    }
}

fn denied(failure: &Failure, loss: &str) -> Finding {
    let fix = Fix::advice("allow get, list and watch on that resource in the management cluster");
    Finding::warning("permission-denied", format!("{loss}: {failure}")).fixed_by(fix)
}

/// Keeps one feed's contents current, or in [`Mode::List`] fills them once.
async fn keep(api: Arc<Api>, subject: Subject, mode: Mode, contents: watch::Sender<Contents>) {
    while let Err(failure) = follow(&api, &subject, mode, &contents).await {
        let wait = if failure.is_forbidden() || failure.is_not_found() { SLOW_RETRY } else { RETRY };
        contents.send_replace(Some(Err(failure)));
        sleep(wait).await;
    }
}

async fn follow(api: &Api, subject: &Subject, mode: Mode, contents: &watch::Sender<Contents>) -> Result<(), Failure> {
    let collection = api.discover(&subject.api_group, &subject.kind, subject.namespace.as_deref()).await?;
    let what = format!(
        "{} {}.{}",
        if mode == Mode::Watch { "watch" } else { "list" },
        collection.resource.plural,
        subject.api_group
    );
    let config = watcher::Config::default().timeout(WATCH_SECONDS);
    let mut events = std::pin::pin!(watcher::watcher(collection.objects.clone(), config));
    let mut listed = Objects::new();
    let edit = |edit: &mut dyn FnMut(&mut Objects)| {
        contents.send_modify(|contents| contents.iter_mut().flatten().for_each(&mut *edit));
    };
    loop {
        match events.try_next().await {
            Ok(Some(Event::Init)) => listed.clear(),
            Ok(Some(Event::InitApply(object))) => {
                listed.insert((object.namespace(), object.name_any()), collection.convert(object, &api.options));
            }
            Ok(Some(Event::InitDone)) => {
                contents.send_replace(Some(Ok(std::mem::take(&mut listed))));
                if mode == Mode::List {
                    return Ok(());
                }
            }
            Ok(Some(Event::Apply(object))) => {
                let key = (object.namespace(), object.name_any());
                let converted = collection.convert(object, &api.options);
                edit(&mut |objects| drop(objects.insert(key.clone(), converted.clone())));
            }
            Ok(Some(Event::Delete(object))) => {
                edit(&mut |objects| drop(objects.remove(&(object.namespace(), object.name_any()))));
            }
            // The watch has expired, and the watcher lists again by itself.
            Err(watcher::Error::WatchError(status)) if status.code == 410 => {}
            Err(error) => return Err(failure_of(&what, &error)),
            Ok(None) => return Err(Failure::new(None, &what, "the watch has ended")),
        }
    }
}

fn failure_of(what: &str, error: &watcher::Error) -> Failure {
    use watcher::Error::{InitialListFailed, WatchFailed, WatchStartFailed};
    match error {
        InitialListFailed(error) | WatchStartFailed(error) | WatchFailed(error) => {
            let failure = Failure::of_kube(what, error);
            // The kind was served a moment ago, so its version has gone. That must not read as "there are none".
            if failure.is_not_found() { Failure::new(None, what, "that version is no longer served") } else { failure }
        }
        _ => Failure::new(None, what, &error.to_string()),
    }
}
