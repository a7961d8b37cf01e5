//! Where spans go and how, from the command line, the `OTEL_*` variables and `[export]`.
//!
//! No message here quotes a header or an address as it was given: either may hold a key.

mod endpoint;
#[cfg(test)]
mod tests;
mod tls;
mod variables;

use std::time::Duration;

use anyhow::{Context, Result, bail};
use echo_common::config::Export;
use ureq::http::{HeaderMap, HeaderName, HeaderValue};
use ureq::tls::TlsConfig;

pub(super) use self::endpoint::Endpoint;
pub(super) use self::variables::Variables;
use super::requests::Resource;
use crate::render::note;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);
const DEFAULT_SERVICE: &str = "echo-copilot";

pub(super) struct Settings {
    pub(super) connection: Connection,
    pub(super) resource: Resource,
}

pub(super) struct Connection {
    pub(super) endpoint: Endpoint,
    pub(super) headers: HeaderMap,
    pub(super) timeout: Option<Duration>,
    pub(super) gzip: bool,
    pub(super) tls: TlsConfig,
}

impl Settings {
    pub(super) fn new(flag: Option<&str>, config: &Export, variables: &Variables) -> Result<Self> {
        let given = flag.map(|address| Endpoint::under(address, "--endpoint"));
        let Some(endpoint) = given.or_else(|| variables.endpoint()).or_else(|| configured(config))
        else {
            bail!(
                "there is no address to send to; give --endpoint URL, \
                 set OTEL_EXPORTER_OTLP_ENDPOINT, or put `otlp` under [export] in config.toml"
            );
        };
        let endpoint = endpoint?;
        if let Some((name, protocol)) = variables.of_exporter("PROTOCOL")
            && !protocol.eq_ignore_ascii_case("http/protobuf")
        {
            bail!(
                "{name} is {protocol}, but Echo sends only http/protobuf; set \
                 OTEL_EXPORTER_OTLP_TRACES_PROTOCOL to that, and use the back end's port for \
                 HTTP, usually 4318"
            );
        }
        let connection = Connection {
            headers: headers(&endpoint, config, variables)?,
            timeout: timeout(variables),
            gzip: gzip(variables),
            tls: tls::config(variables)?,
            endpoint,
        };
        Ok(Self { connection, resource: resource(variables) })
    }

    /// `[export]` outranks the variables, which the daemon has merely inherited. If they name
    /// another back end, their key and the rest are that one's too.
    pub(super) fn for_daemon(config: &Export, mut variables: Variables) -> Result<Self> {
        let ours = configured(config).transpose()?;
        let theirs = variables.endpoint().map(Result::ok);
        if ours.is_some() && theirs.is_some_and(|theirs| theirs != ours) {
            variables.forget_exporter();
        }
        Self::new(None, config, &variables)
    }
}

fn configured(config: &Export) -> Option<Result<Endpoint>> {
    (!config.otlp.is_empty()).then(|| Endpoint::under(&config.otlp, "[export] otlp"))
}

fn headers(endpoint: &Endpoint, config: &Export, variables: &Variables) -> Result<HeaderMap> {
    let mut headers = HeaderMap::new();
    let mut add = |name: &str, value: &str| {
        let (name, value) = (HeaderName::try_from(name).ok()?, HeaderValue::try_from(value).ok()?);
        headers.try_insert(name, value).ok().map(drop)
    };
    if let Some((variable, list)) = variables.of_exporter("HEADERS") {
        variables::pairs(list)
            .and_then(|pairs| pairs.iter().try_for_each(|(name, value)| add(name, value)))
            .with_context(|| {
                format!("{variable} is not valid; write it as name=value,name=value")
            })?;
    }
    if configured(config).is_some_and(|it| it.is_ok_and(|it| it == *endpoint)) {
        config.headers.iter().try_for_each(|(name, value)| add(name, value)).context(
            "[export] headers has a name or a value that HTTP does not allow; correct config.toml",
        )?;
    }
    Ok(headers)
}

fn timeout(variables: &Variables) -> Option<Duration> {
    let Some((name, text)) = variables.of_exporter("TIMEOUT") else { return Some(DEFAULT_TIMEOUT) };
    match text.parse::<u32>() {
        Ok(0) => None,
        Ok(milliseconds) => Some(Duration::from_millis(milliseconds.into())),
        Err(_) => {
            ignore(&name, "a number of milliseconds");
            Some(DEFAULT_TIMEOUT)
        }
    }
}

fn gzip(variables: &Variables) -> bool {
    let Some((name, text)) = variables.of_exporter("COMPRESSION") else { return false };
    let is_gzip = text.eq_ignore_ascii_case("gzip");
    if !is_gzip && !text.eq_ignore_ascii_case("none") {
        ignore(&name, "gzip or none");
    }
    is_gzip
}

fn resource(variables: &Variables) -> Resource {
    const LIST: &str = "OTEL_RESOURCE_ATTRIBUTES";
    let mut resource = Resource::from([("service.name".into(), DEFAULT_SERVICE.into())]);
    let host = nix::unistd::gethostname().ok();
    resource.extend(host.map(|name| ("host.name".into(), name.to_string_lossy().into())));
    match variables::pairs(variables.get(LIST).unwrap_or_default()) {
        Some(pairs) => resource.extend(pairs),
        None => ignore(LIST, "key=value,key=value"),
    }
    let service = variables.get("OTEL_SERVICE_NAME");
    resource.extend(service.map(|name| ("service.name".into(), name.into())));
    resource
}

/// The specification asks for a warning, and no failure.
fn ignore(variable: &str, expected: &str) {
    note(format_args!("{variable} is ignored; set it to {expected}"));
}
