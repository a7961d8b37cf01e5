//! An agent's Markdown as sentences, and which of them matter most.

use std::mem;

use echo_common::closing_question;
use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use super::pattern;
use super::words::{plain, sentence, sentences, shortened};

/// All in characters. About 15 are said in a second.
const SHORT_MESSAGE: usize = 120;
const LONGEST_SENTENCE: usize = 140;
/// Any clause of a warning or a question may be its point.
const LONGEST_WARNING_OR_QUESTION: usize = 260;
/// An opening as short as "Done." says too little by itself.
const SHORTEST_OPENING: usize = 30;
/// A small model on a laptop reads no more in time.
const LONGEST_FOR_A_MODEL: usize = 2000;

const MAX_WARNINGS: usize = 2;
const MAX_QUESTIONS: usize = 2;
/// A question still closes a message if no more than this follows it: options, or a courtesy.
const LONGEST_AFTER_QUESTION: usize = 400;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Message {
    statements: Vec<String>,
    /// And what follows them.
    closing_questions: Vec<String>,
    /// A model's words, which take the place of the statements.
    pub(crate) summary: Option<String>,
}

impl Message {
    pub(crate) fn parse(markdown: &str) -> Self {
        let mut statements = sentences_of(markdown);
        let closing = statements.split_off(closing_begins_at(&statements));
        statements.retain(|it| !is_question(it));
        // Options would sound like decisions without their question, so they stay with it.
        let runs = closing.chunk_by(|one, next| !must_be_heard(one) && !must_be_heard(next));
        let joined = |run: &[String]| Vec::from_iter(run.iter().map(|it| sentence(it))).join(" ");
        Self { statements, closing_questions: runs.map(joined).collect(), summary: None }
    }

    pub(crate) fn asks(&self) -> bool {
        !self.closing_questions.is_empty()
    }

    pub(crate) fn warns(&self) -> bool {
        !self.warnings().is_empty()
    }

    /// Unlike "Let me look at the tests.", whose calls will be told anyway.
    pub(crate) fn is_news(&self) -> bool {
        let announces = pattern!(r"(?i)^((ok|okay|now|next|first),? )*(let me|let's|i'll|i will) ");
        let is_announcement =
            self.is_short() && self.statements.iter().all(|it| announces.is_match(it));
        !is_announcement || self.asks() || self.warns()
    }

    /// What is said of it. Empty if it holds nothing but code.
    pub(crate) fn spoken(&self) -> String {
        let said =
            self.summary.as_ref().map_or_else(|| self.key_sentences(), |it| vec![sentence(it)]);
        Vec::from_iter(said.into_iter().chain(self.closing_questions.iter().map(|it| fitted(it))))
            .join(" ")
    }

    /// All its statements.
    pub(super) fn whole(&self) -> String {
        Vec::from_iter(self.statements.iter().map(|it| sentence(it))).join(" ")
    }

    /// What a model may shorten: no code and no question. `None` if it is said whole.
    pub(crate) fn for_a_model(&self) -> Option<String> {
        let mut room = LONGEST_FOR_A_MODEL;
        let fits = |it: &&String| {
            room = room.saturating_sub(it.chars().count());
            room > 0 || is_warning(it)
        };
        let text =
            Vec::from_iter(self.statements.iter().filter(fits).map(|it| sentence(it))).join(" ");
        (SHORT_MESSAGE..2 * LONGEST_FOR_A_MODEL).contains(&text.chars().count()).then_some(text)
    }

    fn is_short(&self) -> bool {
        self.statements.iter().map(|it| it.chars().count() + 1).sum::<usize>() <= SHORT_MESSAGE
    }

    /// The opening, and the warnings or else how the tests went.
    fn key_sentences(&self) -> Vec<String> {
        if self.is_short() {
            return self.statements.iter().map(|it| fitted(it)).collect();
        }
        let mut length = 0;
        let ends_the_opening = |it: &String| {
            length += it.chars().count();
            length >= SHORTEST_OPENING && !it.ends_with(':') || length > SHORT_MESSAGE
        };
        let last = self.statements.iter().position(ends_the_opening).unwrap_or_default();
        let warnings = Vec::from_iter(self.warnings().into_iter().filter(|&at| at > last));
        let verdict = self.verdict().filter(|&at| at > last && warnings.is_empty());
        let mut chosen = Vec::from_iter((0..=last).chain(verdict));
        chosen.extend(warnings.iter().take(MAX_WARNINGS));
        chosen.sort_unstable();
        let more = (warnings.len() > MAX_WARNINGS).then(|| "There are more warnings.".into());
        chosen.into_iter().map(|at| fitted(&self.statements[at])).chain(more).collect()
    }

    fn verdict(&self) -> Option<usize> {
        let tests_pass =
            pattern!(r"(?i)\b(tests?|suite|build)\b.* (pass(es|ed|ing)?|green|succeeds)\b");
        self.statements
            .iter()
            .rposition(|it| it.len() < SHORT_MESSAGE / 2 && tests_pass.is_match(it))
    }

    /// Their places, with the gravest first.
    fn warnings(&self) -> Vec<usize> {
        let all = 0..self.statements.len();
        let mut found = Vec::from_iter(all.filter(|&at| is_warning(&self.statements[at])));
        found.sort_by_key(|&at| !is_grave(&self.statements[at]));
        found
    }
}

