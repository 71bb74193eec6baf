//! The node daemon. It offers devices to the coordinator, and runs one process for each rank.

mod assign;
mod devices;
mod gpus;
mod health;
mod link;
mod meter;
mod node;
mod orders;
mod process;
mod relay;
mod roots;
mod storage;
mod supervise;
mod watchdog;

use std::net::{IpAddr, SocketAddr};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, bail};
use mmt_proto::{Bearer, Trust};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::watch;

use devices::{Choice, Devices};
use orders::Leaving;
use roots::Roots;
use storage::Storage;

#[derive(clap::Args)]
pub struct Options {
    /// The coordinator's address, as http://HOST:PORT
    #[arg(long, value_name = "URL", env = "MMT_COORDINATOR", required = true)]
    coordinator: Option<String>,
    /// A copy of worker.token, from the coordinator's state folder
    #[arg(long, value_name = "FILE", required = true)]
    token_file: Option<PathBuf>,
    #[command(flatten)]
    trust: Trust,
    /// What to offer: auto, cuda:0,1 (those GPUs) or cpu:N (N ranks)
    #[arg(long, default_value = "auto")]
    devices: Choice,
    /// CPU threads for each rank [default: cores / ranks]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
    /// Unique in the cluster [default: the host name]
    #[arg(long)]
    name: Option<String>,
    /// Let jobs read data only under this folder or s3://BUCKET/PREFIX; may be repeated [default: anywhere]
    #[arg(long, value_name = "DIR")]
    data_root: Vec<PathBuf>,
    #[command(flatten)]
    storage: storage::Options,
    /// This machine's address for other ranks [default: the one that reaches the coordinator]
    #[arg(long, value_name = "ADDRESS")]
    host: Option<IpAddr>,
    /// Answer gRPC health probes here: "" while the worker runs, "attached" while it has its coordinator
    #[arg(long, value_name = "ADDRESS")]
    health: Option<SocketAddr>,
    /// Restart a task when none of its ranks has made progress for this long
    #[arg(long, value_name = "SECONDS", env = "MMT_HANG_TIMEOUT", default_value_t = 120)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    hang_timeout: u32,
    /// On SIGTERM or Ctrl-C, wait this long for the ranks to checkpoint
    #[arg(long, value_name = "SECONDS", env = "MMT_STOP_TIMEOUT", default_value_t = 120)]
    stop_timeout: u32,
    /// End when standard input closes
    #[arg(long)]
    exit_with_stdin: bool,
}

/// The options, checked.
struct Config {
    coordinator: String,
    token: Bearer,
    trust: Trust,
    name: String,
    devices: Devices,
    roots: Roots,
    storage: Storage,
    host: Option<IpAddr>,
    health: Option<SocketAddr>,
    hang_timeout: Duration,
    stop_timeout: Duration,
    /// The program that runs a rank, and its arguments.
    rank_command: (PathBuf, Vec<String>),
}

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

impl Config {
    fn new(options: Options) -> anyhow::Result<Self> {
        let required = options.coordinator.zip(options.token_file);
        let (coordinator, token_file) = required.expect("clap requires them without a subcommand");
        let name = match options.name {
            Some(name) => name,
            None => nix::unistd::gethostname()?.to_string_lossy().into_owned(),
        };
        let program = std::env::current_exe().context("cannot find this program's own file")?;
        Ok(Self {
            devices: Devices::find(&options.devices, options.threads)?,
            roots: Roots::new(&options.data_root)?,
            token: Bearer::from_file(&token_file)?,
            trust: options.trust,
            storage: Storage::new(options.storage),
            coordinator,
            name,
            host: options.host,
            health: options.health,
            hang_timeout: Duration::from_secs(options.hang_timeout.into()),
            stop_timeout: Duration::from_secs(options.stop_timeout.into()),
            rank_command: (program, vec!["rank".into()]),
        })
    }
}

#[cfg(test)]
mod tests;
