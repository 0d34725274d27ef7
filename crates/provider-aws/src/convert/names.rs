//! A group's name without the parts that EKS, CloudFormation or Terraform made up.

use std::collections::BTreeMap;

use nodecast_core::Group;

use crate::catalog::is_family;

/// Those of the group's names that have such a part.
pub(crate) fn plain_names(group: &Group) -> BTreeMap<String, String> {
    let names = group.aliases.iter().chain([&group.name]);
    names.map(|name| (name.clone(), plain(name))).filter(|(name, plain)| name != plain).collect()
}

fn plain(name: &str) -> String {
    let mut words: Vec<&str> = name.split(['-', '_', '.']).collect();
    let count = words.len();
    let is_uuid = |five: &[&str]| five.iter().map(|word| word.len()).eq([8, 4, 4, 4, 12]);
    if let Some(uuid) = words.windows(5).position(is_uuid) {
        words.truncate(uuid);
    }
    if words.len() > 1 && words.last().is_some_and(|last| is_short_suffix(last)) {
        words.pop();
    }
    let mut kept = Vec::new();
    for (position, word) in words.iter().map(|word| without_timestamp(word)).enumerate() {
        if position == 0 || !is_long_suffix(word) {
            kept.push(word);
        }
    }
    let plain = kept.join("-");
    if kept.len() == count && plain.len() == name.len() { name.to_owned() } else { plain }
}

/// Terraform appends a timestamp and a counter to a name's prefix, with or without a separator.
fn without_timestamp(word: &str) -> &str {
    let is_timestamp = |at: &usize| word.len() - at >= 18 && word[*at..].bytes().all(|it| it.is_ascii_hexdigit());
    word.find("20").filter(is_timestamp).map_or(word, |at| &word[..at])
}

/// A hash, or CloudFormation's 12 or 13 characters.
fn is_long_suffix(word: &str) -> bool {
    let has = |test: fn(&u8) -> bool| word.as_bytes().iter().any(test);
    let is_hash = word.len() >= 6 && word.bytes().all(|byte| byte.is_ascii_hexdigit()) && has(u8::is_ascii_digit);
    is_hash || (12..=13).contains(&word.len()) && has(u8::is_ascii_uppercase)
}

/// A few random characters, such as `7kd9` or `xkqzt`. People write `team1`, `16gb` and `c6in`.
fn is_short_suffix(word: &str) -> bool {
    let is_random_character = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit();
    if !(4..=8).contains(&word.len()) || !word.bytes().all(is_random_character) || is_family(word) {
        return false;
    }
    let turns = word.as_bytes().windows(2).filter(|two| two[0].is_ascii_digit() != two[1].is_ascii_digit()).count();
    let letters = word.bytes().filter(u8::is_ascii_lowercase).count();
    turns >= 2 || word.len() >= 5 && letters >= 3 && !word.contains(['a', 'e', 'i', 'o', 'u', 'y'])
}

#[cfg(test)]
mod tests {
    use super::plain;

    #[test]
    fn what_a_tool_made_up_comes_off() {
        assert_eq!(plain("eks-web-1a-0ac5b3d4-0a1b-2c3d-4e5f-0123456789ab"), "eks-web-1a");
        assert_eq!(plain("web20260102150405000000000001"), "web");
        assert_eq!(plain("eksctl-web-NodeGroup-1K3JX9QZ7B2MD"), "eksctl-web-NodeGroup");
        for name in ["worker-7kd9", "worker-x2mq", "worker-b81z", "worker-xkqzt", "worker-3fa9c1"] {
            assert_eq!(plain(name), "worker");
        }
    }

    #[test]
    fn what_a_person_wrote_stays() {
        for name in ["worker-team1", "worker-16gb", "worker-c6in", "worker-blue", "worker-grpc", "my_pool.v2", "7kd9"] {
            assert_eq!(plain(name), name);
        }
    }
}
