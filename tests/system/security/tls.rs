//! Certificates, and a cluster that speaks TLS.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::cluster::{Cluster, coordinator_command, daemon, refusal, start_coordinator};
use crate::harness::{Desk, assert_has, ended, hashes};
use crate::network::Network;

const TLS: &str = "--tls-cert tls/coordinator.pem --tls-key tls/coordinator.key";

#[test]
fn certs_keeps_keys_private_and_overwrites_nothing() {
    let desk = Desk::new();
    assert_has(&desk.fails(2, "certs tls --host https://head:7070"), "no scheme and no port");
    assert_has(&desk.ok("certs tls --host head"), TLS);
    for key in ["tls/ca.key", "tls/coordinator.key"] {
        assert_eq!(fs::metadata(desk.path(key)).unwrap().permissions().mode() & 0o777, 0o600);
    }
    let (ca, key) = (desk.read("tls/ca.pem"), desk.read("tls/coordinator.key"));
    assert_has(&desk.fails(2, "certs tls --host head"), "tls/coordinator.pem exists already");
    assert_eq!(desk.read("tls/coordinator.key"), key);

    // A renewed certificate holds for those who have the old CA, also as Windows saves it.
    fs::remove_file(desk.path("tls/coordinator.pem")).unwrap();
    fs::rename(desk.path("tls/coordinator.key"), desk.path("old.key")).unwrap();
    desk.ok("certs tls --host head,192.0.2.1");
    desk.write("windows.pem", format!("\u{feff}{}", ca.replace('\n', "\r\n")));
    let mismatched = "--tls-cert tls/coordinator.pem --tls-key old.key";
    let mismatched = coordinator_command(&desk, "127.0.0.1:0", mismatched);
    assert_has(&refusal(2, mismatched), "not a certificate and its key");
    Cluster::start_with(desk, TLS, "").ok("workers --ca-file windows.pem");
}

/// `mmtctl`, which exits with `code`, and a worker both give up and name the `problem`.
fn assert_turned_away(desk: &Desk, options: &str, code: i32, problem: &str) {
    assert_has(&desk.fails(code, &format!("workers {options}")), problem);
    let options = format!("--token-file state/worker.token --exit-with-stdin {options}");
    let worker = desk.on_host(desk.command(env!("CARGO_BIN_EXE_mmt-worker"), &options));
    assert_has(&refusal(2, worker), problem);
}

#[test]
fn a_wrong_ca_or_scheme_is_explained() {
    let mut desk = Desk::new();
    desk.ok("certs tls --host head");
    desk.ok("certs other --host head");
    desk.environment.push(("MMT_CA_FILE", "tls/ca.pem".into()));
    let (mut cluster, plain) = (Cluster::start_with(desk, TLS, ""), Cluster::start(&[], 1));
    let at = |scheme, cluster: &Cluster| {
        let url = cluster.read("state/address");
        format!("--coordinator {scheme}{}", url.split_once("://").unwrap().1)
    };
    for (options, code, problem) in [
        ("--ca-file other/ca.pem", 3, "not signed by a trusted CA; give the right ca.pem"),
        (&at("http://", &cluster), 3, "it speaks only TLS; use https://"),
        (&at("https://", &plain), 3, "it does not speak TLS"),
        ("--ca-file tls/ca.key", 2, "tls/ca.key: it holds no certificate"),
        ("--ca-file lost.pem", 2, "lost.pem: No such file"),
    ] {
        assert_turned_away(&cluster, options, code, problem);
    }
    cluster.add_worker(1, 1);
    assert_has(&cluster.ok(&format!("workers {}", at("", &cluster))), "node0");
}

#[test]
#[ignore = "needs root and iproute2"]
fn beyond_loopback_both_sides_insist_on_tls_unless_told() {
    let (mut desk, network) = (Desk::new(), Network::new());
    let address = format!("{}:7070", desk.host.insert(network.host()).address(0));
    let refused = refusal(2, coordinator_command(&desk, &address, ""));
    assert_has(&refused, "give --tls-cert and --tls-key");

    let (_coordinator, url) = start_coordinator(&desk, &address, "--insecure");
    desk.environment.push(("MMT_TOKEN_FILE", "state/user.token".into()));
    assert_turned_away(&desk, &format!("--coordinator {url}"), 2, "cross the network unencrypted");
    assert_turned_away(&desk, &format!("--coordinator {address}"), 3, "it does not speak TLS");
    desk.ok(&format!("workers --coordinator {address} --insecure"));
}

#[test]
#[ignore = "needs root and iproute2"]
fn three_hosts_train_for_a_user_who_sees_neither_data_nor_artifacts() {
    let (mut desk, network) = (Desk::new(), Network::new());
    let [head, laptop] = [(); 2].map(|()| network.host());
    let nodes = [(); 2].map(|()| network.host());
    for folder in ["data", "artifacts"] {
        fs::create_dir(desk.path(folder)).unwrap();
        laptop.hide(&desk.path(folder));
    }
    desk.write("data/pairs.tsv", "one\teins\ntwo\tzwei\n");
    desk.write(
        "job.yaml",
        "extends: tiny.yaml\nresources: {min: 2}\n\
         data: {pairs: [{format: synthetic, dialogues: 50}, \
         {format: tsv, path: data/pairs.tsv, columns: [en, de]}]}\n",
    );
    let alone = hashes(&desk.json("submit job.yaml --local --set resources.min=1"));

    // Only the second interface reaches the coordinator under a name of its certificate.
    desk.ok(&format!("certs tls --host {}", head.address(1)));
    let [wrong, right] = [0, 1].map(|net| format!("https://{}:7070", head.address(net)));
    desk.host = Some(head);
    let _coordinator =
        start_coordinator(&desk, "0.0.0.0:7070", &format!("--artifacts artifacts {TLS}"));
    desk.host = Some(laptop);
    desk.environment.extend([
        ("MMT_COORDINATOR", right),
        ("MMT_CA_FILE", "tls/ca.pem".into()),
        ("MMT_TOKEN_FILE", "state/user.token".into()),
    ]);
    assert_turned_away(&desk, &format!("--coordinator {wrong}"), 3, "not valid for name \"192.");

    // Ranks talk on that interface too, unless `--host` names the other.
    for (seed, net) in [(1, 1), (2, 0)] {
        let _workers = [0, 1].map(|node| {
            let mut options = format!(
                "--name node{node}-{seed} --token-file state/worker.token --devices cpu:1 \
                 --threads 1 --data-root data --exit-with-stdin"
            );
            if net == 0 {
                options += &format!(" --host {}", nodes[node].address(0));
            }
            let worker = desk.command(env!("CARGO_BIN_EXE_mmt-worker"), &options);
            daemon(nodes[node].wrap(&worker), &desk.path("workers.log"))
        });
        let sent_bytes = || [0, 1].map(|net| nodes[1].sent_bytes(net));
        let before = sent_bytes();
        desk.ok(&format!("submit job.yaml --set seed={seed} --output out{seed}"));
        let [on, off] = [net, 1 - net].map(|net| sent_bytes()[net] - before[net]);
        assert!(on > 500_000 && off < on / 2, "{on} and {off} bytes");
    }
    assert_eq!(hashes(&serde_json::from_str(&desk.read("out1/report.json")).unwrap()), alone);
    let find = desk.command("find", "data artifacts -mindepth 1");
    assert_eq!(ended(desk.on_host(find).output().unwrap(), 0).0, "");
}