fn sentences_of(markdown: &str) -> Vec<String> {
    let mut all: Vec<String> = Vec::new();
    // As in "Warning!" and a heading "Failed tests", which say nothing without what follows.
    let is_label = |it: &&mut String| {
        it.split(' ').count() <= 2 && is_warning(it) && (is_grave(it) || !it.ends_with('.'))
    };
    for paragraph in paragraphs(markdown) {
        for text in sentences(&plain(&paragraph)) {
            match all.last_mut().filter(is_label).filter(|_| !is_question(text)) {
                Some(label) => {
                    *label = format!("{}: {text}", label.trim_end_matches(['.', '!', ':']))
                }
                None => all.push(text.into()),
            }
        }
    }
    all
}

/// The place of the first of the closing questions, or else the end.
fn closing_begins_at(sentences: &[String]) -> usize {
    let mut following = 0;
    let near_the_end = sentences.iter().enumerate().rev().take_while(|(_, it)| {
        let is_near = following <= LONGEST_AFTER_QUESTION;
        following += it.chars().count();
        is_near
    });
    let questions = near_the_end.filter(|(_, it)| is_question(it)).take(MAX_QUESTIONS);
    questions.last().map_or(sentences.len(), |(at, _)| at)
}

/// Also one with no question mark, unless it is a mere courtesy.
fn is_question(sentence: &str) -> bool {
    let asks = pattern!(
        r"(?i)^(just |please )?(confirm|tell me|let me know) (if|whether|which|how|what)\b"
    );
    let is_courtesy = pattern!(r"(?i)\b(anything|any (other|more|further|questions|changes))\b");
    closing_question(sentence).is_some()
        || asks.is_match(sentence) && !is_courtesy.is_match(sentence)
}

fn must_be_heard(sentence: &str) -> bool {
    is_warning(sentence) || is_question(sentence)
}

fn fitted(text: &str) -> String {
    sentence(&shortened(
        text,
        if must_be_heard(text) { LONGEST_WARNING_OR_QUESTION } else { LONGEST_SENTENCE },
    ))
}

fn is_grave(sentence: &str) -> bool {
    pattern!(
        r"(?i)\b(warning\b|caution|careful\b|danger|beware|important:|be aware|heads.up|caveat",
        r"|irreversibl|undone|permanently|destructive|data loss|breaking|insecure|vulnerab|leaked",
        r"|(will|would|may|might|could|this|it) (also )?(delete|drop|erase|wipe|overwrite|lose|break)",
        r"|be (lost|deleted|dropped|erased|overwritten))",
    )
    .is_match(sentence)
}

/// A risk, a failure, or something left undone.
pub(super) fn is_warning(sentence: &str) -> bool {
    let nothing_wrong = pattern!(
        r"(?i)\b(no|0|zero|none|without|nothing) (\w+ )?(fail|warn|break|error)\w*",
        r"|\b(fix(ed|es)?|resolved|previously|handles?) (\w+ ){0,2}fail(ing|ure)\w*",
    );
    let sentence = nothing_wrong.replace_all(sentence, "");
    let is_a_caveat = pattern!(
        r"(?i)\b(note:|note that|however|unfortunately|untested|unable to|make sure|fail(s|ed|ing|ures?)?\b",
        r"|(i|we) (can't|cannot|can not)|errors? out|[0-9]+ errors?\b|time[sd]? out",
        r"|[0-9]+ (out )?of (the )?[0-9]+ (\w+ )?tests",
        r"|(is|are|still|now) broken|you (must|need to|will need to)|you'll need to",
        r"|(did|could|have|has|was|were)( not|n't)|^(do not|don't|never) |not (yet|tested|verified))",
    );
    is_grave(&sentence) || is_a_caveat.is_match(&sentence)
}

/// Each paragraph, list item and table row. Code blocks are left out, and so are most headings.
fn paragraphs(markdown: &str) -> Vec<String> {
    let mut found = Vec::new();
    let mut headings = Vec::new();
    let mut text = String::new();
    let mut lead = String::new();
    let mut is_hidden = false;
    let options =
        Options::ENABLE_TABLES | Options::ENABLE_TASKLISTS | Options::ENABLE_STRIKETHROUGH;
    for event in Parser::new_ext(markdown, options) {
        match event {
            Event::Start(Tag::CodeBlock(_) | Tag::TableHead | Tag::Strikethrough) => {
                is_hidden = true
            }
            Event::End(TagEnd::CodeBlock | TagEnd::TableHead | TagEnd::Strikethrough) => {
                is_hidden = false
            }
            _ if is_hidden => {}
            Event::Text(part) | Event::Code(part) => text += &part,
            Event::Html(part) => text += &pattern!("<[^>]*>").replace_all(&part, " "),
            Event::TaskListMarker(false) => text += "Not yet done: ",
            Event::SoftBreak | Event::HardBreak | Event::InlineHtml(_) => text += " ",
            Event::End(TagEnd::TableCell) => text += ", ",
            // What follows "Breaking changes" is a warning only with those words.
            Event::End(TagEnd::Heading(_)) if is_grave(&text) => lead = mem::take(&mut text) + ": ",
            Event::End(TagEnd::Heading(_))
                if !is_warning(&text) && closing_question(&text).is_none() =>
            {
                headings.push(mem::take(&mut text));
            }
            Event::End(TagEnd::Emphasis | TagEnd::Strong | TagEnd::Link | TagEnd::Image) => {}
            Event::End(_) | Event::Start(Tag::List(_) | Tag::Heading { .. })
                if !text.is_empty() =>
            {
                let paragraph = mem::take(&mut lead) + &mem::take(&mut text);
                match paragraph.ends_with(':') && is_warning(&paragraph) {
                    true => lead = paragraph + " ",
                    false => found.push(paragraph),
                }
            }
            _ => {}
        }
    }
    found.extend((!lead.is_empty()).then_some(lead));
    if found.is_empty() { headings } else { found }
}
