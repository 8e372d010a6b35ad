//! Host memory for array elements.

use std::alloc::{self, Layout};
use std::ops::{Deref, DerefMut};
use std::ptr::NonNull;
use std::{fmt, fs};

use bytemuck::Pod;

/// A cache line, and the widest vector.
const ALIGNMENT: usize = 64;
const PAGE: usize = 4096;
/// Near the golden section of a page, so that any few turns lie far apart.
const STAGGER: usize = 25 * ALIGNMENT;

/// The host has no room for an allocation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("there is no room for {bytes} bytes")]
pub struct OutOfMemory {
    pub bytes: usize,
}

/// Initialised bytes, aligned for any element or vector. Element 0 may be read even when the length is 0.
pub struct Bytes {
    start: NonNull<u8>,
    /// The aligned bytes that come before the first.
    skipped: usize,
    len: usize,
    layout: Layout,
}

// SAFETY: `Bytes` owns its allocation, as a `Vec<u8>` does.
unsafe impl Send for Bytes {}
// SAFETY: as above.
unsafe impl Sync for Bytes {}

impl Bytes {
    pub fn zeroed(len: usize) -> Result<Self, OutOfMemory> {
        Self::staggered(len, 0)
    }

    /// Zeros whose place in a page goes by `turn`. Large blocks would all start alike, and a processor holds a load back
    /// behind any store to the same place in another page.
    pub fn staggered(len: usize, turn: usize) -> Result<Self, OutOfMemory> {
        let skipped = if len >= 16 * PAGE { turn.wrapping_mul(STAGGER) % PAGE } else { 0 };
        let failure = OutOfMemory { bytes: len };
        // Aligning by hand keeps `calloc`, which leaves the zeroing of large blocks to the operating system.
        let padded = len.checked_add(skipped + 2 * ALIGNMENT).ok_or(failure)?;
        let layout = Layout::from_size_align(padded, 1).map_err(|_| failure)?;
        // SAFETY: the layout is not empty.
        let start = NonNull::new(unsafe { alloc::alloc_zeroed(layout) }).ok_or(failure)?;
        let mut bytes = Bytes { start, skipped, len, layout };
        ask_for_huge_pages(&mut bytes);
        Ok(bytes)
    }

    pub fn from_slice<T: Pod>(items: &[T]) -> Result<Self, OutOfMemory> {
        let mut bytes = Self::zeroed(size_of_val(items))?;
        bytes.copy_from_slice(bytemuck::cast_slice(items));
        Ok(bytes)
    }

    pub fn items<T: Pod>(&self) -> &[T] {
        bytemuck::cast_slice(self)
    }

    pub fn items_mut<T: Pod>(&mut self) -> &mut [T] {
        bytemuck::cast_slice_mut(self)
    }

    /// The address of the first byte, for kernels. Whoever writes through it must be the only user of those bytes.
    pub fn address(&self) -> *mut u8 {
        let start = self.start.as_ptr();
        start.wrapping_add(start.addr().wrapping_neg() % ALIGNMENT + self.skipped)
    }

    /// The greatest length that [`Bytes::set_len`] accepts.
    pub fn capacity(&self) -> usize {
        self.layout.size() - self.skipped - 2 * ALIGNMENT
    }

    /// Bytes that come back into view hold what they held before.
    pub fn set_len(&mut self, len: usize) {
        assert!(len <= self.capacity());
        self.len = len;
    }
}

/// The memory and swap that this process could have, where the system says.
pub fn machine_bytes() -> usize {
    let number = |path: &str| fs::read_to_string(path).ok()?.trim().parse::<usize>().ok();
    let table = fs::read_to_string("/proc/meminfo").unwrap_or_default();
    let entry = |name: &str| {
        let kibibytes = table.lines().find_map(|line| line.strip_prefix(name))?.split_whitespace().next()?;
        kibibytes.parse::<usize>().ok()?.checked_mul(1024)
    };
    let memory = [entry("MemTotal:"), number("/sys/fs/cgroup/memory.max")].into_iter().flatten().min();
    memory.unwrap_or(usize::MAX).saturating_add(entry("SwapTotal:").unwrap_or(0)).min(address_space())
}

/// What `ulimit -v` allows.
#[cfg(unix)]
fn address_space() -> usize {
    let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: libc::RLIM_INFINITY };
    // SAFETY: the call writes only to `limit`.
    unsafe { libc::getrlimit(libc::RLIMIT_AS, &mut limit) };
    usize::try_from(limit.rlim_cur).unwrap_or(usize::MAX)
}

#[cfg(not(unix))]
fn address_space() -> usize {
    usize::MAX
}

/// They spare all but one in 512 of the page faults.
#[cfg(target_os = "linux")]
fn ask_for_huge_pages(bytes: &mut [u8]) {
    const HUGE_PAGE: usize = 1 << 21;
    if bytes.len() >= 2 * HUGE_PAGE {
        let skipped = bytes.as_ptr().align_offset(HUGE_PAGE);
        let aligned = &mut bytes[skipped..];
        // SAFETY: the range is ours, and this advice changes no content. If it is refused, memory is only slower.
        unsafe { libc::madvise(aligned.as_mut_ptr().cast(), aligned.len(), libc::MADV_HUGEPAGE) };
    }
}

#[cfg(not(target_os = "linux"))]
fn ask_for_huge_pages(_: &mut [u8]) {}

impl Deref for Bytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        // SAFETY: `len` initialised bytes follow the aligned address.
        unsafe { std::slice::from_raw_parts(self.address(), self.len) }
    }
}

impl DerefMut for Bytes {
    fn deref_mut(&mut self) -> &mut [u8] {
        // SAFETY: as for `deref`, and the borrow is exclusive.
        unsafe { std::slice::from_raw_parts_mut(self.address(), self.len) }
    }
}

impl Drop for Bytes {
    fn drop(&mut self) {
        // SAFETY: `staggered` allocated `start` with this layout.
        unsafe { alloc::dealloc(self.start.as_ptr(), self.layout) }
    }
}

impl fmt::Debug for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Bytes({})", self.len)
    }
}
