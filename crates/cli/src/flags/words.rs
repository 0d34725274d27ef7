//! Picks the table's flags out of a command line, in the spellings that Go programs take.

use std::ffi::OsString;
use std::fmt;

use super::syntax::Form;
use super::{Treatment, look_up};

/// One use of a flag of the table.
#[derive(Clone)]
pub(crate) struct Given {
    /// Its main name.
    pub(crate) name: &'static str,
    pub(crate) value: String,
    pub(crate) treatment: Treatment,
}

impl fmt::Display for Given {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "--{}={}", self.name, self.value)
    }
}

/// Separates the table's flags from the other words, whose long flags are given two dashes and no underscore.
pub(crate) fn split(words: impl IntoIterator<Item = OsString>) -> Result<(Vec<Given>, Vec<OsString>), String> {
    let mut flags = Vec::new();
    let mut others = Vec::new();
    let mut words = words.into_iter().peekable();
    while let Some(word) = words.next() {
        if word == "--" {
            others.push(word);
            others.extend(words);
            break;
        }
        let Some((name, attached)) = word.to_str().and_then(long_flag) else {
            others.push(word);
            continue;
        };
        let Some((main_name, treatment, form)) = look_up(&name) else {
            others.push(attached.map_or_else(|| format!("--{name}"), |value| format!("--{name}={value}")).into());
            continue;
        };
        let value = match attached {
            Some(value) => value.to_owned(),
            // The Cluster Autoscaler drops the second word and turns the flag on, which is never what was meant.
            None if form == Form::Switch && words.peek().is_some_and(|next| next == "false") => {
                return Err(format!("--{name} takes a value only after \"=\": write --{name}=false"));
            }
            None if form == Form::Switch => {
                words.next_if(|next| next == "true");
                "true".to_owned()
            }
            None => {
                let value = words.next_if(|next| !next.as_encoded_bytes().starts_with(b"--"));
                let value = value.ok_or_else(|| format!("--{name} needs a value"))?;
                value.into_string().map_err(|_| format!("the value of --{name} is not UTF-8"))?
            }
        };
        flags.push(Given { name: main_name, value, treatment });
    }
    Ok((flags, others))
}

/// The name and the attached value of a flag with one dash or two. Our own short flags are left to clap.
fn long_flag(word: &str) -> Option<(String, Option<&str>)> {
    let bare = word.strip_prefix("--").or_else(|| word.strip_prefix('-'))?;
    if let Some(level) = bare.strip_prefix('v').filter(|level| level.parse::<u32>().is_ok()) {
        return Some(("v".to_owned(), Some(level)));
    }
    let (name, value) = bare.split_once('=').map_or((bare, None), |(name, value)| (name, Some(value)));
    let is_name = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-' || c == '_');
    let is_short = !word.starts_with("--")
        && (name.len() < 2 && name != "v" || matches!(name, "ojson" | "otext" | "ohtml" | "omarkdown"));
    (is_name && !is_short).then(|| (name.replace('_', "-"), value))
}
