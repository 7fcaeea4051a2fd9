//! A whole image: `--enabled`, and order through targets.

use crate::image::{Image, place};
use crate::support::assert_lacks;
use rstest::rstest;
use serde_json::{Value, json};

fn image(units: &[(&str, &str)]) -> Image {
    let image = Image::new(&[]);
    for (name, lines) in units {
        let body = if name.ends_with(".service") { "[Service]\nExecStart=/bin/true\n" } else { "" };
        image.0.write(&place(name), &format!("{body}[Unit]\n{lines}\n"));
    }
    image
}

fn enable(image: &Image, target: &str, unit: &str) {
    let link = format!("/etc/systemd/system/{target}.target.wants/{unit}");
    image.link(&link, &format!("/lib/systemd/system/{unit}"));
}

#[rstest]
#[case("Before=network-pre.target", "After=network.target", json!(["a"]))]
#[case("Before=network-pre.target", "Before=network.target", json!(["a"]))]
#[case("Before=time-sync.target", "After=network.target", json!(null))]
#[case("Before=sysinit.target\nDefaultDependencies=no", "", json!(["a"]))]
#[case("Before=sysinit.target\nDefaultDependencies=no", "DefaultDependencies=no", json!(null))]
#[case("[Install]\nWantedBy=multi-user.target", "After=multi-user.target", json!(["a"]))]
#[case("Before=early.target", "After=late.target", json!(["a"]))]
#[case("Requires=syslog.socket", "", json!(["a"]))]
fn order_passes_through_targets(#[case] a: &str, #[case] b: &str, #[case] after: Value) {
    let import =
        image(&[("a.service", a), ("b.service", b), ("late.target", "After=early.target")])
            .import("a b");
    assert_eq!((&import.job("a")["after"], &import.job("b")["after"]), (&json!(null), &after));
    assert_lacks(import.notes, "LOST");
}

#[test]
fn a_cycle_through_targets_is_broken_and_noted() {
    let units = [
        ("a.service", "After=x.target\nBefore=y.target"),
        ("b.service", "After=y.target\nBefore=x.target"),
    ];
    image(&units).import("a b").notes("LOST", "each would wait for the other");
}

#[test]
fn a_firewall_alone_goes_before_the_usual_network_daemons() {
    let import = image(&[("a.service", "Before=network-pre.target")]).import("a");
    assert!(import.job("a")["before"].as_array().expect("a list").contains(&json!("dhcpcd")));
}

#[test]
fn enabled_imports_what_the_image_starts_and_no_more() {
    let image = image(&[
        (
            "web.service",
            "Wants=cache.service absent.service\nAfter=network-online.target spare.service",
        ),
        ("cache.service", ""),
        ("spare.service", "[Install]\nWantedBy=multi-user.target"),
        ("masked.service", ""),
        ("getty@.service", ""),
        ("apps.target", "Requires=deep.service"),
        ("deep.service", ""),
        ("nightly.service", ""),
        ("nightly.timer", "[Timer]\nOnCalendar=daily"),
        ("api.service", ""),
        ("api.socket", "[Socket]\nListenStream=80"),
        ("web.timer", "[Timer]\nOnCalendar=daily"),
    ]);
    for unit in ["web.service", "masked.service", "apps.target"] {
        enable(&image, "multi-user", unit);
    }
    enable(&image, "timers", "nightly.timer");
    enable(&image, "sockets", "api.socket");
    image.link(
        "/etc/systemd/system/getty.target.wants/getty@tty1.service",
        "/lib/systemd/system/getty@.service",
    );
    image.link("/etc/systemd/system/masked.service", "/dev/null");
    let import = image.import("--enabled");
    let names = |kind: &str| -> Vec<_> {
        import.config[kind].as_object().expect("jobs").keys().cloned().collect()
    };
    assert_eq!(names("service"), ["api", "cache", "deep", "getty@tty1", "web"]);
    assert_eq!(names("step"), ["nightly"]);
    assert_eq!(import.job("api")["autostart"], "on-connection");
    assert_eq!([&import.job("web")["wait_for"], &import.job("web")["after"]], [&json!(null); 2]);
    import.notes("api.service:2", "at its next client");
    assert_eq!(import.notes.lines().count(), 1);
}

#[test]
fn what_an_image_starts_and_stoker_cannot_is_lost_and_holds_nothing_up() {
    let image = image(&[
        ("web.service", ""),
        ("broken.service", "[Service]\nExecStart=/bin/again"),
        ("systemd-networkd.service", ""),
        ("systemd-journald.service", ""),
        ("data.mount", ""),
    ]);
    for unit in [
        "web.service",
        "broken.service",
        "systemd-networkd.service",
        "systemd-journald.service",
        "data.mount",
    ] {
        enable(&image, "multi-user", unit);
    }
    image.0.write("image/etc/init.d/old", "");
    image.link("/etc/rc3.d/S01old", "../init.d/old");
    image.0.write("image/usr/lib/tmpfiles.d/sudo.conf", "d /run/sudo\n");
    let import = image.import("--enabled");
    import.job("web");
    for file in
        ["broken.service", "systemd-networkd.service", "data.mount", "init.d/old", "sudo.conf"]
    {
        import.notes(file, "LOST: left out");
    }
    assert_lacks(import.notes, "journald");
}

#[test]
fn an_image_that_enables_nothing_is_refused() {
    image(&[("web.service", "")]).try_import("--enabled").exits(2).says("no unit is enabled");
    image(&[]).try_import("").exits(2).says("name a unit, or give --enabled");
}
