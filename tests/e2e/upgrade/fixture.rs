//! Unpacks `tests/fixtures/format-1-in-use` as if it had just been written on this machine.
//!
//! Only what ties it to a time and a machine is changed: times, the home folder's path, processes,
//! the boot and inodes. This file knows the first release's format, and nothing of today's.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use jiff::{SignedDuration, Timestamp};
use regex::{Captures, Regex};
use rusqlite::config::DbConfig;
use rusqlite::{Connection, params};
use serde_json::Value;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::support::{Running, Sandbox};

/// The expired session fell silent this long before the rest began, in seconds.
const EARLIEST: i64 = 3 * 60 * 60;

pub(super) struct Fixture {
    /// Stand-ins for the agents' processes, by the pid that each had.
    pub(super) agents: BTreeMap<u64, Running>,
    pub(super) sandbox: Sandbox,
    pub(super) facts: Value,
    /// How a hook describes each stand-in, by the same pid.
    processes: BTreeMap<u64, Value>,
    /// What is added to every time, in seconds.
    shift: i64,
}

impl Fixture {
    /// The daemon was killed some seconds ago, and the agents are still running.
    pub(super) fn unpack() -> Self {
        Self::unpack_aged(SignedDuration::from_secs(10))
    }

    pub(super) fn unpack_aged(age: SignedDuration) -> Self {
        let facts: Value = serde_json::from_str(&read(&source("facts.json"))).unwrap();
        let shift = (Timestamp::now() - age).as_second() - facts["ended"].as_i64().unwrap();
        let sandbox = Sandbox::new();
        let pids = facts["pids"].as_array().unwrap().iter().map(|pid| pid.as_u64().unwrap());
        let agents: BTreeMap<_, _> = pids.map(|pid| (pid, sandbox.spawn("cat", &[]))).collect();
        let (processes, boot) = describe(&agents);
        let fixture = Self { agents, sandbox, facts, processes, shift };
        fixture.copy_files();
        fixture.move_journal();
        fixture.set_boot(&boot);
        fixture
    }

    /// Says in which boot of the machine the daemon was killed.
    pub(super) fn set_boot(&self, boot: &str) {
        let record = read(&source("home/dot-echo-copilot/journal.seq"));
        let numbers = record.split_once("boot-").unwrap().0;
        self.sandbox.write(".echo-copilot/journal.seq", format!("{numbers}boot-{boot:8}\n"));
    }

    /// The lines of one of the fixture's JSON files, moved as the rest was.
    pub(super) fn expected(&self, name: &str) -> Vec<Value> {
        json_lines(&self.moved(&read(&source(name))))
    }

    /// When the last file was written, in Unix seconds.
    pub(super) fn ended_at(&self) -> f64 {
        (self.facts["ended"].as_i64().unwrap() + self.shift) as f64
    }

    fn copy_files(&self) {
        for (name, path) in files_in("home") {
            if name.contains("journal.db") {
                self.sandbox.write(&name, fs::read(path).unwrap());
            } else if name.starts_with(".echo-copilot/spool/") {
                let entry = self.moved(&read(&path));
                let (header, payload) = entry.split_once('\n').unwrap();
                let mut header: Value = serde_json::from_str(header).unwrap();
                header["bytes"] = payload.len().into();
                self.sandbox.write(&name, format!("{header}\n{payload}"));
            } else if let Some(pid) = name.strip_prefix(".claude/sessions/") {
                let pid = self.agents[&pid.trim_end_matches(".json").parse().unwrap()].pid();
                let name = format!(".claude/sessions/{pid}.json");
                self.sandbox.write(&name, self.moved(&read(&path)));
            } else {
                self.sandbox.write(&name, self.moved(&read(&path)));
            }
        }
    }

