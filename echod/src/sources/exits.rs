//! Waits for an agent's process to exit. The kernel wakes us; nothing is polled unless it cannot.

use std::sync::Arc;
use std::time::Duration;

use echo_proto::wire::AgentProcess;
use tokio::net::unix::pipe::Receiver;

use super::Inbox;

const FALLBACK_POLL: Duration = Duration::from_millis(500);

pub(super) async fn report(process: AgentProcess, inbox: Arc<Inbox>) {
    loop {
        // Watch first and check second: then the watch is surely on this process, not a later one.
        // It is no pipe, but that is tokio's one safe way to await any descriptor.
        let watch =
            echo_platform::exit_watch(process.pid).and_then(Receiver::from_owned_fd_unchecked);
        match watch {
            Err(error) if crate::is_out_of_descriptors(&error) => {}
            _ if !is_running(process) => break,
            Ok(watch) if watch.readable().await.is_ok() => break,
            _ => {}
        }
        tokio::time::sleep(FALLBACK_POLL).await;
    }
    inbox.post(|jobs| jobs.exited.push(process));
}

fn is_running(process: AgentProcess) -> bool {
    match echo_platform::process(process.pid) {
        Some(found) => Some(found.started) == process.started,
        // Being unable to look is not seeing it gone.
        None => echo_platform::process(std::process::id()).is_none(),
    }
}
