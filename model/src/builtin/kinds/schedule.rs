//! The syntax of a CronJob's schedule.

use std::ops::RangeInclusive;

use crate::schema::format::go_duration_nanos;

const DESCRIPTORS: [&str; 7] =
    ["@yearly", "@annually", "@monthly", "@weekly", "@daily", "@midnight", "@hourly"];
const MONTHS: &[&str] = &["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];
const DAYS: &[&str] = &["sun", "mon", "tue", "wed", "thu", "fri", "sat"];

/// Each field's name, its numbers and the words that stand for them.
const FIELDS: [(&str, RangeInclusive<u32>, &[&str]); 5] = [
    ("minute", 0..=59, &[]),
    ("hour", 0..=23, &[]),
    ("day of the month", 1..=31, &[]),
    ("month", 1..=12, MONTHS),
    ("day of the week", 0..=6, DAYS),
];

pub(super) fn check(schedule: &str) -> Result<(), String> {
    if schedule.contains("TZ") {
        return Err("cannot use TZ or CRON_TZ in schedule, use timeZone field instead".into());
    }
    if DESCRIPTORS.contains(&schedule)
        || schedule.strip_prefix("@every ").and_then(go_duration_nanos).is_some()
    {
        return Ok(());
    }
    let fields: Vec<_> = schedule.split_whitespace().collect();
    if fields.len() != FIELDS.len() {
        return Err(format!("expected exactly 5 fields, found {}", fields.len()));
    }
    for (field, (name, numbers, words)) in fields.iter().zip(&FIELDS) {
        if let Some(bad) =
            field.split(',').find(|range| !range.is_empty() && !is_range(range, numbers, words))
        {
            return Err(format!("{bad:?} is not a {name} from {} to {}", numbers.start(), numbers.end()));
        }
    }
    Ok(())
}

/// `*`, `N` or `N-M`, with an optional `/STEP`.
fn is_range(text: &str, numbers: &RangeInclusive<u32>, words: &[&str]) -> bool {
    let number = |text: &str| {
        let named = numbers.clone().zip(words).find(|(_, word)| word.eq_ignore_ascii_case(text));
        named.map(|(number, _)| number).or(text.parse().ok()).filter(|number| numbers.contains(number))
    };
    let (range, step) = text.split_once('/').unwrap_or((text, "1"));
    let (first, last) = range.split_once('-').unwrap_or((range, range));
    let is_ordered = number(first).zip(number(last)).is_some_and(|(first, last)| first <= last);
    (range == "*" || range == "?" || is_ordered) && step.parse::<u32>().is_ok_and(|step| step > 0)
}
