//! `stoker doctor`, on a made-up board: a tree with its own /proc, /sys and /etc.

use crate::support::{Output, Sandbox, assert_has};
use rstest::rstest;
use serde_json::Value;

const MOUNTS: &str = "/proc/self/mountinfo";
const CONTROLLERS: &str = "/sys/fs/cgroup/cgroup.controllers";
const JSON: &str = "/etc/docker/daemon.json";
const OPTS: &str = "/etc/default/docker";
const CONFIG: &str = "/etc/stoker/10-more.toml";

const HEALTHY: &[(&str, &str)] = &[
    ("/etc/stoker/00.toml", "preset = \"docker\"\n"),
    ("/proc/filesystems", "\text4\nnodev\toverlay\n"),
    ("/proc/self/cgroup", "0::/init/shell\n"),
    ("/proc/self/status", "CapEff:\t000001ffffffffff\n"),
    (
        "/proc/self/limits",
        "Max processes  2908  2908  processes\nMax open files  1024  4096  files\n",
    ),
    ("/proc/sys/fs/nr_open", "1048576\n"),
    ("/proc/sys/kernel/osrelease", "6.1.0\n"),
    (CONTROLLERS, "cpuset cpu io memory pids\n"),
    ("/usr/sbin/iptables", ""),
    ("/sys/fs/cgroup/init/pids.max", "max\n"),
    ("/sys/fs/cgroup/init/cpu.max", "max 100000\n"),
];
const USUAL_MOUNTS: &str = "/ ext4 rw; /run tmpfs rw; /sys/fs/cgroup cgroup2 rw";

struct Board(Sandbox);

impl Board {
    fn new() -> Self {
        let board = Self(Sandbox::new(""));
        for (path, text) in HEALTHY.iter().chain(&[(MOUNTS, USUAL_MOUNTS)]) {
            board.write(path, text);
        }
        board.write("/var/lib/docker/.keep", "");
        std::os::unix::fs::symlink("/run", board.0.path("board/var/run")).expect("make a link");
        board
    }

    /// Mounts are written `POINT KIND OPTIONS; ...`.
    fn write(&self, path: &str, text: &str) {
        let line = |mount: &str| match mount.split(' ').collect::<Vec<_>>()[..] {
            [point, kind, options] => format!("1 1 0:1 / {point} rw - {kind} none {options}\n"),
            _ => String::new(),
        };
        let text =
            if path == MOUNTS { text.split("; ").map(line).collect() } else { text.to_owned() };
        self.0.write(&format!("board{path}"), &text);
    }

    fn doctor(&self, more: &str) -> Output {
        self.0.stoker(&format!(
            "doctor --root ~/board --config ~/board/etc/stoker --runtime-dir /run/stoker {more}"
        ))
    }

    /// What is not ok. Free space is a fact of the machine that runs the test, and is left out.
    fn troubles(&self) -> Vec<Value> {
        let output = self.doctor("--json");
        let mut findings = output.json()["findings"].as_array().expect("findings").clone();
        let has_problem = findings.iter().any(|finding| finding["level"] == "problem");
        assert_eq!(output.json()["ok"], !has_problem);
        output.exits(has_problem.into());
        findings.retain(|finding| {
            finding["level"] != "ok" && !finding["message"].to_string().contains(" is low on ")
        });
        findings
    }

    #[track_caller]
    fn has_only(&self, level: &str, message: &str, fix: &str) {
        let troubles = self.troubles();
        assert!(troubles.len() == 1 && troubles[0]["level"] == level, "{troubles:#?}");
        assert_has(troubles[0]["message"].as_str().expect("text"), message);
        assert_has(troubles[0]["fix"].as_str().expect("text"), fix);
    }
}

#[test]
fn a_healthy_board_has_no_trouble() {
    assert_eq!(Board::new().troubles(), Vec::<Value>::new());
}

