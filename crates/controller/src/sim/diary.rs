//! Collects the log of the controller and of the world, with virtual times.

use std::fmt::{Debug, Write};
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::time::Instant;
use tracing::field::Field;
use tracing::subscriber::DefaultGuard;
use tracing::{Event, Metadata, Subscriber, span};

/// What this thread logs while it lives. It is printed if the test fails.
pub(super) struct Diary {
    text: Arc<Mutex<String>>,
    _guard: DefaultGuard,
}

struct Pen {
    text: Arc<Mutex<String>>,
    began: Instant,
}

impl Diary {
    pub(super) fn open() -> Self {
        let text = Arc::<Mutex<String>>::default();
        Self { _guard: tracing::subscriber::set_default(Pen { text: text.clone(), began: Instant::now() }), text }
    }

    pub(super) fn text(&self) -> String {
        self.text.lock().clone()
    }
}

impl Drop for Diary {
    fn drop(&mut self) {
        print!("{}", self.text());
    }
}

impl Subscriber for Pen {
    fn event(&self, event: &Event<'_>) {
        let mut line = format!("{:8.3}", self.began.elapsed().as_secs_f64());
        event.record(&mut |field: &Field, value: &dyn Debug| match field.name() {
            "message" => write!(line, " {value:?}").unwrap(),
            name => write!(line, " {name}={value:?}").unwrap(),
        });
        writeln!(self.text.lock(), "{line}").unwrap();
    }

    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.is_event()
    }

    fn new_span(&self, _: &span::Attributes<'_>) -> span::Id {
        span::Id::from_u64(1)
    }

    fn record(&self, _: &span::Id, _: &span::Record<'_>) {}

    fn record_follows_from(&self, _: &span::Id, _: &span::Id) {}

    fn enter(&self, _: &span::Id) {}

    fn exit(&self, _: &span::Id) {}
}
