//! Runs one all-reduce over all of this machine's GPUs.

use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use mmt_ops::gpu::Topology;
use mmt_ops::{Gpu, Layout, Peers, Precision};

use super::Check;

/// NCCL waits for ever for a rank that cannot come.
const PATIENCE: Duration = Duration::from_secs(90);
/// NCCL's start overflows a thread's usual stack.
const STACK_BYTES: usize = 64 << 20;
const FLOATS: usize = 1 << 20;

pub(super) fn version() -> Check {
    let found = mmt_ops::nccl_version().map(|version| version.to_string());
    Check::new("NCCL version", found.map_err(|error| error.to_string()), "install a newer NCCL")
}

pub(super) fn all_reduce(gpus: usize) -> Check {
    let remedy = "run this again with NCCL_DEBUG=WARN for NCCL's reason; it is often mended by a \
                  larger /dev/shm, NCCL_SOCKET_IFNAME or NCCL_P2P_DISABLE=1";
    Check::new("NCCL all-reduce", sum_on_all(gpus), remedy)
}

fn sum_on_all(ranks: usize) -> Result<String, String> {
    let id = mmt_ops::nccl_id().map_err(|error| error.to_string())?;
    let (sender, verdicts) = mpsc::channel();
    for rank in 0..ranks {
        let (sender, peers) =
            (sender.clone(), Peers::new(id.clone(), Topology { rank, nodes: vec![ranks] }));
        let thread = thread::Builder::new().stack_size(STACK_BYTES);
        thread.spawn(move || sender.send(sums_right(peers))).map_err(|error| error.to_string())?;
    }
    for _ in 0..ranks {
        match verdicts.recv_timeout(PATIENCE) {
            Ok(Ok(true)) => {}
            Ok(Ok(false)) => return Err("a sum came out wrong".into()),
            Ok(Err(error)) => return Err(error.to_string()),
            Err(_) => return Err(format!("no answer in {} s", PATIENCE.as_secs())),
        }
    }
    Ok(format!(
        "{FLOATS} floats summed right over {ranks} rank{}",
        if ranks == 1 { "" } else { "s" }
    ))
}

fn sums_right(peers: Peers) -> mmt_ops::Result<bool> {
    let multiples =
        |of: usize| (0..FLOATS).map(|index| (of * (index % 1000)) as f32).collect::<Vec<_>>();
    let (rank, ranks) = (peers.topology.rank, peers.topology.ranks());
    let (mut values, expected) = (multiples(rank + 1), multiples((1..=ranks).sum()));
    let gpu = Gpu { ordinal: rank, precision: Precision::F32, graphs: false, peers: Some(peers) };
    mmt_ops::open_cuda_untried(&Layout::new(16, 16), &gpu)?.sum_values(&mut values)?;
    Ok(values == expected)
}
