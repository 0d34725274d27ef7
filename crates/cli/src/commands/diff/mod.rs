//! `nodecast diff`: what a change to groups or workloads would do.

mod compare;
mod side;
mod text;

use std::mem::ManuallyDrop;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use nodecast_core::{Inventory, Kind};

use self::side::Side;
use crate::args::DiffArgs;
use crate::failure::Failure;
use crate::flags::Settings;
use crate::input::Files;
use crate::loaded::Loaded;
use crate::output::Answer;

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
    let mut inventory = if has_groups { &after.inventory } else { &before.inventory }.clone();
    outdate_instances(&mut inventory, &before.inventory);
    let difference = compare::compare(
        &Side::new(&before.cluster, &before.inventory, &before, settings),
        &Side::new(cluster, &inventory, &after, settings),
    );
    answer.print(&difference, |page| text::write(page, &difference))?;
    Ok(ExitCode::from(u8::from(!difference.stranded.is_empty())))
}

/// A proposal may edit a launch template in place. Today's nodes predate the edit, and must not disprove it.
fn outdate_instances(after: &mut Inventory, before: &Inventory) {
    for group in &mut after.groups {
        let was = before.groups.iter().find(|old| old.name == group.name && old.fingerprint != group.fingerprint);
        let Some(was) = was else { continue };
        for instance in &mut group.instances {
            instance.outdated |= was.instances.iter().any(|old| old.id == instance.id);
        }
    }
}
