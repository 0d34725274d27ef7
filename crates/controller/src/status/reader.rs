//! Reads the status ConfigMap, and keeps the store's pause in step with it.
//!
//! Only a ConfigMap that is there, and can be read, lifts a pause.

use nodecast_core::{Finding, Fix};
use serde_json::Value;

use super::config_map::{self, PAUSE};
use crate::api::{Api, ApiError, ObjectRef};
use crate::config::Config;
use crate::store::{Pause, Store, Topic};

/// What a read of the ConfigMap found.
#[derive(Clone, Copy, Debug)]
enum Reading {
    Paused,
    NotPaused,
    Missing,
    Forbidden,
}

pub(crate) struct StatusReader<'a> {
    api: &'a Api,
    config: &'a Config,
    store: &'a Store,
}

impl<'a> StatusReader<'a> {
    pub(crate) fn new(api: &'a Api, config: &'a Config, store: &'a Store) -> Self {
        Self { api, config, store }
    }

    /// Reads the ConfigMap afresh. `None` if it is not there, or may not be read.
    pub(crate) async fn read(&self) -> Result<Option<Value>, ApiError> {
        match self.api.get(&config_map::object_ref(self.config)).await {
            Ok(Some(map)) => {
                self.update_pause(if config_map::is_paused(&map) { Reading::Paused } else { Reading::NotPaused });
                Ok(Some(map))
            }
            Ok(None) => {
                self.update_pause(Reading::Missing);
                Ok(None)
            }
            Err(error) if error.is_forbidden() => {
                self.update_pause(Reading::Forbidden);
                Ok(None)
            }
            Err(error) => Err(error),
        }
    }

    fn update_pause(&self, reading: Reading) {
        // Whoever turns the status off may well grant no right to it. That is the same as having no ConfigMap.
        let reading = match reading {
            Reading::Forbidden if !self.config.writes_status() => Reading::Missing,
            other => other,
        };
        let before = self.store.pause();
        let pause = pause_after(reading, before);
        if pause == Pause::On && before != Pause::On {
            tracing::info!("scale-down is paused by the annotation {PAUSE}");
        } else if pause != Pause::On && before == Pause::On {
            tracing::info!("scale-down is no longer paused by the annotation {PAUSE}");
        }
        self.store.set_pause(pause);
        if let Reading::Forbidden = reading {
            self.store.set_finding(Topic::ReadingStatus, forbidden(&config_map::object_ref(self.config), pause));
        } else {
            self.store.clear_finding(Topic::ReadingStatus);
        }
    }
}

fn pause_after(reading: Reading, before: Pause) -> Pause {
    match reading {
        Reading::Paused => Pause::On,
        Reading::NotPaused => Pause::Off,
        // On a first start there is no ConfigMap yet, and so no pause.
        Reading::Missing if before == Pause::Unknown => Pause::Off,
        Reading::Missing | Reading::Forbidden => before,
    }
}

fn forbidden(map: &ObjectRef, pause: Pause) -> Finding {
    let loss = match pause {
        Pause::Unknown => "it may hold a pause, and no instance is ended",
        Pause::On => "scale-down stays paused",
        Pause::Off => "a pause would go unseen",
    };
    let fix = Fix::advice(format!("grant get on the ConfigMap {} in {}", map.name(), map.namespace()));
    Finding::warning("permission-denied", format!("the ConfigMap {map} may not be read, so {loss}")).fixed_by(fix)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{FakeServer, empty_store};

    #[test]
    fn only_a_config_map_that_can_be_read_lifts_a_pause() {
        assert_eq!(pause_after(Reading::Missing, Pause::On), Pause::On);
        assert_eq!(pause_after(Reading::Forbidden, Pause::On), Pause::On);
        assert_eq!(pause_after(Reading::NotPaused, Pause::On), Pause::Off);
    }

    #[tokio::test]
    async fn a_first_read_that_is_forbidden_stops_scale_down_only_where_the_status_is_written() {
        for (write_status, expected) in [(true, Pause::Unknown), (false, Pause::Off)] {
            let (server, api) = FakeServer::start();
            server.fail_with(403);
            let config = Config::default().write_status(write_status);
            let store = empty_store();
            assert_eq!(StatusReader::new(&api, &config, &store).read().await, Ok(None));
            assert_eq!(store.pause(), expected);
        }
    }
}
