//! `sslmode` and its companions, with the meanings that libpq gives them, so that a URL which works in
//! `psql` works here.

use std::sync::Arc;

use anyhow::{Context, Result, bail};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, ring, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};
use tokio_postgres::config::SslMode;
use tokio_postgres_rustls::MakeRustlsConnect;

/// The `sslrootcert` that means the system's roots.
const SYSTEM: &str = "system";

#[derive(Default)]
pub struct TlsOptions {
    pub mode: Option<String>,
    pub roots: Option<String>,
    pub certificate: Option<String>,
    pub key: Option<String>,
}

impl TlsOptions {
    pub fn build(&self) -> Result<(SslMode, MakeRustlsConnect)> {
        let roots = self.roots.as_deref();
        let default_mode = if roots == Some(SYSTEM) { "verify-full" } else { "prefer" };
        let name = self.mode.as_deref().unwrap_or(default_mode);
        let mode = match name {
            "disable" => SslMode::Disable,
            "allow" | "prefer" => SslMode::Prefer,
            "require" | "verify-ca" | "verify-full" => SslMode::Require,
            _ => bail!("sslmode must be disable, prefer, require, verify-ca or verify-full"),
        };
        let roots = roots.or(name.starts_with("verify").then_some(SYSTEM));
        #[allow(deprecated, reason = "as in the connections to providers")]
        let provider = ring::default_provider();
        let verifier = Verifier {
            roots: roots.map(read_roots).transpose()?,
            // Anyone can have some certificate signed by a public authority.
            checks_name: name == "verify-full" || roots == Some(SYSTEM),
            algorithms: provider.signature_verification_algorithms,
        };
        let builder = ClientConfig::builder_with_provider(provider.into())
            .with_safe_default_protocol_versions()?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier));
        let mut config = match (&self.certificate, &self.key) {
            (None, None) => builder.with_no_client_auth(),
            (Some(certificate), Some(key)) => builder.with_client_auth_cert(
                read_certificates(certificate).context("sslcert cannot be read")?,
                PrivateKeyDer::from_pem_file(key).context("sslkey cannot be read")?,
            )?,
            _ => bail!("sslcert and sslkey must be given together"),
        };
        config.alpn_protocols = vec![b"postgresql".to_vec()];
        Ok((mode, MakeRustlsConnect::new(config)))
    }
}

fn read_certificates(path: &str) -> Result<Vec<CertificateDer<'static>>> {
    Ok(CertificateDer::pem_file_iter(path)?.collect::<Result<_, _>>()?)
}

fn read_roots(source: &str) -> Result<RootCertStore> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(match source {
        SYSTEM => rustls_native_certs::load_native_certs().certs,
        path => read_certificates(path).context("sslrootcert cannot be read")?,
    });
    if roots.is_empty() {
        bail!("there is no root certificate to check the server's against; name a PEM file in sslrootcert");
    }
    Ok(roots)
}

#[derive(Debug)]
struct Verifier {
    /// Without any, the connection is encrypted but any server is believed.
    roots: Option<RootCertStore>,
    checks_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer,
        intermediates: &[CertificateDer],
        name: &ServerName,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if let Some(roots) = &self.roots {
            let parsed = ParsedCertificate::try_from(certificate)?;
            verify_server_cert_signed_by_trust_anchor(
                &parsed,
                roots,
                intermediates,
                now,
                self.algorithms.all,
            )?;
            if self.checks_name {
                verify_server_name(&parsed, name)?;
            }
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
