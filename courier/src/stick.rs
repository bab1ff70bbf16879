//! The folder `mnemo/` on a drive, used in ways that are safe on FAT and when the drive is pulled.
//!
//! A file is written under a draft name, flushed, read back, and only then given a name that no file has.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, BufReader, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};

use aws_lc_rs::digest::{Context, SHA256};

use crate::name::Name;

pub(crate) const DRAFT: &str = ".part";
pub(crate) const MARK: &str = ".damaged";
const BUFFER_BYTES: usize = 256 << 10;
/// Covers the keys in a bundle's header, without which the rest of it is noise.
const SHREDDED_BYTES: u64 = 64 << 10;

/// Why the stick could not be used.
#[derive(Debug, thiserror::Error)]
#[error("{}", match .0.kind() {
    ErrorKind::StorageFull | ErrorKind::QuotaExceeded => "the stick is full; free some space on it, or use a larger one".into(),
    ErrorKind::ReadOnlyFilesystem | ErrorKind::PermissionDenied => "the stick is read-only, or this user may not use it".into(),
    _ => format!("the stick failed: {}. Plug it in and sync again", .0),
})]
pub struct StickError(#[from] io::Error);

type Monitor = Box<dyn Fn(Option<usize>) -> io::Result<()> + Send + Sync>;

/// A mounted drive. Only one exists for it at a time, on the systems that can lock a folder.
pub struct Stick {
    dir: PathBuf,
    /// The size past which a bundle is ended and another begun. The default keeps files far below FAT32's 4 GiB.
    pub part_bytes: u64,
    /// Called with the size of each read or write, and with none before any other change. An error from it
    /// counts as the stick's.
    pub monitor: Monitor,
    _lock: Option<File>,
}

/// The size and SHA-256 of a file.
pub struct Written {
    /// The size.
    pub bytes: u64,
    /// In hexadecimal.
    pub sha256: String,
}

/// A file that is being written. It is removed unless it is [`published`](Self::publish).
pub struct Draft<'a> {
    stick: &'a Stick,
    name: String,
    file: Option<Summed<'a>>,
}

/// A file, and the sum of what has passed.
pub(crate) struct Summed<'a> {
    stick: &'a Stick,
    file: File,
    sum: Context,
    bytes: u64,
}

impl Stick {
    /// The stick that is mounted at `mount`. This waits for any other sync of it to end, and writes nothing.
    pub fn at(mount: &Path) -> io::Result<Self> {
        fs::read_dir(mount)?;
        let lock = File::open(mount).ok().filter(|folder| folder.lock().is_ok());
        Ok(Self {
            dir: mount.join("mnemo"),
            part_bytes: 256 << 20,
            monitor: Box::new(|_| Ok(())),
            _lock: lock,
        })
    }

    /// The names of the bundles at `mount`, if it is a stick.
    pub fn bundles_at(mount: &Path) -> BTreeSet<String> {
        let entries = fs::read_dir(mount.join("mnemo")).into_iter().flatten().flatten();
        let names = entries.filter_map(|entry| entry.file_name().into_string().ok());
        names.filter(|name| Name::parse(name).is_some()).collect()
    }

