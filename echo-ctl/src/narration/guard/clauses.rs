//! A sentence as clauses of words, in a form that can be compared.

use super::vocabulary::{FILLERS, GENERAL, HEDGES, NEGATIONS, NUMBERS, OUTCOMES, SYNONYMS};
use crate::narration::pattern;

pub(super) type Clause = Vec<Word>;

pub(super) struct Word {
    pub(super) text: String,
    /// The same for "pass", "passed" and "green", and for "3" and "three".
    pub(super) stem: String,
    pub(super) kind: Kind,
    /// It follows a "not" in its clause.
    pub(super) is_negated: bool,
    /// It follows a "will", "should" or "if" in its sentence.
    pub(super) is_hedged: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Number,
    Outcome,
    /// A word that any summary may bring.
    General,
    Plain,
}

impl Word {
    /// Whether this word of the input is ground enough for that word of a summary.
    pub(super) fn supports(&self, said: &Self) -> bool {
        self.stem == said.stem
            && self.is_negated == said.is_negated
            && (said.is_hedged || !self.is_hedged)
    }
}

pub(super) fn clauses(sentence: &str) -> Vec<Clause> {
    let sentence = sentence.to_lowercase().replace("n't", " not").replace("'ll", " will");
    let breaks = pattern!(r"[,;:] | (and|but|while|because|so|which|although|though) ");
    let mut is_hedged = false;
    let clause = |text: &str| {
        let mut is_negated = false;
        let mut words = Clause::new();
        for text in pattern!(r"\w+([.,]\w+)*").find_iter(text).map(|found| found.as_str()) {
            is_negated |= has(NEGATIONS, text);
            is_hedged |= has(HEDGES, text);
            if ![FILLERS, NEGATIONS, HEDGES].iter().any(|list| has(list, text)) {
                let (stem, kind) = classify(text);
                words.push(Word { text: text.into(), stem, kind, is_negated, is_hedged });
            }
        }
        // As in "but the tests did not", where it denies what is not repeated.
        if is_negated && !words.last().is_some_and(|word| word.is_negated) {
            let stem = format!("not {}", words.last().map_or("", |word| &word.stem));
            words.push(Word { text: "not".into(), stem, kind: Kind::Plain, is_negated, is_hedged });
        }
        words
    };
    breaks.split(&sentence).map(clause).collect()
}

fn classify(word: &str) -> (String, Kind) {
    if let Some(number) = NUMBERS.split(' ').position(|it| it == word) {
        return (number.to_string(), Kind::Number);
    }
    if word.starts_with(|c: char| c.is_ascii_digit()) {
        return (word.replace(',', ""), Kind::Number);
    }
    let own = stem(word);
    let has_stem = |list: &str| list.split_whitespace().any(|it| stem(it) == own);
    let group =
        |groups: &[&str]| groups.iter().find(|group| has_stem(group)).map(|it| it.to_string());
    match (group(OUTCOMES), group(SYNONYMS)) {
        (Some(group), _) => (group, Kind::Outcome),
        (_, Some(group)) => (group, Kind::Plain),
        _ => (own.into(), if group(GENERAL).is_some() { Kind::General } else { Kind::Plain }),
    }
}

/// Crude, but a miss only refuses a summary.
fn stem(word: &str) -> &str {
    let endings = ["ing", "ied", "ies", "ed", "es", "s"].into_iter();
    let stem = endings.filter_map(|it| word.strip_suffix(it)).find(|stem| stem.len() > 2);
    let stem = stem.unwrap_or(word).trim_end_matches(['e', 'y']);
    match stem.as_bytes() {
        [_, .., one, other] if one == other && one.is_ascii_alphabetic() => &stem[..stem.len() - 1],
        _ => stem,
    }
}

fn has(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|it| it == word)
}
