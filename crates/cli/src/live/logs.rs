//! The controller's log, on standard error.

use std::io::{IsTerminal, stderr};

use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::flags::{LogFormat, Settings};

/// The verbosity from which each loop is logged. The Cluster Autoscaler's chart sets it.
const DETAILED: u32 = 4;

pub(super) fn start(settings: &Settings) {
    let level = if settings.verbosity >= DETAILED { Level::DEBUG } else { Level::INFO };
    // The clients' own logs may hold credentials, and the controller reports their failures itself.
    let ours = Targets::new().with_target("nodecast", level);
    // With standard error closed there is nowhere to report that either.
    let lines = tracing_subscriber::fmt::layer().with_writer(stderr).with_target(false).log_internal_errors(false);
    let lines = match settings.logging_format {
        LogFormat::Text => lines.with_ansi(stderr().is_terminal()).boxed(),
        LogFormat::Json => lines.json().flatten_event(true).boxed(),
    };
    tracing_subscriber::registry().with(ours).with(lines).init();
}
