//! What each family of functions costs, in Kubernetes' units. One unit is about one comparison, or
//! reading ten characters.
//!
//! Each family has an estimated cost, from bounds on its arguments' sizes, and an actual cost, from their values.

use super::error::EvalError;
use super::meter::Meter;
use super::types::Type;
use super::value::{self, Val};

/// The cost of building a list, whatever it holds.
pub(super) const LIST_COST: u64 = 10;
/// The cost of building a map, whatever it holds.
pub(super) const MAP_COST: u64 = 30;

/// One expression can afford two questions to the authoriser.
const AUTHORISATION_COST: u64 = 350_000;

/// The formula by which a function is charged.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Price {
    /// One unit, whatever the arguments are.
    One,
    /// `==`, which knows that some libraries' values are small.
    Equality,
    /// Reads the shorter of two values.
    Comparison,
    /// Copies two strings.
    Concatenation,
    /// Joins two lists.
    Append,
    /// Searches the list that is its second argument.
    Membership,
    /// `startsWith` and `endsWith`
    Affix,
    /// `contains`
    Substring,
    /// `matches` as a method
    Match,
    /// `find` and `findAll`
    Find,
    /// Reads its first argument this many times; the result's size is unknown.
    Read(u64),
    /// Reads a string and returns one no longer.
    Rewrite,
    /// `bytes(string)`
    Encode,
    /// `string(bytes)`
    Decode,
    Quote,
    Replace,
    Split,
    Join,
    /// Walks a list or string and all it holds.
    Walk,
    /// Compares each item of one list with each of another, this many times.
    Pairs(u64),
    /// Whether a network holds an address or network, which may still have to be parsed.
    Network {
        of_network: bool,
        parses: bool,
    },
    /// Checks a string against a named format.
    Validate,
    /// `dyn`, which keeps what is known of its argument.
    Identity,
    /// Asks the authoriser.
    Authorisation,
}

/// Bounds on the `size()` of a value.
#[derive(Clone, Copy, Debug)]
pub(super) struct Size {
    pub min: u64,
    pub max: u64,
}

impl Size {
    /// The widest range. Kubernetes computes with this bound as with any other, saturating where it must.
    pub(super) const UNKNOWN: Self = Self::up_to(u64::MAX);

    pub(super) const fn up_to(max: u64) -> Self {
        Self { min: 0, max }
    }

    pub(super) const fn exactly(size: u64) -> Self {
        Self { min: size, max: size }
    }

    /// The narrowest range that covers both.
    pub(super) fn either(self, other: Self) -> Self {
        Self { min: self.min.min(other.min), max: self.max.max(other.max) }
    }

    fn plus(self, other: Self) -> Self {
        Self { min: self.min.saturating_add(other.min), max: self.max.saturating_add(other.max) }
    }

    fn times(self, other: Self) -> Self {
        Self { min: self.min.saturating_mul(other.min), max: self.max.saturating_mul(other.max) }
    }
}

/// What is known of an argument before the rule runs.
#[derive(Clone, Copy)]
pub(super) struct Argument<'a> {
    pub ty: &'a Type,
    pub size: Option<Size>,
    /// The size of a list's items.
    pub item_size: Option<Size>,
    /// Its value, if it is an integer literal.
    pub literal: Option<i64>,
}

/// Multiplies in floating point and rounds up, so that the last unit agrees with Kubernetes.
fn scaled(size: u64, factor: f64) -> u64 {
    let product = size as f64 * factor;
    let whole = product as u64;
    if (whole as f64) < product { whole.saturating_add(1) } else { whole }
}

fn read_cost(characters: u64) -> u64 {
    scaled(characters, 0.1)
}

fn match_cost(text: u64, pattern: u64) -> u64 {
    read_cost(text.saturating_add(1)).saturating_mul(scaled(pattern, 0.25))
}

/// The cost of comparing two addresses, and of masking the second if it is a network's.
fn network_cost(address_bytes: u64, of_network: bool) -> u64 {
    let mask = if of_network { read_cost(address_bytes) + 1 } else { 0 };
    read_cost(2 * address_bytes) + mask
}

