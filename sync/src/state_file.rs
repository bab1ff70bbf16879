//! A little state that stays on this node, as a private JSON file that is replaced whole.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use parking_lot::{Mutex, RwLock, RwLockReadGuard};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// Why a file could not be read or written.
#[derive(Debug, thiserror::Error)]
#[error("cannot use {}: {cause}", path.display())]
pub struct FileError {
    path: PathBuf,
    cause: io::Error,
}

/// A value and its file. Readers never wait for the disk.
pub struct StateFile<T> {
    path: PathBuf,
    value: RwLock<T>,
    writing: Mutex<()>,
}

impl<T: Clone + Default + PartialEq + Serialize + DeserializeOwned> StateFile<T> {
    /// Reads the file at `path`, which need not exist.
    pub fn open(path: PathBuf) -> Result<Self, FileError> {
        let value = match std::fs::read(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(T::default()),
            read => read.and_then(|bytes| Ok(serde_json::from_slice(&bytes)?)),
        };
        let value = value.map_err(|cause| FileError { path: path.clone(), cause })?;
        Ok(Self { path, value: RwLock::new(value), writing: Mutex::default() })
    }

    /// The value. Do not call [`update`](Self::update) while holding it.
    pub fn read(&self) -> RwLockReadGuard<'_, T> {
        self.value.read()
    }

    /// Changes the value and the file, or on any error neither. Updates take turns.
    pub fn update<R, E: From<FileError>>(&self, change: impl FnOnce(&mut T) -> Result<R, E>) -> Result<R, E> {
        let _turn = self.writing.lock();
        let mut value = self.read().clone();
        let result = change(&mut value)?;
        if value != *self.read() {
            replace_file(&self.path, &serde_json::to_vec_pretty(&value).expect("plain data serialises"))?;
            *self.value.write() = value;
        }
        Ok(result)
    }
}

/// Gives the file at `path` this content, for its owner alone. A power cut leaves the old or the new.
pub fn replace_file(path: &Path, content: &[u8]) -> Result<(), FileError> {
    let dir = path.parent().unwrap_or(Path::new("."));
    let replace = || {
        let mut file = tempfile::NamedTempFile::new_in(dir)?;
        file.write_all(content)?;
        file.as_file().sync_all()?;
        file.persist(path)?;
        // Not every system can flush a directory.
        _ = std::fs::File::open(dir).and_then(|dir| dir.sync_all());
        Ok(())
    };
    replace().map_err(|cause| FileError { path: path.to_owned(), cause })
}
