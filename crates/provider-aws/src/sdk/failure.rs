//! What a failed call means.

use std::error::Error;
use std::iter::successors;
use std::time::Duration;

use aws_sdk_autoscaling::error::{ProvideErrorMetadata, SdkError};
use nodecast_core::{ProviderError, ProviderErrorKind};

const DENIED: &[&str] = &["AccessDenied", "AccessDeniedException", "UnauthorizedOperation"];
const TRY_LATER: &[&str] = &[
    "Throttling",
    "ThrottlingException",
    "RequestLimitExceeded",
    "RequestThrottled",
    "TooManyRequestsException",
    "ResourceContention",
    "ScalingActivityInProgress",
];
const TIMEOUT: &str = "timeout";
const NO_REPLY: &str = "no-reply";

#[derive(Clone, Debug)]
pub(super) struct Failure {
    pub kind: ProviderErrorKind,
    /// AWS's code, or a word of ours where it gave none.
    pub code: String,
    pub message: String,
}

impl Failure {
    pub(super) fn of<E>(operation: &str, object: &str, error: &SdkError<E>) -> Self
    where
        E: ProvideErrorMetadata + Error + 'static,
    {
        let status = error.raw_response().map(|response| response.status().as_u16());
        let code = match error {
            SdkError::TimeoutError(_) => TIMEOUT,
            _ if status.is_none() => NO_REPLY,
            _ => error.code().unwrap_or("error"),
        };
        let kind = match status {
            _ if TRY_LATER.contains(&code) || status == Some(429) => ProviderErrorKind::Throttled,
            Some(400..500) if status != Some(408) => ProviderErrorKind::Refused,
            _ => ProviderErrorKind::Uncertain,
        };
        let cause = match (error.message(), status) {
            (Some(message), _) => format!("{code}: {message}"),
            (None, Some(status)) => format!("{code}: HTTP status {status}"),
            (None, None) => {
                let causes = successors(Some(error as &dyn Error), |&error| error.source());
                causes.map(ToString::to_string).collect::<Vec<_>>().join(": ")
            }
        };
        let of = if object.is_empty() { "" } else { " of " };
        Self { kind, code: code.to_owned(), message: format!("{operation}{of}{object} failed: {cause}") }
    }

    /// A read that we have stopped waiting for.
    pub(super) fn unanswered(operation: &str, waited: Duration) -> Self {
        let message = format!("{operation} had no answer within {} seconds", waited.as_secs());
        Self { kind: ProviderErrorKind::Uncertain, code: TIMEOUT.to_owned(), message }
    }

    /// A step that the provider itself declines.
    pub(super) fn refusal(message: String) -> Self {
        Self { kind: ProviderErrorKind::Refused, code: String::new(), message }
    }

    /// A write that was held back.
    pub(super) fn late(operation: &str, object: &str) -> Self {
        let message = format!("{operation} of {object} was not sent: the look that it rests on had grown too old");
        Self { kind: ProviderErrorKind::Late, code: String::new(), message }
    }

    /// Whether the policy forbids the call. Expired or wrong credentials are another matter.
    pub(super) fn is_denied(&self) -> bool {
        DENIED.contains(&self.code.as_str())
    }

    pub(super) fn is_not_found(&self) -> bool {
        self.code.contains("NotFound")
    }

    pub(super) fn is_unanswered(&self) -> bool {
        [TIMEOUT, NO_REPLY].contains(&self.code.as_str())
    }
}

impl From<Failure> for ProviderError {
    fn from(failure: Failure) -> Self {
        Self::new(failure.kind, failure.message)
    }
}
