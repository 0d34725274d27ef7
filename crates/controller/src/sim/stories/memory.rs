//! Stored memory. Each promise is tried on the status ConfigMap, and on an embedder's store.

use nodecast_core::Memory;

use crate::api::{Api, Resource};
use crate::sim::Sim;
use crate::sim::faults::{Call, Mishap};
use crate::sim::group::NodeGroup;
use crate::sim::objects::Workload;
use crate::status::config_map::{self, FORGET};
use crate::{Config, Connection};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Home {
    ConfigMap,
    Store,
}

const HOMES: [Home; 2] = [Home::ConfigMap, Home::Store];

impl Home {
    fn read(self) -> Call {
        match self {
            Self::ConfigMap => Call::Get(Resource::ConfigMap),
            Self::Store => Call::LoadMemory,
        }
    }

    fn write(self) -> Call {
        match self {
            Self::ConfigMap => Call::Write(Resource::ConfigMap),
            Self::Store => Call::SaveMemory,
        }
    }

    fn json(self, sim: &Sim) -> Option<String> {
        match self {
            Self::ConfigMap => config_map::memory_json(&sim.status_map()?).map(str::to_owned),
            Self::Store => sim.world().memory_store.clone().map(|stored| stored.json),
        }
    }

    fn overwrite(self, sim: &Sim, json: &str) {
        match self {
            Self::ConfigMap => {
                let mut map = sim.status_map().unwrap();
                map["data"]["memory"] = json.into();
                sim.world().server.file(&config_map::object_ref(&sim.config), map);
            }
            Self::Store => {
                sim.world().store_memory(json);
            }
        }
    }

    fn remembered_nodes(self, sim: &Sim) -> usize {
        let memory = Memory::from_json(&self.json(sim).unwrap()).unwrap();
        memory.summary(sim.world().time.now()).iter().map(|group| group.remembered.len()).sum()
    }
}

/// A group whose nodes had a label that nothing declares, and which has been emptied.
async fn with_a_remembered_label(home: Home, edit: impl FnOnce(Config) -> Config) -> Sim {
    let mut sim = Sim::new(1).configured(edit);
    sim.has_memory_store = home == Home::Store;
    sim.start();
    let mut group = NodeGroup::new("web", 2);
    group.launch.team = Some("ml");
    sim.world().add_group(group);
    sim.run_until(|sim| sim.world().nodes.is_empty()).await;
    sim
}

fn add_pod_for_that_label(sim: &Sim) {
    sim.world().add_workload(Workload { team: Some("ml"), ..Workload::new("job", 1, 100) });
}

async fn wakes_for_that_label(sim: &mut Sim) -> bool {
    add_pod_for_that_label(sim);
    sim.run(20).await;
    sim.size() == 1
}

#[tokio::test(start_paused = true)]
async fn memory_survives_a_kill_in_its_own_home_and_no_other() {
    for (home, other) in [(Home::ConfigMap, Home::Store), (Home::Store, Home::ConfigMap)] {
        let mut sim = with_a_remembered_label(home, |config| config.status_name("state".into())).await;
        sim.restart().await;
        assert!(wakes_for_that_label(&mut sim).await, "{home:?}");
        assert_eq!(other.json(&sim), None);
        assert_eq!(sim.status_map().unwrap()["metadata"]["name"], "state");
        assert_eq!(sim.metric("memory-not-stored"), None);
    }
}

#[tokio::test(start_paused = true)]
async fn without_the_status_only_a_store_keeps_memory() {
    for home in HOMES {
        let mut sim = with_a_remembered_label(home, |config| config.write_status(false)).await;
        sim.restart().await;
        assert_eq!(wakes_for_that_label(&mut sim).await, home == Home::Store);
        assert_eq!(sim.metric("memory-not-stored").is_none(), home == Home::Store);
        assert_eq!(sim.status_map(), None);
    }
}

#[tokio::test(start_paused = true)]
async fn a_forget_request_clears_a_group_and_then_itself() {
    for home in HOMES {
        let mut sim = with_a_remembered_label(home, |config| config).await;
        sim.annotate("example.com/owner", Some("platform"));
        assert!(home.remembered_nodes(&sim) > 0);
        let connection = Connection::from_api(Api::new(sim.replicas[0].link.clone()));
        connection.forget(&sim.config, "web").await.unwrap();
        sim.run_until(|sim| sim.status_map().unwrap()["metadata"]["annotations"].get(FORGET).is_none()).await;
        assert_eq!(home.remembered_nodes(&sim), 0, "{home:?}");
        assert_eq!(sim.status_map().unwrap()["metadata"]["annotations"]["example.com/owner"], "platform");
        assert!(!wakes_for_that_label(&mut sim).await);
    }
}

