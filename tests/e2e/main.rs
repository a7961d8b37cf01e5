//! Tests of the real binaries, each in a scratch home with a cleared environment.

mod sessions;
mod setup;
mod support;
