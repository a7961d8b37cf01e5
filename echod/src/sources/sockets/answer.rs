//! Takes one decision to an agent's server. It has a connection of its own, so that the one that
//! listens never takes part in a session.

use std::io;
use std::path::Path;

use tokio::time::{Instant, timeout_at};

use super::link::{Link, misunderstood};
use crate::adapters::{Answering, Progress, Socket};
use crate::engine::{Engine, Handoff};
use crate::intake;

pub(super) async fn deliver(handoff: Handoff, socket: &dyn Socket, path: &Path, engine: &Engine) {
    let answering = socket.answer(&handoff.blocked, &handoff.decision);
    let (Some(answering), Ok(link)) = (answering, Link::open(path)) else {
        return handoff.refuse("the agent's server cannot be reached");
    };
    let mut exchange = Exchange { link, answering, deadline: handoff.deadline };
    match exchange.until(Progress::Found).await {
        Ok(()) => {}
        Err(error) if error.kind() == io::ErrorKind::InvalidData => {
            return handoff.refuse(&error.to_string());
        }
        Err(_) => return handoff.refuse("the agent's server has no such request open"),
    }
    // The answer is ready, and goes out only once it is on record.
    let Some(handoff) = handoff.begin(engine) else { return };
    match exchange.until(Progress::Delivered).await {
        Ok(()) => handoff.delivered(engine),
        Err(_) => handoff.failed(engine),
    }
}

struct Exchange {
    link: Link,
    answering: Box<dyn Answering>,
    deadline: Instant,
}

impl Exchange {
    async fn until(&mut self, goal: Progress) -> io::Result<()> {
        let Self { link, answering, deadline } = self;
        let exchange = async {
            loop {
                link.send(&mut **answering).await?;
                while let Some(message) = link.take_message(&mut **answering)? {
                    // It is compared with what the user saw, and never stored.
                    let Some(fields) = intake::parse_verbatim(&message) else { continue };
                    if answering.read(fields).map_err(misunderstood)? == goal {
                        return Ok(());
                    }
                }
                link.send(&mut **answering).await?;
                link.receive().await?;
            }
        };
        timeout_at(*deadline, exchange).await?
    }
}
