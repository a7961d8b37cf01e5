//! Desktop notifications on Linux, with buttons, replaced and withdrawn in place.
//!
//! The bus is connected only while a notification is up: for as long as the connection that posted
//! one lasts, GNOME lets no other change it, and dunst reports clicks to that connection alone.

mod buttons;
mod clicks;
mod server;
mod whole_request;

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use self::clicks::Offers;
use self::server::{Bus, Identity, Post};
use super::session_bus::Address;
use super::{ChannelError, Outcome, SERVER_TIMEOUT, Setup};
use crate::alerts::notification::{Action, Notification};

pub(super) struct Desktop {
    setup: Setup,
    bus: Option<Bus>,
    shown: Shown,
    /// Of what was posted over `bus`.
    offers: Offers,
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
    /// The alerts that the user has closed. A reminder brings one back, and a redraw must not.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    dismissed: BTreeSet<u64>,
}

impl Desktop {
    pub(super) fn new(setup: &Setup, shown: &Shown) -> Self {
        Self { setup: setup.clone(), bus: None, shown: shown.clone(), offers: Offers::default() }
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
            let bus = Bus::open(&shown.address.clone().map_or_else(Address::from_env, Ok)?).await?;
            let Identity { run, name } = bus.identify().await?;
            if run == shown.server {
                shown.withdraw_cleared(&bus).await;
            }
            Ok(name)
        })
        .await
    }

    pub(super) async fn probe(&mut self) -> Outcome {
        with_timeout(self.connect()).await
    }

    pub(super) async fn deliver(&mut self, notification: &Notification) -> Option<Outcome> {
        let alert = notification.id;
        let is_dismissed = self.shown.dismissed.contains(&alert);
        if !notification.interrupts() && !self.shown.ids.contains_key(&alert)
            || notification.action == Action::Redraw && is_dismissed
        {
            return None;
        }
        self.shown.dismissed.remove(&alert);
        if notification.action == Action::Clear {
            self.shown.cleared.extend(self.shown.ids.remove(&alert));
            self.offers.withdraw(alert);
        }
        let outcome = with_timeout(self.update(notification)).await;
        self.disconnect_if_unneeded();
        Some(outcome)
    }

    async fn update(&mut self, notification: &Notification) -> Outcome {
        let name = self.connect().await?;
        let Self { bus: Some(bus), shown, offers, setup } = self else { return Ok(name) };
        shown.withdraw_cleared(bus).await;
        let replaces = shown.ids.get(&notification.id).copied();
        if !notification.interrupts() && replaces.is_none() {
            return Ok(name);
        }
        let capabilities = bus.capabilities().await.map_err(refused(&name))?;
        let (buttons, body) = match capabilities.has("actions") {
            true => buttons::offer(notification, capabilities.has("body"), &*setup.daemon).await,
            false => (Vec::new(), notification.body()),
        };
        let post = Post {
            title: notification.title(),
            body,
            actions: buttons.iter().flat_map(|button| [&button.key, button.label()]).collect(),
            stays_up: notification.is_for_blocks(),
            is_silent: !notification.interrupts(),
        };
        let posted = match bus.notify(&post, replaces.unwrap_or(0), &capabilities).await {
            Err(_) if replaces.is_some() => bus.notify(&post, 0, &capabilities).await,
            posted => posted,
        };
        let posted = posted.map_err(refused(&name))?;
        let alert = notification.is_for_blocks().then_some(notification.id);
        shown.ids.extend(alert.zip(Some(posted.id)));
        offers.put(posted, alert, buttons);
        Ok(name)
    }

    /// Returns the name of the notification server.
    async fn connect(&mut self) -> Outcome {
        // The bus that we hold may have gone with the user's last login.
        let identity = match &self.bus {
            Some(bus) => bus.identify().await.ok(),
            None => None,
        };
        let Identity { run, name } = match identity {
            Some(identity) => identity,
            None => {
                self.offers = Offers::default();
                self.bus.insert(Bus::open(&Address::from_env()?).await?).identify().await?
            }
        };
        if self.shown.server != run {
            self.shown = Shown { server: run, ..Shown::default() };
            self.offers = Offers::default();
        }
        self.shown.address = Address::from_env().ok();
        Ok(name)
    }

    fn disconnect_if_unneeded(&mut self) {
        if self.offers.is_empty() {
            self.bus = None;
        }
    }
}

impl Shown {
    async fn withdraw_cleared(&mut self, bus: &Bus) {
        while let Some(&id) = self.cleared.last() {
            bus.close(id).await;
            self.cleared.pop();
        }
    }
}

fn refused(server: &str) -> impl Fn(zbus::Error) -> ChannelError {
    move |error| ChannelError::Failed(format!("{server} refused: {error}"))
}

async fn with_timeout<T>(
    step: impl Future<Output = Result<T, ChannelError>>,
) -> Result<T, ChannelError> {
    tokio::time::timeout(SERVER_TIMEOUT, step).await.unwrap_or_else(|_| {
        let seconds = SERVER_TIMEOUT.as_secs();
        Err(ChannelError::Failed(format!("the notification server timed out after {seconds} s")))
    })
}
