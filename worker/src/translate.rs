//! `mmt-worker session`, which answers `mmtctl` over standard input and output.
//!
//! It computes whatever has arrived without waiting for more, so it serves a file and a chat
//! alike. [`mmt_translate::protocol`] declares the messages.

mod pipes;
mod queue;
mod session;
mod work;

use std::io;
use std::process::ExitCode;
use std::sync::Arc;

use nix::sys::signal::{SigSet, Signal};

use self::queue::Policy;
use self::session::Session;
use self::work::Work;

/// Answer the requests of mmtctl on standard input
#[derive(clap::Args)]
pub struct Args {
    /// Work for a server: leave signals to it, end as soon as it does, and log no chat text
    #[arg(long)]
    supervised: bool,
    /// Let a short request interrupt the work on longer ones
    #[arg(long)]
    shortest_first: bool,
}

pub fn run(args: Args) -> ExitCode {
    if args.supervised {
        // A signal to all of the server's processes must lose no request.
        let signals = SigSet::from_iter([Signal::SIGINT, Signal::SIGTERM, Signal::SIGHUP]);
        signals.thread_block().expect("these can be blocked");
        mmt_translate::protocol::hide_panic_messages();
    }
    let work = Arc::<Work>::default();
    let policy = if args.shortest_first { Policy::SHORTEST_FIRST } else { Policy::IN_ORDER };
    let at_end = move || {
        if args.supervised {
            // The server has been killed, so nobody awaits the work that is left.
            std::process::exit(0);
        }
    };
    let lines = pipes::listen(work.clone(), policy.lines_ahead, at_end);
    let serve = move || Ok(Session::new(lines, &work, policy).serve());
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
