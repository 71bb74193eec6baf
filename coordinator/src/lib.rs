//! The coordinator keeps a cluster's jobs, and hands their tasks to its workers.
//!
//! Calls arrive through `service` (gRPC) and `dashboard` (HTTP). The `event_loop` turns them into
//! events for the `scheduler`, which does no I/O, writes its decisions to the `store`, and only then
//! answers and sends orders. [`main`] is the whole program, and [`Server`] runs one inside another:
//!
//! ```
//! use clap::Parser;
//! use mmt_coordinator::{Options, Server};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> anyhow::Result<()> {
//! let folder = tempfile::tempdir()?;
//! let state = folder.path().to_str().unwrap();
//! let options = Options::parse_from(["", "--state", state, "--listen", "127.0.0.1:0"]);
//! let server = Server::open(&options)?;
//! assert!(server.url().starts_with("http://127.0.0.1:"));
//!
//! // It serves until the future that it is given is ready, which here is at once.
//! server.serve(async {}).await?;
//! assert!(folder.path().join("jobs.sqlite").exists());
//! # Ok(())
//! # }
//! ```

mod artifacts;
mod cluster_state;
mod curve;
mod dashboard;
mod event_loop;
mod json;
mod options;
mod people;
mod reserve;
mod scheduler;
mod server;
mod service;
mod store;
mod tls;
mod token;

use std::io::Write;
use std::process::ExitCode;

use clap::Parser;
use tokio::signal::unix::{SignalKind, signal};

pub use options::Options;
pub use server::Server;

/// The `mmt-coordinator` program.
pub fn main() -> ExitCode {
    let options = Options::parse();
    tracing_subscriber::fmt()
        .with_writer(std::io::stderr)
        .with_ansi(false)
        .with_target(false)
        // Reporting a failed write would panic when the log is on a full disk.
        .log_internal_errors(false)
        .init();
    let failure = |error: anyhow::Error, code: u8| {
        writeln!(std::io::stderr(), "error: {error:#}").ok();
        ExitCode::from(code)
    };
    if let Err(error) = server::check(&options) {
        return failure(error, 2);
    }
    run(&options).map_or_else(|error| failure(error, 1), |()| ExitCode::SUCCESS)
}

fn run(options: &Options) -> anyhow::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let result = runtime.block_on(async {
        let server = Server::open(options)?;
        let mut terminate = signal(SignalKind::terminate())?;
        let mut interrupt = signal(SignalKind::interrupt())?;
        writeln!(std::io::stdout(), "{}", server.url())?;
        let (mut stdin, mut nowhere) = (tokio::io::stdin(), tokio::io::sink());
        let workers_have_left = server.wait_for_leaving_workers();
        let stop = async {
            tokio::select! {
                () = async { terminate.recv().await; workers_have_left.await } => {}
                _ = interrupt.recv() => {}
                _ = tokio::io::copy(&mut stdin, &mut nowhere), if options.exit_with_stdin => {}
            }
        };
        server.serve(stop).await
    });
    // A read of standard input cannot be cancelled, and must not be waited for.
    runtime.shutdown_background();
    result
}

#[cfg(test)]
mod tests;
