//! Timers, sockets and tmpfiles.d come along with their service.

use crate::image::{Image, place};
use crate::support::assert_lacks;
use rstest::rstest;
use serde_json::{Value, json};

const INSTALLED: &str = "[Install]\nWantedBy=multi-user.target";

fn with_file(service: &str, name: &str, text: &str) -> Image {
    let image = Image::with(service);
    image.0.write(&place(name), text);
    image
}

#[rstest]
#[case("OnCalendar=daily\nPersistent=true\nRandomizedDelaySec=1h", json!({ "calendar": "daily", "catch_up": true, "jitter": "60m" }))]
#[case("OnCalendar=Mon 03:00\nOnCalendar=Fri 04:00", json!({ "calendar": ["Mon 03:00", "Fri 04:00"] }))]
#[case("OnBootSec=5min\nOnUnitActiveSec=1h\nPersistent=yes", json!({ "first": "5m", "every": "60m" }))]
#[case("OnBootSec=1\nOnCalendar=\nOnCalendar=weekly", json!({ "calendar": "weekly" }))]
fn a_timer_becomes_a_schedule(#[case] lines: &str, #[case] schedule: Value) {
    let image = with_file("", "app.timer", &format!("[Timer]\n{lines}\n"));
    for unit in ["app", "app.timer"] {
        let import = image.import(unit);
        assert_eq!(import.config["step"]["app"]["schedule"], schedule);
        assert_lacks(import.notes, "LOST");
    }
}

#[test]
fn a_time_that_cannot_be_read_is_lost() {
    let image = with_file("Type=oneshot", "app.timer", "[Timer]\nOnCalendar=whenever\n");
    image.import("app").notes("app.timer:2: OnCalendar=", "LOST");
}

#[test]
fn a_timer_for_a_daemon_is_a_step_that_starts_it() {
    let timer = "[Timer]\nOnBootSec=1min\nUnit=app.service\n";
    let import = with_file("Restart=always", "late.timer", timer).import("app");
    assert_eq!(import.config["service"]["app"]["autostart"], false);
    assert_eq!(import.job("late.timer")["command"], json!(["stoker", "start", "--no-wait", "app"]));
}

#[test]
fn an_imported_timer_runs_its_service() {
    let service = "Type=oneshot\nExecStart=/bin/touch ~/ran";
    let image = with_file(service, "app.timer", "[Timer]\nOnActiveSec=0\nOnUnitActiveSec=1h\n");
    image.0.configure(&image.import("app").toml);
    image.0.run();
    crate::support::until("the run", || image.0.exists("ran"));
}

#[rstest]
#[case("PathChanged=/etc/app", json!([{ "changed": "/etc/app" }]))]
#[case("PathChanged=/a\nPathExists=\nPathModified=/b", json!([{ "modified": "/b" }]))]
#[case("PathExistsGlob=/a/*.job\nDirectoryNotEmpty=/b/", json!([{ "exists": "/a/*.job" }, { "exists": "/b/*" }]))]
fn a_watched_path_becomes_an_entry_of_on(#[case] lines: &str, #[case] on: Value) {
    let import =
        with_file("Type=oneshot", "app.path", &format!("[Path]\n{lines}\n")).import("app.path");
    assert_eq!(import.config["step"]["app"]["on"], on);
    assert_lacks(import.notes, "LOST");
}

#[test]
fn a_pattern_for_folders_is_lost() {
    let image = with_file("", "app.path", "[Path]\nPathExistsGlob=/home/*/flag\n");
    image.import("app").notes("app.path:2: PathExistsGlob=", "LOST");
}

#[test]
fn an_imported_path_starts_a_daemon_in_the_folder_that_it_has_made() {
    let path = "[Path]\nDirectoryNotEmpty=~/spool\nMakeDirectory=yes\n";
    let image = with_file("ExecStart=~/engine", "app.path", path);
    image.0.configure(&image.import("app").toml);
    image.0.run();
    image.0.wait_system("ok");
    assert!(image.0.exists("spool"));
    assert_eq!(image.0.job("app")["starts"], 0);
    image.0.touch("spool/file");
    image.0.ready("app");
}

