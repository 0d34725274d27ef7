//! When the groups are read again: once a minute, and sooner while something is expected of them.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::{Instant, timeout_at};

const PERIOD: Duration = Duration::from_secs(60);
/// The wait after a write, and the first one while nodes are on their way.
const AFTER_WRITE: Duration = Duration::from_secs(2);
/// The wait after news from the cluster. It is longer, so that a busy cluster does not get the account throttled.
const AFTER_NEWS: Duration = Duration::from_secs(5);
/// The longest wait while nodes are on their way.
const LONGEST_POLL: Duration = Duration::from_secs(20);

#[derive(Default)]
pub(crate) struct RefreshSchedule {
    waits: Mutex<Waits>,
    changed: Notify,
}

#[derive(Default)]
struct Waits {
    /// The shortest wait that was asked for since the last read began.
    asked: Option<Duration>,
    /// The present wait, while nodes are on their way.
    poll: Option<Duration>,
}

impl RefreshSchedule {
    /// The cluster shows something that the groups may explain.
    pub(crate) fn soon(&self) {
        self.ask(AFTER_NEWS);
    }

    /// A group was written to.
    pub(crate) fn after_write(&self) {
        if let Some(poll) = &mut self.waits.lock().poll {
            *poll = AFTER_WRITE;
        }
        self.ask(AFTER_WRITE);
    }

    /// Says whether any group waits for nodes. A launch that fails is then seen early.
    pub(crate) fn expect_nodes(&self, expected: bool) {
        let mut waits = self.waits.lock();
        if expected == waits.poll.is_some() {
            return;
        }
        waits.poll = if expected { Some(AFTER_WRITE) } else { None };
        self.changed.notify_one();
    }

    /// Waits, from now, until the next read is due.
    pub(crate) async fn wait(&self) {
        let began = Instant::now();
        // Each change may bring the read forward, so the wait is worked out again.
        while timeout_at(began + self.shortest_wait(), self.changed.notified()).await.is_ok() {}
        let mut waits = self.waits.lock();
        waits.asked = None;
        waits.poll = waits.poll.map(|poll| LONGEST_POLL.min(poll * 3 / 2));
    }

    fn shortest_wait(&self) -> Duration {
        let waits = self.waits.lock();
        let asked = waits.asked.unwrap_or(PERIOD);
        let poll = waits.poll.unwrap_or(PERIOD);
        asked.min(poll)
    }

    fn ask(&self, wait: Duration) {
        let mut waits = self.waits.lock();
        if waits.asked.is_none_or(|asked| wait < asked) {
            waits.asked = Some(wait);
            self.changed.notify_one();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn next_wait(schedule: &RefreshSchedule) -> u64 {
        let began = Instant::now();
        schedule.wait().await;
        began.elapsed().as_secs()
    }

    #[tokio::test(start_paused = true)]
    async fn the_shortest_request_brings_one_read_forward() {
        let schedule = RefreshSchedule::default();
        schedule.soon();
        assert_eq!(next_wait(&schedule).await, 5);
        schedule.after_write();
        schedule.soon();
        assert_eq!(next_wait(&schedule).await, 2);
        assert_eq!(next_wait(&schedule).await, 60);
    }

    #[tokio::test(start_paused = true)]
    async fn news_cuts_a_wait_that_has_begun() {
        let schedule = RefreshSchedule::default();
        let news = async {
            tokio::time::sleep(Duration::from_secs(30)).await;
            schedule.soon();
        };
        let (wait, ()) = tokio::join!(next_wait(&schedule), news);
        assert_eq!(wait, 30);
    }

    #[tokio::test(start_paused = true)]
    async fn reads_slow_down_while_nodes_are_on_their_way_and_a_write_speeds_them_up() {
        let schedule = RefreshSchedule::default();
        schedule.expect_nodes(true);
        for expected in [2, 3, 4, 6, 10, 15, 20, 20] {
            assert_eq!(next_wait(&schedule).await, expected);
            schedule.expect_nodes(true);
        }
        schedule.after_write();
        assert_eq!([next_wait(&schedule).await, next_wait(&schedule).await], [2, 3]);
        schedule.expect_nodes(false);
        assert_eq!(next_wait(&schedule).await, 60);
    }
}
