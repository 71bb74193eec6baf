//! The folder into which a job is downloaded. It holds one job, whole.
//!
//! A download touches only the files that an earlier download wrote, as the folder's record lists
//! them. If those are another job's, or have been changed since, it needs `--replace`. Any other
//! file that stands in its way is the user's, and is never replaced.

mod record;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Component, Path, PathBuf};

use mmt_spec::{Plan, Report, files};

use crate::failure::{Failure, Result};
use crate::model_card;
use crate::new_files::create_folder;
use record::{Checksums, Identity, Record, file_names, has_weights_of, weights_name};
pub use record::{checksum, read_report};

/// The subfolder in which files wait until all have arrived.
const STAGING: &str = ".mmt-download";
const REMEDY: &str = "choose another folder, or give --replace";

/// No other `mmtctl` writes in the folder while this lives.
pub struct OutputFolder {
    path: PathBuf,
    replaces: bool,
    /// The job that is to come, as far as it is known.
    expected: Identity,
    earlier: Option<Record>,
    _lock: File,
}

/// The files of a download on their way in. They are removed if this is dropped.
pub struct Staging {
    path: PathBuf,
    names: Vec<String>,
}

impl OutputFolder {
    /// `replaces` is the user's leave to remove what another job has left here.
    pub fn open(path: &Path, replaces: bool) -> Result<Self> {
        create_folder(path)?;
        let cannot_lock = || Failure::cannot(format!("lock {}", path.display()));
        let lock = File::open(path).map_err(cannot_lock())?;
        lock.try_lock().or_else(|error| match error {
            // Many cluster file systems have no locks, and results must be able to go there.
            TryLockError::Error(cause) if cause.kind() == std::io::ErrorKind::Unsupported => Ok(()),
            TryLockError::Error(cause) => Err(cannot_lock()(cause)),
            TryLockError::WouldBlock => Err(Failure::Input(format!(
                "another mmtctl is going to write in {}; choose another folder",
                path.display()
            ))),
        })?;
        let earlier = Record::read(path)?;
        Ok(Self {
            path: path.into(),
            replaces,
            expected: Identity::default(),
            earlier,
            _lock: lock,
        })
    }

