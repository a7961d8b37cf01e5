//! Reads a growing file by byte offset, whole lines only, and notices when it is no longer the
//! file that the offset was for.

use std::fs::{File, Metadata, OpenOptions};
use std::io::{self, BufRead, BufReader, Seek, SeekFrom};
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::Path;

use echo_proto::wire::MAX_INPUT_BYTES;
use nix::fcntl::OFlag;

use crate::intake::{Line, LineSplitter};
use crate::journal::Position;
use crate::model::digest;

/// The offset was set without opening the file, so it may be in the middle of a line.
const UNOPENED: u8 = 1;
/// The offset is in a line that is too long, and that has been reported.
const SKIPPING: u8 = 2;

/// Inodes are reused and first lines collide, so a file is also known by its last bytes read.
const IDENTITY_BYTES: u64 = 1024;
/// How far back to look for the start of a line, or for recent history.
const LOOKBACK_BYTES: u64 = 256 << 10;
const READ_BYTES: usize = 32 << 10;

/// A position past `offset` bytes of history.
pub(super) fn skip_to(offset: u64, metadata: &Metadata) -> Position {
    let stamp = if offset == metadata.len() { stamp(metadata) } else { 0 };
    Position { offset, identity: metadata.ino(), stamp, flags: UNOPENED, history_end: None }
}

pub(super) fn stamp(metadata: &Metadata) -> u64 {
    let parts = [
        metadata.ino(),
        metadata.len(),
        metadata.mtime().cast_unsigned(),
        metadata.mtime_nsec().cast_unsigned(),
    ];
    digest::of(parts.map(u64::to_le_bytes))
}

pub(super) struct Tail {
    file: BufReader<File>,
    metadata: Metadata,
    /// Flags that are not ours are kept until the file is replaced.
    pub(super) position: Position,
    /// Where the line that was last returned begins.
    line_start: u64,
}

impl Tail {
    pub(super) fn open(path: &Path, mut position: Position) -> io::Result<Self> {
        // Opening a pipe that has a transcript's name would block for good.
        let mut file =
            OpenOptions::new().read(true).custom_flags(OFlag::O_NONBLOCK.bits()).open(path)?;
        let metadata = file.metadata()?;
        if !metadata.is_file() {
            return Err(io::ErrorKind::InvalidInput.into());
        }
        let is_unopened = position.flags & UNOPENED != 0;
        let is_same_file = position.offset <= metadata.len()
            && position.identity
                == if is_unopened {
                    metadata.ino()
                } else {
                    identity(&file, &metadata, position.offset)?
                };
        if !is_same_file {
            position = Position::default();
        } else if is_unopened {
            let before = read_before(&file, position.offset, LOOKBACK_BYTES)?;
            let whole_file = (before.len() as u64 == position.offset).then_some(0);
            let line_start = memchr::memrchr(b'\n', &before).map(|at| at + 1).or(whole_file);
            position.offset -= line_start.map_or(0, |start| before.len() - start) as u64;
            position.flags &= !UNOPENED;
        }
        position.stamp = 0;
        file.seek(SeekFrom::Start(position.offset))?;
        Ok(Self {
            file: BufReader::with_capacity(READ_BYTES, file),
            metadata,
            position,
            line_start: position.offset,
        })
    }

    /// `None` at the end, where an unfinished line is left for next time.
    pub(super) fn next_line(&mut self) -> io::Result<Option<Line>> {
        let mut splitter = LineSplitter::new(MAX_INPUT_BYTES);
        let mut end = self.position.offset;
        self.line_start = end;
        loop {
            let was_skipping = self.position.flags & SKIPPING != 0;
            let (taken, line) = splitter.push(self.file.fill_buf()?);
            self.file.consume(taken);
            end += taken as u64;
            if let Some(line) = line {
                self.position.offset = end;
                self.position.flags &= !SKIPPING;
                if !was_skipping {
                    return Ok(Some(line));
                }
                self.line_start = end;
            } else if taken == 0 {
                if was_skipping || splitter.finish() == Some(Line::Oversized) {
                    self.position.offset = end;
                    self.position.flags |= SKIPPING;
                    if !was_skipping {
                        return Ok(Some(Line::Oversized));
                    }
                }
                self.position.stamp = stamp(&self.metadata);
                return Ok(None);
            }
        }
    }

    /// Leaves the line that was last returned for next time. Read no further after this.
    pub(super) fn put_back(&mut self) {
        self.position.offset = self.line_start;
    }

    /// What comes just before the line that was last returned. Its first line may be a fragment.
    pub(super) fn recent_history(&self) -> io::Result<Vec<u8>> {
        read_before(self.file.get_ref(), self.line_start, LOOKBACK_BYTES)
    }

    pub(super) fn close(self) -> io::Result<Position> {
        let identity = identity(self.file.get_ref(), &self.metadata, self.position.offset)?;
        Ok(Position { identity, ..self.position })
    }
}

fn identity(file: &File, metadata: &Metadata, offset: u64) -> io::Result<u64> {
    Ok(digest::of([&metadata.ino().to_le_bytes()[..], &read_before(file, offset, IDENTITY_BYTES)?]))
}

/// Short if the file has shrunk meanwhile.
fn read_before(file: &File, offset: u64, length: u64) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; length.min(offset) as usize];
    let read = file.read_at(&mut bytes, offset - length.min(offset))?;
    bytes.truncate(read);
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use std::fs;

    use proptest::prelude::*;

    use super::*;

    #[derive(Debug, Clone)]
    enum Change {
        Append(usize),
        Read,
        Truncate,
        Replace,
    }

    fn changes() -> impl Strategy<Value = Vec<Change>> {
        let change = prop_oneof![
            6 => (1..40usize).prop_map(Change::Append),
            4 => Just(Change::Read),
            1 => Just(Change::Truncate),
            1 => Just(Change::Replace),
        ];
        prop::collection::vec(change, 1..40)
    }

    proptest! {
        #![proptest_config(crate::seeded(64))]

        /// The model: each read gives the whole lines of the present content that it has not yet.
        #[test]
        fn every_whole_line_is_read_once_whatever_happens_to_the_file(changes in changes()) {
            let dir = tempfile::tempdir().unwrap();
            let path = dir.path().join("file");
            let text_of = |generation: u8| (0..400).map(move |line| format!("{}{line}\n", char::from(b'A' + generation))).collect::<String>();
            let mut generation = 0;
            let mut written = 0;
            let mut lines_read = 0;
            let mut position = Position::default();
            fs::write(&path, "").unwrap();
            for change in changes {
                match change {
                    Change::Append(bytes) => written += bytes,
                    Change::Truncate | Change::Replace => (generation, written, lines_read) = (generation + 1, 0, 0),
                    Change::Read => {}
                }
                if matches!(change, Change::Replace) {
                    fs::remove_file(&path).unwrap();
                }
                let content = &text_of(generation)[..written];
                fs::write(&path, content).unwrap();
                if matches!(change, Change::Read) {
                    let mut tail = Tail::open(&path, position).unwrap();
                    let read: Vec<_> = std::iter::from_fn(|| tail.next_line().unwrap()).collect();
                    position = tail.close().unwrap();
                    let whole = content.split_inclusive('\n').filter_map(|line| line.strip_suffix('\n'));
                    let expected: Vec<_> = whole.skip(lines_read).map(|line| Line::Whole(line.into())).collect();
                    lines_read += expected.len();
                    prop_assert_eq!(read, expected);
                }
            }
        }
    }
}
