//! `engine-defaults`: fits the preset's defaults to this device, so that none stops an engine that
//! would start without it, and none opens the device.

use super::setup::{FIREWALL_VARIABLE, Setup};
use super::{Call, log};
use crate::base::error::Result;
use crate::plan::settings::Values;
use crate::protocol::object;
use crate::sys::files;
use nix::unistd::{AccessFlags, access};
use serde_json::Value;

/// For the `adjust` file of `[json.daemon]`, in which null takes a default away.
fn keys(setup: &Setup<'_>) -> Values {
    let (mut keys, root) = (Values::new(), setup.data_root());
    let mut set = |key: &str, value: Value| keys.insert(key.into(), value);
    let has_flag = |key| setup.invocation.flag(key).is_some();
    if has_flag("live-restore") || files::exists(&root.path("swarm/docker-state.json")) {
        set("live-restore", Value::Null);
    }
    if has_flag("containerd") {
        set("containerd", Value::Null);
    }
    if setup.option("log-driver").is_none() && !has_flag("log-opts") {
        set("log-opts", object(&mut [("max-size", "10m".into()), ("max-file", "2".into())]));
    }
    // 20.10 must be able to write a key.json. Later engines ignore this key.
    let folder = format!("/etc/{}", setup.engine);
    let is_writable = |path: &str| access(path, AccessFlags::W_OK).is_ok();
    let can_make_it = is_writable(if files::exists(&folder) { &folder } else { "/etc" });
    if !can_make_it && !files::exists(&format!("{folder}/key.json")) {
        set("deprecated-key-path", root.path("key.json").into());
    }
    keys
}

/// dockerd does not start without an `iptables` command unless it is told to make no rules. It
/// would then still turn forwarding on, and with no rules the device would route for anybody.
fn firewall_flags(call: &Call<'_>, setup: &Setup<'_>) -> Option<&'static str> {
    // With nftables the engine needs no such command, and the flag would turn its rules off.
    if call.find_program("iptables").is_some()
        || setup.option("firewall-backend").is_some_and(|backend| backend == "nftables")
        || setup.option("iptables").is_some()
    {
        return None;
    }
    log("iptables is not installed: containers get no NAT and no network isolation");
    Some(if setup.option("ip-forward").is_some() {
        "--iptables=false"
    } else {
        "--iptables=false --ip-forward=false"
    })
}

pub fn write(call: &Call<'_>) -> Result<()> {
    let setup = Setup::of(call)?;
    let mut variables = String::new();
    if setup.keys.contains_key("hosts") {
        variables += "ENGINE_LISTEN_OPTS=\n";
    }
    if let Some(flags) = firewall_flags(call, &setup) {
        variables += &format!("{FIREWALL_VARIABLE}={flags}\n");
    }
    // The presets name these files. A configuration that is modelled on one may have them elsewhere.
    let adjust = call
        .plan
        .schema
        .files
        .iter()
        .find(|file| file.name == "daemon")
        .and_then(|it| it.adjust.as_deref());
    let adjust = adjust.unwrap_or("/run/stoker/daemon.adjust");
    files::replace(adjust, Value::Object(keys(&setup)).to_string().as_bytes(), 0o644)?;
    files::replace(
        &format!("{}/{}.env", files::parent(adjust), setup.engine),
        variables.as_bytes(),
        0o644,
    )
}
