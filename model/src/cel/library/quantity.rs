//! Arithmetic on amounts such as `500m` and `1.5Gi`, exact to 37 digits.

use std::cmp::Ordering;

use super::Kind::{self, Bool, Double, Int, Text};
use super::{Function, Signature, define, function, method};
use crate::cel::price::Price;
use crate::cel::value::{self, Fault, Outcome, Val};

const QUANTITY: Kind = Kind::Named(value::QUANTITY);
const TEST: &[Signature] = &[method(&[QUANTITY, QUANTITY], Bool)];
const ARITHMETIC: &[Signature] =
    &[method(&[QUANTITY, QUANTITY], QUANTITY), method(&[QUANTITY, Int], QUANTITY)];
const NANO: i64 = -9;

/// `digits × 10^exponent`, as written: `isInteger` is true of `1` and false of `1000m` and `1.0`.
#[derive(Clone, Copy, Debug)]
pub(in crate::cel) struct Quantity {
    digits: i128,
    exponent: i64,
    /// Whether Kubernetes would hold it in 64 bits. Only then can it be an integer.
    is_small: bool,
    /// Whether it is a sum or a difference, which Kubernetes cannot take on the right of `==` and `!=`.
    pub(super) is_computed: bool,
}

/// The parts of a quantity's text.
struct Written<'t> {
    negative: bool,
    whole: &'t str,
    fraction: &'t str,
    power_of_ten: i32,
    power_of_1024: u32,
}

fn split_digits(text: &str) -> (&str, &str) {
    text.split_at(text.bytes().take_while(u8::is_ascii_digit).count())
}

fn ten_to(power: i64) -> Option<i128> {
    10_i128.checked_pow(power.try_into().ok()?)
}

impl<'t> Written<'t> {
    fn parse(text: &'t str) -> Option<Self> {
        let (whole, rest) = split_digits(text.strip_prefix(['+', '-']).unwrap_or(text));
        let (fraction, suffix) = rest.strip_prefix('.').map_or(("", rest), split_digits);
        let decimal =
            (-3..).zip(["n", "u", "m", "", "k", "M", "G", "T", "P", "E"]).find(|(_, known)| *known == suffix);
        let binary = (1..).zip(["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"]).find(|(_, known)| *known == suffix);
        let (power_of_ten, power_of_1024) = match (decimal, binary) {
            _ if text.is_empty() => return None,
            (Some((thousands, _)), _) => (3 * thousands, 0),
            (_, Some((power, _))) => (0, power),
            _ => (suffix.strip_prefix(['e', 'E'])?.parse().ok()?, 0),
        };
        Some(Self {
            negative: text.starts_with('-'),
            whole: whole.trim_start_matches('0'),
            fraction,
            power_of_ten,
            power_of_1024,
        })
    }

    fn value(&self) -> Option<Quantity> {
        let mut all = self.whole.bytes().chain(self.fraction.bytes());
        let mut digits =
            all.try_fold(0_i128, |sum, digit| sum.checked_mul(10)?.checked_add((digit - b'0').into()))?;
        let mut exponent = i64::from(self.power_of_ten) - i64::try_from(self.fraction.len()).ok()?;
        let length = self.whole.len().max(1) + self.fraction.len();
        let is_small = match self.power_of_1024 {
            0 => length <= 18 && exponent >= NANO,
            power => self.fraction.is_empty() && length + 3 * power as usize <= 14,
        };
        if self.power_of_1024 > 0 {
            digits = digits.saturating_mul(1 << (10 * self.power_of_1024));
            if digits / ten_to(-exponent)? >= i64::MAX.into() {
                (digits, exponent) = (i64::MAX.into(), 0);
            }
        }
        if exponent < NANO {
            let divisor = ten_to(NANO - exponent).unwrap_or(i128::MAX);
            (digits, exponent) = (digits / divisor + i128::from(digits % divisor != 0), NANO);
        }
        let digits = if self.negative { -digits } else { digits };
        Some(Quantity { digits, exponent, is_small, is_computed: false })
    }
}

fn too_precise() -> Fault {
    Fault::new("the quantity has more than 37 significant digits")
}

