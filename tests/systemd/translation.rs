//! Directives become keys.

use crate::image::Image;
use crate::support::{assert_has, assert_lacks};
use rstest::rstest;
use serde_json::{Value, json};

#[rstest]
#[case(r#"ExecStart=/bin/app "a b" c\td $X ${Y}"#, "command", json!(["/bin/app", "a b", "c\td", "$X", "${Y}"]))]
#[case(r"ExecStart=:/bin/app $X a${Y} \x7f", "command", json!(["/bin/app", "$$X", "a$${Y}", "\x7f"]))]
#[case("ExecStart=/bin/app %n %t 5%%", "command", json!(["/bin/app", "app.service", "/run", "5%"]))]
#[case("ExecStart=/bin/app \"'''\\n\"", "command", json!(["/bin/app", "'''\n"]))]
#[case("ExecStart=/bin/old\nExecStart=\nExecStart=new", "command", json!(["new"]))]
#[case("Type=simple", "ready", json!(null))]
#[case("Type=exec", "ready", json!(null))]
#[case("Type=notify", "ready", json!("notify"))]
#[case("Type=notify-reload\nReloadSignal=USR2", "reload", json!("SIGUSR2"))]
#[case("Type=forking", "ready", json!("fork"))]
#[case("Type=forking\nPIDFile=/run/a.pid", "main_pid_file", json!("/run/a.pid"))]
#[case("[Unit]\nDescription=The %N", "description", json!("The app"))]
#[case("", "restart", json!("never"))]
#[case("Restart=always", "restart", json!(null))]
#[case("Restart=on-failure", "restart", json!("on-failure"))]
#[case("Restart=on-failure\nExecStart=-/bin/app", "restart", json!("never"))]
#[case("Restart=no\nExecStart=/usr/bin/dockerd", "restart", json!(null))]
#[case("SuccessExitStatus=143 TEMPFAIL SIGUSR1", "success", json!([0, 143, 75, "SIGUSR1"]))]
#[case("", "ignore_sigpipe", json!(true))]
#[case("IgnoreSIGPIPE=no", "ignore_sigpipe", json!(null))]
#[case("User=app\nExecStart=!/bin/app", "keep_root", json!(true))]
#[case("User=app\nExecStart=+/bin/app", "user", json!(null))]
#[case("SendSIGKILL=no", "stop_timeout", json!("never"))]
#[case("StandardInput=tty\nTTYPath=/dev/ttyS0", "tty", json!("/dev/ttyS0"))]
#[case("MemoryMax=1M\nCPUQuota=20%\nTasksMax=infinity", "resources", json!({ "memory_max": 1 << 20, "cpu_max": "20%" }))]
#[case("MemoryMax=1G\nExecStart=/usr/bin/dockerd", "resources", json!(null))]
#[case("IOSchedulingClass=3\nCPUAffinity=0 2-3", "scheduling", json!({ "io_class": "idle", "cpus": [0, 2, 3] }))]
#[case("CPUSchedulingPolicy=rr\nCPUSchedulingPriority=9", "scheduling", json!({ "policy": "rr", "priority": 9 }))]
#[case("Type=oneshot\nUser=a\nExecStart=+/a\nExecStart=/b", "pre_run", json!([{ "command": ["/a"], "privileged": true }]))]
#[case("Type=oneshot", "attempts", json!(1))]
#[case("Type=oneshot\nRestart=on-failure", "attempts", json!(null))]
#[case("Type=oneshot\nTimeoutStartSec=3min", "timeout", json!("3m"))]
#[case("Type=oneshot\nRemainAfterExit=yes\nExecStop=/a", "on_stop", json!(["/a"]))]
#[case("Type=oneshot\nRemainAfterExit=yes\nExecReload=/a", "reload", json!(["/a"]))]
#[case("Type=oneshot\nExecStop=/a", "post_run", json!([{ "command": ["/a"] }]))]
#[case("RemainAfterExit=yes\nExecStop=/a", "on_stop", json!(["/a"]))]
#[case("Type=oneshot", "run", json!("boot"))]
#[case("Type=oneshot\n[Unit]\nConditionFirstBoot=yes", "run", json!("once"))]
#[case("NotifyAccess=all", "notify_from", json!("job"))]
#[case("WatchdogSec=6min", "health", json!([{ "watchdog": "6m" }]))]
#[case("WatchdogSec=0", "health", json!(null))]
#[case("Environment=A=1\nEnvironment=\nEnvironment=B=2 \"C=x y\" B=3", "env", json!({ "B": "3", "C": "x y" }))]
#[case("EnvironmentFile=-/etc/%N\nEnvironmentFile=/b", "env_files", json!(["-/etc/app", "/b"]))]
#[case("User=app", "user", json!("app"))]
#[case("SupplementaryGroups=a b\nSupplementaryGroups=c", "groups", json!(["a", "b", "c"]))]
#[case("WorkingDirectory=/srv", "directory", json!("/srv"))]
#[case("UMask=27", "umask", json!("0027"))]
#[case("Nice=-5\nNice=99", "nice", json!(-5))]
#[case("OOMScoreAdjust=-500", "oom_score_adj", json!(-500))]
#[case("LimitNOFILE=1024:infinity\nLimitNPROC=infinity", "limits", json!({ "nofile": "1024:max", "nproc": "max" }))]
#[case("LimitAS=8G\nLimitCPU=1.5s\nLimitNICE=-5", "limits", json!({ "as": 8_u64 << 30, "cpu": 2, "nice": 25 }))]
#[case("", "kill", json!("all"))]
#[case("KillMode=process", "kill", json!("main"))]
#[case("Type=oneshot\nRemainAfterExit=yes", "kill", json!("main"))]
#[case("KillSignal=SIGINT", "stop", json!("SIGINT"))]
#[case("ExecStop=-/bin/halt $MAINPID", "stop", json!(["/bin/halt", "$MAINPID"]))]
#[case("TimeoutStopSec=1min 30s", "stop_timeout", json!("90s"))]
#[case("TimeoutStopSec=5\nTimeoutSec=0", "stop_timeout", json!("never"))]
#[case("RestartSec=500ms", "backoff", json!({ "min": "500ms", "max": "30s" }))]
#[case("RestartSec=1h", "backoff", json!({ "min": "60m", "max": "60m" }))]
#[case("ExecReload=/bin/kill -s HUP $MAINPID", "reload", json!("SIGHUP"))]
#[case("ExecReload=/bin/kill -HUP 77", "reload", json!(["/bin/kill", "-HUP", "77"]))]
#[case("ExecReload=/a\nExecReload=-/b ${X}", "reload", json!(["/bin/sh", "-efc", "/a\n/b \"$X\" || true\n"]))]
#[case("ExecStartPre=-/a ; /b", "pre_start", json!([{ "command": ["/a"], "optional": true }, { "command": ["/b"] }]))]
#[case("User=app\nExecStartPost=+/a", "post_start", json!([{ "command": ["/a"], "privileged": true }]))]
#[case("ExecStopPost=/a", "post_stop", json!([{ "command": ["/a"] }]))]
#[case("StateDirectory=app", "directories", json!([{ "path": "/var/lib/app", "mode": "0755" }]))]
#[case("PIDFile=app.pid", "pid_files", json!([{ "path": "/run/app.pid", "comm": "app" }]))]
#[case("[Unit]\nConditionPathExists=/a", "only_if", json!([{ "path": "/a" }]))]
#[case("[Unit]\nConditionPathExists=!/a", "only_if", json!([{ "absent": "/a" }]))]
#[case("[Unit]\nConditionVirtualization=!container", "only_if", json!(null))]
#[case("ExecCondition=/a b", "only_if", json!([{ "command": ["/a", "b"] }]))]
#[case("[Unit]\nConditionPathExists=/a\nConditionHost=", "only_if", json!(null))]
#[case("[Unit]\nAfter=my\\x2ddata.mount\nRequires=my\\x2ddata.mount", "wait_for", json!([{ "mount": "/my-data" }]))]
#[case("[Unit]\nAfter=mnt-usb.mount", "wait_for", json!([{ "mount": "/mnt/usb", "timeout": "30s" }]))]
#[case("[Unit]\nBindsTo=dev-ttyS0.device", "wait_for", json!([{ "path": "/dev/ttyS0" }]))]
#[case("[Unit]\nRequiresMountsFor=/var/log", "wait_for", json!(null))]
#[case("[Unit]\nRequires=sys-subsystem-net-devices-br\\x2d0.device", "wait_for", json!([{ "interface": "br-0" }]))]
#[case("[Unit]\nAfter=network-online.target", "wait_for", json!([{ "route": "default", "timeout": "30s" }]))]
fn a_directive_becomes_a_key(#[case] lines: &str, #[case] key: &str, #[case] value: Value) {
    assert_eq!(Image::with(lines).import("app").job("app")[key], value);
}

