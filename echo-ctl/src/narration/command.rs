//! A shell command in words: briefly once it has run, and with its risks when it asks to.

use std::path::Path;

use super::pattern;
use super::shell::{Step, steps, without_commit_input, without_input};
use super::words::{count, file_name, list, phrase, shortened};

/// Of a request. What is left out is counted, and [`risks`] still reads all of it.
const MAX_STEPS: usize = 4;
const MAX_WORDS: usize = 7;
const LONGEST_STEP: usize = 90;

/// As in "cargo build". `None` unless it is one program.
pub(super) fn in_brief(line: &str) -> Option<String> {
    let steps = steps(line);
    let mut programs = steps.iter().filter(|step| !step.is_preparation() && step.after != "|");
    let words = programs.next().filter(|_| programs.next().is_none())?.invocation();
    let is_a_name = |word: &&str| word.starts_with(char::is_alphabetic) && !word.contains(' ');
    let names = words.into_iter().take_while(is_a_name).take(3).map(file_name);
    Some(phrase(&Vec::from_iter(names).join(" "))).filter(|it| !it.is_empty())
}

/// For a request. `cwd` tells which paths are worth saying in full.
pub(super) fn in_full(line: &str, cwd: Option<&str>) -> String {
    let (line, lines_of_input) = without_input(&without_commit_input(line));
    let mut steps = steps(&line);
    steps.retain(|step| !step.words.is_empty());
    let mut chosen = Vec::from_iter(0..steps.len());
    chosen.sort_by_cached_key(|&at| {
        let text = steps[at].words.join(" ");
        (risks(&text, cwd).is_empty(), !text.contains('>'), at != 0 && at + 1 != steps.len())
    });
    chosen.truncate(MAX_STEPS);
    chosen.sort_unstable();

    let mut text = String::new();
    for step in chosen.iter().map(|&at| &steps[at]) {
        text += match step.after {
            _ if text.is_empty() => "",
            "|" | "|&" => ", piped to ",
            "||" => ", or else ",
            "$(" | "<(" | "`" => ", with the output of ",
            _ => ", then ",
        };
        text += &one_step(step, cwd);
    }
    for (left_out, what) in
        [(steps.len() - chosen.len(), "more command"), (lines_of_input, "more line")]
    {
        text.extend((left_out > 0).then(|| format!(", and {}", count(left_out, what))));
    }
    text
}

fn one_step(step: &Step, cwd: Option<&str>) -> String {
    let words = &step.words;
    let is_redirection = |at: usize| words[at].ends_with(['>', '|']);
    let is_risky =
        |at: usize| is_outside(&words[at], cwd) || is_redirection(at) || is_redirection(at - 1);
    let kept = (0..words.len()).filter(|&at| at < MAX_WORDS || is_risky(at)).take(2 * MAX_WORDS);
    let kept = Vec::from_iter(kept.map(|at| argument(&words[at], cwd)));
    let said = shortened(&kept.join(" "), LONGEST_STEP);
    match words.len() - kept.len() {
        0 => said,
        more => format!("{said}, with {}", count(more, "more argument")),
    }
}

fn argument(word: &str, cwd: Option<&str>) -> String {
    match word.trim_start_matches(['1', '2', '&']) {
        ">" | ">|" => return "overwriting".into(),
        ">>" => return "appending to".into(),
        "<" | "<<" | "<<<" => return "reading".into(),
        _ => {}
    }
    if word.contains(char::is_whitespace) {
        let words = Vec::from_iter(
            word.split(|c: char| c.is_whitespace() || c == ';').map(|it| argument(it, cwd)),
        );
        return shortened(&words.join(" "), LONGEST_STEP);
    }
    match word.split_once('=') {
        _ if word.contains("://") => phrase(word),
        Some((name, value)) => format!("{} equals {}", phrase(name), path(value, cwd)),
        None if word.starts_with("--") => phrase(word),
        None if word.starts_with('-') => {
            format!("dash {}", path(word.trim_start_matches('-'), cwd))
        }
        None => path(word, cwd),
    }
}

