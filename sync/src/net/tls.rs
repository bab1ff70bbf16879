//! QUIC settings in which each side proves its Ed25519 node key. There are no certificates.

use std::sync::Arc;
use std::time::Duration;

use mnemo_crypto::{NodeId, NodeKey};
use quinn::crypto::rustls::{QuicClientConfig, QuicServerConfig};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{CryptoProvider, aws_lc_rs};
use rustls::pki_types::{CertificateDer, PrivatePkcs8KeyDer, ServerName, UnixTime};
use rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use rustls::sign::CertifiedKey;
use rustls::{CertificateError, DigitallySignedStruct, DistinguishedName, Error, SignatureScheme};

const ALPN: &[u8] = b"mnemo";
const KEEP_ALIVE: Duration = Duration::from_secs(3);
const IDLE_TIMEOUT: Duration = Duration::from_secs(10);
/// The TLS alert that a refused key gets.
pub(super) const ACCESS_DENIED: u8 = 49;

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

    /// Settings that finish a handshake only with nodes that `admits` accepts.
    pub fn server(&self, admits: impl Fn(NodeId) -> bool + Send + Sync + 'static) -> quinn::ServerConfig {
        let mut tls = rustls::ServerConfig::builder_with_provider(self.provider.clone())
            .with_protocol_versions(&[&rustls::version::TLS13])
            .expect("the provider supports TLS 1.3")
            .with_client_cert_verifier(self.check(admits))
            .with_cert_resolver(Arc::new(rustls::server::AlwaysResolvesServerRawPublicKeys::new(
                self.key.clone(),
            )));
        tls.alpn_protocols = vec![ALPN.to_vec()];
        // A resumed session would skip the check of the roster.
        tls.send_tls13_tickets = 0;
        let tls = QuicServerConfig::try_from(tls).expect("the provider has QUIC's cipher suite");
        let mut config = quinn::ServerConfig::with_crypto(Arc::new(tls));
        config.transport_config(transport()).max_incoming(256);
        config
    }

    /// Settings that finish a handshake only with `peer`.
    pub fn client(&self, peer: NodeId) -> quinn::ClientConfig {
        let mut tls = rustls::ClientConfig::builder_with_provider(self.provider.clone())
            .with_protocol_versions(&[&rustls::version::TLS13])
            .expect("the provider supports TLS 1.3")
            .dangerous()
            .with_custom_certificate_verifier(self.check(move |node| node == peer))
            .with_client_cert_resolver(Arc::new(rustls::client::AlwaysResolvesClientRawPublicKeys::new(
                self.key.clone(),
            )));
        tls.alpn_protocols = vec![ALPN.to_vec()];
        tls.enable_sni = false;
        let tls = QuicClientConfig::try_from(tls).expect("the provider has QUIC's cipher suite");
        let mut config = quinn::ClientConfig::new(Arc::new(tls));
        config.transport_config(transport());
        config
    }

    fn check(&self, admits: impl Fn(NodeId) -> bool + Send + Sync + 'static) -> Arc<KeyCheck> {
        Arc::new(KeyCheck { provider: self.provider.clone(), admits: Box::new(admits) })
    }
}

/// The node at the other end of a connection.
pub(super) fn peer_of(connection: &quinn::Connection) -> Option<NodeId> {
    let keys = connection.peer_identity()?.downcast::<Vec<CertificateDer<'static>>>().ok()?;
    NodeId::from_spki(keys.first()?)
}

fn transport() -> Arc<quinn::TransportConfig> {
    let mut config = quinn::TransportConfig::default();
    config
        .keep_alive_interval(Some(KEEP_ALIVE))
        .max_idle_timeout(IDLE_TIMEOUT.try_into().ok())
        .initial_rtt(Duration::from_millis(100))
        .stream_receive_window((4u32 << 20).into())
        .max_concurrent_bidi_streams(1u8.into())
        .max_concurrent_uni_streams(0u8.into())
        .datagram_receive_buffer_size(None);
    Arc::new(config)
}

struct KeyCheck {
    provider: Arc<CryptoProvider>,
    admits: Box<dyn Fn(NodeId) -> bool + Send + Sync>,
}

impl KeyCheck {
    fn check(&self, key: &CertificateDer<'_>) -> Result<(), Error> {
        let admitted = NodeId::from_spki(key).is_some_and(&self.admits);
        admitted.then_some(()).ok_or(CertificateError::ApplicationVerificationFailure.into())
    }
}

impl std::fmt::Debug for KeyCheck {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("KeyCheck")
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
