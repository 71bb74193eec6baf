//! The command line.

use std::net::SocketAddr;
use std::path::PathBuf;

use clap::Parser;

use crate::{dashboard, tls};

/// Keeps jobs, and hands their tasks to workers.
#[derive(Parser)]
#[command(name = "mmt-coordinator", version)]
// A unit's `OPTIONS` follow its own flags, and must be able to replace them.
#[command(args_override_self = true)]
pub struct Options {
    /// The folder for the job store and the tokens
    #[arg(long, value_name = "DIR")]
    pub state: PathBuf,
    /// Where to serve; port 0 takes any free one
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:7070")]
    pub listen: SocketAddr,
    /// Where results go: a folder that every worker sees under the same path, or
    /// s3://BUCKET/PREFIX [default: STATE/artifacts]
    #[arg(long, value_name = "DIR|URL")]
    pub artifacts: Option<PathBuf>,
    /// Give a worker up after this much silence
    #[arg(long, value_name = "SECONDS", default_value_t = 10)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    pub worker_timeout: u32,
    /// The largest file that `mmtctl submit` may upload
    #[arg(long, value_name = "MIB", default_value_t = 10_240)]
    pub max_upload_mib: u32,
    #[command(flatten)]
    pub dashboard: dashboard::Options,
    #[command(flatten)]
    pub tls: tls::Options,
    /// End when standard input closes
    #[arg(long)]
    pub exit_with_stdin: bool,
}
