//! `data fetch`: public corpora, each at a fixed commit.

use std::fs;
use std::io::{ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::time::Duration;

use reqwest::blocking::{Client, Response};
use sha2::{Digest, Sha256};

use crate::Global;
use crate::failure::{Failure, Result};
use crate::terminal::{note, output_failure, print, print_json};

/// The longest silence that is waited out.
const TIMEOUT: Duration = Duration::from_secs(60);
/// Five times the largest file.
const MAX_FILE_BYTES: u64 = 16 << 20;

#[derive(clap::Args)]
pub struct Args {
    corpus: Name,
    /// Where to put its files [default: a folder of the corpus's name]
    #[arg(value_name = "DIR")]
    folder: Option<PathBuf>,
    /// A server that has each file at URL/OWNER/REPOSITORY/COMMIT/PATH
    #[arg(long, value_name = "URL", env = "MMT_DATA_MIRROR")]
    #[arg(default_value = "https://raw.githubusercontent.com")]
    mirror: reqwest::Url,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Name {
    /// English-German chats of the WMT20 chat task
    Bcontrast,
    /// English-Chinese chats
    Bmeld,
}

struct Release {
    name: &'static str,
    /// The repository, the commit and the folder in it.
    place: &'static str,
    /// Each file's name and SHA-256.
    files: &'static [(&'static str, &'static str)],
    credit: &'static str,
}

const BCONTRAST: Release = Release {
    name: "bcontrast",
    place: "Unbabel/BConTrasT/96f33050c704eea1c10da6e8effcfb5495539e74",
    files: &[
        ("train.json", "9bfef7e7f7cf4f80dd766ed1396e80e5b3535b71bc8052e0b9adcbf753f40a4d"),
        ("dev.json", "b4b001dd093b5b1719d83bd2b6ad367bb7ed2c2793feb4ce751c3d1ff4485f72"),
        ("test1_corpus.json", "b8e2e24d1675e4104abd0f6278a72bbb9df3c24ff0bb826827cbd453b7af8dc4"),
        (
            "test1_corpus-with_gold_references.json",
            "fc07d22a8fee7172539e8cb3f83bee7eb0ebc949d0d4abae11e0791ff0c2f2a8",
        ),
    ],
    credit: "BConTrasT is by Farajian, Lopes, Martins, Maruf and Haffari, under CC BY-SA 4.0.",
};

const BMELD: Release = Release {
    name: "bmeld",
    place: "XL2248/CPCC/34c9d87e877539e182e76e4d36f5a342dead2670/BMELD_data",
    files: &[
        ("train_sent_emo.csv", "566ec503f6ce49f9305a9d70c9562d204c60bb8e3619fd6839b5e9b6074c88a0"),
        ("dev_sent_emo.csv", "287cdacb42afafab74b0285dc2086db96f9b59ccb82ae662b1be419b133323c4"),
        ("test_sent_emo.csv", "289316020ebacdb6fec3e177975e569ef60068a244e8094ef569ada4cde544a9"),
    ],
    credit: "BMELD is by Liang, Meng, Chen, Xu and Zhou, from MELD by Poria et al. \
             It states no licence.",
};

pub fn run(args: &Args, global: &Global) -> Result {
    let release = match args.corpus {
        Name::Bcontrast => BCONTRAST,
        Name::Bmeld => BMELD,
    };
    let folder = args.folder.as_deref().unwrap_or(release.name.as_ref());
    let client = Client::builder().timeout(TIMEOUT).build().map_err(Failure::cannot("download"))?;

    // Nothing is written until every file has come and is right.
    let mut fetched = Vec::new();
    for &(name, sha256) in release.files {
        if !is_there(&folder.join(name), sha256)? {
            note(format!("Fetching {name}"));
            let mirror = args.mirror.as_str().trim_end_matches('/');
            let url = format!("{mirror}/{}/{name}", release.place);
            fetched.push((name, download(&client, &url, sha256)?));
        }
    }
    fs::create_dir_all(folder).map_err(Failure::cannot(format!("create {}", folder.display())))?;
    for (name, bytes) in fetched {
        super::replace(&folder.join(name), |file| file.write_all(&bytes).map_err(output_failure))?;
    }

    note(release.credit);
    let paths = release.files.iter().map(|(name, _)| folder.join(name).display().to_string());
    let paths: Vec<_> = paths.collect();
    if global.json { print_json(&paths) } else { print(paths.join("\n")) }
}

/// A file with other contents may be the user's work, so it is never replaced.
fn is_there(path: &Path, sha256: &str) -> Result<bool> {
    match fs::read(path) {
        Ok(bytes) if hash(&bytes) == sha256 => Ok(true),
        Ok(_) => Err(Failure::Input(format!(
            "{} differs from the published file; move it away, or choose another folder",
            path.display()
        ))),
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(false),
        Err(cause) => Err(Failure::cannot(format!("read {}", path.display()))(cause)),
    }
}

fn download(client: &Client, url: &str, sha256: &str) -> Result<Vec<u8>> {
    let failed = |error: &dyn std::error::Error| {
        let cause = std::iter::successors(Some(error), |&error| error.source()).last();
        Failure::cannot(format!("download {url}"))(cause.unwrap_or(error))
    };
    let response = client.get(url).send().and_then(Response::error_for_status);
    let mut body = response.map_err(|error| failed(&error.without_url()))?.take(MAX_FILE_BYTES);
    let mut bytes = Vec::new();
    body.read_to_end(&mut bytes).map_err(|error| failed(&error))?;
    let found = hash(&bytes);
    if found != sha256 {
        let message = format!("{url} has the SHA-256 {found}, not {sha256}; nothing was saved");
        return Err(Failure::Operation(message));
    }
    Ok(bytes)
}

fn hash(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}
