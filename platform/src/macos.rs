use std::fs::File;
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::fs::symlink;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, SystemTime};

use nix::fcntl::{FcntlArg, FdFlag, fcntl};
use nix::libc;
use nix::sys::event::{EvFlags, EventFilter, FilterFlag, KEvent, Kqueue};
use nix::sys::socket::{AddressFamily, SockFlag, SockType, getsockopt, socket, sockopt};
use nix::sys::statfs::statfs;
use nix::time::ClockId;

use crate::{Peer, Process};

/// FSEvents stays silent about an append until the writer closes the file.
pub const WATCHES_ARE_PROMPT: bool = false;

/// What to do when file watches fail.
pub const WATCH_ADVICE: &str = "See that you can read those folders, then run `echo-ctl restart`";

pub(crate) const UPTIME_CLOCK: ClockId = ClockId::CLOCK_MONOTONIC;

/// False for a file system that a network or a program serves, and that may stop answering.
pub fn is_on_local_disk(path: &Path) -> io::Result<bool> {
    Ok(matches!(statfs(path)?.filesystem_type_name(), "apfs" | "hfs"))
}

/// Becomes readable when a process exits.
pub fn exit_watch(pid: u32) -> io::Result<OwnedFd> {
    let queue = Kqueue::new()?;
    let filter = EventFilter::EVFILT_PROC;
    let note = FilterFlag::NOTE_EXIT;
    let exit = KEvent::new(pid as usize, filter, EvFlags::EV_ADD, note, 0, 0);
    queue.kevent(&[exit], &mut [], None)?;
    queue.as_fd().try_clone_to_owned()
}

/// Becomes readable when a file is made in `dir`, or removed from it.
pub fn folder_watch(dir: &Path) -> io::Result<impl AsFd + use<>> {
    /// Closing the folder would end the watch.
    struct Watch {
        queue: Kqueue,
        folder: File,
    }

    impl AsFd for Watch {
        fn as_fd(&self) -> BorrowedFd<'_> {
            self.queue.as_fd()
        }
    }

    let watch = Watch { queue: Kqueue::new()?, folder: File::open(dir)? };
    let filter = EventFilter::EVFILT_VNODE;
    let note = FilterFlag::NOTE_WRITE;
    let folder = watch.folder.as_raw_fd() as usize;
    watch.queue.kevent(
        &[KEvent::new(folder, filter, EvFlags::EV_ADD, note, 0, 0)],
        &mut [],
        None,
    )?;
    Ok(watch)
}

/// The process `pid`, unless it has exited. A zombie has.
#[allow(unsafe_code)]
pub fn process(pid: u32) -> Option<Process> {
    let mut info = MaybeUninit::<libc::proc_bsdinfo>::zeroed();
    let size = size_of::<libc::proc_bsdinfo>() as libc::c_int;
    let raw_pid = pid.try_into().ok()?;
    // SAFETY: the buffer has the size passed, and all zeros is a valid value of this plain
    // struct. The one safe wrapper, libproc, needs libclang to build.
    let (filled, info) = unsafe {
        let buffer = info.as_mut_ptr().cast();
        (libc::proc_pidinfo(raw_pid, libc::PROC_PIDTBSDINFO, 0, buffer, size), info.assume_init())
    };
    let name = info.pbi_comm.iter().take_while(|&&byte| byte != 0).map(|&byte| byte as u8 as char);
    (filled == size && info.pbi_status != libc::SZOMB).then(|| Process {
        pid,
        parent: info.pbi_ppid,
        started: info.pbi_start_tvsec * 1_000_000 + info.pbi_start_tvusec,
        name: name.collect(),
        terminal: (info.e_tdev != u32::MAX).then_some(info.e_tdev.into()),
        is_in_foreground: info.e_tpgid == info.pbi_pgid && info.pbi_status != libc::SSTOP,
    })
}

/// The words that a process was started with, its program first.
pub fn arguments(pid: u32) -> Vec<String> {
    start_of(pid).unwrap_or_default().0
}

/// The `NAME=value` entries that a process was started with. They hold secrets: keep none.
pub fn environment(pid: u32) -> Vec<String> {
    start_of(pid).unwrap_or_default().1
}

