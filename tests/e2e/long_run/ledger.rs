//! What the agents have sent, against what has come out of Echo.
//!
//! Every session, prompt, message and call has a mark: a number that nothing else has, and that is
//! higher than all before it. A call shares its mark with its message, its usage and its block.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fmt::{self, Display};
use std::fs::{self, File};
use std::io::Write;
use std::ops::RangeInclusive;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard};
use std::time::Instant;

use echo_proto::Decision;
use serde_json::Value;

/// All that was sent and read, the faults and the daemons' own logs. It is kept if the run fails.
fn log_path() -> String {
    format!("{}/long-run-{}.log", env!("CARGO_TARGET_TMPDIR"), std::process::id())
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Mark(pub(super) u64);

/// What Echo makes of something that has a mark.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Output {
    SessionStart,
    Prompt,
    Message,
    Usage,
    CallStart,
    CallEnd,
    Block,
    /// It has its prompt's mark.
    TurnEnd,
    SessionEnd,
    Push,
    Span,
}

/// What is known of one request for permission.
#[derive(Default)]
pub(super) struct Request {
    pub(super) block_id: Option<String>,
    pub(super) has_ended: bool,
    /// The buttons of its latest push.
    pub(super) buttons: Vec<Value>,
    /// The only decision that anyone has made while it was open.
    pub(super) made: Option<Decision>,
    pub(super) received: Option<Decision>,
    /// Each decision that a command, the stream or the phone has said that the agent has.
    pub(super) reported: Vec<Decision>,
    /// The phone has said that a tap came too late.
    pub(super) was_called_late: bool,
}

/// How often something should come, and how often it has.
type Times = (Option<RangeInclusive<u8>>, u8);

#[derive(Default)]
pub(super) struct Entries {
    outputs: HashMap<(Output, Mark), Times>,
    pub(super) requests: HashMap<Mark, Request>,
    pub(super) lost_in_gaps: HashMap<String, u64>,
    /// The ids of the blocks that have raised an alert. One may have had no mark yet.
    pub(super) alerted: HashSet<String>,
    figures: BTreeMap<String, u64>,
    failures: Vec<String>,
}

pub(super) struct Ledger {
    began: Instant,
    log: File,
    marks: AtomicU64,
    events: AtomicU64,
    entries: Mutex<Entries>,
}

pub(super) fn log_file() -> File {
    File::options().append(true).create(true).open(log_path()).unwrap()
}

impl Ledger {
    pub(super) fn new() -> Self {
        let log = log_file();
        log.set_len(0).unwrap();
        let [marks, events] = [1, 0].map(AtomicU64::new);
        Self { began: Instant::now(), log, marks, events, entries: Mutex::default() }
    }

    pub(super) fn entries(&self) -> MutexGuard<'_, Entries> {
        self.entries.lock().unwrap()
    }

    pub(super) fn log(&self, line: impl Display) {
        let line = format!("{:.3} {line}\n", self.began.elapsed().as_secs_f64());
        (&self.log).write_all(line.as_bytes()).unwrap();
    }

    pub(super) fn new_mark(&self) -> Mark {
        Mark(self.marks.fetch_add(1, Ordering::Relaxed))
    }

    pub(super) fn expect(&self, output: Output, mark: Mark, times: RangeInclusive<u8>) {
        self.entries().outputs.entry((output, mark)).or_default().0 = Some(times);
    }

    pub(super) fn record(&self, output: Output, mark: Mark) {
        let mut entries = self.entries();
        let times = &mut entries.outputs.entry((output, mark)).or_default().1;
        *times = times.saturating_add(1);
    }

    pub(super) fn has(&self, output: Output, mark: Mark) -> bool {
        self.entries().outputs.get(&(output, mark)).is_some_and(|(_, times)| *times > 0)
    }

    pub(super) fn is_excused(&self, output: Output, mark: Mark) -> bool {
        self.entries().outputs.get(&(output, mark)).is_some_and(|it| it.0 == Some(0..=1))
    }

    pub(super) fn request<T>(&self, mark: Mark, with: impl FnOnce(&mut Request) -> T) -> T {
        with(self.entries().requests.entry(mark).or_default())
    }

    pub(super) fn count_event(&self) {
        self.events.fetch_add(1, Ordering::Relaxed);
    }

    pub(super) fn events(&self) -> u64 {
        self.events.load(Ordering::Relaxed)
    }

    pub(super) fn lost_in_gaps(&self, machine: &str) -> u64 {
        self.entries().lost_in_gaps.get(machine).copied().unwrap_or(0)
    }

    pub(super) fn has_alert(&self, mark: Mark) -> bool {
        let block_id = self.request(mark, |it| it.block_id.clone());
        block_id.is_some_and(|id| self.entries().alerted.contains(&id))
    }

    /// Adds to one of the figures that the run prints.
    pub(super) fn count(&self, figure: String, amount: u64) {
        self.log(&figure);
        *self.entries().figures.entry(figure).or_default() += amount;
    }

    pub(super) fn has_counted(&self, figure: &str) -> bool {
        self.entries().figures.contains_key(figure)
    }

    pub(super) fn fail(&self, failure: String) {
        self.log(format_args!("FAILURE {failure}"));
        self.entries().failures.push(failure);
    }

    pub(super) fn is_complete(&self) -> bool {
        let entries = self.entries();
        let has_come =
            |(wanted, times): &Times| wanted.as_ref().is_none_or(|wanted| times >= wanted.start());
        entries.outputs.values().all(has_come)
            && entries.requests.values().all(|it| it.block_id.is_none() || it.has_ended)
    }

    /// Prints the figures, and panics if anything is amiss.
    pub(super) fn report(&self) {
        let Entries { outputs, requests, lost_in_gaps, mut figures, mut failures, .. } =
            std::mem::take(&mut *self.entries());
        for ((output, mark), (wanted, times)) in BTreeMap::from_iter(outputs) {
            let wanted = wanted.unwrap_or(0..=0);
            if !wanted.contains(&times) {
                failures.push(format!("{output:?} of {mark} came {times} times, not {wanted:?}"));
            }
            *figures.entry(format!("Received: {output:?}")).or_default() += u64::from(times > 0);
        }
        for (mark, request) in requests {
            let Request { block_id, has_ended, made, received, reported, .. } = request;
            if request.was_called_late && !reported.is_empty() {
                failures.push(format!("the tap that decided {mark} was said to be late"));
            }
            if block_id.is_some() && !has_ended {
                failures.push(format!("the block of {mark} never ended"));
            }
            if received.is_some_and(|it| Some(it) != made)
                || reported.iter().any(|&it| Some(it) != received)
            {
                failures.push(format!(
                    "for {mark}, {made:?} was made, {received:?} received and {reported:?} reported"
                ));
            }
        }
        println!(
            "Events: {}\nHooks lost, in gaps: {}",
            self.events(),
            lost_in_gaps.values().sum::<u64>()
        );
        figures.iter().for_each(|(figure, count)| println!("{figure}: {count}"));
        failures.iter().for_each(|failure| self.log(format_args!("AT THE END {failure}")));
        let first = failures[..failures.len().min(20)].join("\n");
        assert!(failures.is_empty(), "{} failures; see {}\n{first}", failures.len(), log_path());
        fs::remove_file(log_path()).unwrap();
    }
}

impl Mark {
    /// The first that the text has.
    pub(super) fn find(text: &str) -> Option<Self> {
        let digits = text.split_once("mark-")?.1.split(|it: char| !it.is_ascii_digit()).next()?;
        digits.parse().ok().map(Self)
    }
}

impl Display for Mark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "mark-{:07}", self.0)
    }
}
