//! The `[service.NAME.confine]` and `[step.NAME.confine]` tables.

use crate::base::suggest::near_miss;
use crate::base::text::printable;
use crate::config::field::{Field, Table};
use crate::plan::confine::{Confine, Device, Network, PathRule, SystemCalls, View};
use crate::sys::calls;
use std::net::IpAddr;

/// In the kernel's order.
const CAPABILITIES: &str = "chown dac_override dac_read_search fowner fsetid kill setgid setuid \
    setpcap linux_immutable net_bind_service net_broadcast net_admin net_raw ipc_lock ipc_owner \
    sys_module sys_rawio sys_chroot sys_ptrace sys_pacct sys_admin sys_boot sys_nice sys_resource \
    sys_time sys_tty_config mknod lease audit_write audit_control setfcap mac_override mac_admin \
    syslog wake_alarm block_suspend audit_read perfmon bpf checkpoint_restore";
/// Likewise. A `/` parts two names for one number.
const FAMILIES: &str = "unspec unix/local/file inet ax25 ipx appletalk netrom bridge atmpvc x25 \
    inet6 rose decnet netbeui security key netlink/route packet ash econet atmsvc rds sna irda \
    pppox wanpipe llc ib mpls can tipc bluetooth iucv rxrpc isdn phonet ieee802154 caif alg nfc \
    vsock kcm qipcrtr smc xdp mctp";
const NAMESPACES: [&str; 8] = ["time", "mnt", "cgroup", "uts", "ipc", "user", "pid", "net"];
const NAMESPACE_BITS: [u8; 8] = [7, 17, 25, 26, 27, 28, 29, 30];
const VIEWS: [(&str, View); 6] = [
    ("read_only", View::ReadOnly),
    ("writable", View::Writable),
    ("hidden", View::Hidden),
    ("empty", View::Empty),
    ("no_exec", View::NoExec),
    ("exec", View::Exec),
];
const ERRORS: [(&str, i32); 11] = [
    ("EPERM", libc::EPERM),
    ("EACCES", libc::EACCES),
    ("ENOSYS", libc::ENOSYS),
    ("EINVAL", libc::EINVAL),
    ("ENOENT", libc::ENOENT),
    ("EIO", libc::EIO),
    ("EROFS", libc::EROFS),
    ("EOPNOTSUPP", libc::EOPNOTSUPP),
    ("ENOTSUP", libc::ENOTSUP),
    ("EAFNOSUPPORT", libc::EAFNOSUPPORT),
    ("EUCLEAN", libc::EUCLEAN),
];
const MAX_ENTRIES: usize = 512;

pub fn decode(field: &Field<'_>) -> Option<Box<Confine>> {
    let table = &field.table()?;
    let flag = |key| table.read(key, Field::flag).unwrap_or(false);
    let capabilities = |key| set(table, key, "cap_", CAPABILITIES);
    let families = |key| set(table, key, "af_", FAMILIES);
    let confine = Confine {
        no_new_privileges: flag("no_new_privileges"),
        capabilities: capabilities("capabilities").unwrap_or(u64::MAX)
            & !capabilities("drop_capabilities").unwrap_or(0),
        ambient: capabilities("ambient").unwrap_or(0),
        paths: paths(table),
        private_tmp: flag("private_tmp"),
        private_devices: flag("private_devices"),
        private_network: flag("private_network"),
        private_ipc: flag("private_ipc"),
        private_hostname: flag("private_hostname"),
        private_users: flag("private_users"),
        hide_processes: flag("hide_processes"),
        proc_pids_only: flag("proc_pids_only"),
        system_calls: table.read("system_calls", system_calls),
        native_calls_only: flag("native_calls_only"),
        address_families: families("address_families"),
        deny_address_families: families("deny_address_families").unwrap_or(0),
        deny_namespaces: denied_namespaces(table).unwrap_or(0),
        lock_personality: flag("lock_personality"),
        deny_write_execute: flag("deny_write_execute"),
        deny_realtime: flag("deny_realtime"),
        deny_suid: flag("deny_suid"),
        devices: entries(table, "devices").map(|list| list.iter().filter_map(device).collect()),
        ip_allow: networks(table, "ip_allow"),
        ip_deny: networks(table, "ip_deny"),
    };
    if confine.ambient & !confine.capabilities != 0 {
        field.warn("what is in ambient but not in capabilities is not granted");
    }
    if !confine.ip_allow.is_empty() && confine.ip_deny.is_empty() {
        field.warn("ip_allow only makes exceptions to ip_deny; add ip_deny = [\"any\"]");
    }
    table.finish();
    Some(Box::new(confine))
}

fn entries<'a>(table: &Table<'a>, key: &'a str) -> Option<Vec<Field<'a>>> {
    let field = table.get(key)?;
    let items = Some(field.items()).filter(|items| items.len() <= MAX_ENTRIES);
    field.expect(items, "at most 512 entries")
}

