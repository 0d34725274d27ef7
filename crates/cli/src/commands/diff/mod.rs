//! `nodecast diff`: what a change to groups or workloads would do.

mod text;

use std::mem::ManuallyDrop;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use crate::args::DiffArgs;
use crate::failure::Failure;
use crate::flags::Settings;
use crate::input::Files;
use crate::loaded::Loaded;
use crate::output::Answer;
use nodecast_core::Kind;
use nodecast_core::diff::{Side, compare};

pub(crate) fn run(args: &DiffArgs, settings: &Settings) -> Result<ExitCode, Failure> {
    let reads_stdin = |paths: &[PathBuf]| paths.iter().any(|path| path == Path::new("-"));
    if reads_stdin(&args.common.files) || reads_stdin(&args.before) && reads_stdin(&args.after) {
        return Err(Failure::input("standard input can be read only once: give - to --before or to --after"));
    }
    let read = |own: &[PathBuf]| Files::read(&[&args.common.files, own].concat(), settings);
    let (answer, (before, after, has_groups)) = Answer::after(&args.common, || {
        let before = read(&args.before)?.select(settings, args.common.now)?;
        let files = read(&args.after)?;
        let has_groups = files.describe_groups();
        let after = files.select(settings, Some(before.now))?;
        Ok((before, after, has_groups))
    })?;

    // A half that --after does not speak of is unchanged. Read as empty, it would hide every stranded pod.
    let holds_objects = |side: &ManuallyDrop<Loaded>| Kind::ALL.iter().any(|kind| side.cluster.count(*kind) > 0);
    let cluster = if holds_objects(&after) { &after.cluster } else { &before.cluster };
    let inventory = if has_groups { &after.inventory } else { &before.inventory };
    let difference = compare(
        &Side::new(&settings.planner(before.options.clone()), &before.cluster, &before.inventory, &before.memory),
        &Side::new(&settings.planner(after.options.clone()), cluster, inventory, &after.memory),
        before.now,
    );
    answer.print(&difference, |page| text::write(page, &difference))?;
    Ok(ExitCode::from(u8::from(!difference.stranded.is_empty())))
}
