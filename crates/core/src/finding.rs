//! What is wrong with a set-up, and what would put it right.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::node_spec::Field;
use crate::text::{printable, shell_word};

/// How much a finding matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Severity {
    /// It stops a pod or a group from scaling as declared.
    Error,
    /// It is worth knowing.
    Warning,
}

impl fmt::Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// Something in the set-up that breaks, or may break, scaling or balancing.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Finding {
    /// How much it matters.
    pub severity: Severity,
    /// A stable code, such as `tag-misspelt`.
    pub code: String,
    /// The group that it is about.
    #[serde(default)]
    pub group: Option<String>,
    /// What is wrong, in one line. It quotes users' text as it is: see [`printable`].
    pub message: String,
    /// What would put it right.
    #[serde(flatten)]
    pub fix: Option<Fix>,
    /// The field that the group's template lacks because of it. A refusal on that field cites this finding.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub withholds: Option<Field>,
}

impl Finding {
    /// A finding that stops a pod or a group from scaling as declared.
    pub fn error(code: impl Into<String>, message: impl Into<String>) -> Self {
        Self { severity: Severity::Error, ..Self::warning(code, message) }
    }

    /// Any other finding.
    pub fn warning(code: impl Into<String>, message: impl Into<String>) -> Self {
        let code = code.into();
        let message = message.into();
        Self { severity: Severity::Warning, code, group: None, message, fix: None, withholds: None }
    }

    /// Names the group that it is about.
    #[must_use]
    pub fn on_group(mut self, group: impl Into<String>) -> Self {
        self.group = Some(group.into());
        self
    }

    /// Says what would put it right.
    #[must_use]
    pub fn fixed_by(mut self, fix: Fix) -> Self {
        self.fix = Some(fix);
        self
    }

    /// Names the field that the template lacks because of it.
    #[must_use]
    pub fn withholding(mut self, field: Field) -> Self {
        self.withholds = Some(field);
        self
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.group {
            Some(group) => write!(f, "{} on {group}: {}", self.code, self.message),
            None => write!(f, "{}: {}", self.code, self.message),
        }
    }
}

/// A shell command that is safe to paste, or a short instruction.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Fix {
    /// The command or instruction.
    #[serde(rename = "fix")]
    pub text: String,
    /// Whether `text` is a command, which must not be wrapped or cut.
    #[serde(default, rename = "fixIsCommand", skip_serializing_if = "std::ops::Not::not")]
    pub is_command: bool,
    /// Whether `text` is an instruction followed by lines to put in a file, which must be shown as they are.
    #[serde(default, rename = "fixIsSnippet", skip_serializing_if = "std::ops::Not::not")]
    pub is_snippet: bool,
    /// The tag that the command sets, for those who manage tags with other tools.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tag: Option<Tag>,
}

impl Fix {
    /// An instruction for a person.
    pub fn advice(text: impl Into<String>) -> Self {
        Self { text: text.into(), is_command: false, is_snippet: false, tag: None }
    }

    /// An instruction, and the lines that it says to put in a file.
    pub fn snippet(instruction: &str, lines: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let mut text = printable(instruction).into_owned();
        for line in lines {
            text.push('\n');
            text.push_str(&printable(line.as_ref()));
        }
        Self { text, is_command: false, is_snippet: true, tag: None }
    }

    /// A command. Each word is quoted for the shell where it needs to be.
    pub fn command(words: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let words: Vec<String> = words.into_iter().map(|word| shell_word(word.as_ref())).collect();
        Self { text: words.join(" "), is_command: true, is_snippet: false, tag: None }
    }

    /// Runs another command once this one has succeeded.
    #[must_use]
    pub fn and_then(mut self, next: &Self) -> Self {
        self.text = format!("{} && {}", self.text, next.text);
        self
    }

    /// Notes the tag that the command sets.
    #[must_use]
    pub fn setting_tag(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.tag = Some(Tag { key: key.into(), value: value.into() });
        self
    }
}

impl fmt::Display for Fix {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

/// A tag on a group.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Tag {
    /// Its key.
    pub key: String,
    /// Its value.
    pub value: String,
}
