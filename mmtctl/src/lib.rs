//! `mmtctl`, the command line: it submits and follows jobs, downloads their results, and translates
//! and scores with them.
//!
//! Each command has a module under `commands`, which holds its options, calls the crate that does
//! the work, and prints the result. Whatever needs tensors runs in `mmt-worker`, as a child process.
//! The program itself only calls [`main`]. Another program can run a command through [`run`]:
//!
//! ```
//! use std::process::ExitCode;
//!
//! let folder = tempfile::tempdir()?;
//! let init = ["mmtctl".as_ref(), "init".as_ref(), folder.path().as_os_str()];
//! assert_eq!(mmtctl::run(init), ExitCode::SUCCESS);
//! assert!(folder.path().join("job.yaml").exists());
//! // It replaces no file, so a second time is bad usage.
//! assert_eq!(mmtctl::run(init), ExitCode::from(2));
//! # Ok::<(), std::io::Error>(())
//! ```

mod client;
mod commands;
mod failure;
mod local;
mod model_card;
mod new_files;
mod output_folder;
mod table;
mod tensorboard;
mod terminal;
mod view;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use console::style;

use commands::{
    audit, backup, certs, chat, coherence, compare, contrast, data, delete, diff, doctor, download,
    export, find, gc, import, init, jobs, labels, logs, ratings, scaling, score, serve, submit,
    tokens, translate, workers,
};
use failure::{Failure, Result};

const AFTER_HELP: &str = "\
Start here:
  mmtctl init desk --from chats.csv --languages en,de
  mmtctl submit desk/job.yaml --local --output out
  mmtctl chat --model out/model

With no data at hand, `mmtctl init demo` writes a job on synthetic chats.

Exit codes: 0 done, 1 the job or operation failed, 2 bad usage or bad input,
3 the coordinator is unreachable or refused the token.";

/// Train, score and run neural chat translators.
#[derive(Parser)]
#[command(name = "mmtctl", version, after_help = AFTER_HELP)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    global: Global,
}

