//! What a kubelet needs beyond its engine.

use super::{Exam, Level};
use crate::engine::hooks::PLAUSIBLE_DATE;
use crate::plan::Plan;
use crate::sys::clock;

const CHECK: &str = "kubelet";

/// Paths of which one will do, and what it means if none is there.
#[rustfmt::skip]
const PATHS: [(&str, Level, &str, &str); 3] = [
    ("/etc/resolv.conf", Level::Problem, "/etc/resolv.conf is missing, so no pod can start", "create it, even empty"),
    ("/opt/cni/bin /usr/lib/cni /usr/libexec/cni", Level::Warning, "there are no CNI plugins, so pods can use only the host's network", "install them"),
    ("/etc/cni/net.d", Level::Warning, "no CNI network is configured, so the node is not Ready", "put one in /etc/cni/net.d"),
];

pub fn check(exam: &mut Exam, plan: &Plan) {
    if !plan.jobs.iter().any(|job| job.command[0].rsplit('/').next() == Some(CHECK)) {
        return;
    }
    for (paths, level, message, fix) in PATHS {
        if !paths.split(' ').any(|path| exam.root.locate(path).exists()) {
            exam.add(CHECK, level, message, fix);
        }
    }
    if exam.root.locate("/bin/mount").ends_with("busybox") {
        exam.problem(
            CHECK,
            "mount is busybox's, which lacks options that the kubelet gives",
            "install util-linux's",
        );
    }
    if exam.mounts.iter().any(|mount| mount.kind == "cgroup") {
        exam.warning(
            CHECK,
            "cgroups are v1 or hybrid, which Kubernetes 1.35 refuses",
            "mount only cgroup2",
        );
    }
    if clock::date() < PLAUSIBLE_DATE {
        exam.problem(
            CHECK,
            "the date is before 2025, so no certificate is valid",
            "run a time service",
        );
    }
    exam.otherwise(CHECK, "it has what it needs");
}
