//! What Echo is measured against.

pub(crate) mod fastapi;
pub(crate) mod sqlite;
pub(crate) mod workmux;

/// The floor: no hook can cost less than starting a program that does nothing.
pub(crate) const FLOOR: &str = "/bin/true";
