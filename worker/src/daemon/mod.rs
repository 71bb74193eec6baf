//! The node daemon. It offers devices to the coordinator, and runs one process for each rank.

mod assign;
mod devices;
mod gpus;
mod link;
mod meter;
mod node;
mod relay;
mod roots;
mod supervise;

use std::net::IpAddr;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;
use mmt_proto::Bearer;
use tokio::signal::unix::{SignalKind, signal};

use devices::{Choice, Devices};
use roots::Roots;

#[derive(clap::Args)]
pub struct Options {
    /// The coordinator's address, as http://HOST:PORT
    #[arg(long, value_name = "URL", env = "MMT_COORDINATOR", required = true)]
    coordinator: Option<String>,
    /// A copy of worker.token, from the coordinator's state folder
    #[arg(long, value_name = "FILE", required = true)]
    token_file: Option<PathBuf>,
    /// What to offer: auto, cuda:0,1 (those GPUs) or cpu:N (N ranks)
    #[arg(long, default_value = "auto")]
    devices: Choice,
    /// CPU threads for each rank [default: cores / ranks]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
    /// Unique in the cluster [default: the host name]
    #[arg(long)]
    name: Option<String>,
    /// Let jobs read data only under this folder; may be repeated [default: anywhere]
    #[arg(long, value_name = "DIR")]
    data_root: Vec<PathBuf>,
    /// This machine's address for other ranks [default: the one that reaches the coordinator]
    #[arg(long, value_name = "ADDRESS")]
    host: Option<IpAddr>,
    /// End when standard input closes
    #[arg(long)]
    exit_with_stdin: bool,
}

/// The options, checked.
struct Config {
    coordinator: String,
    token: Bearer,
    name: String,
    devices: Devices,
    roots: Roots,
    host: Option<IpAddr>,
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
        let mut terminate = signal(SignalKind::terminate()).map_err(other)?;
        let (mut stdin, mut nowhere) = (tokio::io::stdin(), tokio::io::sink());
        tokio::select! {
            fatal = link::serve(config) => Err(fatal),
            _ = terminate.recv() => Ok(()),
            _ = tokio::io::copy(&mut stdin, &mut nowhere), if exit_with_stdin => Ok(()),
        }
    });
    // A read of standard input cannot be cancelled, and must not be waited for.
    runtime.shutdown_background();
    result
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
            coordinator,
            name,
            host: options.host,
            rank_command: (program, vec!["rank".into()]),
        })
    }
}

#[cfg(test)]
mod tests;
