//! Collects the log of the controller and of the world, with virtual times.
//!
//! Tests run on several threads, so each thread has its own text.

use std::cell::RefCell;
use std::fmt::{Debug, Write};
use std::sync::Once;

use tokio::time::Instant;
use tracing::field::Field;
use tracing::subscriber::Interest;
use tracing::{Event, Metadata, Subscriber, span};

thread_local! {
    /// When this thread's capture began, and its text.
    static CAPTURED: RefCell<Option<(Instant, String)>> = const { RefCell::new(None) };
}

/// What this thread logs while it lives. It is printed at the end.
pub(crate) struct LogCapture(());

/// The one subscriber of the process. `tracing` caches whether a line is wanted, so with a subscriber for each thread
/// a line that another test logged first could be lost for good.
struct Collector;

impl LogCapture {
    pub(crate) fn open() -> Self {
        install();
        CAPTURED.set(Some((Instant::now(), String::new())));
        Self(())
    }

    pub(crate) fn text(&self) -> String {
        CAPTURED.with_borrow(|captured| captured.as_ref().map(|(_, text)| text.clone()).unwrap_or_default())
    }
}

/// Must come before anything is logged.
pub(crate) fn install() {
    static INSTALLED: Once = Once::new();
    INSTALLED.call_once(|| tracing::subscriber::set_global_default(Collector).unwrap());
}

impl Drop for LogCapture {
    fn drop(&mut self) {
        print!("{}", self.text());
        CAPTURED.take();
    }
}

impl Subscriber for Collector {
    fn event(&self, event: &Event<'_>) {
        CAPTURED.with_borrow_mut(|captured| {
            let Some((began, text)) = captured else { return };
            write!(text, "{:8.3}", began.elapsed().as_secs_f64()).unwrap();
            event.record(&mut |field: &Field, value: &dyn Debug| match field.name() {
                "message" => write!(text, " {value:?}").unwrap(),
                name => write!(text, " {name}={value:?}").unwrap(),
            });
            text.push('\n');
        });
    }

    fn register_callsite(&self, _: &'static Metadata<'static>) -> Interest {
        Interest::sometimes()
    }

    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.is_event() && CAPTURED.with_borrow(Option::is_some)
    }

    fn new_span(&self, _: &span::Attributes<'_>) -> span::Id {
        span::Id::from_u64(1)
    }

    fn record(&self, _: &span::Id, _: &span::Record<'_>) {}

    fn record_follows_from(&self, _: &span::Id, _: &span::Id) {}

    fn enter(&self, _: &span::Id) {}

    fn exit(&self, _: &span::Id) {}
}
