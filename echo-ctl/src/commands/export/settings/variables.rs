//! The `OTEL_*` variables, read as OpenTelemetry's specification says.

use std::collections::BTreeMap;
use std::ffi::OsString;

use anyhow::Result;
use percent_encoding::percent_decode_str;

use super::Endpoint;

const EXPORTER: &str = "OTEL_EXPORTER_OTLP_";
const FOR_TRACES: &str = "OTEL_EXPORTER_OTLP_TRACES_";

/// An empty one counts as unset.
pub(crate) struct Variables(BTreeMap<String, String>);

impl FromIterator<(OsString, OsString)> for Variables {
    fn from_iter<I: IntoIterator<Item = (OsString, OsString)>>(all: I) -> Self {
        let text = |raw: OsString| raw.to_string_lossy().trim().to_owned();
        let all = all.into_iter().map(|(name, value)| (text(name), text(value)));
        Self(all.filter(|(name, value)| name.starts_with("OTEL_") && !value.is_empty()).collect())
    }
}

impl Variables {
    pub(crate) fn is_disabled(&self) -> bool {
        self.get("OTEL_SDK_DISABLED").is_some_and(|value| value.eq_ignore_ascii_case("true"))
    }

    pub(super) fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    /// The variable that sets this option, and its value. The one for traces comes first.
    pub(super) fn of_exporter(&self, option: &str) -> Option<(String, &str)> {
        [FOR_TRACES, EXPORTER].into_iter().find_map(|prefix| {
            let name = format!("{prefix}{option}");
            self.get(&name).map(|value| (name, value))
        })
    }

    pub(super) fn endpoint(&self) -> Option<Result<Endpoint>> {
        let (name, address) = self.of_exporter("ENDPOINT")?;
        Some(match name.starts_with(FOR_TRACES) {
            true => Endpoint::exactly(address, &name),
            false => Endpoint::under(address, &name),
        })
    }

    pub(super) fn forget_exporter(&mut self) {
        self.0.retain(|name, _| !name.starts_with(EXPORTER));
    }
}

/// Reads `key=value,key=value`, percent-encoded. One mistake spoils the whole list.
pub(super) fn pairs(list: &str) -> Option<Vec<(String, String)>> {
    let decode = |text: &str| percent_decode_str(text.trim()).decode_utf8().ok().map(String::from);
    let pair = |item: &str| {
        let (key, value) = item.split_once('=')?;
        Some((decode(key).filter(|key| !key.is_empty())?, decode(value)?))
    };
    list.split(',').filter(|item| !item.trim().is_empty()).map(pair).collect()
}
