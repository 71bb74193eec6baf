//! One version of a model, loaded into a worker of its own and tried out.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use mmt_dialogue::{Dialogue, Turn};
use mmt_spec::Languages;
use mmt_translate_protocol::{Load, Loaded, Translate};
use tokio::time::timeout;

use super::files::{Backup, Files, Stamp};
use super::session::Session;
use crate::failure::{Failure, Result};

/// Ample for many gigabytes on a network's disk.
const LOAD_TIMEOUT: Duration = Duration::from_secs(15 * 60);
const FAILED_TRIAL: &str = "it finds no translation for a trial turn";

/// Each request holds on to its version, so an old one lives until its last request is answered.
pub struct Version {
    pub session: Session,
    /// The model's own direction comes first.
    pub directions: Vec<Direction>,
    pub warnings: Vec<String>,
    pub protects: bool,
    pub loaded_at: SystemTime,
    /// What the files were like when they held this version.
    pub stamp: Stamp,
    backup: Option<Arc<Backup>>,
    /// False if it left a trial turn untranslated, as weights that have diverged do.
    passed_trial: bool,
}

#[derive(Clone)]
pub struct Direction {
    pub languages: Languages,
    /// Names the weights that translate it.
    pub version: String,
}

impl Version {
    /// Loads what the files hold now.
    pub async fn load(files: &Arc<Files>, stall_timeout: Duration) -> Result<Self> {
        let (stamp, load) = blocking(files, |files| (files.stamp(), files.load())).await;
        let load = load?;
        let protects = load.protect;
        let (session, Loaded { mut warnings, directions, .. }, passed_trial) =
            start(load.clone(), stall_timeout).await?;
        let (versions, backup, later) =
            blocking(files, |files| (files.versions(), Backup::of(load), files.stamp())).await;
        if later != stamp {
            return Err(Failure::Operation("the model's files changed while it loaded".into()));
        }
        if !passed_trial {
            warnings.push(FAILED_TRIAL.into());
        }
        if let Err(cause) = &backup {
            warnings.push(format!("cannot keep a copy to restart from (see TMPDIR): {cause}"));
        }
        let directions = directions.into_iter().zip(versions?);
        Ok(Self {
            session,
            directions: directions
                .map(|(languages, version)| Direction { languages, version })
                .collect(),
            warnings,
            protects,
            loaded_at: SystemTime::now(),
            stamp,
            backup: backup.ok().map(Arc::new),
            passed_trial,
        })
    }

    /// Loads this version into a new worker, from its copy if the files have changed since.
    pub async fn restart(&self, files: &Arc<Files>, stall_timeout: Duration) -> Result<Self> {
        let has_changed = blocking(files, Files::stamp).await != self.stamp;
        // Should the copy fail too, a newer version is better than none.
        if let Some(backup) = self.backup.as_ref().filter(|_| has_changed)
            && let Ok(restored) = self.restore(backup, stall_timeout).await
        {
            return Ok(restored);
        }
        Self::load(files, stall_timeout).await
    }

    async fn restore(&self, backup: &Arc<Backup>, stall_timeout: Duration) -> Result<Self> {
        let unpacked = blocking(backup, Backup::unpack).await;
        let (load, _folder) = unpacked.map_err(Failure::cannot("unpack the model's copy"))?;
        let (session, Loaded { warnings, .. }, passed_trial) = start(load, stall_timeout).await?;
        Ok(Self {
            session,
            directions: self.directions.clone(),
            warnings,
            protects: self.protects,
            loaded_at: SystemTime::now(),
            stamp: self.stamp.clone(),
            backup: self.backup.clone(),
            passed_trial,
        })
    }

    /// Refuses a version that would fail callers whom `old` serves.
    pub fn replacing(self, old: &Self) -> Result<Self> {
        if old.passed_trial && !self.passed_trial {
            return Err(Failure::Input(FAILED_TRIAL.into()));
        }
        let has = |wanted| self.directions.iter().any(|it| it.languages.is_same_direction(wanted));
        match old.directions.iter().find(|it| !has(&it.languages)) {
            Some(lost) => Err(Failure::Input(format!("it does not translate {}", lost.languages))),
            None => Ok(self),
        }
    }

    pub fn describe(&self) -> String {
        let each =
            self.directions.iter().map(|it| format!("{} (version {})", it.languages, it.version));
        each.collect::<Vec<_>>().join(" and ")
    }
}

/// Gives a worker that has loaded the models, and has translated a turn in each direction. So no
/// caller pays for what is set up on first use. It also says whether each turn got a translation.
async fn start(load: Load, stall_timeout: Duration) -> Result<(Session, Loaded, bool)> {
    let session = Session::start(stall_timeout)?;
    let loaded = timeout(LOAD_TIMEOUT, session.call(load)).await;
    let loaded = loaded.map_err(Failure::cannot("load the model"))??;
    let mut passed_trial = true;
    for Languages { source, .. } in &loaded.directions {
        let turn = Turn { language: source.clone(), text: "Hello.".into(), ..Turn::default() };
        let trial = Translate::newest(Dialogue::chat(String::new(), vec![turn]));
        passed_trial &= session.call(trial).await?.iter().all(|it| it.confidence > 0.0);
    }
    Ok((session, loaded, passed_trial))
}

/// Does work on files on another thread, so that a slow disk holds up no request.
pub async fn blocking<F: Send + Sync + 'static, T: Send + 'static>(
    files: &Arc<F>,
    work: impl FnOnce(&F) -> T + Send + 'static,
) -> T {
    let files = files.clone();
    tokio::task::spawn_blocking(move || work(&files)).await.expect("reading files does not panic")
}
