//! Child processes and folders that do not outlive the test process.

use std::ffi::OsStr;
use std::net::{Ipv4Addr, TcpListener};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU16, Ordering};
use std::{env, fs};

use tempfile::{NamedTempFile, TempDir};

use crate::wait::{PATIENCE, eventually, poll};

/// The root of this repository.
pub fn repository() -> PathBuf {
    let package = env::var_os("CARGO_MANIFEST_DIR").expect("run this through cargo");
    Path::new(&package).parent().expect("tests/ is inside the repository").to_owned()
}

/// The value of an environment variable that lengthens or reseeds a test.
pub fn setting<T: std::str::FromStr>(name: &str, default: T) -> T {
    let parse = |text: String| text.parse().unwrap_or_else(|_| panic!("{name}={text} cannot be read"));
    env::var(name).map_or(default, parse)
}

/// A program that `tests/install` provides. A missing one fails the test.
pub fn installed(program: &str) -> PathBuf {
    let variable = |name| env::var_os(name).map(PathBuf::from);
    let cache = || variable("XDG_CACHE_HOME").or_else(|| Some(variable("HOME")?.join(".cache")));
    let tools = variable("BCS_TEST_TOOLS").or_else(|| Some(cache()?.join("bcs-test-tools")));
    let path = tools.unwrap_or_default().join("bin").join(program);
    path.canonicalize().unwrap_or_else(|error| panic!("{}: {error}; run tests/install", path.display()))
}

/// One of this package's own programs.
pub(crate) fn built(program: &str) -> PathBuf {
    env::var_os(format!("CARGO_BIN_EXE_{program}")).expect("run this through cargo test or bench").into()
}

/// A loopback port for a program that cannot pick its own. It lies below the range that the kernel
/// hands out, so no outgoing connection takes it before the program starts.
pub fn free_port() -> u16 {
    static NEXT: LazyLock<AtomicU16> = LazyLock::new(|| fastrand::u16(10_000..29_000).into());
    std::iter::repeat_with(|| NEXT.fetch_add(1, Ordering::Relaxed))
        .find(|port| TcpListener::bind((Ipv4Addr::LOCALHOST, *port)).is_ok())
        .expect("the search does not end")
}

/// A shell that tidies up when this process ends without running destructors, as it does for a static
/// or on a signal. It learns of that when its standard input closes.
#[derive(Debug)]
struct Janitor(Child);

impl Janitor {
    fn hire(script: &str, argument: impl AsRef<OsStr>) -> Self {
        let mut shell = Command::new("sh");
        shell.args(["-c", &format!("read _; {script}"), "janitor"]).arg(argument).process_group(0);
        shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        Self(shell.spawn().expect("start sh"))
    }
}

impl Drop for Janitor {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

/// A temporary folder.
#[derive(Debug)]
pub struct Scratch {
    folder: TempDir,
    _janitor: Janitor,
}

impl Default for Scratch {
    fn default() -> Self {
        let folder = TempDir::with_prefix("bcs-test-").expect("create a temporary folder");
        // The pause lets the processes that write here die first.
        Self { _janitor: Janitor::hire(r#"sleep 1; rm -rf "$1""#, folder.path()), folder }
    }
}

impl Scratch {
    /// Where it is.
    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    /// Writes a file, with the folders that lead to it, and returns its full path.
    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> String {
        let path = self.path().join(name);
        fs::create_dir_all(path.parent().unwrap_or(self.path())).expect("create a folder");
        fs::write(&path, contents).expect("write a file");
        path.display().to_string()
    }

    /// A command that runs here, with this as its home and none of the developer's settings.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(env::var_os("PATH").map(|path| ("PATH", path)));
        command.env("HOME", self.path()).current_dir(self.path()).stdin(Stdio::null());
        command
    }
}

/// A running program, killed when dropped. A failing test prints the end of its log.
#[derive(Debug)]
pub struct Process {
    name: String,
    child: Child,
    log: NamedTempFile,
    last_signal: &'static str,
    /// `None` once the process is reaped, when its id may become another's.
    janitor: Option<Janitor>,
    _folder: Scratch,
}

impl Process {
    /// Starts a program with both its outputs going to [`Self::log`].
    pub fn spawn(command: &mut Command) -> Self {
        Self::spawn_ending_with(command, "KILL")
    }

    pub(crate) fn spawn_ending_with(command: &mut Command, last_signal: &'static str) -> Self {
        let name = command.get_program().display().to_string();
        let folder = Scratch::default();
        let log = NamedTempFile::new_in(folder.path()).expect("create a log");
        let output = || log.as_file().try_clone().expect("share the log");
        let child = command.stdout(output()).stderr(output()).spawn();
        let child = child.unwrap_or_else(|error| panic!("cannot start {name}: {error}"));
        let script = format!(r#"kill -s {last_signal} "$1"; kill -s CONT "$1""#);
        let janitor = Some(Janitor::hire(&script, child.id().to_string()));
        Self { name, child, log, last_signal, janitor, _folder: folder }
    }

    /// Its process id.
    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// All that it has printed.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.log.path()).expect("read the log")).into_owned()
    }

    /// Sends a signal such as `TERM`, `STOP` or `CONT`, unless the process has ended.
    pub fn signal(&self, name: &str) {
        if self.janitor.is_some() {
            signal(name, &self.id().to_string());
        }
    }

    /// `kill -9`, and waits until it is gone.
    pub fn kill(&mut self) {
        self.janitor = None;
        _ = self.child.kill();
        _ = self.child.wait();
    }

    /// How it ended, if it has.
    pub fn status(&mut self) -> Option<ExitStatus> {
        let status = self.child.try_wait().expect("ask for the exit status")?;
        self.janitor = None;
        Some(status)
    }

    /// Waits for it to end by itself.
    pub async fn wait(&mut self) -> ExitStatus {
        eventually(&format!("{} to exit", self.name), async || self.status()).await
    }

    /// Waits until it has printed `text`.
    pub async fn prints(&self, text: &str) {
        // Closely, because a test may want to interrupt what comes next.
        let printed = poll(PATIENCE, 64, async || self.log().contains(text).then_some(())).await;
        printed.unwrap_or_else(|| panic!("gave up waiting for {} to print {text:?}", self.name));
    }

    /// Polls `check`. The error is the log of a process that ended first or never got there.
    pub(crate) async fn ready<T>(&mut self, mut check: impl AsyncFnMut() -> Option<T>) -> Result<T, String> {
        // Closely, because the benchmark times this.
        let outcome = poll(PATIENCE, 16, async || match self.status() {
            Some(_) => Some(None),
            None => check().await.map(Some),
        });
        outcome.await.flatten().ok_or_else(|| self.log())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.signal(self.last_signal);
        self.signal("CONT");
        self.janitor = None;
        _ = self.child.wait();
        if std::thread::panicking() {
            let log = self.log();
            let lines: Vec<&str> = log.lines().collect();
            let end = lines[lines.len().saturating_sub(15)..].join("\n");
            eprintln!("--- the end of the log of {} ---\n{end}", self.name);
        }
    }
}

/// Signals the processes whose ids are listed, separated by spaces. One that has ended is no error.
pub(crate) fn signal(name: &str, ids: &str) {
    let mut kill = Command::new("sh");
    kill.args(["-c", &format!("kill -s {name} {ids}")]).stderr(Stdio::null()).status().expect("start sh");
}
