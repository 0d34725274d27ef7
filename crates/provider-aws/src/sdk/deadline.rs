//! Keeps a write from leaving late.
//!
//! A request may wait for its lane, for credentials and for a connection. Its body, which holds the action, is read
//! only after all three, so that is where the time is checked.

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll};
use std::time::Instant;

use aws_sdk_autoscaling::config::interceptors::BeforeTransmitInterceptorContextMut;
use aws_sdk_autoscaling::config::{ConfigBag, Intercept, RuntimeComponents};
use aws_sdk_autoscaling::error::BoxError;
use aws_smithy_types::body::SdkBody;
use http_body::{Body, Frame, SizeHint};

/// The time by which one request must leave. It is an interceptor of the SDK's.
#[derive(Clone, Debug)]
pub(super) struct Deadline {
    /// `None` if any time will do.
    at: Option<Instant>,
    missed: Arc<AtomicBool>,
}

impl Deadline {
    pub(super) fn new(at: Option<Instant>) -> Self {
        Self { at, missed: Arc::default() }
    }

    /// Whether the request was held back, so that AWS cannot have acted on it.
    pub(super) fn was_missed(&self) -> bool {
        self.missed.load(Ordering::SeqCst)
    }

    fn check(&self) -> Result<(), BoxError> {
        if self.at.is_some_and(|at| Instant::now() > at) {
            self.missed.store(true, Ordering::SeqCst);
            return Err("the request's deadline has passed".into());
        }
        Ok(())
    }
}

impl Intercept for Deadline {
    fn name(&self) -> &'static str {
        "Deadline"
    }

    fn modify_before_transmit(
        &self,
        context: &mut BeforeTransmitInterceptorContextMut<'_>,
        _: &RuntimeComponents,
        _: &mut ConfigBag,
    ) -> Result<(), BoxError> {
        // A request that is late already needs no connection.
        self.check()?;
        let request = context.request_mut();
        let body = TimelyBody { inner: request.take_body(), deadline: Some(self.clone()) };
        *request.body_mut() = SdkBody::from_body_1_x(body);
        Ok(())
    }
}

/// A body that fails if it is first read after its deadline.
struct TimelyBody {
    inner: SdkBody,
    /// `None` once some of it has been read: from then on the request may have left.
    deadline: Option<Deadline>,
}

impl Body for TimelyBody {
    type Data = <SdkBody as Body>::Data;
    type Error = BoxError;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Self::Data>, BoxError>>> {
        if let Some(deadline) = &self.deadline {
            deadline.check()?;
        }
        self.deadline = None;
        Pin::new(&mut self.inner).poll_frame(context)
    }

    fn is_end_stream(&self) -> bool {
        Body::is_end_stream(&self.inner)
    }

    fn size_hint(&self) -> SizeHint {
        Body::size_hint(&self.inner)
    }
}

#[cfg(test)]
mod tests {
    use std::task::Waker;
    use std::time::Duration;

    use super::*;

    fn is_read(deadline: &Deadline) -> bool {
        let mut body = TimelyBody { inner: SdkBody::from("Action=Write"), deadline: Some(deadline.clone()) };
        let frame = Pin::new(&mut body).poll_frame(&mut Context::from_waker(Waker::noop()));
        matches!(frame, Poll::Ready(Some(Ok(_))))
    }

    #[test]
    fn a_connection_that_opens_late_gets_no_body() {
        let passed = Deadline::new(Some(Instant::now() - Duration::from_millis(1)));
        assert!(!is_read(&passed) && passed.was_missed());
        let ahead = Deadline::new(Some(Instant::now() + Duration::from_secs(3600)));
        assert!(is_read(&ahead) && !ahead.was_missed());
    }
}
