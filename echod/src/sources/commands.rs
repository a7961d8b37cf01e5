//! Looks for the process of a command that a dialog is about, for as long as that dialog is open.
//!
//! Only root may be told of new processes, so this polls.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use echo_common::Time;
use tokio::runtime::Handle;
use tokio::task::JoinHandle;

use crate::adapters::{self, Adapter, ChildProcess};
use crate::engine::{Engine, SessionSources};
use crate::model::AwaitedCommand;

/// A command that is quicker than this soon has a result, which ends its block as well.
const POLL: Duration = Duration::from_millis(40);

/// By session.
#[derive(Default)]
pub(super) struct CommandWatches(HashMap<String, JoinHandle<()>>);

impl CommandWatches {
    pub(super) fn follow(
        &mut self,
        session: &SessionSources,
        engine: &Arc<Engine>,
        runtime: &Handle,
    ) {
        self.0.retain(|_, watch| !watch.is_finished());
        if let Some(adapter) = adapters::named(&session.agent).filter(|_| session.awaits_command) {
            let id = &session.session_id;
            let new = runtime.spawn(watch(adapter, id.clone(), Arc::clone(engine)));
            self.0.insert(id.clone(), new).inspect(JoinHandle::abort);
        }
    }
}

async fn watch(adapter: &'static dyn Adapter, session_id: String, engine: Arc<Engine>) {
    while let Some((parent, commands)) = engine.awaited_commands(&session_id) {
        if let Some(command) = find_running(adapter, parent, &commands) {
            // What cannot be stored now is found again.
            let _ = engine.command_started(&session_id, command.number);
        }
        tokio::time::sleep(POLL).await;
    }
}

fn find_running<'a>(
    adapter: &dyn Adapter,
    parent: u32,
    commands: &'a [AwaitedCommand],
) -> Option<&'a AwaitedCommand> {
    echo_platform::children(parent).into_iter().find_map(|pid| {
        let began = Time::from(echo_platform::start_time(&echo_platform::process(pid)?));
        let mut earlier = commands.iter().filter(|command| command.asked_at <= began).peekable();
        earlier.peek()?;
        let environment = echo_platform::environment(pid);
        let child = ChildProcess {
            arguments: &echo_platform::arguments(pid),
            variable: &|name| echo_platform::variable_in(&environment, name),
        };
        earlier.find(|command| adapter.runs_command(&child, command))
    })
}