/// A bit for each of `names` that the list has.
fn set<'a>(table: &Table<'a>, key: &'a str, prefix: &str, names: &str) -> Option<u64> {
    let mut set = 0;
    for item in entries(table, key)? {
        let Some(text) = item.text() else { continue };
        let lower = text.to_ascii_lowercase();
        let name = lower.strip_prefix(prefix).unwrap_or(&lower);
        match names.split(' ').position(|known| known.split('/').any(|known| known == name)) {
            Some(bit) => set |= 1 << bit,
            None => {
                let hint = near_miss(name, &names.split([' ', '/']).collect::<Vec<_>>());
                item.error(&format!("unknown name \"{}\"{hint}", printable(&text)));
            }
        }
    }
    Some(set)
}

fn denied_namespaces(table: &Table<'_>) -> Option<u32> {
    let mut denied = NAMESPACE_BITS.iter().map(|bit| 1 << bit).sum();
    for index in entries(table, "namespaces")?.iter().filter_map(|item| item.choice(&NAMESPACES)) {
        denied &= !(1 << NAMESPACE_BITS[index]);
    }
    Some(denied)
}

fn paths(table: &Table<'_>) -> Vec<PathRule> {
    let mut rules = Vec::new();
    for (key, view) in VIEWS {
        for item in entries(table, key).unwrap_or_default() {
            let Some(text) = item.text() else { continue };
            let path = text.strip_prefix('-').unwrap_or(&text);
            if !path.starts_with('/') {
                item.error("expected an absolute path, after a \"-\" if it may be absent");
            } else if path == "/" && matches!(view, View::Hidden | View::Empty) {
                item.error("that would leave no program to run");
            }
            rules.push(PathRule { path: path.into(), view, optional: path != text });
        }
    }
    rules
}

fn system_calls(field: &Field<'_>) -> Option<SystemCalls> {
    let table = field.table()?;
    let names = |key| Some(entries(&table, key)?.iter().filter_map(call).collect());
    let calls = SystemCalls {
        allow: names("allow"),
        deny: names("deny").unwrap_or_default(),
        refuse: names("refuse").unwrap_or_default(),
        errno: table.read("errno", |field| {
            let number = match field.value.is_number() {
                true => field.integer(1, 4095)?,
                false => ERRORS[field.choice(&ERRORS.map(|(name, _)| name))?].1,
            };
            Some(number.unsigned_abs())
        }),
    };
    table.finish();
    Some(calls)
}

fn call(item: &Field<'_>) -> Option<String> {
    let name = item.text()?;
    let is_word = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'_';
    if name.starts_with('@') {
        item.choice(&calls::group_names())?;
    } else if name.is_empty() || !name.bytes().all(is_word) {
        item.error("expected the name of one system call or @group, in lower case");
    } else if !calls::is_known(&name) {
        // It may be one of another architecture, or newer than we are.
        item.warn(&format!("no system call here is named \"{name}\"; it is left out"));
    }
    Some(name)
}

fn device(item: &Field<'_>) -> Option<Device> {
    let text = item.text()?;
    let (name, letters) = text.rsplit_once(' ').unwrap_or((&text, "rwm"));
    let access = letters.chars().try_fold(0, |bits, letter| Some(bits | 1 << "mrw".find(letter)?));
    let is_name = ["/dev/", "char-", "block-"].iter().any(|start| name.starts_with(start));
    let access = item.expect(
        access.filter(|access| is_name && *access != 0),
        "a device and some of the letters rwm, as in \"/dev/rtc0 r\" or \"char-rtc rw\"",
    )?;
    Some(Device { name: name.trim_end().into(), access })
}

fn networks<'a>(table: &Table<'a>, key: &'a str) -> Vec<Network> {
    let mut networks = Vec::new();
    for item in entries(table, key).unwrap_or_default() {
        let Some(text) = item.text() else { continue };
        let meaning = match text.as_str() {
            "any" => "0.0.0.0/0 ::/0",
            "localhost" => "127.0.0.0/8 ::1",
            "link-local" => "169.254.0.0/16 fe80::/64",
            "multicast" => "224.0.0.0/4 ff00::/8",
            other => other,
        };
        let what =
            "an address, a network such as \"10.0.0.0/8\", any, localhost, link-local or multicast";
        networks.extend(meaning.split(' ').filter_map(|text| item.expect(network(text), what)));
    }
    networks
}

fn network(text: &str) -> Option<Network> {
    let (address, prefix) =
        text.split_once('/').map_or((text, None), |(left, right)| (left, Some(right)));
    let address: IpAddr = address.parse().ok()?;
    let whole = if address.is_ipv4() { 32 } else { 128 };
    let prefix = prefix.map_or(Some(whole), |digits| digits.parse().ok())?;
    (prefix <= whole).then_some(Network { address, prefix })
}
