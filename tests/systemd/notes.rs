//! What is not translated is noted, with its place; what cannot be read is refused.

use crate::image::{Image, place};
use crate::support::{assert_has, assert_lacks};
use rstest::rstest;

#[rstest]
#[case("Type=notify # why", "a comment needs a line of its own")]
#[case("Type=notfy", "no valid value")]
#[case("Restart=on-abort", "any failure")]
#[case("StartLimitBurst=3", "start limit dropped")]
#[case("TimeoutStartSec=0\nExecStart=/bin/dockerd", "start timeout dropped")]
#[case("TimeoutSec=30\nExecStart=/bin/dockerd", "start timeout dropped")]
#[case("RootDirectory=/srv", "LOST: confines the service")]
#[case("CapabilityBoundingSet=CAP_NONSENSE", "LOST: CAP_NONSENSE is unknown")]
#[case("DynamicUser=yes", "has no name")]
#[case("MemorySwapMax=100M", "LOST: dropped, so the service runs without this cap")]
#[case("CPUQuota=lots", "LOST: lots is dropped")]
#[case("MountFlags=slave\nExecStart=/bin/dockerd", "breaks live-restore")]
#[case("OnSuccess=b.service", "LOST")]
#[case("LimitCORE=infinity", "unlimited core dumps")]
#[case("NonBlocking=yes", "LOST: dropped: stoker sets no such option on a socket")]
#[case("ExecReload=/bin/true\nType=oneshot", "=: dropped: this job ends by itself")]
#[case("ExecStrat=/bin/app", "spelling")]
#[case("After=b.service", "move it to [Unit]")]
#[case("Sockets=absent.socket", "was not found")]
#[case("Environment=PROXY=http://u:p%40x@host", "write %%")]
#[case("Environment=A=two words", "quotes")]
#[case("Environment=A=@PREFIX@/x", "@PREFIX@ looks like a build placeholder")]
#[case("ExecStart=@@APP@@ run", "@@APP@@ looks like a build placeholder")]
#[case("ExecStart=-@BINDIR@/app", "@BINDIR@ looks like a build placeholder")]
#[case("WorkingDirectory=/srv/%H", "%H has no value")]
#[case("ExecStart=@/bin/app name", "@ prefix")]
#[case("ExecStart=/bin/app", "starts at boot")]
#[case("ExecStartPre=/bin/systemctl is-active b", "link that name")]
#[case("ExecStart=/bin/dockerd -H fd://", "fd:// needs a socket")]
#[case("ExecStart=/bin/dockerd", "without KillMode=process")]
#[case("ExecStart=/bin/sh -c 'exec dockerd -D'", "without KillMode=process")]
#[case("ExecStart=/bin/dockerd --log-driver journald", "journald log driver")]
#[case("ExecStart=/bin/dockerd --exec-opt native.cgroupdriver=systemd", "systemd cgroup driver")]
fn a_directive_gets_a_note_at_its_line(#[case] line: &str, #[case] text: &str) {
    let key = line.split('=').next().expect("a key");
    Image::with(line).import("app").notes(&format!("app.service:2: {key}="), text);
}

#[rstest]
#[case("LimitCORE=infinity\nLimitCORE=0", "core dumps")]
#[case("MountFlags=slave\nMountFlags=", "live-restore")]
#[case("ExecStart=/bin/dockerd\nKillMode=process", "KillMode")]
#[case("ExecStart=/bin/pidof dockerd", "KillMode")]
#[case("ExecStart=/bin/dockerd --live-restore", "should set")]
#[case(
    "Environment=A=--log-driver=journald\nEnvironment=A=\nExecStart=/bin/dockerd $A",
    "journald"
)]
#[case("Environment=UNUSED=--log-driver=journald", "journald")]
#[case("ExecStart=/bin/docker inspect -f '{{if .A}}{{.B}}{{end}}' me@example.com", "placeholder")]
#[case("Environment=PASSWORD=half secret", "secret")]
fn there_is_no_false_alarm(#[case] lines: &str, #[case] text: &str) {
    assert_lacks(Image::with(lines).import("app").notes, text);
}

