//! The commands, and the options that belong to each.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::SystemTime;

use clap::{Args, CommandFactory, FromArgMatches, Parser, Subcommand, ValueEnum};
use clap_complete::Shell;

use crate::failure::Failure;
use crate::flags;

/// Decides which Kubernetes node groups to grow and which nodes to retire, and says why.
#[derive(Parser)]
#[command(name = "nodecast", bin_name = "nodecast", version, args_override_self = true, max_term_width = 100)]
#[command(after_help = "Examples:
  nodecast demo
  nodecast plan -f cluster.yaml -f aws/ --balance-similar-node-groups
  nodecast --node-group-auto-discovery=asg:tag=k8s.io/cluster-autoscaler/enabled,k8s.io/cluster-autoscaler/prod

The Cluster Autoscaler's flags work on every command, and with no command they mean \"run\".
\"nodecast run --help\" lists them.

Exit status: 0 done; 1 lint found an error, or diff did not pass; 2 bad usage or input; 3 could not connect.")]
struct CommandLine {
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Watch five common autoscaling faults being found. Needs no cluster, account or file
    #[command(after_help = "Example:\n  nodecast demo")]
    Demo,
    /// What would be added and removed, and why?
    #[command(after_help = "Examples:
  nodecast plan -f cluster.yaml -f aws/ --balance-similar-node-groups
  nodecast plan -f dump/ -o html > plan.html
  nodecast plan --node-group-auto-discovery=asg:tag=k8s.io/cluster-autoscaler/enabled,k8s.io/cluster-autoscaler/prod -o json")]
    Plan(Common),
    /// Why is this pod pending? Why is this node still here?
    #[command(after_help = "Examples:
  nodecast explain shop/web-0 -f dump/
  nodecast explain -n shop web --all
  nodecast explain --node ip-10-0-1-7
  nodecast explain shop/web-0 --controller http://localhost:8085")]
    Explain(ExplainArgs),
    /// Which node would this group launch, and how is each field known?
    #[command(after_help = "Example:\n  nodecast template web-1a -f dump/")]
    Template(TemplateArgs),
    /// What in this set-up will break scaling or balancing?
    #[command(after_help = "Examples:
  nodecast lint -f dump/ --ignore mixed-sizes:spot
  nodecast lint -f dump/ -f cluster-autoscaler-deployment.yaml
  nodecast lint -f dump/ --for-cluster-autoscaler")]
    Lint(LintArgs),
    /// What does this change do to templates, balancing and the plan, and which pods does it strand?
    #[command(after_help = "Examples:
  nodecast diff -f dump/ --after tfplan.json -o markdown
  nodecast diff -f dump/ --before main/eksctl.yaml --after eksctl.yaml
  nodecast diff -f cluster.yaml --before groups/ --after proposed/")]
    Diff(DiffArgs),
    /// What is remembered, disproved and backed off?
    #[command(after_help = "Examples:\n  nodecast memory\n  nodecast memory forget web-1a")]
    Memory(MemoryArgs),
    /// Save every input of a live plan, without secrets, for -f to read
    #[command(after_help = "Example:\n  nodecast snapshot --out incident/ --nodes=0:10:web-1a")]
    Snapshot {
        /// The folder to write
        #[arg(long, value_name = "DIR")]
        out: PathBuf,
    },
    /// Run the controller, in the Cluster Autoscaler's place or, with --dry-run, beside it
    #[command(after_help = "Example:
  nodecast run --dry-run --node-group-auto-discovery=asg:tag=k8s.io/cluster-autoscaler/enabled,k8s.io/cluster-autoscaler/prod")]
    Run,
    /// Print every Cluster Autoscaler flag and what nodecast does with it, as Markdown
    #[command(after_help = "Example:\n  nodecast flags | grep scale-down")]
    Flags,
    /// Print a shell's completion script
    #[command(after_help = "Example:\n  source <(nodecast completions bash)")]
    Completions { shell: Shell },
}

