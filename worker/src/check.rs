//! `mmt-worker check`: is this machine fit to train? The probes of `mmtctl doctor` share its checks.

mod host;
mod kernels;
mod network;
mod probe;
mod storage;

use std::process::ExitCode;

use mmt_spec::Check;

pub use self::probe::probe;

#[derive(clap::Args)]
pub struct Args {
    /// Print the results as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> ExitCode {
    let mut checks = Vec::new();
    let mut report = |check: Check| {
        if !args.json {
            print(&check);
        }
        checks.push(check);
    };

    kernels::on_cpu().for_each(&mut report);
    let (gpus, found) = count_gpus();
    report(found);
    (0..gpus).flat_map(kernels::on_gpu).for_each(&mut report);
    if gpus > 0 {
        report(network::version());
        report(network::all_reduce(gpus));
        host::rdma().into_iter().for_each(&mut report);
    }
    report(host::shared_memory().matters(gpus > 1));
    report(host::locked_memory().matters(false));

    if args.json {
        println!("{}", serde_json::json!({ "checks": checks }));
    }
    ExitCode::from(u8::from(checks.iter().any(Check::has_failed)))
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

fn print(Check { name, status, detail, remedy }: &Check) {
    println!("{status:<8} {name:<20} {detail}");
    if let Some(remedy) = remedy {
        println!("{:<29} Remedy: {remedy}.", "");
    }
}
