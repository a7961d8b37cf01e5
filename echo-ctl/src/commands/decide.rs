//! `echo-ctl approve`, `deny` and `answer`. They pick one block; the daemon judges the rest.

use anyhow::{Result, bail, ensure};
use echo_common::label::LabelParts;
use echo_proto::wire::{Scope, Verdict};
use echo_proto::{BlockReason, Client, Review, SessionStatus, Via};

use crate::decision::UserDecision;
use crate::input::target::Target;
use crate::input::{naming, selector, terminal};
use crate::queries;
use crate::render::sessions::open_blocks;
use crate::render::{ColorFlag, Line, Output, block, review};

/// Anything shorter is too likely to be the start of an id by chance.
const MIN_ID_PREFIX: usize = 4;

const APPROVE_EXAMPLES: &str = "\
Examples:
  echo-ctl approve
  echo-ctl approve b12-9f3a            the block that `echo-ctl show` showed
  echo-ctl approve api --always        and stop asking this for the session
  echo-ctl approve --mode M            a plan, into a mode that `echo-ctl show` lists

An agent that reports through hooks takes decisions after `echo-ctl start --answers`.";

const DENY_EXAMPLES: &str = "\
Examples:
  echo-ctl deny
  echo-ctl deny api -m 'Use the staging database'";

const ANSWER_EXAMPLES: &str = "\
Examples:
  echo-ctl answer SQLite                 by label
  echo-ctl answer --session api 2        by number; write 2. where a label is 2 as well
  echo-ctl answer 'Whichever is faster'  in your own words
  echo-ctl answer Postgres 1,3           two questions, the second a multiple choice";

/// Let a blocked agent go ahead with its tool call or plan
#[derive(Debug, clap::Args)]
#[command(after_help = APPROVE_EXAMPLES)]
pub(crate) struct Approve {
    #[command(flatten)]
    target: Target,
    /// Also add the permissions that the agent suggests, which are shown first
    #[arg(long, value_name = "SCOPE", num_args = 0..=1, require_equals = true, default_missing_value = "session", ignore_case = true)]
    always: Option<ScopeFlag>,
    /// The permission mode in which a plan is carried out; `echo-ctl show` lists the agent's modes
    #[arg(long, value_name = "M")]
    mode: Option<String>,
}

#[derive(Debug, Clone, Copy, clap::ValueEnum)]
enum ScopeFlag {
    Session,
    Project,
}

/// Turn down what a blocked agent asks for
#[derive(Debug, clap::Args)]
#[command(after_help = DENY_EXAMPLES)]
pub(crate) struct Deny {
    #[command(flatten)]
    target: Target,
    /// Tell the agent why, or what to do instead
    #[arg(long, short, value_name = "M", allow_hyphen_values = true)]
    message: Option<String>,
}

/// Answer a blocked agent's question
#[derive(Debug, clap::Args)]
#[command(after_help = ANSWER_EXAMPLES)]
pub(crate) struct Answer {
    /// A session's label, id or project, or the start of its label or id
    #[arg(long, value_name = "S", value_parser = selector)]
    session: Option<String>,
    /// Exactly this block
    #[arg(long, value_name = "ID")]
    block: Option<String>,
    /// A label, a number or free text for each question; commas separate a multiple choice
    #[arg(value_name = "CHOICE", required = true, allow_negative_numbers = true)]
    choices: Vec<String>,
}

impl Approve {
    pub(crate) fn run(mut self) -> Result<()> {
        let client = Client::from_env()?;
        let sessions = self.target.sessions(&client).map_err(|error| {
            match self.target.session.as_deref() {
                Some(scope @ ("session" | "project")) if self.always.is_some() => {
                    error.context(format!("for that scope, write --always={scope}"))
                }
                _ => error,
            }
        })?;
        let id = self.target.pick(&sessions, "approve")?;
        let mut verdict = UserDecision::Approve.on(&id, Via::Cli);
        verdict.mode = self.mode;
        verdict.always = self.always.map(|scope| match scope {
            ScopeFlag::Session => Scope::Session,
            ScopeFlag::Project => Scope::Project,
        });
        if verdict.always.is_some() || verdict.mode.is_some() {
            // An older daemon would approve, and ignore the rest.
            let review = client.review(&id).map_err(|error| match queries::is_unknown_request(&error) {
                true => anyhow::anyhow!("the running echod is too old for --always and --mode; run `echo-ctl restart`"),
                false => error.into(),
            })?;
            confirm_approval(&review, verdict.always)?;
        } else if terminal::is_interactive()
            && let Some(row) =
                open_blocks(&sessions).into_iter().find(|row| row.block_id() == Some(&id))
        {
            confirm_approval(&queries::review(&client, row)?, None)?;
        }
        send(&client, verdict, &sessions)
    }
}

