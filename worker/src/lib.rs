//! The `mmt-worker` program, which is the only one that links tensor code.
//!
//! With no subcommand it is the daemon of a node, which starts a rank process for each task that
//! the coordinator hands it. `mmtctl` also runs it as a child, to translate and to import models.
//!
//! A daemon and its ranks speak the [`protocol`], one JSON value a line:
//!
//! ```
//! use mmt_worker::protocol::FromRank;
//!
//! let message: FromRank = serde_json::from_str(r#"{"progress": {"done": 3, "total": 10}}"#)?;
//! assert_eq!(message, FromRank::Progress { done: 3, total: 10 });
//! # Ok::<(), serde_json::Error>(())
//! ```

mod bench;
mod check;
mod daemon;
mod export;
mod import;
pub mod protocol;
mod rank;
mod translate;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// Offers this machine's devices to a coordinator, and runs the tasks that it hands out.
#[derive(Parser)]
#[command(name = "mmt-worker", version)]
#[command(args_conflicts_with_subcommands = true, subcommand_negates_reqs = true)]
// A unit's `OPTIONS` follow its own flags, and must be able to replace them.
#[command(args_override_self = true)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    daemon: daemon::Options,
}

#[derive(Subcommand)]
enum Command {
    /// Test this machine's devices and kernels
    Check(check::Args),
    #[command(hide = true)]
    Rank(rank::Args),
    #[command(hide = true)]
    Session(translate::Args),
    #[command(hide = true)]
    Bench(Box<bench::Args>),
}

/// The `mmt-worker` program.
pub fn main() -> ExitCode {
    let cli = Cli::parse();
    match cli.command {
        None => daemon::run(cli.daemon),
        Some(Command::Check(args)) => check::run(args),
        Some(Command::Rank(args)) => {
            daemon::die_with_parent();
            rank::run(args)
        }
        Some(Command::Session(args)) => translate::run(args),
        Some(Command::Bench(args)) => bench::run(*args),
    }
}
