//! Filters of system calls, in classic BPF.
//!
//! Each architecture numbers its calls in its own way. On 64-bit ARM the filters know those of
//! 32-bit programs too. A process that uses any other architecture's is killed.

use crate::base::error::{Explain, Result};
use crate::plan::confine::{Confine, SystemCalls};
use crate::sys::calls::Table;
use crate::sys::confine;
use libc::{ENOSYS, EPERM, SECCOMP_RET_ALLOW as ALLOW, SECCOMP_RET_KILL_PROCESS as KILL};
use libc::{SECCOMP_RET_ERRNO, sock_filter};

const LOAD: u16 = 0x20;
const AND: u16 = 0x54;
const JUMP: u16 = 0x05;
const IF_EQUAL: u16 = 0x15;
const IF_AT_LEAST: u16 = 0x35;
const RETURN: u16 = 0x06;

/// Offsets in `seccomp_data`. Arguments take 8 bytes each, the low half first.
const NUMBER: u32 = 0;
const ARCHITECTURE: u32 = 4;
const ARGUMENTS: u32 = 16;

/// The kernel's `AUDIT_ARCH_*`.
const ARM: u32 = 0x4000_0028;
const NATIVE: Option<u32> = match () {
    () if cfg!(target_endian = "big") => None,
    () if cfg!(target_arch = "arm") => Some(ARM),
    () if cfg!(target_arch = "aarch64") => Some(0xc000_00b7),
    () if cfg!(target_arch = "x86_64") => Some(0xc000_003e),
    () => None,
};
/// From here on, calls are those of x32, which shares its architecture's number with x86-64.
const FOREIGN: u32 = 0x4000_0000;
/// From here on are 32-bit ARM's own calls, such as `set_tls`, which every program needs.
const ARM_PRIVATE: u32 = 0x000f_0000;

const fn instruction(code: u16, k: u32, jt: u8, jf: u8) -> sock_filter {
    sock_filter { code, jt, jf, k }
}

const fn fail_with(errno: i32) -> u32 {
    SECCOMP_RET_ERRNO | errno.unsigned_abs()
}

/// A test of an argument's bits under a mask.
#[derive(Clone, Copy)]
struct Test {
    argument: u32,
    mask: u32,
    value: u32,
    equal: bool,
}

const fn is(argument: u32, mask: u32, value: u32) -> Test {
    Test { argument, mask, value, equal: true }
}

const fn is_not(argument: u32, mask: u32, value: u32) -> Test {
    Test { argument, mask, value, equal: false }
}

const fn has_any(argument: u32, bits: u32) -> Test {
    is_not(argument, bits, 0)
}

struct Filter<'a> {
    table: &'a Table,
    program: Vec<sock_filter>,
    /// Also if they name no call of this architecture, since they may name one of another.
    has_rules: bool,
}

/// The filters to install, in order.
pub fn build(confine: &Confine) -> Result<Vec<Vec<sock_filter>>> {
    let mut programs = bodies(confine, &Table::new(), cfg!(target_arch = "arm"));
    let mut others = foreign_bodies(confine).into_iter();
    for program in &mut programs {
        let native = NATIVE.ok_or("cannot filter system calls on this architecture")?;
        let mut whole = vec![instruction(LOAD, ARCHITECTURE, 0, 0)];
        if let Some(body) = others.next() {
            whole.extend([
                instruction(IF_EQUAL, ARM, 1, 0),
                instruction(JUMP, u32::try_from(body.len() + 1).unwrap_or(u32::MAX), 0, 0),
                instruction(LOAD, NUMBER, 0, 0),
            ]);
            whole.extend(body);
        }
        whole.extend([
            instruction(IF_EQUAL, native, 0, 2),
            instruction(LOAD, NUMBER, 0, 0),
            instruction(IF_AT_LEAST, FOREIGN, 0, 1),
            instruction(RETURN, KILL, 0, 0),
        ]);
        whole.append(program);
        *program = whole;
    }
    Ok(programs)
}

/// The filters for one architecture. Each begins with the call's number loaded, and returns.
fn bodies(confine: &Confine, table: &Table, is_arm: bool) -> Vec<Vec<sock_filter>> {
    let mut programs = Vec::new();
    let mut rules = Filter { table, program: Vec::new(), has_rules: confine.native_calls_only };
    rules.restrict(confine);
    if rules.has_rules {
        rules.program.push(instruction(RETURN, ALLOW, 0, 0));
        programs.push(rules.program);
    }
    // Last, because it may forbid another filter.
    let lists =
        confine.system_calls.iter().filter(|calls| calls.allow.is_some() || !calls.deny.is_empty());
    programs.extend(lists.map(|calls| by_number(table, calls, is_arm)));
    programs
}

#[cfg(target_arch = "aarch64")]
fn foreign_bodies(confine: &Confine) -> Vec<Vec<sock_filter>> {
    if confine.native_calls_only { Vec::new() } else { bodies(confine, &Table::of_arm(), true) }
}

#[cfg(not(target_arch = "aarch64"))]
fn foreign_bodies(_: &Confine) -> Vec<Vec<sock_filter>> {
    Vec::new()
}

pub fn install(program: &[sock_filter]) -> Result<()> {
    match confine::filter_calls(program) {
        // That is the kernel's price for a process without CAP_SYS_ADMIN.
        Err(nix::Error::EACCES) => {
            nix::sys::prctl::set_no_new_privs().and_then(|()| confine::filter_calls(program))
        }
        other => other,
    }
    .cannot("filter system calls,", "which takes a kernel with CONFIG_SECCOMP_FILTER")
}

