//! Tells the files that hold tokens and keys, which are no data however a job names them.

use std::path::Path;

/// Files and folders that hold secrets, wherever they are.
const NAMES: [&str; 4] = ["ca.key", "coordinator.key", ".aws", ".ssh"];
const TOKEN_SUFFIX: &str = ".token";
/// These show processes' environments, or are where the files in `deploy/` put secrets.
const FOLDERS: [&str; 5] = ["/proc", "/sys", "/etc/mmt", "/run/credentials", "/run/secrets"];

/// It judges by name alone, so links must have been followed.
pub fn is_secret(path: &Path) -> bool {
    let mut names = path.iter().map(|name| name.to_string_lossy());
    names.any(|name| NAMES.contains(&&*name) || name.ends_with(TOKEN_SUFFIX))
        || FOLDERS.iter().any(|folder| path.starts_with(folder))
}
