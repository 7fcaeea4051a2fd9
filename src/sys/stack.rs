//! Gives back the pages of the stack that a deep call has dirtied.

/// More than the loop's calls ever take. The kernel maps nothing else this near to the stack.
const DEPTH: usize = 64 << 10;
/// Left alone below this frame, for the call of `madvise` itself.
const HEADROOM: usize = 512;

/// For the main thread.
#[inline(never)]
pub fn shrink() {
    let mark = 0_u8;
    // SAFETY: `sysconf` only reads.
    let Ok(page) = usize::try_from(unsafe { libc::sysconf(libc::_SC_PAGESIZE) }) else { return };
    let end = ((&raw const mark).addr() - HEADROOM) & !(page - 1);
    // SAFETY: the range is below every live frame, and reads as zeros when it is next used.
    unsafe { libc::madvise((end - DEPTH) as *mut libc::c_void, DEPTH, libc::MADV_DONTNEED) };
}
