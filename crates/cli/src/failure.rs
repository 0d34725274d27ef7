//! Why a command gave no answer.

use std::fmt::Display;
use std::process::ExitCode;

/// A message for standard error, with its exit status.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub(crate) struct Failure {
    status: u8,
    message: String,
}

impl Failure {
    /// Bad usage or bad input: status 2.
    pub(crate) fn input(message: impl Display) -> Self {
        Self { status: 2, message: message.to_string() }
    }

    /// The cluster, AWS or the controller could not be reached: status 3.
    #[cfg(feature = "controller")]
    pub(crate) fn unreachable(message: impl Display) -> Self {
        Self { status: 3, message: message.to_string() }
    }

    pub(crate) fn exit_code(&self) -> ExitCode {
        ExitCode::from(self.status)
    }
}
