//! The command-line programs that users run against an API.

use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Duration;

use bcs_model::gateway::ChangesetId;
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;

use crate::api::Api;
use crate::process::{Process, Scratch, built, installed};
use crate::wait::PATIENCE;

/// A program set up to call one API, in a home folder of its own.
#[derive(Debug)]
pub struct Tool {
    /// Its home and working folder: files written here can be named by relative paths.
    pub folder: Scratch,
    program: PathBuf,
    environment: Vec<(String, String)>,
    patience: Duration,
}

impl Tool {
    /// kubectl 1.34.
    pub fn kubectl(api: &Api) -> Self {
        Self::with_kubeconfig(installed("kubectl"), api)
    }

    /// kubectl 1.20.
    pub fn old_kubectl(api: &Api) -> Self {
        Self::with_kubeconfig(installed("kubectl-1.20"), api)
    }

    /// Helm.
    pub fn helm(api: &Api) -> Self {
        Self::with_kubeconfig(installed("helm"), api)
    }

    /// Any program that reads `$KUBECONFIG`.
    pub fn with_kubeconfig(program: PathBuf, api: &Api) -> Self {
        let tool = Self::new(program);
        let kubeconfig = tool.folder.write(".kube/config", api.kubeconfig());
        tool.env("KUBECONFIG", &kubeconfig)
    }

    /// curl, trusting the server and sending the token. It fails on an HTTP error, and prints the body.
    pub fn curl(api: &Api) -> Self {
        let tool = Self::new("curl".into());
        let ca = tool.folder.write(".ca.crt", &api.ca);
        let token = &api.token;
        let settings = format!("silent\nshow-error\nfail-with-body\ncacert={ca}\noauth2-bearer={token}\n");
        tool.folder.write(".curlrc", settings);
        tool
    }

    /// `bcs-client`, given the root of a gateway.
    pub fn client(gateway: &Api) -> Self {
        let tool = Self::new(built("client-under-test"));
        let ca_file = tool.folder.write(".bcs/ca.crt", &gateway.ca);
        let settings = json!({"apiserver": gateway.url, "bcs_token": gateway.token, "ca_file": ca_file});
        tool.folder.write(".bcs/bcs.conf", settings.to_string());
        tool
    }

    /// Any program, with no settings.
    pub fn new(program: PathBuf) -> Self {
        Self { folder: Scratch::default(), program, environment: Vec::new(), patience: PATIENCE }
    }

    /// Lets a run take this many times as long as usual.
    pub fn with_patience(self, times: u32) -> Self {
        Self { patience: PATIENCE * times, ..self }
    }

    /// Sets an environment variable for every run.
    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.environment.push((name.into(), value.into()));
        self
    }

    /// Runs it to its end. Arguments are split at spaces, except between single quotes.
    pub async fn run(&self, arguments: &str) -> Output {
        self.feed(arguments, "").await
    }

    /// Runs it with this standard input.
    pub async fn feed(&self, arguments: &str, input: impl AsRef<[u8]>) -> Output {
        let line = format!("{} {arguments}", self.program.display());
        let mut command = tokio::process::Command::from(self.command(arguments));
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
        let mut child = command.spawn().unwrap_or_else(|error| panic!("cannot start {line}: {error}"));
        let mut stdin = child.stdin.take().expect("a pipe");
        // A program may exit without reading its input.
        let write = async move { _ = stdin.write_all(input.as_ref()).await };
        let ((), output) = tokio::join!(write, tokio::time::timeout(self.patience, child.wait_with_output()));
        let output = output.unwrap_or_else(|_| panic!("{line} did not end")).expect("read the output");
        Output::new(line, &output)
    }

    /// Runs it to its end, into a pipe whose reader has gone.
    pub fn run_unread(&self, arguments: &str) -> Output {
        let (_, writer) = std::io::pipe().expect("a pipe");
        Output::new(arguments.into(), &self.command(arguments).stdout(writer).output().expect("start it"))
    }

    /// Leaves it running, as for `get --watch`.
    pub fn spawn(&self, arguments: &str) -> Process {
        Process::spawn(&mut self.command(arguments))
    }

    /// The command, for a test that must adjust it.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = self.folder.command(&self.program);
        command.args(split_words(arguments));
        command.envs(self.environment.iter().cloned());
        command
    }
}

/// Splits a line at white space, except between single quotes. The quotes are dropped.
fn split_words(line: &str) -> Vec<String> {
    let mut is_quoted = false;
    let words = line.split(|character: char| {
        if character == '\'' {
            is_quoted = !is_quoted;
        }
        character.is_whitespace() && !is_quoted
    });
    words.filter(|word| !word.is_empty()).map(|word| word.replace('\'', "")).collect()
}

/// How a run ended.
#[derive(Debug)]
pub struct Output {
    line: String,
    /// Its exit code, or `None` if a signal ended it.
    pub code: Option<i32>,
    /// Its standard output, without a last line such as `changeset 3f9a2c1b7d4e8f60`.
    pub stdout: String,
    /// The id in that line, which differs in every run.
    pub changeset: Option<String>,
    /// Its standard error.
    pub stderr: String,
}

impl Output {
    fn new(line: String, output: &std::process::Output) -> Self {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let mut stdout = text(&output.stdout);
        let mut changeset = None;
        if let Some((report, id)) = stdout.trim_end().rsplit_once("\nchangeset ")
            && id.parse::<ChangesetId>().is_ok()
        {
            changeset = Some(id.to_owned());
            stdout = format!("{report}\n");
        }
        Self { line, code: output.status.code(), stdout, changeset, stderr: text(&output.stderr) }
    }

    /// The id of the changeset of a run that must have succeeded and changed something.
    #[track_caller]
    pub fn committed(mut self) -> String {
        let changeset = self.changeset.take();
        let report = self.ok();
        changeset.unwrap_or_else(|| panic!("no changeset after {report}"))
    }

    /// The standard output of a run that must have succeeded.
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.code, Some(0), "{}\n{}{}", self.line, self.stdout, self.stderr);
        self.stdout
    }

    /// Like [`Self::ok`], parsed as JSON.
    #[track_caller]
    pub fn json(self) -> Value {
        let text = self.ok();
        serde_json::from_str(&text).unwrap_or_else(|error| panic!("{error} in {text}"))
    }

    /// The standard error of a run that must have failed.
    #[track_caller]
    pub fn failed(self) -> String {
        assert!(matches!(self.code, Some(1..)), "{} did not fail\n{}{}", self.line, self.stdout, self.stderr);
        self.stderr
    }
}
