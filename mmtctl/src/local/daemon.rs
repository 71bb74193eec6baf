//! The programs installed beside `mmtctl`, and running one in the background.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::{POLL_PAUSE, StateFolder};
use crate::failure::{Failure, Result};

const STOP_TIMEOUT: Duration = Duration::from_secs(10);

pub fn sibling(program: &str) -> Result<Command> {
    let own_path = std::env::current_exe().map_err(Failure::cannot("find mmtctl's own folder"))?;
    let path = own_path.with_file_name(program);
    if !path.is_file() {
        let remedy = "build or install the three programs together";
        return Err(Failure::Operation(format!("{} is missing; {remedy}", path.display())));
    }
    Ok(Command::new(path))
}

/// It exits when its standard input closes, so it cannot outlive `mmtctl`, however that ends.
pub struct Daemon {
    pub name: String,
    child: Child,
    log: PathBuf,
}

impl Daemon {
    pub fn start(mut command: Command, name: &str, state: &StateFolder) -> Result<Self> {
        let log = state.logs().join(format!("{name}.log"));
        let log_file =
            File::create(&log).map_err(Failure::cannot(format!("write {}", log.display())))?;
        let child = command
            .arg("--exit-with-stdin")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(log_file)
            // Ctrl-C then reaches only `mmtctl`, which stops the daemons in order.
            .process_group(0)
            .spawn()
            .map_err(Failure::cannot(format!("start {name}")))?;
        Ok(Self { name: name.into(), child, log })
    }

    /// Waits for the line by which it says that it is ready.
    pub fn first_line(&mut self) -> Result {
        let output = self.child.stdout.as_mut().expect("standard output is piped");
        match BufReader::new(output).lines().next() {
            Some(Ok(_)) => Ok(()),
            _ => Err(self.last_words()),
        }
    }

    /// Fails if it has exited.
    pub fn check(&mut self) -> Result {
        if self.is_running() { Ok(()) } else { Err(self.last_words()) }
    }

    pub fn terminate(&mut self) {
        // Once it has been waited for, its id may be another's.
        if self.is_running() {
            kill(Pid::from_raw(self.child.id().cast_signed()), Signal::SIGTERM).ok();
        }
    }

    pub fn kill(&mut self) {
        // Both fail only if it is gone already.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }

    pub fn is_running(&mut self) -> bool {
        matches!(self.child.try_wait(), Ok(None))
    }

    fn last_words(&self) -> Failure {
        let log = fs::read_to_string(&self.log).unwrap_or_default();
        let last_line = log.lines().last().unwrap_or("(nothing)");
        let (name, path) = (&self.name, self.log.display());
        Failure::Operation(format!("{name} has stopped. The last line of {path}:\n{last_line}"))
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        drop(self.child.stdin.take());
        let asked_at = Instant::now();
        while self.is_running() && asked_at.elapsed() < STOP_TIMEOUT {
            std::thread::sleep(POLL_PAUSE);
        }
        self.kill();
    }
}
