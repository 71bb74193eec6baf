//! A rank's NCCL group: who is in it, and who is to blame when it fails.

use std::net::IpAddr;
use std::thread;
use std::time::Duration;

use mmt_ops::gpu::Topology;
use mmt_ops::{Error, Peers, Result};
use serde::{Deserialize, Serialize};

const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// What each rank on a GPU tells the others.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Contact {
    pub address: IpAddr,
    pub host_name: String,
    pub nccl_version: String,
    /// Only rank 0 has one.
    pub nccl_id: String,
}

impl Contact {
    pub fn new(rank: usize, address: IpAddr) -> Result<Self> {
        let host_name = nix::unistd::gethostname().unwrap_or_default();
        Ok(Self {
            address: address.to_canonical(),
            host_name: host_name.to_string_lossy().into_owned(),
            nccl_version: mmt_ops::nccl_version()?.to_string(),
            nccl_id: if rank == 0 { mmt_ops::nccl_id()? } else { String::new() },
        })
    }

    /// NCCL gives an address, or the name that it resolves to, which may have a domain.
    fn answers_to(&self, host: &str) -> bool {
        let short = |name: &str| name.split('.').next().map(str::to_ascii_lowercase);
        match host.split('%').next().unwrap_or(host).parse::<IpAddr>() {
            Ok(address) => address.to_canonical() == self.address,
            Err(_) => short(host) == short(&self.host_name),
        }
    }
}

pub struct Group {
    pub peers: Peers,
    contacts: Vec<Contact>,
}

impl Group {
    /// Takes every rank's contact, in rank order.
    pub fn new(rank: usize, contacts: Vec<Contact>) -> Result<Self> {
        let first = &contacts[0];
        if let Some(other) = contacts.iter().find(|it| it.nccl_version != first.nccl_version) {
            return Err(Error::Environment(format!(
                "{} loads NCCL {}, and {} loads {}; install the same version on all workers",
                first.host_name, first.nccl_version, other.host_name, other.nccl_version
            )));
        }
        let nodes = contacts
            .chunk_by(|one, other| {
                (one.address, &one.host_name) == (other.address, &other.host_name)
            })
            .map(<[Contact]>::len);
        let peers = Peers::new(first.nccl_id.clone(), Topology { rank, nodes: nodes.collect() });
        Ok(Self { peers, contacts })
    }

    /// Waits until NCCL's own threads meet an error. The engine would only hang on it.
    pub fn await_failure(&self) -> Error {
        loop {
            if let Some(error) = self.peers.communicator().and_then(|it| it.failure()) {
                return error;
            }
            thread::sleep(POLL_INTERVAL);
        }
    }

    /// Another rank on the node that an error of NCCL names, which it writes as `host<port>`.
    pub fn blame(&self, error: &str) -> Option<usize> {
        let others = || (0..self.contacts.len()).filter(|&rank| rank != self.peers.topology.rank);
        let hosts = error.split_whitespace().filter_map(|word| Some(word.split_once('<')?.0));
        // A failed connection may name both of its ends.
        let is_here = |rank: &usize| {
            self.contacts[*rank].address == self.contacts[self.peers.topology.rank].address
        };
        let named =
            hosts.filter_map(|host| others().find(|&it| self.contacts[it].answers_to(host)));
        named.min_by_key(is_here)
    }
}

#[cfg(test)]
pub mod tests {
    use super::*;

    /// The contacts of ranks on the nodes of these numbers.
    pub fn contacts(nodes: &[u8]) -> Vec<Contact> {
        let contact = |&node: &u8| Contact {
            address: [192, 0, 2, node].into(),
            host_name: format!("node{node}"),
            nccl_version: "2.29.3".into(),
            nccl_id: "id".into(),
        };
        nodes.iter().map(contact).collect()
    }

    #[test]
    fn neighbouring_ranks_of_one_machine_form_a_node() {
        let group = Group::new(3, contacts(&[1, 1, 1, 2, 3, 3])).unwrap();
        assert_eq!(group.peers.topology, Topology { rank: 3, nodes: vec![3, 1, 2] });
    }

    #[test]
    fn nodes_with_different_versions_are_named() {
        let mut contacts = contacts(&[1, 2]);
        contacts[1].nccl_version = "2.27.7".into();
        let error = Group::new(0, contacts).err().unwrap();
        assert!(error.to_string().starts_with("node1 loads NCCL 2.29.3, and node2 loads 2.27.7;"));
    }

    #[test]
    fn an_error_of_nccl_is_traced_to_its_node() {
        let group = Group::new(0, contacts(&[1, 1, 2, 2, 21])).unwrap();
        for (error, rank) in [
            ("socketProgress: Connection closed by remote peer node2.example.org<41234>", Some(2)),
            ("socketProgress: Connection closed by remote peer 192.0.2.1<41234>", Some(1)),
            ("NET/IB: Got completion from peer 192.0.2.21<5007> with status=12 opcode=0", Some(4)),
            ("from 192.0.2.1<40000> to 192.0.2.2<40001> failed", Some(2)),
            ("socketPollConnect: connect to 192.0.2.9<40001> returned No route to host", None),
            ("Cuda failure 'out of memory'", None),
        ] {
            assert_eq!(group.blame(error), rank, "{error}");
        }
    }
}
