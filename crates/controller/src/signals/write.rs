//! Paces a task that stores the controller's state: at most once a second, unless a request is urgent.

use std::time::Duration;

use tokio::sync::Notify;

/// Loops can come several to the second, and only a step is worth a write that often.
const PACE: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(crate) struct WriteSignal {
    requested: Notify,
    urgent: Notify,
}

impl WriteSignal {
    pub(super) fn request(&self) {
        self.requested.notify_one();
    }

    pub(super) fn request_urgently(&self) {
        self.requested.notify_one();
        self.urgent.notify_one();
    }

    pub(crate) async fn requested(&self) {
        self.requested.notified().await;
    }

    /// The wait after a write.
    pub(crate) async fn rest(&self) {
        let _ = tokio::time::timeout(PACE, self.urgent.notified()).await;
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn only_an_urgent_request_cuts_the_rest_short() {
        let signal = WriteSignal::default();
        signal.request();
        assert!(signal.rest().now_or_never().is_none());
        signal.request_urgently();
        assert!(signal.rest().now_or_never().is_some());
        assert!(signal.requested().now_or_never().is_some());
        assert!(signal.requested().now_or_never().is_none(), "two requests are one write");
    }
}
