//! What a write says about each of its objects.

use std::collections::BTreeSet;

use bcs_model::text::a_few;

use super::console::Console;
use crate::api::{Api, WriteOptions};
use crate::batch::Report;
use crate::error::Error;
use crate::text::objects;
use crate::write::{Effect, Incompatibility, Outcome};

/// One line of a report.
pub(super) enum Line {
    /// What became of an object.
    Done {
        text: String,
        outcome: Outcome,
    },
    /// What else its write did.
    Detail(String),
    Warning(String),
    /// A failure. `place` is printed before the error, and has the object's file and title if it is about one.
    Failed {
        place: String,
        error: Error,
    },
    /// How many objects a batch did not get to.
    Untried(usize),
}

impl Line {
    pub(super) fn is_success(&self) -> bool {
        matches!(self, Self::Done { .. })
    }

    fn print(&self, console: &Console, prefix: &str) {
        match self {
            Self::Done { text, .. } | Self::Detail(text) => console.line(format_args!("{prefix}{text}")),
            Self::Warning(text) => console.warning(&format!("{prefix}{text}")),
            Self::Failed { place, error } => console.error(format_args!("{prefix}{place}{error}")),
            Self::Untried(count) => {
                console.error(format_args!("{prefix}{count} more objects were not tried"))
            }
        }
    }
}

/// A report on some objects of one cluster.
#[derive(Default)]
pub(super) struct Lines(pub Vec<Line>);

impl Lines {
    /// The lines about one object of a batch.
    pub(super) fn of(report: Report, api: &Api, options: WriteOptions) -> Self {
        let Report { manifest, title, result, effects, .. } = report;
        let mut lines = Self::default();
        if let Ok(outcome) = result {
            lines.done(&title, outcome, options);
        }
        // A refusal names a few of the objects that it protects, and its dry run lists them all.
        if result.is_ok() || options.dry_run {
            effects.iter().for_each(|effect| lines.effect(&title, effect, api, options));
        }
        if let Err(error) = result {
            lines.0.push(Line::Failed { place: format!("{}: {title}: ", manifest.source), error });
        }
        lines
    }

    /// The report on a write that failed as a whole.
    pub(super) fn failure(error: Error) -> Self {
        Self(vec![Line::Failed { place: String::new(), error }])
    }

    pub(super) fn done(&mut self, title: &str, outcome: Outcome, options: WriteOptions) {
        self.0.push(Line::Done { text: format!("{title} {outcome}{}", remark(options)), outcome });
    }

    pub(super) fn effect(&mut self, title: &str, effect: &Effect, api: &Api, options: WriteOptions) {
        match effect {
            Effect::Removed(path) => self.0.push(Line::Detail(format!("  removed {path}"))),
            Effect::Overrode { manager, fields } => {
                self.0.push(Line::Detail(format!(
                    "  took over from the manager {manager:?}: {}",
                    fields.join(", ")
                )));
            }
            Effect::MissingOwner(owner) => {
                self.0.push(Line::Warning(format!("{title} loses its owner {owner}, which is not in {api}")));
            }
            Effect::CreatesNamespace(name) => {
                self.0.push(Line::Detail(format!("  its namespace {name} is created too")))
            }
            Effect::Incompatible(incompatibilities) => self.incompatibilities(incompatibilities, api),
            Effect::Cascades(others) if options.dry_run => {
                self.0.push(Line::Detail(format!("  {title} takes {} with it:", objects(others.len()))));
                self.0.extend(others.iter().map(|identity| Line::Detail(format!("    {identity}"))));
            }
            Effect::Cascades(others) => {
                self.0.push(Line::Detail(format!(
                    "  it takes {} with it: {}",
                    objects(others.len()),
                    a_few(others)
                )));
            }
        }
    }

    /// Names the stored objects that a changed definition does not fit.
    fn incompatibilities(&mut self, incompatibilities: &[Incompatibility], api: &Api) {
        self.0.extend(
            incompatibilities.iter().map(|incompatibility| Line::Detail(incompatibility.to_string())),
        );
        let affected =
            BTreeSet::from_iter(incompatibilities.iter().map(|incompatibility| &incompatibility.identity));
        if let Some(first) = affected.first() {
            let kind = format!("{}.{}", first.kind.to_lowercase(), first.group);
            self.0.push(Line::Warning(format!(
                "in {api}, the change harms {} of the type {kind}",
                objects(affected.len())
            )));
        }
    }

    pub(super) fn has(&self, is_meant: impl Fn(&Line) -> bool) -> bool {
        self.0.iter().any(is_meant)
    }

    pub(super) fn errors(&self) -> impl Iterator<Item = &Error> {
        self.0.iter().filter_map(|line| match line {
            Line::Failed { error, .. } => Some(error),
            _ => None,
        })
    }

    pub(super) fn has_changes(&self) -> bool {
        self.has(|line| matches!(line, Line::Done { outcome, .. } if outcome.is_change()))
    }

    pub(super) fn has_failed(&self) -> bool {
        self.errors().next().is_some()
    }

    pub(super) fn print(&self, console: &Console, prefix: &str) {
        self.0.iter().for_each(|line| line.print(console, prefix));
    }

    /// Prints the warnings and the errors.
    pub(super) fn print_problems(&self, console: &Console, prefix: &str) {
        let problems = self.0.iter().filter(|line| !matches!(line, Line::Done { .. } | Line::Detail(_)));
        problems.for_each(|line| line.print(console, prefix));
    }

    pub(super) fn print_errors(&self, console: &Console, prefix: &str) {
        let errors = self.0.iter().filter(|line| matches!(line, Line::Failed { .. } | Line::Untried(_)));
        errors.for_each(|line| line.print(console, prefix));
    }
}

/// What follows an outcome to show that it was only a dry run.
pub(super) fn remark(options: WriteOptions) -> &'static str {
    if options.dry_run { " (dry run)" } else { "" }
}
