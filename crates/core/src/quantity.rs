//! Kubernetes quantities, as exact integers.

use crate::well_known::{CPU, DISK, MEMORY};

/// Amounts stop here, at 8 PiB, so that a thousand of them still add up in an `i64`.
const LARGEST: i64 = 1 << 53;

/// Text that is not a quantity.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not a quantity such as 500m, 2 or 8Gi")]
pub struct QuantityError(String);

/// Thousandths of a unit, rounded up as the API server does.
pub(crate) fn parse_millis(text: &str) -> Result<i128, QuantityError> {
    millis(text.trim()).ok_or_else(|| QuantityError(text.to_owned()))
}

fn millis(text: &str) -> Option<i128> {
    let text = text.strip_prefix('+').unwrap_or(text);
    let (number, suffix) = text.split_at(text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len()));
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    if whole.len() + fraction.len() == 0 || fraction.contains('.') {
        return None;
    }
    let fraction = &fraction[..fraction.len().min(18)];
    let (binary, decimal): (u32, i32) = match suffix {
        "n" => (0, -9),
        "u" => (0, -6),
        "m" => (0, -3),
        "" => (0, 0),
        "k" => (0, 3),
        "M" => (0, 6),
        "G" => (0, 9),
        "T" => (0, 12),
        "P" => (0, 15),
        "E" => (0, 18),
        "Ki" => (10, 0),
        "Mi" => (20, 0),
        "Gi" => (30, 0),
        "Ti" => (40, 0),
        "Pi" => (50, 0),
        "Ei" => (60, 0),
        _ => (0, suffix.strip_prefix(['e', 'E'])?.parse::<i16>().ok()?.into()),
    };
    let digits = whole.bytes().chain(fraction.bytes());
    let mantissa = digits.fold(0u128, |sum, digit| sum.saturating_mul(10).saturating_add((digit - b'0').into()));
    let scaled = mantissa.saturating_mul(1 << binary);
    let exponent = decimal + 3 - fraction.len() as i32;
    let power = 10u128.saturating_pow(exponent.unsigned_abs());
    let millis = if exponent >= 0 { scaled.saturating_mul(power) } else { scaled.div_ceil(power) };
    Some(millis.min(LARGEST as u128 * 1000) as i128)
}

/// Millicores for CPU, and whole units for the rest.
pub(crate) fn amount_of(resource: &str, millis: i128) -> i64 {
    let amount = if resource == CPU { millis } else { (millis + 999) / 1000 };
    amount.min(LARGEST.into()) as i64
}

/// Reads a quantity of a resource: millicores for `cpu`, and whole units, rounded up, for any other.
pub fn parse_amount(resource: &str, quantity: &str) -> Result<i64, QuantityError> {
    parse_millis(quantity).map(|millis| amount_of(resource, millis))
}

fn is_in_bytes(resource: &str) -> bool {
    resource == MEMORY || resource == DISK || resource.starts_with("hugepages-")
}

const BINARY_UNITS: [(u32, &str); 4] = [(40, "Ti"), (30, "Gi"), (20, "Mi"), (10, "Ki")];

/// Writes an amount as an exact Kubernetes quantity: `1930m`, `7320928Ki`.
pub fn format_amount(resource: &str, amount: i64) -> String {
    if resource == CPU {
        return if amount % 1000 == 0 { (amount / 1000).to_string() } else { format!("{amount}m") };
    }
    match BINARY_UNITS.iter().find(|(shift, _)| is_in_bytes(resource) && amount != 0 && amount % (1 << shift) == 0) {
        Some((shift, unit)) => format!("{}{unit}", amount >> shift),
        None => amount.to_string(),
    }
}

/// Writes an amount for people, with bytes rounded to two decimals: `1930m`, `6.98Gi`.
pub fn describe_amount(resource: &str, amount: i64) -> String {
    match BINARY_UNITS.iter().find(|(shift, _)| is_in_bytes(resource) && amount >= 1 << shift) {
        Some((shift, unit)) => format!("{}{unit}", (amount as f64 / (1u64 << shift) as f64 * 100.0).round() / 100.0),
        None => format_amount(resource, amount),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantities_are_exact() {
        for (resource, text, amount) in [
            ("cpu", "0.25", 250),
            ("cpu", "100u", 1),
            ("cpu", "1.", 1000),
            ("memory", "3.5Gi", 3_758_096_384),
            ("memory", "3e10", 30_000_000_000),
            ("memory", "1E3", 1000),
            ("memory", "100m", 1),
            ("memory", "1e-300", 1),
            ("memory", "9Ei", LARGEST),
        ] {
            assert_eq!(parse_amount(resource, text), Ok(amount), "{text}");
        }
        for text in ["", "Gi", ".", "1.2.3", "-1", "8GB", "1 Gi", "1e", "1K"] {
            assert!(parse_amount("memory", text).is_err(), "{text}");
        }
    }

    #[test]
    fn amounts_are_written_as_kubectl_writes_them() {
        assert_eq!(format_amount("cpu", 1930), "1930m");
        assert_eq!(format_amount("memory", 7_320_928 << 10), "7320928Ki");
        assert_eq!(format_amount("pods", 1024), "1024");
        assert_eq!(describe_amount("memory", 7_320_928 << 10), "6.98Gi");
    }
}
