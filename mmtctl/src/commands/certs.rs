//! `certs`: makes a certificate authority, and a certificate for a coordinator.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use rcgen::{
    BasicConstraints, Certificate, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa,
    Issuer, KeyPair, KeyUsagePurpose,
};
use serde_json::json;

use crate::Global;
use crate::failure::{Failure, Result};
use crate::new_files::{self, NewFile};
use crate::terminal::{print, print_json, printable, shell_word};

const CA: [&str; 2] = ["ca.pem", "ca.key"];
const COORDINATOR: [&str; 2] = ["coordinator.pem", "coordinator.key"];
const LOOPBACK: [&str; 3] = ["localhost", "127.0.0.1", "::1"];
const DAY: Duration = Duration::from_secs(24 * 60 * 60);

#[derive(clap::Args)]
pub struct Args {
    /// The folder to write; a CA that is there already is used again
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// A name or an IP address under which the coordinator is reached; may be repeated
    #[arg(long, value_name = "NAME", required = true, value_delimiter = ',', value_parser = host)]
    host: Vec<String>,
    /// How long the coordinator's certificate lasts
    #[arg(long, default_value_t = 3650, value_parser = clap::value_parser!(u32).range(1..=36500))]
    days: u32,
}

pub fn run(args: Args, global: &Global) -> Result {
    let paths = |names: [&str; 2]| names.map(|name| args.folder.join(name));
    let (ca, own) = (paths(CA), paths(COORDINATOR));
    let has_ca = ca.iter().all(|path| path.exists());
    let failed = || Failure::cannot("make a certificate");
    let ca_key = if has_ca { read_key(&ca[1])? } else { KeyPair::generate().map_err(failed())? };
    let mut files = Vec::new();
    if !has_ca {
        files.extend(pem_files(&ca, &authority().self_signed(&ca_key).map_err(failed())?, &ca_key));
    }
    let (key, issuer) = (KeyPair::generate().map_err(failed())?, Issuer::new(authority(), ca_key));
    let certificate = server(&args).and_then(|server| server.signed_by(&key, &issuer));
    files.extend(pem_files(&own, &certificate.map_err(failed())?, &key));
    new_files::write_all(&files)?;

    let [ca, certificate, key] = [&ca[0], &own[0], &own[1]].map(|path| path.display().to_string());
    if global.json {
        return print_json(&json!({"ca_file": ca, "tls_cert": certificate, "tls_key": key}));
    }
    let [ca, certificate, key] = [ca, certificate, key].map(|path| shell_word(&path).to_string());
    print(printable(&format!(
        "For mmt-coordinator:        --tls-cert {certificate} --tls-key {key}\n\
         For mmt-worker and mmtctl:  --ca-file {ca}"
    )))
}

fn host(text: &str) -> std::result::Result<String, &'static str> {
    let is_label = |label: &str| {
        !label.is_empty() && label.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
    };
    if text.parse::<std::net::IpAddr>().is_ok() || text.split('.').all(is_label) {
        return Ok(text.into());
    }
    Err("give a host name or an IP address, with no scheme and no port")
}

/// The CA has the same parameters every time, so that the key alone is enough to sign again.
fn authority() -> CertificateParams {
    let mut params = CertificateParams::default();
    params.distinguished_name.push(DnType::CommonName, "mmt CA");
    params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
    params
}

fn server(args: &Args) -> std::result::Result<CertificateParams, rcgen::Error> {
    let names = args.host.iter().cloned().chain(LOOPBACK.map(String::from));
    let mut params = CertificateParams::new(names.collect::<Vec<_>>())?;
    params.distinguished_name.push(DnType::CommonName, "mmt coordinator");
    params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
    params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
    params.use_authority_key_identifier_extension = true;
    let now = SystemTime::now();
    // Other machines' clocks may be behind.
    params.not_before = (now - DAY).into();
    params.not_after = (now + DAY * args.days).into();
    Ok(params)
}

fn read_key(path: &Path) -> Result<KeyPair> {
    let cannot = || format!("use {}", path.display());
    let pem = fs::read_to_string(path).map_err(Failure::cannot(cannot()))?;
    KeyPair::from_pem(&pem).map_err(Failure::cannot(cannot()))
}

fn pem_files(paths: &[PathBuf; 2], certificate: &Certificate, key: &KeyPair) -> [NewFile; 2] {
    [
        NewFile::new(paths[0].clone(), certificate.pem()).with_mode(0o644),
        NewFile::new(paths[1].clone(), key.serialize_pem()).with_mode(0o600),
    ]
}
