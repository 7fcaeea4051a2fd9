//! The sandboxing directives become `confine`. tests/versus-systemd tries what they forbid.

use crate::image::Image;
use rstest::rstest;
use serde_json::{Value, json};

#[rstest]
#[case("NoNewPrivileges=yes\nNoNewPrivileges=no\nProtectHome=no", json!(null))]
#[case("ProtectSystem=strict\nProtectSystem=true", json!({ "read_only": ["/usr", "-/boot", "-/efi"] }))]
#[case("PrivateTmp=yes\nPrivateTmp=perhaps", json!({ "private_tmp": true }))]
#[case(
    "ProtectSystem=strict\nReadWritePaths=/a -/b\nStateDirectory=app",
    json!({ "read_only": ["/"], "writable": ["/a", "-/b", "/var/lib/app"] })
)]
#[case("TemporaryFileSystem=/var:ro", json!({ "read_only": ["/var"], "empty": ["/var"] }))]
#[case("CapabilityBoundingSet=", json!({ "capabilities": [] }))]
#[case("CapabilityBoundingSet=\nCapabilityBoundingSet=CAP_KILL", json!({ "capabilities": ["CAP_KILL"] }))]
#[case("CapabilityBoundingSet=CAP_KILL CAP_CHOWN\nCapabilityBoundingSet=~CAP_KILL", json!({ "capabilities": ["CAP_CHOWN"] }))]
#[case("CapabilityBoundingSet=~CAP_KILL CAP_CHOWN\nCapabilityBoundingSet=CAP_KILL", json!({ "drop_capabilities": ["CAP_CHOWN"] }))]
#[case("CapabilityBoundingSet=CAP_KILL\nCapabilityBoundingSet=~", json!(null))]
#[case("RestrictAddressFamilies=AF_INET\nRestrictAddressFamilies=\nRestrictAddressFamilies=AF_UNIX", json!({ "address_families": ["AF_UNIX"] }))]
#[case("RestrictAddressFamilies=none", json!({ "address_families": [] }))]
#[case("RestrictNamespaces=yes", json!({ "namespaces": [] }))]
#[case("RestrictNamespaces=~user net time uts", json!({ "namespaces": ["cgroup", "ipc", "mnt", "pid"] }))]
#[case(
    "SystemCallFilter=@system-service\nSystemCallFilter=~ @privileged\nSystemCallErrorNumber=EPERM",
    json!({ "system_calls": { "allow": ["@system-service"], "deny": ["@privileged"], "errno": "EPERM" } })
)]
#[case("DevicePolicy=closed", json!({ "devices": [] }))]
#[case("DeviceAllow=/dev/net/tun rw", json!({ "devices": ["/dev/net/tun rw"] }))]
#[case("IPAddressAllow=localhost\nIPAddressDeny=any", json!({ "ip_allow": ["localhost"], "ip_deny": ["any"] }))]
#[case("PrivateTmp=yes\nExecStart=+/bin/app", json!(null))]
#[case("PrivateTmp=yes\nExecStart=/usr/bin/containerd", json!(null))]
fn directives_add_up_as_under_systemd(#[case] lines: &str, #[case] confine: Value) {
    assert_eq!(Image::with(lines).import("app").job("app")["confine"], confine);
}

#[test]
fn a_dynamic_user_is_a_number_unless_the_image_has_the_name() {
    let image = Image::with("DynamicUser=yes");
    let import = image.import("app");
    let user: u32 = import.job("app")["user"].as_str().expect("a user").parse().expect("a number");
    assert!((61_184..65_520).contains(&user));
    assert_eq!(import.job("app")["confine"]["read_only"][0], "/");
    image.0.write("image/etc/passwd", "app:x:900:900::/:/bin/false\n");
    assert_eq!(image.import("app").job("app")["user"], "app");
}

#[rstest]
#[case("PrivateTmp=yes\nExecStart=/usr/bin/containerd", "an engine is not confined")]
#[case("PrivateTmp=yes\nExecStart=+/bin/app\nExecStop=/a", "other commands run as root")]
#[case("ExecStartPre=!/a\nPrivateTmp=yes", "not confined")]
#[case("DevicePolicy=strict", "stay open")]
#[case("SecureBits=noroot", "runs without this")]
fn less_confinement_is_lost(#[case] lines: &str, #[case] text: &str) {
    let import = Image::with(lines).import("app");
    import.notes("app.service:2: ", "LOST");
    import.notes("LOST", text);
}
