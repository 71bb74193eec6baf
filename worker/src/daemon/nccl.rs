//! What the daemon tells NCCL through a rank's environment, and what it reads from NCCL's log.

use std::collections::{BTreeSet, HashMap};
use std::net::IpAddr;
use std::path::PathBuf;
use std::{env, fs};

use nix::ifaddrs::getifaddrs;

/// The NCCL settings that this machine's user has made.
pub struct Settings {
    environment: HashMap<String, String>,
    /// Those of `nccl.conf`, which NCCL uses where the environment says nothing.
    files: HashMap<String, String>,
}

/// How a rank on one of several GPUs is started.
#[derive(Debug, Default, PartialEq)]
pub struct Setup {
    pub variables: Vec<(&'static str, String)>,
    /// Whether the lines at the level INFO are only for the daemon.
    pub hides_info: bool,
}

impl Settings {
    pub fn of_this_machine() -> Self {
        let text = |text: std::ffi::OsString| text.to_string_lossy().into_owned();
        let own = env::var_os("NCCL_CONF_FILE").map(PathBuf::from);
        let own = own.or_else(|| Some(env::home_dir()?.join(".nccl.conf")));
        let files =
            ["/etc/nccl.conf".into()].into_iter().chain(own).map(fs::read_to_string::<PathBuf>);
        Self {
            environment: env::vars_os().map(|(name, value)| (text(name), text(value))).collect(),
            files: files.flatten().flat_map(|file| parse(&file)).collect(),
        }
    }

    fn get(&self, name: &str) -> Option<&str> {
        self.environment.get(name).or_else(|| self.files.get(name)).map(String::as_str)
    }

    /// `host` is the address at which other ranks reach this machine. It `is_given` by `--host`, or
    /// else is the one that reaches the coordinator.
    pub fn setup(&self, host: IpAddr, is_given: bool) -> Result<Setup, String> {
        let mut setup = self.logging();
        // Otherwise a call may return before it has queued its work, which later kernels would pass.
        if self.get("NCCL_COMM_BLOCKING").is_some() {
            setup.variables.push(("NCCL_COMM_BLOCKING", "1".into()));
        }
        let host = host.to_canonical();
        // A guess gives way to `nccl.conf`. Loopback would shut out the workers on other machines.
        let is_poor_guess = self.files.contains_key("NCCL_SOCKET_IFNAME") || host.is_loopback();
        if !self.environment.contains_key("NCCL_SOCKET_IFNAME") && (is_given || !is_poor_guess) {
            let family = if host.is_ipv4() { "AF_INET" } else { "AF_INET6" };
            // Without the equals sign, eth1 would match eth10 too.
            setup.variables.push(("NCCL_SOCKET_IFNAME", format!("={}", interface(host)?)));
            setup.variables.push(("NCCL_SOCKET_FAMILY", family.into()));
        }
        Ok(setup)
    }

    fn logging(&self) -> Setup {
        let level = self.get("NCCL_DEBUG").map(str::to_ascii_uppercase);
        let is_verbose = matches!(level.as_deref(), Some("INFO" | "ABORT" | "TRACE"));
        // NCCL flushes a file after each line, but standard output only when its buffer is full.
        let unbuffered = ("NCCL_DEBUG_FILE", "/dev/stderr".to_owned());
        let (variables, hides_info) = match self.get("NCCL_DEBUG_FILE") {
            Some(_) if level.is_some() => (Vec::new(), false),
            Some(_) => (vec![("NCCL_DEBUG", "WARN".into())], false),
            None if is_verbose => (vec![unbuffered], false),
            // NCCL names its transports only in its log, and only at this level.
            None => {
                let info = [("NCCL_DEBUG", "INFO".into()), ("NCCL_DEBUG_SUBSYS", "INIT".into())];
                ([unbuffered].into_iter().chain(info).collect(), true)
            }
        };
        Setup { variables, hides_info }
    }
}

fn parse(file: &str) -> Vec<(String, String)> {
    let settings = file.lines().filter_map(|line| line.split_once('='));
    settings.map(|(name, value)| (name.into(), value.into())).collect()
}

/// The name of the network interface that has the address.
fn interface(host: IpAddr) -> Result<String, String> {
    let mut all = getifaddrs().map_err(|cause| format!("cannot list the interfaces: {cause}"))?;
    let found = all.find(|interface| {
        interface.address.is_some_and(|address| match host {
            IpAddr::V4(host) => address.as_sockaddr_in().is_some_and(|it| it.ip() == host),
            IpAddr::V6(host) => address.as_sockaddr_in6().is_some_and(|it| it.ip() == host),
        })
    });
    found.map(|interface| interface.interface_name).ok_or_else(|| {
        format!("no network interface of this machine has the address {host}; correct --host")
    })
}

/// What follows the prefix of a line at the level INFO.
pub fn info(line: &str) -> Option<&str> {
    Some(line.split_once(" NCCL INFO ")?.1)
}

/// The ways in which a rank has reached its peers so far.
#[derive(Default)]
pub struct Transports(BTreeSet<String>);

impl Transports {
    /// Reads an [`info`] such as `Channel 00/0 : 7[7] -> 8[0] [send] via NET/IB/0/GDRDMA`, and gives
    /// all the transports if it adds one.
    pub fn note(&mut self, info: &str) -> Option<String> {
        let mut path = info.strip_prefix("Channel ")?.split_once(" via ")?.1.split('/');
        let name = match (path.next()?, path.next()?) {
            ("P2P", _) => "NVLink or PCIe",
            ("SHM", _) => "shared memory",
            ("NET", "Socket") => "sockets",
            ("NET", network) if network.starts_with("IB") => "InfiniBand",
            ("NET", plugin) => plugin,
            _ => return None,
        };
        self.0.insert(name.into()).then(|| Vec::from_iter(self.0.iter().cloned()).join(", "))
    }
}

#[cfg(test)]
mod tests {
    use std::net::Ipv4Addr;

