//! Sends a case's steps and turns the answers into what is compared.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use bcs_model::json::ValueExt;
use bcs_model::jsonpath::JsonPath;
use futures_util::future::try_join_all;
use reqwest::RequestBuilder;
use serde_json::{Value, json};
use tokio::time::{sleep, timeout};

use super::case::{APPLY, Action, Case, Options, Step, Suite};
use super::kinds::{DEFINITIONS, Definition, Kind};
use super::mask::{Masks, omit};
use super::placeholder::Placeholders;
use super::recording::digest;
use super::webhook;
use crate::api::{Answer, Api, Watch};
use crate::tls::HttpsServer;
use crate::wait::within;

/// How long a step waits for an event or an effect.
const PATIENCE: Duration = Duration::from_secs(45);

/// The sort of server that answers an API's requests.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Server {
    /// A real kube-apiserver, directly or through the gateway. It takes up definitions in the background.
    Kubernetes,
    /// A Mesos-style cluster, which must serve a definition as soon as it has answered.
    Mesos,
}

/// Plays cases against one API, under names that no other player uses.
#[derive(Debug)]
pub struct Player {
    pub(super) server: Server,
    api: Api,
    salt: u64,
    webhook: HttpsServer,
}

impl Player {
    /// A player for a cluster's API.
    pub async fn new(api: &Api, server: Server) -> Self {
        let webhook = HttpsServer::start(webhook::routes(), &[]).await;
        Self { server, api: api.clone(), salt: fastrand::u64(..), webhook }
    }

    /// Creates the definitions that a suite's cases share. They must be accepted.
    pub async fn install(&self, suite: &Suite) -> Result<(), String> {
        let names = self.placeholders(suite, "");
        let installs = suite.definitions.iter().map(async |definition| {
            let definition = names.value(&definition.expand("$group"));
            let answer = send(self.api.request("POST", DEFINITIONS).json(&definition)).await?;
            if answer.code != 201 {
                return Err(format!("a shared definition was refused with {}: {}", answer.code, answer.body));
            }
            self.settled(definition.name()).await
        });
        try_join_all(installs).await.map(drop)
    }

    /// One masked answer for each step of a case whose suite is installed. A step that cannot be
    /// finished ends the case, with an answer that holds only `failed`.
    pub async fn play(&self, suite: &Suite, case: &Case) -> Vec<Value> {
        let names = self.placeholders(suite, &case.name);
        let own_names = names.constants.iter().map(|(name, value)| (value.clone(), format!("${name}")));
        // Names such as io.k8s.api.core.v1.Pod spell a group backwards.
        let reversed = ["group", "own"].map(|name| {
            (names.constant(name).rsplit('.').collect::<Vec<_>>().join("."), format!("<reversed ${name}>"))
        });
        let masks = Masks::new(&case.source, own_names.chain(reversed));
        let namespace =
            json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": names.constant("ns")}});
        match send(self.api.request("POST", "/api/v1/namespaces").json(&namespace)).await {
            Ok(answer) if answer.code == 201 => {}
            other => {
                let why = other.map_or_else(|error| error, |answer| answer.body.to_string());
                return vec![json!({"failed": format!("creating the case's namespace: {why}")})];
            }
        }
        let mut run = Run { player: self, names, masks, watches: HashMap::new() };
        let mut answers = Vec::new();
        for step in &case.steps {
            match run.step(step).await {
                Ok(answer) => answers.push(answer),
                Err(why) => return [answers, vec![json!({"failed": why})]].concat(),
            }
        }
        answers
    }

    fn placeholders(&self, suite: &Suite, case: &str) -> Placeholders {
        let unique = |part: &str| digest(&format!("{} {} {part}", self.salt, suite.name));
        let group = format!("g{}.example.com", unique(""));
        let mut names = Placeholders::default();
        names.constants.extend([
            ("group", group),
            ("own", format!("o{}.example.com", unique(case))),
            ("ns", format!("n{}", unique(case))),
            ("id", format!("i{}", unique(case))),
            ("webhook", self.webhook.url.clone()),
            ("webhookCA", BASE64_STANDARD.encode(&self.webhook.ca)),
        ]);
        let shared =
            suite.definitions.iter().map(|definition| Kind::of(&names.value(&definition.expand("$group"))));
        names.kinds = Kind::built_in().chain(shared).collect();
        names
    }

