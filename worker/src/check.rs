//! `mmt-worker check`: is this machine fit to train?

mod host;
mod kernels;
mod network;

use std::process::ExitCode;

use serde::Serialize;

#[derive(clap::Args)]
pub struct Args {
    /// Print the results as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Debug, Serialize)]
struct Check {
    name: String,
    status: Status,
    detail: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    remedy: Option<&'static str>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Status {
    Ok,
    /// Harmless here, but not on every cluster.
    Warning,
    Failed,
}

impl Check {
    /// `outcome` describes what was found, good or bad.
    fn new(name: impl Into<String>, outcome: Result<String, String>, remedy: &'static str) -> Self {
        let (status, detail, remedy) = match outcome {
            Ok(detail) => (Status::Ok, detail, None),
            Err(detail) => (Status::Failed, detail, Some(remedy)),
        };
        Self { name: name.into(), status, detail, remedy }
    }

    fn matters(mut self, matters: bool) -> Self {
        if self.status == Status::Failed && !matters {
            self.status = Status::Warning;
        }
        self
    }

    fn print(&self) {
        let status = match self.status {
            Status::Ok => "ok",
            Status::Warning => "warning",
            Status::Failed => "FAILED",
        };
        println!("{status:<8} {:<20} {}", self.name, self.detail);
        if let Some(remedy) = self.remedy {
            println!("{:<29} Remedy: {remedy}.", "");
        }
    }
}

pub fn run(args: Args) -> ExitCode {
    let mut checks = Vec::new();
    let mut report = |check: Check| {
        if !args.json {
            check.print();
        }
        checks.push(check);
    };

    kernels::on_cpu().for_each(&mut report);
    let (gpus, found) = count_gpus();
    report(found);
    (0..gpus).flat_map(kernels::on_gpu).for_each(&mut report);
    if gpus > 0 {
        report(network::all_reduce(gpus));
    }
    report(host::shared_memory().matters(gpus > 1));
    report(host::locked_memory().matters(false));

    if args.json {
        println!("{}", serde_json::json!({ "checks": checks }));
    }
    ExitCode::from(u8::from(checks.iter().any(|check| check.status == Status::Failed)))
}

fn count_gpus() -> (usize, Check) {
    let counted = mmt_ops::gpu_count();
    let outcome = match &counted {
        Ok(0) => Err("none is visible".into()),
        Ok(count) => Ok(format!("{count} visible")),
        Err(mmt_ops::Error::NoCuda) => {
            Ok("not used by this build, which has no `--features cuda`".into())
        }
        Err(error) => Err(error.to_string()),
    };
    let remedy = "see that nvidia-smi lists a GPU, and that CUDA_VISIBLE_DEVICES does not hide it";
    (counted.unwrap_or(0), Check::new("GPUs", outcome, remedy))
}
