//! Patterns of names, as the shell has them.

use std::ffi::CString;

pub fn is_pattern(word: &str) -> bool {
    word.contains(['*', '?', '['])
}

/// A backslash stands for itself, since the names of units have them.
pub fn matches(pattern: &str, name: &str) -> bool {
    let (Ok(pattern), Ok(name)) = (CString::new(pattern), CString::new(name)) else { return false };
    // SAFETY: both strings end in a zero, and outlive the call.
    unsafe { libc::fnmatch(pattern.as_ptr(), name.as_ptr(), libc::FNM_NOESCAPE) == 0 }
}
