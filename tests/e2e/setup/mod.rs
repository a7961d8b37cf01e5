//! Commands that install, run and check Echo.
