//! Commands that show sessions and act on them.

mod decide;
mod jump;
mod show;
mod status;
mod tail;
mod target;
mod terminal;
pub(crate) mod times;
mod tmux;
mod top;
mod wait;
mod watch;

use echo_proto::wire::StatusQuery;

#[derive(Debug, clap::Subcommand)]
pub(crate) enum Command {
    Status(status::Args),
    Tail(tail::Args),
    Top(top::Args),
    Wait(wait::Args),
    Jump(jump::Args),
    Show(show::Args),
    Approve(decide::Approve),
    Deny(decide::Deny),
    Answer(decide::Answer),
}

impl Command {
    pub(crate) fn run(self) -> anyhow::Result<()> {
        match self {
            Self::Status(args) => args.run(),
            Self::Tail(args) => args.run(),
            Self::Top(args) => args.run(),
            Self::Wait(args) => args.run(),
            Self::Jump(args) => args.run(),
            Self::Show(args) => args.run(),
            Self::Approve(args) => args.run(),
            Self::Deny(args) => args.run(),
            Self::Answer(args) => args.run(),
        }
    }
}

/// Asks for one session, or else for the live ones, and for the ended ones too if `all`.
fn query(session: Option<&str>, all: bool) -> StatusQuery {
    let mut query = StatusQuery::default();
    query.session = session.map(str::to_owned);
    query.all = all;
    query
}

/// An empty selector, as from an unset variable, would be a prefix of every session's id.
fn selector(text: &str) -> Result<String, &'static str> {
    let accepted = "give a session's id, the start of one, or a project's name";
    if text.is_empty() { Err(accepted) } else { Ok(text.to_owned()) }
}
