//! Times one stage's steps in this process, and prints the result as one line of JSON.

use std::num::NonZeroU64;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, bail, ensure};
use mmt_spec::{DeviceKind, Kernels, Overrides, Precision, TaskKind};
use mmt_train::{Bench, Measurement, TreeCollective};
use nix::sys::resource::{UsageWho, getrusage};
use serde::de::{DeserializeOwned, IntoDeserializer, value};

/// Time a stage's steps on one device, from fresh weights or those of `init`
#[derive(clap::Args)]
pub struct Args {
    /// The job file
    job: PathBuf,
    #[arg(long)]
    stage: String,
    /// Where relative data paths start
    #[arg(long)]
    data_dir: Option<PathBuf>,
    /// Change a key of the job file
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
    /// cpu or cuda
    #[arg(long, value_parser = keyword::<DeviceKind>)]
    device: DeviceKind,
    /// f32 or bf16 [default: the job's]
    #[arg(long, value_parser = keyword::<Precision>)]
    precision: Option<Precision>,
    /// fused or candle [default: the job's]
    #[arg(long, value_parser = keyword::<Kernels>)]
    kernels: Option<Kernels>,
    /// Launch each kernel by itself, with no CUDA graph
    #[arg(long)]
    no_graphs: bool,
    /// [default: one for each core]
    #[arg(long)]
    threads: Option<usize>,
    /// Steps before the timed ones
    #[arg(long)]
    warmup: u64,
    /// Steps to time
    #[arg(long)]
    steps: NonZeroU64,
    /// Also run the stage's validations, which are not timed
    #[arg(long)]
    validate: bool,
    /// Keep the prepared data here, for later calls
    #[arg(long, value_name = "DIR")]
    work: Option<PathBuf>,
    /// Write the model and the timed steps' samples here, for bench/baselines/torch_step.py
    #[arg(long, value_name = "DIR")]
    dump: Option<PathBuf>,
    /// Write a trace of the timed steps here, for Perfetto
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
}

/// Reads a word as a job file would.
fn keyword<T: DeserializeOwned>(word: &str) -> Result<T, value::Error> {
    T::deserialize(word.into_deserializer())
}

pub fn run(args: Args) -> ExitCode {
    match measure(&args) {
        Ok(measurement) => {
            println!("{}", serde_json::to_string(&measurement).expect("it is plain data"));
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn measure(args: &Args) -> anyhow::Result<Measurement> {
    let overrides = Overrides { data_dir: args.data_dir.clone(), set: args.set.clone() };
    let plan = mmt_spec::load(&args.job, &overrides)?;
    let task = plan.tasks().iter().find(|task| task.name == args.stage);
    let Some((task, TaskKind::Train(stage))) = task.map(|task| (task, &task.kind)) else {
        let names: Vec<_> = plan.stages().iter().map(|stage| stage.name.as_str()).collect();
        bail!("the job has no stage {:?}; it has {}", args.stage, names.join(", "));
    };
    ensure!(!args.validate || stage.validate.is_some(), "stage {} has no `validate`", stage.stage);

    let mut execution = plan.job().execution(args.device);
    execution.precision = args.precision.unwrap_or(execution.precision);
    execution.kernels = args.kernels.unwrap_or(execution.kernels);
    let open = match args.device {
        DeviceKind::Cpu => mmt_train::on_cpu(
            execution.kernels,
            execution.precision,
            TreeCollective::alone(stage.leaves(1)),
        ),
        DeviceKind::Cuda => {
            mmt_train::on_gpu(execution, 0, plan.job().graphs && !args.no_graphs, None)
        }
    };

    let scratch = tempfile::tempdir().context("cannot make a temporary folder")?;
    let work = args.work.as_deref().unwrap_or(scratch.path());
    let bench = Bench {
        warmup: args.warmup,
        steps: args.steps.get(),
        validate: args.validate,
        dump: args.dump.as_deref(),
        trace: args.trace.as_deref(),
    };
    let mut measurement = mmt_train::with_threads(args.threads.unwrap_or(0), || {
        bench.run(stage, &mmt_tasks::prepare(&plan, task, work)?, open)
    })?;
    if args.device == DeviceKind::Cpu {
        let peak_kib = getrusage(UsageWho::RUSAGE_SELF)?.max_rss();
        measurement.peak_bytes = Some(1024 * peak_kib as usize);
    }
    Ok(measurement)
}
