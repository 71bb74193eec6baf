//! The tensor half of `mmtctl translate`: `jsonl` dialogues in, one JSON string a turn out.
//!
//! It answers whatever has arrived without waiting for more, so it serves a file and a chat alike.

use std::fmt::Display;
use std::io::{self, Write};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::mpsc::{self, Receiver};
use std::thread;

use mmt_dialogue::{Dialogue, Turn};
use mmt_spec::{DeviceKind, Evaluate, Execution, Kernels, Precision};
use mmt_train::{Error, OpenEngine, Result, Translator, TreeCollective, Warnings};
use serde::Deserialize;

const INPUT: &str = "standard input";
/// Turns that are translated before any is written, if so many have arrived.
const BATCH_TURNS: usize = 1024;

/// Translate the dialogues on standard input
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    models: Models,
    /// Refuse a model that translates from another language
    #[arg(long)]
    source: Option<String>,
}

#[derive(clap::Args)]
pub struct Models {
    /// A saved model's folder
    #[arg(long)]
    model: PathBuf,
    /// A saved model of the opposite direction, for the other party's untranslated turns
    #[arg(long)]
    reverse_model: Option<PathBuf>,
    #[arg(long, default_value = "4")]
    beam: NonZeroUsize,
    #[arg(long, default_value_t = Evaluate::default_length_penalty())]
    length_penalty: f32,
    #[arg(long, value_enum, default_value_t = Device::Auto)]
    device: Device,
}

impl Models {
    /// The model, and the reverse one.
    pub fn load(&self) -> Result<(Translator, Option<Translator>)> {
        let load = |model| load(model, self.device, self.beam.get(), self.length_penalty);
        let translator = load(&self.model)?;
        let reverse = self.reverse_model.as_deref().map(load).transpose()?;
        if let Some(reverse) = &reverse {
            (reverse.languages().require_one_of(&[translator.languages().reversed()]))
                .map_err(|problem| Error::Invalid(format!("--reverse-model: {problem}")))?;
        }
        Ok((translator, reverse))
    }
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Device {
    /// A GPU, if the build and the machine have one
    Auto,
    Cpu,
    Cuda,
}

/// A line of the input.
#[derive(Deserialize)]
struct Request {
    #[serde(default)]
    id: String,
    /// So many of the first turns are only context, and get no answer.
    #[serde(default)]
    context: usize,
    turns: Vec<Turn>,
}

pub fn run(args: Args) -> ExitCode {
    exit(mmt_train::with_threads(0, || translate(&args)))
}

pub fn exit(result: Result<()>) -> ExitCode {
    match result {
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
    let requests = listen();
    let mut session = Session::open(args)?;
    while let Ok(first) = requests.recv() {
        let mut batch = vec![first?];
        let mut turns = batch[0].turns.len();
        while turns < BATCH_TURNS
            && let Some(request) = requests.try_recv().ok().transpose()?
        {
            turns += request.turns.len();
            batch.push(request);
        }
        session.answer(batch)?;
    }
    session.warnings.summary().into_iter().for_each(warn);
    Ok(())
}

/// Reads ahead of the model, by a bounded number of requests.
fn listen() -> Receiver<Result<Request>> {
    let (sender, receiver) = mpsc::sync_channel(BATCH_TURNS);
    thread::spawn(move || {
        let requests = serde_json::Deserializer::from_reader(io::stdin().lock()).into_iter();
        let invalid = |cause| Error::Invalid(format!("{INPUT}: {cause}"));
        requests.map(|request| request.map_err(invalid)).all(|request| sender.send(request).is_ok())
    });
    receiver
}

struct Session {
    translator: Translator,
    reverse: Option<Translator>,
    warnings: Warnings,
}

impl Session {
    fn open(args: &Args) -> Result<Self> {
        let (translator, reverse) = args.models.load()?;
        let languages = translator.languages();
        if let Some(asked) = args.source.as_ref().filter(|&asked| *asked != languages.source) {
            let source = &languages.source;
            return Err(Error::Invalid(format!(
                "this model translates from {source}, not {asked}"
            )));
        }
        let reverse = reverse.filter(|_| translator.reads_translations());
        Ok(Self { translator, reverse, warnings: Warnings::default() })
    }

    fn answer(&mut self, requests: Vec<Request>) -> Result<()> {
        let source = &self.translator.languages().source;
        let (mut dialogues, mut is_wanted) = (Vec::new(), Vec::new());
        for Request { id, context, turns } in requests {
            let unwanted = turns.iter().take(context).filter(|it| it.language == *source).count();
            let dialogue = Dialogue::unmarked(id, turns);
            is_wanted.extend((0..dialogue.spoken_in(source).count()).map(|at| at >= unwanted));
            dialogues.push(dialogue);
        }
        if let Some(reverse) = &mut self.reverse {
            reverse.supply_context(&mut dialogues)?;
        }
        let corpus = self.translator.encode(INPUT, &dialogues)?;
        let spoken = corpus.spoken(self.translator.context()).into_iter().zip(is_wanted);
        let turns: Vec<_> = spoken.filter_map(|(turn, wanted)| wanted.then_some(turn)).collect();
        self.warnings.about(&turns).into_iter().for_each(warn);
        for part in turns.chunks(BATCH_TURNS) {
            for translation in self.translator.translate(part)? {
                say(serde_json::Value::String(translation))?;
            }
        }
        Ok(())
    }
}

pub fn say(line: impl Display) -> Result<()> {
    writeln!(io::stdout(), "{line}")
        .map_err(|cause| Error::Io { path: "standard output".into(), cause })
}

fn warn(warning: String) {
    eprintln!("warning: {warning}");
}

pub fn load(model: &Path, device: Device, beam: usize, length_penalty: f32) -> Result<Translator> {
    let load = |kernels| Translator::load(model, device.open(kernels), beam, length_penalty);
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
