//! Whom to trust, and which certificate to show.

use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::CertifiedKey;
use ureq::tls::{Certificate, ClientCert, PrivateKey, RootCerts, TlsConfig};

use super::Variables;

/// A variable's name, and the path that it holds.
type Named<'a> = (String, &'a str);

pub(super) fn config(variables: &Variables) -> Result<TlsConfig> {
    #[expect(deprecated, reason = "ring has no post-quantum key exchange, but is quick to build")]
    let provider = rustls::crypto::ring::default_provider();
    let roots = match variables.of_exporter("CERTIFICATE") {
        Some(file) => RootCerts::new_with_certs(&for_ureq(&certificates(&file)?)),
        None => RootCerts::WebPki,
    };
    let client = match ["CLIENT_CERTIFICATE", "CLIENT_KEY"].map(|it| variables.of_exporter(it)) {
        [Some(chain), Some(key)] => Some(client_certificate(&chain, &key, &provider)?),
        [None, None] => None,
        _ => {
            bail!("set both OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE and its _CLIENT_KEY, or neither")
        }
    };
    let config = TlsConfig::builder().root_certs(roots).client_cert(client);
    Ok(config.unversioned_rustls_crypto_provider(Arc::new(provider)).build())
}

fn client_certificate(chain: &Named, key: &Named, provider: &CryptoProvider) -> Result<ClientCert> {
    let certificates = certificates(chain)?;
    let pem = std::fs::read(key.1).with_context(|| unusable(key))?;
    let der = PrivateKeyDer::from_pem_slice(&pem).with_context(|| unusable(key))?;
    // ureq would panic at a key that does not fit.
    CertifiedKey::from_der(certificates.clone(), der, provider).with_context(|| {
        format!("{} is not the key of {}; give a pair that belongs together", key.1, chain.1)
    })?;
    let key = PrivateKey::from_pem(&pem).with_context(|| unusable(key))?;
    Ok(ClientCert::new_with_certs(&for_ureq(&certificates), key))
}

fn certificates(file: &Named) -> Result<Vec<CertificateDer<'static>>> {
    let found = CertificateDer::pem_file_iter(file.1).and_then(Iterator::collect);
    let found: Vec<_> = found.with_context(|| unusable(file))?;
    ensure!(!found.is_empty(), unusable(file));
    Ok(found)
}

fn for_ureq(certificates: &[CertificateDer]) -> Vec<Certificate<'static>> {
    certificates.iter().map(|der| Certificate::from_der(der).to_owned()).collect()
}

/// The value is left out: it may be the key itself, given in place of its path.
fn unusable((variable, _): &Named) -> String {
    format!("cannot use {variable}; set it to the path of a PEM file")
}
