//! What a process inherited from its parent.

use std::collections::BTreeMap;
use std::{env, fs};

use nix::sys::resource::{RLIM_INFINITY, Resource, getrlimit};
use serde_json::json;

const LIMITS: [(&str, Resource); 4] = [
    ("nofile", Resource::RLIMIT_NOFILE),
    ("nproc", Resource::RLIMIT_NPROC),
    ("core", Resource::RLIMIT_CORE),
    ("fsize", Resource::RLIMIT_FSIZE),
];

/// One line of JSON. Call it before opening a file or touching a signal.
///
/// `status` has the lines of `/proc/self/status`; a limit is `[soft, hard]`, with null for unlimited.
pub fn inherited(args: &[String]) -> String {
    let read = |name| fs::read_to_string(format!("/proc/self/{name}")).unwrap_or_default();
    let status = read("status");
    let status: BTreeMap<_, _> = (status.lines().filter_map(|line| line.split_once(':')))
        .map(|(name, value)| (name, value.trim()))
        .collect();
    let limits = BTreeMap::from(LIMITS.map(|(name, resource)| {
        let (soft, hard) = getrlimit(resource).expect("read a limit");
        (name, [soft, hard].map(|n| (n != RLIM_INFINITY).then_some(n)))
    }));
    let environment: BTreeMap<_, _> = env::vars_os()
        .map(|pair| <[_; 2]>::from(pair).map(|text| text.to_string_lossy().into_owned()))
        .map(|[name, value]| (name, value))
        .collect();
    json!({
        "args": args.iter().skip_while(|word| *word != "--").skip(1).collect::<Vec<_>>(),
        "env": environment,
        "fds": descriptors(),
        "status": status,
        "limits": limits,
        "directory": env::current_dir().ok(),
        "pid": std::process::id(),
        "session": nix::unistd::getsid(None).map(i32::from).ok(),
        // SAFETY: the call takes two numbers and touches no memory.
        "nice": unsafe { libc::getpriority(libc::PRIO_PROCESS, 0) },
        "oom_score_adj": read("oom_score_adj").trim().parse::<i32>().ok(),
    })
    .to_string()
}

/// Each open descriptor, and what it leads to.
fn descriptors() -> BTreeMap<String, String> {
    let listing = fs::read_dir("/proc/self/fd").expect("list descriptors");
    let paths: Vec<_> = listing.flatten().map(|entry| entry.path()).collect();
    // The listing's own descriptor is closed by now, so its link cannot be read.
    (paths.iter())
        .filter_map(|path| {
            let target = fs::read_link(path).ok()?.display().to_string();
            Some((path.file_name()?.to_str()?.to_owned(), target))
        })
        .collect()
}
