//! The node daemon. It offers devices to the coordinator, and runs one process for each rank.

mod assign;
mod checkpoints;
mod config;
mod devices;
mod failure;
mod gpus;
mod health;
mod link;
mod meter;
mod nccl;
mod node;
mod orders;
mod process;
mod questions;
mod relay;
mod roots;
mod storage;
mod supervise;
mod watchdog;

use std::process::ExitCode;
use std::time::Duration;

use anyhow::bail;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::watch;

use config::Config;
pub use config::Options;
use orders::Leaving;
use roots::Roots;

/// Why the daemon cannot go on.
enum Fatal {
    Usage(anyhow::Error),
    Token(anyhow::Error),
    Other(anyhow::Error),
}

pub fn run(options: Options) -> ExitCode {
    tracing_subscriber::fmt()
        .with_writer(std::io::stderr)
        .with_ansi(false)
        .with_target(false)
        .init();
    mmt_artifacts::s3::wait_out_outages();
    let exit_with_stdin = options.exit_with_stdin;
    let config = Config::new(options).map_err(Fatal::Usage);
    let (error, code) = match config.and_then(|config| serve(config, exit_with_stdin)) {
        Ok(()) => return ExitCode::SUCCESS,
        Err(Fatal::Other(error)) => (error, 1),
        Err(Fatal::Usage(error)) => (error, 2),
        Err(Fatal::Token(error)) => (error, 3),
    };
    eprintln!("error: {error:#}");
    ExitCode::from(code)
}

/// Has the kernel kill this rank when its daemon ends, even if the rank is stuck in a driver. A
/// daemon that ended before this call shows as the end of standard input.
pub fn die_with_parent() {
    #[cfg(target_os = "linux")]
    nix::sys::prctl::set_pdeathsig(nix::sys::signal::Signal::SIGKILL).expect("SIGKILL is a signal");
}

fn serve(config: Config, exit_with_stdin: bool) -> Result<(), Fatal> {
    if matches!(&config.roots, Roots::Confined { roots, .. } if roots.is_empty()) {
        tracing::warn!("jobs can read no files on this worker; name their folder with --data-root");
    }
    let other = |error: std::io::Error| Fatal::Other(error.into());
    // To the kernel, a rank's parent is the thread that started it. So that is the main one.
    let runtime =
        tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(other)?;
    let result = runtime.block_on(async {
        let (leave, leaving) = watch::channel(false);
        let (mut stdin, mut nowhere) = (tokio::io::stdin(), tokio::io::sink());
        tokio::select! {
            // Signals are heard before any rank starts.
            biased;
            result = leave_on_signal(leave, config.stop_timeout) => result.map_err(Fatal::Other),
            result = link::serve(config, Leaving(leaving)) => result,
            _ = tokio::io::copy(&mut stdin, &mut nowhere), if exit_with_stdin => Ok(()),
        }
    });
    // A read of standard input cannot be cancelled, and must not be waited for.
    runtime.shutdown_background();
    result
}

/// Has the worker leave on SIGTERM or Ctrl-C, and fails if that takes too long. A second SIGTERM
/// changes nothing, as one from `mmtctl` may follow one sent to all processes.
async fn leave_on_signal(leave: watch::Sender<bool>, timeout: Duration) -> anyhow::Result<()> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    tokio::select! {
        _ = terminate.recv() => {}
        _ = interrupt.recv() => {}
    }
    tracing::info!("leaving, once the ranks have checkpointed; Ctrl-C stops at once");
    leave.send_replace(true);
    match tokio::time::timeout(timeout, interrupt.recv()).await {
        Ok(_) => bail!("interrupted; the steps since the last checkpoint are lost"),
        Err(_) => bail!("no checkpoint reached the coordinator within --stop-timeout"),
    }
}

#[cfg(test)]
mod tests;
