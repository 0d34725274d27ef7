//! The PowerShell that calls `Start-EKSBootstrap.ps1`.

use std::collections::BTreeMap;

use super::unpack::Work;
use super::{Family, Host, Problem, UNKNOWN};

const PARAMETER: &str = "-kubeletextraargs";
const CLUSTER_PARAMETER: &str = "-eksclustername";

/// Values by name, in lower case: PowerShell ignores case.
type Variables = BTreeMap<String, String>;

pub(super) fn read(text: &str, host: &mut Host) -> Result<(), Problem> {
    host.boot.family = Some(Family::Windows);
    let mut variables = Variables::new();
    let mut blocks = 0_usize;
    for line in text.replace("`\n", " ").lines().map(str::trim).filter(|line| !line.starts_with('#')) {
        let lower = line.to_ascii_lowercase();
        for (at, _) in lower.match_indices(CLUSTER_PARAMETER) {
            let name = cluster_name(&line[at + CLUSTER_PARAMETER.len()..], &variables, &mut host.work)?;
            host.clusters.add(&name);
        }
        if let Some(at) = lower.find(PARAMETER) {
            let argument = line[at + PARAMETER.len()..].trim_start_matches([' ', '\t', ':']);
            let flags = value(&quoted(argument), &variables, &mut host.work)?.0;
            host.add_call(&flags)?;
            host.starts_kubelet = true;
        } else if lower.contains(CLUSTER_PARAMETER) {
            host.starts_kubelet = true;
        } else if let Some((name, appends, expression)) = assignment(line) {
            let (mut text, rest) = value(expression, &variables, &mut host.work)?;
            // Anything more is a computation, and within a block it may not happen.
            if blocks > 0 || !(rest.trim().is_empty() || rest.trim().starts_with(['#', ';'])) {
                text = format!("{}{UNKNOWN}", if appends { " " } else { "" });
            }
            let variable = variables.entry(name).or_default();
            if !appends {
                variable.clear();
            }
            variable.push_str(&text);
        } else {
            host.partial |= lower.contains("kubelet") || lower.contains("kubectl");
        }
        blocks = (blocks + line.matches('{').count()).saturating_sub(line.matches('}').count());
    }
    Ok(())
}

/// PowerShell expands a bare word as it does a string in double quotes. A bracket or `@` starts an expression.
fn quoted(argument: &str) -> String {
    if argument.starts_with(['$', '"', '\'', '(', '@']) {
        return argument.to_owned();
    }
    let word = argument.split([' ', '\t', ';', '|']).next().unwrap_or_default();
    format!("\"{}\"", word.replace(['"', '\''], ""))
}

/// The argument at the start of a text: a bare word, a string or a variable.
fn cluster_name(text: &str, variables: &Variables, work: &mut Work) -> Result<String, Problem> {
    work.spend(text.len())?;
    let text = text.trim_start_matches([' ', '\t', ':']);
    if !text.starts_with(['$', '"', '\'']) {
        return Ok(text.split_whitespace().next().unwrap_or_default().to_owned());
    }
    let (name, rest) = value(text, variables, work)?;
    // In `$Cluster.Name`, the argument goes on past the variable.
    let is_whole = rest.is_empty() || rest.starts_with([' ', '\t', ';']);
    Ok(if is_whole { name } else { UNKNOWN.to_string() })
}

/// `[string]$Name = …` or `$Name += …`: the name, whether it appends, and the right-hand side.
fn assignment(line: &str) -> Option<(String, bool, &str)> {
    let line = line.strip_prefix('[').and_then(|typed| typed.split_once(']')).map_or(line, |(_, rest)| rest);
    let (name, rest) = name(line.trim_start().strip_prefix('$')?);
    let rest = rest.trim_start();
    let expression = rest.strip_prefix("+=").or_else(|| rest.strip_prefix('='))?;
    Some((name, rest.starts_with('+'), expression.trim_start()))
}

/// The name that follows a `$`, and the rest.
fn name(text: &str) -> (String, &str) {
    let braced = text.strip_prefix('{').and_then(|inner| inner.split_once('}'));
    let (name, rest) = braced.unwrap_or_else(|| {
        let scope = if text.get(..4).is_some_and(|start| start.eq_ignore_ascii_case("env:")) { 4 } else { 0 };
        text.split_at(
            scope + text[scope..].bytes().take_while(|byte| byte.is_ascii_alphanumeric() || *byte == b'_').count(),
        )
    });
    (name.to_ascii_lowercase(), rest)
}

/// Reads a string or a variable, and gives the rest. Anything else is unknown.
fn value<'t>(text: &'t str, variables: &Variables, work: &mut Work) -> Result<(String, &'t str), Problem> {
    let mut value = String::new();
    let mut expand = |after_dollar: &'t str, value: &mut String| {
        let (name, rest) = match after_dollar.strip_prefix('(') {
            Some(inner) => (String::new(), after_parentheses(inner)),
            None => name(after_dollar),
        };
        let known = variables.get(&name).cloned().unwrap_or_else(|| UNKNOWN.to_string());
        value.push_str(&known);
        work.spend(known.len() + (after_dollar.len() >> 4)).map(|()| rest)
    };
    if let Some(variable) = text.strip_prefix('$') {
        let rest = expand(variable, &mut value)?;
        return Ok((value, rest));
    }
    let mut characters = text.chars();
    let Some(quote @ ('"' | '\'')) = characters.next() else { return Ok((UNKNOWN.to_string(), "")) };
    while let Some(c) = characters.next() {
        match c {
            _ if c == quote && characters.as_str().starts_with(quote) => value.extend(characters.next()),
            _ if c == quote => return Ok((value, characters.as_str())),
            '`' if quote == '"' => value.extend(characters.next()),
            '$' if quote == '"' => characters = expand(characters.as_str(), &mut value)?.chars(),
            _ => value.push(c),
        }
    }
    // The string goes on in later lines.
    Ok((format!("{value} {UNKNOWN}"), ""))
}

/// What follows the parenthesis that closes one already opened.
fn after_parentheses(text: &str) -> &str {
    let mut open = 1;
    let close = text.find(|c| {
        open += i32::from(c == '(') - i32::from(c == ')');
        open == 0
    });
    close.map_or("", |at| &text[at + 1..])
}
