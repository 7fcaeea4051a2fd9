//! Overlay support, the folders that must be in RAM, and free space.

use super::daemon::Daemon;
use super::{Exam, Level};
use crate::base::text::has_word;
use crate::plan::Plan;
use crate::store::paths::state_dir;
use crate::sys::mounts::Mount;
use nix::sys::statvfs::statvfs;

const MIB: u64 = 1 << 20;
/// Free bytes below which there is a problem, and a warning.
const FOR_IMAGES: [u64; 2] = [64 * MIB, 256 * MIB];
const FOR_STATE: [u64; 2] = [MIB / 4, MIB];
const FEWEST_INODES: u64 = 256;
/// File systems that cannot be overlay's upper layer.
const NO_UPPER_LAYER: &str = "overlay aufs vfat exfat ntfs nfs nfs4 cifs 9p ecryptfs";

pub fn check(exam: &mut Exam, plan: &Plan, daemons: &[Daemon], runtime_dir: &str) {
    overlay(exam, daemons);
    let engine_dir = daemons.first().map(|_| "/run");
    let old_dir =
        daemons.iter().any(|daemon| daemon.invocation.engine.is_moby).then_some("/var/run");
    for folder in [Some(runtime_dir), engine_dir, old_dir].into_iter().flatten() {
        let kind = mount_of(exam, folder).map(|mount| mount.kind.clone()).unwrap_or_default();
        if !has_word("tmpfs ramfs rootfs", &kind) {
            let harm = ", not tmpfs: writes wear the flash, and stale files outlast a reboot";
            let fix =
                "mount a tmpfs on /run at boot, link /var/run to it, and keep --runtime-dir there";
            exam.problem("runtime", &format!("{folder} is on {kind}{harm}"), fix);
        }
    }
    exam.otherwise("runtime", &format!("{runtime_dir} is in RAM"));
    for daemon in daemons {
        space(exam, &daemon.invocation.data_folder(&daemon.json), FOR_IMAGES);
    }
    space(exam, &state_dir(&plan.supervisor), FOR_STATE);
    exam.otherwise("disk", "there is free space");
}

/// The mount that `path` is on, or would be on.
fn mount_of<'a>(exam: &'a Exam, path: &str) -> Option<&'a Mount> {
    let place = exam.root.locate(path);
    let above =
        exam.mounts.iter().filter(|mount| place.starts_with(exam.root.locate(&mount.point)));
    above.max_by_key(|mount| mount.point.len())
}

fn overlay(exam: &mut Exam, daemons: &[Daemon]) {
    let driver =
        daemons.iter().find_map(|daemon| daemon.invocation.setting("storage-driver", &daemon.json));
    if let Some(driver) = driver.filter(|driver| !driver.starts_with("overlay")) {
        return exam.otherwise("overlay", &format!("not needed by the {driver} storage driver"));
    }
    if !has_word(&exam.read("/proc/filesystems"), "overlay") {
        let release = exam.read("/proc/sys/kernel/osrelease");
        let modules = exam.root.list(&format!("/lib/modules/{release}/kernel/fs/overlayfs"));
        if modules.is_empty() {
            let fix =
                "build the kernel with CONFIG_OVERLAY_FS, or install the modules of this kernel";
            exam.problem("overlay", "the kernel has no overlay file system", fix);
        } else {
            let fix = "run `modprobe overlay` before the engine starts, as the presets do";
            exam.warning("overlay", "the overlay module is not loaded", fix);
        }
    }
    for daemon in daemons {
        let folder = daemon.invocation.data_folder(&daemon.json);
        if let Some(mount) =
            mount_of(exam, &folder).filter(|mount| has_word(NO_UPPER_LAYER, &mount.kind))
        {
            let message =
                format!("{folder} is on {}, which cannot hold overlay's layers", mount.kind);
            exam.problem("overlay", &message, "put it on ext4, xfs, f2fs or btrfs");
        }
    }
    exam.otherwise("overlay", "the kernel supports it");
}

fn space(exam: &mut Exam, folder: &str, least: [u64; 2]) {
    if mount_of(exam, folder).is_some_and(|mount| has_word(&mount.options, "ro")) {
        let fix = "mount a writable partition there, or move the folder";
        return exam.problem("disk", &format!("{folder} is on a read-only file system"), fix);
    }
    let place = exam.root.locate(folder);
    let Some(disk) = place.ancestors().find_map(|path| statvfs(path).ok()) else { return };
    // Their types differ between targets.
    #[allow(clippy::useless_conversion)]
    let [all_blocks, blocks, size, inodes, all_inodes] = [
        u64::from(disk.blocks()),
        u64::from(disk.blocks_available()),
        u64::from(disk.fragment_size()),
        u64::from(disk.files_available()),
        u64::from(disk.files()),
    ];
    let fix = "free some space (unused images are the usual cause), or move the folder to a larger partition";
    let free = blocks.saturating_mul(size);
    if let Some(level) = judge(free, all_blocks.saturating_mul(size), least) {
        let full = 100 - blocks.min(all_blocks).saturating_mul(100) / all_blocks.max(1);
        let message =
            format!("{folder} is low on disk space: {} MiB free, {full}% full", free / MIB);
        exam.add("disk", level, &message, fix);
    }
    // Some file systems count no inodes.
    if all_inodes > 0 && inodes < FEWEST_INODES {
        exam.problem("disk", &format!("{folder} is low on inodes: {inodes} free"), fix);
    }
}

/// A large disk gets its warning at 90%, while there is still time to act.
fn judge(free: u64, size: u64, [problem, warning]: [u64; 2]) -> Option<Level> {
    let level = if free < problem { Level::Problem } else { Level::Warning };
    (free < warning.max(size / 10)).then_some(level)
}

#[cfg(test)]
mod tests {
    use super::{FOR_IMAGES, MIB, judge};

    #[rstest::rstest]
    #[case(3_300, 32_000, None)]
    #[case(3_100, 32_000, Some("warning"))]
    #[case(255, 1_000, Some("warning"))]
    #[case(63, 100, Some("problem"))]
    fn a_disk_is_judged(#[case] free: u64, #[case] size: u64, #[case] level: Option<&str>) {
        assert_eq!(judge(free * MIB, size * MIB, FOR_IMAGES).map(super::Level::name), level);
    }
}