/// Shows what an approval would grant. At a terminal it asks for confirmation, as it also does for
/// a request whose summary may not say all that will run.
fn confirm_approval(review: &Review, always: Option<Scope>) -> Result<()> {
    let grants = match always {
        Some(Scope::Project) => &review.always_project[..],
        Some(_) => &review.always_session[..],
        None => &[],
    };
    let is_plain = review.whole && !review.summary_hides_code;
    // A host has the whole request, and may take what could not be shown here.
    let is_far = review.block.host.is_some();
    if is_far && always.is_some() && grants.is_empty() {
        let why = if review.whole { "the agent suggests none" } else { "they cannot be shown now" };
        bail!(
            "no permissions were added and nothing was sent, since {why}; approve it without --always"
        );
    }
    // If the daemon will refuse, it says why.
    if !review.answerable && !is_far || grants.is_empty() && (is_plain || always.is_some()) {
        return Ok(());
    }
    let heading = (!grants.is_empty()).then(|| Line::plain("Approving will also:"));
    let grants = heading.into_iter().chain(review::grants(grants, usize::MAX));
    if terminal::is_interactive() {
        let context = review::request(review, usize::MAX).into_iter().chain(grants);
        return terminal::confirm(context, "Approve?");
    }
    // Were this to fail, a closed pipe would end the command as if it had succeeded.
    Output::new(ColorFlag::default())
        .print(grants)
        .or_else(|error| bail!("cannot show what would be granted, so nothing was sent: {error}"))
}

impl Deny {
    pub(crate) fn run(mut self) -> Result<()> {
        let client = Client::from_env()?;
        let sessions = self.target.sessions(&client)?;
        let id = self.target.pick(&sessions, "deny")?;
        send(&client, UserDecision::Deny(self.message).on(&id, Via::Cli), &sessions)
    }
}

impl Answer {
    pub(crate) fn run(self) -> Result<()> {
        let client = Client::from_env()?;
        let mut target = Target { session: self.session, block: self.block };
        let has_target = target.session.is_some() || target.block.is_some();
        let sessions = target.sessions(&client)?;
        if let [first, rest @ ..] = self.choices.as_slice()
            && !has_target
            && (!rest.is_empty() || terminal::is_interactive())
        {
            refuse_name_as_answer(first, &sessions)?;
        }
        let id = target.pick_preferring(&sessions, "answer", |block| {
            block.block_reason == Some(BlockReason::Question) || !block.options.is_empty()
        })?;
        let mut verdict = UserDecision::Answer(self.choices).on(&id, Via::Cli);
        verdict.strict = terminal::is_interactive();
        send(&client, verdict, &sessions)
    }
}

/// `approve` and `deny` take a session as their first word, so people give one to `answer` too.
fn refuse_name_as_answer(word: &str, sessions: &[SessionStatus]) -> Result<()> {
    let open = open_blocks(sessions);
    let answerable = open.iter().filter(|row| row.is_answerable()).filter_map(|row| row.block);
    let mut labels = answerable
        .filter_map(|block| block::questions(block).into_iter().next())
        .flat_map(|first| first.options);
    let is_label = labels.any(|label| label.to_lowercase() == word.to_lowercase());
    let is_number = word.trim_end_matches('.').parse::<u8>().is_ok();
    let is_session = sessions.iter().any(|session| {
        let names = [session.project.clone(), Some(LabelParts::from(session).base())];
        names.iter().flatten().any(|name| name.to_lowercase() == word.to_lowercase())
            || session.key() == word
            || word.len() >= MIN_ID_PREFIX && session.session_id.starts_with(word)
    });
    // By its shape, since the block may have ended.
    let is_block = word
        .rsplit(':')
        .next()
        .and_then(|id| id.strip_prefix('b'))
        .and_then(|id| id.split_once('-'))
        .is_some_and(|(seq, salt)| {
            seq.parse::<u64>().is_ok() && salt.len() == 4 && u16::from_str_radix(salt, 16).is_ok()
        });
    let (noun, flag) = if is_block { ("block", "--block") } else { ("session", "--session") };
    ensure!(
        is_label || is_number || !(is_session || is_block),
        "\"{word}\" names a {noun}, and would be sent as an answer; write `{flag} {word}`, and \
         repeat the word if it is an answer as well"
    );
    Ok(())
}

fn send(client: &Client, verdict: Verdict, sessions: &[SessionStatus]) -> Result<()> {
    let labels = queries::labels(client);
    let asker =
        open_blocks(sessions).into_iter().find(|it| it.block_id() == Some(&verdict.block_id));
    let decided = client.decide(verdict).map_err(|error| match asker {
        Some(row) => naming(&labels.of(row.session).to_string(), error.into()),
        None => error.into(),
    })?;
    let output = Output::new(ColorFlag::default());
    let mut lines = block::confirmation(&decided, &labels);
    // It would have scrolled out of sight.
    if output.height().is_some_and(|height| lines.len() >= height) {
        lines.push(block::headline(&decided, &labels));
    }
    Ok(output.print(lines)?)
}
