//! Read what your coding agents are doing, from the Echo daemon.
//!
//! ```no_run
//! use echo_proto::{Client, EventType, Filter};
//!
//! let blocks = Filter::new().types([EventType::AgentBlocked]);
//! for event in Client::from_env()?.subscribe(blocks)? {
//!     println!("{}", event?.summary);
//! }
//! # Ok::<(), echo_proto::Error>(())
//! ```
//!
//! Everything blocks; there is no async runtime. Later releases add fields and variants, and
//! never rename or remove one.

#![warn(missing_docs)]

mod client;
mod connection;
mod error;
mod event;
mod home;
mod status;
mod subscription;
pub mod wire;

pub use client::{Client, StatusWatch};
pub use error::Error;
pub use event::{
    BlockReason, Decision, Event, EventType, Outcome, Question, ResolvedBy, Source, StopReason,
};
pub use home::Home;
pub use status::{DaemonStatus, SessionState, SessionStatus, Status, Subagent, TmuxPane, Usage};
pub use subscription::{Cursor, Filter, Subscription, Update};

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
