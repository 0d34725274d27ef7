//! The `nodecast` command: flags, wiring and tables. The libraries make every decision.

mod args;
mod commands;
mod demo;
mod failure;
mod flags;
mod input;
#[cfg_attr(not(feature = "controller"), path = "offline.rs")]
mod live;
mod loaded;
mod output;
mod providers;

use std::io::Write;
use std::process::ExitCode;

use nodecast_core::printable;

use crate::args::Command;
use crate::failure::Failure;
use crate::flags::Settings;

fn main() -> ExitCode {
    answer().unwrap_or_else(|failure| {
        // With standard error closed, the status is all that is left to say.
        let _ = writeln!(std::io::stderr(), "nodecast: {}", printable(&failure.to_string()));
        failure.exit_code()
    })
}

fn answer() -> Result<ExitCode, Failure> {
    let (flags, words) = flags::split(std::env::args_os().skip(1)).map_err(Failure::input)?;
    let command = args::parse(words, !flags.is_empty());
    command.check_format()?;
    let settings = Settings::new(&flags)?;
    match command {
        Command::Lint(args) => return commands::lint::run(&args, &settings, &flags),
        Command::Diff(args) => return commands::diff::run(&args, &settings),
        Command::Demo => demo::run(),
        Command::Plan(args) => commands::plan::run(&args, &settings),
        Command::Explain(args) => commands::explain::run(&args, &settings),
        Command::Template(args) => commands::template::run(&args, &settings),
        Command::Memory(args) => commands::memory::run(&args, &settings),
        Command::Snapshot { out } => live::snapshot(&settings, &out),
        Command::Run => live::run(&settings, settings.dry_run),
        Command::Flags => output::print(flags::markdown().as_bytes()),
        Command::Completions { shell } => output::print(&args::completions(shell)),
    }?;
    Ok(ExitCode::SUCCESS)
}
