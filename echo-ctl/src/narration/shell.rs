//! Just enough of the shell's grammar to tell a command line's programs and their words apart.

use regex::Captures;

use super::pattern;
use super::words::file_name;

/// One program with its arguments.
#[derive(Debug, Default)]
pub(super) struct Step<'a> {
    /// What joins it to the one before: `&&`, `||`, `|`, `;`, `&`, a line break, `$(` or a backtick.
    pub(super) after: &'a str,
    /// Without their quotes. A redirection is a word of its own.
    pub(super) words: Vec<String>,
}

/// The last step is empty if the line ends in an operator.
pub(super) fn steps(line: &str) -> Vec<Step<'_>> {
    let token = pattern!(
        r"(?s)(?<unsaid>[0-9]?>&[0-9-]|[0-9&]?>>? ?/dev/null|\\\n|[()])",
        r"|(?<operator>&&|\|\||\|&?|[;\n`]|[$<]\(|&(?:\s|$))",
        r"|(?<redirection>[0-9&]?>[>|]?|<+)",
        r#"|(?:'[^']*'|"(?:\\.|[^"\\])*"|\\[^\n]|\$[^\s;&|<>()`'"]|[^\s;&|<>()`\\$])+|(?<lone>&)"#,
    );
    let mut steps = Vec::new();
    let mut step = Step::default();
    for found in token.captures_iter(line.trim()) {
        match found.name("operator").or(found.name("lone")) {
            Some(operator) => {
                let next =
                    Step { after: operator.as_str().trim_end_matches(' '), words: Vec::new() };
                // A line break after an operator only continues the line.
                if !step.words.is_empty() {
                    steps.push(std::mem::replace(&mut step, next));
                }
            }
            None if found.name("unsaid").is_some() => {}
            None => step.words.push(found[0].replace(['\'', '"', '\\'], "")),
        }
    }
    steps.push(step);
    steps
}

/// The line without its here-documents, which would make no sense as commands, and how many lines
/// those had.
pub(super) fn without_input(line: &str) -> (String, usize) {
    let opening = pattern!(r#"(?:^|[^<])<<-?\s*['"]?(\w+)"#);
    let (mut kept, mut left_out) = (Vec::new(), 0);
    let mut lines = line.lines();
    while let Some(line) = lines.next() {
        kept.push(line);
        if let Some(found) = opening.captures(line) {
            left_out += lines.by_ref().take_while(|it| it.trim() != &found[1]).count();
        }
    }
    (kept.join("\n"), left_out)
}

/// Agents give a commit's message as `"$(cat <<'EOF' … EOF)"`. The shell runs nothing in that.
pub(super) fn without_commit_input(line: &str) -> String {
    let message =
        pattern!(r#"(?s)(git commit[^\n]* -[a-z]*m) "\$\(cat <<'EOF'\n.*?\nEOF\n(\s*\)")?"#);
    // Anything but its end after the `EOF` is a command.
    let shorter = |found: &Captures| match found.get(2) {
        Some(_) => format!("{} 'a message'", &found[1]),
        None => found[0].into(),
    };
    message.replace_all(line, shorter).into()
}

impl Step<'_> {
    /// From the program on: without the variables that are set for it, and without its folder.
    pub(super) fn invocation(&self) -> Vec<&str> {
        let is_variable = |word: &&str| pattern!(r"^[A-Za-z_][A-Za-z0-9_]*=").is_match(word);
        let mut words =
            Vec::from_iter(self.words.iter().map(String::as_str).skip_while(is_variable));
        words.iter_mut().take(1).for_each(|program| *program = file_name(program));
        words
    }

    /// Whether it only sets the scene for the next.
    pub(super) fn is_preparation(&self) -> bool {
        matches!(
            self.invocation().first(),
            None | Some(&("cd" | "export" | "source" | "." | "set"))
        )
    }

    /// Whether it is a test runner, and is not told to do something else.
    pub(super) fn runs_tests(&self) -> bool {
        let runner = pattern!(
            r"^((uv|poetry|pipenv) run |bundle exec |npx |python[0-9.]* -m |timeout [0-9]+s? )*",
            r"(pytest|unittest|jest|vitest|mocha|rspec|phpunit|ctest|tox|cargo nextest run",
            r"|(npm|pnpm|yarn|bun)( run)? test(:[a-z0-9]+)?",
            r"|(cargo|go|make|just|mvn|gradlew?|dotnet|mix|swift|deno|rake|rails|zig build) test)( |$)",
        );
        let runs_none = pattern!(
            r"(?i) (-[hcni]|-list|--(help|version|co|if-present|ignore-errors|show-only|fail-never)",
            r"|--(no-run|list|collect|dry|watch|passwith|fixtures)\S*|-d\S*(skip|ignore)\S*)( |=|$)",
        );
        let invocation = self.invocation().join(" ");
        runner.is_match(&invocation) && !runs_none.is_match(&invocation)
    }
}
