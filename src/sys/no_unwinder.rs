//! Keeps the unwinder, and the `printf` that it brings, out of the ARM binaries.
//!
//! The C library's tables and a routine of Rust's name these, but a binary that aborts at a panic,
//! and has no backtraces, never calls them.

std::arch::global_asm!(
    ".irp name, __aeabi_unwind_cpp_pr0, __aeabi_unwind_cpp_pr1, __gnu_unwind_frame, _Unwind_Resume, \
     _Unwind_GetDataRelBase, _Unwind_GetLanguageSpecificData, _Unwind_GetRegionStart, \
     _Unwind_GetTextRelBase, _Unwind_VRS_Get, _Unwind_VRS_Set, _Unwind_Backtrace",
    ".weak \\name",
    ".set \\name, 0",
    ".endr",
);
