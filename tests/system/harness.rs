//! A user's folder, and the programs run in it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::Value;
use tempfile::TempDir;

use crate::network::Host;

/// Only a test that is broken waits this long.
const PATIENCE: Duration = Duration::from_secs(300);

/// Makes `tiny.yaml` last long enough to be disturbed, and overfit, so that its best validation is
/// not its last.
pub const LONG: &str = "--set stages.finetune.steps=160 --set stages.finetune.validate.every=20 \
    --set data.chat.0.dialogues=5 --set optimizer.learning_rate=0.02";

/// A working folder, which starts with `tiny.yaml`.
pub struct Workdir {
    folder: TempDir,
    pub environment: Vec<(&'static str, String)>,
    /// Where `mmtctl` and a cluster's daemons run, if not on this machine's loopback.
    pub host: Option<Host>,
}

impl Workdir {
    pub fn new() -> Self {
        let workdir =
            Self { folder: tempfile::tempdir().unwrap(), environment: Vec::new(), host: None };
        workdir.write("tiny.yaml", include_str!("tiny.yaml"));
        workdir
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.path(name), contents).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    /// `arguments` are split at spaces.
    pub fn command(&self, program: &str, arguments: &str) -> Command {
        let mut command = Command::new(program);
        command.args(arguments.split_whitespace()).current_dir(&self.folder).stdin(Stdio::null());
        for (name, _) in std::env::vars_os() {
            if ["MMT_", "AWS_"].iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
                command.env_remove(name);
            }
        }
        // Workers read no files without a root.
        command.env("MMT_DATA_ROOT", "/");
        command.envs(self.environment.clone());
        command
    }

    pub fn on_host(&self, command: Command) -> Command {
        match &self.host {
            Some(host) => host.wrap(&command),
            None => command,
        }
    }

    pub fn mmtctl(&self, arguments: &str) -> Command {
        self.on_host(self.command(env!("CARGO_BIN_EXE_mmtctl"), arguments))
    }

    /// Runs `mmtctl`, which must succeed, and gives its standard output.
    pub fn ok(&self, arguments: &str) -> String {
        ended(self.mmtctl(arguments).output().unwrap(), 0).0
    }

    pub fn json(&self, arguments: &str) -> Value {
        serde_json::from_str(&self.ok(&format!("{arguments} --json"))).unwrap()
    }

    /// Runs `mmtctl`, which must exit with `code`, and gives its standard error.
    pub fn fails(&self, code: i32, arguments: &str) -> String {
        ended(self.mmtctl(arguments).output().unwrap(), code).1
    }

    /// Waits until `job`'s last stage has a checkpoint.
    pub fn wait_for_checkpoint(&self, job: &str) {
        until("a checkpoint", || {
            let state = self.json(&format!("status {job}"))["state"].clone();
            let log = self.ok(&format!("logs {job}"));
            assert!(state == "queued" || state == "running", "{log}");
            log.contains("[finetune] checkpoint at step").then_some(())
        });
    }

    /// The living processes that were started in this folder, and their parents.
    pub fn processes(&self) -> Vec<(u32, u32)> {
        let folder = self.folder.path().canonicalize().unwrap();
        let describe = |proc: &Path| {
            fs::read_link(proc.join("cwd")).ok().filter(|cwd| *cwd == folder)?;
            let status = fs::read_to_string(proc.join("status")).ok()?;
            let field =
                |name| status.lines().find_map(|line| line.strip_prefix(name)?.trim().parse().ok());
            field("Pid:").zip(field("PPid:"))
        };
        fs::read_dir("/proc").unwrap().filter_map(|entry| describe(&entry.ok()?.path())).collect()
    }
}

/// Standard output and standard error.
pub fn ended(output: Output, code: i32) -> (String, String) {
    let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert_eq!(output.status.code(), Some(code), "{out}\n{err}");
    assert!(!out.contains('\u{1b}') && !err.contains('\u{1b}'), "escape codes in {out:?} {err:?}");
    (out, err)
}

/// A process that ends with its test.
pub struct Process(pub Child);

impl Process {
    /// Unlike [`Child::wait`], this leaves its input open, whose end would stop a daemon.
    pub fn exit_code(&mut self) -> Option<i32> {
        until("a process's end", || self.0.try_wait().unwrap()).code()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

pub fn signal(pid: u32, signal: Signal) {
    kill(Pid::from_raw(pid.try_into().unwrap()), signal).unwrap();
}

pub fn until<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(found) = probe() {
            return found;
        }
        assert!(start.elapsed() < PATIENCE, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// One field of each of a report's stages.
pub fn of_stages(report: &Value, field: &str) -> Vec<Value> {
    let stages = report["stages"].as_array().unwrap().iter();
    stages
        .map(|stage| stage[field].clone())
        .inspect(|value| assert!(!value.is_null(), "{report}"))
        .collect()
}

pub fn hashes(report: &Value) -> Vec<Value> {
    of_stages(report, "weights_sha256")
}

#[track_caller]
pub fn assert_has(text: &str, wanted: &str) {
    assert!(text.contains(wanted), "{wanted:?} is not in:\n{text}");
}
