//! Which buttons are on the screen, and what the server reports of them.

use super::buttons::{self, Button};
use super::server::{Post, Posted, Signal};
use super::{Desktop, refused, with_timeout};
use crate::alerts::notification::plain;

/// Some servers never report a notification closed. Past this many, the oldest loses its buttons.
const MAX_ONE_SHOT_OFFERS: usize = 16;

/// Our notifications that are up, oldest first.
#[derive(Default)]
pub(super) struct Offers(Vec<Offer>);

struct Offer {
    posted: Posted,
    /// For blocks. An error or a finished turn is never cleared.
    alert: Option<u64>,
    buttons: Vec<Button>,
    /// A second click must not be reported as a failure.
    is_decided: bool,
}

impl Offers {
    /// These buttons replace all that the notification or the alert had.
    pub(super) fn put(&mut self, posted: Posted, alert: Option<u64>, buttons: Vec<Button>) {
        self.0.retain(|old| old.posted != posted && (alert.is_none() || old.alert != alert));
        if alert.is_some() || !buttons.is_empty() {
            self.0.push(Offer { posted, alert, buttons, is_decided: false });
        }
        let is_one_shot = |offer: &Offer| offer.alert.is_none();
        if self.0.iter().filter(|offer| is_one_shot(offer)).count() > MAX_ONE_SHOT_OFFERS {
            self.0.iter().position(is_one_shot).map(|oldest| self.0.remove(oldest));
        }
    }

    pub(super) fn withdraw(&mut self, alert: u64) {
        self.0.retain(|offer| offer.alert != Some(alert));
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn note_decided(&mut self, posted: &Posted) {
        self.0.iter_mut().for_each(|offer| offer.is_decided |= offer.posted == *posted);
    }

    fn on(&self, posted: &Posted) -> Option<&Offer> {
        self.0.iter().find(|offer| offer.posted == *posted)
    }
}

impl Desktop {
    /// It loses nothing if it is cancelled.
    pub(in crate::alerts::channels) async fn next_signal(&mut self) -> Signal {
        match &mut self.bus {
            Some(bus) => bus.next_signal().await,
            None => std::future::pending().await,
        }
    }

    pub(in crate::alerts::channels) async fn handle(&mut self, signal: Signal) {
        match signal {
            Signal::Clicked { on, key } => self.click(&on, &key).await,
            Signal::Closed { on, is_out_of_sight } => {
                match self.offers.on(&on).map(|it| it.alert) {
                    Some(Some(alert)) if is_out_of_sight => _ = self.shown.dismissed.insert(alert),
                    Some(None) => self.offers.0.retain(|offer| offer.posted != on),
                    _ => {}
                }
            }
            Signal::BusGone => self.offers = Offers::default(),
        }
        self.disconnect_if_unneeded();
    }

    async fn click(&mut self, on: &Posted, key: &str) {
        let Some(offer) = self.offers.on(on).filter(|offer| !offer.is_decided) else { return };
        let Some(button) = offer.buttons.iter().find(|button| button.key == key) else {
            // The notification was redrawn without that button just as it was clicked.
            if buttons::is_decision(key) {
                self.report_failure("Nothing was decided", buttons::CHANGED).await;
            }
            return;
        };
        match button.press(&self.setup).await {
            Ok(()) if buttons::is_decision(key) => self.offers.note_decided(on),
            Ok(()) => {}
            Err(why) => {
                let title = format!("{} failed for {}", button.label(), button.session_label);
                self.report_failure(&title, &why).await;
            }
        }
    }

    /// It stays up, since the click has closed the notification and so looks like a success.
    async fn report_failure(&self, title: &str, why: &str) {
        tracing::warn!("{}: {}", title.escape_debug(), why.escape_debug());
        let Some(bus) = &self.bus else { return };
        let post =
            Post { title: plain(title), body: plain(why), stays_up: true, ..Post::default() };
        let report = async { bus.notify(&post, 0, &bus.capabilities().await?).await };
        if let Err(error) =
            with_timeout(async { report.await.map_err(refused("the server")) }).await
        {
            tracing::warn!("cannot show that on the desktop: {error:?}");
        }
    }
}
