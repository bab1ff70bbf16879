//! Reads what clients and people really send: loose JSON, times in many spellings, files in any Unicode form.

pub mod json;
pub mod loose;
pub mod time;

use std::io::{self, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;

/// `bytes` as UTF-8, whichever byte order mark they start with.
pub fn decoded(bytes: impl Read) -> impl Read {
    DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes)
}

/// All of `bytes` as text.
pub fn read_text(bytes: impl Read) -> io::Result<String> {
    io::read_to_string(decoded(bytes))
}

/// The error for a keyword that is none of `T`'s.
pub fn no_such<T: strum::VariantArray + ToString>(_: &str) -> String {
    format!("choose from {}", T::VARIANTS.iter().map(T::to_string).collect::<Vec<_>>().join(", "))
}

/// An environment variable that is on or off, if it is set.
pub fn switch(variable: &str) -> Option<bool> {
    let value = std::env::var(variable).ok().filter(|value| !value.is_empty())?;
    Some(!["0", "false", "no", "off"].contains(&&*value.to_lowercase()))
}

/// Replaces a user's own file at once, wherever its link leads, and keeps its permissions. A new one is private.
pub fn replace_keeping_mode(path: &std::path::Path, content: &[u8]) -> anyhow::Result<()> {
    let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
    let mode = path.metadata().map(|file| file.permissions());
    mnemo_sync::replace_file(&path, content)?;
    Ok(mode.map_or(Ok(()), |mode| std::fs::set_permissions(&path, mode))?)
}

/// With a leading `~` as the user's home directory.
pub fn expanded(path: impl AsRef<std::path::Path>) -> std::path::PathBuf {
    let path = path.as_ref();
    path.strip_prefix("~")
        .ok()
        .zip(std::env::home_dir())
        .map_or(path.to_owned(), |(rest, home)| home.join(rest))
}

/// Its errors do not quote the file, which may hold keys.
pub fn from_yaml<T: serde::de::DeserializeOwned>(text: &str) -> anyhow::Result<T> {
    serde_saphyr::from_str_with_options(text, serde_saphyr::options! { with_snippet: false, strict_booleans: true, budget: serde_saphyr::budget! { max_nodes: 5_000_000, max_events: 10_000_000 } })
        .map_err(|error| anyhow::anyhow!("{error}"))
}