/// A process's arguments and its environment.
#[allow(unsafe_code)]
fn start_of(pid: u32) -> Option<(Vec<String>, Vec<String>)> {
    const ARG_MAX: usize = 1 << 20;
    let mut name = [libc::CTL_KERN, libc::KERN_PROCARGS2, pid.try_into().ok()?];
    let mut bytes = vec![0u8; ARG_MAX];
    let mut length = bytes.len();
    // SAFETY: the name has 3 parts, and `length` is the buffer's. nix has no sysctl.
    let status = unsafe {
        let buffer = bytes.as_mut_ptr().cast();
        libc::sysctl(name.as_mut_ptr(), 3, buffer, &mut length, std::ptr::null_mut(), 0)
    };
    // The number of arguments, the program's path, padding, the arguments, the environment.
    let (count, rest) = bytes.get(..length).filter(|_| status == 0)?.split_first_chunk()?;
    let mut strings = crate::strings(rest).into_iter().skip(1).skip_while(String::is_empty);
    let arguments = strings.by_ref().take(u32::from_ne_bytes(*count) as usize).collect();
    Some((arguments, strings.take_while(|entry| !entry.is_empty()).collect()))
}

/// Whether it has a terminal. What its standard input is cannot be told as cheaply.
pub fn reads_terminal(process: &Process) -> bool {
    process.terminal.is_some()
}

/// The pids of a process's children.
#[allow(unsafe_code)]
pub fn children(pid: u32) -> Vec<u32> {
    let mut pids = [0u32; 1024];
    let size = size_of_val(&pids) as libc::c_int;
    // SAFETY: the buffer has the size passed. The one safe wrapper needs libclang to build.
    unsafe { libc::proc_listchildpids(pid as libc::pid_t, pids.as_mut_ptr().cast(), size) };
    pids.into_iter().take_while(|&child| child != 0).collect()
}

/// The process with a terminal that listens on a TCP port. macOS has only one network.
pub fn port_listener(port: u16, _neighbour: u32) -> Option<Process> {
    let address = format!("-iTCP@127.0.0.1:{port}");
    let found = Command::new("/usr/sbin/lsof").args(["-tnP", &address, "-sTCP:LISTEN"]).output();
    let pids = String::from_utf8(found.ok()?.stdout).ok()?;
    pids.lines().flat_map(str::parse).filter_map(process).find(|it| it.terminal.is_some())
}

/// When `process` began, by the wall clock.
pub fn start_time(process: &Process) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_micros(process.started)
}

/// macOS has no pid namespaces.
pub fn pid_namespace() -> Option<u64> {
    None
}

/// Random, and new with every boot. Empty if the system does not say.
#[allow(unsafe_code)]
pub fn boot_uuid() -> String {
    let mut id = [0u8; 64];
    let mut length = id.len();
    // SAFETY: the name ends in NUL and `length` is the buffer's. nix has no sysctl.
    let status = unsafe {
        let name = c"kern.bootsessionuuid".as_ptr();
        libc::sysctlbyname(name, id.as_mut_ptr().cast(), &mut length, std::ptr::null_mut(), 0)
    };
    if status == 0 { String::from_utf8_lossy(&id[..36]).into_owned() } else { String::new() }
}

pub fn peer(socket: &impl AsFd) -> io::Result<Peer> {
    let (uid, _) = nix::unistd::getpeereid(socket)?;
    let pid = getsockopt(socket, sockopt::LocalPeerPid).ok();
    Ok(Peer { uid: uid.as_raw(), pid: pid.and_then(|pid| pid.try_into().ok()) })
}

/// The system allocator does this by itself.
pub fn release_freed_memory() {}

pub(crate) fn nonblocking_socket() -> io::Result<UnixStream> {
    let socket = socket(AddressFamily::Unix, SockType::Stream, SockFlag::empty(), None)?;
    fcntl(&socket, FcntlArg::F_SETFD(FdFlag::FD_CLOEXEC))?;
    let stream = UnixStream::from(socket);
    stream.set_nonblocking(true)?;
    Ok(stream)
}

pub(crate) fn with_alias<T>(
    dir: &Path,
    use_alias: impl FnOnce(&Path) -> io::Result<T>,
) -> io::Result<T> {
    let scratch = tempfile::tempdir_in("/tmp")?;
    let alias = scratch.path().join("echo");
    symlink(dir, &alias)?;
    use_alias(&alias)
}