#[tokio::test(start_paused = true)]
async fn a_group_that_is_forgotten_as_its_memory_turns_readable_stays_forgotten() {
    let mut sim = with_a_remembered_label(Home::ConfigMap, |config| config).await;
    sim.always(Home::ConfigMap.read(), Mishap::Refused);
    sim.restart().await;
    sim.run(20).await;
    sim.annotate(FORGET, Some("web"));
    sim.world().faults.always.clear();
    sim.run(20).await;
    assert_eq!(Home::ConfigMap.remembered_nodes(&sim), 0);
}

#[tokio::test(start_paused = true)]
async fn memory_that_does_not_parse_is_left_alone_and_taken_up_once_mended() {
    for home in HOMES {
        for unreadable in [r#"{"version":99}"#, r#"{"version":1,"#] {
            let mut sim = with_a_remembered_label(home, |config| config).await;
            let sound = home.json(&sim).unwrap();
            sim.restart().await;
            home.overwrite(&sim, unreadable);
            assert!(!wakes_for_that_label(&mut sim).await);
            assert_eq!(home.json(&sim).unwrap(), unreadable, "{home:?}");
            assert_eq!(sim.metric("memory-not-stored"), Some(1.0));

            home.overwrite(&sim, &sound);
            sim.run(30).await;
            assert_eq!((sim.size(), sim.metric("memory-not-stored")), (1, None), "{home:?}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn what_a_newer_release_writes_under_a_running_leader_is_left_alone() {
    for home in HOMES {
        let mut sim = with_a_remembered_label(home, |config| config).await;
        home.overwrite(&sim, r#"{"version":99}"#);
        assert!(wakes_for_that_label(&mut sim).await);
        assert_eq!(home.json(&sim).unwrap(), r#"{"version":99}"#, "{home:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn memory_that_may_not_be_read_stops_no_growth_and_is_taken_up_later() {
    for home in HOMES {
        let mut sim = with_a_remembered_label(home, |config| config).await;
        sim.world().add_group(NodeGroup::new("other", 0));
        sim.always(home.read(), Mishap::Refused);
        sim.restart().await;
        let stored = home.json(&sim);
        sim.add_big_pods(1);
        sim.run(20).await;
        assert_eq!((sim.size(), home.json(&sim)), (1, stored), "{home:?}");

        sim.world().faults.always.clear();
        sim.run(20).await;
        assert!(home.json(&sim).unwrap().contains(r#""team":"ml""#), "{home:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn nothing_is_planned_until_memory_that_is_unavailable_has_been_read() {
    for (home, mishap) in
        [(Home::ConfigMap, Mishap::Dropped), (Home::Store, Mishap::Dropped), (Home::Store, Mishap::Hangs)]
    {
        let mut sim = with_a_remembered_label(home, |config| config).await;
        sim.always(home.read(), mishap);
        sim.restart().await;
        add_pod_for_that_label(&sim);
        sim.run(50).await;
        assert_eq!(sim.metric("last_activity"), None, "{home:?}");
        sim.world().faults.always.clear();
        assert!(sim.run_until(|sim| sim.size() == 1).await < 40);
    }
}

#[tokio::test(start_paused = true)]
async fn a_failure_to_store_memory_is_a_finding_and_stops_no_growth() {
    for home in HOMES {
        let mut sim = with_a_remembered_label(home, |config| config).await;
        sim.always(home.write(), Mishap::Dropped);
        assert!(wakes_for_that_label(&mut sim).await);
        assert_eq!(sim.metric("memory-not-stored"), Some(1.0), "{home:?}");
        sim.world().faults.always.clear();
        sim.run(30).await;
        assert_eq!(sim.metric("memory-not-stored"), None);
    }
}

#[tokio::test(start_paused = true)]
async fn a_store_is_saved_to_at_shutdown_and_left_alone_by_a_dry_run() {
    let mut sim = with_a_remembered_label(Home::Store, |config| config).await;
    sim.world().memory_store = None;
    sim.replicas[0].stop();
    sim.run(1).await;
    assert!(sim.replicas.is_empty() && Home::Store.remembered_nodes(&sim) > 0);

    sim.world().memory_store = None;
    sim.config = sim.config.dry_run(true);
    sim.start();
    sim.run(30).await;
    assert!(sim.metric("last_activity").is_some());
    assert_eq!(Home::Store.json(&sim), None);
}
