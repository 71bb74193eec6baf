//! Hosts made of namespaces, on two networks that reach nothing else. It needs root and iproute2.

mod mounts;

use std::cell::Cell;
use std::io::Read;
use std::path::Path;
use std::process::{Command, Stdio};

use crate::harness::{Process, ended};

/// The start of the addresses on each host's `eth0` and `eth1`.
const SUBNETS: [&str; 2] = ["192.0.2", "198.51.100"];

pub struct Network {
    switch: Host,
    hosts: Cell<usize>,
}

impl Network {
    pub fn new() -> Self {
        let switch = Host::new(254);
        for net in 0..SUBNETS.len() {
            switch.run(&format!("ip link add name bridge{net} up type bridge"));
        }
        Self { switch, hosts: Cell::new(0) }
    }

    /// A new host, with an interface on each network.
    pub fn host(&self) -> Host {
        self.hosts.update(|hosts| hosts + 1);
        let host = Host::new(self.hosts.get());
        for net in 0..SUBNETS.len() {
            let (port, pid) = (format!("port{}-{net}", host.number), host.keeper.0.id());
            self.switch.run(&format!(
                "ip link add name {port} up master bridge{net} type veth peer name eth{net} netns {pid}"
            ));
            host.run(&format!("ip address add {}/24 dev eth{net}", host.address(net)));
            host.run(&format!("ip link set eth{net} up"));
        }
        host
    }
}

pub struct Host {
    number: usize,
    /// The namespaces last as long as it does, and it ends with the test.
    keeper: Process,
}

impl Host {
    fn new(number: usize) -> Self {
        let mut command = Command::new("unshare");
        command.args(["--net", "--mount", "sh", "-c", "echo; exec cat"]);
        let mut keeper =
            Process(command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap());
        // Until it speaks, it may still be in this machine's own namespaces.
        keeper.0.stdout.as_mut().unwrap().read_exact(&mut [0]).expect("unshare needs root");
        let host = Self { number, keeper };
        host.run("ip link set lo up");
        host
    }

    /// The address of `eth0` or `eth1`.
    pub fn address(&self, net: usize) -> String {
        format!("{}.{}", SUBNETS[net], self.number)
    }

    /// The same program, arguments, folder and environment, on this host and with no more
    /// processes. Standard input and output are not carried over.
    pub fn wrap(&self, inner: &Command) -> Command {
        let mut command = Command::new("nsenter");
        command.args(["--net", "--mount", "--target", &self.keeper.0.id().to_string()]);
        command.args(["env", "--chdir"]).arg(inner.get_current_dir().unwrap_or(Path::new("/")));
        command.arg(inner.get_program()).args(inner.get_args()).stdin(Stdio::null());
        for (name, value) in inner.get_envs() {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        command
    }

    /// Runs a line of shell, which must succeed, and gives its standard output.
    pub fn run(&self, line: &str) -> String {
        ended(self.wrap(Command::new("sh").args(["-c", line])).output().unwrap(), 0).0
    }

    /// Makes a folder look empty from this host.
    pub fn hide(&self, folder: &Path) {
        self.run(&format!("mount --types tmpfs hidden '{}'", folder.display()));
    }

    pub fn sent_bytes(&self, net: usize) -> u64 {
        let json = self.run(&format!("ip -json -statistics link show eth{net}"));
        let links: serde_json::Value = serde_json::from_str(&json).unwrap();
        links[0]["stats64"]["tx"]["bytes"].as_u64().unwrap()
    }

    /// Drops every packet between this host and the others, with no word to either. It needs nftables.
    pub fn cut_off(&self) {
        self.run(
            "nft 'table inet cut {
                chain inward { type filter hook input priority 0; iifname != lo drop; }
                chain outward { type filter hook postrouting priority 0; oifname != lo drop; }
            }'",
        );
    }

    pub fn reconnect(&self) {
        self.run("nft delete table inet cut");
    }
}
