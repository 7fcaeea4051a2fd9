//! What to do about each directive that has no translation.

use crate::tools::unit::values::among;

pub const CONFINES: &str = "confines the service, and stoker does not, so it runs without this: \
                            wrap the command in setpriv, unshare or bwrap, or run it in a container";

pub const START_TIMEOUT: &str =
    "start timeout dropped: nothing is killed for being slow; `slow_after` reports it";

/// Keys, where `*` ends a prefix, and the advice on them. The first match holds.
const ADVICE: &[(&str, &str)] = &[
    ("X-*", "dropped: systemd ignores it too"),
    (
        "StartLimit*",
        "start limit dropped: stoker never gives up; `backoff` sets the pace of restarts",
    ),
    ("TimeoutStart* JobTimeout* JobRunningTimeoutSec", START_TIMEOUT),
    (
        "DynamicUser",
        "stoker makes no users and confines nothing, so the service may run as root: \
         add a user to the image, and set `user`",
    ),
    (
        "Protect* Private* Restrict* SystemCall* Capability* Ambient* SecureBits NoNewPrivileges \
         LockPersonality MemoryDenyWriteExecute ReadOnly* ReadWrite* Inaccessible* ExecPaths \
         NoExecPaths BindPaths BindReadOnlyPaths TemporaryFileSystem Root* Mount* Extension* \
         ProcSubset Device* IPAddress* IPIngress* IPEgress* SocketBind* NetworkNamespacePath \
         IPCNamespacePath JoinsNamespaceOf SELinux* AppArmor* Smack* KeyringMode RemoveIPC BPFProgram",
        CONFINES,
    ),
    (
        "CPUAccounting MemoryAccounting TasksAccounting IOAccounting BlockIOAccounting IPAccounting \
         Slice",
        "dropped: each job has a cgroup of its own, below `supervisor.cgroup`",
    ),
    (
        "CPUScheduling* IOScheduling* CPUAffinity NUMA* Personality TimerSlackNSec",
        "dropped: wrap the command in chrt, ionice or taskset",
    ),
    (
        "Memory* DefaultMemory* CPU* TasksMax IO* BlockIO* Allowed* Startup* ManagedOOM* OOMPolicy",
        "dropped, so the service runs without this cap: stoker keeps its cgroups uncapped; \
         use `limits`, or a container",
    ),
    (
        "Standard* Syslog* LogLevelMax LogRateLimit* LogExtraFields LogNamespace TTY* Utmp*",
        "dropped: input is /dev/null and output goes to `stoker logs`; redirect in `sh -c` if need be",
    ),
    (
        "FailureAction* SuccessAction* OnFailure* OnSuccess* RebootArgument",
        "dropped: no failure is final; `recover` runs a step after repeated failures",
    ),
    (
        "SuccessExitStatus RestartPreventExitStatus RestartForceExitStatus",
        "dropped: a service restarts on any exit, and a step is done only when it exits 0",
    ),
    (
        "PartOf Conflicts Propagate* ReloadPropagatedFrom StopPropagatedFrom StopWhenUnneeded",
        "dropped: one job never stops or reloads another; name both in your scripts",
    ),
    (
        "Condition* Assert*",
        "not tested, so the job always starts: test it in a `pre_start` hook, or set `autostart = false`",
    ),
    (
        "LoadCredential* SetCredential* ImportCredential PassEnvironment UnsetEnvironment PAMName \
         ExecSearchPath",
        "dropped: a job gets only its `env` and `env_files`; give it what it needs there",
    ),
    ("RuntimeMaxSec RuntimeRandomizedExtraSec", "dropped: wrap the command in `timeout`"),
    (
        "SendSIG* FinalKillSignal RestartKillSignal WatchdogSignal TimeoutAbortSec \
         TimeoutStopFailureMode",
        "dropped: a service gets its `stop` signal, and SIGKILL after `stop_timeout`",
    ),
    ("Restart", "dropped: a step that fails is always tried again"),
    ("RemainAfterExit", "dropped: a service restarts on any exit; what exits on purpose is a step"),
    (
        "ExecStop* ExecReload",
        "dropped: a step has nothing to stop or reload; undo its work in a service's `post_stop`",
    ),
    (
        "BusName",
        "dropped: stoker does not watch D-Bus; a `health` command can, with `ready = \"health\"`",
    ),
    ("FileDescriptorStore*", "dropped: stoker stores no descriptors; `listen` holds sockets"),
    (
        "Listen*",
        "dropped: stoker holds Unix stream sockets only; have the service open this itself",
    ),
];

const OTHERWISE: &str =
    "dropped: stoker has nothing like it; check its spelling, and that the job works without it";

pub fn on(section: &str, key: &str, value: &str) -> &'static str {
    if section.starts_with("X-") {
        return ADVICE[0].1;
    }
    if !among(section, "Unit Service Socket Install") {
        return "skipped, as by systemd: check the spelling of its [Section]";
    }
    if key == "MountFlags" {
        return match value {
            "shared" => "dropped: every job shares the host's mounts",
            _ => {
                "MountFlags=slave and private give each start a mount namespace, which breaks \
                 live-restore: dropped, so the job's mounts show on the host; if that matters, \
                 wrap the command in `unshare -m`"
            }
        };
    }
    let fits =
        |pattern: &str| pattern.strip_suffix('*').map_or(pattern == key, |p| key.starts_with(p));
    ADVICE.iter().find(|(keys, _)| keys.split(' ').any(fits)).map_or(OTHERWISE, |row| row.1)
}