    pub(crate) fn names(&self) -> Result<Vec<String>, StickError> {
        let entries = match fs::read_dir(&self.dir) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries?.collect::<io::Result<Vec<_>>>()?,
        };
        let mut names =
            Vec::from_iter(entries.iter().filter_map(|entry| entry.file_name().into_string().ok()));
        names.sort();
        Ok(names)
    }

    /// The size of the plain file `name`, if there is one and it is not marked as damaged.
    pub fn sound_size(&self, name: &str) -> Option<u64> {
        self.size(name).filter(|_| self.size(&format!("{name}{MARK}")).is_none())
    }

    /// The size of `name`, if it is a plain file.
    pub fn size(&self, name: &str) -> Option<u64> {
        self.dir.join(name).symlink_metadata().ok().filter(fs::Metadata::is_file).map(|file| file.len())
    }

    pub(crate) fn read(&self, name: &str) -> io::Result<BufReader<Summed<'_>>> {
        Ok(BufReader::with_capacity(BUFFER_BYTES / 4, Summed::new(self, File::open(self.dir.join(name))?)))
    }

    /// Copies a file to `sink`, and says what it held.
    pub fn copy_out(&self, name: &str, sink: &mut dyn Write) -> io::Result<Written> {
        let mut file = self.read(name)?;
        io::copy(&mut file, sink)?;
        Ok(file.into_inner().total())
    }

    /// Starts a file. `name` may hold folders, and a draft that was left under it is replaced.
    pub fn draft(&self, name: &str) -> Result<Draft<'_>, StickError> {
        let name = format!("{name}{DRAFT}");
        let file = Some(Summed::new(self, self.create(&name)?));
        Ok(Draft { stick: self, name, file })
    }

    /// A new file, never one that a link leads to.
    fn create(&self, name: &str) -> io::Result<File> {
        self.remove(name)?;
        let path = self.dir.join(name);
        // Only below the mount: a stick that has been pulled must not be made again on the disk beneath it.
        let folders =
            Vec::from_iter(path.ancestors().skip(1).take_while(|folder| folder.starts_with(&self.dir)));
        for folder in
            folders.into_iter().rev().filter(|folder| !folder.symlink_metadata().is_ok_and(|it| it.is_dir()))
        {
            fs::create_dir(folder)?;
        }
        File::create_new(path)
    }

    /// Leaves word for a node that can replace the file.
    pub fn mark(&self, name: &str) -> Result<(), StickError> {
        self.create(&format!("{name}{MARK}"))?.sync_all()?;
        self.flush(name);
        Ok(())
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        (self.monitor)(None)?;
        match fs::remove_file(self.dir.join(name)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            removed => removed,
        }
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        self.remove(to)?;
        (self.monitor)(None)?;
        fs::rename(self.dir.join(from), self.dir.join(to))?;
        self.remove(&format!("{to}{MARK}"))?;
        self.flush(to);
        Ok(())
    }

    /// Removes a file, if it is there, so that undeleting it gives nothing that can be decrypted.
    pub(crate) fn shred(&self, name: &str) -> Result<(), StickError> {
        let draft = if name.ends_with(DRAFT) { name.to_owned() } else { format!("{name}{DRAFT}") };
        if let Some(size) = self.size(name) {
            if draft != name {
                self.rename(name, &draft)?;
            }
            (self.monitor)(None)?;
            let mut file = File::options().write(true).open(self.dir.join(&draft))?;
            io::copy(&mut io::repeat(0).take(size.min(SHREDDED_BYTES)), &mut file)?;
            file.sync_data()?;
        }
        self.remove(&draft)?;
        self.remove(&format!("{name}{MARK}"))?;
        self.flush(name);
        Ok(())
    }

    /// Flushes the folders that lead to `name`, on the systems that can and need to be asked.
    fn flush(&self, name: &str) {
        for folder in self.dir.join(name).ancestors().skip(1).take(name.split('/').count() + 1) {
            _ = File::open(folder).and_then(|folder| folder.sync_all());
        }
    }
}

impl Draft<'_> {
    /// Flushes the file, and checks that the stick gives back what was written.
    pub fn verify(&mut self) -> Result<Written, StickError> {
        let file = self.file.take().ok_or(io::Error::other("a file was finished twice"))?;
        (self.stick.monitor)(None)?;
        file.file.sync_all()?;
        // Otherwise it would be read back from memory.
        #[cfg(target_os = "linux")]
        let _ = rustix::fs::fadvise(&file.file, 0, None, rustix::fs::Advice::DontNeed);
        let written = file.total();
        if self.stick.copy_out(&self.name, &mut io::sink())?.sha256 != written.sha256 {
            return Err(
                io::Error::other("it does not give back what was written, and may be worn out").into()
            );
        }
        Ok(written)
    }

    /// Gives the verified file its name.
    pub fn publish(self, name: &str) -> Result<(), StickError> {
        Ok(self.stick.rename(&self.name, name)?)
    }
}

impl Write for Draft<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let file = self.file.as_mut().ok_or(io::Error::other("a finished file was written to"))?;
        let count = file.file.write(&bytes[..bytes.len().min(BUFFER_BYTES)])?;
        file.passed(&bytes[..count])
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Drop for Draft<'_> {
    fn drop(&mut self) {
        self.file = None;
        _ = self.stick.remove(&self.name);
    }
}

impl<'a> Summed<'a> {
    fn new(stick: &'a Stick, file: File) -> Self {
        Self { stick, file, sum: Context::new(&SHA256), bytes: 0 }
    }

    fn passed(&mut self, bytes: &[u8]) -> io::Result<usize> {
        (self.stick.monitor)(Some(bytes.len()))?;
        self.sum.update(bytes);
        self.bytes += bytes.len() as u64;
        Ok(bytes.len())
    }

    pub fn total(self) -> Written {
        Written { bytes: self.bytes, sha256: hex::encode(self.sum.finish()) }
    }
}

impl Read for Summed<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.file.read(buffer)?;
        self.passed(&buffer[..count])
    }
}
