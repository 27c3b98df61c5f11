//! Job and CronJob.

mod policies;
mod schedule;
mod status;

use serde_json::Value;

use super::apps::{CONTAINERS, IMAGES, SELECTOR};
use super::pod::template::{self, of_containers};
use super::pod::{gates, warnings};
use super::selector;
use crate::builtin::check::Checked;
use crate::builtin::columns::{AGE, NAME, Row, column, is_true, or};
use crate::builtin::defaults::{Defaults, fill, fill_text};
use crate::builtin::kind::{Kind, StatusRule};
use crate::json::ValueExt;
use crate::resource::Write;
use crate::table;

const UID_LABEL: &str = "batch.kubernetes.io/controller-uid";

/// A Job's name must fit a label's value, and a CronJob adds eleven characters to its own.
const MAX_CRON_JOB_NAME: usize = 52;

pub(super) const JOB: Kind = Kind {
    categories: &["all"],
    status: StatusRule::Subresource,
    generation: &["spec"],
    warnings: warnings::of_workload,
    selectable_fields: &["status.successful"],
    selectable_value: |job, _| Some(job["status"]["succeeded"].as_i64().unwrap_or_default().to_string()),
    selectable_sources: &["status.succeeded"],
    prepare: prepare_job,
    validate: validate_job,
    validate_status: status::validate,
    columns: &[
        NAME,
        column("Status", job_status),
        column("Completions", completions),
        column("Duration", |row| {
            let end = row.time("status.completionTime").unwrap_or(row.now);
            row.time("status.startTime").map(|start| table::age(start, end)).unwrap_or_default().into()
        }),
        AGE,
        CONTAINERS,
        IMAGES,
        SELECTOR,
    ],
    ..Kind::new("batch", "Job", "jobs")
};

pub(super) const CRON_JOB: Kind = Kind {
    short_names: &["cj"],
    categories: &["all"],
    status: StatusRule::Subresource,
    generation: &["spec"],
    prepare: |job, write| gates::drop_from_spec_at("spec.jobTemplate.spec.template.spec", job, write),
    validate: validate_cron_job,
    warnings: |job, write| warnings::of_spec_at("spec.jobTemplate.spec.template.spec", job, write),
    columns: &[
        NAME,
        column("Schedule", |row| row.text("spec.schedule").into()),
        column("Timezone", |row| or(row.text("spec.timeZone"), "<none>")),
        column("Suspend", |row| if *row.get("spec.suspend") == true { "True" } else { "False" }.into())
            .typed("boolean"),
        column("Active", |row| row.count("status.active").into()).typed("integer"),
        column("Last Schedule", |row| match row.time("status.lastScheduleTime") {
            Some(last) => table::age(last, row.now).into(),
            None => "<none>".into(),
        }),
        AGE,
        column("Containers", |row| of_containers(row.get("spec.jobTemplate.spec.template"), "name")).wide(),
        column("Images", |row| of_containers(row.get("spec.jobTemplate.spec.template"), "image")).wide(),
        column("Selector", |row| or(selector::text(row.get("spec.jobTemplate.spec.selector")), "<none>"))
            .wide(),
    ],
    ..Kind::new("batch", "CronJob", "cronjobs")
};

pub(super) const DEFAULTS: Defaults = &[
    ("batch.v1.CronJobSpec", |spec| {
        fill(spec, &["concurrencyPolicy"], "Allow");
        fill(spec, &["suspend"], false);
        fill(spec, &["successfulJobsHistoryLimit"], 3);
        fill(spec, &["failedJobsHistoryLimit"], 1);
    }),
    // These are keyed on Job and not on JobSpec, because a CronJob's template gets none of them.
    ("batch.v1.Job", |job| {
        if let Some(spec) = job.get_mut("spec") {
            default_job_spec(spec);
        }
    }),
    ("batch.v1.PodFailurePolicyOnPodConditionsPattern", |pattern| fill_text(pattern, &["status"], "True")),
];

fn default_job_spec(spec: &mut Value) {
    if spec.get("parallelism").is_none() {
        fill(spec, &["completions"], 1);
    }
    fill(spec, &["parallelism"], 1);
    fill(spec, &["backoffLimit"], if spec.get("backoffLimitPerIndex").is_some() { i32::MAX } else { 6 });
    fill(spec, &["completionMode"], "NonIndexed");
    fill(spec, &["suspend"], false);
    fill(spec, &["manualSelector"], false);
    let replaces = if spec.get("podFailurePolicy").is_some() { "Failed" } else { "TerminatingOrFailed" };
    fill(spec, &["podReplacementPolicy"], replaces);
}