#[rstest]
#[case(MOUNTS, "", "/proc is not mounted", "mount -t proc")]
#[case(MOUNTS, "/ ext4 rw; /run tmpfs rw", "no cgroups are mounted", "cgroup2")]
#[case(MOUNTS, "/ ext4 rw; /run tmpfs rw; /sys/fs/cgroup cgroup2 ro", "read-only", "remount")]
#[case(MOUNTS, &format!("{USUAL_MOUNTS}; /run/stoker ext4 rw"), "/run/stoker is on ext4, not tmpfs", "tmpfs")]
#[case(MOUNTS, &format!("{USUAL_MOUNTS}; /var/lib/docker vfat rw"), "cannot hold overlay", "ext4")]
#[case(MOUNTS, &format!("{USUAL_MOUNTS}; /var/lib/docker ext4 ro"), "read-only", "writable")]
#[case(CONTROLLERS, "cpuset cpu io pids", "memory controller is missing", "cgroup_enable=memory")]
#[case("/sys/fs/cgroup/init/pids.max", "512", "/sys/fs/cgroup/init/pids.max is 512", "echo max")]
#[case("/sys/fs/cgroup/docker/cpu.max", "5000 100000", "docker/cpu.max is 5000", "echo max")]
#[case("/proc/filesystems", "\text4", "no overlay", "CONFIG_OVERLAY_FS")]
#[case(JSON, r#"{"live-restore": false}"#, "live-restore is off", JSON)]
#[case(JSON, r#"{"hosts": ["unix:///a"]}"#, "\"hosts\" is given both as the flag -H", JSON)]
#[case(JSON, "{\n\"log-driver\": \"journald\"}", "daemon.json:2", "json-file")]
#[case(
    JSON,
    r#"{"exec-opts": ["native.cgroupdriver=systemd"]}"#,
    "systemd cgroup driver",
    "cgroupfs"
)]
#[case(JSON, "{\n\"debug\": true,\n}", "daemon.json:3: invalid JSON", "mend")]
#[case(OPTS, "DOCKER_OPTS=--live-restore", "\"live-restore\" is given both", "remove the flag")]
#[case(OPTS, "DOCKER_OPTS='--log-driver journald'", "journald log driver", "json-file")]
#[case(
    "/etc/containerd/config.toml",
    "# SystemdCgroup = true\n SystemdCgroup = true",
    "config.toml:2",
    "cgroupfs"
)]
#[case("/run/systemd/system/.keep", "", "/run/systemd/system exists", "remove")]
#[case(CONFIG, "service.docker.kill = \"all\"", "shims", "kill = \"main\"")]
#[case(CONFIG, "service.docker.listen = []", "fd://", "listen")]
#[case(
    CONFIG,
    "supervisor.wait_for = [{ mount = \"/data\" }]",
    "every job waits for /data, which is not mounted",
    "partition"
)]
#[case("/etc/fstab", "/dev/b /var/lib/docker ext4 defaults", "but is not mounted", "partition")]
#[case("/proc/net/dev", "", "the kernel has no netfilter", "CONFIG_NETFILTER")]
#[case(CONFIG, "service.other.comand = []", "10-more.toml:1", "stoker check")]
fn a_problem_is_named_with_its_fix(
    #[case] path: &str,
    #[case] text: &str,
    #[case] message: &str,
    #[case] fix: &str,
) {
    let board = Board::new();
    board.write(path, text);
    board.has_only("problem", message, fix);
}

#[rstest]
#[case(CONTROLLERS, "cpuset cpu io memory", "pids controller is missing", "kernel")]
#[case("/proc/sys/fs/nr_open", "4096", "nr_open is only 4096", "65536")]
#[case(OPTS, "DOCKER_OPTS=-D", "engine.debug would fail", "stoker set")]
#[case(CONFIG, "service.docker.limits.nofile = 1024", "limits.nofile is low", "remove")]
#[case(CONFIG, "service.docker.limits.core = \"max\"", "core dumps", "remove")]
fn a_warning_is_named_with_its_fix(
    #[case] path: &str,
    #[case] text: &str,
    #[case] message: &str,
    #[case] fix: &str,
) {
    let board = Board::new();
    board.write(path, text);
    board.has_only("warning", message, fix);
}

#[test]
fn low_hard_limits_matter_without_the_privilege_to_raise_them() {
    let board = Board::new();
    board.write("/proc/self/status", "CapEff:\t00000000a80425fb\n");
    board.write(
        "/proc/self/limits",
        "Max processes  unlimited  unlimited  processes\nMax open files  1024  4096  files\n",
    );
    board.has_only("warning", "hard nofile limit is 4096", "CAP_SYS_RESOURCE");
}

