//! What an imported unit does when it crashes or hangs, and what it learns of its device.

use crate::image::{Image, place};
use crate::support::{assert_lacks, until};
use rstest::rstest;
use serde_json::{Value, json};

#[rstest]
#[case("ExecStop=/bin/stop", "always_stop", json!(true))]
#[case("Restart=on-failure\nRestartPreventExitStatus=255 SIGABRT", "give_up_on", json!([255, "SIGABRT"]))]
#[case("Restart=on-failure\nRestartPreventExitStatus=255", "success", Value::Null)]
#[case("Restart=on-failure", "judges_image", json!(true))]
#[case("Restart=no", "judges_image", Value::Null)]
#[case("Type=notify\nTimeoutStartSec=5min", "stuck_after", json!("5m"))]
#[case("Type=notify\nTimeoutSec=20", "stuck_after", json!("20s"))]
#[case("Type=notify\nRestart=always", "stuck_after", json!("90s"))]
#[case("Type=notify\nRestart=always\nTimeoutStartSec=0", "stuck_after", Value::Null)]
#[case("Type=notify", "stuck_after", Value::Null)]
#[case("Type=notify\nTimeoutStartSec=9\nExecStart=/usr/bin/dockerd", "stuck_after", Value::Null)]
fn a_directive_keeps_its_meaning(#[case] lines: &str, #[case] key: &str, #[case] value: Value) {
    let import = Image::with(lines).import("app");
    assert_eq!(import.job("app")[key], value);
    assert_lacks(import.notes, "LOST");
}

#[test]
fn a_service_with_a_socket_is_not_left_dead() {
    let image = Image::with("");
    image.0.write(&place("app.socket"), "[Socket]\nListenStream=/run/app\n");
    assert_eq!(image.import("app").job("app")["restart"], "on-failure");
}

#[test]
fn a_syslog_daemon_keeps_the_real_dev_folder() {
    let import = Image::with("PrivateDevices=yes\n[Unit]\nRequires=syslog.socket").import("app");
    assert_eq!(import.job("app")["confine"], Value::Null);
    import.notes("app.service:2: PrivateDevices=", "LOST: dropped: this daemon makes /dev/log");
}

#[test]
fn a_pause_counts_from_the_end() {
    let image = Image::with("Type=oneshot");
    image.0.write(&place("app.timer"), "[Timer]\nOnUnitInactiveSec=1h\n");
    assert_eq!(
        image.import("app").job("app")["schedule"],
        json!({ "every": "60m", "from_end": true })
    );
}

#[test]
fn the_host_name_is_filled_in_at_each_start() {
    let start = "ExecStart=/bin/sh -c 'echo $$NAME $$0 %%H >~/new; mv ~/new ~/said' %v";
    let image = Image::with(&format!("Type=oneshot\nEnvironment=NAME=%H\n{start}"));
    let import = image.import("app");
    assert_lacks(&import.notes, "LOST");
    image.0.configure(&import.toml);
    image.0.run();
    until("the run", || image.0.exists("said"));
    let names = image.0.execute(&["uname", "-nr"]).stdout;
    assert_eq!(image.0.read("said"), format!("{} %H\n", names.trim()));
}

#[rstest]
#[case("/usr/bin/podman run --name systemd-%N web", false)]
#[case("/bin/sh -c 'date | systemd-cat'", true)]
#[case("/lib/systemd/systemd-networkd-wait-online", true)]
fn only_a_program_of_systemd_is_taken_for_one(#[case] command: &str, #[case] is_lost: bool) {
    let notes = Image::with(&format!("ExecStart={command}")).import("app").notes;
    assert_eq!(notes.contains("LOST"), is_lost, "{notes}");
}
