//! How far the export to one endpoint has come.

use anyhow::{Context, Result};
use echo_proto::{Cursor, Home};
use serde::{Deserialize, Serialize};

use super::settings::Endpoint;
use super::traces::Traces;
use crate::render::note;
use crate::state_file::StateFile;

/// Of the events up to `cursor`, every span is either accepted or still in `traces`.
#[derive(Serialize, Deserialize)]
pub(super) struct State {
    pub(super) cursor: Cursor,
    pub(super) traces: Traces,
}

pub(super) fn lock(home: &Home, endpoint: &Endpoint) -> Result<StateFile> {
    StateFile::lock(&home.dir().join("export"), &endpoint.digest())?.with_context(|| {
        format!(
            "another exporter already sends to {endpoint}; stop that one first. \
             echod runs one for as long as config.toml has [export]"
        )
    })
}

pub(super) fn load(file: &StateFile) -> Result<Option<State>> {
    let Some(bytes) = file.read()? else { return Ok(None) };
    let state = serde_json::from_slice(&bytes).ok();
    if state.is_none() {
        let path = file.path().display();
        note(format_args!("{path} is damaged, so all that is stored will be sent again"));
    }
    Ok(state)
}
