//! Finds and reads the files that an evaluation wrote about one corpus.

use anyhow::{Context, Result, ensure};
use mmt_artifacts::Store;
use mmt_spec::Languages;
use tonic::Status;

use super::Dashboard;
use crate::service::{blocking, quote, restore};

const MAX_FILE_MIB: u64 = 64;

/// A corpus that a job has translated.
pub(super) struct TestSet {
    pub corpus: String,
    /// The direction in which it was translated.
    pub languages: Languages,
    artifacts: Store,
    folder: String,
}

impl TestSet {
    /// `stage` is the one whose own `evaluate` is meant, or else empty.
    pub async fn find(
        dashboard: &Dashboard,
        id: &str,
        stage: &str,
        corpus: String,
    ) -> Result<Self, Status> {
        let service = &dashboard.service;
        let id = service.find(id).await?;
        let job = restore(&service.event_loop, id).await?;
        let node = match stage {
            "" => job.plan.evaluation(),
            _ => job.plan.stages().iter().find(|it| it.name == stage).and_then(|it| it.evaluation),
        };
        let output = node.and_then(|node| job.output(node)).filter(|output| {
            let outcome = &output.outcome;
            outcome.scores.contains_key(&corpus) || outcome.unscored.contains_key(&corpus)
        });
        let lacking = || Status::not_found(format!("{id} has not translated {}", quote(&corpus)));
        let folder = output.ok_or_else(lacking)?.folder.clone();
        let languages = job.plan.result().languages.of_corpus(&corpus);
        Ok(Self { corpus, languages, artifacts: service.artifacts.store.clone(), folder })
    }

    /// Runs `work` away from the server's threads, with one test set in memory at a time.
    pub async fn open<T: Send + 'static>(
        self,
        dashboard: &Dashboard,
        work: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T, Status> {
        let turn = dashboard.reading.clone().lock_owned().await;
        let done = blocking(move || {
            let _turn = turn;
            work(&self)
        });
        done.await?.map_err(|error| Status::internal(format!("{error:#}")))
    }

    /// Gives nothing if the evaluation wrote no such file.
    pub fn read_if_there(&self, name: &str) -> Result<Option<String>> {
        let files = self.artifacts.manifest(&self.folder)?.files;
        let Some(entry) = files.into_iter().find(|entry| entry.path == name) else {
            return Ok(None);
        };
        ensure!(
            entry.size_bytes <= MAX_FILE_MIB << 20,
            "{name} has over {MAX_FILE_MIB} MiB; fetch it with `mmtctl download`"
        );
        let mut bytes = Vec::new();
        self.artifacts.copy(&self.folder, &entry, &mut bytes)?;
        Ok(Some(String::from_utf8(bytes)?))
    }

    pub fn read(&self, name: &str) -> Result<String> {
        self.read_if_there(name)?.with_context(|| format!("{} has no {name}", self.folder))
    }
}
