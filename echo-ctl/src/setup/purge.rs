//! `uninstall --purge`: deleting what Echo has stored.

use std::fs;

use echo_common::config::Config;
use echo_common::server_answers::consent_file;
use echo_common::spool::Spool;
use echo_proto::Home;

use super::agents::AGENTS;
use super::choice::Choice;
use super::files::Backups;
use super::hooks::InstallRecords;
use super::paths::{self, shown};
use super::{lock, say};

const DAEMON_FILES: [&str; 15] = [
    "alerts.json",
    "alerts.json.new",
    "echod.sock",
    "echod.lock",
    "echod.log",
    "echod.log.1",
    "hook-variables.json",
    "hook-variables.json.new",
    "journal.db",
    "journal.db-shm",
    "journal.db-wal",
    "journal.db.new",
    "journal.db.new-shm",
    "journal.db.new-wal",
    "journal.seq",
];
const CORRUPT_JOURNAL_PREFIX: &str = "journal.db.corrupt-";
const SPOOL_COUNTERS: [&str; 2] = ["spool.size", "spool.lost"];

/// Deletes by name, never by folder: `ECHO_HOME` may hold other things too.
pub(super) fn purge(home: &Home) -> anyhow::Result<()> {
    let spool = Spool::of(home);
    let backups = Backups::of(home);
    let daemon_ran = home.lock().exists();
    let is_ours = |name: &str| SPOOL_COUNTERS.contains(&name) || daemon_ran && is_daemon_file(name);
    let mut files = paths::files_in(home.dir(), is_ours);
    files.extend(paths::files_in(spool.dir(), is_spool_entry));
    let export = home.dir().join("export");
    files.extend(paths::files_in(&export, is_export_file));
    let phone = home.dir().join("phone");
    files.extend(paths::files_in(&phone, |name| state_file_stem(name) == Some("pushes")));
    files.extend(backups.files());
    files.extend([InstallRecords::load(home).path().to_owned(), lock::path(home)]);
    files.push(Choice::path(home));
    files.extend(AGENTS.iter().map(|agent| consent_file(home, agent.name())));
    files.iter().try_for_each(|file| paths::remove_if_present(file))?;
    for folder in [spool.dir(), backups.dir(), &export, &phone] {
        let _ = fs::remove_dir(folder);
    }
    // Many programs have a config.toml. Beside other files, it is Echo's only if Echo can read it.
    let others =
        paths::files_in(home.dir(), |_| true).into_iter().any(|file| file != home.config());
    if !others || Config::load(&home.config()).is_ok() {
        paths::remove_if_present(&home.config())?;
    }
    let _ = fs::remove_dir(home.dir());
    if others {
        say(format_args!("Deleted Echo's files from {}, and left the rest.", shown(home.dir())));
    } else {
        say(format_args!("Deleted everything in {}.", shown(home.dir())));
    }
    Ok(())
}

pub(super) fn is_daemon_file(name: &str) -> bool {
    DAEMON_FILES.contains(&name) || name.starts_with(CORRUPT_JOURNAL_PREFIX)
}

/// An exporter's files are named by a digest of its address.
fn is_export_file(name: &str) -> bool {
    state_file_stem(name).is_some_and(|digest| {
        digest.len() >= 16 && digest.chars().all(|digit| digit.is_ascii_hexdigit())
    })
}

fn state_file_stem(name: &str) -> Option<&str> {
    let (stem, ending) = name.split_once('.')?;
    ["json", "json.new", "lock"].contains(&ending).then_some(stem)
}

/// A spool entry's name begins with two times in hexadecimal, of fixed width.
fn is_spool_entry(name: &str) -> bool {
    let is_time = |(part, width): (&str, usize)| {
        part.len() == width && part.chars().all(|digit| digit.is_ascii_hexdigit())
    };
    name.split('-').zip([14, 12]).filter(|&part| is_time(part)).count() == 2
}
