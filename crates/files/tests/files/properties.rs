//! No input panics, and the format makes no difference.

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use crate::sample::*;

const FRAGMENTS: &[&str] = &[
    "{",
    "}",
    "[",
    "]",
    "\"",
    "'",
    "\\",
    ",",
    ":",
    ": ",
    "- ",
    "? ",
    "\n",
    "\r",
    "\t",
    "  ",
    "---\n",
    "...\n",
    "#",
    "|",
    ">",
    "&a ",
    "*a ",
    "<<: ",
    "!!str ",
    "%YAML 1.2\n",
    "\u{feff}",
    "\0",
    "é",
    "null",
    "-1",
    "1e999",
    "\\ud800",
    "items",
    "\"items\":",
    "kind: List\n",
    "apiVersion: v1\n",
    "==== START logs for ",
    "==== END logs for ",
];

fn any_value() -> impl Strategy<Value = Value> {
    let text = || prop::collection::vec(select(FRAGMENTS), 0..4).prop_map(|parts| format!("a{}z", parts.concat()));
    let leaf = prop_oneof![text().prop_map(Value::from), any::<i64>().prop_map(Value::from), Just(Value::Null)];
    leaf.prop_recursive(4, 40, 5, move |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..5).prop_map(Value::from),
            prop::collection::vec((text(), inner), 0..5).prop_map(Value::from_iter),
        ]
    })
}

/// A panic on the splitting thread would come back as "reading stopped".
fn is_read_or_refused(content: &[u8]) -> Result<(), TestCaseError> {
    match try_read(content) {
        Ok((input, _)) => prop_assert!(plan(&input)["scaleUp"].is_array()),
        Err(error) => {
            let message = error.to_string();
            prop_assert!(!message.contains("reading stopped") && !message.contains(char::is_control), "{message:?}");
        }
    }
    Ok(())
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn no_bytes_panic(bytes in prop::collection::vec(any::<u8>(), 0..200), mark in select(vec![&b""[..], b"\xff\xfe", b"{\""])) {
        is_read_or_refused(&[mark, &bytes].concat())?;
    }

    #[test]
    fn no_jumble_of_syntax_panics(parts in prop::collection::vec(select(FRAGMENTS), 0..30)) {
        is_read_or_refused(parts.concat().as_bytes())?;
    }

    #[test]
    fn no_damage_to_a_good_file_panics(
        text in select(vec![
            list(objects()).to_string(),
            yaml(&list(objects())),
            include_str!("../fixtures/snapshot-format-1.json").to_owned(),
        ]),
        edits in prop::collection::vec((any::<Index>(), 0..12_usize, select(FRAGMENTS)), 1..4),
    ) {
        let mut bytes = text.into_bytes();
        for (place, length, fragment) in edits {
            let start = place.index(bytes.len());
            bytes.splice(start..bytes.len().min(start + length), fragment.bytes());
        }
        is_read_or_refused(&bytes)?;
    }

    #[test]
    fn any_item_arrives_as_it_was_saved(values in prop::collection::vec(any_value(), 1..4)) {
        let items: Vec<Value> = values.iter().map(|value| json!({"kind": "Other", "spec": value})).collect();
        let saved = list(items.clone());
        for text in [saved.to_string(), format!("{saved:#}"), yaml(&saved)] {
            prop_assert_eq!(&try_read(&text)?.1.declined, &items, "{}", text);
        }
    }
}
