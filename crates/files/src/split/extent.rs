//! Finds where a JSON value ends, without parsing it. Every byte of a large file passes through here.

use crate::limits;

const BLOCK: usize = u64::BITS as usize;

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Progress {
    /// The value is so many bytes long.
    Ends(usize),
    NeedsMore,
    TooDeep,
}

/// A scan of one value, which can go on when more of it has been read.
#[derive(Default)]
pub(super) struct Extent {
    scanned: usize,
    depth: usize,
    in_string: bool,
    escaped: bool,
}

impl Extent {
    /// `text` starts with the value, and with all that earlier calls were given.
    pub(super) fn advance(&mut self, text: &[u8]) -> Progress {
        if !matches!(text.first(), Some(b'{' | b'[' | b'"')) {
            return self.advance_in_word(text);
        }
        for block in text[self.scanned..].chunks(BLOCK) {
            // The fast scan handles neither escapes nor a value that is just a string.
            let marks = <&[u8; BLOCK]>::try_from(block).ok().filter(|_| !self.escaped && text[0] != b'"');
            let progress = match marks.and_then(Marks::of) {
                Some(marks) => self.scan_marks(block, marks),
                None => self.scan_bytes(block),
            };
            if progress != Progress::NeedsMore {
                return progress;
            }
            self.scanned += block.len();
        }
        Progress::NeedsMore
    }

    fn advance_in_word(&mut self, text: &[u8]) -> Progress {
        let length = text[self.scanned..].iter().position(|byte| b",]} \t\r\n".contains(byte));
        let progress = length.map_or(Progress::NeedsMore, |length| Progress::Ends((self.scanned + length).max(1)));
        self.scanned = text.len();
        progress
    }

    fn scan_marks(&mut self, block: &[u8], Marks { quotes, brackets }: Marks) -> Progress {
        // A byte is inside a string if an odd number of quotes come up to it. These shifts count that for all 64.
        let mut strings = [1, 2, 4, 8, 16, 32].iter().fold(quotes, |bits, shift| bits ^ (bits << shift));
        if self.in_string {
            strings = !strings;
        }
        self.in_string = strings >> (BLOCK - 1) == 1;
        let mut brackets = brackets & !strings;
        while brackets != 0 {
            let index = brackets.trailing_zeros() as usize;
            if let Some(progress) = self.bracket(block[index], index) {
                return progress;
            }
            brackets &= brackets - 1;
        }
        Progress::NeedsMore
    }

    fn scan_bytes(&mut self, block: &[u8]) -> Progress {
        for (index, &byte) in block.iter().enumerate() {
            match byte {
                _ if self.escaped => self.escaped = false,
                b'\\' => self.escaped = true,
                b'"' if self.in_string && self.depth == 0 => return Progress::Ends(self.scanned + index + 1),
                b'"' => self.in_string = !self.in_string,
                b'{' | b'[' | b'}' | b']' if !self.in_string => {
                    if let Some(progress) = self.bracket(byte, index) {
                        return progress;
                    }
                }
                _ => {}
            }
        }
        Progress::NeedsMore
    }

    fn bracket(&mut self, byte: u8, index: usize) -> Option<Progress> {
        // Of the four, only the opening brackets have this bit. A branch here would often be mispredicted.
        self.depth = self.depth + usize::from(byte & 2) - 1;
        match self.depth {
            0 => Some(Progress::Ends(self.scanned + index + 1)),
            1..=limits::DEPTH => None,
            _ => Some(Progress::TooDeep),
        }
    }
}

/// One bit for each byte of a block.
#[derive(Clone, Copy)]
struct Marks {
    quotes: u64,
    brackets: u64,
}

impl Marks {
    /// `None` if the block has a backslash. The loops are shaped so that the compiler turns them into vector code.
    fn of(block: &[u8; BLOCK]) -> Option<Self> {
        const LOW_BITS: u64 = 0x0101_0101_0101_0101;
        // Multiplying by this gathers the low bit of each byte in the top byte.
        const GATHER: u64 = 0x0102_0408_1020_4080;

        let mut classes = [0; BLOCK];
        for (class, &byte) in classes.iter_mut().zip(block) {
            let bracket = (byte | 0x20 == b'{') | (byte | 0x20 == b'}');
            *class = u8::from(byte == b'"') | u8::from(bracket) << 1 | u8::from(byte == b'\\') << 2;
        }
        let mut quotes = 0;
        let mut brackets = 0;
        let mut any = 0;
        for (index, eight) in classes.as_chunks::<8>().0.iter().enumerate() {
            let eight = u64::from_le_bytes(*eight);
            let gathered = |bits: u64| (bits & LOW_BITS).wrapping_mul(GATHER) >> 56 << (8 * index);
            quotes |= gathered(eight);
            brackets |= gathered(eight >> 1);
            any |= eight;
        }
        (any >> 2 & LOW_BITS == 0).then_some(Self { quotes, brackets })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::Value;

    use super::*;

    fn any_value() -> impl Strategy<Value = Value> {
        let text = || prop_oneof![r#"[\]\[{}"\\a é]{0,9}"#, r#"[\]\[{}ab]{0,90}"#];
        let leaf = prop_oneof![text().prop_map(Value::from), any::<i32>().prop_map(Value::from)];
        leaf.prop_recursive(5, 60, 6, move |inner| {
            prop_oneof![
                prop::collection::vec(inner.clone(), 0..6).prop_map(Value::from),
                prop::collection::vec((text(), inner), 0..6).prop_map(Value::from_iter),
            ]
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn the_end_is_found_however_the_text_arrives(value in any_value(), step in 1..300_usize) {
            let length = value.to_string().len();
            let text = format!("{value},{value}]");
            let mut extent = Extent::default();
            let progress = (1..)
                .map(|reads| extent.advance(&text.as_bytes()[..text.len().min(reads * step)]))
                .take(text.len())
                .find(|progress| *progress != Progress::NeedsMore);
            prop_assert_eq!(progress, Some(Progress::Ends(length)));
        }
    }
}
