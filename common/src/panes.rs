//! Which pane a process is in, from its environment variables.

use echo_proto::{TerminalPane, TmuxPane};

pub fn tmux(variable: impl Fn(&str) -> Option<String>) -> Option<TmuxPane> {
    let mut pane = TmuxPane::default();
    // `socket,server pid,session`, where the socket's path may itself hold commas.
    pane.socket = variable("TMUX")?.rsplitn(3, ',').last()?.to_owned();
    pane.pane = variable("TMUX_PANE")?;
    Some(pane)
}

/// zellij comes first, since it runs inside kitty far more often than it starts one.
pub fn terminal(variable: impl Fn(&str) -> Option<String>) -> Option<TerminalPane> {
    let (program, id, socket) = match variable("ZELLIJ_PANE_ID") {
        Some(id) => ("zellij", id, zellij_socket_folder(variable)),
        None => ("kitty", variable("KITTY_WINDOW_ID")?, variable("KITTY_LISTEN_ON")),
    };
    let mut pane = TerminalPane::default();
    pane.program = program.into();
    pane.pane = id;
    pane.socket = socket;
    Some(pane)
}

/// `None` where zellij falls back on the temporary folder.
fn zellij_socket_folder(variable: impl Fn(&str) -> Option<String>) -> Option<String> {
    variable("ZELLIJ_SOCKET_DIR").or_else(|| {
        let runtime = variable("XDG_RUNTIME_DIR").filter(|_| cfg!(target_os = "linux"))?;
        runtime.starts_with('/').then(|| runtime + "/zellij")
    })
}
