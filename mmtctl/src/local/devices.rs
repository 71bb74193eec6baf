//! Splitting a machine among workers.

use std::fmt;

use mmt_proto::CUDA_BUILD_HINT;
use mmt_spec::{DeviceKind, Plan};

use crate::failure::{Failure, Result};
use crate::view::counted;

pub enum Shares {
    /// One rank each. Ranks go in step, so spare cores would not help those that got them.
    Cpu { workers: usize, threads: usize },
    /// A GPU serves one worker, so there are never more workers than GPUs.
    Cuda { workers: usize, ordinals: Vec<String> },
}

impl Shares {
    pub fn new(workers: usize, gpu_ordinals: Vec<String>, cores: usize) -> Self {
        if gpu_ordinals.is_empty() {
            Self::Cpu { workers, threads: (cores / workers).max(1) }
        } else {
            Self::Cuda { workers: workers.min(gpu_ordinals.len()), ordinals: gpu_ordinals }
        }
    }

    /// Refuses a job that would wait for ever.
    pub fn can_run(&self, plan: &Plan) -> Result {
        let job = plan.job();
        let needed = plan.tasks().iter().map(|task| *task.ranks(&job.resources).start()).max();
        let needed = needed.unwrap_or(1);
        let problem = match self {
            Self::Cpu { .. } if job.required_device() == Some(DeviceKind::Cuda) => {
                format!(
                    "the job needs CUDA, and no GPU is in reach; {CUDA_BUILD_HINT}, \
                     or if you did, run `mmt-worker check`"
                )
            }
            Self::Cpu { workers, .. } if *workers < needed => {
                format!("`resources.min` asks for {needed} devices; give --workers {needed}")
            }
            Self::Cuda { ordinals, .. } if ordinals.len() < needed => {
                format!("`resources.min` asks for {needed} GPUs, of {}", ordinals.len())
            }
            _ => return Ok(()),
        };
        Err(Failure::Input(problem))
    }

    /// Each worker's command-line options.
    pub fn worker_options(&self) -> Vec<Vec<String>> {
        match self {
            Self::Cpu { workers, threads } => {
                vec![vec!["--devices=cpu:1".into(), format!("--threads={threads}")]; *workers]
            }
            Self::Cuda { workers, ordinals } => (0..*workers)
                .map(|worker| {
                    let bound = |worker| worker * ordinals.len() / workers;
                    let own = &ordinals[bound(worker)..bound(worker + 1)];
                    vec![format!("--devices=cuda:{}", own.join(","))]
                })
                .collect(),
        }
    }
}

impl fmt::Display for Shares {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (workers, means) = match self {
            Self::Cpu { workers: 1, threads } => (1, counted(*threads, "CPU thread")),
            Self::Cpu { workers, threads } => (*workers, counted(*threads, "CPU thread") + " each"),
            Self::Cuda { workers, ordinals } => (*workers, counted(ordinals.len(), "GPU")),
        };
        write!(f, "{} with {means}", counted(workers, "local worker"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn split(workers: usize, gpus: usize, cores: usize) -> Vec<String> {
        let shares = Shares::new(workers, (0..gpus).map(|gpu| gpu.to_string()).collect(), cores);
        shares.worker_options().iter().map(|options| options.join(" ")).collect()
    }

    #[test]
    fn every_worker_gets_a_share_and_no_gpu_is_shared() {
        assert_eq!(split(2, 0, 9), ["--devices=cpu:1 --threads=4"; 2]);
        assert_eq!(split(3, 0, 2), ["--devices=cpu:1 --threads=1"; 3]);
        assert_eq!(split(2, 5, 2), ["--devices=cuda:0,1", "--devices=cuda:2,3,4"]);
        assert_eq!(split(2, 1, 2), ["--devices=cuda:0"]);
    }
}