#[test]
fn a_path_waits_for_the_known_mounts_above_it() {
    let image = Image::with("[Unit]\nRequiresMountsFor=/var/lib/app/db");
    image.0.write(
        "image/etc/fstab",
        "/dev/a / ext4\n/dev/b /var ext4\n#/dev/c /var/lib ext4\n/dev/d /var/li ext4\n",
    );
    image.0.write("image/etc/systemd/system/var-lib-app.mount", "[Mount]\n");
    let expected = json!([{ "mount": "/var/lib/app" }, { "mount": "/var" }]);
    assert_eq!(image.import("app").job("app")["wait_for"], expected);
}

fn pair(a: &str, b: &str) -> Image {
    let unit = |lines| format!("[Service]\nExecStart=/bin/true\n[Unit]\n{lines}\n");
    Image::new(&[("a.service", &unit(a)), ("b.service", &unit(b))])
}

#[rstest]
#[case("Requires=b.service\nAfter=b.service", "", json!(["b"]), json!(null))]
#[case("BindsTo=b.service", "", json!(["b"]), json!(null))]
#[case("Requires=b.service\nRequires=", "", json!(["b"]), json!(null))]
#[case("Wants=b.service\nAfter=b.service", "", json!(null), json!(["b"]))]
#[case("Wants=b.service", "", json!(null), json!(null))]
#[case("", "Before=a.service", json!(null), json!(["b"]))]
#[case("", "[Install]\nRequiredBy=a.service", json!(["b"]), json!(null))]
#[case("Requires=other.service", "[Install]\nAlias=other.service", json!(["b"]), json!(null))]
fn dependencies_link_imported_units(
    #[case] a: &str,
    #[case] b: &str,
    #[case] needs: Value,
    #[case] after: Value,
) {
    let import = pair(a, b).import("a b");
    assert_eq!((&import.job("a")["needs"], &import.job("a")["after"]), (&needs, &after));
}

