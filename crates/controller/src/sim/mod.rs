//! The real controller against a simulated cluster and cloud, in virtual time.
//!
//! The world shares no logic with the planner. `seeds` plays random histories in it, and `stories` scripted ones.

mod faults;
mod group;
mod ledger;
mod link;
mod log;
mod objects;
mod seeds;
mod server;
mod stories;
mod time;
mod world;

use std::sync::Arc;

use nodecast_core::{Options, Planner};
use parking_lot::{Mutex, MutexGuard};
use tokio::sync::Notify;
use tokio::task::JoinHandle;
use tokio::time::Instant;

use self::link::Link;
use self::time::seconds;
use self::world::World;
use crate::api::Api;
use crate::clock::Clock;
use crate::http::HttpState;
use crate::status::config_map;
use crate::{Config, Connection, Controller};

/// A world, and the controller's replicas that run in it.
struct Sim {
    world: Arc<Mutex<World>>,
    config: Config,
    options: Options,
    /// Whether memory is kept in a store of its own, and not in the status ConfigMap.
    has_memory_store: bool,
    replicas: Vec<Replica>,
    started: u32,
}

struct Replica {
    link: Arc<Link>,
    http: HttpState,
    stop: Arc<Notify>,
    task: JoinHandle<()>,
}

impl Sim {
    /// An empty world without faults, and timers that are short.
    fn new(seed: u64) -> Self {
        log::install();
        let options = Options::default()
            .seed(seed)
            .unneeded_time(seconds(15))
            .unready_time(seconds(20))
            .delay_after_add(seconds(10))
            .delay_after_failure(seconds(10))
            .unremovable_recheck(seconds(15))
            .max_node_provision_time(seconds(40))
            .max_node_startup_time(Some(seconds(40)))
            .initial_backoff(seconds(10))
            .max_backoff(seconds(20));
        let config = Config::default().leader_elect(false);
        Self {
            world: Arc::new(Mutex::new(World::new(seed))),
            config,
            options,
            has_memory_store: false,
            replicas: Vec::new(),
            started: 0,
        }
    }

    fn world(&self) -> MutexGuard<'_, World> {
        self.world.try_lock().expect("the world is not locked twice")
    }

    /// Starts one more replica.
    fn start(&mut self) {
        self.started += 1;
        {
            let mut world = self.world();
            world.ledger.starts.push(Instant::now());
            // A pause lives on only in the process that saw its ConfigMap deleted.
            if !world.server.documents.contains_key(&config_map::object_ref(&self.config)) {
                world.ledger.paused_since = None;
            }
        }
        let link = Arc::new(Link::new(self.world.clone(), format!("replica-{}", self.started), &self.config));
        let connection = Connection::from_api(Api::new(link.clone()));
        let planner = Planner::new(self.options.clone());
        let time = self.world().time;
        let mut controller = Controller::new(connection, link.clone(), planner, self.config.clone())
            .simulated(Clock::new(move || time.now()), &link.identity);
        if self.has_memory_store {
            controller = controller.with_memory_store(link.clone());
        }
        let http = controller.http_state();
        let stop = Arc::new(Notify::new());
        let stopped = stop.clone().notified_owned();
        let task = tokio::spawn(async { controller.run(stopped).await.unwrap() });
        self.replicas.push(Replica { link, http, stop, task });
    }

    /// Lets so many seconds pass. Panics as soon as an invariant is broken.
    async fn run(&mut self, count: u32) {
        for _ in 0..count {
            tokio::time::sleep(seconds(1)).await;
            let is_over = |replica: &mut Replica| replica.task.is_finished() || replica.link.is_killed();
            for replica in self.replicas.extract_if(.., is_over).collect::<Vec<_>>() {
                replica.task.abort();
                assert!(!replica.task.await.is_err_and(|error| error.is_panic()), "the controller panicked");
            }
            let mut world = self.world();
            world.tick();
            assert!(world.broken.is_empty(), "{}", world.broken.join("; "));
        }
    }
}

impl Replica {
    fn kill(&self) {
        self.link.kill();
    }

    /// As SIGTERM does.
    fn stop(&self) {
        tracing::info!("WORLD stops {}", self.link.identity);
        self.stop.notify_one();
    }
}
