//! What to say about each directive that has no translation.

use crate::tools::unit::values::{among, fits};

pub const CONFINES: &str = "confines the service in a way that stoker does not, so it runs without this: \
                            wrap the command in unshare or bwrap, or run it in a container";
pub const ENGINE: &str = "dropped: an engine is not confined, since a mount namespace for each start \
                          breaks live-restore, and its containers would be confined too";
pub const START_TIMEOUT: &str =
    "start timeout dropped: nothing is killed for being slow; `slow_after` reports it";

pub enum Advice {
    /// stoker does so anyway, or it makes no difference.
    Needless,
    /// The job still does all that it did.
    Differs(&'static str),
    Lost(&'static str),
}
use Advice::{Differs, Lost, Needless};

const NO: &str = "no false off 0";
const CONFINING: &str = "Protect* Private* Restrict* SystemCall* Capability* Ambient* SecureBits \
    NoNewPrivileges LockPersonality MemoryDenyWriteExecute ReadOnly* ReadWrite* Inaccessible* ExecPaths \
    NoExecPaths BindPaths BindReadOnlyPaths TemporaryFileSystem Root* Mount* Extension* ProcSubset \
    Device* IPAddress* IPIngress* IPEgress* SocketBind* NetworkNamespacePath IPCNamespacePath \
    JoinsNamespaceOf SELinux* AppArmor* Smack* RemoveIPC BPFProgram";

/// Keys, where `*` ends a prefix; the values that the row is for, if not all; and the advice.
/// The first match holds.
const ADVICE: &[(&str, &str, Advice)] = &[
    (CONFINING, NO, Needless),
    ("SecureBits", "noroot-locked no-setuid-fixup-locked keep-caps-locked", Needless),
    ("MountFlags", "shared", Needless),
    (
        "X-* *Accounting Delegate* IgnoreOnIsolate AllowIsolate RefuseManual* CollectMode GuessMainPID \
         AccuracySec FixedRandomDelay RemainAfterElapse RemainAfterExit RuntimeDirectoryPreserve \
         DefaultDependencies Also SourcePath PermissionsStartOnly KeyringMode RestartSteps RestartMode",
        "",
        Needless,
    ),
    ("StandardInput", "null", Needless),
    ("StandardOutput StandardError", "journal inherit syslog", Needless),
    (
        "SendSIGHUP WakeSystem RemoveOnStop StopWhenUnneeded NonBlocking KeepAlive \
         PassCredentials PassSecurity PassPacketInfo NoDelay FreeBind ReusePort Broadcast Transparent",
        NO,
        Needless,
    ),
    ("OOMPolicy", "continue", Needless),
    ("FailureAction SuccessAction StartLimitAction", "none", Needless),
    ("StartLimitAction FailureAction* RebootArgument", "", Lost("dropped: use `reboot_after`")),
    (
        "StartLimit* TriggerLimit*",
        "",
        Differs("start limit dropped: stoker never gives up; `backoff` sets the pace of restarts"),
    ),
    ("TimeoutStart* JobTimeoutSec JobRunningTimeoutSec", "", Differs(START_TIMEOUT)),
    ("SuccessExitStatus", "", Differs("dropped: `restart` alone says what follows an exit")),
    (CONFINING, "", Lost(CONFINES)),
    ("Slice", "", Differs("dropped: each job has a cgroup of its own, below `supervisor.cgroup`")),
    (
        "Memory* DefaultMemory* CPU* IO* BlockIO* Allowed* Startup* ManagedOOM* OOMPolicy NUMA*",
        "",
        Lost(
            "dropped, so the service runs without this cap or share: see `resources` for those that there are",
        ),
    ),
    (
        "StandardOutput StandardError",
        "null kmsg journal+console syslog+console kmsg+console",
        Differs(TO_LOGS),
    ),
    ("Syslog* LogLevelMax LogRateLimit* LogExtraFields LogNamespace", "", Differs(TO_LOGS)),
    (
        "Standard*",
        "",
        Lost("dropped: input is /dev/null and output goes to `stoker logs`; redirect in `sh -c`"),
    ),
    (
        "TTY* Utmp*",
        "",
        Differs("dropped: stoker does not clear a terminal, and leaves utmp to the program"),
    ),
    (
        "SuccessAction* OnFailure* OnSuccess*",
        "",
        Lost("dropped: write a step that runs `on` the job's events"),
    ),
    (
        "RestartPreventExitStatus RestartForceExitStatus",
        "",
        Lost("dropped: `restart` alone says what follows an exit of this job"),
    ),
    (
        "Condition* Assert*",
        "",
        Lost("not tested, so the job always starts: test it with a command in `only_if`"),
    ),
    (
        "PassEnvironment UnsetEnvironment",
        "",
        Differs("dropped: a job gets only its `env` and `env_files`"),
    ),
    (
        "LoadCredential* SetCredential* ImportCredential PAMName ExecSearchPath",
        "",
        Lost("dropped: a job gets only its `env` and `env_files`; give it what it needs there"),
    ),
    ("RuntimeMaxSec RuntimeRandomizedExtraSec", "", Lost("dropped: wrap the command in `timeout`")),
    ("SendSIGHUP WatchdogSignal TimeoutAbortSec TimeoutStopFailureMode", "", Differs(ONE_SIGNAL)),
    ("FinalKillSignal RestartKillSignal", "", Lost(ONE_SIGNAL)),
    (
        "FileDescriptorStore*",
        "",
        Lost("dropped: stoker stores no descriptors; `listen` holds sockets"),
    ),
    (
        "Backlog RemoveOnStop DirectoryMode",
        "",
        Differs("dropped: stoker sets up every socket alike"),
    ),
    (
        "NonBlocking KeepAlive* Pass* NoDelay DeferAcceptSec ReceiveBuffer SendBuffer PipeSize FreeBind \
         ReusePort Broadcast Transparent BindToDevice Mark Priority IPTOS IPTTL TCPCongestion Timestamping",
        "",
        Lost(
            "dropped: stoker sets no such option on a socket; the program must set it, or do without",
        ),
    ),
    ("ExecReload", "", Differs("dropped: this job ends by itself, so there is nothing to reload")),
    (
        "Listen*",
        "",
        Lost("dropped: stoker holds no such socket for this job; have it open this itself"),
    ),
];

const TO_LOGS: &str = "dropped: all output goes to `stoker logs`, under the job's name";
const ONE_SIGNAL: &str =
    "dropped: a service gets its `stop` signal, and SIGKILL after `stop_timeout`";

pub fn confines(key: &str) -> bool {
    fits(key, CONFINING)
}

pub fn on(section: &str, key: &str, value: &str) -> &'static Advice {
    if section.starts_with("X-") {
        return &Needless;
    }
    if !among(section, "Unit Service Socket Timer Path Install") {
        return &Differs("skipped, as by systemd: check the spelling of its [Section]");
    }
    let row = ADVICE
        .iter()
        .find(|(keys, values, _)| fits(key, keys) && (values.is_empty() || among(value, values)));
    row.map_or(
        &Lost("dropped: stoker has nothing like it; check its spelling, and that the job works without it"),
        |row| &row.2,
    )
}
