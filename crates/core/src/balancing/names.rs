//! What is left of a group's name without its zone and any generated suffix.

use crate::template::Template;

fn is_generated(token: &str) -> bool {
    let has = |test: fn(&u8) -> bool| token.as_bytes().iter().any(test);
    let is_hex = token.len() >= 6 && token.bytes().all(|byte| byte.is_ascii_hexdigit()) && has(u8::is_ascii_digit);
    let is_cloud_formation = (12..=13).contains(&token.len()) && has(u8::is_ascii_uppercase);
    is_hex || is_cloud_formation
}

/// `eks-web-us-east-1a-0ac5…` and `eks-web-1b-77c2…` both give `eks-web`.
pub(super) fn stem(name: &str, template: &Template) -> String {
    let mut name = name.to_owned();
    let zone = template.zone().unwrap_or_default();
    for place in [zone, &zone.replace('-', ""), template.provenance.zone_id.as_deref().unwrap_or_default()] {
        if !place.is_empty() {
            name = name.replace(place, "-");
        }
    }
    let mut tokens: Vec<&str> = name.split(['-', '_', '.']).filter(|token| !token.is_empty()).collect();
    if let Some(uuid) = tokens.windows(5).position(|five| five.iter().map(|token| token.len()).eq([8, 4, 4, 4, 12])) {
        tokens.truncate(uuid);
    }
    // Terraform appends a timestamp, with or without a separator.
    for token in &mut tokens {
        if let Some(at) = token
            .find("20")
            .filter(|at| token.len() - at >= 18 && token[*at..].bytes().all(|byte| byte.is_ascii_hexdigit()))
        {
            *token = &token[..at];
        }
    }
    let short = zone.rsplit('-').next().unwrap_or_default();
    let letter = short.trim_start_matches(|c: char| c.is_ascii_digit());
    let is_zone = |token: &str| {
        let bare = token.strip_prefix("az").or_else(|| token.strip_prefix("zone")).unwrap_or(token);
        !letter.is_empty()
            && (bare.eq_ignore_ascii_case(letter) || (short != letter && token.ends_with(short) && token.len() <= 6))
    };
    let kept = tokens
        .iter()
        .enumerate()
        .filter(|(at, token)| !(token.is_empty() || is_zone(token) || (*at > 0 && is_generated(token))));
    kept.map(|(_, token)| *token).collect::<Vec<_>>().join("-")
}
