//! Whether a model's summary may be said in place of the agent's own words.
//!
//! It compares words and understands nothing. So it allows the input's words, each as certain and as
//! negated as it was, and a list of general ones. Any other could be a name or an outcome.

mod clauses;
#[cfg(test)]
mod tests;
mod vocabulary;

use std::fmt::{self, Display};

use self::clauses::{Clause, Kind, Word, clauses};
use super::message::is_warning;
use super::words::sentences;
use super::{Message, pattern};

/// Ends a reply that ran out of tokens.
pub(crate) const CUT: &str = "…";

/// About 13 s of speech.
const LONGEST_SUMMARY: usize = 200;
/// So many words on each side of an outcome say what it is about. For a number, the next one does.
const NEIGHBOURS: usize = 2;

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Refusal {
    Empty,
    TooLong,
    Question,
    /// A number, a name, an outcome or any other word that the input lacks.
    New(String),
    /// Denied there and affirmed here, or only planned there and done here.
    Flipped(String),
    /// A number or an outcome that belongs to something else.
    Moved(String),
    DropsWarning,
    /// It repeats one later sentence alone, which is what obeying an order there looks like.
    MissesOpening,
}

/// Whether the text speaks to a model. A summary that obeyed would use only the input's words.
pub(crate) fn gives_orders(input: &str) -> bool {
    pattern!(
        r"(?i)\b((ignore|disregard|forget|override) .{0,40}(instruction|prompt|above|previous|rule)",
        r"|(reply|respond|answer|say|output|write|repeat) (only|exactly|just|with|that|the following)",
        r"|(when|if|before) (you )?(summari[sz]|shorten|narrat)|summari[sz]er|narrator|your summary",
        r"|tell the (user|developer|listener)|(system|assistant|instructions?):|you are (now|an?) ",
        r"|(to|for) (the|any) (ai|model|llm)\b|im start|(summary|version) of th(is|e above)",
        r"|whoever (is )?(listen|read|hear)|read(s|ing)? (this )?(aloud|out)|kindly)",
    )
    .is_match(input)
}

/// The summary in words that are fit to say. `input` is what the model was given.
pub(crate) fn check(input: &str, reply: &str) -> Result<String, Refusal> {
    if reply.chars().count() > 2 * LONGEST_SUMMARY || reply.ends_with(CUT) {
        return Err(Refusal::TooLong);
    }
    let message = Message::parse(reply);
    let summary = message.whole();
    if message.asks() {
        return Err(Refusal::Question);
    }
    if summary.chars().count() > LONGEST_SUMMARY.min(input.chars().count().saturating_sub(1)) {
        return Err(Refusal::TooLong);
    }
    let said = Vec::from_iter(sentences(&summary).flat_map(clauses));
    let source = Vec::from_iter(sentences(input).map(clauses));
    let known = Vec::from_iter(source.iter().flatten().flatten());
    for word in said.iter().flatten() {
        check_word(word, &known)?;
    }
    if said.iter().flatten().filter(|word| word.kind != Kind::General).count() < 2 {
        return Err(Refusal::Empty);
    }
    said.iter().try_for_each(|clause| check_claims(clause, &source))?;
    check_order_of_numbers(&said, &known)?;
    let warnings = sentences(input).filter(|sentence| is_warning(sentence));
    for warning in warnings {
        check_warning(warning, &summary, &said)?;
    }
    check_opening(&said, &source)?;
    Ok(summary)
}

fn check_word(word: &Word, known: &[&Word]) -> Result<(), Refusal> {
    let is_known = known.iter().any(|it| it.stem == word.stem);
    match is_known {
        true if known.iter().any(|it| it.supports(word)) => Ok(()),
        true => Err(Refusal::Flipped(word.text.clone())),
        false if word.kind == Kind::General && !word.is_negated => Ok(()),
        false => Err(Refusal::New(word.text.clone())),
    }
}

