//! The scheduler, the job store, the gRPC service and the dashboard.

mod curve;
mod dashboard;
mod hub;
mod scheduler;
mod server;
mod service;
mod store;
mod tls;
mod token;

use std::io::Write;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use tokio::signal::unix::{SignalKind, signal};

use server::Server;

/// Keeps jobs, and hands their tasks to workers.
#[derive(Parser)]
#[command(name = "mmt-coordinator", version)]
struct Options {
    /// The folder for the job store and the tokens
    #[arg(long, value_name = "DIR")]
    state: PathBuf,
    /// Where to serve; port 0 takes any free one
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:7070")]
    listen: SocketAddr,
    /// Where results go: a folder that every worker sees under the same path, or
    /// s3://BUCKET/PREFIX [default: STATE/artifacts]
    #[arg(long, value_name = "DIR|URL")]
    artifacts: Option<PathBuf>,
    /// Give a worker up after this much silence
    #[arg(long, value_name = "SECONDS", default_value_t = 10)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    worker_timeout: u32,
    #[command(flatten)]
    dashboard: dashboard::Options,
    #[command(flatten)]
    tls: tls::Options,
    /// End when standard input closes
    #[arg(long)]
    exit_with_stdin: bool,
}

/// The `mmt-coordinator` program.
pub fn main() -> ExitCode {
    let options = Options::parse();
    tracing_subscriber::fmt()
        .with_writer(std::io::stderr)
        .with_ansi(false)
        .with_target(false)
        .init();
    let failure = |error: anyhow::Error, code: u8| {
        eprintln!("error: {error:#}");
        ExitCode::from(code)
    };
    if let Err(error) = server::check(&options) {
        return failure(error, 2);
    }
    run(&options).map_or_else(|error| failure(error, 1), |()| ExitCode::SUCCESS)
}

/// Everything acknowledged is on disk already, so stopping writes nothing.
fn run(options: &Options) -> anyhow::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let result = runtime.block_on(async {
        let mut terminate = signal(SignalKind::terminate())?;
        let server = Server::open(options)?;
        writeln!(std::io::stdout(), "{}", server.url())?;
        let (mut stdin, mut nowhere) = (tokio::io::stdin(), tokio::io::sink());
        let farewell = server.farewell();
        tokio::select! {
            result = server.serve() => result,
            () = async { terminate.recv().await; farewell.await } => Ok(()),
            _ = tokio::io::copy(&mut stdin, &mut nowhere), if options.exit_with_stdin => Ok(()),
        }
    });
    // A read of standard input cannot be cancelled, and must not be waited for.
    runtime.shutdown_background();
    result
}

fn json(value: impl serde::Serialize) -> String {
    serde_json::to_string(&value).expect("records hold only what JSON can express")
}

#[cfg(test)]
mod tests;
