//! How long a leader may act: until its Lease runs out.
//!
//! A term is dropped when that happens, but not before it next yields. After a long plan it may have many writes ready
//! to send, so each write asks here first.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::time::Instant;

/// Until when this replica may act. Without an election there is no end. Clones share the time.
#[derive(Clone, Default)]
pub(crate) struct Tenure {
    end: Arc<Mutex<Option<Instant>>>,
}

impl Tenure {
    pub(crate) fn set_end(&self, end: Instant) {
        *self.end.lock() = Some(end);
    }

    /// Returns at once if the Lease is still held. Otherwise it never returns, and the caller is dropped with its term.
    pub(crate) async fn halt_if_over(&self) {
        let is_over = self.end.lock().is_some_and(|end| Instant::now() >= end);
        if is_over {
            std::future::pending().await
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use futures::FutureExt;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn nothing_goes_on_past_its_end() {
        let tenure = Tenure::default();
        tenure.set_end(Instant::now() + Duration::from_secs(10));
        assert!(tenure.halt_if_over().now_or_never().is_some());
        tokio::time::advance(Duration::from_secs(10)).await;
        assert!(tenure.halt_if_over().now_or_never().is_none());
    }
}
