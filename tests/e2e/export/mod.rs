//! Traces, as a back end receives them.