/// One comparison for each run of numbers with the same verdict.
fn by_number(table: &Table, calls: &SystemCalls, is_arm: bool) -> Vec<sock_filter> {
    let refuse = calls.errno.map_or(KILL, |errno| SECCOMP_RET_ERRNO | errno);
    // A C library tries a call that is newer than we are, and then falls back on an old one.
    let unknown = if calls.allow.is_some() { fail_with(ENOSYS) } else { ALLOW };
    let mut verdicts = Vec::new();
    let mut judge = |word: &str, verdict| {
        for number in table.numbers(word).into_iter().map(|number| number as usize) {
            verdicts.resize(verdicts.len().max(number + 2), unknown);
            verdicts[number] = verdict;
        }
    };
    if let Some(allow) = &calls.allow {
        judge("@known", refuse);
        judge("@default", ALLOW);
        allow.iter().for_each(|word| judge(word, ALLOW));
    }
    calls.deny.iter().for_each(|word| judge(word, refuse));
    let mut program = Vec::new();
    let mut below = |end, verdict| {
        program.extend([instruction(IF_AT_LEAST, end, 1, 0), instruction(RETURN, verdict, 0, 0)]);
    };
    for (end, pair) in (1..).zip(verdicts.windows(2)).filter(|(_, pair)| pair[0] != pair[1]) {
        below(end, pair[0]);
    }
    below(ARM_PRIVATE, unknown);
    program.push(instruction(RETURN, if is_arm { ALLOW } else { unknown }, 0, 0));
    program
}

impl Filter<'_> {
    /// Has each of `calls` fail if all of the tests hold. There are 64 tests at most.
    fn refuse(&mut self, calls: &str, tests: &[Test], errno: i32) {
        self.has_rules = true;
        for number in calls.split(' ').flat_map(|call| self.table.numbers(call)) {
            let mut left = u8::try_from(tests.len() * 3 + 1).unwrap_or(u8::MAX);
            self.program.push(instruction(LOAD, NUMBER, 0, 0));
            self.program.push(instruction(IF_EQUAL, number, 0, left));
            for test in tests {
                left -= 3;
                let (if_equal, if_not) = if test.equal { (0, left) } else { (left, 0) };
                self.program.extend([
                    instruction(LOAD, ARGUMENTS + 8 * test.argument, 0, 0),
                    instruction(AND, test.mask, 0, 0),
                    instruction(IF_EQUAL, test.value, if_equal, if_not),
                ]);
            }
            self.program.push(instruction(RETURN, fail_with(errno), 0, 0));
        }
    }

    /// A call whose arguments lie behind a pointer gets ENOSYS, so that its older form is used.
    fn restrict(&mut self, confine: &Confine) {
        let families = |set: u64| (0..64).filter(move |family| set >> family & 1 == 1);
        if let Some(allowed) = confine.address_families {
            let tests: Vec<Test> = families(allowed).map(|family| is_not(0, !0, family)).collect();
            self.refuse("socket", &tests, libc::EAFNOSUPPORT);
        }
        for family in families(confine.deny_address_families) {
            self.refuse("socket", &[is(0, !0, family)], libc::EAFNOSUPPORT);
        }
        if let denied @ 1.. = confine.deny_namespaces {
            self.refuse("unshare", &[has_any(0, denied)], EPERM);
            // Its low byte is a signal.
            self.refuse("clone", &[has_any(0, denied & !0xff)], EPERM);
            self.refuse("setns", &[has_any(1, denied)], EPERM);
            self.refuse("setns", &[is(1, !0, 0)], EPERM);
            self.refuse("clone3", &[], ENOSYS);
        }
        if confine.lock_personality {
            let changes = [is_not(0, !0, confine::personality()), is_not(0, !0, !0)];
            self.refuse("personality", &changes, EPERM);
        }
        if confine.deny_write_execute {
            let both = (libc::PROT_WRITE | libc::PROT_EXEC).unsigned_abs();
            self.refuse("mmap", &[is(2, both, both)], EPERM);
            self.refuse(
                "mprotect pkey_mprotect",
                &[has_any(2, libc::PROT_EXEC.unsigned_abs())],
                EPERM,
            );
            const SHM_EXEC: u32 = 0o100_000;
            self.refuse("shmat", &[has_any(2, SHM_EXEC)], EPERM);
        }
        if confine.deny_realtime {
            let calm = [libc::SCHED_OTHER, libc::SCHED_BATCH, libc::SCHED_IDLE];
            let tests = calm.map(|policy| is_not(1, 0xff, policy.unsigned_abs()));
            self.refuse("sched_setscheduler", &tests, EPERM);
            self.refuse("sched_setattr", &[], ENOSYS);
        }
        if confine.deny_suid {
            let set_id = |argument| has_any(argument, libc::S_ISUID | libc::S_ISGID);
            let creates = (libc::O_CREAT | libc::O_TMPFILE & !libc::O_DIRECTORY).unsigned_abs();
            self.refuse("chmod fchmod creat mkdir mknod", &[set_id(1)], EPERM);
            self.refuse("fchmodat fchmodat2 mkdirat mknodat", &[set_id(2)], EPERM);
            self.refuse("open", &[has_any(1, creates), set_id(2)], EPERM);
            self.refuse("openat", &[has_any(2, creates), set_id(3)], EPERM);
            self.refuse("openat2", &[], ENOSYS);
        }
        for word in confine.system_calls.iter().flat_map(|calls| &calls.refuse) {
            self.refuse(word, &[], EPERM);
        }
        if confine.private_hostname {
            self.refuse("sethostname setdomainname", &[], EPERM);
        }
        if confine.private_devices {
            self.refuse("@raw-io", &[], EPERM);
        }
    }
}
