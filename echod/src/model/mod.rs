//! The types that the other modules share. It imports none of them, does no I/O, and names no agent.

mod call;
mod catch_up;
pub(crate) mod cost;
mod decision;
pub(crate) mod digest;
mod far_session;
mod fields;
mod files;
mod follow;
pub(crate) mod limits;
mod marks;
mod observation;
mod phrase;
mod quirks;
pub(crate) mod request;
mod seen_ids;
mod session_rows;
mod status;
mod stream;
pub(crate) mod wording;

pub(crate) use call::{AwaitedCommand, Call, CallResult, Dialog, Target};
pub(crate) use catch_up::CatchUp;
pub(crate) use decision::{Choice, UserDecision};
pub(crate) use far_session::{FarAttention, FarSession};
pub(crate) use fields::{FieldNames, Fields, whole_number};
pub(crate) use files::{Checkout, FileFacts, Files, Head, NoFiles};
pub(crate) use follow::FollowLine;
pub(crate) use marks::Marks;
pub(crate) use observation::{
    Fact, Failure, InputRequest, ModelTotal, Observation, Origin, Start, Totals, TurnEnd,
};
pub(crate) use phrase::{Phrase, Verb};
pub(crate) use quirks::{CommandStart, HiddenRequests, LONGEST_WAIT, Quirks};
pub(crate) use seen_ids::SeenIds;
pub(crate) use session_rows::{PartRow, SessionRows};
pub(crate) use status::{AgentStatus, Announcement, DialogHint};
pub(crate) use stream::{AfterMessage, StreamPiece};