/// The options that every command takes.
#[derive(clap::Args)]
#[command(next_help_heading = "Global options")]
struct Global {
    #[command(flatten)]
    target: client::Target,
    /// Print results as JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Subcommand)]
enum Command {
    /// Write a job that fine-tunes a model on your chats, or else a small demo
    Init(init::Args),
    /// Run a job file, on a cluster or on this machine
    Submit(submit::Args),
    /// Show one job, or list them all
    Status(jobs::StatusArgs),
    /// Print a job's log
    Logs(logs::Args),
    /// Follow a job to its end, and show its scores
    Wait(jobs::JobArgs),
    /// Stop a job
    Cancel(jobs::JobArgs),
    /// Go on with a job that failed or was cancelled
    Resume(jobs::ResumeArgs),
    /// Add tags to a job, or remove them
    Tag(labels::TagArgs),
    /// Write a note on a job
    Note(labels::NoteArgs),
    /// Say how two jobs differ, in their settings, data and scores
    Diff(diff::Args),
    /// Save a job's model, translations and report
    Download(download::Args),
    /// List the workers and their devices, or drain one
    Workers(workers::Args),
    /// Try a cluster's devices, storage and network, and name what is broken or slow
    Doctor(doctor::Args),
    /// Time training on 1, 2, 4 and 8 of this machine's GPUs, and compare the weights
    Scaling(scaling::Args),
    /// Remove the artifacts that no job needs
    Gc(gc::Args),
    /// List every job, artifact and model that has read a dialogue
    Find(find::Args),
    /// Remove jobs for good, with their text
    Delete(delete::Args),
    /// List the people who have tokens, or add or revoke one
    Tokens(tokens::Args),
    /// Print every change to the cluster, with its author
    Audit,
    /// Save a copy of the job store
    Backup(backup::Args),
    /// Inspect, convert or fetch a corpus
    #[command(subcommand)]
    Data(data::Command),
    /// Translate lines or dialogues with a saved model
    Translate(translate::Args),
    /// Translate a chat as two people type it
    Chat(chat::Args),
    /// Translate chats for other programs, over HTTP
    // A unit's `OPTIONS` follow its own flags, and must be able to replace them.
    #[command(args_override_self = true)]
    Serve(serve::Args),
    /// Score translations with BLEU, chrF and TER
    Score(score::Args),
    /// Compare runs or models by BLEU, chrF and TER, with significance
    Compare(compare::Args),
    /// Compare runs by how well their translations fit the dialogue
    Coherence(coherence::Args),
    /// Test whether models prefer the translation that the context calls for
    Contrast(contrast::Args),
    /// Write blinded sheets for human raters, and read them back
    Ratings(ratings::Args),
    /// Turn a published model into a saved model
    Import(import::Args),
    /// Write a saved model for transformers or CTranslate2
    Export(export::Args),
    /// Make a CA and a certificate for a coordinator
    Certs(certs::Args),
    /// Print the JSON Schema of a job file, for editors
    Schema,
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
}

/// Runs the command that this process was started with.
pub fn main() -> ExitCode {
    run(std::env::args_os())
}

/// Runs a command line, whose first word is the program's name. Help and errors of syntax end the
/// process.
pub fn run(words: impl IntoIterator<Item = impl Into<OsString> + Clone>) -> ExitCode {
    let Cli { command, global } = Cli::parse_from(words);
    let outcome = match command {
        Command::Init(args) => block_on(init::run(args, &global)),
        Command::Submit(args) => block_on(submit::run(args, &global)),
        Command::Status(args) => block_on(jobs::status(args, &global)),
        Command::Logs(args) => block_on(logs::run(args, &global)),
        Command::Wait(args) => block_on(jobs::wait(args, &global)),
        Command::Cancel(args) => block_on(jobs::cancel(args, &global)),
        Command::Resume(args) => block_on(jobs::resume(args, &global)),
        Command::Tag(args) => block_on(labels::tag(args, &global)),
        Command::Note(args) => block_on(labels::note(args, &global)),
        Command::Diff(args) => block_on(diff::run(args, &global)),
        Command::Download(args) => block_on(download::run(args, &global)),
        Command::Workers(args) => block_on(workers::run(args, &global)),
        Command::Doctor(args) => block_on(doctor::run(args, &global)),
        Command::Scaling(args) => block_on(scaling::run(args, &global)),
        Command::Gc(args) => block_on(gc::run(args, &global)),
        Command::Find(args) => block_on(find::run(args, &global)),
        Command::Delete(args) => block_on(delete::run(args, &global)),
        Command::Tokens(args) => block_on(tokens::run(args, &global)),
        Command::Audit => block_on(audit::run(&global)),
        Command::Backup(args) => block_on(backup::run(args, &global)),
        Command::Data(command) => data::run(command, &global),
        Command::Translate(args) => translate::run(args, &global),
        Command::Chat(args) => chat::run(args, &global),
        Command::Serve(args) => block_on(serve::run(args, &global)),
        Command::Score(args) => score::run(args, &global),
        Command::Compare(args) => block_on(compare::run(args, &global)),
        Command::Coherence(args) => block_on(coherence::run(args, &global)),
        Command::Contrast(args) => contrast::run(args, &global),
        Command::Ratings(args) => block_on(ratings::run(args, &global)),
        Command::Import(args) => import::run(args, &global),
        Command::Export(args) => export::run(args, &global),
        Command::Certs(args) => certs::run(args, &global),
        Command::Schema => init::schema(),
        Command::Completions { shell } => init::completions(shell, Cli::command()),
    };
    let Err(failure) = outcome else { return ExitCode::SUCCESS };
    if let Some(message) = failure.message() {
        let label = style("error:").for_stderr().red().bold();
        terminal::note(format!("{label} {}", terminal::printable(message)));
    }
    failure.exit_code()
}

fn block_on(command: impl Future<Output = Result>) -> Result {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    runtime.map_err(Failure::cannot("start"))?.block_on(command)
}
