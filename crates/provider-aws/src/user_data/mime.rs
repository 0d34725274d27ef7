//! MIME as people write it for cloud-init.
//!
//! This is written by hand because it has to take what cloud-init takes. The blank line after a part's headers is often
//! missing, and a mail parser would then take the first lines of YAML for more headers.

use super::Problem;

pub(super) struct Entity<'t> {
    /// Names in lower case, with their values unfolded.
    headers: Vec<(String, String)>,
    pub body: &'t str,
}

impl<'t> Entity<'t> {
    /// `None` unless the text begins with a MIME header.
    pub(super) fn parse(text: &'t str) -> Option<Self> {
        let mut headers: Vec<(String, String)> = Vec::new();
        let mut body = text.trim_start();
        loop {
            let (line, rest) = body.split_once('\n').unwrap_or((body, ""));
            let header = line.split_once(':').map(|(name, value)| (name.trim().to_ascii_lowercase(), value.trim()));
            match (header, headers.last_mut()) {
                (Some((name, value)), _) if is_header(&name) => headers.push((name, value.to_owned())),
                (_, Some((_, value))) if value.ends_with(';') && line.starts_with([' ', '\t']) => value.push_str(line),
                _ => break,
            }
            body = rest;
        }
        (!headers.is_empty()).then_some(Self { headers, body })
    }

    fn header(&self, name: &str) -> &str {
        self.headers.iter().find(|(key, _)| key == name).map_or("", |(_, value)| value)
    }

    pub(super) fn content_type(&self) -> String {
        self.header("content-type").split(';').next().unwrap_or_default().trim().to_ascii_lowercase()
    }

    pub(super) fn is_base64(&self) -> bool {
        self.header("content-transfer-encoding").eq_ignore_ascii_case("base64")
    }

    /// The parts of a multipart entity. The closing boundary may be missing.
    pub(super) fn children(&self) -> Result<Option<Vec<&'t str>>, Problem> {
        if self.header("content-transfer-encoding").eq_ignore_ascii_case("quoted-printable") {
            return Err(Problem::Malformed("quoted-printable MIME part"));
        }
        if !self.content_type().starts_with("multipart/") {
            return Ok(None);
        }
        let mut parameters = self.header("content-type").split(';').filter_map(|parameter| parameter.split_once('='));
        let boundary = parameters.find(|(name, _)| name.trim().eq_ignore_ascii_case("boundary"));
        let boundary = boundary.ok_or(Problem::Malformed("MIME header"))?.1.trim().trim_matches('"');

        let mut children = Vec::new();
        let mut start = None;
        let mut offset = 0;
        for line in self.body.split_inclusive('\n') {
            let end = offset;
            offset += line.len();
            if let Some(tail @ ("" | "--")) =
                line.trim().strip_prefix("--").and_then(|rest| rest.strip_prefix(boundary))
            {
                children.extend(start.map(|start| &self.body[start..end]));
                start = tail.is_empty().then_some(offset);
            }
        }
        children.extend(start.map(|start| &self.body[start..]));
        if children.is_empty() { Err(Problem::Malformed("MIME boundary")) } else { Ok(Some(children)) }
    }
}

fn is_header(name: &str) -> bool {
    name.starts_with("content-") || ["mime-version", "x-merge-type", "merge-type", "number-attachments"].contains(&name)
}
