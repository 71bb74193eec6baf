//! Live views on standard error: redrawn in place on a terminal, and plain lines elsewhere.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use indicatif::{MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};
use mmt_proto::{JobStatus, State};

use super::rows::{Row, framed, join, rows};
use super::table;
use crate::terminal::{note, one_line};

const SPIN_INTERVAL: Duration = Duration::from_millis(100);
/// Without a terminal, a running task gets a line at most this often, unless it has news.
const LINE_INTERVAL: Duration = Duration::from_secs(10);

/// Shows a job as its status changes.
pub struct Progress {
    bars: MultiProgress,
    /// Rows are kept by name, since a sweep adds some on its way. A stage may share a group's name.
    shown: HashMap<(bool, String), Shown>,
    reason: String,
}

struct Shown {
    row: Row,
    at: Instant,
    bar: ProgressBar,
}

impl Progress {
    pub fn new() -> Self {
        Self { bars: MultiProgress::new(), shown: HashMap::new(), reason: String::new() }
    }

    pub fn note(&self, text: &str) {
        self.notes()(text);
    }

    /// A function that does what [`Progress::note`] does, while this is in use elsewhere.
    pub fn notes(&self) -> impl Fn(&str) + use<> {
        let bars = self.bars.clone();
        move |text| bars.suspend(|| note(text))
    }

    /// Says why the job waits, unless that is what it said last.
    pub fn explain_wait(&mut self, reason: &str) {
        if !reason.is_empty() && reason != self.reason {
            self.note(&format!("Waiting: {}", one_line(reason)));
            self.reason = reason.into();
        }
    }

    pub fn show(&mut self, job: &JobStatus) {
        let rows = rows(job);
        let name_width = rows.iter().map(|row| row.name.chars().count()).max().unwrap_or(0);
        for row in rows {
            let shown =
                self.shown.entry((row.is_group, row.name.clone())).or_insert_with(|| Shown {
                    row: Row::default(),
                    at: Instant::now(),
                    bar: self.bars.add(ProgressBar::new(1).with_finish(ProgressFinish::Abandon)),
                });
            if self.bars.is_hidden() {
                shown.write_line(row, name_width);
            } else if row != shown.row {
                shown.draw(row, name_width);
            }
        }
    }
}

impl Shown {
    fn write_line(&mut self, row: Row, name_width: usize) {
        if self.row.state == State::Queued && row.state == State::Cancelled {
            return;
        }
        let has_news = row.state != self.row.state || row.news() != self.row.news();
        if has_news || (row.done != self.row.done && self.at.elapsed() >= LINE_INTERVAL) {
            let name = format!("{:name_width$}", row.name);
            let figures =
                [framed("", &row.left, " left"), framed("loss ", &row.loss, ""), row.detail()];
            note(table([[name, format!("{:7}", row.state_word()), row.count(), join(figures)]]));
            (self.row, self.at) = (row, Instant::now());
        }
    }

    fn draw(&mut self, row: Row, name_width: usize) {
        let bar = &self.bar;
        let is_new = self.row.name.is_empty();
        if is_new || row.state != self.row.state {
            bar.set_style(bar_style(row.state));
            bar.set_prefix(format!("{:name_width$}", row.name));
            if row.state == State::Running {
                bar.enable_steady_tick(SPIN_INTERVAL);
            } else {
                bar.disable_steady_tick();
            }
        }
        let length = row.total.max(1);
        bar.set_length(length);
        bar.set_position(if row.state == State::Succeeded { length } else { row.done });
        // A running row has more to say than fits in 80 columns.
        let (word, before_detail) = match row.state {
            State::Running => (framed("", &row.left, " left"), "\n    "),
            _ => (row.state_word().into(), "  "),
        };
        let (loss, detail) =
            (framed("loss ", &row.loss, ""), framed(before_detail, &row.detail(), ""));
        bar.set_message(format!("{:>9}  {word:8}  {loss}{detail}", row.count()));
        self.row = row;
    }
}

fn bar_style(state: State) -> ProgressStyle {
    let (mark, colour) = match state {
        State::Queued => ("·", "dim"),
        State::Running => ("{spinner:.cyan}", "cyan"),
        State::Succeeded => ("✓", "green"),
        State::Failed | State::Cancelled => ("✗", "red"),
    };
    let template = format!("{mark} {{prefix:.bold}} {{bar:12.{colour}/dim}} {{msg}}");
    ProgressStyle::with_template(&template).expect("the template is valid").progress_chars("━╸─")
}

/// A bar for a transfer, which is gone when it is dropped.
pub fn bytes_bar(size_bytes: u64) -> ProgressBar {
    let style = ProgressStyle::with_template("{wide_bar} {bytes}/{total_bytes}, {eta} left");
    ProgressBar::new(size_bytes).with_style(style.expect("the template is valid"))
}

/// A block of text that is replaced as it changes, and gone when dropped.
pub struct Screen {
    bar: ProgressBar,
    written_at: Option<Instant>,
}

impl Screen {
    pub fn new() -> Self {
        let style = ProgressStyle::with_template("{msg}").expect("the template is valid");
        Self { bar: ProgressBar::new_spinner().with_style(style), written_at: None }
    }

    pub fn show(&mut self, text: String) {
        if !self.bar.is_hidden() {
            self.bar.set_message(text);
        } else if self.written_at.is_none_or(|at| at.elapsed() >= LINE_INTERVAL) {
            note(text);
            self.written_at = Some(Instant::now());
        }
    }
}
