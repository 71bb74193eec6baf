//! Passing on what a running rank says.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::time::Duration;

use mmt_proto::RankReport;
use mmt_proto::rank_report::Body;
use mmt_train::Timing;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader};
use tokio::sync::mpsc::{self, UnboundedSender};
use tokio::time::Instant;

use super::meter::Meter;
use super::nccl::{self, Transports};
use super::watchdog::{Timeouts, Watchdog};
use crate::protocol::{Cause, FromRank};

/// A longer line is read as several.
const MAX_LINE_BYTES: u64 = 2 << 20;
const MAX_TEXT_CHARS: usize = 4_000;
const MAX_LOG_LINES_PER_SECOND: u32 = 500;
/// How many of its last lines on standard error go into the account of a rank's crash.
const LAST_WORDS: usize = 4;
/// How a Rust program's last line starts when it aborts for want of memory.
const ALLOCATION_FAILURE: &str = "memory allocation of ";

/// Sends reports in one rank's name.
#[derive(Clone)]
pub struct Reporter {
    pub attempt: u64,
    pub rank: u32,
    pub reports: UnboundedSender<RankReport>,
}

impl Reporter {
    pub fn send(&self, body: Body) {
        // This fails only while the daemon is ending.
        self.reports
            .send(RankReport { attempt: self.attempt, rank: self.rank, body: Some(body) })
            .ok();
    }
}

pub enum Line {
    /// From the protocol's pipe.
    Message(String),
    /// From the rank's standard output or standard error.
    Printed(String),
}

/// Reads a pipe to its end, on a task of its own.
pub fn read_lines(
    pipe: impl AsyncRead + Send + Unpin + 'static,
    wrap: fn(String) -> Line,
    lines: mpsc::Sender<Line>,
) {
    tokio::spawn(async move {
        let (mut pipe, mut bytes) = (BufReader::new(pipe), Vec::new());
        while let Ok(1..) = (&mut pipe).take(MAX_LINE_BYTES).read_until(b'\n', &mut bytes).await {
            let line = String::from_utf8_lossy(&bytes).trim_end().to_owned();
            if !line.is_empty() && lines.send(wrap(line)).await.is_err() {
                return;
            }
            bytes.clear();
        }
    });
}

pub struct Relay {
    reporter: Reporter,
    /// Checkpoints to seal, each with its step.
    checkpoints: UnboundedSender<(u64, PathBuf)>,
    meter: Meter,
    watchdog: Watchdog,
    transports: Transports,
    hides_nccl_info: bool,
    /// When the current second of logging began, and how many lines it has had.
    logged: (Instant, u32),
    last_words: VecDeque<String>,
    /// The rank's last message.
    ending: Option<FromRank>,
}

impl Relay {
    pub fn new(
        reporter: Reporter,
        checkpoints: UnboundedSender<(u64, PathBuf)>,
        timeouts: Timeouts,
        hides_nccl_info: bool,
    ) -> Self {
        Self {
            reporter,
            checkpoints,
            meter: Meter::default(),
            watchdog: Watchdog::new(timeouts),
            transports: Transports::default(),
            hides_nccl_info,
            logged: (Instant::now(), 0),
            last_words: VecDeque::new(),
            ending: None,
        }
    }

    pub fn hear(&mut self, line: Line) {
        match line {
            // A library may print before the rank has taken the pipe for itself.
            Line::Message(text) => {
                self.pass_on(serde_json::from_str(&text).unwrap_or(FromRank::Log(text)))
            }
            Line::Printed(text) => {
                if let Some(info) = nccl::info(&text) {
                    self.hear_nccl(info);
                    if self.hides_nccl_info {
                        return;
                    }
                }
                self.log(&text);
                if text.starts_with(ALLOCATION_FAILURE) {
                    let error = mmt_ops::Error::OutOfMemory { device: "the host".into() };
                    let message = format!("{error} ({text})");
                    self.pass_on(FromRank::Failed { message, cause: Cause::Permanent, peer: None });
                }
                self.last_words.push_back(shorten(&text));
                if self.last_words.len() > LAST_WORDS {
                    self.last_words.pop_front();
                }
            }
        }
    }