#[rstest]
#[case(
    "app.service.d/a.conf",
    "[Service]\nEnvironment=\"OPTS=-H fd://\"",
    "fd:// needs a socket",
    "a.conf:2"
)]
#[case("/etc/default/app", "OPTS='--log-driver=journald'", "journald", "$OPTS, from")]
#[case("/etc/default/app", "DRIVER=systemd", "systemd cgroup driver", "cgroupfs")]
#[case("/etc/docker/daemon.json", "{\n\"log-driver\": \"journald\"}", "journald", "daemon.json:2")]
fn a_hazard_is_found_where_it_hides(
    #[case] file: &str,
    #[case] text: &str,
    #[case] hazard: &str,
    #[case] detail: &str,
) {
    let image = Image::with(
        "ExecStart=/bin/dockerd $OPTS --exec-opt native.cgroupdriver=${DRIVER}\nEnvironmentFile=-/etc/default/app",
    );
    image.0.write(&place(file), text);
    let import = image.import("app");
    import.notes("app.service:2: ExecStart=", hazard);
    import.notes(hazard, detail);
}

#[test]
fn a_dependency_that_is_left_behind_is_noted() {
    let image = Image::with("[Unit]\nRequires=db.service\nAfter=log.service absent.service");
    image.0.write(&place("log.service"), "");
    let import = image.import("app");
    import.notes("app.service:3: Requires=", "LOST: db.service is not imported");
    import.notes("app.service:4: After=: log", "is not imported");
    assert_lacks(&import.notes, "absent");
    assert_eq!(import.job("app")["after"], serde_json::json!(["log"]));
}

#[test]
fn a_sentence_is_said_once() {
    let import = Image::with("RootDirectory=/a\nBindPaths=/b").import("app");
    import.notes("app.service:3: BindPaths=", "LOST: as on line 2");
}

#[rstest]
#[case("ListenStream=@abstract", "listen there itself")]
#[case("ListenNetlink=audit 1", "no such socket")]
#[case("Accept=yes\nListenStream=/run/a", "inetd")]
#[case("ExecStartPost=/bin/true", "dropped")]
fn a_socket_that_cannot_be_held_is_noted(#[case] lines: &str, #[case] text: &str) {
    let image = Image::with("");
    image.0.write(&place("app.socket"), &format!("[Socket]\n{lines}\n"));
    let import = image.import("app");
    assert!(import.job("app")["listen"].is_null());
    import.notes("app.socket:2: ", text);
}

#[test]
fn an_engine_that_binds_its_own_held_socket_is_noted() {
    let image = Image::with("ExecStart=/bin/dockerd -H fd:// -H unix:///var/run/a.sock");
    image.0.write(&place("app.socket"), "[Socket]\nListenStream=/run/a.sock\n");
    image.import("app").notes("app.service:2: ExecStart=", "replace the socket that stoker holds");
    image.0.write(&place("app.socket"), "[Socket]\nListenStream=/run/b.sock\n");
    assert_lacks(image.import("app").notes, "replace the socket");
}

#[test]
fn lost_confinement_shows_in_the_toml_too() {
    let import = Image::with("RootDirectory=/a\nBindPaths=/b").import("app");
    assert_has(import.toml, "# NOT CONFINED as it was by: BindPaths, RootDirectory");
}

#[rstest]
#[case("ExecStart=/bin/app \"open", ":2: ExecStart=: a quote is never closed")]
#[case("ExecStart=$PROGRAM", ":2: ExecStart=: the program cannot be a variable")]
#[case("ExecStart=bin/app", ":2: ExecStart=: the program must be an absolute path")]
#[case("ExecStart=/bin/app %z", ":2: ExecStart=: an unknown specifier")]
#[case("ExecStart=/bin/app \\xff", ":2: ExecStart=: an escape gives bytes")]
#[case("ExecStart=/a\nExecStart=/b", ":3: ExecStart=: only Type=oneshot")]
#[case("ExecStart=/a \\ \n  --flag", ":2: a space follows the backslash")]
#[case("ExecStart=", "nothing to run")]
#[case("User=nobody # why", ":2: User=: \"nobody # why\" is no name; a comment needs a line")]
#[case("[Unit", ":2: a section header")]
#[case("{% if proxy %}", ":2: this is a template")]
fn what_cannot_be_read_is_refused(#[case] lines: &str, #[case] cause: &str) {
    assert_eq!(Image::with(lines).try_import("app").exits(2).says(cause).stdout, "");
}
