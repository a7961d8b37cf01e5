//! The environment variables that each agent's hook forwards.
//!
//! Adapters name them, and the daemon lists them in a file for the hook. They are not in the hook's
//! line, because an agent may ask its user to approve every change to that.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::{fs, io};

use echo_proto::Home;

fn path(home: &Home) -> PathBuf {
    home.dir().join("hook-variables.json")
}

/// Takes each agent's name, with those of its variables.
pub fn publish<'a>(
    home: &Home,
    wanted: impl Iterator<Item = (&'a str, &'a [&'a str])>,
) -> io::Result<()> {
    let wanted: BTreeMap<_, _> = wanted.filter(|(_, names)| !names.is_empty()).collect();
    crate::replace_file(&path(home), &serde_json::to_vec(&wanted)?, |_| Ok(()))
}

/// Empty if the daemon has listed none for this agent.
pub fn names_for(home: &Home, agent: &str) -> Vec<String> {
    let read = || serde_json::from_slice(&fs::read(path(home)).ok()?).ok();
    let mut wanted: BTreeMap<String, Vec<String>> = read().unwrap_or_default();
    wanted.remove(agent).unwrap_or_default()
}
