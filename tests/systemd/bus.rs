//! Services on D-Bus. The board's scenario `bus` runs them, with the real bus.

use crate::image::Image;
use crate::support::{assert_has, assert_lacks};
use serde_json::{Value, json};

fn image() -> Image {
    let unit = |name| format!("[Service]\nType=dbus\nBusName=test.{name}\nExecStart=/bin/{name}\n");
    let listed =
        |name| format!("[D-BUS Service]\nName=test.{name}\nSystemdService={name}.service\n");
    let bus = "[Unit]\nRequires=dbus.socket\n[Service]\nExecStart=/bin/bus --system --systemd-activation\n";
    let image = Image::new(&[
        ("dbus.service", bus),
        ("dbus.socket", "[Socket]\nListenStream=/run/bus\n"),
        ("daemon.service", &(unit("daemon") + "[Install]\nWantedBy=multi-user.target\n")),
        ("helper.service", &unit("helper")),
        ("/usr/share/dbus-1/system-services/test.daemon.service", &listed("daemon")),
        ("/usr/share/dbus-1/system-services/test.helper.service", &listed("helper")),
        ("/usr/share/dbus-1/system-services/test.disabled.service", &listed("disabled")),
    ]);
    image.link("multi-user.target.wants/dbus.service", "../dbus.service");
    image.link("multi-user.target.wants/daemon.service", "../daemon.service");
    image
}

#[test]
fn with_the_bus_a_helper_waits_for_a_call_and_a_daemon_does_not() {
    for units in ["--enabled", "dbus daemon helper"] {
        let import = image().import(units);
        assert_lacks(&import.notes, "LOST");
        assert_eq!(import.job("helper")["autostart"], "on-connection");
        assert_eq!(import.job("daemon")["autostart"], Value::Null);
        for name in ["dbus", "daemon", "helper"] {
            assert_eq!(import.job(name)["restart"], "on-failure");
        }
        let hook = import.job("dbus")["pre_start"].to_string();
        assert_has(&hook, "\"test.helper\"");
        assert_eq!(hook.contains("\"test.disabled\""), units == "--enabled");
    }
}

#[test]
fn without_the_bus_a_helper_starts_at_boot_and_may_finish() {
    let import = image().import("helper");
    assert_eq!(import.job("helper")["autostart"], Value::Null);
    assert_eq!(import.job("helper")["restart"], "on-failure");
}

#[test]
fn a_call_by_busctl_is_made_by_the_tool_of_the_bus() {
    let import = Image::with("ExecReload=/usr/bin/busctl call a.b /c d.e Reload u 0").import("app");
    let words =
        ["dbus-send", "--system", "--print-reply", "--dest=a.b", "/c", "d.e.Reload", "uint32:0"];
    assert_eq!(import.job("app")["reload"], json!(words));
}
