//! A prompt for another machine's session. The bridge there makes the checks, and types it.

use std::time::Duration;

use anyhow::{Result, bail, ensure};
use echo_proto::Client;
use echo_proto::wire::{MAX_GREETING_BYTES, Prompt, Reply, Request};

/// Longer than the daemon waits for the host.
const TIMEOUT: Duration = Duration::from_secs(30);
/// The rest of the request takes less than this.
const ENVELOPE_BYTES: usize = 16 << 10;

/// Returns whether the agent has reported the prompt.
pub(super) fn send(client: &Client, key: &str, text: &str, append: bool) -> Result<bool> {
    let limit = MAX_GREETING_BYTES - ENVELOPE_BYTES;
    ensure!(
        serde_json::to_string(text)?.len() <= limit,
        "a prompt for another machine may have {} KiB; copy it there, and tell the agent to read it",
        limit >> 10
    );
    let mut prompt = Prompt::default();
    prompt.session = key.into();
    prompt.text = text.into();
    prompt.append = append;
    match client.clone().timeout(TIMEOUT).request(Request::Send(prompt))? {
        Reply::Sent(sent) => Ok(sent.confirmed),
        _ => bail!("echod did not say whether it was sent; `echo-ctl tail` shows that"),
    }
}