    /// Opens the folder for a job that has yet to run, and refuses now what would stop its download.
    pub fn reserve(path: &Path, replaces: bool, plan: &Plan) -> Result<Self> {
        let folder = Self { expected: Identity::of_plan(plan), ..Self::open(path, replaces)? };
        let job = plan.result();
        let of_stages = job.active_stages().filter_map(|stage| stage.evaluate.as_ref());
        let evaluations = job.evaluate.iter().chain(of_stages);
        let corpora: Vec<_> = evaluations.flat_map(|it| job.in_each_direction(&it.data)).collect();
        let stages = job.active_stages().map(|stage| stage.name.as_str());
        let mut names = file_names(stages, corpora.iter().map(String::as_str));
        names.insert(model_card::name());
        names.iter().try_for_each(|name| require_inside(path, name))?;
        folder.require_same_job(&folder.expected)?;
        folder.check_files(names, &Checksums::new(), &Checksums::new())?;
        // This shows that the folder can be written.
        folder.stage()?;
        Ok(folder)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Refuses a running job once its report shows that it is not the folder's. A data file may
    /// have changed under the same settings.
    pub fn check_progress(&self, report: &Report) -> Result {
        // Until a sweep ends, its report may be that of a point that will lose.
        if !report.sweep.is_empty() {
            return Ok(());
        }
        self.require_same_job(&self.expected.with_report(report))
    }

    /// Starts a download, and removes what one that was killed has left.
    pub fn stage(&self) -> Result<Staging> {
        let path = self.path.join(STAGING);
        let cleared =
            if path.symlink_metadata().is_ok() { fs::remove_dir_all(&path) } else { Ok(()) };
        cleared.and_then(|()| fs::create_dir(&path)).map_err(self.cannot_write())?;
        Ok(Staging { path, names: Vec::new() })
    }

    /// Checks the files that have arrived, puts them in the place of the folder's earlier ones, and
    /// gives their names.
    pub fn commit(self, staging: Staging) -> Result<Vec<String>> {
        let mut incoming = Checksums::new();
        for name in &staging.names {
            require_inside(&self.path, name)?;
            let path = staging.path_of(name);
            File::open(&path).and_then(|file| file.sync_all()).map_err(self.cannot_write())?;
            incoming.extend(checksum(&path)?.map(|sum| (name.clone(), sum)));
        }
        let report = read_report(&staging.path_of(files::REPORT))
            .map_err(Failure::cannot("read the job's report"))?;
        if incoming.contains_key(&weights_name()) && !has_weights_of(&report, &incoming) {
            return Err(Failure::Operation(format!(
                "the weights of {} arrived damaged, so nothing was saved; download it again",
                report.job
            )));
        }

        let mut job = self.expected.with_report(&report);
        job.settings.extend(incoming.get(files::JOB).cloned());
        self.require_same_job(&job)?;
        let same = self.earlier.as_ref().filter(|earlier| earlier.job.difference(&job).is_none());
        job.settings.extend(same.iter().flat_map(|earlier| earlier.job.settings.clone()));
        let mut files = match same {
            Some(earlier) => self.model_to_keep(earlier, &report, &incoming)?,
            None => Checksums::new(),
        };
        let mut names = file_names([], []);
        names.extend(incoming.keys().cloned());
        let outdated = self.check_files(names, &incoming, &files)?;

        files.extend(incoming);
        self.swap(&outdated, &Record { job, files }, &staging).map_err(self.cannot_write())?;
        Ok(staging.names.clone())
    }

    fn require_same_job(&self, job: &Identity) -> Result {
        let Some(earlier) = self.earlier.as_ref().filter(|_| !self.replaces) else { return Ok(()) };
        let has_files = earlier.files.keys().any(|name| self.path.join(name).exists());
        match earlier.job.difference(job).filter(|_| has_files) {
            None => Ok(()),
            Some(what) => Err(Failure::Input(format!(
                "{} holds {} ({}), a job with other {what}; {REMEDY}",
                self.path.display(),
                earlier.job.id,
                earlier.job.name
            ))),
        }
    }

    /// A download without a model leaves the job's model and metrics, if they go with its report.
    fn model_to_keep(
        &self,
        earlier: &Record,
        report: &Report,
        incoming: &Checksums,
    ) -> Result<Checksums> {
        let weights = weights_name();
        if incoming.contains_key(&weights) || !self.path.join(weights).exists() {
            Ok(Checksums::new())
        } else if has_weights_of(report, &earlier.files) {
            let is_result = |name: &str| {
                (files::EVALUATION_DIRS.iter().chain(&[files::JOB, files::REPORT]))
                    .any(|top| Path::new(name).starts_with(top))
            };
            Ok(earlier.files.clone().into_iter().filter(|(name, _)| !is_result(name)).collect())
        } else if self.replaces {
            Ok(Checksums::new())
        } else {
            Err(Failure::Input(format!(
                "{} holds a model that these results are not from; {REMEDY}",
                self.path.display()
            )))
        }
    }

    /// Looks at each of `names`, and at each file of the earlier download that is not `kept`.
    /// Gives those that have to go, and refuses one that may not.
    fn check_files(
        &self,
        mut names: BTreeSet<String>,
        incoming: &Checksums,
        kept: &Checksums,
    ) -> Result<Vec<String>> {
        let recorded = self.earlier.as_ref().map(|earlier| &earlier.files);
        names.extend(recorded.into_iter().flat_map(Checksums::keys).cloned());
        let mut outdated = Vec::new();
        for name in names.into_iter().filter(|name| !kept.contains_key(name)) {
            let path = self.path.join(&name);
            if path.symlink_metadata().is_err() {
                continue;
            }
            require_inside(&self.path, &name)?;
            let problem = match (checksum(&path)?, recorded.and_then(|files| files.get(&name))) {
                (Some(found), _) if incoming.get(&name) == Some(&found) => continue,
                (Some(found), Some(written)) if found == *written || self.replaces => {
                    outdated.push(name);
                    continue;
                }
                (Some(_), Some(_)) => format!("has changed since it was downloaded; {REMEDY}"),
                _ => "is in the way, and no download wrote it; move it, or choose another folder"
                    .into(),
            };
            return Err(Failure::Input(format!("{} {problem}", path.display())));
        }
        Ok(outdated)
    }

    /// Wherever this is cut short, the files that remain are those of one job, the record lists
    /// them, and the same download can finish the work. `job.yaml`, by which `compare` knows an
    /// output folder, is there only while the folder is whole.
    fn swap(&self, outdated: &[String], record: &Record, staging: &Staging) -> io::Result<()> {
        // All that needs room on the disk is written before anything is removed.
        let draft = staging.path.join(record::FILE);
        fs::write(&draft, record.to_json())?;
        File::open(&draft)?.sync_all()?;
        for name in &staging.names {
            fs::create_dir_all(self.path.join(name).parent().unwrap_or(&self.path))?;
        }

        let job_file = self.path.join(files::JOB);
        if job_file.exists() {
            fs::remove_file(&job_file)?;
        }
        for name in outdated.iter().filter(|&name| name != files::JOB) {
            fs::remove_file(self.path.join(name))?;
        }
        fs::rename(draft, self.path.join(record::FILE))?;
        for name in staging.names.iter().filter(|&name| name != files::JOB) {
            fs::rename(staging.path_of(name), self.path.join(name))?;
        }
        fs::rename(staging.path_of(files::JOB), job_file)?;
        for folder in outdated.iter().flat_map(|name| subfolders(name)) {
            // This fails, as it should, while the folder holds anything.
            fs::remove_dir(self.path.join(folder)).ok();
        }
        Ok(())
    }

    pub fn cannot_write(&self) -> impl FnOnce(io::Error) -> Failure {
        Failure::cannot(format!("write in {}", self.path.display()))
    }
}

impl Staging {
    /// Adds a file to the download unless it is there already, and says where to write it.
    pub fn add(&mut self, name: &str) -> PathBuf {
        if !self.has(name) {
            self.names.push(name.into());
        }
        self.path_of(name)
    }