    use super::*;

    const LOOPBACK: IpAddr = IpAddr::V4(Ipv4Addr::LOCALHOST);

    fn setup(
        environment: &str,
        file: &str,
        host: IpAddr,
        is_given: bool,
    ) -> Result<String, String> {
        let [environment, files] = [environment, file].map(|it| parse(it).into_iter().collect());
        let setup = Settings { environment, files }.setup(host, is_given)?;
        let words = setup.variables.iter().map(|(name, value)| format!("{}={value}", &name[5..]));
        Ok(Vec::from_iter(words.chain(setup.hides_info.then(|| "hidden".into()))).join(" "))
    }

    #[test]
    fn warnings_are_logged_by_default_and_the_users_own_settings_stand() {
        let quiet = "DEBUG_FILE=/dev/stderr DEBUG=INFO DEBUG_SUBSYS=INIT hidden";
        for (environment, file, expected) in [
            ("", "", quiet),
            ("NCCL_DEBUG=WARN", "NCCL_DEBUG=INFO", quiet),
            ("NCCL_DEBUG=info", "", "DEBUG_FILE=/dev/stderr"),
            ("", "# a comment\nNCCL_DEBUG=TRACE\n", "DEBUG_FILE=/dev/stderr"),
            ("NCCL_DEBUG_FILE=log", "", "DEBUG=WARN"),
            ("NCCL_DEBUG_FILE=log\nNCCL_DEBUG=INFO", "", ""),
        ] {
            assert_eq!(setup(environment, file, LOOPBACK, false).unwrap(), expected);
        }
    }

    #[test]
    fn calls_block_whatever_the_machine_says() {
        let (silent, eager) = ("NCCL_DEBUG_FILE=log\nNCCL_DEBUG=INFO", "NCCL_COMM_BLOCKING=0");
        for (environment, file) in [(eager, silent), (silent, eager)] {
            assert_eq!(setup(environment, file, LOOPBACK, false).unwrap(), "COMM_BLOCKING=1");
        }
    }

    #[test]
    fn the_workers_host_picks_the_interface() {
        let silent = "NCCL_DEBUG_FILE=log\nNCCL_DEBUG=INFO\n";
        let (own, nowhere) = ("NCCL_SOCKET_IFNAME=ib0", IpAddr::from([192, 0, 2, 77]));
        let named =
            format!("SOCKET_IFNAME=={} SOCKET_FAMILY=AF_INET", interface(LOOPBACK).unwrap());
        assert!(named.starts_with("SOCKET_IFNAME==lo"), "{named}");
        assert_eq!(setup(silent, own, LOOPBACK, true).unwrap(), named);
        assert_eq!(setup(&format!("{silent}{own}"), "", LOOPBACK, true).unwrap(), "");
        assert_eq!(setup(silent, own, nowhere, false).unwrap(), "");
        for is_given in [true, false] {
            let error = setup(silent, "", nowhere, is_given).unwrap_err();
            assert!(error.ends_with("has the address 192.0.2.77; correct --host"), "{error}");
        }
    }

    #[test]
    fn each_transport_is_named_once() {
        let mut transports = Transports::default();
        let noted = [
            "Channel 00/08 :    0   1   2   3",
            "Channel 00/0 : 0[0] -> 1[1] via P2P/CUMEM/read",
            "Channel 01/0 : 0[0] -> 1[1] via P2P/direct pointer",
            "Channel 00/1 : 0[0] -> 8[0] [send] via NET/IB/0(1)/GDRDMA/Shared",
            "Channel 00 : 0[0] -> 2[2] via SHM/direct/direct",
            "Channel 00/0 : 9[1] -> 0[0] [receive] via NET/Socket/0",
            "Channel 00/0 : 9[1] -> 0[0] [receive] via NET/AWS Libfabric/3/GDRDMA",
        ]
        .map(|info| transports.note(info));
        assert_eq!(noted[..3], [None, Some("NVLink or PCIe".to_owned()), None]);
        let all = "AWS Libfabric, InfiniBand, NVLink or PCIe, shared memory, sockets";
        assert_eq!(noted[6].as_deref(), Some(all));
    }
}
