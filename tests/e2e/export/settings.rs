//! The variables and the file.

use super::Fixture;
use super::back_end::text;
use crate::support::{Finished, Running, assert_fails, assert_has};

impl Fixture {
    /// With no `--endpoint`, and with variables that the daemon does not have.
    pub(super) fn export_with(&self, variables: &[(&str, &str)]) -> Finished {
        let mut command = self.sandbox.command("echo-ctl");
        command.args(["export", "otlp", "--no-follow"]).envs(variables.iter().copied());
        Running::spawn(&mut command).wait()
    }
}

#[test]
fn there_is_no_default_address() {
    let done = Fixture::new().export_with(&[("OTEL_EXPORTER_OTLP_ENDPOINT", "")]);
    assert_fails(&done, 1, &["no address", "--endpoint"]);
}

#[test]
fn the_variables_shape_the_request() {
    let fixture = Fixture::new();
    fixture.turn("s");
    let address = fixture.back_end.url.replace("//", "//user:pass@") + "/custom";
    let variables = [
        ("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", address.as_str()),
        ("OTEL_EXPORTER_OTLP_HEADERS", "x-key=a%20b,x-team=c"),
        ("OTEL_EXPORTER_OTLP_COMPRESSION", "gzip"),
        ("OTEL_EXPORTER_OTLP_PROTOCOL", "http/protobuf"),
        ("OTEL_SERVICE_NAME", "agents"),
        ("OTEL_RESOURCE_ATTRIBUTES", "service.name=outranked,team=a%2Cb"),
    ];
    fixture.export_with(&variables).succeeded();

    let request = &fixture.back_end.requests()[0];
    assert_eq!(request.path, "/custom");
    let headers = ["x-key", "x-team", "content-encoding", "authorization"];
    assert_eq!(headers.map(|it| &request.headers[it]), ["a b", "c", "gzip", "Basic dXNlcjpwYXNz"]);
    let resource = &request.message.resource_spans[0].resource.as_ref().unwrap().attributes;
    let host = nix::unistd::gethostname().unwrap();
    let keys = ["service.name", "team", "host.name"];
    assert_eq!(keys.map(|key| text(resource, key)), ["agents", "a,b", host.to_str().unwrap()]);
}

#[test]
fn a_back_end_that_never_answers_times_out() {
    let fixture = Fixture::new();
    fixture.turn("s");
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://user:SECRET@{}?key=SECRET", silent.local_addr().unwrap());
    let variables =
        [("OTEL_EXPORTER_OTLP_ENDPOINT", &*address), ("OTEL_EXPORTER_OTLP_TIMEOUT", "50")];
    let done = fixture.export_with(&variables);
    assert_fails(&done, 1, &["timeout"]);
    assert!(!done.stderr.contains("SECRET"), "{done:?}");
}

#[test]
fn nothing_is_sent_while_the_sdk_is_disabled() {
    let fixture = Fixture::new();
    fixture.turn("s");
    let variables =
        [("OTEL_EXPORTER_OTLP_ENDPOINT", &*fixture.back_end.url), ("OTEL_SDK_DISABLED", "TRUE")];
    assert_has(&fixture.export_with(&variables).succeeded().stderr, &["OTEL_SDK_DISABLED"]);
    assert!(fixture.back_end.requests().is_empty());
}
