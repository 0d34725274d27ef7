//! Takes off base64, gzip and MIME, and tells what each part is.

use std::io::Read;

use base64::Engine;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use flate2::read::MultiGzDecoder;

use super::{MAX_DEPTH, Problem, jinja, mime};

/// How many more bytes may be produced, of `LIMIT`.
#[derive(Debug, Default)]
pub(super) struct Budget<const LIMIT: usize> {
    spent: usize,
}

/// For all that is decoded. AWS allows 16 KB before gzip is undone.
pub(super) type Unpacking = Budget<{ 1 << 20 }>;
/// For all that scripts read and expand.
pub(super) type Work = Budget<{ 8 << 20 }>;

impl<const LIMIT: usize> Budget<LIMIT> {
    fn left(&self) -> usize {
        LIMIT.saturating_sub(self.spent)
    }

    fn take(&mut self, bytes: usize) -> bool {
        self.spent = self.spent.saturating_add(bytes);
        self.spent <= LIMIT
    }
}

impl Work {
    pub(super) fn spend(&mut self, bytes: usize) -> Result<(), Problem> {
        self.take(bytes).then_some(()).ok_or(Problem::TooMuchWork)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Format {
    Script,
    CloudConfig,
    NodeConfig,
    Bottlerocket,
    PowerShell,
    /// What it does is decided at boot: it names more user data to download, or is a template with statements.
    Opaque,
    Unfamiliar,
}

/// Adds each part of the user data to `parts`. Those before a fault are kept.
pub(super) fn parts(encoded: &str, budget: &mut Unpacking, parts: &mut Vec<(Format, String)>) -> Result<(), Problem> {
    split(&decode(encoded, budget)?, "", budget, parts, 0)
}

/// The text within base64, and within gzip if that comes next.
pub(super) fn decode(encoded: &str, budget: &mut Unpacking) -> Result<String, Problem> {
    const LENIENT: GeneralPurposeConfig =
        GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent);
    const BASE64: GeneralPurpose = GeneralPurpose::new(&base64::alphabet::STANDARD, LENIENT);
    let compact: Vec<u8> = encoded.bytes().filter(|byte| !byte.is_ascii_whitespace()).collect();
    let mut bytes = BASE64.decode(compact).map_err(|_| Problem::NotBase64)?;
    if bytes.starts_with(&[0x1f, 0x8b]) {
        let mut unpacked = Vec::new();
        let mut stream = MultiGzDecoder::new(&bytes[..]).take(budget.left() as u64 + 1);
        stream.read_to_end(&mut unpacked).map_err(|_| Problem::Gzip)?;
        bytes = unpacked;
    }
    if !budget.take(bytes.len()) {
        return Err(Problem::TooLarge);
    }
    Ok(String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').replace("\r\n", "\n"))
}

fn split(
    text: &str,
    content_type: &str,
    budget: &mut Unpacking,
    parts: &mut Vec<(Format, String)>,
    depth: usize,
) -> Result<(), Problem> {
    if depth > MAX_DEPTH {
        return Err(Problem::TooDeep);
    }
    if let Some(entity) = mime::Entity::parse(text) {
        return match entity.children()? {
            Some(children) => children.into_iter().try_for_each(|child| split(child, "", budget, parts, depth + 1)),
            None if entity.is_base64() => {
                split(&decode(entity.body, budget)?, &entity.content_type(), budget, parts, depth + 1)
            }
            None => split(entity.body, &entity.content_type(), budget, parts, depth + 1),
        };
    }
    if let Some(rendered) = jinja::render(text) {
        return split(&rendered, "", budget, parts, depth + 1);
    }
    // nodeadm also takes a part that is encoded and does not say so.
    let may_be_encoded = !text.trim().contains(' ') && !text.trim().is_empty();
    match format_of(text, content_type) {
        Some(Format::Unfamiliar) if may_be_encoded => match decode(text, budget) {
            Ok(inner) => return split(&inner, content_type, budget, parts, depth + 1),
            Err(Problem::NotBase64) => parts.push((Format::Unfamiliar, String::new())),
            Err(problem) => return Err(problem),
        },
        format => parts.extend(format.map(|format| (format, text.to_owned()))),
    }
    Ok(())
}

/// `None` for a part that says nothing.
fn format_of(text: &str, content_type: &str) -> Option<Format> {
    let start = text.trim_start();
    let begins = |prefixes: &[&str]| prefixes.iter().any(|prefix| start.starts_with(prefix));
    let has_line = |prefix: &str| text.lines().any(|line| line.trim_start().starts_with(prefix));
    Some(if begins(&["## template"]) {
        Format::Opaque
    } else if begins(&["#cloud-config"]) || content_type == "text/cloud-config" {
        Format::CloudConfig
    } else if begins(&["#!", "#cloud-boothook"]) {
        Format::Script
    } else if begins(&["#include"]) || content_type.starts_with("text/x-include") {
        Format::Opaque
    } else if text.to_ascii_lowercase().contains("<powershell>") || text.contains("Start-EKSBootstrap") {
        Format::PowerShell
    } else if content_type.starts_with("text/x-shellscript") || content_type == "text/cloud-boothook" {
        Format::Script
    } else if text.contains("NodeConfig") || content_type == "application/node.eks.aws" && text.contains(':') {
        Format::NodeConfig
    } else if has_line("[settings") || has_line("settings.") {
        Format::Bottlerocket
    } else if text.contains("/etc/eks/bootstrap.sh") {
        Format::Script
    } else if text.lines().all(|line| line.trim().is_empty() || line.trim_start().starts_with('#')) {
        return None;
    } else {
        Format::Unfamiliar
    })
}