    /// A definition once the server has decided on its names, and serves it if they are accepted.
    async fn settled(&self, name: &str) -> Result<Value, String> {
        let path = format!("{DEFINITIONS}/{name}");
        if self.server == Server::Mesos {
            return Ok(send(self.api.request("GET", &path)).await?.body);
        }
        let settled = within(PATIENCE, async || {
            let definition = send(self.api.request("GET", &path)).await.ok()?.body;
            let has = |ty, status| {
                let condition = json!({"status": {"conditions": [{"type": ty, "status": status}]}});
                contains(&definition, &condition)
            };
            if has("NamesAccepted", "False") {
                return Some(definition);
            }
            if !has("Established", "True") {
                return None;
            }
            let kind = Kind::of(&definition);
            for version in
                definition.items_at(&["spec", "versions"]).iter().filter(|version| version["served"] == true)
            {
                let discovery = format!("/apis/{}/{}", kind.group, version.str_at(&["name"]));
                let served = send(self.api.request("GET", &discovery)).await.ok()?.body;
                if !contains(&served, &json!({"resources": [{"name": kind.plural}]})) {
                    return None;
                }
                // The first request starts the kind's cache, which answers 429 until it is filled.
                let cached = format!("{discovery}/{}?resourceVersion=0", kind.plural);
                if send(self.api.request("GET", &cached)).await.ok()?.code != 200 {
                    return None;
                }
            }
            Some(definition)
        });
        settled.await.ok_or_else(|| format!("{name} was never established"))
    }
}

async fn send(request: RequestBuilder) -> Result<Answer, String> {
    Answer::try_to(request).await.map_err(|error| format!("no answer: {:?}", error.without_url()))
}

/// Whether `value` has all that `part` has. Null asks for absence, an empty list for emptiness, and
/// `{only: [..]}` for a list with no other items.
fn contains(value: &Value, part: &Value) -> bool {
    if let Some(only @ Value::Array(parts)) = part.get("only") {
        return value.items_at(&[]).len() == parts.len() && contains(value, only);
    }
    match part {
        Value::Object(fields) => fields.iter().all(|(key, part)| contains(&value[key], part)),
        Value::Array(parts) if parts.is_empty() => value.items_at(&[]).is_empty(),
        Value::Array(parts) => {
            parts.iter().all(|part| value.items_at(&[]).iter().any(|item| contains(item, part)))
        }
        _ => value == part,
    }
}

/// One case being played.
struct Run<'a> {
    player: &'a Player,
    names: Placeholders,
    masks: Masks,
    watches: HashMap<String, Watch>,
}

