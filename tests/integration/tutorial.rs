//! Runs the commands of docs/tutorial.md and of the README's tour in a shell, and compares their output with the page.
//!
//! Every code block of the page is run. The words after its opening fence say how:
//!
//! - `console`: each `$` line is a command, and must print the lines below it. The command must fail if
//!   those start with `error:`, and succeed otherwise. `…` matches any text within a line, and any
//!   number of lines when it stands alone.
//! - `sh`: each line is a command that must succeed. Its output is not compared.
//! - `sh gateway`: the command that starts the gateway, which stays running.
//! - `console with-kubernetes` and `console without-kubernetes`: for only one of the two readers.

use std::os::unix::fs::symlink;
use std::{env, fs};

use bcs_tests::{Reference, Scratch, Tool, free_port, installed, repository};
use regex::Regex;

/// The address on the page, which the test replaces with a free port.
const DEFAULT_ADDRESS: &str = "127.0.0.1:8443";

/// Printed after each command, followed by its exit code.
const END_OF_STEP: &str = "@@exit ";

/// One command of the page.
struct Step {
    command: String,
    /// `None` where the page does not show what the command prints.
    shown: Option<String>,
}

/// What one reader of the page types.
struct Tutorial {
    gateway_command: String,
    steps: Vec<Step>,
}

impl Tutorial {
    fn parse(page: &str, has_kubernetes: bool) -> Self {
        let mut gateway_command = None;
        let mut steps = Vec::new();
        for block in page.split("```").skip(1).step_by(2) {
            let (label, text) = block.split_once('\n').unwrap();
            match label {
                "sh gateway" => gateway_command = Some(text.trim().to_owned()),
                "sh" => steps.extend(text.lines().map(|line| Step { command: line.into(), shown: None })),
                "console" => steps.extend(console_steps(text)),
                "console with-kubernetes" | "console without-kubernetes" => {
                    if has_kubernetes == (label == "console with-kubernetes") {
                        steps.extend(console_steps(text));
                    }
                }
                _ => panic!("the test does not know how to run a block marked {label:?}"),
            }
        }
        Self { gateway_command: gateway_command.expect("a block that starts the gateway"), steps }
    }

    /// All the steps as one script, so that variables and the working folder carry over between them.
    fn script(&self) -> String {
        let mut script = String::from("exec 2>&1\n");
        for step in &self.steps {
            script.push_str(&step.command);
            script.push_str(&format!("\necho \"{END_OF_STEP}$?\"\n"));
        }
        script
    }
}

fn console_steps(block: &str) -> Vec<Step> {
    let mut steps = Vec::new();
    for line in block.lines() {
        if let Some(command) = line.strip_prefix("$ ") {
            steps.push(Step { command: command.into(), shown: Some(String::new()) });
            continue;
        }
        let step = steps.last_mut().expect("a console block starts with a command");
        if step.command.ends_with('\\') {
            step.command.push('\n');
            step.command.push_str(line);
        } else {
            let shown = step.shown.get_or_insert_default();
            shown.push_str(line);
            shown.push('\n');
        }
    }
    steps
}

/// Hides what differs from one run to the next: times, revisions, generated names and ages.
fn mask(text: &str) -> String {
    let varying = [
        (r"\d{4}-\d\d-\d\dT[\d:]+Z", "TIME"),
        (r"changeset [0-9a-f]{16}", "changeset ID"),
        (r"revision \d+", "revision N"),
        (r"(?m)^((?:grant|token)/\w+)-\w{5}", "${1}-SUFFIX"),
        (r"(?m)   (?:\d+[sm])+$", "   AGE"),
    ];
    let mut text = text.to_owned();
    for (pattern, replacement) in varying {
        text = Regex::new(pattern).unwrap().replace_all(&text, replacement).into_owned();
    }
    text
}

