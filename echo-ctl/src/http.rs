//! What every HTTP request of ours has in common.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use echo_common::Time;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use ureq::Agent;
use ureq::config::ConfigBuilder;
use ureq::http::HeaderMap;
use ureq::http::header::RETRY_AFTER;
use ureq::tls::{Certificate, ClientCert, RootCerts, TlsConfig};
use ureq::typestate::AgentScope;

const LONGEST_RETRY_AFTER: Duration = Duration::from_mins(5);

/// Any status is a reply, and not an error.
pub(crate) fn agent(tls: TlsConfig) -> ConfigBuilder<AgentScope> {
    Agent::config_builder()
        .user_agent(concat!("echo-ctl/", env!("CARGO_PKG_VERSION")))
        .tls_config(tls)
        .http_status_as_error(false)
        // A redirect would take the text and the keys to where the user never sent them.
        .max_redirects(0)
}

pub(crate) fn tls(roots: RootCerts, client: Option<ClientCert>) -> TlsConfig {
    let config = TlsConfig::builder().root_certs(roots).client_cert(client);
    config.unversioned_rustls_crypto_provider(Arc::new(crypto())).build()
}

#[expect(deprecated, reason = "ring has no post-quantum key exchange, but is quick to build")]
pub(crate) fn crypto() -> CryptoProvider {
    rustls::crypto::ring::default_provider()
}

/// Those in a PEM file.
pub(crate) fn certificates(path: &Path) -> Result<Vec<Certificate<'static>>> {
    let found: Vec<_> = CertificateDer::pem_file_iter(path).and_then(Iterator::collect)?;
    ensure!(!found.is_empty(), "it holds no certificate");
    Ok(found.iter().map(|der| Certificate::from_der(der).to_owned()).collect())
}

pub(crate) fn is_untrusted_certificate(error: &ureq::Error) -> bool {
    let tls = match error {
        ureq::Error::Io(error) => error.get_ref().and_then(|inner| inner.downcast_ref()),
        ureq::Error::Rustls(error) => Some(error),
        _ => None,
    };
    matches!(tls, Some(rustls::Error::InvalidCertificate(_)))
}

pub(crate) fn cause(error: &ureq::Error) -> String {
    error.to_string().trim_start_matches("io: ").to_owned()
}

/// How long the server asks to be left alone. The header holds seconds or a date.
pub(crate) fn retry_after(headers: &HeaderMap, now: Time) -> Option<Duration> {
    let text = headers.get(RETRY_AFTER)?.to_str().ok()?;
    let until_date = || {
        let date = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(text).ok()?;
        Some(Time::from(date).since(now))
    };
    let asked = text.parse().ok().map(Duration::from_secs).or_else(until_date)?;
    Some(asked.min(LONGEST_RETRY_AFTER))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retry_after_is_seconds_or_a_date_and_has_a_limit() {
        let seconds = |text: &str| {
            let headers = HeaderMap::from_iter([(RETRY_AFTER, text.parse().unwrap())]);
            retry_after(&headers, Time::EPOCH).map(|pause| pause.as_secs())
        };
        assert_eq!(seconds("7"), Some(7));
        assert_eq!(seconds("Thu, 01 Jan 1970 00:01:00 GMT"), Some(60));
        assert_eq!(seconds("18446744073709551615"), Some(300));
        assert_eq!(seconds("-1"), None);
        assert_eq!(seconds("soon"), None);
    }
}
