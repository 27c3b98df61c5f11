//! The chart of recent changes. It is SVG with attributes only, since the pages allow no inline style.

use bcs_model::gateway::{Change, Operation};
use jiff::{SignedDuration, Timestamp};
use maud::{Markup, html};

use super::parts::count;
use crate::links::Link;

const BARS: usize = 48;
const BAR_WIDTH: usize = 10;
const HEIGHT: f64 = 100.0;
/// The chart takes the first of these widths of a bar, in seconds, with which all its changes fit.
const STEPS: [i64; 6] = [60, 120, 300, 600, 900, 1800];
const OPERATIONS: [(Operation, &str); 3] =
    [(Operation::Create, "created"), (Operation::Update, "updated"), (Operation::Delete, "deleted")];

/// `changes` come newest first. Unless `is_whole`, there are earlier ones, and the time before the last is greyed out.
pub(crate) fn chart(changes: &[Change], is_whole: bool, timeline: &Link) -> Markup {
    let now = Timestamp::now().as_second();
    let oldest = changes.last().map_or(now, |change| change.time.as_second());
    let fits = |step: &i64| now / step - oldest / step < BARS as i64;
    let step = STEPS.into_iter().find(fits).unwrap_or(3600);
    let start = (now / step + 1 - BARS as i64) * step;
    let bar_of = |second: i64| (((second - start) / step).max(0) as usize).min(BARS - 1);
    let start_of = |bar: usize| Timestamp::UNIX_EPOCH + SignedDuration::from_secs(start + bar as i64 * step);

    let mut bars = [[0_usize; OPERATIONS.len()]; BARS];
    for change in changes {
        let layer = OPERATIONS.iter().position(|(operation, _)| *operation == change.operation).unwrap_or(0);
        bars[bar_of(change.time.as_second())][layer] += 1;
    }
    let tallest = bars.iter().map(|bar| bar.iter().sum()).max().unwrap_or(0).max(1);
    let height = |changes: usize| HEIGHT * changes as f64 / tallest as f64;

    html! {
        figure.chart {
            small.muted { (count(tallest, "change")) " in " (step / 60) " min" }
            svg viewBox={ "0 0 " (BARS * BAR_WIDTH) " " (HEIGHT) } preserveAspectRatio="none" role="img"
                aria-label={ (count(changes.len(), "change")) " over time" } {
                @if !is_whole { rect.unread width=(bar_of(oldest) * BAR_WIDTH) height=(HEIGHT) {} }
                @for (index, bar) in bars.iter().enumerate().filter(|(_, bar)| bar.iter().any(|changes| *changes > 0)) {
                    // The timeline refuses a time in the future, which the end of the last bar is.
                    @let until = if index + 1 < BARS { start_of(index + 1).to_string() } else { String::new() };
                    a href=(timeline.clone().with("since", start_of(index)).with("until", until)) tabindex="-1" {
                        title { (start_of(index).strftime("%H:%M UTC")) ": " (count(bar.iter().sum(), "change")) }
                        @for (layer, (_, class)) in OPERATIONS.iter().enumerate() {
                            rect class=(class) x=(index * BAR_WIDTH + 1) width=(BAR_WIDTH - 2)
                                y=(HEIGHT - height(bar[..=layer].iter().sum())) height=(height(bar[layer])) {}
                        }
                    }
                }
            }
            div.axis {
                span { (start_of(0).strftime("%H:%M UTC")) } span { (start_of(BARS / 2).strftime("%H:%M")) } span { "now" }
            }
            figcaption {
                @for (layer, (_, class)) in OPERATIONS.iter().enumerate() {
                    span.legend.(class) { (bars.iter().map(|bar| bar[layer]).sum::<usize>()) " " (class) }
                }
                @if !is_whole { span.muted { "Only the latest " (changes.len()) " are counted." } }
            }
        }
    }
}
