//! The canonical form in which built-in kinds store amounts such as `500m` and `1.5Gi`.

use crate::quantity::{BINARY_SUFFIXES, DECIMAL_SUFFIXES, NANO, Notation, Quantity};

pub(super) const MILLI: i64 = -3;

/// The text that Kubernetes stores for `text`, if that is a quantity.
pub(super) fn canonical(text: &str) -> Option<String> {
    let quantity = parse(text)?;
    if keeps_spelling(quantity, text) { Some(text.into()) } else { Some(format(quantity)) }
}

/// Rounds an amount in a list of resources, which holds nothing finer than a thousandth.
pub(super) fn round_up_to_milli(text: &mut String) {
    if let Some(quantity) = parse(text).map(without_trailing_zeros)
        && quantity.exponent < MILLI
    {
        *text = format(quantity.rounded_up(MILLI));
    }
}

/// Parses a quantity that `format` can write.
fn parse(text: &str) -> Option<Quantity> {
    let quantity = Quantity::parse(text).ok()?;
    // The canonical form may add two zeros to the digits.
    let has_room = quantity.digits.unsigned_abs() < u128::MAX / 100;
    if has_room && quantity.exponent <= i16::MAX.into() { Some(quantity) } else { None }
}

/// Kubernetes repeats the input when its digits look canonical, so `1.500` and `+1` stay as they are.
fn keeps_spelling(quantity: Quantity, text: &str) -> bool {
    let has_whole_part = text.trim_start_matches(['+', '-', '0']).starts_with(|c: char| c.is_ascii_digit());
    quantity.notation != Notation::Binary
        && quantity.is_small
        && has_whole_part
        && quantity.exponent % 3 == 0
        && quantity.digits % 1000 != 0
}

fn without_trailing_zeros(mut quantity: Quantity) -> Quantity {
    while quantity.digits != 0 && quantity.digits % 10 == 0 {
        quantity.digits /= 10;
        quantity.exponent += 1;
    }
    quantity
}

/// Writes a whole number with the largest suffix that loses nothing, in the amount's own notation if it can.
pub(super) fn format(quantity: Quantity) -> String {
    if quantity.digits == 0 {
        return "0".into();
    }
    let quantity = without_trailing_zeros(quantity);

    // A binary amount stays binary if it is whole and at least 1Ki.
    if quantity.notation == Notation::Binary
        && let Some(whole) = quantity.digits_at(0)
        && whole.abs() >= 1024
    {
        let power = (whole.trailing_zeros() as usize / 10).min(BINARY_SUFFIXES.len() - 1);
        return format!("{}{}", whole >> (10 * power), BINARY_SUFFIXES[power]);
    }

    // Any other amount gets an exponent that is a multiple of three.
    let excess = quantity.exponent.rem_euclid(3);
    let exponent = quantity.exponent - excess;
    let sign = if quantity.digits < 0 { "-" } else { "" };
    let digits = quantity.digits.unsigned_abs() * 10_u128.pow(excess as u32);
    let suffix =
        usize::try_from((exponent - NANO) / 3).ok().and_then(|position| DECIMAL_SUFFIXES.get(position));
    match suffix {
        Some(suffix) if quantity.notation != Notation::Exponent || exponent == 0 => {
            format!("{sign}{digits}{suffix}")
        }
        _ => format!("{sign}{digits}e{exponent}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn approximate(text: &str) -> f64 {
        let Quantity { digits, exponent, .. } = parse(text).unwrap();
        format!("{digits}e{exponent}").parse().unwrap()
    }

    #[test]
    fn the_canonical_form_is_stable_and_equal_in_value() {
        let mut random = fastrand::Rng::with_seed(7);
        let suffixes = [&DECIMAL_SUFFIXES[3..], &BINARY_SUFFIXES[..5], &["e3", "E-2", "e+7", "e40"]].concat();
        for _ in 0..5000 {
            let suffix = random.choice(&suffixes).unwrap();
            let text = format!("{}.{}{suffix}", random.i32(-5000..5000), random.u16(..1001));
            let once = canonical(&text).unwrap();
            assert_eq!(canonical(&once).as_ref(), Some(&once), "{text}");
            assert_eq!(approximate(&text), approximate(&once), "{text} became {once}");
        }
    }

    #[test]
    fn a_binary_amount_is_capped_at_the_largest_integer() {
        assert_eq!(canonical("7Ei").unwrap(), "7Ei");
        for text in ["8Ei", "999999999999999999999999999999Ei"] {
            assert_eq!(canonical(text).unwrap(), i64::MAX.to_string(), "{text}");
        }
    }

    #[test]
    fn no_text_panics() {
        let mut random = fastrand::Rng::with_seed(8);
        let pieces = ["9999999999", "0", "1", ".", "-", "+", "e", "Ei", "E", "n", "é", "32767"];
        for _ in 0..20_000 {
            let text: String = (0..random.usize(..8)).map(|_| random.choice(pieces).unwrap()).collect();
            if let Some(mut stored) = canonical(&text) {
                round_up_to_milli(&mut stored);
                assert!(!stored.is_empty(), "{text}");
            }
        }
    }
}
