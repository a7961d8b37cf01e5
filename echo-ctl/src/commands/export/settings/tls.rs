//! Whom to trust, and which certificate to show.

use anyhow::{Context, Result, bail};
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;
use rustls::sign::CertifiedKey;
use ureq::tls::{Certificate, ClientCert, PrivateKey, RootCerts, TlsConfig};

use super::Variables;
use crate::http;

/// A variable's name, and the path that it holds.
type Named<'a> = (String, &'a str);

pub(super) fn config(variables: &Variables) -> Result<TlsConfig> {
    let roots = match variables.of_exporter("CERTIFICATE") {
        Some(file) => RootCerts::new_with_certs(&certificates(&file)?),
        None => RootCerts::WebPki,
    };
    let client = match ["CLIENT_CERTIFICATE", "CLIENT_KEY"].map(|it| variables.of_exporter(it)) {
        [Some(chain), Some(key)] => Some(client_certificate(&chain, &key)?),
        [None, None] => None,
        _ => {
            bail!("set both OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE and its _CLIENT_KEY, or neither")
        }
    };
    Ok(http::tls(roots, client))
}

fn client_certificate(chain: &Named, key: &Named) -> Result<ClientCert> {
    let certificates = certificates(chain)?;
    let pem = std::fs::read(key.1).with_context(|| unusable(key))?;
    let der = PrivateKeyDer::from_pem_slice(&pem).with_context(|| unusable(key))?;
    let chain_der = certificates.iter().map(|it| it.der().to_vec().into()).collect();
    // ureq would panic at a key that does not fit.
    CertifiedKey::from_der(chain_der, der, &http::crypto()).with_context(|| {
        format!("{} is not the key of {}; give a pair that belongs together", key.1, chain.1)
    })?;
    let key = PrivateKey::from_pem(&pem).with_context(|| unusable(key))?;
    Ok(ClientCert::new_with_certs(&certificates, key))
}

fn certificates(file: &Named) -> Result<Vec<Certificate<'static>>> {
    http::certificates(file.1.as_ref()).with_context(|| unusable(file))
}

/// The value is left out: it may be the key itself, given in place of its path.
fn unusable((variable, _): &Named) -> String {
    format!("cannot use {variable}; set it to the path of a PEM file")
}
