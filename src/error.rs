//! The ways in which an operation can fail. Each message names the cause and, where there is one, the cure.

use mnemo_sync::{FileError, StoreError};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The request is well-formed, but a value in it is not allowed.
    #[error("{0}")]
    Invalid(String),
    /// The request does not have the shape that the operation takes.
    #[error("{}{message}", field.as_ref().map(|name| format!("{name}: ")).unwrap_or_default())]
    Shape { field: Option<String>, message: String },
    /// The fault is in the query, and not the body.
    #[error(transparent)]
    InQuery(Box<Error>),
    #[error("{0}")]
    NotFound(String),
    #[error("{0}")]
    Forbidden(String),
    #[error("{0}")]
    TooLarge(String),
    /// The node cannot do it now, through no fault of the request.
    #[error("{0}")]
    Unavailable(String),
    #[error(transparent)]
    Store(#[from] StoreError),
}

pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    pub fn in_field(field: &str, message: impl ToString) -> Self {
        Self::Shape { field: Some(field.to_owned()), message: message.to_string() }
    }

    pub fn invalid(cause: impl ToString) -> Self {
        Self::Invalid(cause.to_string())
    }
}

impl From<FileError> for Error {
    fn from(error: FileError) -> Self {
        Self::Unavailable(error.to_string())
    }
}

impl From<anyhow::Error> for Error {
    fn from(error: anyhow::Error) -> Self {
        Self::Unavailable(format!("{error:#}"))
    }
}

/// Refuses a text of more than `limit` bytes.
pub fn check_size(what: &str, bytes: usize, limit: usize) -> Result<()> {
    if bytes > limit {
        return Err(Error::TooLarge(format!(
            "{what} is {bytes} bytes; the limit is {limit}. Shorten or split it"
        )));
    }
    Ok(())
}

/// Refuses a field's number if it is outside `range`.
pub fn within<T: PartialOrd + std::fmt::Display>(
    field: &str,
    number: T,
    range: std::ops::RangeInclusive<T>,
) -> Result<T> {
    range
        .contains(&number)
        .then_some(number)
        .ok_or_else(|| Error::in_field(field, format!("choose from {} to {}", range.start(), range.end())))
}

/// Tells a loop whether a failure is news, so that one that lasts is reported once.
#[derive(Default)]
pub struct Complaint(String);

impl Complaint {
    pub fn about<T>(&mut self, outcome: std::result::Result<T, impl std::fmt::Display>) -> Option<&str> {
        let cause = format!("{:#}", outcome.err()?);
        (std::mem::replace(&mut self.0, cause) != self.0).then_some(&self.0)
    }
}
