//! What a job may be called.

/// Names become file and cgroup names.
pub fn is_job_name(name: &str) -> bool {
    name.len() <= 64
        && name.starts_with(|letter: char| letter.is_ascii_alphanumeric())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.@:-\\".contains(&byte))
}
