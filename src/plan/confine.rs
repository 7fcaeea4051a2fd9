//! What a job's processes are kept from doing. Sets of numbered things are bit masks.

use std::net::IpAddr;

#[derive(Clone, Debug, PartialEq)]
pub struct Confine {
    pub no_new_privileges: bool,
    /// The bounding set.
    pub capabilities: u64,
    pub ambient: u64,
    pub paths: Vec<PathRule>,
    pub private_tmp: bool,
    pub private_devices: bool,
    pub private_network: bool,
    pub private_ipc: bool,
    pub private_hostname: bool,
    pub private_users: bool,
    pub hide_processes: bool,
    pub proc_pids_only: bool,
    pub system_calls: Option<SystemCalls>,
    pub native_calls_only: bool,
    pub address_families: Option<u64>,
    pub deny_address_families: u64,
    /// The `CLONE_NEW*` flags that it may not use.
    pub deny_namespaces: u32,
    pub lock_personality: bool,
    pub deny_write_execute: bool,
    pub deny_realtime: bool,
    pub deny_suid: bool,
    pub devices: Option<Vec<Device>>,
    pub ip_allow: Vec<Network>,
    pub ip_deny: Vec<Network>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct PathRule {
    pub path: String,
    pub view: View,
    /// The path may be absent.
    pub optional: bool,
}

/// Of two for one path, the later one wins.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum View {
    Empty,
    Writable,
    ReadOnly,
    Exec,
    NoExec,
    Hidden,
}

/// Names of calls and of `@groups`.
#[derive(Clone, Debug, PartialEq)]
pub struct SystemCalls {
    pub allow: Option<Vec<String>>,
    pub deny: Vec<String>,
    /// These fail with EPERM, unless the lists above have ruled them out.
    pub refuse: Vec<String>,
    /// For what `allow` and `deny` rule out. `None` kills the process.
    pub errno: Option<u32>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Device {
    /// A path, or `char-` or `block-` and a driver's name, which may end in `*`.
    pub name: String,
    /// The kernel's bits: 1 makes a node, 2 reads, and 4 writes.
    pub access: u32,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Network {
    pub address: IpAddr,
    pub prefix: u32,
}
