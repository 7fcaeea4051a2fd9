//! What dockerd's bridge network needs: a firewall program, and parts of the kernel.

use super::daemon::Daemon;
use super::{Exam, Level};

const PROGRAM_FOLDERS: &str = "/usr/local/sbin /usr/local/bin /usr/sbin /usr/bin /sbin /bin";

/// Modules of which one will do, the kernel's option, and the firewall that needs it.
const MODULES: [(&str, &str, &str); 10] = [
    ("bridge", "BRIDGE", ""),
    ("veth", "VETH", ""),
    ("nf_nat", "NF_NAT", "tables"),
    ("nft_compat iptable_nat", "NFT_COMPAT or CONFIG_IP_NF_NAT", "iptables"),
    ("xt_addrtype", "NETFILTER_XT_MATCH_ADDRTYPE", "iptables"),
    ("xt_conntrack", "NETFILTER_XT_MATCH_CONNTRACK", "iptables"),
    ("xt_MASQUERADE ipt_MASQUERADE", "NETFILTER_XT_TARGET_MASQUERADE", "iptables"),
    ("nf_tables", "NF_TABLES", "nftables"),
    ("nft_masq", "NFT_MASQ", "nftables"),
    ("nft_fib", "NFT_FIB_IPV4", "nftables"),
];

pub fn check(exam: &mut Exam, daemons: &[Daemon]) {
    for daemon in daemons.iter().filter(|daemon| daemon.invocation.engine.is_moby) {
        let is =
            |key, value| daemon.invocation.setting(key, &daemon.json).as_deref() == Some(value);
        if !is("bridge", "none") {
            let wanted = if is("firewall-backend", "nftables") { "nftables" } else { "iptables" };
            let is_on = !is("iptables", "false") && has_program(exam, wanted);
            modules(exam, if is_on { wanted } else { "none" });
        }
        if is("firewall-backend", "nftables") && exam.read("/proc/sys/net/ipv4/ip_forward") == "0" {
            let message = "IP forwarding is off, and with nftables the engine does not turn it on";
            exam.problem("netfilter", message, "set net.ipv4.ip_forward=1 at boot");
        }
        exam.otherwise("netfilter", "the bridge network has what it needs");
    }
}

fn has_program(exam: &mut Exam, firewall: &str) -> bool {
    let program = if firewall == "nftables" { "nft" } else { firewall };
    let is_in = |folder| exam.root.locate(&format!("{folder}/{program}")).exists();
    let found = PROGRAM_FOLDERS.split(' ').any(is_in);
    if !found {
        let message = format!("{program} is not installed: containers get no NAT and no isolation");
        exam.warning("netfilter", &message, "install it, or turn \"iptables\" off in daemon.json");
    }
    found
}

fn modules(exam: &mut Exam, firewall: &str) {
    let folder = format!("/lib/modules/{}", exam.read("/proc/sys/kernel/osrelease"));
    let list = |name| std::fs::read(exam.root.locate(&format!("{folder}/{name}")));
    // Without the list of what is built in, a module's absence says nothing.
    let Ok(mut known) = list("modules.builtin") else {
        let is_absent = |path| !exam.root.locate(path).exists();
        if firewall != "none" && !is_absent("/proc/net/dev") && is_absent("/proc/net/netfilter") {
            lacks(exam, "netfilter", "NETFILTER");
        }
        return;
    };
    known.extend(list("modules.dep").unwrap_or_default());
    let known = String::from_utf8_lossy(&known);
    for (names, option, needed_by) in MODULES {
        let exists = |name| known.contains(&format!("/{name}.ko"));
        if firewall.ends_with(needed_by) && !names.split(' ').any(exists) {
            lacks(exam, &names.replace(' ', " or "), option);
        }
    }
}

fn lacks(exam: &mut Exam, what: &str, option: &str) {
    let message = format!("the kernel has no {what}, which the engine's bridge network needs");
    let fix = format!("build it with CONFIG_{option}, or set \"bridge\": \"none\" in daemon.json");
    exam.add("netfilter", Level::Problem, &message, &fix);
}
