//! Which files and S3 objects a job may read.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, ensure};
use mmt_artifacts::{CACHE_FOLDER_PREFIX, TASKS_FOLDER, s3};
use mmt_dialogue::{Error, Result};

/// Each may name a file that holds a key for S3.
const SECRET_FILE_VARIABLES: [&str; 3] = [
    "AWS_WEB_IDENTITY_TOKEN_FILE",
    "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE",
    "AWS_SHARED_CREDENTIALS_FILE",
];
/// A folder with this file in it is a coordinator's state, or a backup of it.
const JOB_STORE: &str = "jobs.sqlite";

pub enum Roots {
    /// Whoever submits the jobs is also the worker's user, as with `--local`.
    Unconfined,
    /// With no root, a job may read no file at all.
    Confined { roots: Vec<PathBuf>, secret_files: Vec<PathBuf> },
}

impl Roots {
    pub fn confined(roots: &[PathBuf], token_file: &Path) -> anyhow::Result<Self> {
        let resolve = |root: &PathBuf| {
            if s3::is_url(root) {
                ensure!(root.components().count() > 1, "--data-root s3:// needs a bucket");
                return Ok(root.clone());
            }
            root.canonicalize().with_context(|| format!("--data-root {}", root.display()))
        };
        let keys = SECRET_FILE_VARIABLES.iter().filter_map(std::env::var_os).map(PathBuf::from);
        Ok(Self::Confined {
            roots: roots.iter().map(resolve).collect::<anyhow::Result<_>>()?,
            secret_files: keys.chain([token_file.into()]).collect(),
        })
    }

    /// Refuses a path that leads outside the roots, be it through `..`, a link or a pattern, or to
    /// a file inside them that is secret or another job's.
    pub fn check(&self, written: &Path) -> Result<()> {
        let Self::Confined { roots, secret_files } = self else { return Ok(()) };
        let outside = || outside(written, roots);
        // The pattern is judged before its matches, or the answer would tell what exists outside.
        let base = literal_start(written).ok_or_else(outside)?;
        let root_of = |real: &Path| {
            let around = roots.iter().filter(|root| real.starts_with(root));
            around.max_by_key(|root| root.components().count()).ok_or_else(outside)
        };
        root_of(&base)?;
        for file in mmt_dialogue::expand(written)? {
            let real = resolve(&file).ok_or_else(outside)?;
            if let Some(what) = forbidden(&real, root_of(&real)?, secret_files) {
                let problem = format!("leads to {what}, which no job may read");
                return Err(Error::in_file(written, problem));
            }
        }
        Ok(())
    }
}

fn outside(written: &Path, roots: &[PathBuf]) -> Error {
    let roots: Vec<_> = roots.iter().map(|root| root.display().to_string()).collect();
    let (written, list) = (written.display(), roots.join(", "));
    Error::invalid(if roots.is_empty() {
        format!(
            "cannot read {written}, since the worker has no --data-root; start it with \
             `--data-root DIR`, naming a folder or an s3://BUCKET/PREFIX that holds the data"
        )
    } else {
        format!(
            "{written} leads outside the worker's --data-root ({list}); move the data there, or \
             add a root"
        )
    })
}

/// The real place under which all of a pattern's matches start, unless it climbs out of there.
fn literal_start(written: &Path) -> Option<PathBuf> {
    let climbs = |path: &Path| path.components().any(|part| part == Component::ParentDir);
    if s3::is_url(written) {
        return (!climbs(written)).then(|| written.into());
    }
    // These mean one thing to this process, and another to the rank.
    if ["/proc", "/dev/fd"].iter().any(|folder| written.starts_with(folder)) {
        return None;
    }
    let base = written.ancestors().find(|ancestor| ancestor.exists())?;
    resolve(base).filter(|_| written.strip_prefix(base).is_ok_and(|rest| !climbs(rest)))
}

/// Follows links, of which S3 has none.
fn resolve(path: &Path) -> Option<PathBuf> {
    if s3::is_url(path) { Some(path.into()) } else { path.canonicalize().ok() }
}