impl Price {
    /// The most that a call can cost, and the size of its result where that is known.
    pub(super) fn estimated_cost(self, arguments: &[Argument]) -> (u64, Option<Size>) {
        let size =
            |index: usize| arguments.get(index).and_then(|argument| argument.size).unwrap_or(Size::UNKNOWN);
        // These are the sizes of the first two arguments. A method's receiver is the first.
        let a = size(0);
        let b = size(1);
        let Some(first) = arguments.first() else { return (1, None) };
        let item_size = first.item_size.unwrap_or(Size::UNKNOWN);
        match self {
            Self::One => (1, None),
            Self::Authorisation => (AUTHORISATION_COST, None),
            Self::Identity => (1, first.size),
            Self::Equality if arguments.iter().all(|argument| argument.ty == first.ty) => match first.ty {
                Type::Named(value::FORMAT) => (read_cost(64), None),
                Type::Named(value::URL) => {
                    (read_cost(arguments.get(1).and_then(|url| url.size).map_or(1, |size| size.max)), None)
                }
                Type::Named(_) => (1, None),
                _ => Self::Comparison.estimated_cost(arguments),
            },
            Self::Equality | Self::Comparison => (read_cost(a.max.min(b.max)), None),
            Self::Concatenation => (read_cost(a.plus(b).max), Some(a.plus(b))),
            Self::Append => (1, Some(a.plus(b))),
            Self::Membership => (b.max, None),
            Self::Affix => (read_cost(b.max), None),
            Self::Substring => (read_cost(a.max).saturating_mul(read_cost(b.max)), None),
            Self::Match => (match_cost(a.max, b.max), None),
            Self::Find => (match_cost(a.max, b.max), Some(Size::up_to(a.max))),
            Self::Read(times) => (scaled(a.max, 0.1 * times as f64), None),
            Self::Rewrite => (read_cost(a.max), Some(a)),
            Self::Encode => (read_cost(a.max), Some(Size { min: a.min, max: a.max.saturating_mul(4) })),
            Self::Decode => (read_cost(a.max), Some(Size { min: a.min / 4, max: a.max })),
            Self::Quote => (read_cost(a.max), Some(a.times(Size { min: 1, max: 2 }).plus(Size::exactly(2)))),
            Self::Replace => (scaled(a.max, 0.2), Some(replaced_size(a, b, size(2)))),
            Self::Split => {
                let limit = arguments.get(2).and_then(|limit| limit.literal).map(i64::cast_unsigned);
                (scaled(a.max, 0.2), Some(Size::up_to(limit.unwrap_or(a.max))))
            }
            Self::Join => {
                let items =
                    if matches!(first.ty, Type::List(_)) { a.times(item_size) } else { Size::exactly(0) };
                let gaps = Size { min: a.min.saturating_sub(1), max: a.max.saturating_sub(1) };
                let joined = if arguments.len() > 1 { items.plus(gaps.times(b)) } else { items };
                (read_cost(joined.max), Some(joined))
            }
            Self::Walk => match first.ty {
                Type::List(items) if matches!(**items, Type::Text | Type::Bytes) => {
                    (a.max.saturating_mul(read_cost(item_size.max).saturating_add(1)), None)
                }
                Type::List(_) => (a.max, None),
                _ => (read_cost(a.max), None),
            },
            Self::Pairs(times) => (a.times(b).max.saturating_mul(times).saturating_add(1), None),
            Self::Network { of_network, parses } => {
                let parsing = if parses { read_cost(b.max) } else { 0 };
                (network_cost(16, of_network).saturating_add(parsing), None)
            }
            Self::Validate => (read_cost(b.max).saturating_mul(32), None),
        }
    }

    /// The cost of a call that has run. `result` is `None` if it failed.
    pub(super) fn actual_cost(
        self,
        arguments: &[Val],
        result: Option<&Val>,
        meter: &mut Meter,
    ) -> Result<u64, EvalError> {
        let size = |index: usize| arguments.get(index).map_or(1, billed_size);
        Ok(match self {
            Self::One | Self::Identity | Self::Append => 1,
            Self::Authorisation => AUTHORISATION_COST,
            Self::Equality if matches!(arguments.first(), Some(Val::Ip(_) | Val::Cidr(_))) => 1,
            Self::Equality | Self::Comparison => read_cost(size(0).min(size(1))),
            Self::Concatenation => read_cost(size(0) + size(1)),
            Self::Membership => size(1),
            Self::Substring => read_cost(size(0)).saturating_mul(read_cost(size(1))),
            Self::Match | Self::Find => match_cost(size(0), size(1)),
            Self::Read(times) => read_cost(size(0) * times),
            Self::Affix | Self::Rewrite | Self::Encode | Self::Decode | Self::Quote => read_cost(size(0)),
            Self::Replace | Self::Split => read_cost(2 * size(0)),
            Self::Join => read_cost(2 * result.map_or(1, billed_size)),
            Self::Walk => arguments.first().map_or(Ok(0), |value| walk_cost(value, meter))?,
            Self::Pairs(times) => size(0).saturating_mul(size(1)).saturating_mul(times).saturating_add(1),
            Self::Network { of_network, parses } => {
                let parsing = if parses { read_cost(size(1)) } else { 0 };
                network_cost(size(0), of_network).saturating_add(parsing)
            }
            Self::Validate => match_cost(size(1), size(0)),
        })
    }
}

/// The size of `text` once each `old` in it has become `new`.
fn replaced_size(text: Size, old: Size, new: Size) -> Size {
    let bound = |text: u64, old: u64, new: u64, unchanged: bool| match old {
        // An empty `old` matches before each character and at the end.
        0 => text.saturating_add(1).saturating_mul(new).saturating_add(text),
        _ if unchanged => text,
        _ => text.div_ceil(old).saturating_mul(new),
    };
    Size {
        min: bound(text.min, old.max, new.min, old.max <= new.min),
        max: bound(text.max, old.min, new.max, new.max <= old.min),
    }
}

/// The size by which Kubernetes charges for a value.
fn billed_size(value: &Val) -> u64 {
    match value {
        Val::Optional(Some(value)) => billed_size(value),
        Val::Pattern(pattern) => pattern.length,
        Val::Format(format) => format.pattern_length,
        Val::Cidr(network) => u64::from(network.prefix).div_ceil(8),
        _ => value.size().map_or(1, |size| size as u64),
    }
}

/// The cost of visiting a value and everything inside it.
fn walk_cost(value: &Val, meter: &mut Meter) -> Result<u64, EvalError> {
    meter.visit(1)?;
    let mut below = |item: value::EvalResult| item.map_or(Ok(1), |item| walk_cost(&item, meter));
    match value {
        Val::Text(text) => Ok(text.len() as u64 / 10),
        Val::Bytes(bytes) => Ok(bytes.len() as u64 / 10),
        Val::List(list) => list.iter().map(below).sum(),
        Val::Map(map) => map.iter().map(|(key, value)| Ok(below(Ok(key))? + below(value)?)).sum(),
        _ => Ok(1),
    }
}
