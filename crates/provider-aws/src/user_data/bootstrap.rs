//! `/etc/eks/bootstrap.sh`, of Amazon Linux 2 and Ubuntu, and the ways in which people patch it.

use super::shell::{self, Variables};
use super::{Family, Host, PodLimit, Problem, Raid, UNKNOWN};

const EXTRA_ARGS: &str = "KUBELET_EXTRA_ARGS";
const USE_MAX_PODS: &str = "USE_MAX_PODS";
const LOCAL_DISKS: &str = "LOCAL_DISKS";
/// The kubelet's own limit, which holds where the script is told to set none.
const KUBELET_MAX_PODS: u32 = 110;

/// The options that take the next word as their value. The script takes any other word for the cluster's name.
const OPTIONS: &[&str] = &[
    "--apiserver-endpoint",
    "--aws-api-retry-attempts",
    "--b64-cluster-ca",
    "--cluster-id",
    "--container-runtime",
    "--containerd-config-file",
    "--dns-cluster-ip",
    "--docker-config-json",
    "--enable-docker-bridge",
    "--enable-local-outpost",
    "--ip-family",
    "--kubelet-extra-args",
    "--local-disks",
    "--mount-bpf-fs",
    "--pause-container-account",
    "--pause-container-version",
    "--service-ipv6-cidr",
    "--use-max-pods",
];

pub(super) fn is_script(path: &str) -> bool {
    path.ends_with("eks/bootstrap.sh")
}

/// One call of the script, with the variables that were exported to it.
pub(super) fn call(path: &str, arguments: &[String], environment: Variables, host: &mut Host) -> Result<(), Problem> {
    host.starts_kubelet = true;
    host.boot.family = Some(Family::Al2);
    // A script of the user's own may make anything of its arguments.
    let is_stock = is_script(path) && !host.files.contains_key(path);
    match cluster_name(arguments) {
        Some(name) if is_stock && environment.are_certain() => host.clusters.add(name),
        _ => host.clusters.doubt(),
    }
    // A function's body is followed where it stands, so a call in it may never be made.
    let is_sure = !host.is_in_branch && !environment.has_functions;
    apply(arguments, environment, host)?;
    host.has_started |= is_sure;
    Ok(())
}

/// The first word that is neither an option nor its value.
fn cluster_name(arguments: &[String]) -> Option<&str> {
    let mut words = arguments.iter();
    loop {
        let word = words.next()?;
        if !OPTIONS.contains(&word.as_str()) {
            return Some(word);
        }
        // An unknown value may be no word or several, and then another word is the name.
        let value = words.next()?;
        if value.contains(UNKNOWN) || OPTIONS.contains(&value.as_str()) {
            return None;
        }
    }
}

/// Applies patches that no call of the script has followed. In a managed node group, EKS adds that call.
pub(super) fn finish(host: &mut Host) -> Result<(), Problem> {
    if host.calls.is_empty() && !host.patches.is_empty() { apply(&[], Variables::default(), host) } else { Ok(()) }
}

fn apply(arguments: &[String], mut variables: Variables, host: &mut Host) -> Result<(), Problem> {
    host.work.spend(host.patches.iter().map(String::len).sum())?;
    // The script gives the variable an empty default.
    let inherited = variables.get(EXTRA_ARGS).unwrap_or_default().to_owned();
    variables.set(EXTRA_ARGS, &inherited);
    // Lines that read a file go in at the top, and `$2` is the option's value as the script parses it.
    let (sourcing, others): (Vec<_>, Vec<_>) =
        host.patches.iter().cloned().partition(|patch| patch.starts_with("source ") || patch.starts_with(". "));
    let (parsing, later): (Vec<_>, Vec<_>) = others.into_iter().partition(|patch| patch.contains("$2"));
    sourcing.iter().try_for_each(|patch| shell::run(patch, &mut variables, host))?;

    let mut extra = None;
    let mut has_cluster = false;
    let mut words = arguments.iter().peekable();
    while let Some(word) = words.next() {
        if !word.starts_with("--") {
            // Past the cluster's name, an unknown word may be any option.
            host.partial |= has_cluster && word.contains(UNKNOWN);
            has_cluster = true;
            continue;
        }
        let (option, value) = word.split_once('=').unwrap_or_else(|| {
            let value = words.next_if(|next| word == "--kubelet-extra-args" || !next.starts_with("--"));
            (word, value.map_or("", String::as_str))
        });
        match option {
            "--kubelet-extra-args" => extra = Some(value),
            "--use-max-pods" => variables.set(USE_MAX_PODS, value),
            "--local-disks" => variables.set(LOCAL_DISKS, value),
            _ => {}
        }
    }
    match extra {
        Some(extra) if parsing.is_empty() => variables.set(EXTRA_ARGS, extra),
        _ => variables.set("2", extra.unwrap_or_default()),
    }
    parsing.iter().chain(&later).try_for_each(|patch| shell::run(patch, &mut variables, host))?;

    if !host.has_started {
        if variables.get(USE_MAX_PODS).is_some_and(|value| value != "true" && !value.contains(UNKNOWN)) {
            host.boot.kubelet.max_pods = Some(PodLimit::Fixed(KUBELET_MAX_PODS));
        }
        host.boot.local_raid = variables.get(LOCAL_DISKS).and_then(Raid::named).or(host.boot.local_raid);
    }
    host.add_call(variables.get(EXTRA_ARGS).unwrap_or_default())
}