#[rstest]
fn what_one_unit_does_to_another_is_lost_if_both_run(
    #[values("PartOf", "ReloadPropagatedFrom", "Conflicts")] key: &str,
) {
    let image = pair(&format!("{key}=b.service"), "");
    image.import("a b").notes(&format!("a.service:4: {key}="), "LOST");
    assert_lacks(image.import("a").notes, "LOST");
}

#[test]
fn a_requirement_against_the_order_gives_way() {
    let import = pair("Requires=b.service", "Requires=a.service\nAfter=a.service").import("a b");
    assert_eq!(import.job("b")["needs"], json!(["a"]));
    import.notes("a.service:4: Requires=", "each would wait for the other");
}

#[test]
fn an_imported_one_shot_runs_its_commands_in_order() {
    let image = Image::with(
        "Type=oneshot\nEnvironment=\"TWO=a *\"\nExecStartPre=-/bin/false\n\
         ExecStart=/bin/sh -c 'printf \"[%%s]\" \"$@\" >>~/out' sh $TWO ${TWO} $$TWO \"it's\" `id`\n\
         ExecStartPost=/bin/sh -c 'echo after >>~/out'",
    );
    image.0.configure(&image.import("app").toml);
    image.0.run();
    image.0.ok("wait app");
    assert_eq!(image.0.read("out"), "[a][*][a *][$TWO][it's][`id`]after\n");
}

