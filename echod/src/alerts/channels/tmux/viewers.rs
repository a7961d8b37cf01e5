//! Asks tmux which pane each of its clients shows, and when somebody last used it.

use std::time::Duration;

use echo_common::Time;
use echo_proto::TmuxPane;
use tokio::task::JoinSet;
use tokio::time::timeout;

use super::{Server, sockets};
use crate::alerts::planner::{Viewer, Viewers};

/// Every channel waits for the answer, so a server that hangs gets little time.
const TIMEOUT: Duration = Duration::from_secs(1);

/// The name comes last, since only it can hold the separator. tmux leaves empty what it does not know.
const FORMAT: &str = "#{version}|#{client_flags}|#{client_control_mode}|#{pane_in_mode}|\
    #{client_activity}|#{pane_id}|#{client_name}";

/// The first release whose `client_flags` has `focused`.
const REPORTS_FOCUS_SINCE: (u32, u32) = (3, 3);

/// The clients of the servers that have these panes. One that cannot be asked seems to have none.
pub(in crate::alerts) async fn viewers(panes: &[TmuxPane]) -> Viewers {
    let ask = async |server: Server| {
        let listing = timeout(TIMEOUT, server.run(&["list-clients", "-F", FORMAT])).await;
        let listing = listing.ok().and_then(Result::ok).unwrap_or_default();
        Vec::from_iter(listing.lines().filter_map(|line| parse(line, &server.socket)))
    };
    let answers: JoinSet<_> = sockets(panes).filter_map(Server::at).map(ask).collect();
    Viewers(answers.join_all().await.concat())
}

pub(in crate::alerts) fn parse(line: &str, socket: &str) -> Option<Viewer> {
    let fields = Vec::from_iter(line.splitn(7, '|'));
    let [version, flags, is_control, is_in_mode, activity, pane_id, name] = fields[..] else {
        return None;
    };
    let has = |flag| flags.split(',').any(|it| it == flag);
    let is_unfocused =
        !has("focused") && release(version).is_none_or(|it| it >= REPORTS_FOCUS_SINCE);
    // A locked client is suspended. Copy mode and the choosers cover what the agent prints.
    let is_hidden = is_unfocused || has("suspended") || is_control != "0" || is_in_mode != "0";
    let mut pane = TmuxPane::default();
    pane.socket = socket.into();
    pane.pane = pane_id.into();
    let active_at = Time::from_unix(activity.parse::<u32>().ok()?.into());
    Some(Viewer { name: name.into(), pane, shows_pane: !is_hidden, active_at })
}

/// From such as `3.2a` and `next-3.7`.
fn release(version: &str) -> Option<(u32, u32)> {
    let mut numbers = version.split(|c: char| !c.is_ascii_digit()).filter_map(|it| it.parse().ok());
    numbers.next().zip(numbers.next())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_client_shows_its_pane_unless_something_is_known_to_hide_it() {
        for (start, shows) in [
            ("3.3a|attached,focused,UTF-8|0|0", true),
            ("3.3a|attached,UTF-8|0|0", false),
            ("next-3.10|attached|0|0", false),
            ("master|attached|0|0", false),
            ("3.3a|attached,focused,suspended|0|0", false),
            ("3.3a|attached,focused,control-mode|1|0", false),
            ("3.3a|attached,focused|0|1", false),
            ("3.2a|attached|0|0", true),
            ("3.1||0|0", true),
            ("3.1||1|0", false),
        ] {
            let viewer = parse(&format!("{start}|1800000000|%3|/dev/a|b"), "/s").unwrap();
            assert_eq!(viewer.shows_pane, shows, "{start}");
            assert_eq!([viewer.name, viewer.pane.pane], ["/dev/a|b", "%3"]);
        }
        for line in ["", "no server", "3.3a|focused|0|0|soon|%3|c", "3.3a|focused|0|0|inf|%3|c"] {
            assert_eq!(parse(line, "/s"), None);
        }
    }
}
