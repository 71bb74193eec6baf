//! `mmt-worker session`, which answers `mmtctl` over standard input and output.
//!
//! It computes whatever has arrived without waiting for more, so it serves a file and a chat
//! alike. [`mmt_translate::protocol`] declares the messages.

mod work;

use std::io::{self, Write};
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver};
use std::{iter, thread};

use mmt_translate::ChatTranslator;
use mmt_translate::protocol::{Answer, Call, Pong, Refusal, Request, Response, Translate};
use nix::sys::signal::{SigSet, Signal};

use self::work::Work;

/// So many turns are translated before any is answered, if they have arrived.
const BATCH_TURNS: usize = 1024;

/// Answer the requests of mmtctl on standard input
#[derive(clap::Args)]
pub struct Args {
    /// End only when the input does, so that a signal to all processes loses no request
    #[arg(long)]
    ignore_signals: bool,
}

pub fn run(args: Args) -> ExitCode {
    if args.ignore_signals {
        let signals = SigSet::from_iter([Signal::SIGINT, Signal::SIGTERM]);
        signals.thread_block().expect("both can be blocked");
    }
    let work = Arc::<Work>::default();
    let requests = listen(work.clone());
    let serve = move || Ok(Session { work, ..Session::default() }.serve(&requests));
    let ended = mmt_train::with_threads(0, serve);
    match ended.map_err(io::Error::other).flatten() {
        Ok(()) => ExitCode::SUCCESS,
        // `mmtctl` has gone, and needs nothing more.
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

/// The requests of one line of the input.
type Line = io::Result<Vec<Request>>;

/// Reads ahead of the model, by a bounded number of lines.
fn listen(work: Arc<Work>) -> Receiver<Line> {
    let (sender, receiver) = mpsc::sync_channel(BATCH_TURNS);
    thread::spawn(move || {
        let unreadable = |cause| {
            let remedy = "build or install the three programs together";
            io::Error::other(format!("mmt-worker cannot read a request: {cause}; {remedy}"))
        };
        let parse = |line: io::Result<String>| serde_json::from_str(&line?).map_err(unreadable);
        io::stdin().lines().map(|line| answer_at_once(parse(line)?, &work)).all(|line| {
            // A line that is all answered must not wait for room behind the others.
            line.as_ref().is_ok_and(Vec::is_empty) || sender.send(line).is_ok()
        })
    });
    receiver
}

/// Answers the requests that must not wait for the model, and gives the others.
fn answer_at_once(requests: Vec<Request>, work: &Work) -> Line {
    let mut others = Vec::new();
    for request in requests {
        let answer = match &request.call {
            Call::Ping(_) => Answer::Ping(Pong { progress: work.progress() }),
            Call::Cancel(cancel) => {
                work.close(&cancel.ids);
                Answer::Cancel(())
            }
            call => {
                if matches!(call, Call::Translate(_)) {
                    work.open(request.id);
                }
                others.push(request);
                continue;
            }
        };
        respond([Response { id: request.id, result: Ok(answer) }])?;
    }
    Ok(others)
}

#[derive(Default)]
struct Session {
    translator: Option<ChatTranslator>,
    work: Arc<Work>,
    /// The requests that will be translated together, under their ids.
    batch: Vec<(u64, Translate)>,
    /// How many turns the dialogues of the batch have.
    turns: usize,
}

impl Session {
    fn serve(&mut self, lines: &Receiver<Line>) -> io::Result<()> {
        for first in lines {
            for line in iter::once(first).chain(lines.try_iter()) {
                line?.into_iter().try_for_each(|request| self.take(request))?;
            }
            self.translate_batch()?;
        }
        Ok(())
    }

    fn take(&mut self, Request { id, call }: Request) -> io::Result<()> {
        let result = match call {
            Call::Translate(request) => {
                self.turns += request.dialogue.turns.len().max(1);
                self.batch.push((id, request));
                return if self.turns >= BATCH_TURNS { self.translate_batch() } else { Ok(()) };
            }
            Call::Load(load) => {
                self.translate_batch()?;
                ChatTranslator::load(&load).map_err(Refusal::from).map(|(translator, loaded)| {
                    self.translator = Some(translator);
                    Answer::Load(loaded)
                })
            }
            Call::Score(score) => (self.translator())
                .and_then(|translator| Ok(translator.score_references(score.dialogue)?))
                .map(Answer::Score),
            Call::Import(import) => crate::import::answer(import).map(Answer::Import),
            Call::Cancel(_) | Call::Ping(_) => unreachable!("the reader has answered these"),
        };
        respond([Response { id, result }])
    }

    fn translate_batch(&mut self) -> io::Result<()> {
        if std::mem::take(&mut self.turns) == 0 {
            return Ok(());
        }
        let (ids, requests): (Vec<_>, Vec<_>) = self.batch.drain(..).unzip();
        let work = self.work.clone();
        ids.iter().for_each(|&id| _ = work.step(id));
        let results = (self.translator())
            .and_then(|translator| Ok(translator.translate(requests)?))
            .unwrap_or_else(|refusal| vec![Err(refusal); ids.len()]);
        work.close(&ids);
        let response = |(id, result): (_, Result<_, _>)| Response {
            id,
            result: result.map(Answer::Translate),
        };
        respond(ids.into_iter().zip(results).map(response))
    }

    fn translator(&mut self) -> Result<&mut ChatTranslator, Refusal> {
        self.translator.as_mut().ok_or_else(|| Refusal::Failed("no model is loaded".into()))
    }
}

fn respond(responses: impl IntoIterator<Item = Response>) -> io::Result<()> {
    let mut lines = Vec::new();
    for response in responses {
        serde_json::to_writer(&mut lines, &response)?;
        lines.push(b'\n');
    }
    io::stdout().write_all(&lines)
}
