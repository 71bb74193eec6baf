//! Notes what ran when, for a timeline of a few steps.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

/// One piece of work.
#[derive(Clone, Debug)]
pub struct Span {
    /// The thread or GPU stream that did it. The spans of a track nest or follow each other.
    pub track: String,
    pub name: String,
    /// What tells it from others of its name, such as the shapes of a kernel's matrices.
    pub detail: String,
    pub start: Instant,
    pub duration: Duration,
}

/// Collects spans from any thread. Its clones share them, and the default one notes nothing.
#[derive(Clone, Debug, Default)]
pub struct Tracer(Option<Arc<Mutex<Vec<Span>>>>);

impl Tracer {
    /// The track of the thread that drives the engine.
    pub const ENGINE: &str = "Steps";

    pub fn recording() -> Self {
        Self(Some(Arc::default()))
    }

    pub fn is_recording(&self) -> bool {
        self.0.is_some()
    }

    /// Runs `work` as a span of the engine's thread.
    pub fn time<T>(&self, name: &str, work: impl FnOnce() -> T) -> T {
        self.time_on(Self::ENGINE, || [name.into(), String::new()], work)
    }

    /// Runs `work` as a span. Only a recording tracer asks `describe` for the name and the detail.
    pub fn time_on<T>(
        &self,
        track: &str,
        describe: impl FnOnce() -> [String; 2],
        work: impl FnOnce() -> T,
    ) -> T {
        let start = self.is_recording().then(Instant::now);
        let result = work();
        if let Some(start) = start {
            let (duration, [name, detail]) = (start.elapsed(), describe());
            self.add(Span { track: track.into(), name, detail, start, duration });
        }
        result
    }

    pub fn add(&self, span: Span) {
        if let Some(mut spans) = self.spans() {
            spans.push(span);
        }
    }

    /// Takes the spans so far, in the order in which they were added.
    pub fn take(&self) -> Vec<Span> {
        self.spans().map(|mut spans| std::mem::take(&mut *spans)).unwrap_or_default()
    }

    fn spans(&self) -> Option<MutexGuard<'_, Vec<Span>>> {
        Some(self.0.as_ref()?.lock().unwrap_or_else(PoisonError::into_inner))
    }
}
