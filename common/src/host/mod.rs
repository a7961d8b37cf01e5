//! Another machine that Echo follows: its name, and the command that leads to its bridge.

pub mod link;

use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};

use serde::de::Error;
use serde::{Deserialize, Deserializer};

/// What stands for this machine where a host is named.
pub const LOCAL: &str = "local";

pub const MAX_HOSTS: usize = 200;
const MAX_NAME_BYTES: usize = 64;

/// What a link needs of ssh, whatever the user's configuration says for their own logins.
const SSH_OPTIONS: [&str; 8] = [
    // Without it, ssh would try empty passwords at each reconnection, until the server bans us.
    "BatchMode=yes",
    "RequestTTY=no",
    "RemoteCommand=none",
    // The far end is not trusted, and the link is always up.
    "ForwardAgent=no",
    "ForwardX11=no",
    "ClearAllForwardings=yes",
    // The user's own logins must not come to depend on a process that we kill.
    "ControlMaster=no",
    // Ends an ssh that has lost both its network and the daemon.
    "ServerAliveInterval=30",
];

#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Host {
    #[serde(deserialize_with = "name")]
    pub name: String,
    /// Empty for the default.
    #[serde(default)]
    command: Vec<String>,
    /// Whether this machine's decisions and prompts are sent there.
    #[serde(default = "yes")]
    pub answers: bool,
}

impl Host {
    pub fn new(name: String, command: Vec<String>) -> Self {
        Self { name, command, answers: true }
    }

    /// The program and its arguments. Never empty.
    pub fn words(&self) -> Vec<&str> {
        match &self.command[..] {
            [] => vec!["ssh", &self.name, "echo-ctl", "bridge"],
            words => words.iter().map(String::as_str).collect(),
        }
    }

    pub fn is_over_ssh(&self) -> bool {
        Path::new(self.words()[0]).ends_with("ssh")
    }

    /// With three pipes, and in a process group of its own, which keeps it from the terminal.
    pub fn command(&self) -> Command {
        let words = self.words();
        let mut command = Command::new(words[0]);
        if self.is_over_ssh() {
            command.args(SSH_OPTIONS.iter().flat_map(|option| ["-o", option]));
        }
        command.args(&words[1..]).process_group(0);
        // It names this machine's folder, and a command such as `nsenter` would pass it on.
        command.env_remove("ECHO_HOME");
        // For an ssh that the options do not reach: a jump host's, or one in a script.
        command.env("SSH_ASKPASS_REQUIRE", "force").env("SSH_ASKPASS", "false");
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }
}

/// A name needs no escaping in JSON, is no option to ssh, and has no colon to confuse a label.
pub fn parse_name(text: &str) -> Result<String, String> {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "._@-".contains(c);
    let is_valid = text.len() <= MAX_NAME_BYTES
        && text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text.chars().all(is_allowed);
    match text {
        LOCAL => Err(format!("\"{LOCAL}\" stands for this machine; choose another name")),
        _ if is_valid => Ok(text.into()),
        _ => Err(format!(
            "a host's name is up to {MAX_NAME_BYTES} of a-z, A-Z, 0-9 and . _ @ -, and begins with a \
             letter or a digit"
        )),
    }
}

/// A label, a project or an id, with `HOST:` in front if it is another machine's.
pub fn prefixed(host: Option<&str>, name: &str) -> String {
    host.map_or_else(|| name.into(), |host| format!("{host}:{name}"))
}

fn name<'de, D: Deserializer<'de>>(value: D) -> Result<String, D::Error> {
    parse_name(&String::deserialize(value)?).map_err(D::Error::custom)
}

fn yes() -> bool {
    true
}
