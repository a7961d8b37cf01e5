//! Desktop notifications on Linux, replaced and withdrawn in place.
//!
//! The bus is connected only while a notification is up: some desktops let none but the connection
//! that posted one change it.

use std::collections::{BTreeMap, HashMap};
use std::env;
use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use zbus::connection::Builder;
use zbus::{Connection, DynamicType, Message, Variant};

use super::{Outcome, SERVER_LIMIT, Trouble};
use crate::alerts::note::Note;
use crate::alerts::signal::{Action, Signal};
use crate::engine::Engine;

const SERVICE: &str = "org.freedesktop.Notifications";
const OBJECT: &str = "/org/freedesktop/Notifications";

/// Values of `expire_timeout`.
const UNTIL_WITHDRAWN: i32 = 0;
const AS_THE_DESKTOP_LIKES: i32 = -1;

#[derive(Default)]
pub(super) struct Desktop {
    bus: Option<Connection>,
    shown: Shown,
    note: Option<Note>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Shown {
    /// Who gave out the ids. To its successor they would mean other programs' notifications.
    server: String,
    /// By alert.
    ids: BTreeMap<u64, u32>,
    /// To be withdrawn as soon as the server answers.
    cleared: Vec<u32>,
}

impl Desktop {
    /// Lets a later daemon withdraw what this one shows.
    pub(super) fn remember_in(&mut self, engine: &Arc<Engine>) {
        let (note, shown) = Note::open(engine, "alerts.desktop");
        (self.note, self.shown) = (Some(note), shown);
    }

    pub(super) async fn probe(&mut self) -> Outcome {
        in_time(async { self.connect().await.map(|(_, name)| name) }).await
    }

    pub(super) async fn deliver(&mut self, signal: &Signal) -> Option<Outcome> {
        if !signal.interrupts() && !self.shown.ids.contains_key(&signal.id) {
            return None;
        }
        if signal.action == Action::Clear {
            self.shown.cleared.extend(self.shown.ids.remove(&signal.id));
        }
        let outcome = in_time(self.update(signal)).await;
        if outcome.is_err() || self.shown.ids.is_empty() {
            self.bus = None;
        }
        if let Some(note) = &mut self.note {
            note.save(&self.shown);
        }
        Some(outcome)
    }

    async fn update(&mut self, signal: &Signal) -> Outcome {
        let (bus, name) = self.connect().await?;
        while let Some(id) = self.shown.cleared.last() {
            // An error here means that the user has dismissed it already.
            let _ = call(&bus, "CloseNotification", id).await;
            self.shown.cleared.pop();
        }
        let shown = self.shown.ids.get(&signal.id).copied();
        if signal.interrupts() || shown.is_some() {
            let id = match notify(&bus, signal, shown.unwrap_or(0)).await {
                Err(_) if shown.is_some() => notify(&bus, signal, 0).await,
                posted => posted,
            };
            let id = id.map_err(|error| Trouble::Failed(format!("{name} refused: {error}")))?;
            if signal.lasts() {
                self.shown.ids.insert(signal.id, id);
            }
        }
        Ok(name)
    }

    /// Returns the bus, and the name of the notification server on it.
    async fn connect(&mut self) -> Result<(Connection, String), Trouble> {
        // The bus that we hold may have gone with the user's last login.
        let greeted = match self.bus.take() {
            Some(bus) => greet(bus).await.ok(),
            None => None,
        };
        let (bus, reply) = match greeted {
            Some(greeted) => greeted,
            None => greet(session_bus().await?).await?,
        };
        let owner = reply.header().sender().map(ToString::to_string).unwrap_or_default();
        let server = format!("{} {owner}", bus.server_guid());
        if self.shown.server != server {
            self.shown = Shown { server, ..Shown::default() };
        }
        let about = reply.body().deserialize::<(String, String, String, String)>();
        self.bus = Some(bus.clone());
        Ok((bus, about.map_or_else(|_| "D-Bus".into(), |(name, ..)| name)))
    }
}

async fn session_bus() -> Result<Connection, Trouble> {
    let absent = |why: &str| {
        Trouble::Absent(format!("no session bus ({why}); start echod from a desktop session"))
    };
    let address = env::var("DBUS_SESSION_BUS_ADDRESS").ok().filter(|address| !address.is_empty());
    let builder = match (address, env::var_os("XDG_RUNTIME_DIR")) {
        // Other transports would launch a program or leave the machine.
        (Some(addresses), _) => {
            let local = addresses.split(';').find(|address| address.starts_with("unix:"));
            Builder::address(local.ok_or_else(|| absent("its address is not a local socket"))?)
        }
        (None, Some(folder)) => {
            let socket = echo_platform::connect(&Path::new(&folder).join("bus"));
            Builder::unix_stream(socket.map_err(|error| absent(&error.to_string()))?)
        }
        (None, None) => return Err(absent("DBUS_SESSION_BUS_ADDRESS is not set")),
    };
    builder.build().await.map_err(|error| absent(&error.to_string()))
}

async fn greet(bus: Connection) -> Result<(Connection, Message), Trouble> {
    match call(&bus, "GetServerInformation", &()).await {
        Ok(reply) => Ok((bus, reply)),
        Err(error) => Err(Trouble::Absent(format!(
            "no notification server ({error}); start one, such as dunst"
        ))),
    }
}

async fn notify(bus: &Connection, signal: &Signal, replaces: u32) -> zbus::Result<u32> {
    let abilities: Vec<String> = call(bus, "GetCapabilities", &()).await?.body().deserialize()?;
    // The title is never markup. The body is, to a server that says so.
    let mut body = signal.body();
    if abilities.iter().any(|ability| ability == "body-markup") {
        body = body.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    }
    let (icon, actions) = ("utilities-terminal", Vec::<&str>::new());
    let hints = HashMap::from([("suppress-sound", Variant::from(!signal.interrupts()))]);
    let expiry = if signal.lasts() { UNTIL_WITHDRAWN } else { AS_THE_DESKTOP_LIKES };
    let notification = ("Echo", replaces, icon, signal.title(), body, actions, hints, expiry);
    call(bus, "Notify", &notification).await?.body().deserialize()
}

async fn call(
    bus: &Connection,
    method: &str,
    arguments: &(impl Serialize + DynamicType),
) -> zbus::Result<Message> {
    bus.call_method(Some(SERVICE), OBJECT, Some(SERVICE), method, arguments).await
}

async fn in_time(step: impl Future<Output = Outcome>) -> Outcome {
    tokio::time::timeout(SERVER_LIMIT, step).await.unwrap_or_else(|_| {
        let seconds = SERVER_LIMIT.as_secs();
        Err(Trouble::Failed(format!("the notification server timed out after {seconds} s")))
    })
}
