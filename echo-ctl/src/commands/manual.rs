//! The list of commands and the man pages, made from the argument definitions.

use std::fs;
use std::path::Path;

use anyhow::Context;
use clap::Command;

/// The commonest come first.
const GROUPS: [(&str, &[&str]); 6] = [
    ("Every day", &["start", "status", "top", "jump", "recap"]),
    ("Answer an agent", &["show", "approve", "deny", "answer", "last", "send"]),
    ("Follow and look back", &["tail", "narrate", "stats", "wait"]),
    ("Alerts", &["phone", "mute", "unmute", "alert-test"]),
    ("Other machines and programs", &["host", "export", "emit", "bridge"]),
    (
        "Set-up",
        &["doctor", "service", "install-hooks", "completions", "restart", "stop", "uninstall"],
    ),
];

/// clap has one heading for all subcommands, so the list is made here.
pub(crate) fn with_grouped_help(cli: Command) -> Command {
    let styles = cli.get_styles();
    let (header, literal) = (styles.get_header(), styles.get_literal());
    let mut list = String::new();
    for (heading, names) in GROUPS {
        list += &format!("{header}{heading}:{header:#}\n");
        for name in names {
            let about = cli.find_subcommand(name).and_then(Command::get_about);
            let about = about.map(ToString::to_string).unwrap_or_default();
            list += &format!("  {literal}{name:<13}{literal:#}  {about}\n");
        }
        list.push('\n');
    }
    let template = format!(
        "{{about}}\n\n{{usage-heading}} {{usage}}\n\n{list}{header}Options:{header:#}\n{{options}}\n\n\
         `echo-ctl help COMMAND` has a command's options, and examples."
    );
    cli.help_template(template)
}

pub(crate) fn write_man_pages(cli: Command, dir: &Path) -> anyhow::Result<()> {
    fs::create_dir_all(dir)
        .and_then(|()| clap_mangen::generate_to(cli, dir))
        .with_context(|| format!("cannot write man pages to {}", dir.display()))
}
