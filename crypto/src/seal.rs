//! Standard age encryption, as streams.

use std::io::{self, BufRead, Read, Write};

use age::secrecy::SecretString;
use age::{DecryptError, Decryptor, Encryptor, pq, scrypt, x25519};

use crate::{Card, NodeKey};

/// Why an age file could not be made or opened.
#[derive(Debug, thiserror::Error)]
pub enum SealError {
    /// The text is not a recipient.
    #[error("a recipient is one line that starts with `age1`, as `age-keygen` prints it")]
    BadRecipient,
    /// The recipients cannot share a file.
    #[error("post-quantum recipients (`age1pq1…`) cannot be mixed with others")]
    Mixed,
    /// The file was encrypted to someone else.
    #[error("the key or passphrase does not open it")]
    NotForUs,
    /// The file is not a sound age file.
    #[error("it is damaged, or not an age file")]
    Damaged,
    /// Reading or writing failed.
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// Who can open a file.
pub struct Lock(Vec<Box<dyn age::Recipient>>);

/// What opens a file.
pub struct Opener(Vec<Box<dyn age::Identity>>);

/// Encrypts what is written to it. The file is whole only after [`finish`](Self::finish).
pub struct Sealer<W>(age::stream::StreamWriter<W>);

impl Lock {
    /// These nodes.
    pub fn for_nodes<'a>(cards: impl IntoIterator<Item = &'a Card>) -> Self {
        Self(cards.into_iter().map(|card| Box::new(card.recipient().clone()) as _).collect())
    }

    /// The holders of these age keys.
    #[expect(deprecated, reason = "the owner's key may well be a classic one")]
    pub fn for_recipients(recipients: &[String]) -> Result<Self, SealError> {
        let parse = |text: &String| {
            let classic = text.trim().parse::<x25519::Recipient>().map(|it| Box::new(it) as _);
            classic.or_else(|_| text.trim().parse::<pq::Recipient>().map(|it| Box::new(it) as _))
        };
        recipients.iter().map(parse).collect::<Result<_, _>>().map(Self).map_err(|_| SealError::BadRecipient)
    }

    /// Whoever knows `passphrase`.
    pub fn for_passphrase(passphrase: String) -> Self {
        Self(vec![Box::new(scrypt::Recipient::new(SecretString::from(passphrase)))])
    }

    /// Starts a file in `output`.
    pub fn seal<W: Write>(&self, output: W) -> Result<Sealer<W>, SealError> {
        let encryptor =
            Encryptor::with_recipients(self.0.iter().map(AsRef::as_ref)).map_err(|_| SealError::Mixed)?;
        Ok(Sealer(encryptor.wrap_output(output)?))
    }
}

impl<W: Write> Sealer<W> {
    /// Ends the file.
    pub fn finish(self) -> io::Result<W> {
        self.0.finish()
    }
}

impl<W: Write> Write for Sealer<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

impl Opener {
    /// This node's key.
    pub fn of_node(key: &NodeKey) -> Self {
        Self(vec![Box::new(key.identity().clone())])
    }

    /// The keys in the text of an age identity file.
    pub fn of_identity_file(text: &str) -> Self {
        let classic = text.lines().filter_map(|line| line.trim().parse::<x25519::Identity>().ok());
        let hybrid = text.lines().filter_map(|line| line.trim().parse::<pq::Identity>().ok());
        Self(classic.map(|it| Box::new(it) as _).chain(hybrid.map(|it| Box::new(it) as _)).collect())
    }

    /// A passphrase.
    pub fn of_passphrase(passphrase: String) -> Self {
        let mut identity = scrypt::Identity::new(SecretString::from(passphrase));
        // age's own limit. The default follows this machine's speed, and would refuse a faster machine's file.
        identity.set_max_work_factor(22);
        Self(vec![Box::new(identity)])
    }

    /// The plaintext of `input`. Reading it fails where the file is damaged or cut short.
    pub fn open<R: BufRead>(&self, input: R) -> Result<impl Read + use<R>, SealError> {
        let opened =
            Decryptor::new_buffered(input).and_then(|file| file.decrypt(self.0.iter().map(AsRef::as_ref)));
        opened.map_err(|error| match error {
            DecryptError::NoMatchingKeys | DecryptError::DecryptionFailed => SealError::NotForUs,
            _ => SealError::Damaged,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_named_nodes_open_a_file() {
        let (member, other) = (NodeKey::generate(), NodeKey::generate());
        let mut sealer = Lock::for_nodes([&Card::new(&member, "desk").unwrap()]).seal(Vec::new()).unwrap();
        sealer.write_all(b"text").unwrap();
        let file = sealer.finish().unwrap();
        for opener in [Opener::of_node(&member), Opener::of_identity_file(&member.to_file_text())] {
            assert_eq!(io::read_to_string(opener.open(&file[..]).unwrap()).unwrap(), "text");
        }
        assert!(matches!(Opener::of_node(&other).open(&file[..]), Err(SealError::NotForUs)));
        assert!(matches!(Opener::of_node(&member).open(&file[9..]), Err(SealError::Damaged)));
    }
}
