//! The ways in which the store can fail.

use rusqlite::ErrorCode;

/// A failure of the store. A write that returns one of these has changed nothing.
#[derive(Clone, Debug, thiserror::Error)]
pub enum StoreError {
    /// There is no space left.
    #[error("the disk is full; nothing was written. Free some space and try again")]
    Full,
    /// The file is of a later format.
    #[error("this store has format {0}, written by a newer mnemo; upgrade this machine")]
    Newer(u32),
    /// Stored bytes do not make sense.
    #[error("the store is damaged: {0}. `mnemo repair` saves what it can")]
    Damaged(String),
    /// A payload or attachment is past the limit.
    #[error("a record is limited to {} MiB", crate::MAX_PAYLOAD_BYTES >> 20)]
    TooLarge,
    /// Any other failure of SQLite or of the disk beneath it.
    #[error("the store failed: {0}. Check the disk's free space, quota and permissions")]
    Database(String),
}

impl From<rusqlite::Error> for StoreError {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            Some(ErrorCode::DiskFull) => Self::Full,
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => Self::Damaged(error.to_string()),
            _ => Self::Database(error.to_string()),
        }
    }
}

pub(crate) type Result<T> = std::result::Result<T, StoreError>;
