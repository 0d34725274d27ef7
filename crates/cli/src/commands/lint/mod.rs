//! `nodecast lint`: every finding with its fix.

mod deployed;

use std::process::ExitCode;

use nodecast_core::{Finding, Severity};
use serde::Serialize;

pub(crate) use self::deployed::Deployed;
use crate::args::LintArgs;
use crate::failure::Failure;
use crate::flags::{Given, Settings};
use crate::input::{self, Files};
use crate::output::words::counted;
use crate::output::{Answer, Page};

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Report {
    findings: Vec<Finding>,
    /// The Cluster Autoscaler's workload, if its flags were used.
    #[serde(skip_serializing_if = "Option::is_none")]
    flags_from: Option<String>,
    /// The same, with its kind.
    #[serde(skip)]
    flags_label: Option<String>,
}

pub(crate) fn run(args: &LintArgs, settings: &Settings, flags: &[Given]) -> Result<ExitCode, Failure> {
    let mut report = Report::default();
    let (answer, (loaded, settings)) = Answer::after(&args.common, || {
        if args.common.files.is_empty() {
            return Ok((input::load(&args.common, settings, true)?, settings.clone()));
        }
        let files = Files::read(&args.common.files, settings)?;
        let mut settings = adopt_flags(files.autoscalers(), flags, &mut report)?;
        // A Deployment may be linted alone, for its flags.
        if !files.describe_groups() && flags.iter().all(|flag| flag.name != "node-group-auto-discovery") {
            settings.node_group_auto_discovery.clear();
        }
        Ok((files.select(&settings, args.common.now)?, settings))
    })?;
    let planner = settings.planner(loaded.options.clone());
    if args.for_cluster_autoscaler {
        report.findings = settings.provider.cluster_autoscaler_needs(&loaded.inventory, &loaded.templates(&planner));
    } else {
        report.findings.extend_from_slice(loaded.plan(&planner).findings());
    }
    let names = loaded.group_names();
    report.findings.retain(|finding| {
        let is_on =
            |waived: &String| finding.group.as_ref().is_some_and(|own| own == waived || names.of(own) == waived);
        !settings.ignore.iter().any(|(code, group)| *code == finding.code && group.as_ref().is_none_or(is_on))
    });
    report.findings.sort_by_key(|finding| finding.severity);

    let errors = report.findings.iter().filter(|finding| finding.severity == Severity::Error).count();
    answer.naming(names).print(&report, |page| {
        let groups = counted(loaded.inventory.groups.len(), "group");
        page.heading(match (args.for_cluster_autoscaler, report.findings.len()) {
            (true, 0) => format!("The Cluster Autoscaler needs no change to wake and balance {groups}."),
            (true, all) => {
                format!("The Cluster Autoscaler needs {} to wake and balance {groups}.", counted(all, "change"))
            }
            (false, 0) => format!("Nothing is wrong in {groups}."),
            (false, all) if errors == all => format!("{} in {groups}.", counted(errors, "error")),
            (false, all) if errors == 0 => format!("No error, and {}, in {groups}.", counted(all, "warning")),
            (false, all) => {
                format!("{} and {} in {groups}.", counted(errors, "error"), counted(all - errors, "warning"))
            }
        });
        write_findings(page, &report);
    })?;
    Ok(ExitCode::from(u8::from(errors > 0)))
}

/// The Deployment's flags, less those that the command line gives, and then the command line's.
fn adopt_flags(autoscalers: &[Deployed], given: &[Given], report: &mut Report) -> Result<Settings, Failure> {
    let Some(deployed) = autoscalers.iter().min_by_key(|deployed| &deployed.name) else { return Settings::new(given) };
    let (mut flags, findings) = deployed.review();
    report.findings = findings;
    report.flags_from = Some(deployed.name.clone());
    report.flags_label = Some(deployed.label());
    for other in autoscalers.iter().filter(|other| *other != deployed) {
        let message = format!("{} also runs the Cluster Autoscaler, and its flags were not read", other.label());
        report.findings.push(Finding::warning("flags-not-read", message));
    }
    flags.retain(|flag| flag.shapes_the_plan() && given.iter().all(|own| own.name != flag.name));
    flags.extend_from_slice(given);
    Settings::new(&flags)
}

fn write_findings(page: &mut Page, report: &Report) {
    if let Some(workload) = &report.flags_label {
        page.note(0, format!("Flags are those of {workload}, unless given here."));
    }
    for finding in &report.findings {
        page.gap();
        page.finding(0, finding);
    }
}