impl Quantity {
    fn parse(text: &str) -> Result<Self, Fault> {
        let form =
            "quantities must match the regular expression '^([+-]?[0-9.]+)([eEinumkKMGTP]*[-+]?[0-9]*)$'";
        Written::parse(text).ok_or_else(|| Fault::new(form))?.value().ok_or_else(too_precise)
    }

    /// Its digits at an exponent no greater than its own.
    fn digits_at(self, exponent: i64) -> Option<i128> {
        if self.digits == 0 { Some(0) } else { self.digits.checked_mul(ten_to(self.exponent - exponent)?) }
    }

    pub(in crate::cel) fn order(&self, other: &Self) -> Ordering {
        let exponent = self.exponent.min(other.exponent);
        match (self.digits_at(exponent), other.digits_at(exponent)) {
            (Some(a), Some(b)) => a.cmp(&b),
            (None, _) => self.digits.cmp(&0),
            (_, None) => 0.cmp(&other.digits),
        }
    }

    fn integer(self) -> Option<i64> {
        self.digits_at(0).filter(|_| self.is_small && self.exponent >= 0)?.try_into().ok()
    }

    fn plus<'a>(self, other: &Val, sign: i128) -> Outcome<'a> {
        let other = match other {
            Val::Quantity(other) => **other,
            Val::Int(number) => {
                Self { digits: (*number).into(), exponent: 0, is_small: true, is_computed: false }
            }
            _ => return Err(Fault::NoOverload),
        };
        let exponent = match (self.digits, other.digits) {
            (_, 0) => self.exponent,
            (0, _) => other.exponent,
            _ => self.exponent.min(other.exponent),
        };
        let sum = self
            .digits_at(exponent)
            .zip(other.digits_at(exponent))
            .and_then(|(a, b)| a.checked_add(b.checked_mul(sign)?));
        let digits = sum.ok_or_else(too_precise)?;
        Ok(Val::Quantity(
            Self {
                digits,
                exponent,
                is_small: self.is_small && other.is_small && i64::try_from(digits).is_ok(),
                is_computed: true,
            }
            .into(),
        ))
    }

    fn approximate(self) -> f64 {
        self.digits as f64 * format!("1e{}", self.exponent).parse().unwrap_or(f64::INFINITY)
    }
}

pub(super) const FUNCTIONS: &[Function] = &[
    define!("quantity", Price::Read(1), &[function(&[Text], QUANTITY)], |_|
        [Val::Text(text)] => Val::Quantity(Quantity::parse(text)?.into()),
    ),
    define!("isQuantity", Price::Read(1), &[function(&[Text], Bool)], |_| [Val::Text(text)] => Val::Bool(Written::parse(text).is_some())),
    define!("sign", Price::One, &[function(&[QUANTITY], Int)], |_| [Val::Quantity(amount)] => Val::Int(amount.digits.signum() as i64)),
    define!("isInteger", Price::One, &[method(&[QUANTITY], Bool)], |_| [Val::Quantity(amount)] => Val::Bool(amount.integer().is_some())),
    define!("asInteger", Price::One, &[method(&[QUANTITY], Int)], |_|
        [Val::Quantity(amount)] => Val::Int(amount.integer().ok_or_else(|| Fault::new("cannot convert value to integer"))?),
    ),
    define!("asApproximateFloat", Price::One, &[method(&[QUANTITY], Double)], |_|
        [Val::Quantity(amount)] => Val::Double(amount.approximate()),
    ),
    define!("add", Price::One, ARITHMETIC, |_| [Val::Quantity(a), b] => a.plus(b, 1)?),
    define!("sub", Price::One, ARITHMETIC, |_| [Val::Quantity(a), b] => a.plus(b, -1)?),
    define!("isLessThan", Price::One, TEST, |_| [Val::Quantity(a), Val::Quantity(b)] => Val::Bool(a.order(b).is_lt())),
    define!("isGreaterThan", Price::One, TEST, |_| [Val::Quantity(a), Val::Quantity(b)] => Val::Bool(a.order(b).is_gt())),
    define!("compareTo", Price::One, &[method(&[QUANTITY, QUANTITY], Int)], |_|
        [Val::Quantity(a), Val::Quantity(b)] => Val::Int(a.order(b) as i64),
    ),
];
