//! The async runtimes, of one thread each: the main one, the readers', and the hosts'.

use std::thread::{self, JoinHandle};
use std::time::Duration;

use anyhow::Result;
use tokio::runtime::{self, Handle, Runtime};
use tokio::sync::oneshot;

/// A thread with a runtime of its own. Its tasks end when it is dropped.
pub(crate) struct TaskThread {
    pub(crate) handle: Handle,
    running: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

impl TaskThread {
    pub(crate) fn start(name: &str) -> Result<Self> {
        let runtime = new_runtime()?;
        let (stop, stopped) = oneshot::channel();
        let handle = runtime.handle().clone();
        let thread = thread::Builder::new()
            .name(name.into())
            .spawn(move || drop(runtime.block_on(stopped)))?;
        Ok(Self { handle, running: Some((stop, thread)) })
    }
}

impl Drop for TaskThread {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.running.take() {
            drop(stop);
            let _ = thread.join();
        }
    }
}

pub(crate) fn new_runtime() -> std::io::Result<Runtime> {
    let mut builder = runtime::Builder::new_current_thread();
    builder
        .enable_all()
        .max_blocking_threads(2)
        .thread_keep_alive(Duration::from_millis(500))
        .build()
}