/// The labels by which a Job finds its Pods, unless its selector is manual.
fn generated_labels(job: &Value) -> [(&'static str, String); 4] {
    [
        ("controller-uid", job.uid()),
        ("job-name", job.name()),
        (UID_LABEL, job.uid()),
        ("batch.kubernetes.io/job-name", job.name()),
    ]
    .map(|(key, value)| (key, value.into()))
}

fn prepare_job(job: &mut Value, write: &Write) {
    gates::drop_from_workload(job, write);
    if write.old.is_none() && job["spec"]["manualSelector"] != true {
        let uid = job.uid().to_owned();
        for (key, value) in generated_labels(job) {
            fill(job, &["spec", "template", "metadata", "labels", key], value);
        }
        fill(job, &["spec", "selector", "matchLabels", UID_LABEL], uid);
    }
    if job.at(&["metadata", "labels"]).is_none()
        && let Some(labels) = job.at(&["spec", "template", "metadata", "labels"]).cloned()
    {
        job.set_at(&["metadata", "labels"], labels);
    }
}

fn validate_job(job: &Checked, write: &Write) {
    let spec = job.get("spec");
    validate_job_spec(&spec);
    let selector = spec.get("selector");
    let labels = spec.get("template.metadata.labels");
    selector.require_set();
    selector::validate(&selector);
    if selector::selects(selector.value, labels.value) == Some(false) {
        labels.invalid("`selector` does not match template `labels`");
    }
    if selector.is_set() && spec.value["manualSelector"] != true {
        for (key, wanted) in generated_labels(job.value) {
            match labels.entry(key).if_set() {
                None => labels.entry(key).required(&format!("must be '{wanted}'")),
                Some(label) if label.text() != wanted => {
                    label.holding(labels.value).invalid(format!("must be '{wanted}'"))
                }
                Some(_) => {}
            }
        }
    }
    let Some(old) = write.old.map(|old| &old["spec"]) else {
        // A new Job's selector must match the generated labels, unless it is marked as manual.
        let generated = generated_labels(job.value).into_iter().collect();
        if spec.value["manualSelector"] != true
            && selector::selects(selector.value, &generated) == Some(false)
        {
            selector.invalid("`selector` not auto-generated");
        }
        return;
    };
    spec.immutable(
        old,
        &[
            "selector",
            "completionMode",
            "podFailurePolicy",
            "backoffLimitPerIndex",
            "managedBy",
            "successPolicy",
        ],
    );
    if spec.value["completionMode"] != "Indexed" {
        spec.immutable(old, &["completions"]);
    } else if spec.value["completions"] != old["completions"]
        && spec.value["completions"] != spec.value["parallelism"]
    {
        spec.get("completions").invalid("can only be modified in tandem with spec.parallelism");
    }
    // Until a suspended Job first runs, the fields that decide where its Pods run may still change.
    let has_never_run = old["suspend"] == true && job.value.at(&["status", "startTime"]).is_none();
    if !has_never_run {
        spec.immutable(old, &["template"]);
    } else if without_placement(&old["template"]) != without_placement(&spec.value["template"]) {
        spec.get("template").invalid("field is immutable");
    }
}

fn without_placement(template: &Value) -> Value {
    let mut spec = template["spec"].clone();
    for field in ["affinity", "nodeSelector", "tolerations", "schedulingGates"] {
        spec.remove_at(&[field]);
    }
    spec
}

fn validate_job_spec(spec: &Checked) {
    spec.no_negative_fields();
    let mode = spec.get("completionMode");
    mode.one_of(&["NonIndexed", "Indexed"]);
    if mode.text() == "Indexed" && !spec.get("completions").is_set() {
        spec.get("completions").required("when completion mode is Indexed");
    }
    policies::validate(spec);
    template::validate(&spec.get("template"), &[]);
    let restart = spec.get("template.spec.restartPolicy");
    match restart.text() {
        "Always" => restart.required(r#"valid values: "OnFailure", "Never""#),
        "OnFailure" if spec.get("podFailurePolicy").is_set() => {
            restart.invalid(r#"only "Never" is supported when podFailurePolicy is specified"#);
        }
        _ => restart.one_of(&["OnFailure", "Never"]),
    }
}

fn validate_cron_job(cron_job: &Checked, write: &Write) {
    let spec = cron_job.get("spec");
    if let Some(schedule) = spec.get("schedule").require()
        && let Err(problem) = schedule::check(schedule.text())
    {
        schedule.invalid(problem);
    }
    if let Some(zone) = spec.get("timeZone").if_set()
        && let Err(problem) = schedule::check_time_zone(zone.text())
    {
        zone.invalid(problem);
    }
    spec.no_negative_fields();
    spec.get("concurrencyPolicy").one_of(&["Allow", "Forbid", "Replace"]);
    let job = spec.get("jobTemplate.spec");
    validate_job_spec(&job);
    if let Some(selector) = job.get("selector").if_set() {
        selector.invalid("`selector` will be auto-generated");
    }
    let name = cron_job.get("metadata.name");
    if write.old.is_none() && name.text().len() > MAX_CRON_JOB_NAME {
        name.invalid(format!("must be no more than {MAX_CRON_JOB_NAME} characters"));
    }
}

fn job_status(row: &Row) -> Value {
    let first_true =
        |conditions: &[&'static str]| conditions.iter().copied().find(|ty| is_true(row.object, ty));
    if let Some(end) = first_true(&["Complete", "Failed"]) {
        return end.into();
    }
    if row.object.is_terminating() {
        return "Terminating".into();
    }
    first_true(&["Suspended", "FailureTarget", "SuccessCriteriaMet"]).unwrap_or("Running").into()
}

fn completions(row: &Row) -> Value {
    let succeeded = row.int("status.succeeded");
    match (row.get("spec.completions").as_i64(), row.int("spec.parallelism")) {
        (Some(wanted), _) => format!("{succeeded}/{wanted}"),
        (None, parallelism @ 2..) => format!("{succeeded}/1 of {parallelism}"),
        (None, _) => format!("{succeeded}/1"),
    }
    .into()
}
