//! How far the export to one endpoint has come, in a file that one exporter at a time may use.

use std::fs::{self, File, OpenOptions, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use echo_proto::{Cursor, Home};
use serde::{Deserialize, Serialize};

use super::settings::Endpoint;
use super::traces::Traces;
use crate::render::note;

/// Of the events up to `cursor`, every span is either accepted or still in `traces`.
#[derive(Serialize, Deserialize)]
pub(super) struct State {
    pub(super) cursor: Cursor,
    pub(super) traces: Traces,
}

pub(super) struct StateFile {
    path: PathBuf,
    _lock: File,
}

impl StateFile {
    pub(super) fn lock(home: &Home, endpoint: &Endpoint) -> Result<Self> {
        let folder = home.dir().join("export");
        let path = folder.join(endpoint.digest()).with_extension("json");
        let lock = || {
            echo_platform::private_dir(&folder)?;
            let file = create(&path.with_extension("lock"))?;
            match file.try_lock() {
                Err(TryLockError::WouldBlock) => Ok(None),
                locked => locked.map(|()| Some(file)).map_err(io::Error::from),
            }
        };
        let Some(lock) = lock().with_context(|| cannot("use", &folder))? else {
            bail!(
                "another exporter already sends to {endpoint}; stop that one first. \
                 echod runs one for as long as config.toml has [export]"
            );
        };
        Ok(Self { path, _lock: lock })
    }

    pub(super) fn load(&self) -> Result<Option<State>> {
        let bytes = match fs::read(&self.path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            read => read.with_context(|| cannot("read", &self.path))?,
        };
        let state = serde_json::from_slice(&bytes).ok();
        if state.is_none() {
            let path = self.path.display();
            note(format_args!("{path} is damaged, so all that is stored will be sent again"));
        }
        Ok(state)
    }

    pub(super) fn save(&self, state: &State) -> Result<()> {
        let new = self.path.with_extension("json.new");
        let replace = || {
            let mut file = create(&new)?;
            file.write_all(&serde_json::to_vec(state)?)?;
            file.sync_data()?;
            fs::rename(&new, &self.path)
        };
        replace().with_context(|| cannot("write", &self.path))
    }
}

fn create(path: &Path) -> io::Result<File> {
    OpenOptions::new().write(true).create(true).truncate(true).mode(0o600).open(path)
}

fn cannot(verb: &str, path: &Path) -> String {
    format!("cannot {verb} {}; check its permissions, and that the disk has room", path.display())
}
