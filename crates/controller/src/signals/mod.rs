//! How one task of a term wakes another, without knowing it.
//!
//! A signal that nobody is waiting for is kept until somebody is, and several of them count as one.

mod refresh;
mod write;

use tokio::sync::Notify;

pub(crate) use self::refresh::RefreshSchedule;
pub(crate) use self::write::WriteSignal;

#[derive(Default)]
pub(crate) struct Signals {
    plan_wanted: Notify,
    refresh: RefreshSchedule,
    status: WriteSignal,
    memory: WriteSignal,
}

impl Signals {
    /// Asks for a plan before the scan interval is over.
    pub(crate) fn plan_soon(&self) {
        self.plan_wanted.notify_one();
    }

    pub(crate) async fn plan_wanted(&self) {
        self.plan_wanted.notified().await;
    }

    /// When the groups are read again.
    pub(crate) fn refresh(&self) -> &RefreshSchedule {
        &self.refresh
    }

    /// Has status and memory written soon, as after each plan.
    pub(crate) fn save_soon(&self) {
        self.status.request();
        self.memory.request();
    }

    /// Has them written at once, because memory holds a step that a successor must know of. The caller does not wait.
    pub(crate) fn save_now(&self) {
        self.status.request_urgently();
        self.memory.request_urgently();
    }

    /// When the status ConfigMap is written.
    pub(crate) fn status(&self) -> &WriteSignal {
        &self.status
    }

    /// When memory is saved, if it is kept elsewhere.
    pub(crate) fn memory(&self) -> &WriteSignal {
        &self.memory
    }
}
