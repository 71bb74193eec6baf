//! Job files as users write them, and what comes of them.

mod building;
mod errors;
mod finetuning;
mod loading;
mod planning;
mod sources;
mod sweeps;
mod typos;

use std::fs;

use mmt_spec::{DeviceKind, Overrides, Plan, Task};
use tempfile::TempDir;

const JOB: &str = include_str!("job.yaml");

/// A folder of job files.
struct Folder(TempDir);

impl Folder {
    /// It starts with [`JOB`] as `job.yaml`.
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap()).with("job.yaml", JOB)
    }

    fn with(self, name: &str, contents: impl AsRef<[u8]>) -> Self {
        let path = self.0.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
        self
    }

    fn load(&self, name: &str, set: &[&str]) -> Result<Plan, String> {
        let overrides = Overrides { data_dir: None, set: set.iter().map(|&s| s.into()).collect() };
        mmt_spec::load(&self.0.path().join(name), &overrides)
            .map_err(|error| self.shorten(&error.to_string()))
    }

    /// Makes the paths in `text` relative to the folder.
    fn shorten(&self, text: &str) -> String {
        let folder = self.0.path().display().to_string();
        text.replace(&format!("{folder}/"), "").replace(&folder, ".")
    }
}

/// Each task's key, as if a task's output differed whenever its key does.
fn keys(plan: &Plan) -> Vec<String> {
    let execution = Some(plan.job().execution(DeviceKind::Cpu));
    plan.tasks().iter().fold(Vec::new(), |mut keys, task| {
        let digests: Vec<_> = task.parents.iter().map(|parent| &keys[parent.task]).collect();
        keys.push(task.key("job", &digests, execution));
        keys
    })
}

fn place(plan: &Plan, name: &str) -> usize {
    let found = plan.tasks().iter().position(|task| task.name == name);
    found.unwrap_or_else(|| panic!("no task {name} in\n{}", outline(plan)))
}

fn key(plan: &Plan, name: &str) -> String {
    keys(plan).swap_remove(place(plan, name))
}

/// A line for each task, with the names of its parents.
fn outline(plan: &Plan) -> String {
    let line = |task: &Task| {
        let parents = task.parents.iter().map(|parent| plan.tasks()[parent.task].name.as_str());
        format!("{} <- {}", task.name, parents.collect::<Vec<_>>().join(" ")).trim_end().to_owned()
    };
    plan.tasks().iter().map(line).collect::<Vec<_>>().join("\n")
}
