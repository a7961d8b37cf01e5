use std::fs::{self, File};
use std::io::{self, Read};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use nix::sys::inotify::{AddWatchFlags, InitFlags, Inotify};
use nix::sys::socket::{AddressFamily, SockFlag, SockType, getsockopt, socket, sockopt};
use nix::sys::statfs::statfs;
use nix::time::ClockId;
use rustix::process::{Pid, PidfdFlags, pidfd_open};

use crate::{Peer, Process};

// The unwinder is all that `std` takes from libgcc_s. Loading that library is the largest cost that
// a hook can avoid, and the daemon would keep it resident.
#[cfg(target_env = "gnu")]
#[allow(unsafe_code, reason = "naming a library takes an extern block, here an empty one")]
#[link(name = "gcc_eh", kind = "static", modifiers = "-bundle")]
unsafe extern "C" {}

/// Whether a file watch reports an append while the writer keeps the file open.
pub const WATCHES_ARE_PROMPT: bool = true;

/// What to do when file watches fail.
pub const WATCH_ADVICE: &str = "Raise fs.inotify.max_user_watches and max_user_instances";

pub(crate) const UPTIME_CLOCK: ClockId = ClockId::CLOCK_BOOTTIME;

/// False for a file system that a network or a program serves, and that may stop answering.
pub fn is_on_local_disk(path: &Path) -> io::Result<bool> {
    const REMOTE: [u32; 10] = [
        0x0000_6969, // NFS
        0x0000_517b, // SMB
        0xff53_4d42, // CIFS
        0xfe53_4d42, // SMB2
        0x6573_5546, // FUSE
        0x0102_1997, // 9P
        0x00c3_6400, // Ceph
        0x5346_414f, // OpenAFS
        0x6b41_4653, // AFS
        0x0bd0_0bd0, // Lustre
    ];
    Ok(!REMOTE.contains(&(statfs(path)?.filesystem_type().0 as u32)))
}

/// Becomes readable when a process exits.
pub fn exit_watch(pid: u32) -> io::Result<OwnedFd> {
    let pid = i32::try_from(pid).ok().and_then(Pid::from_raw);
    Ok(pidfd_open(pid.ok_or(io::ErrorKind::InvalidInput)?, PidfdFlags::empty())?)
}

/// Becomes readable when a file is made in `dir`, or removed from it.
pub fn folder_watch(dir: &Path) -> io::Result<impl AsFd + use<>> {
    let watch = Inotify::init(InitFlags::IN_CLOEXEC)?;
    watch.add_watch(dir, AddWatchFlags::IN_CREATE | AddWatchFlags::IN_DELETE)?;
    Ok(watch)
}

/// The process `pid`, unless it has exited. A zombie has.
pub fn process(pid: u32) -> Option<Process> {
    let mut stat = [0; 1024];
    let length = File::open(format!("/proc/{pid}/stat")).ok()?.read(&mut stat).ok()?;
    let stat = String::from_utf8_lossy(&stat[..length]);
    // The name may itself hold spaces and brackets.
    let (name, rest) = stat.split_once('(')?.1.rsplit_once(") ")?;
    let mut fields = rest.split(' ');
    let state = fields.next()?;
    if matches!(state, "Z" | "X") {
        return None;
    }
    let parent = fields.next()?.parse().ok()?;
    let group = fields.next()?;
    let terminal = fields.nth(1)?.parse().ok().filter(|&device| device != 0);
    let is_in_foreground = fields.next()? == group && state != "T";
    let started = fields.nth(13)?.parse().ok()?;
    Some(Process { pid, parent, started, name: name.to_owned(), terminal, is_in_foreground })
}

/// The words that a process was started with, its program first.
pub fn arguments(pid: u32) -> Vec<String> {
    crate::strings(&fs::read(format!("/proc/{pid}/cmdline")).unwrap_or_default())
}

/// The `NAME=value` entries that a process was started with. They hold secrets: keep none.
pub fn environment(pid: u32) -> Vec<String> {
    crate::strings(&fs::read(format!("/proc/{pid}/environ")).unwrap_or_default())
}

/// Whether its standard input is its terminal.
pub fn reads_terminal(process: &Process) -> bool {
    let input = || fs::metadata(format!("/proc/{}/fd/0", process.pid));
    process.terminal.is_some_and(|device| input().is_ok_and(|input| input.rdev() == device))
}

/// The pids of a process's children.
pub fn children(pid: u32) -> Vec<u32> {
    let threads = entries(format!("/proc/{pid}/task"));
    let lists: String = threads.flat_map(|it| fs::read_to_string(it.join("children"))).collect();
    lists.split_whitespace().flat_map(str::parse).collect()
}

/// The process with a terminal that listens on a TCP port, in the network that `neighbour` is in.
pub fn port_listener(port: u16, neighbour: u32) -> Option<Process> {
    const LISTENING: &str = "0A";
    let table = fs::read_to_string(format!("/proc/{neighbour}/net/tcp")).ok()?;
    let port = format!(":{port:04X}");
    let socket =
        table.lines().find_map(|row| match Vec::from_iter(row.split_whitespace())[..] {
            [_, address, _, LISTENING, _, _, _, _, _, inode, ..] if address.ends_with(&port) => {
                Some(PathBuf::from(format!("socket:[{inode}]")))
            }
            _ => None,
        })?;
    let holds_it = |process: &Process| {
        entries(format!("/proc/{}/fd", process.pid)).flat_map(fs::read_link).any(|it| it == socket)
    };
    let pids = entries("/proc".into()).filter_map(|it| it.file_name()?.to_str()?.parse().ok());
    pids.filter_map(process).filter(|process| process.terminal.is_some()).find(holds_it)
}

fn entries(folder: String) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

/// When `process` began, by the wall clock.
pub fn start_time(process: &Process) -> SystemTime {
    let seconds = process.started as f64 / rustix::param::clock_ticks_per_second() as f64;
    SystemTime::now() - crate::uptime() + Duration::from_secs_f64(seconds)
}

/// The namespace in which this process's pids have their meaning.
pub fn pid_namespace() -> Option<u64> {
    let link = fs::read_link("/proc/self/ns/pid").ok()?;
    link.to_str()?.strip_prefix("pid:[")?.strip_suffix(']')?.parse().ok()
}

/// Random, and new with every boot. Empty if the system does not say.
pub fn boot_uuid() -> String {
    fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default()
}

pub fn peer(socket: &impl AsFd) -> io::Result<Peer> {
    let credentials = getsockopt(socket, sockopt::PeerCredentials)?;
    let pid = u32::try_from(credentials.pid()).ok().filter(|&pid| pid != 0);
    Ok(Peer { uid: credentials.uid(), pid })
}

/// Hands the heap's free pages back: glibc would keep a burst's peak for good.
pub fn release_freed_memory() {
    #[cfg(target_env = "gnu")]
    #[allow(unsafe_code)]
    // SAFETY: malloc_trim has no preconditions, and no safe wrapper.
    unsafe {
        nix::libc::malloc_trim(0);
    }
}

pub(crate) fn nonblocking_socket() -> io::Result<UnixStream> {
    let flags = SockFlag::SOCK_NONBLOCK | SockFlag::SOCK_CLOEXEC;
    Ok(socket(AddressFamily::Unix, SockType::Stream, flags, None)?.into())
}

pub(crate) fn with_alias<T>(
    dir: &Path,
    use_alias: impl FnOnce(&Path) -> io::Result<T>,
) -> io::Result<T> {
    let dir = File::open(dir)?;
    use_alias(format!("/proc/self/fd/{}", dir.as_raw_fd()).as_ref())
}
