//! Keeps `seq` from being reused, even when commits that readers have seen are lost.
//!
//! Syncing every commit would cost each hook milliseconds. Instead a small file beside the journal
//! holds the last number used, which is exact until the machine goes down, and a ceiling, which
//! is synced before it is approached. After a power cut, numbering goes on from the ceiling.

use std::fs::{File, OpenOptions};
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::path::Path;

use super::Loss;

const RESERVATION: u64 = 1_000_000;

#[derive(Debug)]
pub(super) struct Sequence {
    file: File,
    boot: String,
    used: u64,
    ceiling: u64,
}

impl Sequence {
    /// `head` is the journal's newest number, and `used` one known from elsewhere to be taken.
    pub(super) fn open(path: &Path, head: u64, used: u64) -> io::Result<(Self, Option<Loss>)> {
        let mut file =
            OpenOptions::new().read(true).write(true).create(true).truncate(false).open(path)?;
        let mut record = Vec::new();
        file.read_to_end(&mut record)?;
        let boot = format!("boot-{:8}", echo_platform::boot_id());
        let (recorded, loss) = recover(&String::from_utf8_lossy(&record), boot.trim_end(), head);
        let loss = loss.or_else(|| shortfall(used, head));
        let mut sequence = Self { file, boot, used: recorded.max(head).max(used), ceiling: 0 };
        sequence.reserve(sequence.used)?;
        path.parent().map_or(Ok(()), |dir| File::open(dir)?.sync_all())?;
        Ok((sequence, loss))
    }

    pub(super) fn next(&self) -> u64 {
        self.used + 1
    }

    /// Call before a commit that takes the numbers up to `last`.
    pub(super) fn reserve(&mut self, last: u64) -> io::Result<()> {
        if last >= self.ceiling { self.set_ceiling(last + RESERVATION) } else { Ok(()) }
    }

    /// Call after that commit, and before any reader hears of it.
    pub(super) fn advance(&mut self, last: u64) {
        self.used = last;
        if let Err(error) = self.write(self.ceiling) {
            tracing::warn!("cannot record the journal's position: {error}");
        }
    }

    /// Call once the journal is synced: no number above the last is in doubt.
    pub(super) fn release(&mut self) -> io::Result<()> {
        self.set_ceiling(self.used)
    }

    fn set_ceiling(&mut self, ceiling: u64) -> io::Result<()> {
        self.write(ceiling)?;
        self.file.sync_data()?;
        self.ceiling = ceiling;
        Ok(())
    }

    /// In place and of one length, so that it needs no room and lands in one sector.
    fn write(&self, ceiling: u64) -> io::Result<()> {
        let record = format!("{:020} {ceiling:020} {}\n", self.used, self.boot);
        self.file.write_all_at(record.as_bytes(), 0)
    }
}

/// The highest number that may have been shown, and what is lost if the journal falls short of it.
fn recover(record: &str, this_boot: &str, head: u64) -> (u64, Option<Loss>) {
    let number =
        |word: &str| word.parse::<i64>().ok().map(|number| number.unsigned_abs() % (1 << 62));
    let [used, ceiling, boot] = record.split_whitespace().collect::<Vec<_>>()[..] else {
        return (head, None);
    };
    let used = number(used).unwrap_or(head);
    let ceiling = number(ceiling).unwrap_or(head);
    if boot != this_boot && ceiling > used {
        let message = "The machine went down while echod ran, so its last events may be missing";
        (ceiling, Some(Loss(message.into())))
    } else {
        (used, shortfall(used, head))
    }
}

/// It gives no count, since not every number was an event's.
fn shortfall(used: u64, head: u64) -> Option<Loss> {
    let message = "The journal was deleted or replaced, or has lost its newest events";
    (used > head).then(|| Loss(message.into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn recovered(record: &str, head: u64) -> (u64, bool) {
        let (used, loss) = recover(record, "boot-now", head);
        (used, loss.is_some())
    }

    #[test]
    fn only_a_power_cut_skips_to_the_ceiling() {
        assert_eq!(recovered("7 1000 boot-now", 7), (7, false), "killed");
        assert_eq!(recovered("7 7 boot-old", 7), (7, false), "stopped, then rebooted");
        assert_eq!(recovered("5 1000 boot-old", 3), (1000, true), "power cut");
        assert_eq!(recovered("7 1000 boot-now", 3), (7, true), "an older copy");
        assert_eq!(recovered("\0\0", 3), (3, false), "no record");
    }
}
