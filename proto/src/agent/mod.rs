//! Report to Echo from inside an agent, over the Live Tool Protocol.
//!
//! ```standalone_crate
//! # include!(concat!(env!("CARGO_MANIFEST_DIR"), "/doctest/scratch.rs"));
//! use std::time::Duration;
//!
//! use echo_proto::agent::{Answer, Emitter, Prompt, Session};
//! use serde_json::json;
//!
//! # fn main() {
//! # in_scratch_home();
//! let echo = Emitter::from_env(Session::new("janitor"));
//! echo.user_input("Tidy up");
//! echo.message().text("I will remove ").text("the build folder.");
//!
//! let call = echo.tool_call("shell", json!({"command": "rm -r build"}));
//! let prompt = Prompt::command("Remove build?", "rm -r build");
//! match echo.confirm(&call, prompt.timeout(Duration::from_millis(100))) {
//!     Answer::Approved => echo.tool_result(call, json!("removed")),
//!     _ => echo.tool_error(call, "PERMISSION_DENIED", "nobody approved it"),
//! }
//! let undelivered = echo.end("completed");
//! assert_eq!(undelivered, 0);
//! # }
//! ```
//!
//! Nothing here fails. Messages queue in memory, and a thread delivers them as the daemon's credit
//! allows, across its restarts. Only [`Emitter::confirm`], [`Emitter::flush`] and the emitter's end
//! wait, and none of them for a daemon that is absent or has stopped answering.

mod emitter;
mod link;
mod prompt;
mod queue;
mod session;

pub use emitter::{Call, Emitter, Message, Severity, State};
pub use prompt::{Answer, Prompt};
pub use session::Session;
