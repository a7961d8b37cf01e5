//! Matches what a person typed to the options of a block's questions.

use echo_proto::Question;

use crate::adapters::Choice;

/// One list of choices for each question. The error says what to type instead.
pub(super) fn resolve(
    questions: &[Question],
    typed: &[String],
) -> Result<Vec<Vec<Choice>>, String> {
    match questions {
        [question] if question.multi_select && !typed.is_empty() => {
            let each = typed
                .iter()
                .map(|answer| choose(question, answer))
                .collect::<Result<Vec<_>, _>>()?;
            Ok(vec![each.concat()])
        }
        _ if questions.len() == typed.len() => {
            questions.iter().zip(typed).map(|(question, answer)| choose(question, answer)).collect()
        }
        _ => {
            let listed: String = questions
                .iter()
                .map(|question| format!("\n  {} [{}]", question.text, question.options.join(" | ")))
                .collect();
            Err(format!(
                "give one answer for each question, quoted if it has spaces; there were {} for:{listed}",
                typed.len()
            ))
        }
    }
}

fn choose(question: &Question, answer: &str) -> Result<Vec<Choice>, String> {
    let answer = answer.trim();
    if answer.is_empty() {
        return Err(format!(
            "the answer to \"{}\" is empty; give a label, a number or some text",
            question.text
        ));
    }
    let is_several =
        question.multi_select && answer.contains(',') && by_label(question, answer).is_none();
    let parts = if is_several { answer.split(',').map(str::trim).collect() } else { vec![answer] };
    let options =
        parts.iter().map(|part| option(question, part)).collect::<Result<Option<Vec<_>>, _>>()?;
    Ok(options.unwrap_or_else(|| vec![Choice::Text(answer.into())]))
}

/// `None` for free text. A label comes before a number, since labels can be numbers.
fn option(question: &Question, answer: &str) -> Result<Option<Choice>, String> {
    let count = question.options.len();
    match (by_label(question, answer), answer.parse::<usize>()) {
        (Some(index), _) => Ok(Some(Choice::Option(index))),
        (None, Ok(number)) if (1..=count).contains(&number) => Ok(Some(Choice::Option(number - 1))),
        // One digit is a slip of the finger. A longer number is an answer, such as a port.
        (None, Ok(number @ 0..10)) if count > 0 => Err(format!(
            "\"{}\" has no option {number}; choose from 1 to {count}, or answer in words",
            question.text
        )),
        _ => Ok(None),
    }
}

fn by_label(question: &Question, answer: &str) -> Option<usize> {
    let exact = question.options.iter().position(|label| label == answer);
    exact.or_else(|| {
        question.options.iter().position(|label| label.to_lowercase() == answer.to_lowercase())
    })
}

/// The choices in words, one string for each question.
pub(super) fn spell_out(questions: &[Question], choices: &[Vec<Choice>]) -> Vec<String> {
    let words = |(question, chosen): (&Question, &Vec<Choice>)| {
        let words = chosen.iter().map(|choice| choice.words(&question.options));
        words.collect::<Vec<_>>().join(", ")
    };
    questions.iter().zip(choices).map(words).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn question(options: &[&str], multi_select: bool) -> Question {
        let mut question = Question::default();
        question.options = options.iter().map(ToString::to_string).collect();
        question.multi_select = multi_select;
        question
    }

    fn answers(questions: &[Question], typed: &[&str]) -> Result<Vec<String>, String> {
        let typed: Vec<_> = typed.iter().map(ToString::to_string).collect();
        resolve(questions, &typed).map(|choices| spell_out(questions, &choices))
    }

    #[test]
    fn takes_a_label_a_number_or_free_text() {
        let database = [question(&["Postgres", "SQLite"], false)];
        for (typed, meant) in [
            ("sqlite", "SQLite"),
            ("1", "Postgres"),
            ("Both, really", "Both, really"),
            ("5432", "5432"),
        ] {
            assert_eq!(answers(&database, &[typed]).unwrap(), [meant]);
        }
        assert!(answers(&database, &["3"]).unwrap_err().contains("from 1 to 2"));
        assert!(answers(&database, &[" "]).unwrap_err().contains("empty"));
        assert!(answers(&database, &["1", "2"]).unwrap_err().contains("one answer for each"));
    }

    #[test]
    fn a_label_that_is_a_number_wins_over_a_position() {
        assert_eq!(answers(&[question(&["2", "4"], false)], &["2"]).unwrap(), ["2"]);
    }

    #[test]
    fn a_multiple_choice_takes_commas_or_several_arguments() {
        let checks = question(&["Lint", "Test", "Build, then run"], true);
        assert_eq!(answers(std::slice::from_ref(&checks), &["1", "test"]).unwrap(), ["Lint, Test"]);
        let both = [checks.clone(), checks];
        assert_eq!(
            answers(&both, &["2,lint", "Build, then run"]).unwrap(),
            ["Test, Lint", "Build, then run"]
        );
    }
}
