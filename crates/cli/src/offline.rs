//! Takes the place of `live` in a build without that feature: each function says how to get it.

use std::path::Path;

use nodecast_core::Memory;

use crate::failure::Failure;
use crate::flags::Settings;
use crate::loaded::Loaded;

fn missing<T>(need: &str) -> Result<T, Failure> {
    Err(Failure::input(format!(
        "{need} needs the \"live\" feature, which this build lacks. \
         Build or install nodecast without --no-default-features"
    )))
}

pub(crate) fn run(_: &Settings, _dry_run: bool) -> Result<(), Failure> {
    missing("run")
}

pub(crate) fn load(_: &Settings, _all_groups: bool) -> Result<Loaded, Failure> {
    missing("no files were given with -f, and reading a cluster")
}

pub(crate) fn snapshot(_: &Settings, _out: &Path) -> Result<(), Failure> {
    missing("snapshot")
}

pub(crate) fn read_memory(_: &Settings) -> Result<Memory, Failure> {
    missing("no files were given with -f, and reading a controller's memory")
}

pub(crate) fn forget(_: &Settings, _group: &str) -> Result<(), Failure> {
    missing("changing a controller's memory")
}

pub(crate) fn explain_remote(_url: &str, _pods: &[String], _node: Option<&str>) -> Result<serde_json::Value, Failure> {
    missing("--controller")
}
