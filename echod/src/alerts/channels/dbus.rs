//! Desktop notifications on Linux, replaced and withdrawn in place.
//!
//! The bus is connected only while a notification is up: for as long as the connection that posted
//! one lasts, GNOME lets no other change it.

use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Serialize};
use zbus::{Connection, DynamicType, Message, Variant};

use super::session_bus::Address;
use super::{ChannelError, Outcome, SERVER_TIMEOUT};
use crate::alerts::notification::{Action, Notification};

const SERVICE: &str = "org.freedesktop.Notifications";
const OBJECT: &str = "/org/freedesktop/Notifications";

/// Values of the `urgency` hint. GNOME ignores `expire_timeout`, and keeps up only what is critical.
const NORMAL: u8 = 1;
const CRITICAL: u8 = 2;

/// Values of `expire_timeout`.
const UNTIL_WITHDRAWN: i32 = 0;
const SERVER_DEFAULT: i32 = -1;

pub(super) struct Desktop {
    bus: Option<Connection>,
    shown: Shown,
}

/// The notifications that are up. It is stored, so that a later daemon can withdraw them.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(in crate::alerts) struct Shown {
    /// The server that gave out the ids. To another they would mean other programs' notifications.
    server: String,
    /// For `uninstall`, which may run outside the desktop session.
    address: Option<Address>,
    /// By alert.
    ids: BTreeMap<u64, u32>,
    /// To be withdrawn as soon as the server answers.
    cleared: Vec<u32>,
}

impl Desktop {
    pub(super) fn new(shown: &Shown) -> Self {
        Self { bus: None, shown: shown.clone() }
    }

    pub(super) fn shown(&self) -> Shown {
        self.shown.clone()
    }

    /// Withdraws what a daemon that has exited left on the screen.
    pub(super) async fn withdraw_all(mut shown: Shown) -> Outcome {
        shown.cleared.extend(shown.ids.values());
        if shown.cleared.is_empty() {
            return Err(ChannelError::Absent("no notification is up".into()));
        }
        with_timeout(async {
            let address = shown.address.clone().map_or_else(Address::from_env, Ok)?;
            let mut desktop = Self { bus: Some(address.connect().await?), shown };
            let (bus, name) = desktop.connect().await?;
            desktop.withdraw_cleared(&bus).await;
            Ok(name)
        })
        .await
    }

    pub(super) async fn probe(&mut self) -> Outcome {
        with_timeout(async { self.connect().await.map(|(_, name)| name) }).await
    }

    pub(super) async fn deliver(&mut self, notification: &Notification) -> Option<Outcome> {
        if !notification.interrupts() && !self.shown.ids.contains_key(&notification.id) {
            return None;
        }
        if notification.action == Action::Clear {
            self.shown.cleared.extend(self.shown.ids.remove(&notification.id));
        }
        let outcome = with_timeout(self.update(notification)).await;
        if outcome.is_err() || self.shown.ids.is_empty() {
            self.bus = None;
        }
        Some(outcome)
    }

    async fn update(&mut self, notification: &Notification) -> Outcome {
        let (bus, name) = self.connect().await?;
        self.withdraw_cleared(&bus).await;
        let shown = self.shown.ids.get(&notification.id).copied();
        if notification.interrupts() || shown.is_some() {
            let id = match notify(&bus, notification, shown.unwrap_or(0)).await {
                Err(_) if shown.is_some() => notify(&bus, notification, 0).await,
                posted => posted,
            };
            let id =
                id.map_err(|error| ChannelError::Failed(format!("{name} refused: {error}")))?;
            if notification.is_for_blocks() {
                self.shown.ids.insert(notification.id, id);
            }
        }
        Ok(name)
    }

    async fn withdraw_cleared(&mut self, bus: &Connection) {
        while let Some(id) = self.shown.cleared.last() {
            // An error here means that the user has dismissed it already.
            let _ = call(bus, "CloseNotification", id).await;
            self.shown.cleared.pop();
        }
    }

    /// Returns the bus, and the name of the notification server on it.
    async fn connect(&mut self) -> Result<(Connection, String), ChannelError> {
        // The bus that we hold may have gone with the user's last login.
        let identified = match self.bus.take() {
            Some(bus) => identify_server(bus).await.ok(),
            None => None,
        };
        let (bus, reply) = match identified {
            Some(identified) => identified,
            None => identify_server(Address::from_env()?.connect().await?).await?,
        };
        let owner = reply.header().sender().map(ToString::to_string).unwrap_or_default();
        let server = format!("{} {owner}", bus.server_guid());
        if self.shown.server != server {
            self.shown = Shown { server, ..Shown::default() };
        }
        self.shown.address = Address::from_env().ok();
        let about = reply.body().deserialize::<(String, String, String, String)>();
        self.bus = Some(bus.clone());
        Ok((bus, about.map_or_else(|_| "D-Bus".into(), |(name, ..)| name)))
    }
}

async fn identify_server(bus: Connection) -> Result<(Connection, Message), ChannelError> {
    match call(&bus, "GetServerInformation", &()).await {
        Ok(reply) => Ok((bus, reply)),
        Err(error) => Err(ChannelError::Absent(format!(
            "no notification server ({error}); start one, such as dunst"
        ))),
    }
}

async fn notify(bus: &Connection, notification: &Notification, replaces: u32) -> zbus::Result<u32> {
    let capabilities: Vec<String> =
        call(bus, "GetCapabilities", &()).await?.body().deserialize()?;
    // The title is never markup. The body is, to a server that says so.
    let mut body = notification.body();
    if capabilities.iter().any(|capability| capability == "body-markup") {
        body = body.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    }
    let icon = "utilities-terminal";
    let actions = Vec::<&str>::new();
    let urgency = if notification.is_for_blocks() { CRITICAL } else { NORMAL };
    let expiry = if notification.is_for_blocks() { UNTIL_WITHDRAWN } else { SERVER_DEFAULT };
    let hints = HashMap::from([
        ("suppress-sound", Variant::from(!notification.interrupts())),
        ("urgency", Variant::from(urgency)),
    ]);
    let notification = ("Echo", replaces, icon, notification.title(), body, actions, hints, expiry);
    call(bus, "Notify", &notification).await?.body().deserialize()
}

async fn call(
    bus: &Connection,
    method: &str,
    arguments: &(impl Serialize + DynamicType),
) -> zbus::Result<Message> {
    bus.call_method(Some(SERVICE), OBJECT, Some(SERVICE), method, arguments).await
}

async fn with_timeout(step: impl Future<Output = Outcome>) -> Outcome {
    tokio::time::timeout(SERVER_TIMEOUT, step).await.unwrap_or_else(|_| {
        let seconds = SERVER_TIMEOUT.as_secs();
        Err(ChannelError::Failed(format!("the notification server timed out after {seconds} s")))
    })
}