/// A file's name, or all of a path that leads out of the project.
pub(super) fn path(path: &str, cwd: Option<&str>) -> String {
    let part = |part: &str| match part {
        "~" | "$HOME" | "${HOME}" => "home".into(),
        "." => "dot".into(),
        ".." => "dot dot".into(),
        _ if let Some(rest) = part.strip_prefix(':') => format!("colon {}", phrase(rest)),
        _ => phrase(&part.replace('*', " star ").replace('$', " dollar ").replace('|', " pipe ")),
    };
    let whole = |path: &str| {
        let parts = Vec::from_iter(path.trim_end_matches('/').split('/').map(part));
        shortened(parts.join(" slash ").trim(), LONGEST_STEP)
    };
    match path {
        "/" => "the root folder".into(),
        "~" | "~/" | "$HOME" => "the home folder".into(),
        _ if is_outside(path, cwd) || path.contains(['*', '$']) => whole(path),
        // A branch, a package, a folder or a pattern, whose last part would be another thing.
        _ if !path.starts_with('/') && !file_name(path).contains('.') => {
            whole(path.trim_start_matches("./"))
        }
        _ => part(file_name(path)),
    }
}

fn is_outside(word: &str, cwd: Option<&str>) -> bool {
    // As in `-C/etc` and `--prefix=/usr`.
    let flag = word.strip_prefix('-').map(|flag| flag.trim_start_matches(char::is_alphabetic));
    let path = word.rsplit_once('=').map(|(_, value)| value).or(flag).unwrap_or(word);
    let is_within = cwd.is_some_and(|cwd| cwd != "/" && Path::new(path).starts_with(cwd));
    ["~", "$HOME", "${HOME}"].iter().any(|home| path.starts_with(home))
        || path.split('/').any(|part| part == "..")
        || path.starts_with('/') && !is_within && path != "/dev/null"
}

/// A sentence about what a listener could miss, or nothing.
pub(super) fn caution(line: &str, cwd: Option<&str>) -> Option<String> {
    let risks = risks(line, cwd);
    (!risks.is_empty()).then(|| format!("Careful: that {}.", list(&risks, "and")))
}

/// Quotes are no shelter here, since `sh -c` and `ssh` run what is in them.
fn risks(line: &str, cwd: Option<&str>) -> Vec<String> {
    let line = without_commit_input(line);
    let commit_message = pattern!(r#"(git commit( -\S+)* -[a-z]*m )("[^"$`\\]*"|'[^']*')"#);
    let line = commit_message.replace_all(&line, "$1");
    let line = line.replace("\\\n", " ").replace(['\'', '"', '\\'], "");
    let known = [
        (pattern!(r"\b(sudo|doas|pkexec|su) "), "runs as root"),
        (
            pattern!(r"(^|[^-\w])(rm|rmdir|shred|unlink|git clean)(\s|$)| --?delete(\s|$)"),
            "deletes files",
        ),
        (
            pattern!(
                r"\|&?\s*((sudo|env|xargs)( -\S+)* )*(\S*/)?((ba|z|da|k|fi)?sh|python[0-9.]*|perl|ruby|node)",
                r"( -\s| -s|\s*([;&|)\n]|-?$))|\beval |sh (-c )?[$<]\(",
            ),
            "runs code that is not shown",
        ),
        (
            pattern!(r"git [^;&|\n]*push[^;&|\n]* (--force|--mirror|-[a-z]*f(\s|$)|\+)"),
            "force-pushes",
        ),
        (
            pattern!(r"git [^;&|\n]*(reset[^;&|\n]* --hard|checkout (-- |\.)|branch -D)"),
            "discards work",
        ),
        (
            pattern!(
                r"(?i)\b(drop (table|database|schema|column)|truncate |delete from|mkfs|dd .*of=",
                r"|terraform destroy|kubectl delete)",
            ),
            "destroys data",
        ),
        (pattern!(r"git [^;&|\n]*push[^;&|\n]* (:\w|-d\s)"), "deletes a branch"),
        (pattern!(r"\b(chmod|chown) "), "changes permissions"),
    ];
    let mut words = line.split(|c: char| c.is_whitespace() || ";&|<>()`@".contains(c));
    let leaves = words.any(|word| is_outside(word, cwd));
    let found = known.into_iter().filter(|(pattern, _)| pattern.is_match(&line));
    let all =
        found.map(|(_, risk)| risk).chain(leaves.then_some("names a path outside its folder"));
    all.map(Into::into).collect()
}
