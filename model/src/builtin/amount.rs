//! Amounts of a resource, to compare and to add up.

use std::cmp::Ordering;
use std::fmt::{self, Display};
use std::ops::{Add, Neg, Sub};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::quantity::{self, MILLI};
use crate::quantity::{Notation, Quantity};

/// Larger amounts count as this many thousandths, so that adding up all of a cluster's cannot overflow.
const MOST: i128 = 10_i128.pow(28);

/// An amount such as `500m` or `1Gi`, exact to a thousandth. It displays in Kubernetes' canonical form.
///
/// Its serialised form is exact even for a sum that is larger than any quantity.
#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
pub struct Amount {
    thousandths: i128,
    notation: Notation,
}

impl Amount {
    /// The amount that a field holds. A missing field holds zero.
    pub fn of(field: &Value) -> Self {
        let Some(Ok(parsed)) = field.as_str().map(Quantity::parse) else { return Self::default() };
        let exact = parsed.rounded_up(MILLI).digits_at(MILLI);
        let thousandths = exact.unwrap_or(parsed.digits.signum() * MOST).clamp(-MOST, MOST);
        Self { thousandths, notation: parsed.notation }
    }

    /// A number of things.
    pub fn count(count: usize) -> Self {
        Self { thousandths: count as i128 * 1000, notation: Notation::Decimal }
    }

    /// Whether it is zero.
    pub fn is_zero(self) -> bool {
        self.thousandths == 0
    }

    /// Whether it is less than zero.
    pub fn is_negative(self) -> bool {
        self.thousandths < 0
    }

    /// Whether it is more than zero.
    pub fn is_positive(self) -> bool {
        self.thousandths > 0
    }

    /// Whether it has no fraction.
    pub(crate) fn is_whole(self) -> bool {
        self.thousandths % 1000 == 0
    }

    pub(crate) fn is_multiple_of(self, unit: Self) -> bool {
        self.thousandths.checked_rem(unit.thousandths) == Some(0)
    }

    pub(crate) fn approximate(self) -> f64 {
        self.thousandths as f64 / 1000.0
    }
}

impl Default for Amount {
    fn default() -> Self {
        Self::count(0)
    }
}

/// As in Kubernetes, a sum keeps the notation of its first term that is not zero.
impl Add for Amount {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        let notation = if self.is_zero() { other.notation } else { self.notation };
        Self { thousandths: self.thousandths.saturating_add(other.thousandths), notation }
    }
}

impl Neg for Amount {
    type Output = Self;

    fn neg(self) -> Self {
        Self { thousandths: self.thousandths.saturating_neg(), ..self }
    }
}

impl Sub for Amount {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self + -other
    }
}

impl PartialEq for Amount {
    fn eq(&self, other: &Self) -> bool {
        self.thousandths == other.thousandths
    }
}

impl Eq for Amount {}

impl PartialOrd for Amount {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Amount {
    fn cmp(&self, other: &Self) -> Ordering {
        self.thousandths.cmp(&other.thousandths)
    }
}

impl Display for Amount {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { thousandths: digits, notation } = *self;
        formatter.write_str(&quantity::format(Quantity {
            digits,
            exponent: MILLI,
            notation,
            is_small: false,
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn amount(text: &str) -> Amount {
        Amount::of(&text.into())
    }

    #[test]
    fn a_sum_is_exact_and_keeps_its_notation() {
        assert_eq!((amount("1Gi") + amount("512Mi")).to_string(), "1536Mi");
        assert_eq!((Amount::default() + amount("1Ki")).to_string(), "1Ki");
        assert_eq!((amount("100m") + amount("0.2") - amount("300m")).to_string(), "0");
        assert!(amount("9007199254740993") > amount("9007199254740992"));
        assert_eq!((amount("1e300") + amount("1") - amount("1e300")).to_string(), "1");
    }
}
