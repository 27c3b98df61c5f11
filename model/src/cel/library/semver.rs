//! Versions as semver.org 2.0.0 defines them.

use std::cmp::Ordering;

use super::Kind::{self, Bool, Int, Text};
use super::{Function, Signature, define, function, method};
use crate::cel::price::Price;
use crate::cel::value::{self, Fault, Val};

const SEMVER: Kind = Kind::Named(value::SEMVER);
const PART: &[Signature] = &[method(&[SEMVER], Int)];
const TEST: &[Signature] = &[method(&[SEMVER, SEMVER], Bool)];

#[derive(Debug)]
pub(in crate::cel) struct Semver {
    release: [u64; 3],
    pre_release: Vec<Identifier>,
}

/// Numbers come before words.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Identifier {
    Number(u64),
    Word(String),
}

fn is_word(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
}

fn number(text: &str) -> Option<u64> {
    text.parse().ok().filter(|number: &u64| number.to_string() == text)
}

impl Semver {
    fn parse(text: &str) -> Option<Self> {
        let (version, build) = text.split_once('+').unwrap_or((text, "none"));
        let (release, pre_release) =
            version.split_once('-').map_or((version, None), |(release, rest)| (release, Some(rest)));
        let identifier = |text: &str| match text.bytes().all(|byte| byte.is_ascii_digit()) {
            true => number(text).map(Identifier::Number),
            false => is_word(text).then(|| Identifier::Word(text.into())),
        };
        Some(Self {
            release: release.split('.').map(number).collect::<Option<Vec<_>>>()?.try_into().ok()?,
            pre_release: pre_release
                .iter()
                .flat_map(|text| text.split('.'))
                .map(identifier)
                .collect::<Option<_>>()?,
        })
        .filter(|_| build.split('.').all(is_word))
    }

    /// Also takes a leading `v`, leading zeros, and a version without its minor or patch number.
    fn parse_loosely(text: &str) -> Option<Self> {
        let unpadded = |mut part: &'_ str| {
            while let Some(rest) =
                part.strip_prefix('0').filter(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
            {
                part = rest;
            }
            if part.len() > 1 && !part.starts_with(|c: char| c.is_ascii_digit()) {
                format!("0{part}")
            } else {
                part.to_owned()
            }
        };
        let mut parts: Vec<_> = text.strip_prefix('v').unwrap_or(text).splitn(3, '.').map(unpadded).collect();
        if parts.len() < 3 && text.contains(['+', '-']) {
            return None;
        }
        parts.resize(3, "0".into());
        Self::parse(&parts.join("."))
    }

    fn read(text: &str, options: &[Val]) -> Result<Option<Self>, Fault> {
        match options {
            [] | [Val::Bool(false)] => Ok(Self::parse(text)),
            [Val::Bool(true)] => Ok(Self::parse_loosely(text)),
            _ => Err(Fault::NoOverload),
        }
    }

    pub(super) fn len(&self) -> usize {
        self.pre_release.len()
    }

    pub(in crate::cel) fn order(&self, other: &Self) -> Ordering {
        let rank = |version: &Self| (version.release, version.pre_release.is_empty());
        rank(self).cmp(&rank(other)).then_with(|| self.pre_release.cmp(&other.pre_release))
    }
}

pub(super) const FUNCTIONS: &[Function] = &[
    define!("semver", Price::Read(1), &[function(&[Text], SEMVER), function(&[Text, Bool], SEMVER)], |_|
        [Val::Text(text), options @ ..] => match Semver::read(text, options)? {
            Some(version) => Val::Semver(version.into()),
            None => Err(Fault::new(format_args!("{:?} is not a semantic version", &**text)))?,
        },
    ),
    define!("isSemver", Price::Read(1), &[function(&[Text], Bool), function(&[Text, Bool], Bool)], |_|
        [Val::Text(text), options @ ..] => Val::Bool(Semver::read(text, options)?.is_some()),
    ),
    define!("major", Price::One, PART, |_| [Val::Semver(version)] => Val::Int(version.release[0].cast_signed())),
    define!("minor", Price::One, PART, |_| [Val::Semver(version)] => Val::Int(version.release[1].cast_signed())),
    define!("patch", Price::One, PART, |_| [Val::Semver(version)] => Val::Int(version.release[2].cast_signed())),
    define!("isLessThan", Price::One, TEST, |_| [Val::Semver(a), Val::Semver(b)] => Val::Bool(a.order(b).is_lt())),
    define!("isGreaterThan", Price::One, TEST, |_| [Val::Semver(a), Val::Semver(b)] => Val::Bool(a.order(b).is_gt())),
    define!("compareTo", Price::One, &[method(&[SEMVER, SEMVER], Int)], |_|
        [Val::Semver(a), Val::Semver(b)] => Val::Int(a.order(b) as i64),
    ),
];
