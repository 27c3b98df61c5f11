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
    let path = tools_folder().join("bin").join(program);
    path.canonicalize().unwrap_or_else(|error| panic!("{}: {error}; run tests/install", path.display()))
}

/// Where `tests/install` puts its programs.
fn tools_folder() -> PathBuf {
    if let Some(folder) = env::var_os("BCS_TEST_TOOLS") {
        return folder.into();
    }
    let cache = match env::var_os("XDG_CACHE_HOME") {
        Some(cache) => PathBuf::from(cache),
        None => PathBuf::from(env::var_os("HOME").expect("HOME is set")).join(".cache"),
    };
    cache.join("bcs-test-tools")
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

/// A shell script that runs if this process ends without dropping the hook, as happens to a static or on a signal.
/// The shell waits for its standard input to close. Dropping the hook cancels it.
#[derive(Debug)]
struct ExitHook(Child);

impl ExitHook {
    fn new(script: &str, argument: impl AsRef<OsStr>) -> Self {
        let mut shell = Command::new("sh");
        shell.args(["-c", &format!("read _; {script}"), "exit-hook"]).arg(argument).process_group(0);
        shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        Self(shell.spawn().expect("start sh"))
    }
}

impl Drop for ExitHook {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

/// A temporary folder.
#[derive(Debug)]
pub struct Scratch {
    folder: TempDir,
    _exit_hook: ExitHook,
}

impl Default for Scratch {
    fn default() -> Self {
        let folder = TempDir::with_prefix("bcs-test-").expect("create a temporary folder");
        // The pause lets the processes that write here die first.
        Self { _exit_hook: ExitHook::new(r#"sleep 1; rm -rf "$1""#, folder.path()), folder }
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
        command.env_clear();
        if let Some(path) = env::var_os("PATH") {
            command.env("PATH", path);
        }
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
    /// The signal that ends it when this is dropped.
    last_signal: &'static str,
    /// This is `None` once the process is reaped. It must get no signal then, because its id may be reused.
    exit_hook: Option<ExitHook>,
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
        let exit_hook = Some(ExitHook::new(&script, child.id().to_string()));
        Self { name, child, log, last_signal, exit_hook, _folder: folder }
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
        if self.exit_hook.is_some() {
            signal(name, &self.id().to_string());
        }
    }

    /// Kills it with SIGKILL, and waits until it is gone.
    pub fn kill(&mut self) {
        self.exit_hook = None;
        _ = self.child.kill();
        _ = self.child.wait();
    }

    /// How it ended, if it has.
    pub fn status(&mut self) -> Option<ExitStatus> {
        let status = self.child.try_wait().expect("ask for the exit status")?;
        self.exit_hook = None;
        Some(status)
    }

    /// Waits for it to end by itself.
    pub async fn wait(&mut self) -> ExitStatus {
        eventually(&format!("{} to exit", self.name), async || self.status()).await
    }

    /// Waits until it has printed `text`.
    pub async fn prints(&self, text: &str) {
        // Poll often, because a test may want to interrupt what comes next.
        let printed = poll(PATIENCE, 64, async || self.log().contains(text).then_some(())).await;
        printed.unwrap_or_else(|| panic!("gave up waiting for {} to print {text:?}", self.name));
    }

    /// Like [`Self::prints`], for a start. It fails at once if the process ends first.
    pub(crate) async fn until_it_prints(&mut self, text: &str) {
        let log = self.log.path().to_owned();
        let printed = async || fs::read_to_string(&log).ok()?.contains(text).then_some(());
        if let Err(log) = self.ready(printed).await {
            panic!("{} did not start:\n{log}", self.name);
        }
    }

    /// Polls `check` until it finds something. If the process ends first or time runs out, the error is its log.
    pub(crate) async fn ready<T>(&mut self, mut check: impl AsyncFnMut() -> Option<T>) -> Result<T, String> {
        // Poll often, because the benchmark times this.
        let outcome = poll(PATIENCE, 16, async || {
            if self.status().is_some() {
                return Some(Err(self.log()));
            }
            check().await.map(Ok)
        });
        outcome.await.unwrap_or_else(|| Err(self.log()))
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.signal(self.last_signal);
        self.signal("CONT");
        self.exit_hook = None;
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
