//! Certificates, and a cluster that speaks TLS.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::cluster::{Cluster, coordinator_command, daemon, refusal, start_coordinator};
use crate::harness::{Workdir, assert_has, ended, hashes};
use crate::network::Network;

const TLS: &str = "--tls-cert tls/coordinator.pem --tls-key tls/coordinator.key";

#[test]
fn certs_keeps_keys_private_and_overwrites_nothing() {
    let workdir = Workdir::new();
    assert_has(&workdir.fails(2, "certs tls --host https://head:7070"), "no scheme and no port");
    assert_has(&workdir.ok("certs tls --host head"), TLS);
    for key in ["tls/ca.key", "tls/coordinator.key"] {
        assert_eq!(fs::metadata(workdir.path(key)).unwrap().permissions().mode() & 0o777, 0o600);
    }
    let (ca, key) = (workdir.read("tls/ca.pem"), workdir.read("tls/coordinator.key"));
    assert_has(&workdir.fails(2, "certs tls --host head"), "tls/coordinator.pem exists already");
    assert_eq!(workdir.read("tls/coordinator.key"), key);

    // A renewed certificate holds for those who have the old CA, also as Windows saves it.
    fs::remove_file(workdir.path("tls/coordinator.pem")).unwrap();
    fs::rename(workdir.path("tls/coordinator.key"), workdir.path("old.key")).unwrap();
    workdir.ok("certs tls --host head,192.0.2.1");
    workdir.write("windows.pem", format!("\u{feff}{}", ca.replace('\n', "\r\n")));
    let mismatched = "--tls-cert tls/coordinator.pem --tls-key old.key";
    let mismatched = coordinator_command(&workdir, "127.0.0.1:0", mismatched);
    assert_has(&refusal(2, mismatched), "not a certificate and its key");
    Cluster::start_with(workdir, TLS, "").ok("workers --ca-file windows.pem");
}

/// `mmtctl`, which exits with `code`, and a worker both give up and name the `problem`.
fn assert_turned_away(workdir: &Workdir, options: &str, code: i32, problem: &str) {
    assert_has(&workdir.fails(code, &format!("workers {options}")), problem);
    let options = format!("--token-file state/worker.token --exit-with-stdin {options}");
    let worker = workdir.on_host(workdir.command(env!("CARGO_BIN_EXE_mmt-worker"), &options));
    assert_has(&refusal(2, worker), problem);
}

#[test]
fn a_wrong_ca_or_scheme_is_explained() {
    let mut workdir = Workdir::new();
    workdir.ok("certs tls --host head");
    workdir.ok("certs other --host head");
    workdir.environment.push(("MMT_CA_FILE", "tls/ca.pem".into()));
    let (mut cluster, plain) = (Cluster::start_with(workdir, TLS, ""), Cluster::start(&[], 1));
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
    let (mut workdir, network) = (Workdir::new(), Network::new());
    let address = format!("{}:7070", workdir.host.insert(network.host()).address(0));
    let refused = refusal(2, coordinator_command(&workdir, &address, ""));
    assert_has(&refused, "give --tls-cert and --tls-key");

    let (_coordinator, url) = start_coordinator(&workdir, &address, "--insecure");
    workdir.environment.push(("MMT_TOKEN_FILE", "state/user.token".into()));
    assert_turned_away(
        &workdir,
        &format!("--coordinator {url}"),
        2,
        "cross the network unencrypted",
    );
    assert_turned_away(&workdir, &format!("--coordinator {address}"), 3, "it does not speak TLS");
    workdir.ok(&format!("workers --coordinator {address} --insecure"));
}

#[test]
#[ignore = "needs root and iproute2"]
fn three_hosts_train_for_a_user_who_sees_neither_data_nor_artifacts() {
    let (mut workdir, network) = (Workdir::new(), Network::new());
    let [head, laptop] = [(); 2].map(|()| network.host());
    let nodes = [(); 2].map(|()| network.host());
    for folder in ["data", "artifacts"] {
        fs::create_dir(workdir.path(folder)).unwrap();
        laptop.hide(&workdir.path(folder));
    }
    workdir.write("data/pairs.tsv", "one\teins\ntwo\tzwei\n");
    workdir.write(
        "job.yaml",
        "extends: tiny.yaml\nresources: {min: 2}\n\
         data: {pairs: [{format: synthetic, dialogues: 50}, \
         {format: tsv, path: data/pairs.tsv, columns: [en, de]}]}\n",
    );
    let alone = hashes(&workdir.json("submit job.yaml --local --set resources.min=1"));

    // Only the second interface reaches the coordinator under a name of its certificate.
    workdir.ok(&format!("certs tls --host {}", head.address(1)));
    let [wrong, right] = [0, 1].map(|net| format!("https://{}:7070", head.address(net)));
    workdir.host = Some(head);
    let _coordinator =
        start_coordinator(&workdir, "0.0.0.0:7070", &format!("--artifacts artifacts {TLS}"));
    workdir.host = Some(laptop);
    workdir.environment.extend([
        ("MMT_COORDINATOR", right),
        ("MMT_CA_FILE", "tls/ca.pem".into()),
        ("MMT_TOKEN_FILE", "state/user.token".into()),
    ]);
    assert_turned_away(&workdir, &format!("--coordinator {wrong}"), 3, "not valid for name \"192.");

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
            let worker = workdir.command(env!("CARGO_BIN_EXE_mmt-worker"), &options);
            daemon(nodes[node].wrap(&worker), &workdir.path("workers.log"))
        });
        let sent_bytes = || [0, 1].map(|net| nodes[1].sent_bytes(net));
        let before = sent_bytes();
        workdir.ok(&format!("submit job.yaml --set seed={seed} --output out{seed}"));
        let [on, off] = [net, 1 - net].map(|net| sent_bytes()[net] - before[net]);
        assert!(on > 500_000 && off < on / 2, "{on} and {off} bytes");
    }
    assert_eq!(hashes(&serde_json::from_str(&workdir.read("out1/report.json")).unwrap()), alone);
    let find = workdir.command("find", "data artifacts -mindepth 1");
    assert_eq!(ended(workdir.on_host(find).output().unwrap(), 0).0, "");
}
