//! The hooks of the kubelet. The argument is `prepare`, `repair`, `logind` or `shutdown`.

use super::{Call, Message, log};
use crate::base::error::Result;
use crate::base::text::expand;
use crate::base::time::Span;
use crate::engine::verify::{self, Fault, json};
use crate::engine::{layout, logind};
use crate::policy::NOT_APPLICABLE;
use crate::sys::{clock, files, process};

/// The start of 2025. Before it, no certificate of a cluster is valid yet.
pub const PLAUSIBLE_DATE: u64 = 1_735_689_600;
/// Each flag is given if its file or folder exists. The first two join a cluster.
const FILE_FLAGS: [(&str, &str); 3] = [
    ("kubeconfig", "/etc/kubernetes/kubelet.conf"),
    ("bootstrap-kubeconfig", "/etc/kubernetes/bootstrap-kubelet.conf"),
    ("config-dir", "/etc/kubernetes/kubelet.conf.d"),
];
/// With no API server nobody can be authorised, so the kubelet serves nobody.
const STANDALONE: &str = r#"{"enableServer":false,"authentication":{"webhook":{"enabled":false}},"authorization":{"mode":"AlwaysAllow"}}"#;
/// Below the kubelet's root. Each is JSON.
const CHECKPOINTS: [&str; 2] = ["*_state", "device-plugins/kubelet_internal_checkpoint"];
/// A file for each address that the CNI plugin `host-local` has given out, with its owner's ID.
const LEASES: &str = "/var/lib/cni/networks";
/// The kubelet has been prepared for in this boot.
const PREPARED: &str = "prepared";

/// Returns the exit status.
pub fn run(call: &Call<'_>) -> Result<i32> {
    let socket = call.dir.file("logind");
    match call.argument(0) {
        "prepare" => prepare(call),
        "repair" => return set_checkpoints_aside(call),
        "logind" => {
            logind::serve(&socket, expand::lookup(call.env, "NOTIFY_SOCKET").unwrap_or_default())
        }
        _ => logind::announce_shutdown(&socket),
    }
    .map(|()| 0)
}

/// The value of a flag that the user has given.
fn flag(call: &Call<'_>, name: &str) -> Option<String> {
    let mut env = call.env.to_vec();
    env.retain(|(variable, _)| variable != "KUBELET_FILE_ARGS");
    let words = expand::command(&call.job.command, &env).join("=");
    Some(words.rsplit_once(&format!("=--{name}="))?.1.split('=').next()?.into())
}

fn prepare(call: &Call<'_>) -> Result<()> {
    if clock::date() < PLAUSIBLE_DATE {
        (call.tell)(Message::Blocked(
            "waiting for the date to be set, since no certificate is valid before 2025",
        ));
        while clock::date() < PLAUSIBLE_DATE {
            std::thread::sleep(Span::seconds(1).duration());
        }
        (call.tell)(Message::Blocked(""));
    }
    // Later in a boot, a pod may be between getting its address and getting its process.
    if call.notes().get(PREPARED).is_none() && call.notes().set(PREPARED, "") {
        release_addresses();
    }
    let mut variable = String::from("KUBELET_FILE_ARGS=");
    for (name, path) in FILE_FLAGS {
        // A bootstrap makes the kubeconfig.
        if files::exists(path) || (name == "kubeconfig" && files::exists(FILE_FLAGS[1].1)) {
            variable += &format!("--{name}={path} ");
        }
    }
    let has_cluster = variable.contains("--kubeconfig") || flag(call, "kubeconfig").is_some();
    files::replace(
        &call.dir.file("kubelet.adjust"),
        if has_cluster { "{}" } else { STANDALONE }.as_bytes(),
        0o644,
    )?;
    files::replace(&call.dir.file("kubelet.env"), variable.as_bytes(), 0o644)
}

/// A container's shim has its ID as an argument. So an address whose owner no process names is unused.
fn release_addresses() {
    let arguments = |pid| files::read_line(&format!("/proc/{pid}/cmdline"));
    let all: String = process::all_pids().into_iter().filter_map(arguments).collect();
    // The network is in a folder, and an address has a digit or a small letter up to f first.
    let is_lease = |name: &String| {
        name.rsplit('/')
            .next()
            .is_some_and(|it| it.starts_with(|first: char| first.is_ascii_hexdigit()))
    };
    for name in layout::expand(LEASES, "*/*").into_iter().filter(is_lease) {
        let path = format!("{LEASES}/{name}");
        let Some(lease) = files::read_line(&path).filter(|_| !all.is_empty()) else { continue };
        let id = lease.lines().next().unwrap_or_default().trim_matches('\0');
        // Other programs than the kubelet may name an owner otherwise.
        if id.is_empty() || (verify::is_id(id.as_bytes()) && !all.contains(id)) {
            files::remove(&path);
            log(&format!("{path} is released: its pod is gone"));
        }
    }
}

/// The kubelet makes each anew.
fn set_checkpoints_aside(call: &Call<'_>) -> Result<i32> {
    let (root, mut status) =
        (flag(call, "root-dir").unwrap_or("/var/lib/kubelet".into()), NOT_APPLICABLE);
    for name in CHECKPOINTS.iter().flat_map(|pattern| layout::expand(&root, pattern)) {
        let path = format!("{root}/{name}");
        if let Err(Fault::Damaged(why)) = verify::read(&path).and_then(|bytes| json::whole(&bytes))
        {
            let aside = files::set_aside(&path, "damaged")?;
            log(&format!("{path} is kept as {aside}: {why}"));
            status = 0;
        }
    }
    Ok(status)
}
