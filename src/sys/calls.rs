//! System calls by name and by systemd's `@groups`, for this architecture.
//!
//! Names are those of 64-bit Linux. On 32 bits, each also stands for its twins: `mmap` for `mmap2`,
//! `setuid` for `setuid32`, and `futex` for `futex_time64`.

use syscalls::Sysno;

/// One more than the highest number.
const COUNT: usize = Sysno::last().id().unsigned_abs() as usize + 1;

const LENGTH: usize = pack(&mut [0; COUNT * 32]);

/// The name of each number and a space. Packed while compiling, since a table of pointers would
/// be twice the size.
static NAMES: [u8; LENGTH] = {
    let mut names = [0; LENGTH];
    pack(&mut names);
    names
};

const fn pack(names: &mut [u8]) -> usize {
    let (mut number, mut length) = (0, 0);
    while number < COUNT {
        if let Some(call) = Sysno::new(number) {
            let name = call.name().as_bytes();
            names.split_at_mut(length).1.split_at_mut(name.len()).0.copy_from_slice(name);
            length += name.len();
        }
        names[length] = b' ';
        (number, length) = (number + 1, length + 1);
    }
    length
}

/// A line for each group: its name, then its members. `*` ends the common start of several.
const GROUPS: &str = "\
@default arch_prctl brk cacheflush clock_getres clock_gettime clock_nanosleep execve exit exit_group \
    futex* get_robust_list get_thread_area getegid geteuid getgid getgroups getpgid getpgrp getpid \
    getppid getrandom getresgid getresuid getrlimit getsid gettid gettimeofday getuid membarrier mmap \
    mprotect mseal munmap nanosleep pause prlimit64 restart_syscall rseq rt_sigreturn \
    sched_getaffinity sched_yield set_robust_list set_thread_area set_tid_address set_tls time uretprobe
@aio io_*
@basic-io close close_range dup* lseek pread* pwrite* read readv write writev
@chown chown fchown fchownat lchown
@clock adjtimex clock_adjtime clock_settime settimeofday
@cpu-emulation modify_ldt vm86*
@debug lookup_dcookie perf_event_open pidfd_getfd ptrace
@file-system access chdir chmod close creat faccessat* fallocate fchdir fchmod* fcntl fgetxattr \
    flistxattr fremovexattr fsetxattr fstat fstatfs ftruncate futimesat getcwd getdents* getxattr* \
    inotify_* lgetxattr link linkat listxattr* llistxattr lremovexattr lsetxattr lstat mkdir* mknod* \
    newfstatat open openat* readlink* removexattr* rename* rmdir setxattr* stat statfs statx symlink* \
    truncate unlink* utime*
@io-event epoll_* eventfd* poll ppoll pselect6 select
@ipc ipc memfd_create mq_* msg* pipe* process_madvise process_vm_* sem* shm*
@keyring add_key keyctl request_key
@memlock mlock* munlock*
@module delete_module finit_module init_module
@mount chroot fsconfig fsmount fsopen fspick mount* move_mount open_tree* pivot_root umount*
@network-io accept* bind connect getpeername getsock* listen recv* sendmmsg sendmsg sendto \
    setsockopt shutdown socket*
@obsolete _sysctl afs_syscall bdflush create_module get_kernel_syms getpmsg putpmsg query_module \
    security stime sysfs tuxcall uselib ustat vserver
@pkey pkey_*
@privileged @chown @clock @module @raw-io @reboot @swap _sysctl acct bpf capset chroot fanotify_* \
    nfsservctl open_by_handle_at pivot_root quotactl* setdomainname setfsuid setgroups sethostname \
    setresuid setreuid setuid vhangup
@process capget clone* execveat fork getrusage kill pidfd_open pidfd_send_signal prctl \
    rt_sigqueueinfo rt_tgsigqueueinfo setns tgkill times tkill unshare vfork wait*
@raw-io ioperm iopl pciconfig_*
@reboot kexec_* reboot
@resources ioprio_set mbind migrate_pages move_pages nice sched_set* set_mempolicy* setpriority \
    setrlimit
@sandbox landlock_* seccomp
@setuid setgid setgroups setregid setresgid setresuid setreuid setuid
@signal rt_sigaction rt_sigpending rt_sigprocmask rt_sigsuspend rt_sigtimedwait sigaction \
    sigaltstack signal* sigpending sigprocmask sigsuspend
@swap swapoff swapon
@sync fdatasync fsync msync sync*
@system-service @aio @basic-io @chown @default @file-system @io-event @ipc @keyring @memlock \
    @network-io @process @resources @setuid @signal @sync @timer capset copy_file_range fadvise64 \
    flock get_mempolicy getcpu getpriority ioctl ioprio_get kcmp madvise mremap name_to_handle_at \
    personality readahead remap_file_pages sched_get* sched_rr_get_interval sendfile setfsgid \
    setfsuid setpgid setsid splice sysinfo tee umask uname userfaultfd vmsplice
@timer alarm getitimer setitimer timer* times
@known *";

/// The twins that no ending tells, each followed by the name that stands for it.
const TWINS: &str = "mmap2 mmap _llseek lseek _newselect select ugetrlimit getrlimit \
    fstatat64 newfstatat fstatat newfstatat arm_fadvise64_64 fadvise64 fadvise64_64 fadvise64 \
    arm_sync_file_range sync_file_range sync_file_range2 sync_file_range send sendto recv recvfrom \
    sigreturn rt_sigreturn";

