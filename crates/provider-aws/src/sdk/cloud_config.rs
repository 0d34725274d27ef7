//! The endpoints of a cloud config: the INI file that Kubernetes' AWS components share.

use std::collections::BTreeMap;
use std::path::Path;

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

fn parse(text: &str) -> Result<Endpoints, String> {
    let mut sections: Vec<(&str, BTreeMap<String, &str>)> = Vec::new();
    for (index, line) in text.trim_start_matches('\u{feff}').lines().enumerate() {
        let line = line.split([';', '#']).next().unwrap_or_default().trim();
        let (key, value) = line.split_once('=').unwrap_or((line, ""));
        match (line.strip_prefix('[').map(|header| header.strip_suffix(']')), sections.last_mut()) {
            _ if line.is_empty() => {}
            (Some(Some(name)), _) => sections.push((name.trim(), BTreeMap::new())),
            (None, Some((_, settings))) if key.trim().chars().all(|c| c.is_alphanumeric() || c == '-') => {
                settings.insert(key.trim().to_lowercase(), value.trim().trim_matches('"').trim());
            }
            _ => return Err(format!("line {} is neither a [section] nor a setting within one", index + 1)),
        }
    }
    let mut endpoints = Endpoints::new();
    for (name, settings) in sections.iter().filter(|(name, _)| name.to_lowercase().starts_with("serviceoverride")) {
        let required = |key: &str| match settings.get(&key.to_lowercase()) {
            Some(value) if !value.is_empty() => Ok((*value).to_owned()),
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
