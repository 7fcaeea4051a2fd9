//! The devices and addresses that a job may use, as eBPF programs on its cgroup.

use super::devices::HARMLESS;
use crate::base::error::{Explain, Result};
use crate::plan::confine::{Confine, Device, Network};
use crate::sys::confine::{Hook, Instruction, filter_cgroup};
use crate::sys::files;
use std::net::IpAddr;
use std::os::unix::fs::MetadataExt;

const LOAD_WORD: u8 = 0x61;
const AND: u8 = 0x54;
const XOR: u8 = 0xa4;
const ADD: u8 = 0x07;
const SET: u8 = 0xb7;
const COPY: u8 = 0xbf;
const SKIP_IF_EQUAL: u8 = 0x15;
const SKIP_UNLESS_EQUAL: u8 = 0x55;
const CALL: u8 = 0x85;
const EXIT: u8 = 0x95;

/// Registers.
const CONTEXT: u8 = 1;
const STACK: u8 = 10;

const BLOCK: u32 = 1;
const CHARACTER: u32 = 2;

fn instruction(code: u8, target: u8, source: u8, offset: i16, value: u32) -> Instruction {
    Instruction { code, registers: source << 4 | target, offset, value }
}

fn verdict(allow: bool) -> [Instruction; 2] {
    [instruction(SET, 0, 0, 0, allow.into()), instruction(EXIT, 0, 0, 0, 0)]
}

/// `body`, to be run only if the word at `offset` from `base` has `value` under `mask`.
fn only_if(base: u8, offset: i16, mask: u32, value: u32, body: &[Instruction]) -> Vec<Instruction> {
    let test = [
        instruction(LOAD_WORD, 2, base, offset, 0),
        instruction(XOR, 2, 0, 0, value),
        instruction(AND, 2, 0, 0, mask),
        instruction(SKIP_UNLESS_EQUAL, 2, 0, body.len().try_into().unwrap_or(i16::MAX), 0),
    ];
    [&test, body].concat()
}

/// Gives the job's cgroup the filters that it is to have, and takes away those of an earlier
/// configuration.
pub fn apply(confine: Option<&Confine>, tty: Option<&str>, leaf: Option<&str>) -> Result<()> {
    let leaf = leaf.and_then(|leaf| files::open(leaf, libc::O_RDONLY).ok());
    for hook in [Hook::Device, Hook::Ingress, Hook::Egress] {
        let (key, program) = match hook {
            Hook::Device => ("devices", confine.and_then(|confine| for_devices(confine, tty))),
            _ => ("ip_deny", confine.and_then(|confine| for_packets(confine, hook))),
        };
        let need = "which takes cgroup v2 and a kernel with CONFIG_CGROUP_BPF";
        let action = format!("enforce confine.{key},");
        match (&leaf, program) {
            (Some(leaf), Some(program)) => {
                filter_cgroup(leaf, hook, &program).cannot(&action, need)?
            }
            (None, Some(_)) => {
                return Err(format!("cannot {action} {need}: the job has no cgroup").into());
            }
            // Mostly there is none to take away.
            (Some(leaf), None) => drop(filter_cgroup(leaf, hook, &[])),
            (None, None) => {}
        }
    }
    Ok(())
}

fn for_devices(confine: &Confine, tty: Option<&str>) -> Option<Vec<Instruction>> {
    let listed = confine.devices.as_ref()?;
    let mut program = Vec::new();
    // The context holds the access and the kind, the major number, and the minor one.
    let mut allow = |kind, major, minor: Option<u32>, access: u32| {
        let rule = only_if(CONTEXT, 8, minor.map_or(0, |_| !0), minor.unwrap_or(0), &verdict(true));
        let rule = only_if(CONTEXT, 4, !0, major, &rule);
        program.extend(only_if(CONTEXT, 0, !(access << 16), kind, &rule));
    };
    for (_, major, minor) in HARMLESS {
        allow(CHARACTER, major, Some(minor), 7);
    }
    let own =
        ["char-pts", tty.unwrap_or_default()].map(|name| Device { name: name.into(), access: 6 });
    let drivers = files::read_line("/proc/devices").unwrap_or_default();
    let (characters, blocks) = drivers.split_once("\n\n").unwrap_or_default();
    for Device { name, access } in listed.iter().chain(&own) {
        let (kind, drivers, pattern) = match name.split_once('-') {
            Some(("char", pattern)) => (CHARACTER, characters, pattern),
            Some(("block", pattern)) => (BLOCK, blocks, pattern),
            _ => {
                let Ok(node) = std::fs::metadata(name) else { continue };
                let kind =
                    if node.mode() & libc::S_IFMT == libc::S_IFBLK { BLOCK } else { CHARACTER };
                allow(kind, libc::major(node.rdev()), Some(libc::minor(node.rdev())), *access);
                continue;
            }
        };
        for (major, driver) in drivers.split('\n').filter_map(|line| line.trim().split_once(' ')) {
            let is_meant = pattern
                .strip_suffix('*')
                .map_or(driver == pattern, |start| driver.starts_with(start));
            if let Some(major) = major.parse().ok().filter(|_| is_meant || major == pattern) {
                allow(kind, major, None, *access);
            }
        }
    }
    program.extend(verdict(false));
    Some(program)
}

/// It looks at the address of the other end.
fn for_packets(confine: &Confine, hook: Hook) -> Option<Vec<Instruction>> {
    const LOAD_BYTES: u32 = 26;
    /// Offsets: of the protocol in the context, and of the address on the stack.
    const PROTOCOL: i16 = 16;
    const ADDRESS: i16 = -16;
    confine.ip_deny.first()?;
    let mut program = Vec::new();
    for (protocol, source, size) in [(0x0800_u16, 12, 4), (0x86dd, 8, 16)] {
        let mut body = vec![
            instruction(SET, 2, 0, 0, if hook == Hook::Ingress { source } else { source + size }),
            instruction(COPY, 3, STACK, 0, 0),
            instruction(ADD, 3, 0, 0, i32::from(ADDRESS).cast_unsigned()),
            instruction(SET, 4, 0, 0, size),
            instruction(CALL, 0, 0, 0, LOAD_BYTES),
            instruction(SKIP_IF_EQUAL, 0, 0, 2, 0),
        ];
        body.extend(verdict(false));
        for (networks, allow) in [(&confine.ip_allow, true), (&confine.ip_deny, false)] {
            for Network { address, prefix } in networks {
                let bytes = match address {
                    IpAddr::V4(address) if size == 4 => address.octets().to_vec(),
                    IpAddr::V6(address) if size == 16 => address.octets().to_vec(),
                    _ => continue,
                };
                let (mut rule, mut bits) = (verdict(allow).to_vec(), *prefix);
                for (index, word) in (0..).zip(bytes.as_chunks().0) {
                    let mask = !u32::MAX.unbounded_shr(bits);
                    rule = only_if(
                        STACK,
                        ADDRESS + 4 * index,
                        mask.to_be(),
                        u32::from_ne_bytes(*word),
                        &rule,
                    );
                    bits = bits.saturating_sub(32);
                }
                body.extend(rule);
            }
        }
        body.extend(verdict(true));
        program.extend(only_if(CONTEXT, PROTOCOL, !0, protocol.to_be().into(), &body));
    }
    program.extend(verdict(true));
    Some(program)
}
