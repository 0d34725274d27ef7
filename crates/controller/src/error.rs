//! What stops the controller from starting, or a one-off call from finishing.

/// A failure, whose message names the step, the object and the cause.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A setting, a kubeconfig or a name is wrong. Trying again will not help.
    #[error("{0}")]
    Invalid(String),
    /// The API server or a running controller could not be reached, or refused.
    #[error("{0}")]
    Unreachable(String),
}

/// An error with those of its causes that it does not quote already.
pub(crate) fn with_causes(error: &dyn std::error::Error) -> String {
    let mut text = error.to_string();
    let mut source = error.source();
    while let Some(cause) = source {
        let words = cause.to_string();
        if !text.contains(&words) {
            text = format!("{text}: {words}");
        }
        source = cause.source();
    }
    text
}