/// Says what `real` is, if it is no data.
fn forbidden(real: &Path, root: &Path, secret_files: &[PathBuf]) -> Option<&'static str> {
    let names: Vec<_> = real.iter().map(|name| name.to_string_lossy()).collect();
    let is_task_key = |name: &str| name.len() == 64 && name.chars().all(|c| c.is_ascii_hexdigit());
    if names.windows(2).any(|pair| pair[0] == TASKS_FOLDER && is_task_key(&pair[1]))
        || names.iter().any(|name| name.starts_with(CACHE_FOLDER_PREFIX))
    {
        return Some("the artifacts of jobs");
    }
    let secret = Some("a token or a key");
    if mmt_dialogue::is_secret(real) {
        return secret;
    }
    if s3::is_url(real) {
        return None;
    }
    // Comparing inodes also catches a hard link, and a second mount of the same folder.
    let inode = |metadata: Metadata| (metadata.dev(), metadata.ino());
    let Some(file) = real.metadata().ok().filter(Metadata::is_file).map(inode) else {
        return Some("a device or a pipe");
    };
    if secret_files.iter().any(|secret| secret.metadata().map(inode).is_ok_and(|it| it == file)) {
        return secret;
    }
    // A root that lies inside a state folder was put there on purpose.
    let mut folders = real.ancestors().take_while(|folder| folder.starts_with(root));
    folders.any(|folder| folder.join(JOB_STORE).exists()).then_some("a coordinator's state")
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::symlink;

    use super::*;

    fn folder_with(files: &[&str]) -> tempfile::TempDir {
        let folder = tempfile::tempdir().unwrap();
        for name in files {
            let path = folder.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, "").unwrap();
        }
        folder
    }

    #[track_caller]
    fn assert_refused(roots: &Roots, path: impl AsRef<Path>, problem: &str) {
        let error = roots.check(path.as_ref()).unwrap_err().to_string();
        assert!(error.contains(problem), "{error}");
    }

    #[test]
    fn data_stays_inside_the_roots() {
        let folder = folder_with(&["root/sub/a.jsonl", "root/linked/a.jsonl", "root-2/a.jsonl"]);
        let at = |name: &str| folder.path().join(name);
        for (link, target) in
            [("root/linked/b.jsonl", "root-2/a.jsonl"), ("root/out", "root-2"), ("alias", "root")]
        {
            symlink(at(target), at(link)).unwrap();
        }
        let roots = Roots::confined(&[at("alias")], &at("token")).unwrap();
        for name in ["root/sub/a.jsonl", "alias/sub/*.jsonl", "root/linked/../sub/a.jsonl"] {
            roots.check(&at(name)).unwrap();
        }
        for name in [
            "root-2/a.jsonl",
            "root-2/missing.jsonl",
            "root/../root-2/a.jsonl",
            "root/out/a.jsonl",
            "root/linked/*.jsonl",
            "root/*/a.jsonl",
            "root/s*/../../root-2/a.jsonl",
            "root/s*/../../root-2/missing.jsonl",
        ] {
            assert_refused(&roots, at(name), "outside the worker's --data-root");
        }
        assert_refused(&roots, "s3://bucket/a.jsonl", "outside the worker's --data-root");
    }

    #[test]
    fn with_no_root_nothing_is_read() {
        let folder = folder_with(&["a.jsonl"]);
        let roots = Roots::confined(&[], Path::new("token")).unwrap();
        assert_refused(&roots, folder.path().join("a.jsonl"), "start it with `--data-root DIR`");
        assert_refused(&roots, "s3://bucket/a.jsonl", "start it with `--data-root DIR`");
    }

    #[test]
    fn secrets_and_other_jobs_stay_hidden_inside_a_root() {
        let artifact = format!("shared/tasks/{}/1/output/dialogues.jsonl", "a1".repeat(32));
        let hidden = [
            ("own", "a token or a key"),
            ("copies/user.token", "a token or a key"),
            ("copies/support.token", "a token or a key"),
            ("tls/ca.key", "a token or a key"),
            (".aws/credentials", "a token or a key"),
            ("state/jobs.sqlite", "a coordinator's state"),
            ("state/daemons/coordinator.log", "a coordinator's state"),
            ("scratch/mmt-cache-x/y/dialogues.jsonl", "the artifacts of jobs"),
            (&artifact, "the artifacts of jobs"),
        ];
        let data = ["shared/tasks/chat/a.jsonl", "state/data/a.jsonl"];
        let folder = folder_with(&[&hidden.map(|(name, _)| name)[..], &data].concat());
        let at = |name: &str| folder.path().join(name);
        let roots = Roots::confined(&[at(""), at("state/data")], &at("own")).unwrap();
        for (number, (name, what)) in hidden.into_iter().enumerate() {
            symlink(at(name), at(&format!("link-{number}.jsonl"))).unwrap();
            assert_refused(&roots, at(name), what);
            assert_refused(&roots, at(&format!("l*-{number}.jsonl")), what);
        }
        fs::hard_link(at("own"), at("twin")).unwrap();
        assert_refused(&roots, at("twin"), "a token or a key");
        assert_refused(&roots, at("shared/**/*.jsonl"), "the artifacts of jobs");
        data.iter().for_each(|name| roots.check(&at(name)).unwrap());

        let on_s3 = Path::new("s3://bucket");
        assert_eq!(forbidden(&on_s3.join(artifact), on_s3, &[]), Some("the artifacts of jobs"));
        assert_eq!(forbidden(&on_s3.join(data[0]), on_s3, &[]), None);
    }
}
