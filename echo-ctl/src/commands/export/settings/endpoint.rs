//! The address that requests go to.

use std::fmt;

use anyhow::{Context, Result};
use ureq::http::Uri;

use crate::commands::export::traces::Id;

const TRACES_PATH: &str = "/v1/traces";

/// It is displayed without the user, the password and the query, any of which may be a key.
#[derive(PartialEq)]
pub(crate) struct Endpoint(Uri);

impl Endpoint {
    /// `source` says who gave the address, for an error.
    pub(super) fn exactly(address: &str, source: &str) -> Result<Self> {
        let uri = address.trim().parse().ok().filter(|uri| is_usable(uri, address));
        uri.map(Self).with_context(|| {
            format!("{source} is not a web address; give one such as http://collector:4318")
        })
    }

    /// The address for traces under a back end's base address, unless it is that already.
    pub(super) fn under(base: &str, source: &str) -> Result<Self> {
        let Self(base) = Self::exactly(base, source)?;
        let path = base.path().trim_end_matches('/').trim_end_matches(TRACES_PATH);
        let query = base.query().map(|query| format!("?{query}")).unwrap_or_default();
        let path_and_query = format!("{path}{TRACES_PATH}{query}").parse()?;
        let mut parts = base.into_parts();
        parts.path_and_query = Some(path_and_query);
        Ok(Self(Uri::from_parts(parts)?))
    }

    pub(crate) fn uri(&self) -> &Uri {
        &self.0
    }

    /// A name for its files, which a new password does not change.
    pub(crate) fn digest(&self) -> String {
        Id::default().with(self.to_string()).with(self.0.query().unwrap_or_default()).to_string()
    }
}

fn is_usable(uri: &Uri, text: &str) -> bool {
    let authority = uri.authority().map_or("", |authority| authority.as_str());
    let has_port_or_none =
        uri.port().is_some() || uri.host().is_some_and(|it| authority.ends_with(it));
    // A password with a bare `/` or `#` in it would be taken for the path, and displayed.
    let has_whole_password = authority.matches('@').count() == text.matches('@').count();
    matches!(uri.scheme_str(), Some("http" | "https"))
        && uri.host().is_some_and(|host| !host.is_empty())
        && has_port_or_none
        && has_whole_password
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self(uri) = self;
        write!(f, "{}://{}", uri.scheme_str().unwrap_or_default(), uri.host().unwrap_or_default())?;
        if let Some(port) = uri.port() {
            write!(f, ":{port}")?;
        }
        f.write_str(uri.path())
    }
}
