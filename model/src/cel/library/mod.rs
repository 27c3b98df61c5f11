//! Every function and operator: its name, the types it takes, its price and what it does.
//!
//! To add a function, write a `define!` in the `FUNCTIONS` table of its library.

mod authorizer;
mod conversions;
mod lists;
mod named_formats;
mod network;
mod operators;
mod patterns;
mod quantity;
mod semver;
mod strings;
mod template;
mod time;
mod url;

use std::collections::HashMap;
use std::sync::LazyLock;

pub(super) use authorizer::{AUTHORIZER, Inquiry, RESOURCE_CHECK};
pub(super) use conversions::{display_value, is_conversion};
pub(super) use named_formats::NamedFormat;
pub(super) use network::Cidr;
pub(super) use patterns::Pattern;
pub(super) use quantity::Quantity;
pub(super) use semver::Semver;
pub(super) use template::check_template;
pub(super) use time::Time;
pub(super) use url::Url;

use super::error::EvalError;
use super::meter::Meter;
use super::price::Price;
use super::types::Type;
use super::value::{EvalResult, Val};

/// Overloads of one name that share a price and an implementation.
#[derive(Debug)]
pub(super) struct Function {
    pub name: &'static str,
    pub signatures: &'static [Signature],
    pub price: Price,
    /// Computes the result. It returns [`EvalError::NoOverload`] for arguments of types that it does not take.
    run: for<'a> fn(&[Val<'a>], &mut Meter) -> EvalResult<'a>,
}

#[derive(Debug)]
pub(super) struct Signature {
    /// Whether the first parameter is written as a receiver.
    pub is_method: bool,
    pub parameters: &'static [SigType],
    pub result: SigType,
}

pub(super) const fn function(parameters: &'static [SigType], result: SigType) -> Signature {
    Signature { is_method: false, parameters, result }
}

pub(super) const fn method(parameters: &'static [SigType], result: SigType) -> Signature {
    Signature { is_method: true, parameters, result }
}

/// A type in a signature. `A` and `B` stand for any type.
#[derive(Clone, Copy, Debug)]
pub(super) enum SigType {
    A,
    B,
    Dyn,
    Bool,
    Int,
    Uint,
    Double,
    Text,
    Bytes,
    Duration,
    Timestamp,
    Meta,
    Named(&'static str),
    List(&'static SigType),
    Map(&'static SigType, &'static SigType),
    Optional(&'static SigType),
}

impl SigType {
    pub(super) const LIST: Self = Self::List(&Self::A);
    pub(super) const MAP: Self = Self::Map(&Self::A, &Self::B);
    pub(super) const OPTIONAL_A: Self = Self::Optional(&Self::A);
    const TEXTS: Self = Self::List(&Self::Text);

    /// The static type, with `generics` in place of `A` and `B`.
    pub(super) fn ty(self, generics: &[Type; 2]) -> Type {
        match self {
            Self::A => generics[0].clone(),
            Self::B => generics[1].clone(),
            Self::Dyn => Type::Dyn,
            Self::Bool => Type::Bool,
            Self::Int => Type::Int,
            Self::Uint => Type::Uint,
            Self::Double => Type::Double,
            Self::Text => Type::Text,
            Self::Bytes => Type::Bytes,
            Self::Duration => Type::Duration,
            Self::Timestamp => Type::Timestamp,
            Self::Meta => Type::Meta,
            Self::Named(name) => Type::Named(name),
            Self::List(items) => Type::list(items.ty(generics)),
            Self::Map(keys, values) => Type::map(keys.ty(generics), values.ty(generics)),
            Self::Optional(value) => Type::optional(value.ty(generics)),
        }
    }
}

/// A [`Function`] from its name, price and signatures, and what it does for each pattern of arguments.
macro_rules! define {
    ($name:expr, $price:expr, $signatures:expr, |$meter:pat_param| $($arguments:pat $(if $guard:expr)? => $result:expr),+ $(,)?) => {
        $crate::cel::library::Function {
            name: $name,
            price: $price,
            signatures: $signatures,
            run: |arguments, $meter| match arguments {
                $($arguments $(if $guard)? => Ok($result),)+
                _ => Err($crate::cel::error::EvalError::NoOverload),
            },
        }
    };
}
use define;

/// The overloads of the function or operator called `name`.
pub(super) fn named(name: &str) -> impl Iterator<Item = &'static Function> + use<> {
    static BY_NAME: LazyLock<HashMap<&str, Vec<&Function>>> = LazyLock::new(|| {
        let libraries = [
            authorizer::FUNCTIONS,
            conversions::FUNCTIONS,
            lists::FUNCTIONS,
            named_formats::FUNCTIONS,
            network::FUNCTIONS,
            operators::FUNCTIONS,
            patterns::FUNCTIONS,
            quantity::FUNCTIONS,
            semver::FUNCTIONS,
            strings::FUNCTIONS,
            time::FUNCTIONS,
            url::FUNCTIONS,
        ];
        let mut by_name = HashMap::<_, Vec<_>>::new();
        for function in libraries.into_iter().flatten() {
            by_name.entry(function.name).or_default().push(function);
        }
        by_name
    });
    BY_NAME.get(name).into_iter().flatten().copied()
}

/// Runs the first of `candidates` that takes these arguments, and charges for it.
pub(super) fn invoke<'a>(
    candidates: &[&Function],
    arguments: &[Val<'a>],
    meter: &mut Meter,
) -> EvalResult<'a> {
    for argument in arguments {
        account_for(argument, meter)?;
    }
    for function in candidates {
        let outcome = (function.run)(arguments, meter);
        if !matches!(outcome, Err(EvalError::NoOverload)) {
            let cost = function.price.actual_cost(arguments, outcome.as_ref().ok(), meter)?;
            meter.charge(cost)?;
            return outcome;
        }
    }
    meter.charge(1)?;
    Err(EvalError::NoOverload)
}

/// Accounts for one pass over an argument, which any function may make.
pub(super) fn account_for(argument: &Val, meter: &mut Meter) -> Result<(), EvalError> {
    match argument {
        Val::Text(text) => meter.scan(text.len() + 16),
        Val::Bytes(bytes) => meter.scan(bytes.len() + 16),
        Val::Optional(Some(value)) => account_for(value, meter),
        Val::Url(url) => meter.allocate(url.len()),
        Val::Semver(version) => meter.allocate(version.len()),
        Val::Inquiry(inquiry) => meter.allocate(inquiry.len() + size_of::<Inquiry>()),
        _ => meter.visit(1),
    }
}

/// Makes a string value, and accounts for its memory.
fn new_string<'a>(text: impl AsRef<str>, meter: &mut Meter) -> EvalResult<'a> {
    meter.allocate(text.as_ref().len() + size_of::<Val>())?;
    Ok(Val::text(text.as_ref()))
}

fn new_string_list<'a, 't>(texts: impl Iterator<Item = &'t str>, meter: &mut Meter) -> EvalResult<'a> {
    Val::list(texts.map(|text| new_string(text, meter)).collect::<Result<_, _>>()?)
}
