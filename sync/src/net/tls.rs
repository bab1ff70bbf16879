//! QUIC settings in which each side proves its Ed25519 node key. There are no certificates.

use std::sync::Arc;
use std::time::Duration;

use mnemo_crypto::{NodeId, NodeKey};
use quinn::crypto::rustls::{HandshakeData, QuicClientConfig, QuicServerConfig};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{CryptoProvider, aws_lc_rs};
use rustls::pki_types::{CertificateDer, PrivatePkcs8KeyDer, ServerName, UnixTime};
use rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use rustls::sign::CertifiedKey;
use rustls::{CertificateError, DigitallySignedStruct, DistinguishedName, Error, SignatureScheme};

/// How much a caller may send ahead of what has been read.
pub(super) const STRANGER_WINDOW: u32 = 1 << 20;
pub(super) const MEMBER_WINDOW: u32 = 4 << 20;
const KEEP_ALIVE: Duration = Duration::from_secs(3);
const IDLE_TIMEOUT: Duration = Duration::from_secs(10);
/// The TLS alert that a refused key gets.
pub(super) const ACCESS_DENIED: u8 = 49;

/// What a connection is for, which its ALPN name says.
#[derive(Clone, Copy)]
pub(super) enum Purpose {
    Sync,
    Knock,
}

impl Purpose {
    const ALL: [Self; 2] = [Self::Sync, Self::Knock];

    fn alpn(self) -> Vec<u8> {
        match self {
            Self::Sync => b"mnemo".into(),
            Self::Knock => b"mnemo-knock".into(),
        }
    }
}

pub(super) struct Tls {
    provider: Arc<CryptoProvider>,
    key: Arc<CertifiedKey>,
}

impl Tls {
    pub fn new(key: &NodeKey) -> Self {
        let signer = aws_lc_rs::sign::any_eddsa_type(&PrivatePkcs8KeyDer::from(key.to_pkcs8()))
            .expect("a node key is an Ed25519 key");
        let key = CertifiedKey::new(vec![key.id().to_spki().into()], signer);
        Self { provider: Arc::new(aws_lc_rs::default_provider()), key: Arc::new(key) }
    }

    /// Settings that finish a handshake with any node that proves its key. See [`caller`] for which it was.
    pub fn server(&self) -> quinn::ServerConfig {
        let mut tls = rustls::ServerConfig::builder_with_provider(self.provider.clone())
            .with_protocol_versions(&[&rustls::version::TLS13])
            .expect("the provider supports TLS 1.3")
            .with_client_cert_verifier(self.check(None))
            .with_cert_resolver(Arc::new(rustls::server::AlwaysResolvesServerRawPublicKeys::new(
                self.key.clone(),
            )));
        tls.alpn_protocols = Purpose::ALL.map(Purpose::alpn).into();
        // A resumed session would skip the proof of the key.
        tls.send_tls13_tickets = 0;
        let tls = QuicServerConfig::try_from(tls).expect("the provider has QUIC's cipher suite");
        let mut config = quinn::ServerConfig::with_crypto(Arc::new(tls));
        config.transport_config(transport()).max_incoming(256);
        config
    }

    /// Settings that finish a handshake only with `peer`.
    pub fn client(&self, peer: NodeId, purpose: Purpose) -> quinn::ClientConfig {
        let mut tls = rustls::ClientConfig::builder_with_provider(self.provider.clone())
            .with_protocol_versions(&[&rustls::version::TLS13])
            .expect("the provider supports TLS 1.3")
            .dangerous()
            .with_custom_certificate_verifier(self.check(Some(peer)))
            .with_client_cert_resolver(Arc::new(rustls::client::AlwaysResolvesClientRawPublicKeys::new(
                self.key.clone(),
            )));
        tls.alpn_protocols = vec![purpose.alpn()];
        tls.enable_sni = false;
        let tls = QuicClientConfig::try_from(tls).expect("the provider has QUIC's cipher suite");
        let mut config = quinn::ClientConfig::new(Arc::new(tls));
        config.transport_config(transport());
        config
    }

    fn check(&self, expected: Option<NodeId>) -> Arc<KeyCheck> {
        Arc::new(KeyCheck { provider: self.provider.clone(), expected })
    }
}

/// The node that made a connection, and what for.
pub(super) fn caller(connection: &quinn::Connection) -> Option<(NodeId, Purpose)> {
    let keys = connection.peer_identity()?.downcast::<Vec<CertificateDer<'static>>>().ok()?;
    let alpn = connection.handshake_data()?.downcast::<HandshakeData>().ok()?.protocol?;
    Some((NodeId::from_spki(keys.first()?)?, Purpose::ALL.into_iter().find(|it| it.alpn() == alpn)?))
}

fn transport() -> Arc<quinn::TransportConfig> {
    let mut config = quinn::TransportConfig::default();
    config
        .keep_alive_interval(Some(KEEP_ALIVE))
        .max_idle_timeout(IDLE_TIMEOUT.try_into().ok())
        .initial_rtt(Duration::from_millis(100))
        .receive_window(STRANGER_WINDOW.into())
        .stream_receive_window(MEMBER_WINDOW.into())
        .max_concurrent_bidi_streams(1u8.into())
        .max_concurrent_uni_streams(0u8.into())
        .datagram_receive_buffer_size(None);
    Arc::new(config)
}

#[derive(Debug)]
struct KeyCheck {
    provider: Arc<CryptoProvider>,
    expected: Option<NodeId>,
}

impl KeyCheck {
    fn check(&self, key: &CertificateDer<'_>) -> Result<(), Error> {
        let admitted = NodeId::from_spki(key).is_some_and(|node| self.expected.is_none_or(|it| it == node));
        admitted.then_some(()).ok_or(CertificateError::ApplicationVerificationFailure.into())
    }
}

/// The methods that rustls's two verifier traits have in common.
macro_rules! verify_raw_ed25519 {
    () => {
        fn verify_tls12_signature(
            &self,
            _: &[u8],
            _: &CertificateDer<'_>,
            _: &DigitallySignedStruct,
        ) -> Result<HandshakeSignatureValid, Error> {
            Err(rustls::PeerIncompatible::Tls13RequiredForQuic.into())
        }

        fn verify_tls13_signature(
            &self,
            message: &[u8],
            key: &CertificateDer<'_>,
            signature: &DigitallySignedStruct,
        ) -> Result<HandshakeSignatureValid, Error> {
            let algorithms = &self.provider.signature_verification_algorithms;
            rustls::crypto::verify_tls13_signature_with_raw_key(
                message,
                &key.as_ref().into(),
                signature,
                algorithms,
            )
        }

        fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
            vec![SignatureScheme::ED25519]
        }

        fn requires_raw_public_keys(&self) -> bool {
            true
        }
    };
}

impl ServerCertVerifier for KeyCheck {
    verify_raw_ed25519!();

    fn verify_server_cert(
        &self,
        key: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        self.check(key).map(|()| ServerCertVerified::assertion())
    }
}

impl ClientCertVerifier for KeyCheck {
    verify_raw_ed25519!();

    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &[]
    }

    fn verify_client_cert(
        &self,
        key: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: UnixTime,
    ) -> Result<ClientCertVerified, Error> {
        self.check(key).map(|()| ClientCertVerified::assertion())
    }
}
