//! Commands that show sessions and act on them.