#[rstest]
#[case("ConditionPathExists=!~/image", false)]
#[case("ConditionPathIsDirectory=~/image", true)]
#[case("ConditionPathIsDirectory=!~/image", false)]
#[case("ConditionDirectoryNotEmpty=!~/image", false)]
#[case("ConditionPathExistsGlob=~/ima*", true)]
#[case("ConditionPathExistsGlob=~/ima*x", false)]
#[case("ConditionPathExists=|/absent\nConditionPathExists=|~/image", true)]
#[case("ConditionPathExists=|/absent\nConditionPathExists=|!~/image", false)]
#[case("ConditionKernelCommandLine=no.such'word", false)]
#[case("ConditionKernelCommandLine=!no.such.word", true)]
#[case("ConditionHost=*", true)]
#[case("ConditionCPUs=1", true)]
#[case("ConditionCPUs=>9999", false)]
#[case("ConditionHost=no.such.host", false)]
#[case("ConditionVirtualization=vm", false)]
fn a_false_condition_skips_the_job(#[case] lines: &str, #[case] runs: bool) {
    let image = Image::with(&format!("Type=oneshot\nExecStart=/bin/touch ~/ran\n[Unit]\n{lines}"));
    image.0.configure(&image.import("app").toml);
    image.0.run();
    image.0.ok("wait app");
    assert_eq!(image.0.exists("ran"), runs);
}

#[test]
fn a_daemon_that_exits_on_purpose_is_left_alone() {
    let image = Image::with("Restart=on-failure\nExecStart=/bin/true");
    image.0.configure(&image.import("app").toml);
    image.0.run();
    assert_eq!(image.0.wait_reason_code("app", "finished")["restarts"], 0);
}

#[test]
fn importing_runs_nothing() {
    let image = Image::with("ExecStartPre=/bin/touch ~/ran\nExecStart=/bin/touch ~/ran");
    image.import("app");
    assert!(!image.0.exists("ran"));
}

#[test]
fn what_needs_no_key_is_in_a_comment_and_no_note() {
    let lines = "Restart=always\nDelegate=yes\n[Unit]\nDescription=The %N\n[Install]\nWantedBy=multi-user.target";
    let import = Image::with(lines).import("app");
    assert_eq!(import.notes, "");
    assert_has(&import.toml, "Restart=always, WantedBy=multi-user.target, Delegate=yes");
}

#[test]
fn json_holds_the_toml_and_the_notes() {
    let image = Image::with("RootDirectory=/srv");
    let output = image.try_import("app --json").exits(0);
    let report = output.json();
    assert_eq!(report["toml"], image.import("app").toml);
    assert_eq!(
        (&report["notes"][0]["directive"], &report["notes"][0]["line"]),
        (&json!("RootDirectory"), &json!(2))
    );
    assert_eq!([&report["notes"][0]["lost"], &report["notes"][1]["lost"]], [true, false]);
    assert_lacks(output.stderr, "RootDirectory");
}

#[rstest]
#[case::crlf(|text: &str| text.replace('\n', "\r\n").into_bytes())]
#[case::bom(|text: &str| format!("\u{feff}{text}").into_bytes())]
#[case::utf16(|text: &str| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect())]
#[case::no_last_newline(|text: &str| text.trim_end().into())]
fn a_file_from_another_editor_reads_the_same(#[case] save: fn(&str) -> Vec<u8>) {
    let image = Image::new(&[]);
    image.0.write_bytes(
        "image/etc/systemd/system/app.service",
        &save("[Service]\nExecStart=/bin/app \\\n  é\n"),
    );
    assert_eq!(image.import("app").job("app")["command"], json!(["/bin/app", "é"]));
}