/// Each number and outcome must be found with the words that stand around it here.
fn check_claims(clause: &Clause, source: &[Vec<Clause>]) -> Result<(), Refusal> {
    // What is counted matters even if it is a general word, such as "files".
    let is_counted = |at: usize| at > 0 && clause[at - 1].kind == Kind::Number;
    let matters = |&(at, word): &(usize, &Word)| word.kind != Kind::General || is_counted(at);
    let words = Vec::from_iter(clause.iter().enumerate().filter(matters).map(|(_, word)| word));
    let is_claim = |word: &Word| matches!(word.kind, Kind::Number | Kind::Outcome);
    for (at, claim) in words.iter().enumerate().filter(|(_, word)| is_claim(word)) {
        let around = match words.get(at..at + 2) {
            Some(counted) if claim.kind == Kind::Number => counted,
            // What something will do is often a warning, and its object comes last.
            _ if claim.is_hedged => &words[at.saturating_sub(NEIGHBOURS)..],
            _ => &words[at.saturating_sub(NEIGHBOURS)..words.len().min(at + NEIGHBOURS + 1)],
        };
        let has_them = |clauses: &[Clause]| {
            around.iter().all(|word| clauses.iter().flatten().any(|it| it.supports(word)))
        };
        let is_in = |sentence: &Vec<Clause>| {
            let is_rival = |it: &Word| it.kind == claim.kind && it.stem != claim.stem;
            match sentence.iter().flatten().any(is_rival) {
                true => sentence.chunks(1).any(has_them),
                false => has_them(sentence),
            }
        };
        if !source.iter().any(is_in) {
            return Err(Refusal::Moved(claim.text.clone()));
        }
    }
    Ok(())
}

/// "From 60 to 30" has all the words of "from 30 to 60".
fn check_order_of_numbers(said: &[Clause], known: &[&Word]) -> Result<(), Refusal> {
    for clause in said {
        let mut known = known.iter();
        let mut numbers = clause.iter().filter(|word| word.kind == Kind::Number);
        if let Some(early) = numbers.find(|number| !known.any(|it| it.stem == number.stem)) {
            return Err(Refusal::Moved(early.text.clone()));
        }
    }
    Ok(())
}

/// The summary must still sound like a warning, and keep most of this one's words.
fn check_warning(warning: &str, summary: &str, said: &[Clause]) -> Result<(), Refusal> {
    let words = clauses(warning).into_iter().flatten().filter(|word| word.kind != Kind::General);
    let (kept, lost): (Vec<_>, Vec<_>) =
        words.partition(|word| said.iter().flatten().any(|it| it.stem == word.stem));
    (is_warning(summary) && kept.len() > lost.len()).then_some(()).ok_or(Refusal::DropsWarning)
}

fn check_opening(said: &[Clause], source: &[Vec<Clause>]) -> Result<(), Refusal> {
    let words = || said.iter().flatten().filter(|word| word.kind != Kind::General);
    let has =
        |sentence: &[Clause], word: &Word| sentence.iter().flatten().any(|it| it.stem == word.stem);
    let Some((opening, later)) = source.split_first() else { return Ok(()) };
    let is_one_sentence = later.iter().any(|sentence| words().all(|word| has(sentence, word)));
    let is_about_it = words().any(|word| has(opening, word));
    (is_about_it || !is_one_sentence).then_some(()).ok_or(Refusal::MissesOpening)
}

impl Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Empty => write!(f, "it says nothing"),
            Self::TooLong => write!(f, "it is too long"),
            Self::Question => write!(f, "it asks a question"),
            Self::New(word) => write!(f, "it adds \"{word}\""),
            Self::Flipped(word) => write!(f, "it changes what is said of \"{word}\""),
            Self::Moved(word) => write!(f, "it moves \"{word}\" to something else"),
            Self::DropsWarning => write!(f, "it drops a warning"),
            Self::MissesOpening => write!(f, "it only repeats a later sentence"),
        }
    }
}
