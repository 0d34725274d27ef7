//! A management cluster in memory: an API server with resource versions and watches, and Cluster API's controllers.
//!
//! The controllers act only when told to, so a test decides what they have seen.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use axum::body::Body;
use axum::extract::State;
use axum::http::{Method, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use futures::StreamExt;
use futures::channel::mpsc::{UnboundedSender, unbounded};
use nodecast_clusterapi::{ClusterApiProvider, Options};
use serde_json::{Value, json};

use crate::objects::{MARK, deployment, machine, set_of};

const OWN_KINDS: [&str; 4] = ["MachineDeployment", "MachineSet", "MachinePool", "Machine"];

/// What happens to a request.
pub(crate) enum Fault {
    /// Somebody else gets in first.
    Before(Box<dyn FnOnce(&mut Cluster) + Send>),
    Status(u16),
    /// It takes effect, and answers 500.
    LostReply,
    /// It is never answered, and takes effect only at [`Cluster::land_held`].
    Held,
}

#[derive(Default)]
pub(crate) struct Cluster {
    /// By plural and name.
    objects: BTreeMap<(String, String), Value>,
    /// Each change, with its plural. Its position is its resource version.
    history: Vec<(String, String)>,
    watches: Vec<(String, UnboundedSender<String>)>,
    /// Each is for the next request that starts with its text, such as `PUT machines`.
    faults: Vec<(String, Fault)>,
    held: Vec<(String, String, Value)>,
    pub forbidden: Vec<&'static str>,
    pub requests: Vec<String>,
    /// The Machines that the controllers have deleted.
    pub deleted: Vec<String>,
    serial: u32,
}

fn plural_of(kind: &str) -> String {
    kind.to_lowercase() + "s"
}

fn name_of(object: &Value) -> String {
    object["metadata"]["name"].as_str().unwrap().to_owned()
}

impl Cluster {
    pub(crate) fn put(&mut self, mut object: Value) {
        object["metadata"]["resourceVersion"] = json!((self.history.len() + 1).to_string());
        let plural = plural_of(object["kind"].as_str().unwrap());
        self.announce(&plural, "MODIFIED", &object);
        self.objects.insert((plural, name_of(&object)), object);
    }

    fn announce(&mut self, plural: &str, change: &str, object: &Value) {
        let line = format!("{}\n", json!({"type": change, "object": object}));
        self.watches.retain(|(watched, watch)| watched != plural || watch.unbounded_send(line.clone()).is_ok());
        self.history.push((plural.to_owned(), line));
    }

    pub(crate) fn get(&self, plural: &str, name: &str) -> Value {
        self.objects[&(plural.to_owned(), name.to_owned())].clone()
    }

    pub(crate) fn all(&self, plural: &str) -> Vec<Value> {
        self.objects.iter().filter(|((own, _), _)| own == plural).map(|(_, object)| object.clone()).collect()
    }

    pub(crate) fn edit(&mut self, plural: &str, name: &str, edit: impl FnOnce(&mut Value)) {
        let mut object = self.get(plural, name);
        edit(&mut object);
        self.put(object);
    }

    pub(crate) fn fail(&mut self, request: &str, fault: Fault) {
        self.faults.push((request.to_owned(), fault));
    }

    pub(crate) fn before(&mut self, request: &str, action: impl FnOnce(&mut Self) + Send + 'static) {
        self.fail(request, Fault::Before(Box::new(action)));
    }

    pub(crate) fn clear_faults(&mut self) {
        self.faults.clear();
    }

    pub(crate) fn end_watches(&mut self) {
        self.watches.clear();
    }

    pub(crate) fn land_held(&mut self) {
        for (plural, name, patch) in std::mem::take(&mut self.held) {
            self.write_scale(&plural, &name, &patch);
        }
    }

    pub(crate) fn replicas(&self) -> u64 {
        self.get("machinedeployments", "web")["spec"]["replicas"].as_u64().unwrap()
    }

    pub(crate) fn scale(&mut self, replicas: u64) {
        self.edit("machinedeployments", "web", |web| web["spec"]["replicas"] = json!(replicas));
    }

    pub(crate) fn marked(&self) -> Vec<String> {
        let is_marked = |it: &&Value| is_active(it) && it["metadata"]["annotations"][MARK].is_string();
        self.all("machines").iter().filter(is_marked).map(name_of).collect()
    }

    pub(crate) fn start_deleting(&mut self, machine: &str) {
        self.edit("machines", machine, |it| it["metadata"]["deletionTimestamp"] = json!("2026-01-01T00:00:00Z"));
    }

    /// Lets the Machines that are being deleted go.
    pub(crate) fn finish_deleting(&mut self) {
        for machine in self.all("machines").into_iter().filter(|machine| !is_active(machine)) {
            self.objects.remove(&("machines".to_owned(), name_of(&machine)));
            self.announce("machines", "DELETED", &machine);
        }
    }

    /// One pass of the controllers. With no mark to go by, they delete the Machine whose name comes first.
    pub(crate) fn reconcile(&mut self) {
        for deployment in self.all("machinedeployments") {
            let set = format!("{}-v1", name_of(&deployment));
            self.edit("machinesets", &set, |set| set["spec"]["replicas"] = deployment["spec"]["replicas"].clone());
        }
        for owner in [self.all("machinesets"), self.all("machinepools")].concat() {
            let replicas = owner["spec"]["replicas"].as_u64().unwrap() as usize;
            let mut machines = self.all("machines");
            machines.retain(|machine| machine["metadata"]["ownerReferences"][0]["name"] == owner["metadata"]["name"]);
            for _ in machines.len()..replicas {
                self.serial += 1;
                self.put(machine(&owner, &format!("m{}", self.serial)));
            }
            machines.sort_by_key(|machine| (is_active(machine), machine["metadata"]["annotations"][MARK].is_null()));
            for victim in machines.iter().take(machines.len().saturating_sub(replicas)).filter(|it| is_active(it)) {
                self.start_deleting(&name_of(victim));
                self.deleted.push(name_of(victim));
            }
        }
    }

    fn write_scale(&mut self, plural: &str, name: &str, patch: &Value) -> Response {
        let version = &patch["metadata"]["resourceVersion"];
        if !version.is_null() && *version != self.get(plural, name)["metadata"]["resourceVersion"] {
            return status(409);
        }
        self.edit(plural, name, |object| object["spec"]["replicas"] = patch["spec"]["replicas"].clone());
        json!({"apiVersion": "autoscaling/v1", "kind": "Scale", "metadata": {}}).to_string().into_response()
    }

    fn watch(&mut self, plural: &str, query: &str) -> Response {
        let since = query.split('&').find_map(|part| part.strip_prefix("resourceVersion=")).unwrap().parse().unwrap();
        let (sender, lines) = unbounded();
        for (_, line) in self.history.iter().skip(since).filter(|(changed, _)| changed == plural) {
            sender.unbounded_send(line.clone()).unwrap();
        }
        self.watches.push((plural.to_owned(), sender));
        Body::from_stream(lines.map(Ok::<_, Infallible>)).into_response()
    }

    fn answer(&mut self, verb: &str, target: &[&str], query: &str, body: &Value) -> Response {
        let exists = |plural: &str, name: &str| self.objects.contains_key(&(plural.to_owned(), name.to_owned()));
        match (verb, target) {
            (_, [plural, ..]) if self.forbidden.contains(plural) => status(403),
            (_, [plural, name, ..]) if !exists(plural, name) => status(404),
            ("WATCH", [plural]) => self.watch(plural, query),
            ("LIST", [plural]) => {
                let version = self.history.len().to_string();
                json!({"metadata": {"resourceVersion": version}, "items": self.all(plural)}).to_string().into_response()
            }
            ("GET", [plural, name]) => self.get(plural, name).to_string().into_response(),
            ("PUT", [plural, name]) => {
                if body["metadata"]["resourceVersion"] != self.get(plural, name)["metadata"]["resourceVersion"] {
                    return status(409);
                }
                self.put(body.clone());
                self.get(plural, name).to_string().into_response()
            }
            ("PATCH", [plural, name, "scale"]) => self.write_scale(plural, name, body),
            _ => status(405),
        }
    }
}

fn is_active(machine: &Value) -> bool {
    machine["metadata"]["deletionTimestamp"].is_null()
}

fn status(code: u16) -> Response {
    let code = StatusCode::from_u16(code).unwrap();
    let reason = code.canonical_reason().unwrap().replace(' ', "");
    let body =
        json!({"kind": "Status", "status": "Failure", "code": code.as_u16(), "reason": reason, "message": reason});
    (code, body.to_string()).into_response()
}

fn discovery(path: &[&str]) -> Response {
    let group = |name: &str| {
        let version = json!({"groupVersion": format!("{name}/v1beta2"), "version": "v1beta2"});
        json!({"name": name, "versions": [version], "preferredVersion": version})
    };
    let resource = |kind: &&str| json!({"name": plural_of(kind), "singularName": "", "namespaced": true, "kind": kind, "verbs": []});
    let kinds: &[&str] = match path {
        [] => {
            let groups = [group("cluster.x-k8s.io"), group("infrastructure.cluster.x-k8s.io")];
            return json!({"groups": groups}).to_string().into_response();
        }
        ["cluster.x-k8s.io", "v1beta2"] => &OWN_KINDS,
        [_, "v1beta2"] => &["SkyMachineTemplate"],
        _ => return status(404),
    };
    let resources: Vec<Value> = kinds.iter().map(resource).collect();
    json!({"groupVersion": path.join("/"), "resources": resources}).to_string().into_response()
}

async fn serve(State(server): State<Server>, method: Method, uri: Uri, body: String) -> Response {
    let path: Vec<&str> = uri.path().split('/').skip(2).collect();
    let (scope, target) = match &path[..] {
        [_, _, "namespaces", namespace, target @ ..] => (*namespace, target),
        [_, _, target @ ..] if !target.is_empty() => ("*", target),
        _ => return discovery(&path),
    };
    let query = uri.query().unwrap_or_default();
    let verb = match (method.as_str(), target.len()) {
        ("GET", 1) if query.contains("watch=true") => "WATCH",
        ("GET", 1) => "LIST",
        (method, _) => method,
    };
    let body = serde_json::from_str(&body).unwrap_or_default();
    let answer = {
        let cluster = &mut *server.cluster();
        let request = format!("{verb} {} in {scope}", target.join("/"));
        let fault = cluster.faults.iter().position(|(start, _)| request.starts_with(start));
        cluster.requests.push(request);
        match fault.map(|position| cluster.faults.remove(position).1) {
            None => Some(cluster.answer(verb, target, query, &body)),
            Some(Fault::Before(action)) => {
                action(cluster);
                Some(cluster.answer(verb, target, query, &body))
            }
            Some(Fault::Status(code)) => Some(status(code)),
            Some(Fault::LostReply) => {
                cluster.answer(verb, target, query, &body);
                Some(status(500))
            }
            Some(Fault::Held) => {
                cluster.held.push((target[0].to_owned(), target[1].to_owned(), body));
                None
            }
        }
    };
    match answer {
        Some(answer) => answer,
        None => std::future::pending().await,
    }
}

#[derive(Clone, Default)]
pub(crate) struct Server(Arc<Mutex<Cluster>>);

impl Server {
    /// With the MachineDeployment `web`, whose Machines are `m1`, `m2` and so on.
    pub(crate) fn with_web(replicas: u32) -> Self {
        let server = Self::default();
        let web = deployment("web", replicas);
        server.cluster().put(set_of(&web, 1));
        server.cluster().put(web);
        server.cluster().reconcile();
        server
    }

    pub(crate) fn cluster(&self) -> MutexGuard<'_, Cluster> {
        self.0.lock().unwrap()
    }

    pub(crate) fn client(&self) -> kube::Client {
        kube::Client::new(axum::Router::new().fallback(serve).with_state(self.clone()), "default")
    }

    pub(crate) fn provider(&self) -> ClusterApiProvider {
        ClusterApiProvider::new(self.client(), Options::default(), None)
    }

    /// Lets the controllers finish, and the watches tell of it.
    pub(crate) async fn settle(&self) {
        self.cluster().reconcile();
        self.cluster().finish_deleting();
        self.cluster().reconcile();
        wait(1).await;
    }

    pub(crate) fn count(&self, start: &str) -> usize {
        self.cluster().requests.iter().filter(|request| request.starts_with(start)).count()
    }
}

/// The tests' clock is paused, so this takes no time.
pub(crate) async fn wait(seconds: u64) {
    tokio::time::sleep(Duration::from_secs(seconds)).await;
}
