//! The endpoints of a cloud config: the INI file that Kubernetes' AWS components share.

use std::collections::BTreeMap;
use std::path::Path;

use ini::Ini;

use super::ConnectError;

#[derive(Debug)]
pub(super) struct Endpoint {
    pub url: String,
    pub signing_region: String,
}

/// Endpoints by service and region.
pub(super) type Endpoints = BTreeMap<(String, String), Endpoint>;

pub(super) fn read(path: &Path) -> Result<Endpoints, ConnectError> {
    let text = std::fs::read_to_string(path).map_err(|error| error.to_string());
    text.and_then(|text| parse(&text)).map_err(|cause| ConnectError::CloudConfig { path: path.to_owned(), cause })
}

/// Go's reader takes a name without a value as `true`. The INI crate would join it to the next line.
fn is_bare_switch(line: &str) -> bool {
    line.trim().chars().all(|c| c.is_alphanumeric() || c == '-')
}

fn parse(text: &str) -> Result<Endpoints, String> {
    let text = text.trim_start_matches('\u{feff}');
    let lines: Vec<&str> = text.lines().map(|line| if is_bare_switch(line) { "" } else { line }).collect();
    let config = Ini::read_from_noescape(&mut lines.join("\n").as_bytes()).map_err(|error| error.to_string())?;
    let mut endpoints = Endpoints::new();
    for (name, settings) in &config {
        let Some(name) = name else {
            if let Some((key, _)) = settings.iter().next() {
                return Err(format!("{key} comes before any [section]"));
            }
            continue;
        };
        if !name.to_lowercase().starts_with("serviceoverride") {
            continue;
        }
        let required = |key: &str| match settings.iter().rfind(|(given, _)| given.eq_ignore_ascii_case(key)) {
            Some((_, value)) if !value.trim().is_empty() => Ok(value.trim().to_owned()),
            _ => Err(format!("[{name}] has no {key}")),
        };
        let place = (required("Service")?, required("Region")?);
        let endpoint = Endpoint { url: required("URL")?, signing_region: required("SigningRegion")? };
        if !["http://", "https://"].into_iter().any(|scheme| endpoint.url.starts_with(scheme)) {
            return Err(format!("the URL of [{name}] must begin with https:// or http://"));
        }
        if endpoints.insert(place, endpoint).is_some() {
            return Err(format!("[{name}] repeats the service and region of an earlier section"));
        }
    }
    Ok(endpoints)
}
