//! The calls and signals of the notification server on the session bus.

use std::collections::HashMap;
use std::future::poll_fn;
use std::pin::Pin;

use serde::Serialize;
use zbus::export::futures_core::Stream;
use zbus::message::Type;
use zbus::{Connection, DynamicType, MatchRule, Message, MessageStream, Variant};

use crate::alerts::channels::ChannelError;
use crate::alerts::channels::session_bus::Address;

const SERVICE: &str = "org.freedesktop.Notifications";
const OBJECT: &str = "/org/freedesktop/Notifications";

/// Values of the `urgency` hint. GNOME ignores `expire_timeout`, and keeps up only what is critical.
const NORMAL: u8 = 1;
const CRITICAL: u8 = 2;

/// Values of `expire_timeout`.
const UNTIL_WITHDRAWN: i32 = 0;
const SERVER_DEFAULT: i32 = -1;

/// Reasons in `NotificationClosed`.
const EXPIRED: u32 = 1;
const DISMISSED: u32 = 2;

pub(super) struct Bus {
    connection: Connection,
    signals: MessageStream,
}

pub(super) struct Identity {
    /// Differs for every run of a server, on any bus.
    pub(super) run: String,
    /// Such as `dunst`.
    pub(super) name: String,
}

pub(super) struct Capabilities(Vec<String>);

/// What to put on the screen, as plain text.
#[derive(Default)]
pub(super) struct Post<'a> {
    pub(super) title: String,
    pub(super) body: String,
    /// The key and the label of each, in turn.
    pub(super) actions: Vec<&'a str>,
    pub(super) stays_up: bool,
    pub(super) is_silent: bool,
}

/// A notification, and the connection that gave out its id. Any program on the bus can send us a
/// signal, but none can forge its sender.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(in crate::alerts::channels) struct Posted {
    pub(super) server: String,
    pub(super) id: u32,
}

pub(in crate::alerts::channels) enum Signal {
    Clicked {
        on: Posted,
        key: String,
    },
    /// `is_out_of_sight` unless a program closed it, which may be to replace it.
    Closed {
        on: Posted,
        is_out_of_sight: bool,
    },
    BusGone,
}

impl Bus {
    pub(super) async fn open(address: &Address) -> Result<Self, ChannelError> {
        let connection = address.connect().await?;
        let listen = async {
            let rule =
                MatchRule::builder().msg_type(Type::Signal).sender(SERVICE).interface(SERVICE);
            MessageStream::for_match_rule(rule.build()?, &connection, None).await
        };
        let refused =
            |error| ChannelError::Failed(format!("cannot listen on the session bus: {error}"));
        Ok(Self { signals: listen.await.map_err(refused)?, connection })
    }

    pub(super) async fn identify(&self) -> Result<Identity, ChannelError> {
        let reply = self.call("GetServerInformation", &()).await.map_err(|error| {
            ChannelError::Absent(format!(
                "no notification server ({error}); start one, such as dunst"
            ))
        })?;
        let about = reply.body().deserialize::<(String, String, String, String)>();
        Ok(Identity {
            run: format!("{} {}", self.connection.server_guid(), sender_of(&reply)),
            name: about.map_or_else(|_| "D-Bus".into(), |(name, ..)| name),
        })
    }

    pub(super) async fn capabilities(&self) -> zbus::Result<Capabilities> {
        self.call("GetCapabilities", &()).await?.body().deserialize().map(Capabilities)
    }

    /// `replaces` is 0 for a new notification.
    pub(super) async fn notify(
        &self,
        post: &Post<'_>,
        replaces: u32,
        capabilities: &Capabilities,
    ) -> zbus::Result<Posted> {
        // The title is never markup. The body is, to a server that says so.
        let mut body = post.body.clone();
        if capabilities.has("body-markup") {
            body = body.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
        }
        let icon = "utilities-terminal";
        let urgency = if post.stays_up { CRITICAL } else { NORMAL };
        let expiry = if post.stays_up { UNTIL_WITHDRAWN } else { SERVER_DEFAULT };
        let hints = HashMap::from([
            ("suppress-sound", Variant::from(post.is_silent)),
            ("urgency", Variant::from(urgency)),
        ]);
        let arguments = ("Echo", replaces, icon, &post.title, body, &post.actions, hints, expiry);
        let reply = self.call("Notify", &arguments).await?;
        Ok(Posted { server: sender_of(&reply), id: reply.body().deserialize()? })
    }

    pub(super) async fn close(&self, id: u32) {
        // An error here means that the user has dismissed it already.
        let _ = self.call("CloseNotification", &id).await;
    }

    /// It loses nothing if it is cancelled.
    pub(super) async fn next_signal(&mut self) -> Signal {
        while let Some(Ok(message)) = poll_fn(|cx| Pin::new(&mut self.signals).poll_next(cx)).await
        {
            if let Some(signal) = read_signal(&message) {
                return signal;
            }
        }
        Signal::BusGone
    }

    async fn call(
        &self,
        method: &str,
        arguments: &(impl Serialize + DynamicType),
    ) -> zbus::Result<Message> {
        self.connection.call_method(Some(SERVICE), OBJECT, Some(SERVICE), method, arguments).await
    }
}

impl Capabilities {
    pub(super) fn has(&self, name: &str) -> bool {
        self.0.iter().any(|capability| capability == name)
    }
}

fn read_signal(message: &Message) -> Option<Signal> {
    let on = |id| Posted { server: sender_of(message), id };
    match message.header().member()?.as_str() {
        "ActionInvoked" => {
            let (id, key) = message.body().deserialize::<(u32, String)>().ok()?;
            Some(Signal::Clicked { on: on(id), key })
        }
        "NotificationClosed" => {
            let (id, reason) = message.body().deserialize::<(u32, u32)>().ok()?;
            let is_out_of_sight = matches!(reason, EXPIRED | DISMISSED);
            Some(Signal::Closed { on: on(id), is_out_of_sight })
        }
        _ => None,
    }
}

fn sender_of(message: &Message) -> String {
    message.header().sender().map(ToString::to_string).unwrap_or_default()
}
