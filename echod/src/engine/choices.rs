//! Matches what a person typed to the options of a block's questions.

use echo_proto::Question;

use crate::model::Choice;

/// One list of choices for each question. The error says what to type instead.
///
/// Unless `strict`, what could be either a label or a number is a label.
pub(super) fn resolve(
    questions: &[Question],
    typed: &[String],
    strict: bool,
) -> Result<Vec<Vec<Choice>>, String> {
    match questions {
        [question] if question.multi_select && !typed.is_empty() => {
            let each = typed
                .iter()
                .map(|answer| choose(question, answer, strict))
                .collect::<Result<Vec<_>, _>>()?;
            Ok(vec![each.concat()])
        }
        _ if questions.len() == typed.len() => questions
            .iter()
            .zip(typed)
            .map(|(question, answer)| choose(question, answer, strict))
            .collect(),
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

fn choose(question: &Question, answer: &str, strict: bool) -> Result<Vec<Choice>, String> {
    let answer = answer.trim();
    if answer.is_empty() {
        return Err(format!(
            "the answer to \"{}\" is empty; give a label, a number or some text",
            question.text
        ));
    }
    let may_be_several = question.multi_select && by_label(question, answer).is_empty();
    let is_digit = |word: &str| matches!(word.as_bytes(), [b'1'..=b'9']);
    let parts = match may_be_several {
        true if answer.split_whitespace().all(is_digit) => answer.split_whitespace().collect(),
        true => answer.split(',').map(str::trim).collect(),
        false => vec![answer],
    };
    let options = parts
        .iter()
        .map(|part| option(question, part, strict))
        .collect::<Result<Option<Vec<_>>, _>>()?;
    if strict && options.is_none() && is_a_failed_list(question, answer) {
        let rule = if question.multi_select {
            "not all of it is options"
        } else {
            "only one may be chosen"
        };
        return Err(format!(
            "\"{answer}\" reads as a list of options, but {rule}; for words of your own, leave the comma out"
        ));
    }
    if let Some(label) = misspelt(question, answer).filter(|_| strict && options.is_none()) {
        return Err(format!(
            "\"{answer}\" is no option; did you mean \"{label}\"? For words of your own, end with a full stop"
        ));
    }
    Ok(options.unwrap_or_else(|| vec![Choice::Text(answer.into())]))
}

/// The label that is one slip of the finger away. Short words and numbers all are.
fn misspelt<'a>(question: &'a Question, answer: &str) -> Option<&'a String> {
    let is_word = answer.len() > 3 && answer.chars().all(char::is_alphabetic);
    let is_near =
        |label: &&String| strsim::osa_distance(&label.to_lowercase(), &answer.to_lowercase()) == 1;
    let is_as_long = |label: &&String| label.len().abs_diff(answer.len()) <= 4 && label.len() < 64;
    question.options.iter().filter(|_| is_word).filter(is_as_long).find(is_near)
}

/// Such as `1,tset` for a multiple choice, or `1,2` for a single one.
fn is_a_failed_list(question: &Question, answer: &str) -> bool {
    let is_option = |part: &str| matches!(option(question, part.trim(), false), Ok(Some(_)));
    let mut parts = answer.split(',');
    if question.multi_select { parts.any(is_option) } else { parts.all(is_option) }
}

/// `None` for free text. `2.`, as the options are listed, is a number where `2` is a label too.
fn option(question: &Question, answer: &str, strict: bool) -> Result<Option<Choice>, String> {
    let count = question.options.len();
    let number = answer.strip_suffix('.').unwrap_or(answer).parse::<usize>().ok();
    let mut meanings = by_label(question, answer);
    let numbered = number.filter(|number| (1..=count).contains(number)).map(|number| number - 1);
    meanings.extend(numbered.filter(|index| !meanings.contains(index)));
    if strict && numbered.is_some() {
        // As in "1 retry".
        let begins_so = |index: &usize| question.options[*index].split(' ').next() == Some(answer);
        let by_first_word = (0..count).filter(|index| !answer.ends_with('.') && begins_so(index));
        meanings.extend(Vec::from_iter(by_first_word.filter(|index| !meanings.contains(index))));
    }
    match (meanings.as_mut_slice(), number) {
        (several @ [_, _, ..], _) if strict => {
            several.sort_unstable();
            let listed = several
                .iter()
                .map(|&index| format!("{}. \"{}\"", index + 1, question.options[index]));
            Err(format!(
                "\"{answer}\" could mean {}; give the number with its dot, such as {}.",
                listed.collect::<Vec<_>>().join(" or "),
                several[0] + 1
            ))
        }
        ([index, ..], _) => Ok(Some(Choice::Option(*index))),
        // One digit is a slip of the finger. A longer number is an answer, such as a port.
        ([], Some(number @ 0..10)) if count > 0 => Err(format!(
            "\"{}\" has no option {number}; choose from 1 to {count}, or answer in words",
            question.text
        )),
        _ => Ok(None),
    }
}

/// The option with exactly this label, or else all that have it in another case.
fn by_label(question: &Question, answer: &str) -> Vec<usize> {
    if let Some(exact) = question.options.iter().position(|label| label == answer) {
        return vec![exact];
    }
    let is_alike = |index: &usize| question.options[*index].to_lowercase() == answer.to_lowercase();
    (0..question.options.len()).filter(is_alike).collect()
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
        resolve(questions, &typed, false).map(|choices| spell_out(questions, &choices))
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
    fn a_person_is_asked_to_settle_what_could_mean_two_options() {
        let strictly = |options: &[&str], typed: &str| {
            let questions = [question(options, true)];
            resolve(&questions, &[typed.into()], true)
                .map(|it| spell_out(&questions, &it).remove(0))
        };
        let retries = ["3", "1", "5"];
        assert_eq!(
            strictly(&retries, "1").unwrap_err(),
            r#""1" could mean 1. "3" or 2. "1"; give the number with its dot, such as 1."#
        );
        assert!(strictly(&retries, "5,3").is_err() && strictly(&["ok", "OK"], "Ok").is_err());
        for (typed, meant) in [("1.", "3"), ("2.", "1"), ("2", "1"), ("5", "5"), ("1.,3.", "3, 5")]
        {
            assert_eq!(strictly(&retries, typed).unwrap(), meant);
        }
        assert!(strictly(&["3 retries", "1 retry"], "1").unwrap_err().contains("could mean"));
        assert!(strictly(&["lint", "test"], "1,tset").unwrap_err().contains("list of options"));
        assert_eq!(strictly(&["lint", "test"], "none, thanks").unwrap(), "none, thanks");
        let single = [question(&["a", "b"], false)];
        assert!(resolve(&single, &["1,2".into()], true).unwrap_err().contains("only one"));
        assert_eq!(strictly(&["1", "2"], "2").unwrap(), "2");
        assert_eq!(strictly(&["ok", "OK"], "OK").unwrap(), "OK");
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

    #[test]
    fn a_slip_is_questioned_at_a_terminal_and_spaces_separate_numbers() {
        let database = [question(&["Postgres", "SQLite"], false)];
        let typed = |answer: &str, strict| resolve(&database, &[answer.into()], strict);
        assert!(typed("sqlit", true).unwrap_err().contains("did you mean \"SQLite\""));
        assert_eq!(typed("sqlit.", true).unwrap(), [[Choice::Text("sqlit.".into())]]);
        assert_eq!(typed("sqlit", false).unwrap(), [[Choice::Text("sqlit".into())]]);
        assert_eq!(answers(&[question(&["A", "B", "C"], true)], &["1 3"]).unwrap(), ["A, C"]);
    }
}