/// A call of `sed` on the script, or on one of the kubelet's files.
pub(super) fn sed(arguments: &[String], host: &mut Host) {
    host.may_edit(arguments);
    let Some((file, programs)) = arguments.split_last() else { return };
    if !is_script(file) && !file.contains("kubelet") && !file.contains("nodeadm") {
        return;
    }
    for program in programs.iter().filter(|program| !program.starts_with('-')) {
        if program.contains("CLUSTER_NAME") || file.contains("kubeconfig") {
            host.clusters.doubt();
        }
        let text = inserted_text(program).unwrap_or_default();
        let is_statement =
            ["source ", ". ", "export ", EXTRA_ARGS, USE_MAX_PODS].iter().any(|start| text.starts_with(start));
        // A patch that is no whole statement is valid all the same, once it is part of the script's own line.
        if is_script(file) && is_statement && shlex::split(&text).is_some() {
            host.patches.push(text);
            continue;
        }
        // The flags will arrive, but what else changed is not known.
        host.partial = true;
        if let Some(start) = text.find("--") {
            let words = text[start..].split_whitespace().map(|word| word.trim_matches(['"', '\'', '&']));
            host.flags.push(words.filter(|word| word.contains('=')).collect::<Vec<_>>().join(" "));
        }
    }
}

/// The new text of `s/old/new/`, `/address/a new` or `3i new`.
fn inserted_text(program: &str) -> Option<String> {
    let command = match program.strip_prefix('/') {
        Some(address) => up_to(address, '/')?.1,
        None => program.trim_start_matches(|c: char| c.is_ascii_digit()),
    };
    let mut characters = command.trim_start().chars();
    let text = match characters.next()? {
        's' => {
            let delimiter = characters.next()?;
            let (old, rest) = up_to(characters.as_str(), delimiter)?;
            replacement(old, up_to(rest, delimiter)?.0)
        }
        'a' | 'i' | 'c' => characters.as_str().trim_start_matches(['\\', ' ']).trim_start_matches('n').to_owned(),
        _ => return None,
    };
    Some(text.replace("\\n", "\n").replace('\\', "").trim().to_owned())
}

/// What takes the place of `old`, with the quote closed that the rest of the script's line would close.
fn replacement(old: &str, new: &str) -> String {
    let matched = old.trim_start_matches('^');
    // `&` stands for what matched, which is known only if the pattern is plain text.
    let is_plain = !matched.contains(['*', '[', '(']);
    let mut text = if is_plain && !new.contains("\\&") { new.replace('&', matched) } else { new.to_owned() };
    if old.matches('"').count() % 2 == 1 && text.matches('"').count() % 2 == 1 {
        text.push('"');
    }
    text
}

/// Splits at the first delimiter that is not escaped.
fn up_to(text: &str, delimiter: char) -> Option<(&str, &str)> {
    let (at, found) = text.match_indices(delimiter).find(|(at, _)| !text[..*at].ends_with('\\'))?;
    Some((&text[..at], &text[at + found.len()..]))
}