    pub fn has(&self, name: &str) -> bool {
        self.names.iter().any(|known| known == name)
    }

    /// Files wait under numbers, since their names have yet to be checked.
    pub fn path_of(&self, name: &str) -> PathBuf {
        let number = self.names.iter().take_while(|&known| known != name).count();
        self.path.join(number.to_string())
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        // The next download removes whatever this cannot.
        fs::remove_dir_all(&self.path).ok();
    }
}

/// The folders that lead to the file `name`, the innermost first.
fn subfolders(name: &str) -> impl Iterator<Item = &Path> {
    Path::new(name).ancestors().skip(1).filter(|part| !part.as_os_str().is_empty())
}

/// Refuses a name that would lead out of `folder`, by its parts or through a link.
fn require_inside(folder: &Path, name: &str) -> Result {
    let mut parts = Path::new(name).components();
    if name.is_empty() || !parts.all(|part| matches!(part, Component::Normal(_))) {
        let message = format!("the job's file {name:?} would be outside {}", folder.display());
        return Err(Failure::Operation(message));
    }
    for path in subfolders(name).map(|part| folder.join(part)) {
        let problem = match path.symlink_metadata() {
            Ok(found) if found.is_symlink() => {
                "is a link, and a download writes only under its own folder; remove the link"
            }
            Ok(found) if !found.is_dir() => "is a file, where a download needs a folder; move it",
            _ => continue,
        };
        return Err(Failure::Input(format!("{} {problem}", path.display())));
    }
    Ok(())
}
