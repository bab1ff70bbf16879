//! Why a call to a provider failed, in words that hold neither the prompt nor the key.

use std::time::Duration;

use genai::webc;

#[derive(Clone, Debug, thiserror::Error)]
#[error("{cause}")]
pub struct Failure {
    pub cause: String,
    /// Whether the same call may well succeed in a moment.
    pub may_pass: bool,
    pub retry_after: Option<Duration>,
}

impl Failure {
    pub fn lasting(cause: impl ToString) -> Self {
        Self { cause: cause.to_string(), may_pass: false, retry_after: None }
    }

    pub fn passing(cause: impl ToString) -> Self {
        Self { may_pass: true, ..Self::lasting(cause) }
    }

    /// The library's own messages quote the request and the response.
    pub fn of(error: &genai::Error) -> Self {
        let seconds =
            error.headers().and_then(|headers| headers.get("retry-after")?.to_str().ok()?.parse().ok());
        let failure = match (error.status().map(|status| status.as_u16()), error) {
            (Some(status @ (401 | 403)), _) => Self::lasting(format!("it refuses the key ({status})")),
            (Some(402), _) => Self::lasting("the account has no credit (402)"),
            (Some(404), _) => Self::lasting("it has no such model or route (404); check `model` and `url`"),
            (Some(429), _) => Self::passing("its rate limit or quota is reached (429)"),
            (Some(status @ 500..), _) => Self::passing(format!("it has a fault or is overloaded ({status})")),
            (Some(status), _) => Self::lasting(format!(
                "it refuses the request ({status}); check the key, and that the model takes a JSON schema"
            )),
            (_, genai::Error::WebModelCall { webc_error: webc::Error::Reqwest(_), .. }) => {
                Self::lasting("it cannot be reached; check that it runs, and `url`")
            }
            _ => Self::passing("its answer is not in the provider's format"),
        };
        Self { retry_after: seconds.map(Duration::from_secs), ..failure }
    }
}
