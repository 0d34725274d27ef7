//! Reads the cloud beside the loop: once a minute, and sooner while something is expected of it.

use std::time::Duration;

use nodecast_core::printable;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::{Instant, timeout_at};

use crate::context::Context;

const PERIOD: Duration = Duration::from_secs(60);
/// The first wait after a write or a failure. Each later one is half as long again.
const EAGER: Duration = Duration::from_secs(2);
/// The least wait that news from the cluster can cause, so that a busy cluster does not get the account throttled.
const PROMPTED: Duration = Duration::from_secs(5);
/// The longest wait while nodes are on their way, or reads fail.
const WATCHFUL: Duration = Duration::from_secs(20);
/// A first read of hundreds of groups takes many calls.
const TIMEOUT: Duration = Duration::from_secs(120);

/// When the next read is due.
#[derive(Default)]
pub(crate) struct Schedule {
    wishes: Mutex<Wishes>,
    changed: Notify,
}

#[derive(Default)]
struct Wishes {
    /// The wait that was asked for since the last read began.
    asked: Option<Duration>,
    /// The present wait, while nodes are on their way.
    watching: Option<Duration>,
}

impl Schedule {
    /// The cluster shows something that the inventory may explain.
    pub(crate) fn soon(&self) {
        self.ask(PROMPTED);
    }

    /// The cloud was written to.
    pub(crate) fn after_write(&self) {
        if let Some(wait) = &mut self.wishes.lock().watching {
            *wait = EAGER;
        }
        self.ask(EAGER);
    }

    /// Says whether any group waits for nodes.
    pub(crate) fn expect_nodes(&self, expected: bool) {
        let watching = &mut self.wishes.lock().watching;
        if expected != watching.is_some() {
            *watching = expected.then_some(EAGER);
            self.changed.notify_one();
        }
    }

    fn ask(&self, wait: Duration) {
        let asked = &mut self.wishes.lock().asked;
        if asked.is_none_or(|asked| wait < asked) {
            *asked = Some(wait);
            self.changed.notify_one();
        }
    }

    /// Waits, from now, until the next read is due.
    async fn wait(&self, longest: Duration) {
        let since = Instant::now();
        loop {
            let wait = {
                let wishes = self.wishes.lock();
                [wishes.asked, wishes.watching].into_iter().flatten().fold(longest, Duration::min)
            };
            if timeout_at(since + wait, self.changed.notified()).await.is_err() {
                break;
            }
        }
        let mut wishes = self.wishes.lock();
        *wishes = Wishes { asked: None, watching: wishes.watching.map(slower) };
    }
}

fn slower(wait: Duration) -> Duration {
    WATCHFUL.min(wait * 3 / 2)
}

/// Keeps the inventory fresh, for ever.
pub(crate) async fn run(context: &Context) {
    let mut retry = EAGER;
    loop {
        let (began, read_at) = (Instant::now(), context.now());
        match context.call_cloud(TIMEOUT, context.cloud.inventory()).await {
            Ok(mut inventory) => {
                // Orders are dated by this clock, and are compared with this time.
                inventory.read_at = Some(read_at);
                let mut state = context.state.lock();
                if state.read_began.is_some() && inventory.groups != state.inventory.groups {
                    context.wake.notify_one();
                }
                (state.inventory, state.read_began) = (inventory, Some(began));
                context.progress.notify_waiters();
                retry = EAGER;
            }
            Err(error) => {
                tracing::warn!("cannot read the groups: {}", printable(&error.to_string()));
                tokio::time::sleep(retry).await;
                retry = slower(retry);
                continue;
            }
        }
        context.schedule.wait(PERIOD).await;
    }
}
