//! What an imported unit does when it crashes or hangs, and what it learns of its device.

use crate::image::{Image, Import, place};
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

/// The import of `app`, with a unit of that name and this kind that starts it.
fn started_by(kind: &str, trigger: &str, service: &str) -> Import {
    let image = Image::with(service);
    image
        .0
        .write(&place(&format!("app.{kind}")), &format!("{trigger}\n[Install]\nWantedBy=a.target"));
    image.import("app")
}

#[test]
fn a_one_shot_unit_keeps_its_socket_or_is_said_to_lose_it() {
    let socket = "[Socket]\nListenStream=/run/app";
    let import = started_by("socket", socket, "Type=oneshot");
    assert_eq!(import.job("app")["autostart"], "on-connection");
    assert_lacks(import.notes, "LOST");
    let import = started_by("socket", socket, "Type=oneshot\nExecStart=/a\nExecStart=/b");
    import.notes("ExecStart=", "LOST: no socket or D-Bus call starts a step");
}

#[test]
fn a_spool_is_worked_off_as_under_systemd() {
    let import = started_by("path", "[Path]\nDirectoryNotEmpty=/spool", "Type=oneshot");
    let step = &import.config["step"]["app"];
    assert_eq!((&step["on"], &step["attempts"]), (&json!([{ "exists": "/spool/*" }]), &json!(5)));
}

#[rstest]
#[case("PathChanged=/a", "Type=oneshot\nRemainAfterExit=yes", "systemd would run it once")]
#[case("DirectoryNotEmpty=/a", "", "only when a Type=oneshot unit ends")]
#[case("PathExists=/a[1]", "Type=oneshot", "make a pattern")]
fn what_a_path_unit_loses_is_said(#[case] path: &str, #[case] service: &str, #[case] text: &str) {
    started_by("path", &format!("[Path]\n{path}"), service).notes("LOST", text);
}

#[test]
fn a_unit_with_no_start_limit_has_no_handler_run_for_a_crash_loop() {
    let image = Image::with("Restart=always\n[Unit]\nStartLimitIntervalSec=0\nOnFailure=h.service");
    image.0.write(&place("h.service"), "[Service]\nType=oneshot\nExecStart=/bin/h\n");
    assert_eq!(image.import("app").job("h")["on"][0]["failures"], i32::MAX);
}

#[test]
fn a_timer_does_not_cut_the_run_of_the_boot_short() {
    let start = "ExecStart=/bin/sh -c 'echo began >>~/runs; sleep 1; echo ended >>~/runs'";
    let image =
        Image::with(&format!("Type=oneshot\n{start}\n[Install]\nWantedBy=multi-user.target"));
    image.0.write(&place("app.timer"), "[Timer]\nOnActiveSec=200ms\n");
    let stoker = image.0.stoker_argv(&[]).join(" ");
    image.0.configure(
        &image
            .import("app")
            .toml
            .replace("stoker wait", &format!("{stoker} wait"))
            .replace("stoker restart", &format!("{stoker} restart")),
    );
    image.0.run();
    until("two runs", || image.0.read("runs").lines().count() >= 4);
    assert_eq!(image.0.read("runs"), "began\nended\nbegan\nended\n");
}
