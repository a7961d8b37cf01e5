//! Where payloads wait while the daemon cannot take them.
//!
//! Each entry is one file in `spool/`, holding exactly what would have gone over the socket, so a
//! torn one costs only itself. Hooks share two counters without a lock, because appending is
//! atomic: the *length* of `spool.size` counts blocks in use, that of `spool.lost` payloads lost.

use std::collections::HashMap;
use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};
use std::{fmt, thread};

use echo_proto::Home;

use crate::Time;

/// Past this, payloads are counted and dropped.
pub const MAX_SPOOL_BYTES: u64 = 256 << 20;

/// The smallest entry still takes this much disk.
const BLOCK_BYTES: u64 = 4096;

const MAX_EMPTY_FOLDER_BYTES: u64 = 32 << 10;

const LOCK_ATTEMPTS: u32 = 50;
const LOCK_PAUSE: Duration = Duration::from_millis(1);

const TEMPORARY_EXTENSION: &str = "part";

/// A temporary file this old belongs to a hook that died while writing it.
const TEMPORARY_LIFETIME: Duration = Duration::from_secs(60);

/// How far [`EntryId::boot_time`] may vary, since a process can be held up between the two clocks.
pub const CLOCK_SLACK: Duration = Duration::from_millis(250);

/// Names a delivery, and puts it in order even if the wall clock jumps.
#[derive(Debug)]
pub struct EntryId {
    wall: Duration,
    uptime: Duration,
}

impl EntryId {
    pub fn now() -> Self {
        let wall = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        Self { wall, uptime: echo_platform::uptime() }
    }

    pub fn time(&self) -> Time {
        (UNIX_EPOCH + self.wall).into()
    }

    /// `None` for an id that no hook made.
    pub fn parse(id: &str) -> Option<Self> {
        let micros = |digits: &str, width| {
            let micros = u64::from_str_radix(digits, 16).ok().filter(|_| digits.len() == width);
            micros.map(Duration::from_micros)
        };
        let mut parts = id.split('-');
        Some(Self { wall: micros(parts.next()?, 14)?, uptime: micros(parts.next()?, 12)? })
    }

    /// When the machine started, by the wall clock as it then stood. It moves when that is set.
    pub fn boot_time(&self) -> Time {
        self.time() - self.uptime
    }
}

impl fmt::Display for EntryId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let wall = self.wall.as_micros();
        let uptime = self.uptime.as_micros();
        write!(f, "{wall:014x}-{uptime:012x}-{:x}", std::process::id())
    }
}

#[derive(Debug, Clone)]
pub struct Spool {
    home: PathBuf,
    dir: PathBuf,
}

