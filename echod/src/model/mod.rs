//! The types that the other modules share. It imports none of them, does no I/O, and names no agent.

mod catch_up;
pub(crate) mod digest;
mod fields;
pub(crate) mod limits;
mod marks;
mod observation;
pub(crate) mod request;
pub(crate) mod wording;

pub(crate) use catch_up::CatchUp;
pub(crate) use fields::{Fields, whole_number};
pub(crate) use marks::Marks;
pub(crate) use observation::*;