    fn hear_nccl(&mut self, info: &str) {
        if let Some(all) = self.transports.note(info) {
            self.pass_on(FromRank::Transport(all));
        }
        // Nothing else shows how far NCCL has come with its start.
        if self.watchdog.starting.is_some() {
            self.feed();
        }
    }

    fn feed(&mut self) {
        if self.watchdog.feed() {
            self.reporter.send(Body::StalledSecs(0));
        }
    }

    /// Reports what the last `elapsed` has brought, or failed to bring.
    pub fn tick(&mut self, elapsed: Duration) {
        self.report_progress();
        if self.watchdog.tick(elapsed) {
            let seconds = self.watchdog.idle_secs();
            if let Some(doing) = self.watchdog.starting.clone() {
                self.log(&format!(
                    "warning: stuck for {seconds} s while {doing}; see --start-timeout"
                ));
            }
            self.reporter.send(Body::StalledSecs(seconds));
        }
    }

    fn report_progress(&mut self) {
        if let Some(progress) = self.meter.take() {
            self.reporter.send(Body::Progress(progress));
        }
    }

    pub fn has_ended(&self) -> bool {
        self.ending.is_some()
    }

    /// The rank's last message, if it sent one, and its last lines on standard error.
    pub fn finish(mut self) -> (Option<FromRank>, Vec<String>) {
        self.report_progress();
        // What remains is the worker's own work, such as a slow upload, which is no stall.
        self.feed();
        (self.ending, self.last_words.into())
    }

    fn pass_on(&mut self, message: FromRank) {
        match message {
            FromRank::Contact(contact) => self.reporter.send(Body::Contact(contact)),
            FromRank::Log(text) => self.log(&text),
            FromRank::Transport(names) => self.reporter.send(Body::Transport(shorten(&names))),
            FromRank::Timing(Timing { steps, seconds, waited_seconds }) => {
                let timing = mmt_proto::Timing { steps, seconds, waited_seconds };
                self.reporter.send(Body::Timing(timing));
            }
            FromRank::Pulse => self.feed(),
            FromRank::Starting(doing) => {
                self.feed();
                self.watchdog.starting = Some(doing);
            }
            FromRank::Started => {
                self.feed();
                self.watchdog.starting = None;
            }
            FromRank::Done(_) | FromRank::Stopped | FromRank::Failed { .. } => {
                // An order to stop may cross the end of the task.
                self.ending.get_or_insert(message);
            }
            _ if self.reporter.rank != 0 => {}
            FromRank::Progress { done, total } => self.meter.progress(done, total),
            FromRank::Step(step) => self.meter.step(&step),
            FromRank::Validation(validation) => {
                self.reporter.send(Body::ValidationJson(json(&validation)));
            }
            FromRank::Checkpoint { step, folder } => _ = self.checkpoints.send((step, folder)),
        }
    }

    fn log(&mut self, text: &str) {
        if self.logged.0.elapsed() >= Duration::from_secs(1) {
            self.logged = (Instant::now(), 0);
        }
        self.logged.1 += 1;
        if self.logged.1 <= MAX_LOG_LINES_PER_SECOND {
            self.reporter.send(Body::Log(shorten(text)));
        } else if self.logged.1 == MAX_LOG_LINES_PER_SECOND + 1 {
            self.reporter.send(Body::Log("too many lines in one second; dropping the rest".into()));
        }
    }
}

pub fn shorten(text: &str) -> String {
    match text.char_indices().nth(MAX_TEXT_CHARS) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text.to_owned(),
    }
}

pub fn json(value: &impl serde::Serialize) -> String {
    serde_json::to_string(value).expect("messages hold only what JSON can express")
}

#[cfg(test)]
mod tests;