impl Run<'_> {
    async fn step(&mut self, step: &Step) -> Result<Value, String> {
        let options = &step.options;
        self.masks.hides_messages = options.hides_messages;
        let answer = match &step.action {
            Action::Request { method, content_type, path } => {
                self.request(method, content_type, path, options).await?
            }
            Action::Define(definition) => self.define(definition).await?,
            Action::Watch { path } => {
                let request = self.build("GET", "", path, options)?.query(&[("watch", "true")]);
                let response = timeout(PATIENCE, request.send()).await.map_err(|_| "no headers came")?;
                let response = response.map_err(|error| format!("no answer: {:?}", error.without_url()))?;
                if response.status() == 200 {
                    let name = options.capture.clone().unwrap_or_default();
                    self.watches.insert(name.clone(), response.into());
                    let is_left_open = options.capture.is_some() && options.count.is_none();
                    return if is_left_open {
                        Ok(json!({"code": 200}))
                    } else {
                        self.events(&name, options).await
                    };
                }
                Answer::read(response).await.map_err(|error| error.to_string())?
            }
            Action::Events { watch } => return self.events(watch, options).await,
            Action::Pause { seconds } => {
                sleep(Duration::from_secs_f64(*seconds)).await;
                return Ok(json!({}));
            }
        };
        if let Some(name) = &options.capture {
            self.names.answers.insert(name.clone(), answer.body.clone());
        }
        self.summarise(answer, options)
    }

    async fn request(
        &self,
        method: &str,
        content_type: &str,
        path: &str,
        options: &Options,
    ) -> Result<Answer, String> {
        let until = options.until.as_ref().map(|until| self.names.value(until));
        let mut last = Value::Null;
        let outcome = within(PATIENCE, async || {
            let answer = async { send(self.build(method, content_type, path, options)?).await }.await;
            if let Ok(answer) = &answer
                && let Some(until) = &until
                && *until != answer.code
                && !contains(&answer.body, until)
            {
                last = answer.body.clone();
                return None;
            }
            Some(answer)
        });
        outcome.await.unwrap_or_else(|| {
            Err(format!("`until` never held; the last answer was {:.2000}", last.to_string()))
        })
    }

    fn build(
        &self,
        method: &str,
        content_type: &str,
        path: &str,
        options: &Options,
    ) -> Result<RequestBuilder, String> {
        let url = self.names.text(path);
        if !url.starts_with('/') || url.contains("${") {
            return Err(format!("an unknown placeholder in {path}"));
        }
        let is_whole_object = matches!(method, "POST" | "PUT") || content_type == APPLY;
        let body = if let Some(raw) = &options.raw {
            Some(self.names.text(raw).into_bytes())
        } else if let Some(encoded) = &options.base64 {
            Some(BASE64_STANDARD.decode(encoded).map_err(|error| error.to_string())?)
        } else {
            self.json_body(path, is_whole_object, options)?.map(|body| body.to_string().into_bytes())
        };
        let mut headers = HashMap::new();
        if body.is_some() {
            headers.insert("content-type".to_owned(), content_type.to_owned());
        }
        headers.extend(
            options.headers.iter().map(|(name, value)| (name.to_lowercase(), self.names.text(value))),
        );
        let request = self.player.api.request(method, &url).body(body.unwrap_or_default());
        let headers = headers.into_iter().filter(|(_, value)| !value.is_empty());
        Ok(headers.fold(request, |request, (name, value)| request.header(name, value)))
    }

    fn json_body(
        &self,
        path: &str,
        is_whole_object: bool,
        options: &Options,
    ) -> Result<Option<Value>, String> {
        let body = options.body.as_ref().map(|body| self.names.value(body));
        if let Some(name) = &options.from {
            let mut earlier =
                self.names.answers.get(name).ok_or(format!("no answer is called {name}"))?.clone();
            json_patch::merge(&mut earlier, &body.unwrap_or(json!({})));
            return Ok(Some(earlier));
        }
        if !is_whole_object || options.exact {
            return Ok(body);
        }
        // Fill in the apiVersion, kind and name that the case left out.
        let Some((kind, rest)) = self.names.kind_of(path) else { return Ok(body) };
        let mut body = body.unwrap_or(json!({}));
        let Some(fields) = body.as_object_mut() else { return Ok(Some(body)) };
        fields.entry("apiVersion").or_insert(kind.api_version().into());
        fields.entry("kind").or_insert(kind.kind.into());
        if let Value::Object(metadata) = fields.entry("metadata").or_insert(json!({}))
            && !metadata.contains_key("generateName")
        {
            let in_path = rest.split('?').next().and_then(|rest| rest.split('/').nth(1));
            let name = in_path.unwrap_or(if kind.namespaced { "a" } else { "$id" });
            metadata.entry("name").or_insert(self.names.text(name).into());
        }
        Ok(Some(body))
    }

    /// Creates a definition, or replaces the spec of one that the case made before. The answer's body is
    /// the definition once it has settled.
    async fn define(&mut self, definition: &Definition) -> Result<Answer, String> {
        let api = &self.player.api;
        let definition = self.names.value(&definition.expand("$own"));
        let kind = Kind::of(&definition);
        let is_known =
            self.names.kinds.iter().any(|known| (&known.group, &known.plural) == (&kind.group, &kind.plural));
        let path = format!("{DEFINITIONS}/{}", definition.name());
        let existing = if is_known { Some(send(api.request("GET", &path)).await?) } else { None };
        let request = match existing.filter(|existing| existing.code == 200) {
            Some(Answer { mut body, .. }) => {
                body["spec"] = definition["spec"].clone();
                api.request("PUT", &path).json(&body)
            }
            None => api.request("POST", DEFINITIONS).json(&definition),
        };
        let mut answer = send(request).await?;
        if answer.code == 200 && self.player.server == Server::Kubernetes {
            // Nothing shows when Kubernetes has begun to use a changed definition.
            sleep(Duration::from_secs(2)).await;
        }
        if answer.code < 300 {
            answer.body = self.player.settled(definition.name()).await?;
        }
        self.names.kinds.push(kind);
        Ok(answer)
    }

    /// Reads `count` events, or all until the watch ends.
    async fn events(&mut self, name: &str, options: &Options) -> Result<Value, String> {
        let watch = self.watches.get_mut(name).ok_or(format!("no open watch is called {name}"))?;
        let mut events = Vec::new();
        while options.count != Some(events.len()) {
            let event = timeout(PATIENCE, watch.read()).await;
            let Some(event) = event.map_err(|_| format!("silence after {}", json!(events)))? else { break };
            // Periodic bookmarks come at times that the server chooses, so they cannot be compared.
            let is_plain_bookmark =
                event["type"] == "BOOKMARK" && event.at(&["object", "metadata", "annotations"]).is_none();
            if options.bookmarks || !is_plain_bookmark {
                events.push(event);
            }
        }
        if let Some(name) = &options.capture {
            self.names.answers.insert(name.clone(), json!(events));
        }
        for event in &mut events {
            event["object"] = self.compared_part(event["object"].take(), options)?;
        }
        Ok(json!({"code": 200, "events": events}))
    }

    /// The masked code, warnings, content type and body of an answer.
    fn summarise(&mut self, answer: Answer, options: &Options) -> Result<Value, String> {
        let mut summary = json!({"code": answer.code});
        let mut warnings = answer.header("warning");
        // Only a Mesos-style cluster has kinds without effect. The test `policies` checks that it says so.
        warnings.retain(|warning| !warning.contains("has no effect in a Mesos-style cluster"));
        warnings.retain(|warning| !warning.contains("where people need a grant"));
        let content_type = answer.header("content-type").concat();
        if !warnings.is_empty() {
            summary["warnings"] = warnings.into();
            self.masks.anywhere(&mut summary);
        }
        let mut body = answer.body;
        if answer.code == 404 && body.is_string() {
            // Kubernetes answers some unknown paths in plain text, which clients read as this Status.
            body = json!({
                "apiVersion": "v1", "kind": "Status", "status": "Failure", "code": 404, "reason": "NotFound",
                "message": "the server could not find the requested resource", "details": {},
            });
        } else if content_type != "application/json" {
            if let Some(yaml) = body.as_str()
                && content_type == "application/yaml"
            {
                body = serde_saphyr::from_str(yaml).map_err(|error| error.to_string())?;
            }
            summary["type"] = content_type.into();
        }
        let body = self.compared_part(body, options)?;
        if !options.quiet || answer.code >= 300 {
            summary["body"] = body;
        }
        Ok(summary)
    }

    /// A body after the step's `omit` and `pick`, and masked.
    fn compared_part(&mut self, mut body: Value, options: &Options) -> Result<Value, String> {
        options.omit.iter().for_each(|pointer| omit(&mut body, pointer));
        if options.pick.is_empty() || body["status"] == "Failure" {
            self.masks.body(&mut body);
            if let Some(Value::Array(causes)) =
                body.pointer_mut("/details/causes").filter(|_| options.distinct)
            {
                let mut seen = HashSet::new();
                causes.retain(|cause| seen.insert(cause.clone()));
            }
            return Ok(body);
        }
        self.masks.envelope(&mut body);
        let picked = options.pick.iter().map(|path| {
            let found = JsonPath::parse(&self.names.text(path))?.first(&body).cloned();
            Ok((path.clone(), found.unwrap_or_default()))
        });
        let mut picked = picked.collect::<Result<Value, String>>()?;
        self.masks.anywhere(&mut picked);
        Ok(picked)
    }
}
