//! Judges one case's answers against the reference's.

use std::collections::BTreeSet;

use serde_json::Value;

use super::case::{Case, Options};
use super::mask::omit;
use super::player::Server;

const MOST_LINES: usize = 8;
const WIDEST_VALUE: usize = 240;

/// Describes the first step whose answer is not what it should be. A deliberate difference must show on
/// a Mesos-style cluster, and nowhere else.
pub fn compare(case: &Case, reference: &[Value], ours: &[Value], server: Server) -> Result<(), String> {
    for (index, step) in case.steps.iter().enumerate() {
        let [reference, ours] = [reference, ours].map(|answers| answers.get(index).unwrap_or(&Value::Null));
        let mut lines = match (reference.get("failed").or(ours.get("failed")), &step.options.differs) {
            (Some(why), _) => vec![format!("failed: {}", why.as_str().unwrap_or_default())],
            (None, Some(why)) if server == Server::Mesos => deliberate(reference, ours, &step.options, why),
            (None, _) => differences(reference, ours),
        };
        if lines.len() > MOST_LINES {
            let hidden = lines.split_off(MOST_LINES).len();
            lines.push(format!("and {hidden} more"));
        }
        if !lines.is_empty() {
            return Err(format!("step {} ({})\n    {}", index + 1, step.title, lines.join("\n    ")));
        }
    }
    Ok(())
}

fn deliberate(reference: &Value, ours: &Value, options: &Options, why: &str) -> Vec<String> {
    if reference == ours {
        return vec![format!("no longer differs, though the case says: {why}")];
    }
    if options.at.is_empty() && ours["code"].as_u64() != Some(500) {
        return Vec::new();
    }
    let [reference, ours] = [reference, ours].map(|answer| {
        let mut rest = answer.clone();
        options.at.iter().for_each(|pointer| omit(&mut rest, pointer));
        rest
    });
    differences(&reference, &ours)
}

fn differences(reference: &Value, ours: &Value) -> Vec<String> {
    let mut lines = Vec::new();
    if reference["code"] == ours["code"] {
        walk("", Some(reference), Some(ours), &mut lines);
    } else {
        // With another verdict, every field differs.
        lines.push(format!("code: reference {}, ours {}", reference["code"], ours["code"]));
        let reason = |answer: &Value| answer.pointer("/body/details/causes").or(answer.get("body")).cloned();
        lines.push(format!("reference: {}", brief(reason(reference).as_ref())));
        lines.push(format!("ours:      {}", brief(reason(ours).as_ref())));
    }
    lines
}

fn walk(path: &str, reference: Option<&Value>, ours: Option<&Value>, lines: &mut Vec<String>) {
    match (reference, ours) {
        _ if reference == ours => {}
        (Some(Value::Object(reference)), Some(Value::Object(ours))) => {
            for key in reference.keys().chain(ours.keys()).collect::<BTreeSet<_>>() {
                walk(&format!("{path}/{key}"), reference.get(key), ours.get(key), lines);
            }
        }
        (Some(Value::Array(reference)), Some(Value::Array(ours))) if path.ends_with("/causes") => {
            let mut extra: Vec<_> = ours.iter().collect();
            for cause in reference {
                match extra.iter().position(|ours| *ours == cause) {
                    Some(index) => _ = extra.remove(index),
                    None => lines.push(format!("{path}: only the reference has {}", brief(Some(cause)))),
                }
            }
            lines.extend(extra.iter().map(|cause| format!("{path}: only ours has {}", brief(Some(cause)))));
        }
        (Some(Value::Array(reference)), Some(Value::Array(ours))) => {
            for index in 0..reference.len().max(ours.len()) {
                walk(&format!("{path}/{index}"), reference.get(index), ours.get(index), lines);
            }
        }
        _ => lines.push(format!("{path}: reference {}, ours {}", brief(reference), brief(ours))),
    }
}

fn brief(value: Option<&Value>) -> String {
    let text = value.map_or("absent".into(), Value::to_string);
    match text.char_indices().nth(WIDEST_VALUE) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text,
    }
}