fn matches_page(printed: &str, shown: &str) -> bool {
    let mut pattern = String::from("^");
    for line in mask(shown).lines() {
        if line == "…" {
            pattern.push_str("(?:.*\n)*");
        } else {
            pattern.push_str(&regex::escape(line).replace('…', ".*"));
            pattern.push('\n');
        }
    }
    pattern.push('$');
    Regex::new(&pattern).unwrap().is_match(&mask(printed))
}

/// Follows the page in a new home folder, which has `~/.kube/config` if the reader has a cluster.
async fn follow(page: &str, kubernetes: Option<&Reference>) {
    let address = format!("127.0.0.1:{}", free_port());
    let tutorial = Tutorial::parse(&page.replace(DEFAULT_ADDRESS, &address), kubernetes.is_some());

    // Put the programs on the path under the names that the reader types.
    let bin = Scratch::default();
    symlink(env!("CARGO_BIN_EXE_gateway-under-test"), bin.path().join("bcs-gateway")).unwrap();
    symlink(env!("CARGO_BIN_EXE_client-under-test"), bin.path().join("bcs-client")).unwrap();
    symlink(installed("kubectl"), bin.path().join("kubectl")).unwrap();
    let path = format!("{}:{}", bin.path().display(), env::var("PATH").unwrap());
    let shell = Tool::new("sh".into()).env("PATH", &path).env("BCS_LISTEN", &address);

    // The home folder also stands in for the root of the repository.
    symlink(repository().join("examples"), shell.folder.path().join("examples")).unwrap();
    if let Some(kubernetes) = kubernetes {
        shell.folder.write(".kube/config", kubernetes.api().kubeconfig());
    }

    let gateway = shell.spawn(&format!("-c 'exec {}'", tutorial.gateway_command));
    gateway.prints("is ready").await;
    shell.folder.write("tutorial.sh", tutorial.script());
    let transcript = shell.run("tutorial.sh").await.ok();

    // Cut the transcript into each command's output and exit code, and compare them with the page.
    let mut rest = transcript.as_str();
    for Step { command, shown } in &tutorial.steps {
        let (printed, after) = rest.split_once(END_OF_STEP).unwrap();
        let (code, after) = after.split_once('\n').unwrap();
        rest = after;

        let should_fail = shown.as_ref().is_some_and(|shown| shown.starts_with("error:"));
        assert_eq!(code != "0", should_fail, "$ {command}\nexited with {code}:\n{printed}");
        if let Some(shown) = shown {
            assert!(
                matches_page(printed, shown),
                "$ {command}\nprinted:\n{printed}\nthe page shows:\n{shown}"
            );
        }
    }
}

#[tokio::test]
#[ignore = "needs kube-apiserver, kubectl, curl and jq"]
async fn the_tutorial_works_with_a_kubernetes_cluster() {
    follow(&read("docs/tutorial.md"), Some(&Reference::start(&[]).await)).await;
}

#[tokio::test]
#[ignore = "needs kubectl, curl and jq"]
async fn the_tutorial_works_without_a_kubernetes_cluster() {
    follow(&read("docs/tutorial.md"), None).await;
}

#[tokio::test]
#[ignore = "needs kubectl and jq"]
async fn the_tour_in_the_readme_works() {
    let readme = read("README.md");
    let tour = readme.split("\n## ").find(|section| section.starts_with("Tour\n")).unwrap();
    follow(&format!("```sh gateway\nbcs-gateway\n```\n{tour}"), None).await;
}

fn read(page: &str) -> String {
    fs::read_to_string(repository().join(page)).unwrap()
}

#[test]
fn output_matches_the_page_only_where_it_is_the_same_or_left_out() {
    assert!(matches_page("a\nb\nrevision 7: c d\n", "…\nrevision 12: … d\n"));
    assert!(!matches_page("copies: 3\n", "copies: 7\n"));
    assert!(!matches_page("created\nwarning\n", "created\n"));
    assert!(!matches_page("a\nb\n", "a…\n"));
    assert!(!matches_page("warning\n", ""));
}
