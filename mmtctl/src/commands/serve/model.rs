//! Keeps one model in service: a new version takes over once it works, and a failed one is
//! restarted.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::sleep;

use super::files::Files;
use super::log::Log;
use super::metrics::{Event, Metrics};
use super::version::{Version, blocking};
use crate::failure::{Failure, Result};

/// Files count as a new version once two looks, this far apart, find them alike.
const LOOK_INTERVAL: Duration = Duration::from_secs(1);
const MAX_RESTART_PAUSE: Duration = Duration::from_secs(30);

pub struct Model {
    pub name: String,
    files: Arc<Files>,
    stall_timeout: Duration,
    version: watch::Sender<Arc<Version>>,
    /// Why the newest files are not being served.
    problem: watch::Sender<Option<String>>,
    notes: Log,
    metrics: Arc<Metrics>,
}

impl Model {
    pub async fn load(
        name: String,
        files: Files,
        stall_timeout: Duration,
        notes: Log,
        metrics: Arc<Metrics>,
    ) -> Result<Self> {
        let files = Arc::new(files);
        let version = watch::Sender::new(Arc::new(Version::load(&files, stall_timeout).await?));
        let problem = watch::Sender::new(None);
        metrics.add_model(&name);
        let model = Self { name, files, stall_timeout, version, problem, notes, metrics };
        model.announce();
        Ok(model)
    }

    pub fn version(&self) -> Arc<Version> {
        self.version.borrow().clone()
    }

    pub fn is_well(&self) -> bool {
        self.version.borrow().session.is_well()
    }

    pub fn problem(&self) -> Option<String> {
        self.problem.borrow().clone()
    }

    /// Runs for as long as the server does. A change of `reloads` has it load the files at once.
    pub async fn supervise(self: Arc<Self>, mut reloads: watch::Receiver<()>) {
        let mut tried = self.version().stamp.clone();
        let mut seen = tried.clone();
        loop {
            let serving = self.version();
            let update = async {
                let is_asked = tokio::select! {
                    Ok(()) = reloads.changed() => true,
                    () = sleep(LOOK_INTERVAL) => false,
                };
                let stamp = blocking(&self.files, Files::stamp).await;
                let has_settled = std::mem::replace(&mut seen, stamp.clone()) == stamp;
                if is_asked || (has_settled && stamp != tried) {
                    self.update(&serving).await;
                    tried = stamp;
                }
            };
            tokio::select! {
                cause = serving.session.ended() => self.restart(&serving, &cause).await,
                () = update => {}
            }
        }
    }

    async fn update(&self, old: &Version) {
        let loaded = Version::load(&self.files, self.stall_timeout).await;
        match loaded.and_then(|new| new.replacing(old)) {
            Ok(new) => {
                self.metrics.count_event(&self.name, Event::Updated);
                self.problem.send_replace(None);
                self.install(new);
            }
            Err(failure) => {
                self.metrics.count_event(&self.name, Event::UpdateRefused);
                let problem = self.warn("keeps its version, as the new one is broken", &failure);
                self.problem.send_replace(Some(problem));
            }
        }
    }

    async fn restart(&self, old: &Version, cause: &str) {
        self.metrics.count_event(&self.name, Event::Failed);
        self.notes.write(format!("warning: {} failed, and is restarting: {cause}", self.name));
        let mut pause = LOOK_INTERVAL;
        loop {
            let loaded = old.restart(&self.files, self.stall_timeout).await;
            match loaded.and_then(|new| new.replacing(old)) {
                Ok(new) => {
                    if new.stamp != old.stamp {
                        self.problem.send_replace(None);
                    }
                    return self.install(new);
                }
                Err(failure) => drop(self.warn("cannot restart yet", &failure)),
            }
            sleep(pause).await;
            pause = MAX_RESTART_PAUSE.min(2 * pause);
        }
    }

    fn install(&self, version: Version) {
        self.version.send_replace(Arc::new(version));
        self.announce();
    }

    fn announce(&self) {
        let (name, version) = (&self.name, self.version());
        version.warnings.iter().for_each(|it| self.notes.write(format!("warning: {name}: {it}")));
        self.notes.write(format!("{name} serves {}.", version.describe()));
    }

    /// Gives the failure's message.
    fn warn(&self, what: &str, failure: &Failure) -> String {
        let problem = failure.message().unwrap_or_default();
        self.notes.write(format!("warning: {} {what}: {problem}", self.name));
        problem.into()
    }
}
