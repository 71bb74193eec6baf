//! The systems that are compared: each is one run, or several that differ only in their seeds.

use crate::error::Result;
use crate::job_output::{JobOutput, JobSettings};
use crate::test_set::TestSet;

/// Systems that have translated one test set.
pub struct Systems {
    pub systems: Vec<System>,
    pub test: TestSet,
}

pub struct System {
    pub name: String,
    /// There is at least one.
    pub runs: Vec<Run>,
}

/// One translation of a whole test set.
pub struct Run {
    /// The job's id or the path, as the user gave it.
    pub origin: String,
    pub translations: Vec<String>,
    /// The user's name for the run's system.
    label: Option<String>,
    job: Option<JobSettings>,
}

impl Run {
    /// Refuses translations that are more or fewer than the references of `test`.
    pub fn new(
        origin: &str,
        label: Option<&str>,
        translations: Vec<String>,
        test: &TestSet,
    ) -> Result<Self> {
        let translations = test.line_up(translations, origin)?;
        Ok(Self { origin: origin.into(), translations, label: label.map(Into::into), job: None })
    }

    /// Refuses a job that was evaluated on anything but `test`.
    pub fn of_job(output: JobOutput, label: Option<&str>, test: &TestSet) -> Result<Self> {
        output.require_test_set(test)?;
        let run = Self::new(&output.origin, label, output.translations, test)?;
        Ok(Self { job: Some(output.settings), ..run })
    }

    fn name(&self) -> &str {
        let of_job = self.job.as_ref().map(|job| &job.name);
        self.label.as_ref().or(of_job).unwrap_or(&self.origin)
    }

    fn is_rerun_of(&self, other: &Self) -> bool {
        match (&self.job, &other.job) {
            _ if self.label.is_some() || other.label.is_some() => self.label == other.label,
            (Some(own), Some(its)) => own.differs_only_in_seeds(its),
            _ => false,
        }
    }
}

impl System {
    pub fn origins(&self) -> Vec<String> {
        self.runs.iter().map(|run| run.origin.clone()).collect()
    }
}

impl Systems {
    /// Puts the seeds of a system together, and gives each system a name of its own.
    pub fn new(runs: Vec<Run>, test: TestSet) -> Self {
        let mut groups: Vec<Vec<Run>> = Vec::new();
        for run in runs {
            let is_own = |group: &&mut Vec<Run>| group.iter().all(|other| run.is_rerun_of(other));
            match groups.iter_mut().find(is_own) {
                Some(group) => group.push(run),
                None => groups.push(vec![run]),
            }
        }
        let names: Vec<_> = groups.iter().map(|runs| runs[0].name().to_owned()).collect();
        let systems = groups.into_iter().zip(&names).map(|(runs, name)| {
            let is_shared = names.iter().filter(|&other| other == name).count() > 1;
            let origin = &runs[0].origin;
            let name = if is_shared && name != origin {
                format!("{name} ({origin})")
            } else {
                name.clone()
            };
            System { name, runs }
        });
        Self { systems: systems.collect(), test }
    }
}