impl Spool {
    pub fn of(home: &Home) -> Self {
        Self { home: home.dir().to_owned(), dir: home.dir().join("spool") }
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// Creates the folder and the counters, so that a loss can be counted on a full disk.
    pub fn prepare(&self) -> io::Result<()> {
        echo_platform::private_dir(&self.dir)?;
        self.counter("size").and(self.counter("lost")).map(drop)
    }

    /// Stores an entry, or failing that counts it as lost.
    pub fn put(&self, id: &EntryId, header: &[u8], payload: &[u8]) {
        if echo_platform::private_dir(&self.home).is_ok()
            && self.write(id, header, payload).is_err()
        {
            let _ = self.count_loss();
        }
    }

    fn count_loss(&self) -> io::Result<()> {
        let lost = self.counter("lost")?;
        // A full disk makes adding two steps. A hook that was frozen between them holds up nobody.
        (0..LOCK_ATTEMPTS)
            .any(|_| lost.try_lock().inspect_err(|_| thread::sleep(LOCK_PAUSE)).is_ok());
        add(&lost, 1)
    }

    /// A warning for the user, if there is no room for the next payload or was none for the last.
    pub fn complaint(&self) -> Option<String> {
        let counter =
            |name| fs::metadata(self.dir.with_extension(name)).ok().filter(|it| it.len() > 0);
        let size = counter("size")?;
        let has_dropped =
            counter("lost").is_some_and(|lost| lost.modified().ok() >= size.modified().ok());
        (has_dropped || (size.len() + 1) * BLOCK_BYTES > MAX_SPOOL_BYTES).then(|| {
            "The spool is full, so hooks that echod cannot take are lost until it has drained it".into()
        })
    }

    fn write(&self, id: &EntryId, header: &[u8], payload: &[u8]) -> io::Result<()> {
        let size = self.counter("size")?;
        if DirBuilder::new().mode(0o700).create(&self.dir).is_ok() {
            size.set_len(0)?;
        }
        let blocks = ((header.len() + payload.len()) as u64).div_ceil(BLOCK_BYTES);
        if (size.metadata()?.len() + blocks) * BLOCK_BYTES > MAX_SPOOL_BYTES {
            return Err(ErrorKind::StorageFull.into());
        }
        // The last block is counted once the entry can be listed, which `blocks_used` relies on.
        add(&size, blocks.saturating_sub(1))?;
        let stored = self.store(id, header, payload);
        let _ = add(&size, 1);
        stored
    }

    fn store(&self, id: &EntryId, header: &[u8], payload: &[u8]) -> io::Result<()> {
        let entry = self.dir.join(format!("{id}-{}", echo_platform::boot_id()));
        let temporary = entry.with_extension(TEMPORARY_EXTENSION);
        let create =
            || OpenOptions::new().write(true).create_new(true).mode(0o600).open(&temporary);
        // The daemon may be replacing the folder at this very moment.
        let mut file = create().or_else(|_| create())?;
        let written = file.write_all(header).and_then(|()| file.write_all(payload));
        written
            .and_then(|()| fs::rename(&temporary, entry))
            .inspect_err(|_| drop(fs::remove_file(&temporary)))
    }

    /// Whether anything waits to be drained.
    pub fn has_entries(&self) -> io::Result<bool> {
        Ok(self.unsorted()?.next().is_some())
    }

    /// How many entries wait to be drained.
    pub fn count(&self) -> u64 {
        self.unsorted().map_or(0, |entries| entries.count() as u64)
    }

    /// By the wall clock, so not always the oldest entry's.
    pub fn earliest_stamp(&self) -> Option<Time> {
        let stamp = |entry: fs::DirEntry| Some(EntryId::parse(entry.file_name().to_str()?)?.time());
        self.unsorted().ok()?.filter_map(stamp).min()
    }

    /// The names of the `wanted` entries, oldest first: boot by boot, and within a boot by uptime.
    pub fn entries(&self, wanted: impl Fn(&str) -> bool) -> io::Result<Vec<String>> {
        let names = self.unsorted()?.filter_map(|entry| entry.file_name().into_string().ok());
        let names: Vec<_> = names.filter(|name| wanted(name)).collect();
        Ok(in_order(&names).map(Into::into).collect())
    }

    fn unsorted(&self) -> io::Result<impl Iterator<Item = fs::DirEntry>> {
        let listing = match fs::read_dir(&self.dir) {
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            listing => Some(listing?),
        };
        Ok(listing.into_iter().flatten().flatten().filter(is_entry))
    }

    /// Gives hooks the spool's whole allowance again. Call it when no entry is left.
    pub fn mark_empty(&self) -> io::Result<()> {
        // Folders never shrink, and the daemon lists this one for every hook. The rename fails
        // harmlessly if an entry has just arrived.
        if fs::metadata(&self.dir)?.len() > MAX_EMPTY_FOLDER_BYTES {
            let fresh = self.dir.with_extension("new");
            echo_platform::private_dir(&fresh)?;
            fs::rename(&fresh, &self.dir).or_else(|_| fs::remove_dir(&fresh))?;
        }
        let size = self.counter("size")?;
        if size.metadata()?.len() == 0 { Ok(()) } else { size.set_len(0) }
    }

    /// Grows after each entry has arrived, so it tells whether a listing is out of date.
    pub fn blocks_used(&self) -> u64 {
        self.read_counter("size")
    }

    /// How many payloads hooks have ever had to drop.
    pub fn lost(&self) -> u64 {
        self.read_counter("lost")
    }

    fn read_counter(&self, name: &str) -> u64 {
        fs::metadata(self.dir.with_extension(name)).map_or(0, |counter| counter.len())
    }

    fn counter(&self, name: &str) -> io::Result<File> {
        OpenOptions::new().append(true).create(true).mode(0o600).open(self.dir.with_extension(name))
    }
}

fn add(mut counter: &File, amount: u64) -> io::Result<()> {
    // On a full disk the file can still grow by a hole, though not atomically.
    counter
        .write_all(&vec![b'.'; amount as usize])
        .or_else(|_| counter.set_len(counter.metadata()?.len() + amount))
}

fn is_entry(entry: &fs::DirEntry) -> bool {
    let name = entry.file_name();
    let is_temporary =
        Path::new(&name).extension().is_some_and(|found| found == TEMPORARY_EXTENSION);
    let age = || entry.metadata().ok()?.modified().ok()?.elapsed().ok();
    entry.file_type().is_ok_and(|kind| kind.is_file())
        && name.to_str().is_some()
        && (!is_temporary || age().is_some_and(|age| age > TEMPORARY_LIFETIME))
}

/// Sorts names of the form `wall-uptime-pid-boot`, whose times have a fixed width.
fn in_order(names: &[String]) -> impl Iterator<Item = &str> {
    let mut boot_began = HashMap::new();
    let mut entries = Vec::new();
    for name in names {
        let mut parts = name.split(['-', '.']);
        let [wall, uptime, _, boot] = [(); 4].map(|()| parts.next().unwrap_or_default());
        let began = boot_began.entry(boot).or_insert(wall);
        *began = wall.min(began);
        entries.push((boot, uptime, name.as_str()));
    }
    entries.sort_by_cached_key(|&(boot, uptime, name)| (boot_began[boot], uptime, name));
    entries.into_iter().map(|(_, _, name)| name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn order_survives_a_clock_set_back_and_a_reboot() {
        let written = ["50-10-1-aa", "20-11-2-aa", "21-12-3-aa", "90-01-1-bb", "91-02-2-bb"];
        let listed: Vec<_> = written.iter().rev().map(ToString::to_string).collect();
        assert_eq!(in_order(&listed).collect::<Vec<_>>(), written);
    }

    #[test]
    fn an_entry_can_be_listed_by_the_time_that_it_is_counted_in_full() {
        const ENTRIES: u64 = 200;
        for blocks in [1, 3] {
            let dir = tempfile::tempdir().unwrap();
            let spool = Spool::of(&Home::at(dir.path()));
            spool.prepare().unwrap();
            let payload = vec![b'x'; (blocks * BLOCK_BYTES) as usize];
            thread::scope(|scope| {
                let hooks = scope
                    .spawn(|| (0..ENTRIES).for_each(|_| spool.put(&EntryId::now(), b"", &payload)));
                while !hooks.is_finished() {
                    let counted = spool.blocks_used() / blocks;
                    assert!(spool.count() >= counted);
                }
            });
            assert_eq!((spool.count(), spool.blocks_used()), (ENTRIES, ENTRIES * blocks));
        }
    }

    #[test]
    fn a_full_spool_counts_what_it_drops_until_it_is_emptied() {
        let dir = tempfile::tempdir().unwrap();
        let spool = Spool::of(&Home::at(dir.path()));
        spool.prepare().unwrap();
        spool.counter("size").unwrap().set_len(MAX_SPOOL_BYTES / BLOCK_BYTES - 1).unwrap();
        for _ in 0..3 {
            spool.put(&EntryId::now(), b"header\n", b"payload");
        }
        assert_eq!((spool.count(), spool.lost()), (1, 2));
        assert!(spool.complaint().is_some());

        spool.mark_empty().unwrap();
        assert_eq!(spool.complaint(), None);
        spool.put(&EntryId::now(), b"header\n", b"payload");
        assert_eq!((spool.count(), spool.lost()), (2, 2));
    }
}
