//! Which open block a command is about.

use anyhow::{Result, bail};
use echo_proto::{Client, Error, Event, SessionStatus};
use regex::Regex;

use super::{selector, terminal};
use crate::queries::query;
use crate::render::sessions::{Row, open_blocks};
use crate::render::{Line, block, style};

#[derive(Debug, clap::Args)]
pub(crate) struct Target {
    /// A session's label, id or project, the start of its label or id, or a block's id
    #[arg(value_name = "S", value_parser = selector)]
    pub(crate) session: Option<String>,
    /// Exactly this block
    #[arg(long, value_name = "ID")]
    pub(crate) block: Option<String>,
}

impl Target {
    /// The sessions in which to look. A block's id in the place of a session's becomes `--block`.
    pub(crate) fn sessions(&mut self, client: &Client) -> Result<Vec<SessionStatus>> {
        match client.query(query(self.session.as_deref(), false)) {
            Err(refusal @ Error::Refused(_)) if self.block.is_none() => {
                let all = client.status()?.sessions;
                let named = self.session.as_deref();
                let is_open = open_blocks(&all).iter().any(|row| row.block_id() == named);
                if !is_open && !named.is_some_and(looks_like_block_id) {
                    return Err(refusal.into());
                }
                self.block = self.session.take();
                Ok(all)
            }
            status => Ok(status?.sessions),
        }
    }

    /// The block that `--block` names. Whether it is open is otherwise for the daemon to say.
    pub(crate) fn named(&self, open: &[Row<'_>]) -> Result<Option<&str>> {
        let Some(named) = self.block.as_deref() else { return Ok(None) };
        let mut ids = open.iter().filter_map(|row| row.block_id());
        if !ids.clone().any(|id| id == named) {
            // It is not taken for that one: an ended block of this machine may have had the same id.
            if let Some(far) = ids.find(|id| id.split_once(':').is_some_and(|it| it.1 == named)) {
                bail!("this machine has no open block {named}; did you mean {far}?");
            }
            if let Some(session) = &self.session {
                bail!("{session} has no open block {named}; see `echo-ctl status`");
            }
        }
        Ok(Some(named))
    }

    pub(crate) fn nothing_to(&self, verb: &str) -> anyhow::Error {
        match &self.session {
            Some(session) => {
                anyhow::anyhow!("{session} is not blocked; there is nothing to {verb}")
            }
            None => anyhow::anyhow!("no session is blocked; there is nothing to {verb}"),
        }
    }

    /// One block's id. A lone block is picked even if it is not answerable, so that the daemon can
    /// say why. At a terminal, the user is asked if they could mean another block.
    pub(crate) fn pick(&self, sessions: &[SessionStatus], verb: &str) -> Result<String> {
        self.pick_preferring(sessions, verb, |_| true)
    }

    /// The same, among the blocks that `fit`, if there are any.
    pub(crate) fn pick_preferring(
        &self,
        sessions: &[SessionStatus],
        verb: &str,
        fits: impl Fn(&Event) -> bool,
    ) -> Result<String> {
        let mut open = open_blocks(sessions);
        if let Some(named) = self.named(&open)? {
            return Ok(named.to_owned());
        }
        if open.iter().any(|row| row.block.is_some_and(&fits)) {
            open.retain(|row| row.block.is_some_and(&fits));
        }
        let answerable: Vec<_> = open.iter().copied().filter(|row| row.is_answerable()).collect();
        let list = |rows| {
            String::from_iter(block::list(rows, sessions).iter().map(|line| format!("\n  {line}")))
        };
        let row = match (answerable.as_slice(), open.as_slice()) {
            (_, []) => return Err(self.nothing_to("decide")),
            (_, [only]) => *only,
            ([], several) => bail!(
                "none of these blocks can be resolved from here; `echo-ctl jump` goes to the \
                 oldest, and --block ID says why not:{}",
                list(several)
            ),
            ([only], [first, ..]) if first.is_answerable() || !terminal::is_interactive() => *only,
            _ if terminal::is_interactive() => ask_which(&open, sessions, verb)?,
            (several, _) => {
                bail!("several blocks are open; name one with --block ID:{}", list(several))
            }
        };
        Ok(row.block_id().unwrap_or_default().to_owned())
    }
}

/// Such as `b4-51f0`, or `build:b4-51f0`.
fn looks_like_block_id(name: &str) -> bool {
    Regex::new(r"(^|:)b\d+-[0-9a-f]{4}$").is_ok_and(|id| id.is_match(name))
}

fn ask_which<'a>(open: &[Row<'a>], sessions: &[SessionStatus], verb: &str) -> Result<Row<'a>> {
    let lines =
        block::list(open, sessions).into_iter().zip(open).zip(1..).map(|((line, row), number)| {
            let note = if row.is_answerable() { "" } else { "  (only in its own terminal)" };
            Line::plain(format_args!("{number:>3}. ")).append(line).then(style::FAINT, note)
        });
    let heading = Line::plain("Several blocks are open:");
    let question = format!("Which one do you want to {verb}? [1-{}]", open.len());
    let typed = terminal::ask([heading].into_iter().chain(lines), &question)?;
    let numbered = typed
        .trim_end_matches('.')
        .parse::<usize>()
        .ok()
        .and_then(|number| open.get(number.checked_sub(1)?));
    match numbered.or_else(|| open.iter().find(|row| row.block_id() == Some(&typed))) {
        Some(row) => Ok(*row),
        None => bail!("no block was chosen, so nothing was sent; name one with --block ID"),
    }
}
