//! `echo-ctl approve`, `deny` and `answer`. They pick one block; the daemon judges the rest.

use anyhow::{Result, bail, ensure};
use echo_proto::wire::Verdict;
use echo_proto::{Client, Decision, SessionStatus};

use super::{query, selector};
use crate::render::sessions::Row;
use crate::render::{ColorFlag, Output, block};

const APPROVE_EXAMPLES: &str = "\
Examples:
  echo-ctl approve
  echo-ctl approve api

Claude Code takes decisions from here after `echo-ctl start --answers`.";

const DENY_EXAMPLES: &str = "\
Examples:
  echo-ctl deny
  echo-ctl deny api --message 'Use the staging database'";

const ANSWER_EXAMPLES: &str = "\
Examples:
  echo-ctl answer SQLite                 by label
  echo-ctl answer --session api 2        by number
  echo-ctl answer 'Whichever is faster'  in your own words
  echo-ctl answer Postgres 1,3           two questions, the second a multiple choice";

/// Let a blocked agent go ahead with its tool call or plan
#[derive(Debug, clap::Args)]
#[command(after_help = APPROVE_EXAMPLES)]
pub(crate) struct Approve {
    #[command(flatten)]
    target: Target,
}

/// Turn down what a blocked agent asks for
#[derive(Debug, clap::Args)]
#[command(after_help = DENY_EXAMPLES)]
pub(crate) struct Deny {
    #[command(flatten)]
    target: Target,
    /// Tell the agent why, or what to do instead
    #[arg(long, value_name = "M", allow_hyphen_values = true)]
    message: Option<String>,
}

/// Answer a blocked agent's question
#[derive(Debug, clap::Args)]
#[command(after_help = ANSWER_EXAMPLES)]
pub(crate) struct Answer {
    /// A session's id, the start of one, or a project's name
    #[arg(long, value_name = "S", value_parser = selector)]
    session: Option<String>,
    /// Exactly this block
    #[arg(long, value_name = "ID")]
    block: Option<String>,
    /// A label, a number or free text for each question; commas separate a multiple choice
    #[arg(value_name = "CHOICE", required = true, allow_negative_numbers = true)]
    choices: Vec<String>,
}

#[derive(Debug, clap::Args)]
struct Target {
    /// A session's id, the start of one, or a project's name
    #[arg(value_name = "S", value_parser = selector)]
    session: Option<String>,
    /// Exactly this block
    #[arg(long, value_name = "ID")]
    block: Option<String>,
}

impl Approve {
    pub(super) fn run(self) -> Result<()> {
        self.target.decide(Ruling::Approve)
    }
}

impl Deny {
    pub(super) fn run(self) -> Result<()> {
        self.target.decide(Ruling::Deny(self.message))
    }
}

impl Answer {
    pub(super) fn run(self) -> Result<()> {
        Target { session: self.session, block: self.block }.decide(Ruling::Answer(self.choices))
    }
}

/// A decision that is not yet bound to a block.
#[derive(Debug)]
pub(super) enum Ruling {
    Approve,
    Deny(Option<String>),
    Answer(Vec<String>),
}

impl Ruling {
    pub(super) fn on(self, block_id: &str) -> Verdict {
        let mut verdict = Verdict::default();
        verdict.block_id = block_id.to_owned();
        (verdict.decision, verdict.message, verdict.choices) = match self {
            Self::Approve => (Decision::Approve, None, Vec::new()),
            Self::Deny(message) => (Decision::Deny, message, Vec::new()),
            Self::Answer(choices) => (Decision::Answer, None, choices),
        };
        verdict
    }
}

impl Target {
    fn decide(self, ruling: Ruling) -> Result<()> {
        let client = Client::from_env()?;
        let status = client.query(query(self.session.as_deref(), false))?;
        let decided = client.decide(ruling.on(self.pick(&status.sessions)?))?;
        Ok(Output::new(ColorFlag::default()).print(block::receipt(&decided))?)
    }

    /// A lone block is picked even if it is not answerable, so that the daemon can say why.
    fn pick<'a>(&'a self, sessions: &'a [SessionStatus]) -> Result<&'a str> {
        let rows = sessions.iter().flat_map(Row::all_of);
        let open: Vec<_> = rows.filter_map(|row| Some((row.block_id()?, row))).collect();
        if let Some(named) = &self.block {
            if let Some(session) = &self.session {
                let is_open = open.iter().any(|(id, _)| id == named);
                ensure!(is_open, "{session} has no open block {named}; see `echo-ctl status`");
            }
            return Ok(named);
        }
        let answerable: Vec<_> =
            open.iter().copied().filter(|(_, row)| row.is_answerable()).collect();
        let list = |blocks| block::list(blocks, sessions);
        match (answerable.as_slice(), open.as_slice(), &self.session) {
            ([(id, _)], ..) | ([], [(id, _)], _) => Ok(id),
            ([], [], Some(session)) => {
                bail!("{session} is not blocked; there is nothing to decide")
            }
            ([], [], None) => bail!("no session is blocked; there is nothing to decide"),
            ([], several, _) => bail!(
                "none of these blocks can be resolved from here; `echo-ctl jump` goes to the \
                 oldest, and --block ID tells why not:{}",
                list(several)
            ),
            (several, ..) => {
                bail!("several blocks are open; name one with --block ID:{}", list(several))
            }
        }
    }
}
