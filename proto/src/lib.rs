//! Read what your coding agents are doing from the Echo daemon, or report to it from an agent of
//! your own with [`agent`].
//!
//! ```standalone_crate
//! # include!(concat!(env!("CARGO_MANIFEST_DIR"), "/doctest/scratch.rs"));
//! use echo_proto::{Client, EventType, Filter};
//!
//! # fn main() -> Result<(), echo_proto::Error> {
//! # in_scratch_home();
//! let client = Client::from_env()?;
//! for session in client.status()?.sessions {
//!     println!("{} is {}: {}", session.agent, session.state, session.summary);
//! }
//!
//! // The stored blocks, then each new one. This reads on across the daemon's restarts.
//! let blocks = Filter::new().after(0).types([EventType::AgentBlocked]);
//! let mut events = client.subscribe(blocks.clone())?;
//! if let Some(event) = events.next().transpose()? {
//!     assert_eq!(event.summary, "Wants to run: make install");
//! }
//!
//! // Store the cursor, and your program's next run sees nothing twice.
//! let cursor = events.cursor().clone();
//! assert_eq!(client.subscribe(blocks.resume(cursor).no_follow())?.count(), 0);
//! # Ok(())
//! # }
//! ```
//!
//! Everything blocks; there is no async runtime. Later releases add fields and variants, and
//! never rename or remove one.

#![warn(missing_docs)]

pub mod agent;
mod client;
mod connection;
mod error;
mod event;
mod home;
#[doc(hidden)]
pub mod live_protocol;
mod review;
mod status;
mod subscription;
pub mod wire;

pub use client::{Client, StatusWatch};
pub use error::Error;
pub use event::{
    Action, BlockReason, Decision, Event, EventType, Outcome, Question, ResolvedBy, Source,
    StopReason, Via,
};
pub use home::Home;
pub use review::{DetailKind, Review};
pub use status::{
    DaemonStatus, HostStatus, SessionState, SessionStatus, Status, Subagent, TerminalPane,
    TmuxPane, Usage,
};
pub use subscription::{Cursor, Filter, Subscription, Update};

fn session_key<'a>(host: Option<&str>, id: &'a str) -> std::borrow::Cow<'a, str> {
    host.map_or(id.into(), |host| format!("{host}:{id}").into())
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
