//! Lists the files under a root that may be indexed.

use std::ffi::OsStr;
use std::fs::Metadata;
use std::path::{Path, PathBuf};

use ignore::{DirEntry, WalkBuilder, WalkState};
use parking_lot::Mutex;

use super::Root;

/// Not even as a root.
const PRIVATE_DIRS: [&str; 9] =
    [".ssh", ".gnupg", ".aws", ".azure", ".kube", ".docker", ".password-store", "keyrings", "Keychains"];
/// Dependencies, caches and logs. One can be made a root.
const BULK_DIRS: [&str; 9] = [
    "node_modules",
    "bower_components",
    "__pycache__",
    "site-packages",
    "venv",
    "cache",
    "Caches",
    "logs",
    "secrets",
];
/// A folder that holds one of these is a cache or a virtual environment. A node's home holds the last.
const MARKERS: [&str; 3] = ["CACHEDIR.TAG", "pyvenv.cfg", "node.key"];
const PRIVATE_ENDINGS: &str =
    "env pem key p8 p12 pfx jks keystore kdbx ppk ovpn gpg keytab tfstate tfvars token db sqlite sqlite3";
const PRIVATE_NAMES: &str =
    ".netrc _netrc .npmrc .pypirc .pgpass .htpasswd .my.cnf .envrc .vault-token kubeconfig shadow auth.json";
const PRIVATE_WORDS: &str =
    "credential credentials creds secret secrets password passwords passwd token tokens apikey apikeys";
/// `token.json` is a secret, but `token.rs` and `password-policy.md` are not.
const DATA_ENDINGS: &str = "json yaml yml toml ini cfg conf txt csv xml properties bak";

/// One of these is a secret if it is named for nothing else.
const NOTE_ENDINGS: &str = "md docx pdf rtf org html";

pub struct Listed {
    pub path: String,
    /// Where its root's own name starts in `path`.
    pub below: usize,
    pub names_only: bool,
    pub device: i64,
    /// Changes when the file does, or the way that it is indexed.
    pub stamp: i64,
}

fn has(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

pub fn is_private(dir: &Path, home: &Path) -> bool {
    dir.iter().any(|part| PRIVATE_DIRS.iter().any(|name| part == *name))
        || home.canonicalize().is_ok_and(|home| dir.starts_with(home))
}

fn is_private_file(name: &str) -> bool {
    let name = name.to_lowercase();
    let (stem, ending) = name.trim_start_matches('.').rsplit_once('.').unwrap_or((&name, ""));
    let is_data = ending.is_empty()
        || has(DATA_ENDINGS, ending)
        || (has(NOTE_ENDINGS, ending)
            && has(PRIVATE_WORDS, stem.trim_start_matches("my").trim_matches(|c: char| !c.is_alphabetic())));
    has(PRIVATE_ENDINGS, ending)
        || has(PRIVATE_NAMES, &name)
        || [".env", "id_rsa", "id_dsa", "id_ecdsa", "id_ed25519"].iter().any(|start| name.starts_with(start))
        || [".env.", ".tfstate.", ".key.", ".pem."].iter().any(|part| name.contains(part))
        || (is_data
            && (stem.split(|c: char| !c.is_alphabetic()).any(|word| has(PRIVATE_WORDS, word))
                || stem.replace('_', "-").contains("service-account")))
}

#[cfg(unix)]
pub fn device(metadata: &Metadata) -> i64 {
    std::os::unix::fs::MetadataExt::dev(metadata).cast_signed()
}

#[cfg(not(unix))]
pub fn device(_: &Metadata) -> i64 {
    0
}

#[cfg(unix)]
fn mode(metadata: &Metadata) -> (u32, u32) {
    use std::os::unix::fs::MetadataExt;
    (metadata.mode(), metadata.uid())
}

#[cfg(not(unix))]
fn mode(metadata: &Metadata) -> bool {
    metadata.permissions().readonly()
}

fn listed(entry: &DirEntry, root: &Root) -> Option<Listed> {
    let is_wanted = entry.file_type()?.is_file() && !is_private_file(entry.file_name().to_str()?);
    let metadata = is_wanted.then(|| entry.metadata().ok())??;
    let below = root.path.as_os_str().len() - root.path.file_name().map_or(0, OsStr::len);
    let changed = metadata
        .modified()
        .ok()
        .and_then(|time| time.duration_since(std::time::UNIX_EPOCH).ok())
        .unwrap_or_default();
    let state = (metadata.len(), changed, mode(&metadata), device(&metadata), root.names_only, below);
    let stamp =
        std::hash::BuildHasher::hash_one(&foldhash::quality::FixedState::default(), state).cast_signed();
    Some(Listed {
        path: entry.path().to_str()?.to_owned(),
        below,
        names_only: root.names_only,
        device: device(&metadata),
        stamp,
    })
}

/// Links are not followed, and a root inside this one is left to itself. Also returns the folders that could not be read.
pub fn list(
    root: &Root,
    roots: &[Root],
    goes_on: &(impl Fn() -> bool + Sync),
) -> (Vec<Listed>, Vec<PathBuf>) {
    let others = Vec::from_iter(roots.iter().map(|other| other.path.clone()));
    let is_entered = move |entry: &DirEntry| {
        let (name, path) = (entry.file_name().to_string_lossy(), entry.path());
        entry.file_type().is_none_or(|kind| !kind.is_dir())
            || !(name.starts_with('.')
                || BULK_DIRS.iter().chain(&PRIVATE_DIRS).any(|barred| name.eq_ignore_ascii_case(barred))
                || others.iter().any(|other| other == path)
                || MARKERS.iter().any(|marker| path.join(marker).exists()))
    };
    let mut walker = WalkBuilder::new(&root.path);
    walker
        .hidden(false)
        .require_git(false)
        .add_custom_ignore_filename(".mnemoignore")
        .filter_entry(is_entered);
    let (files, unreadable) = (Mutex::new(Vec::new()), Mutex::new(Vec::new()));
    walker.build_parallel().run(|| {
        Box::new(|entry| {
            match entry {
                Ok(entry) => listed(&entry, root).into_iter().for_each(|file| files.lock().push(file)),
                Err(error) => unreadable.lock().extend(path_of(error)),
            }
            if goes_on() { WalkState::Continue } else { WalkState::Quit }
        })
    });
    (files.into_inner(), unreadable.into_inner())
}

fn path_of(error: ignore::Error) -> Option<PathBuf> {
    match error {
        ignore::Error::WithPath { path, .. } => Some(path),
        ignore::Error::WithDepth { err, .. } => path_of(*err),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_of_secrets_are_told_from_files_about_them() {
        let private = ".env .env.local prod.env id_rsa id_ed25519.pub tls.KEY credentials .git-credentials client_secret_1.json token.json Passwords.csv passwords.md My-Passwords.docx";
        assert!(private.split(' ').all(is_private_file));
        assert!(
            !"token.rs tokenizer.json password-policy.md keyboard.txt environment.yml .gitignore"
                .split(' ')
                .any(is_private_file)
        );
    }
}