/// Each number's name, and the name that stands for it. Both are empty if it is not in use.
pub struct Table(Vec<[&'static str; 2]>);

impl Table {
    pub fn new() -> Self {
        Self(names().map(|call| [call, usual_name(call)]).collect())
    }

    /// The calls of 32-bit ARM programs, which a 64-bit kernel runs too.
    #[cfg(target_arch = "aarch64")]
    pub fn of_arm() -> Self {
        let name = |number| syscalls::arm::Sysno::new(number).map_or("", |call| call.name());
        Self((0..COUNT).map(name).map(|call| [call, usual_name(call)]).collect())
    }

    /// The numbers that a name or a group stands for. One may come twice.
    pub fn numbers(&self, word: &str) -> Vec<u32> {
        let mut numbers = Vec::new();
        if word.starts_with('@') {
            let mut groups = GROUPS.split('\n').filter_map(|line| line.strip_prefix(word));
            if let Some(members) = groups.find_map(|rest| rest.strip_prefix(' ')) {
                members.split(' ').for_each(|member| numbers.extend(self.numbers(member)));
            }
            return numbers;
        }
        let start = word.strip_suffix('*');
        let is_meant = |name: &str| start.map_or(name == word, |start| name.starts_with(start));
        for (number, [name, usual]) in (0..).zip(&self.0) {
            if !name.is_empty() && (is_meant(name) || is_meant(usual)) {
                numbers.push(number);
            }
        }
        numbers
    }
}

fn names() -> impl Iterator<Item = &'static str> {
    str::from_utf8(&NAMES).unwrap_or_default().split(' ').take(COUNT)
}

/// The name that stands for `call`, which may be its own.
fn usual_name(call: &str) -> &str {
    let mut twins = TWINS.split(' ');
    while let Some((twin, usual)) = twins.next().zip(twins.next()) {
        if twin == call {
            return usual;
        }
    }
    let is_own = ["getdents64", "fadvise64", "pread64", "pwrite64", "prlimit64"].contains(&call);
    let stem = ["_time64", "64", "32"].iter().find_map(|ending| call.strip_suffix(ending));
    stem.filter(|_| !is_own).unwrap_or(call)
}

pub fn group_names() -> Vec<&'static str> {
    GROUPS.split('\n').filter_map(|line| line.split(' ').next()).collect()
}

/// Whether it names a call here, or in a group on another architecture.
pub fn is_known(name: &str) -> bool {
    let usual = usual_name(name);
    names().chain(GROUPS.split([' ', '\n'])).any(|word| word == name || word == usual)
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::BTreeSet;

    #[rstest::rstest]
    #[case("mmap2", "mmap")]
    #[case("setuid32", "setuid")]
    #[case("futex_time64", "futex")]
    #[case("clock_settime64", "clock_settime")]
    #[case("getdents64", "getdents64")]
    #[case("dup2", "dup2")]
    fn a_name_stands_for_its_twins(#[case] twin: &str, #[case] usual: &str) {
        assert_eq!(usual_name(twin), usual);
        assert!(is_known(twin));
    }

    fn members_for_systemd(group: &str) -> BTreeSet<String> {
        let mut analyze = std::process::Command::new("systemd-analyze");
        let output = analyze.args(["syscall-filter", group]).output().expect("systemd-analyze");
        let mut members = BTreeSet::new();
        for word in String::from_utf8(output.stdout).unwrap().lines().skip(1).map(str::trim) {
            match word.starts_with('@') {
                true => members.extend(members_for_systemd(word)),
                false => drop(members.insert(word.to_owned())),
            }
        }
        members
    }

    #[test]
    #[ignore = "needs systemd-analyze; tests/versus-systemd/run runs it"]
    fn each_group_agrees_with_systemd() {
        use syscalls::{aarch64, arm, x86_64};
        let tables: [Vec<&str>; 3] = [
            (0..COUNT).filter_map(arm::Sysno::new).map(|call| call.name()).collect(),
            (0..COUNT).filter_map(aarch64::Sysno::new).map(|call| call.name()).collect(),
            (0..COUNT).filter_map(x86_64::Sysno::new).map(|call| call.name()).collect(),
        ];
        // Calls that systemd 252 has in no group, or knows under another name.
        let newer = "futex_wake futex_wait futex_requeue mseal getxattrat setxattrat listxattrat \
            removexattrat open_tree_attr fstatat arm_sync_file_range";
        let mut differences = Vec::new();
        for group in group_names().into_iter().filter(|name| !["@known", "@sandbox"].contains(name))
        {
            let theirs = members_for_systemd(group);
            for names in &tables {
                let table = Table(names.iter().map(|call| [*call, usual_name(call)]).collect());
                let ours = table.numbers(group);
                for (number, name) in (0..).zip(names) {
                    let is_newer = newer.split(' ').any(|call| call == *name);
                    if ours.contains(&number) != theirs.contains(*name) && !is_newer {
                        differences.push(format!("{group} {name}"));
                    }
                }
            }
        }
        assert_eq!(differences, [""; 0]);
    }
}