#[test]
fn a_handler_comes_along_and_runs_at_a_failure() {
    let image = Image::new(&[
        ("app.service", "[Service]\nExecStart=~/engine await=go exit=1\n"),
        ("service.d/all.conf", "[Unit]\nOnFailure=alert@%N.service\n"),
        ("alert@.service", "[Service]\nType=oneshot\nExecStart=/bin/touch ~/alert-%i\n"),
    ]);
    let import = image.import("app");
    assert_lacks(&import.notes, "LOST");
    image.0.configure(&import.toml);
    image.0.run();
    image.0.wait_system("ok");
    assert!(!image.0.exists("alert-app"));
    image.0.touch("go");
    crate::support::until("the alert", || image.0.exists("alert-app"));
}

#[test]
fn the_handler_of_a_unit_that_restarts_waits_for_its_start_limit() {
    let unit = "Restart=always\n[Unit]\nOnFailure=alert.service reboot.target\nStartLimitBurst=3";
    let image = with_file(unit, "alert.service", "[Service]\nType=oneshot\nExecStart=/bin/alert\n");
    let import = image.import("app");
    assert_eq!(
        import.job("alert")["on"],
        json!([{ "event": "failed", "job": "app", "failures": 3 }])
    );
    import.notes("OnFailure=", "LOST: reboot.target");
}

#[test]
fn sockets_of_every_kind_keep_their_order() {
    let socket = "[Socket]\nListenDatagram=69\nListenStream=[::1]:80\nListenFIFO=/run/f\n\
                  BindIPv6Only=ipv6-only\nFileDescriptorName=n\n[Install]\nWantedBy=sockets.target\n";
    let import = with_file("", "app.socket", socket).import("app");
    let expected = json!([
        { "udp": "69", "v6only": true, "name": "n" },
        { "tcp": "[::1]:80", "v6only": true, "name": "n" },
        { "fifo": "/run/f", "mode": "0666", "name": "n" },
    ]);
    assert_eq!(import.job("app")["listen"], expected);
    assert_eq!(import.job("app")["autostart"], "on-connection");
}

#[test]
fn a_port_that_nobody_enabled_is_left_to_the_service() {
    let image = with_file(INSTALLED, "app.socket", "[Socket]\nListenStream=22\n");
    assert_eq!(image.import("app").job("app")["listen"], json!(null));
    assert_eq!(image.import("app app.socket").job("app")["listen"][0]["tcp"], "22");
    image.link("/etc/systemd/system/sockets.target.wants/app.socket", "../app.socket");
    assert_eq!(image.import("app").job("app")["listen"][0]["tcp"], "22");
}

#[rstest]
#[case::by_its_name("", "app.tmpfile.conf", true)]
#[case::by_its_user("User=web", "other.conf", true)]
#[case::by_its_path("PIDFile=/var/run/web/pid", "other.conf", true)]
#[case::of_another("", "other.conf", false)]
fn tmpfiles_make_the_folders(#[case] lines: &str, #[case] name: &str, #[case] applies: bool) {
    let entries = "# a comment\nd\t%t/web 750 web - -\nX /tmp/web\n";
    let import = with_file(lines, &format!("/usr/lib/tmpfiles.d/{name}"), entries).import("app");
    let folders = json!([{ "path": "/run/web", "mode": "0750", "user": "web", "group": "root" }]);
    assert_eq!(import.job("app")["directories"], if applies { folders } else { json!(null) });
}

#[test]
fn tmpfiles_make_files_and_links_before_the_units_own_commands() {
    let entries = "f ~/made/file 0640 - - - it's $HOME\nL ~/made/link - - - - file\nC /a\n";
    let service = "Type=oneshot\nExecStartPre=/bin/cp ~/made/link ~/copy";
    let image =
        with_file(&format!("{service}\nExecStart=/bin/true"), "/etc/tmpfiles.d/app.conf", entries);
    let import = image.import("app");
    import.notes("app.conf:3: ", "LOST");
    image.0.configure(&import.toml);
    image.0.run();
    image.0.ok("wait app");
    assert_eq!(image.0.read("copy"), "it's $HOME");
}