#[test]
fn overlay_may_be_a_module_or_not_needed() {
    let board = Board::new();
    board.write("/proc/filesystems", "\text4\n");
    board.write("/lib/modules/6.1.0/kernel/fs/overlayfs/overlay.ko.xz", "");
    board.has_only("warning", "not loaded", "modprobe overlay");
    board.write(JSON, r#"{"storage-driver": "btrfs"}"#);
    assert_eq!(board.troubles(), Vec::<Value>::new());
}

#[test]
fn the_bridge_network_needs_a_firewall_and_its_modules() {
    let board = Board::new();
    board.write("/lib/modules/6.1.0/modules.builtin", "kernel/net/bridge.ko\nkernel/veth.ko\n");
    let modules = "a/nf_nat.ko.xz:\na/nft_compat.ko:\na/xt_conntrack.ko:\na/xt_MASQUERADE.ko:\n";
    board.write("/lib/modules/6.1.0/modules.dep", modules);
    board.has_only("problem", "no xt_addrtype", "CONFIG_NETFILTER_XT_MATCH_ADDRTYPE");
    board.0.remove("board/usr/sbin/iptables");
    board.has_only("warning", "iptables is not installed", "install it");
    board.write(JSON, r#"{"iptables": false}"#);
    assert_eq!(board.troubles(), Vec::<Value>::new());
}

#[test]
fn a_state_folder_on_an_absent_partition_is_a_problem() {
    let board = Board::new();
    board.write(CONFIG, "supervisor.state_dir = \"/data/stoker\"");
    board.write("/etc/fstab", "/dev/b /data ext4 nofail 0 0\n/dev/c /other ext4 defaults\n");
    board.has_only("problem", "/data/stoker belongs on /data", "mounted at boot");
    board.write(MOUNTS, &format!("{USUAL_MOUNTS}; /data ext4 rw"));
    assert_eq!(board.troubles(), Vec::<Value>::new());
}

#[test]
fn on_v1_each_controller_needs_its_mount() {
    let board = Board::new();
    let mounts = "/ ext4 rw; /run tmpfs rw; /sys/fs/cgroup tmpfs rw; \
                  /sys/fs/cgroup/all cgroup rw,cpu,cpuacct,cpuset,blkio,freezer,pids,memory";
    board.write(MOUNTS, mounts);
    board.write("/proc/cgroups", "devices\t0\t1\t1\n");
    board.write("/proc/self/cgroup", "2:pids,memory:/init\n");
    board.write("/sys/fs/cgroup/all/memory.limit_in_bytes", "8796093018112\n");
    board.has_only("problem", "devices controller is missing", "mount -t cgroup -o devices");
    board.write(MOUNTS, &format!("{mounts},devices"));
    board.write("/sys/fs/cgroup/all/init/memory.limit_in_bytes", "1048576\n");
    board.has_only("problem", "init/memory.limit_in_bytes is 1048576", "echo -1");
}

#[test]
fn a_full_disk_is_a_problem() {
    let board = Board::new();
    // No block of the real /proc is free.
    let root = ["--root", "/", "--config", "~/board/etc/stoker"];
    board.write(CONFIG, "supervisor.state_dir = \"/proc/stoker\"");
    board
        .0
        .stoker_with(&[&["doctor"], &root[..]].concat())
        .exits(1)
        .says("/proc/stoker is low on disk space: 0 MiB");
}

#[test]
fn people_read_the_problem_and_then_the_fix() {
    let board = Board::new();
    board.write(CONTROLLERS, "cpuset cpu io pids");
    let output = board.doctor("").exits(1);
    let mut lines = output.stdout.lines().skip_while(|line| !line.starts_with("problem"));
    assert_has(lines.next().expect("a problem"), "memory controller");
    assert_has(lines.next().expect("a fix"), "cmdline.txt");
}

#[test]
fn the_supervisors_configuration_is_examined_though_its_gate_is_shut() {
    let s = Sandbox::start("garbage");
    let mut argv = vec!["env".into(), "-u".into(), "STOKER_CONFIG".into()];
    argv.extend(s.stoker_argv(&["doctor"]));
    s.execute(&argv).exits(1).says("50-test.toml");
}