#[derive(Args)]
pub(crate) struct Common {
    /// Read this file, folder or - instead of a live cluster; repeatable
    #[arg(short = 'f', long = "file", alias = "filename", value_name = "PATH", global = true)]
    pub(crate) files: Vec<PathBuf>,
    /// The form of the answer
    #[arg(short, long, value_name = "FORMAT", default_value = "text", global = true)]
    pub(crate) output: Format,
    /// Give every reason, and do not cut long lists short
    #[arg(long, global = true)]
    pub(crate) all: bool,
    /// Use this time (RFC 3339) instead of the clock's or the snapshot's
    #[arg(long, value_name = "TIME", value_parser = time, global = true)]
    pub(crate) now: Option<SystemTime>,
    /// Also say how long loading and planning took
    #[arg(long, global = true)]
    pub(crate) timing: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(crate) enum Format {
    Text,
    Json,
    /// A pull request comment; only for diff
    Markdown,
    /// A picture, as one self-contained page; only for plan
    Html,
}

impl Command {
    /// Refuses a format that the command does not have.
    pub(crate) fn check_format(&self) -> Result<(), Failure> {
        let common = match self {
            Self::Plan(common) => common,
            Self::Explain(args) => &args.common,
            Self::Template(args) => &args.common,
            Self::Lint(args) => &args.common,
            Self::Memory(args) => &args.common,
            Self::Diff(args) => &args.common,
            _ => return Ok(()),
        };
        match common.output {
            Format::Markdown if !matches!(self, Self::Diff(_)) => Err(Failure::input("-o markdown is only for diff")),
            Format::Html if !matches!(self, Self::Plan(_)) => Err(Failure::input("-o html is only for plan")),
            _ => Ok(()),
        }
    }
}

#[derive(Args)]
pub(crate) struct ExplainArgs {
    /// A pod, a workload, or a unique part of a pod's name; by default, every pod without a node
    #[arg(value_name = "[NAMESPACE/]NAME")]
    pub(crate) pods: Vec<String>,
    /// Look only in this namespace
    #[arg(short = 'n', value_name = "NAMESPACE", id = "pod_namespace")]
    pub(crate) namespace: Option<String>,
    /// Explain what keeps this node instead
    #[arg(long, value_name = "NAME", conflicts_with = "pods")]
    pub(crate) node: Option<String>,
    /// Ask the running controller at this address, with its flags and memory
    #[arg(long, value_name = "URL", conflicts_with_all = ["files", "now"])]
    pub(crate) controller: Option<String>,
    #[command(flatten)]
    pub(crate) common: Common,
}

#[derive(Args)]
pub(crate) struct TemplateArgs {
    /// The groups to show, each by its name or a unique part of it; by default, all
    #[arg(value_name = "GROUP")]
    pub(crate) groups: Vec<String>,
    #[command(flatten)]
    pub(crate) common: Common,
}

#[derive(Args)]
pub(crate) struct LintArgs {
    /// List the tags that the stock Cluster Autoscaler needs to wake and balance these groups
    #[arg(long)]
    pub(crate) for_cluster_autoscaler: bool,
    #[command(flatten)]
    pub(crate) common: Common,
}

#[derive(Args)]
#[command(mut_arg("files", |files| files.help("A file or folder that both sides share; repeatable")))]
pub(crate) struct DiffArgs {
    /// A file or folder as it is today, if not just those of -f; repeatable
    #[arg(long, value_name = "PATH", requires = "after")]
    pub(crate) before: Vec<PathBuf>,
    /// A file or folder as it would be, unless -f gives a Terraform plan; repeatable
    #[arg(long, value_name = "PATH")]
    pub(crate) after: Vec<PathBuf>,
    #[command(flatten)]
    pub(crate) common: Common,
}

#[derive(Args)]
pub(crate) struct MemoryArgs {
    #[command(subcommand)]
    pub(crate) action: Option<MemoryAction>,
    #[command(flatten)]
    pub(crate) common: Common,
}

#[derive(Subcommand)]
pub(crate) enum MemoryAction {
    /// Clear a group's remembered nodes, disproofs and back-off. With -f or --dry-run, only show the result
    #[command(after_help = "Example:\n  nodecast memory forget web-1a")]
    Forget {
        /// The group's name, as "nodecast memory" lists it
        group: String,
    },
}

fn time(text: &str) -> Result<SystemTime, String> {
    let time = text.parse::<jiff::Timestamp>();
    time.map(Into::into).map_err(|_| "expected an RFC 3339 time, such as 2026-01-02T15:04:05Z".to_owned())
}

/// The commands with the table's flags, which only `run` lists unless all are wanted.
fn grammar(list_all: bool) -> clap::Command {
    let with_flags = |command: clap::Command| {
        let listed = list_all || command.get_name() == "run";
        command.args(flags::arguments().map(|flag| flag.hide(!listed)))
    };
    with_flags(CommandLine::command()).mut_subcommands(|command| match command.get_name() {
        "demo" | "flags" | "completions" => command,
        "run" => with_flags(command),
        _ => {
            let examples = command.get_after_help().map(ToString::to_string).unwrap_or_default();
            let pointer = "The Cluster Autoscaler's flags work here too: see \"nodecast run --help\".";
            with_flags(command).after_help(format!("{examples}\n\n{pointer}"))
        }
    })
}

/// Reads the words that the table did not take. Help, the version and bad usage end the process.
pub(crate) fn parse(words: Vec<OsString>, has_flags: bool) -> Command {
    let line = std::iter::once("nodecast".into()).chain(words);
    let matches = grammar(false).arg_required_else_help(!has_flags).get_matches_from(line);
    CommandLine::from_arg_matches(&matches).unwrap_or_else(|error| error.exit()).command.unwrap_or(Command::Run)
}

pub(crate) fn completions(shell: Shell) -> Vec<u8> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut grammar(true), "nodecast", &mut script);
    script
}
