//! What distinguishes two builds of a program that have the same version.

use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Read};
use std::path::Path;

/// A program's first page has the size of each of its parts, and the linker's digest of them all.
const HEADER_BYTES: u64 = 4096;

pub fn build_id(program: &Path) -> io::Result<String> {
    let mut header = Vec::new();
    File::open(program)?.take(HEADER_BYTES).read_to_end(&mut header)?;
    let mut hasher = DefaultHasher::new();
    header.hash(&mut hasher);
    Ok(format!("{:016x}", hasher.finish()))
}
