//! The daemon's options, and what they come to once checked.

use std::net::{IpAddr, SocketAddr};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Context;
use mmt_proto::{Bearer, Trust};

use super::devices::{Choice, Devices};
use super::roots::Roots;
use super::storage::{self, Storage};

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
    /// Let jobs read data only under this folder or s3://BUCKET/PREFIX; may be repeated [default: nowhere]
    #[arg(long, value_name = "DIR", env = "MMT_DATA_ROOT")]
    data_root: Vec<PathBuf>,
    /// Let jobs read whatever this user can, as `mmtctl submit --local` does
    #[arg(long, hide = true)]
    unconfined: bool,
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
    /// The same, for a rank that is still starting [default: 5 times --hang-timeout]
    #[arg(long, value_name = "SECONDS", env = "MMT_START_TIMEOUT")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    start_timeout: Option<u32>,
    /// On SIGTERM or Ctrl-C, wait this long for the ranks to checkpoint
    #[arg(long, value_name = "SECONDS", env = "MMT_STOP_TIMEOUT", default_value_t = 120)]
    stop_timeout: u32,
    /// End when standard input closes
    #[arg(long)]
    pub exit_with_stdin: bool,
}

pub struct Config {
    pub coordinator: String,
    pub token: Bearer,
    pub trust: Trust,
    pub name: String,
    pub devices: Devices,
    pub roots: Roots,
    pub storage: Storage,
    pub host: Option<IpAddr>,
    pub health: Option<SocketAddr>,
    pub hang_timeout: Duration,
    pub start_timeout: Duration,
    pub stop_timeout: Duration,
    /// The program that runs a rank, and its arguments.
    pub rank_command: (PathBuf, Vec<String>),
}

impl Config {
    pub fn new(options: Options) -> anyhow::Result<Self> {
        let required = options.coordinator.zip(options.token_file);
        let (coordinator, token_file) = required.expect("clap requires them without a subcommand");
        let name = match options.name {
            Some(name) => name,
            None => nix::unistd::gethostname()?.to_string_lossy().into_owned(),
        };
        let program = std::env::current_exe().context("cannot find this program's own file")?;
        let roots = match options.unconfined {
            true => Roots::Unconfined,
            false => Roots::confined(&options.data_root, &token_file)?,
        };
        let start_timeout = options.start_timeout.unwrap_or(options.hang_timeout.saturating_mul(5));
        Ok(Self {
            devices: Devices::find(&options.devices, options.threads)?,
            roots,
            token: Bearer::from_file(&token_file)?,
            trust: options.trust,
            storage: Storage::new(options.storage),
            coordinator,
            name,
            host: options.host,
            health: options.health,
            hang_timeout: Duration::from_secs(options.hang_timeout.into()),
            start_timeout: Duration::from_secs(start_timeout.into()),
            stop_timeout: Duration::from_secs(options.stop_timeout.into()),
            rank_command: (program, vec!["rank".into()]),
        })
    }
}