    fn move_journal(&self) {
        let db = Connection::open(self.sandbox.path(".echo-copilot/journal.db")).unwrap();
        // The daemon must meet the write-ahead log that the kill left.
        db.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true).unwrap();
        db.execute_batch("BEGIN").unwrap();
        for (table, column) in [("events", "json"), ("sessions", "state"), ("notes", "value")] {
            let update = format!("UPDATE {table} SET {column} = ? WHERE {column} = ?");
            for text in values::<String>(&db, &format!("SELECT {column} FROM {table}")) {
                db.execute(&update, [&self.moved(&text), &text]).unwrap();
            }
        }
        let update = "UPDATE events SET timestamp = timestamp + ?1, stored_at = stored_at + ?1";
        db.execute(update, [self.shift]).unwrap();
        // The id of a transcript line begins with its time, in milliseconds.
        for key in values::<Vec<u8>>(&db, "SELECT key FROM seen") {
            let (millis, rest) = key.split_first_chunk().unwrap();
            let millis = i64::from_be_bytes(*millis);
            if self.is_time(millis / 1000) {
                let moved = [&(millis + self.shift * 1000).to_be_bytes(), rest].concat();
                db.execute("UPDATE seen SET key = ? WHERE key = ?", [moved, key]).unwrap();
            }
        }
        for (name, inode) in self.facts["inodes"].as_object().unwrap() {
            self.move_position(&db, name, inode.as_u64().unwrap());
        }
        db.execute_batch("COMMIT").unwrap();
    }

    /// A position names its file by digests of the path, the inode and the last bytes read.
    fn move_position(&self, db: &Connection, name: &str, old_inode: u64) {
        let old_key = digest(&[format!("{}/{name}", self.old_home()).as_bytes()]);
        let query = "SELECT offset, identity FROM positions WHERE file = ?";
        let (offset, old_identity): (usize, i64) =
            db.query_row(query, [old_key], |row| row.try_into()).unwrap();
        let identity = |path: &Path, inode: u64| {
            let bytes = fs::read(path).unwrap();
            digest(&[&inode.to_le_bytes(), &bytes[offset.saturating_sub(1024)..offset]])
        };
        let original = source("home").join(name.replace(".claude", "dot-claude"));
        assert_eq!(identity(&original, old_inode), old_identity, "not what the release did");

        let path = self.sandbox.path(name);
        let key = digest(&[path.to_str().unwrap().as_bytes()]);
        let identity = identity(&path, fs::metadata(&path).unwrap().ino());
        let update = "UPDATE positions SET file = ?, identity = ? WHERE file = ?";
        db.execute(update, params![key, identity, old_key]).unwrap();
    }

    /// Works on text, so that every other byte stays as the release wrote it.
    fn moved(&self, text: &str) -> String {
        static PATTERNS: LazyLock<[Regex; 3]> = LazyLock::new(|| {
            [
                r"(?-u)\b(\d{10})(\d{3})?\b",
                r"(?-u)(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d)\.",
                r#"(?-u)"pid":(\d+)(,"started":\d+,"namespace":\d+)?"#,
            ]
            .map(|pattern| Regex::new(pattern).unwrap())
        });
        let [unix_time, date, process] = &*PATTERNS;
        let text =
            unix_time.replace_all(text, |found: &Captures| match found[1].parse().unwrap() {
                time if self.is_time(time) => format!("{}{}", time + self.shift, &found[0][10..]),
                _ => found[0].to_owned(),
            });
        let text = date.replace_all(&text, |found: &Captures| {
            let time: Timestamp = format!("{}Z", &found[1]).parse().unwrap();
            (time + SignedDuration::from_secs(self.shift)).strftime("%FT%T.").to_string()
        });
        let text = process.replace_all(&text, |found: &Captures| {
            match self.processes.get(&found[1].parse().unwrap()) {
                Some(new) if found.get(2).is_some() => new.to_string().replace(['{', '}'], ""),
                Some(new) => format!(r#""pid":{}"#, new["pid"]),
                None => found[0].to_owned(),
            }
        });
        let home = self.sandbox.path("");
        text.replace(self.old_home(), home.to_str().unwrap().trim_end_matches('/'))
    }

    fn is_time(&self, seconds: i64) -> bool {
        let [began, ended] = ["began", "ended"].map(|key| self.facts[key].as_i64().unwrap());
        (began - EARLIEST..ended + 60).contains(&seconds)
    }

    fn old_home(&self) -> &str {
        self.facts["home"].as_str().unwrap()
    }
}

/// What a hook says of each process, and the boot's id. With no daemon, its spool entry has both.
fn describe(agents: &BTreeMap<u64, Running>) -> (BTreeMap<u64, Value>, String) {
    let scratch = Sandbox::new();
    let mut processes = BTreeMap::new();
    let mut boot = String::new();
    for (&old_pid, agent) in agents {
        scratch.hook_bytes(b"{}", &[("CLAUDE_PID", &agent.pid().to_string())]);
        let mut spool = fs::read_dir(scratch.path(".echo-copilot/spool")).unwrap();
        let entry = spool.next().unwrap().unwrap().path();
        processes.insert(old_pid, json_lines(&read(&entry))[0]["process"].take());
        boot = entry.to_str().unwrap().rsplit('-').next().unwrap().to_owned();
        fs::remove_file(entry).unwrap();
    }
    (processes, boot)
}

fn digest(parts: &[&[u8]]) -> i64 {
    parts.iter().fold(0, |seed, part| xxh3_64_with_seed(part, seed)).cast_signed()
}

fn values<T: rusqlite::types::FromSql>(db: &Connection, query: &str) -> Vec<T> {
    let mut query = db.prepare(query).unwrap();
    query.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
}

fn source(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/format-1-in-use").join(name)
}

/// Each file in a folder of the fixture: its name under the home folder, and where it is kept.
pub(super) fn files_in(folder: &str) -> Vec<(String, PathBuf)> {
    let root = source(folder);
    let mut files = Vec::new();
    let mut pending = vec![root.clone()];
    while let Some(path) = pending.pop() {
        if path.is_dir() {
            pending.extend(fs::read_dir(path).unwrap().map(|entry| entry.unwrap().path()));
        } else {
            let name = path.strip_prefix(&root).unwrap().to_str().unwrap().replace("dot-", ".");
            files.push((name, path));
        }
    }
    files
}

#[track_caller]
pub(super) fn read(path: &Path) -> String {
    fs::read_to_string(path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
}

/// Leaves out a last line that is still being written.
pub(super) fn json_lines(text: &str) -> Vec<Value> {
    let whole = text.split_inclusive('\n').filter(|line| line.ends_with('\n'));
    whole.map(|line| serde_json::from_str(line).unwrap()).collect()
}
