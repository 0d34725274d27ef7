//! What is left of a group's name without its zone.

use crate::template::Template;

/// `web-us-east-1a`, `web-1b` and `web-azc` all give `web`. The provider has said which parts were made up.
pub(super) fn stem(name: &str, template: &Template) -> String {
    let provenance = &template.provenance;
    let plain = provenance.plain_names.get(name).map_or(name, String::as_str);
    without_zone(plain, template.zone().unwrap_or_default(), provenance.zone_id.as_deref().unwrap_or_default())
}

fn without_zone(name: &str, zone: &str, zone_id: &str) -> String {
    let mut name = name.to_owned();
    for place in [zone, &zone.replace('-', ""), zone_id] {
        if !place.is_empty() {
            name = name.replace(place, "-");
        }
    }
    let words = name.split(['-', '_', '.']).filter(|word| !word.is_empty() && !abbreviates(word, zone));
    words.collect::<Vec<_>>().join("-")
}

/// Whether a word stands for a zone such as `us-east-1a`, as `a`, `aza`, `1a` and `use1a` do.
fn abbreviates(word: &str, zone: &str) -> bool {
    let last_part = zone.rsplit('-').next().unwrap_or_default();
    let letter = last_part.trim_start_matches(|c: char| c.is_ascii_digit());
    if letter.is_empty() {
        return false;
    }
    let bare = word.strip_prefix("az").or_else(|| word.strip_prefix("zone")).unwrap_or(word);
    bare.eq_ignore_ascii_case(letter) || (last_part != letter && word.ends_with(last_part) && word.len() <= 6)
}

#[cfg(test)]
mod tests {
    use super::without_zone;

    #[test]
    fn only_the_groups_own_zone_comes_off_however_it_is_spelt() {
        let stem = |name| without_zone(name, "us-east-1a", "use1-az4");
        for name in ["web-us-east-1a", "useast1a_web", "web-use1-az4", "web-1a", "web.A", "web-zonea", "web-use1a"] {
            assert_eq!(stem(name), "web", "{name}");
        }
        assert_eq!(stem("web-b"), "web-b");
    }
}
