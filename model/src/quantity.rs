//! Amounts such as `500m` and `1.5Gi`.
//!
//! This is the one parser of them. `builtin::quantity` adds the canonical form in which built-in kinds store
//! them, and CEL's library adds arithmetic.

pub(crate) const DECIMAL_SUFFIXES: [&str; 10] = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];
/// A suffix's position is its power of 1024.
pub(crate) const BINARY_SUFFIXES: [&str; 7] = ["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];

/// The power of ten of the first decimal suffix. No amount is finer than this.
pub(crate) const NANO: i64 = -9;

/// The kind of suffix that an amount was written with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Deserialize, serde::Serialize)]
pub(crate) enum Notation {
    /// `1500m`, `2k`, or no suffix
    Decimal,
    /// `2Ki`
    Binary,
    /// `2e3`
    Exponent,
}

/// `digits × 10^exponent`. Trailing zeros stay as they were written, so `1`, `1.0` and `1000m` differ.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Quantity {
    pub(crate) digits: i128,
    pub(crate) exponent: i64,
    pub(crate) notation: Notation,
    /// Whether Kubernetes holds it in 64 bits, which it does for short texts. It treats those differently.
    pub(crate) is_small: bool,
}

/// Why a text is not a [`Quantity`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum QuantityError {
    #[error("quantities must match the regular expression '^([+-]?[0-9.]+)([eEinumkKMGTP]*[-+]?[0-9]*)$'")]
    Malformed,
    /// Kubernetes has no such limit.
    #[error("the quantity has more than 37 significant digits")]
    TooPrecise,
}

/// What a suffix multiplies its number by.
struct Suffix {
    notation: Notation,
    power_of_ten: i64,
    power_of_1024: usize,
}

impl Suffix {
    fn parse(text: &str) -> Option<Self> {
        if let Some(position) = DECIMAL_SUFFIXES.iter().position(|known| *known == text) {
            let power_of_ten = NANO + 3 * position as i64;
            return Some(Self { notation: Notation::Decimal, power_of_ten, power_of_1024: 0 });
        }
        if let Some(power_of_1024) = BINARY_SUFFIXES.iter().position(|known| *known == text) {
            return Some(Self { notation: Notation::Binary, power_of_ten: 0, power_of_1024 });
        }
        let exponent: i32 = text.strip_prefix(['e', 'E'])?.parse().ok()?;
        Some(Self { notation: Notation::Exponent, power_of_ten: exponent.into(), power_of_1024: 0 })
    }
}

impl Quantity {
    /// Reads an amount as Kubernetes does: rounded up to nine decimals, and capped if its suffix is binary.
    pub(crate) fn parse(text: &str) -> Result<Self, QuantityError> {
        if text.is_empty() {
            return Err(QuantityError::Malformed);
        }
        // The text is a sign, whole digits, a fraction and a suffix. Any of them may be missing.
        let (whole, rest) = split_digits(text.strip_prefix(['+', '-']).unwrap_or(text));
        let (fraction, suffix) = rest.strip_prefix('.').map_or(("", rest), split_digits);
        let suffix = Suffix::parse(suffix).ok_or(QuantityError::Malformed)?;
        let whole = whole.trim_start_matches('0');

        let digits = whole
            .bytes()
            .chain(fraction.bytes())
            .try_fold(0_i128, |sum, digit| sum.checked_mul(10)?.checked_add((digit - b'0').into()))
            .ok_or(QuantityError::TooPrecise)?;
        let exponent = suffix.power_of_ten - fraction.len() as i64;

        // Kubernetes decides by the number of digits whether the amount fits in 64 bits.
        let length = whole.len().max(1) + fraction.len();
        let is_small = if suffix.notation == Notation::Binary {
            fraction.is_empty() && length + 3 * suffix.power_of_1024 <= 14
        } else {
            length <= 18 && exponent >= NANO
        };

        let mut quantity = Self { digits, exponent, notation: suffix.notation, is_small };
        if suffix.notation == Notation::Binary {
            quantity = quantity.times_power_of_1024(suffix.power_of_1024)?;
        }
        if text.starts_with('-') {
            quantity.digits = -quantity.digits;
        }
        Ok(quantity.rounded_up(NANO))
    }

    /// Applies a binary suffix to a positive amount. The result is at most the largest 64-bit integer.
    fn times_power_of_1024(self, power: usize) -> Result<Self, QuantityError> {
        let factor = 1_i128 << (10 * power);
        let most = i128::from(i64::MAX);
        if let Some(divisor) = power_of_ten(-self.exponent)
            && self.digits.saturating_mul(factor) / divisor >= most
        {
            return Ok(Self { digits: most, exponent: 0, ..self });
        }
        let digits = self.digits.checked_mul(factor).ok_or(QuantityError::TooPrecise)?;
        Ok(Self { digits, ..self })
    }

    /// Rounds away from zero to a multiple of `10^finest`.
    pub(crate) fn rounded_up(self, finest: i64) -> Self {
        if self.exponent >= finest {
            return self;
        }
        let (quotient, remainder) = match power_of_ten(finest - self.exponent) {
            Some(divisor) => (self.digits / divisor, self.digits % divisor),
            // The divisor is larger than any digits.
            None => (0, self.digits),
        };
        Self { digits: quotient + remainder.signum(), exponent: finest, ..self }
    }

    /// The digits of the same amount with another exponent. `None` if they overflow, or if the exponent is greater.
    pub(crate) fn digits_at(self, exponent: i64) -> Option<i128> {
        if self.digits == 0 {
            return Some(0);
        }
        self.digits.checked_mul(power_of_ten(self.exponent - exponent)?)
    }
}

fn power_of_ten(power: i64) -> Option<i128> {
    10_i128.checked_pow(power.try_into().ok()?)
}

fn split_digits(text: &str) -> (&str, &str) {
    text.split_at(text.bytes().take_while(u8::is_ascii_digit).count())
}
