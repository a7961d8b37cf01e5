//! A back end with a certificate of its own, which asks for the exporter's.

use rcgen::{CertifiedKey, KeyPair, generate_simple_self_signed};
use rustls::pki_types::PrivatePkcs8KeyDer;
use rustls::server::WebPkiClientVerifier;
use rustls::{RootCertStore, ServerConfig};

use super::Fixture;
use super::back_end::BackEnd;
use crate::support::assert_fails;

#[expect(deprecated, reason = "these pick ring, the only provider that is built")]
fn back_end(server: &CertifiedKey<KeyPair>, client: &CertifiedKey<KeyPair>) -> BackEnd {
    let mut clients = RootCertStore::empty();
    clients.add(client.cert.der().clone()).unwrap();
    let verifier = WebPkiClientVerifier::builder(clients.into()).build().unwrap();
    let key = PrivatePkcs8KeyDer::from(server.signing_key.serialize_der());
    let config = ServerConfig::builder().with_client_cert_verifier(verifier);
    BackEnd::start(Some(
        config.with_single_cert(vec![server.cert.der().clone()], key.into()).unwrap(),
    ))
}

#[test]
fn both_sides_show_a_certificate() {
    let fixture = Fixture::new();
    fixture.turn("s");
    let [server, client] =
        ["127.0.0.1", "client"].map(|it| generate_simple_self_signed([it.into()]).unwrap());
    let back_end = back_end(&server, &client);
    fixture.sandbox.write("server.pem", server.cert.pem());
    fixture.sandbox.write("server.key", server.signing_key.serialize_pem());
    fixture.sandbox.write("client.pem", client.cert.pem());
    fixture.sandbox.write("client.key", client.signing_key.serialize_pem());
    let export = |trusted, key| {
        fixture.export_with(&[
            ("OTEL_EXPORTER_OTLP_ENDPOINT", &back_end.url),
            ("OTEL_EXPORTER_OTLP_CERTIFICATE", trusted),
            ("OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE", "client.pem"),
            ("OTEL_EXPORTER_OTLP_CLIENT_KEY", key),
        ])
    };

    assert_fails(&export("server.pem", "server.key"), 1, &["is not the key of"]);
    assert_fails(&export("", "client.key"), 1, &["certificate", "OTEL_EXPORTER_OTLP_CERTIFICATE"]);
    assert!(back_end.requests().is_empty());
    export("server.pem", "client.key").succeeded();
    assert_eq!(back_end.spans().len(), 2);
}
