//! The tensor half of `mmtctl translate`: `jsonl` dialogues in, one JSON string a turn out.

use std::io::{self, Write};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;

use mmt_spec::{DeviceKind, Execution, Format, Kernels, Precision, Source};
use mmt_train::{Error, OpenEngine, Result, Translator, TreeCollective};

const INPUT: &str = "standard input";
/// Turns that are translated before any is written.
const BATCH_TURNS: usize = 1024;

/// Translate the dialogues on standard input
#[derive(clap::Args)]
pub struct Args {
    /// A saved model's folder
    #[arg(long)]
    model: PathBuf,
    #[arg(long, default_value = "4")]
    beam: NonZeroUsize,
    #[arg(long, default_value_t = 0.6)]
    length_penalty: f32,
    #[arg(long, value_enum, default_value_t = Device::Auto)]
    device: Device,
    /// Refuse a model that translates from another language
    #[arg(long)]
    source: Option<String>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Device {
    /// A GPU, if the build and the machine have one
    Auto,
    Cpu,
    Cuda,
}

pub fn run(args: Args) -> ExitCode {
    match mmt_train::with_threads(0, || translate(&args)) {
        Ok(()) => ExitCode::SUCCESS,
        // Whoever reads the output has seen enough.
        Err(Error::Io { cause, .. }) if cause.kind() == io::ErrorKind::BrokenPipe => {
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!("error: {error}");
            let is_bad_input = error.is_permanent() || matches!(error, Error::Model(_));
            ExitCode::from(if is_bad_input { 2 } else { 1 })
        }
    }
}

fn translate(args: &Args) -> Result<()> {
    let dialogues =
        mmt_corpus::read_stream(INPUT, io::stdin().lock(), &Source::new(Format::Jsonl))?;
    let mut translator = load(args)?;
    let source = &translator.languages().source;
    if let Some(asked) = args.source.as_ref().filter(|&asked| asked != source) {
        return Err(Error::Invalid(format!("this model translates from {source}, not {asked}")));
    }
    let corpus = translator.encode(INPUT, &dialogues)?;
    let turns = corpus.spoken(translator.context_turns());
    for warning in Translator::warnings(&turns) {
        eprintln!("warning: {warning}");
    }
    for batch in turns.chunks(BATCH_TURNS) {
        for translation in translator.translate(batch)? {
            writeln!(io::stdout(), "{}", serde_json::Value::String(translation))
                .map_err(|cause| Error::Io { path: "standard output".into(), cause })?;
        }
    }
    Ok(())
}

fn load(args: &Args) -> Result<Translator> {
    let load = |kernels| {
        Translator::load(
            &args.model,
            args.device.open(kernels),
            args.beam.get(),
            args.length_penalty,
        )
    };
    match load(Kernels::Fused) {
        // Such a model was trained with `kernels: candle`.
        Err(Error::Engine(mmt_ops::Error::Unsupported(_))) => load(Kernels::Candle),
        loaded => loaded,
    }
}

impl Device {
    fn open(self, kernels: Kernels) -> OpenEngine<'static> {
        let is_gpu = match self {
            Self::Auto => mmt_ops::gpu_count().is_ok_and(|count| count > 0),
            Self::Cpu => false,
            Self::Cuda => true,
        };
        if is_gpu {
            let execution =
                Execution { device: DeviceKind::Cuda, precision: Precision::Bf16, kernels };
            mmt_train::on_gpu(execution, 0, false, None)
        } else {
            mmt_train::on_cpu(kernels, TreeCollective::alone(1))
        }
    }
}
