//! Finding the D-Bus session bus, on this machine only.

use std::env;
use std::fmt::Display;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use zbus::Connection;
use zbus::connection::Builder;

use super::ChannelError;

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Address {
    /// In the syntax of D-Bus.
    Named(String),
    Socket(PathBuf),
}

impl Address {
    pub(super) fn from_env() -> Result<Self, ChannelError> {
        let named = env::var("DBUS_SESSION_BUS_ADDRESS").ok().filter(|named| !named.is_empty());
        match (named, env::var_os("XDG_RUNTIME_DIR")) {
            // Other transports would launch a program or leave the machine.
            (Some(addresses), _) => {
                let local = addresses.split(';').find(|address| address.starts_with("unix:"));
                let local = local.ok_or_else(|| absent("its address is not a local socket"))?;
                Ok(Self::Named(local.into()))
            }
            (None, Some(folder)) => Ok(Self::Socket(Path::new(&folder).join("bus"))),
            (None, None) => Err(absent("DBUS_SESSION_BUS_ADDRESS is not set")),
        }
    }

    pub(super) async fn connect(&self) -> Result<Connection, ChannelError> {
        let builder = match self {
            Self::Named(address) => Builder::address(address.as_str()),
            Self::Socket(path) => {
                Builder::unix_stream(echo_platform::connect(path).map_err(absent)?)
            }
        };
        builder.build().await.map_err(absent)
    }
}

fn absent(why: impl Display) -> ChannelError {
    ChannelError::Absent(format!("no session bus ({why}); start echod from a desktop session"))
}
