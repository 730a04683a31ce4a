//! Opens and reads local files as far as that needs no wait for the disk. Only Linux can tell, so
//! elsewhere nothing is at hand.

use std::fs::File;
use std::path::Path;

#[cfg(target_os = "linux")]
pub(super) fn open(path: &Path) -> Option<File> {
    use rustix::fs::{CWD, Mode, OFlags, ResolveFlags, openat2};

    let flags = OFlags::RDONLY | OFlags::CLOEXEC | OFlags::NONBLOCK;
    let file = openat2(CWD, path, flags, Mode::empty(), ResolveFlags::CACHED);
    file.ok().map(File::from)
}

/// Fills the start of `bytes` with what is at hand from `offset` on, and returns how much that is.
#[cfg(target_os = "linux")]
pub(super) fn read(file: &File, bytes: &mut [u8], offset: u64) -> usize {
    use rustix::io::{ReadWriteFlags, preadv2};

    let buffers = &mut [std::io::IoSliceMut::new(bytes)];
    preadv2(file, buffers, offset, ReadWriteFlags::NOWAIT).unwrap_or(0)
}

#[cfg(not(target_os = "linux"))]
pub(super) fn open(_: &Path) -> Option<File> {
    None
}

#[cfg(not(target_os = "linux"))]
pub(super) fn read(_: &File, _: &mut [u8], _: u64) -> usize {
    0
}
