//! Completion: a script made from the argument definitions, which asks us for sessions' labels.

use std::io::{self, Write};
use std::time::Duration;

use anyhow::ensure;
use clap::{Arg, ArgMatches, Command, ValueHint};
use clap_complete::Shell;
use echo_common::label::Labels;
use echo_proto::{Client, Home};

use crate::exit::Exit;
use crate::render::escape;

/// The shell stands still meanwhile.
const TIMEOUT: Duration = Duration::from_secs(1);
/// Marks the word that is being completed. No shell can pass it.
const CURSOR: char = '\0';

pub(crate) fn print_script(cli: &Command, shell: Shell) -> anyhow::Result<()> {
    // The generators would offer hidden commands, and panic on a closed pipe.
    let mut offered = Command::new("echo-ctl")
        .version(env!("CARGO_PKG_VERSION"))
        .args(cli.get_arguments())
        .subcommands(
            cli.get_subcommands()
                .filter(|command| !command.is_hide_set())
                .cloned()
                .map(without_file_names),
        );
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut offered, "echo-ctl", &mut script);
    let script = String::from_utf8(script)?;
    let first_in_function = |lines| script.replacen("() {\n", &format!("() {{\n{lines}\n"), 1);
    let script = match shell {
        // The generator takes the dash in our name for a subcommand's, but only where it looks one up.
        Shell::Bash => {
            first_in_function(include_str!("labels.bash")).replace("echo__subcmd__ctl", "echo__ctl")
        }
        Shell::Zsh => first_in_function(include_str!("labels.zsh")),
        Shell::Fish => script + include_str!("labels.fish"),
        _ => script,
    };
    Ok(io::stdout().write_all(script.as_bytes())?)
}

/// Shells offer them for any option's value of which they know nothing.
fn without_file_names(command: Command) -> Command {
    let hint = |arg: Arg| {
        let is_unknown =
            arg.get_action().takes_values() && arg.get_value_hint() == ValueHint::Unknown;
        if is_unknown && !arg.is_positional() { arg.value_hint(ValueHint::Other) } else { arg }
    };
    command.mut_args(hint).mut_subcommands(without_file_names)
}

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// The command line, as typed, up to the cursor
    line: String,
    /// The end of it that the shell will replace, if that is less than a word: bash splits at : and @
    replaced: Option<String>,
}

impl Args {
    /// Fails without a word if no label fits, so that the script goes on to the options.
    pub(crate) fn run(self, cli: Command) -> anyhow::Result<()> {
        let typed = typed_label(cli, &self.line).ok_or(Exit::Failed)?;
        let replaced = self.replaced.and_then(|text| Some(words_to_cursor(&text)?.join(" ")));
        let kept = replaced.and_then(|it| typed.strip_suffix(it.trim_end_matches(CURSOR)));
        let client = Client::new(Home::from_env()?).timeout(TIMEOUT);
        let sessions = client.status().map_err(|_| Exit::Failed)?.sessions;
        let labels = Labels::among(&sessions);
        let fitting = sessions.iter().map(|session| labels.of(session).to_string());
        let lines = String::from_iter(
            fitting
                .filter(|label| label.starts_with(&typed) && escape(label) == *label)
                .map(|label| format!("{}\n", &label[kept.map_or(0, str::len)..])),
        );
        ensure!(!lines.is_empty(), Exit::Failed);
        Ok(io::stdout().write_all(lines.as_bytes())?)
    }
}

/// What has been typed of the last word, if that names a session.
fn typed_label(cli: Command, line: &str) -> Option<String> {
    let matches =
        cli.clone().ignore_errors(true).try_get_matches_from(words_to_cursor(line)?).ok()?;
    let (name, matches): (_, &ArgMatches) = matches.subcommand()?;
    let arguments = cli.find_subcommand(name)?.get_arguments();
    let sessions = arguments.filter(|it| it.get_value_names().is_some_and(|names| names == ["S"]));
    let mut values = sessions.filter_map(|it| matches.get_raw(it.get_id().as_str())?.next_back());
    values.find_map(|value| Some(value.to_str()?.strip_suffix(CURSOR)?.into()))
}

/// The last of them ends in [`CURSOR`]. It may be in quotes that are still open.
fn words_to_cursor(line: &str) -> Option<Vec<String>> {
    ["", "'", "\""].iter().find_map(|quote| shlex::split(&format!("{line}{CURSOR}{quote}")))
}
