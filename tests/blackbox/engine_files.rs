//! The presets' hooks around a stand-in engine, on a made-up data root. `tests/engine` has the
//! engines' real files, and the boards have the real engines.

use rstest::rstest;
use serde_json::json;

use crate::fixtures::*;

const NAMES: &str = "é root/image/overlay2/repositories.json";
const OPTIONS: &str = "é root/volumes/v/opts.json";
const COPIES: &str = "é root/stoker/copies/current";
const CHANGED: &str = "é root/stoker/copies/changed";
const FIRST: &str = r#"{"first":["}\"\\",-1.5e3,null]}"#;

/// With no PATH, since no hook may need a shell or any other program.
fn configure(s: &Sandbox) {
    let repairs = ["reserve", "copy", "image-names", "volume-options"].iter().zip(0..).map(
        |(name, order)| {
            format!(
                "[repair.{name}]\nservice = 'a'\nfailures = 1\nmax = 9\norder = {order}
            command = ['builtin:engine-repair', 'stand-in', '{name}']\nloses = 'never this'\n"
            )
        },
    );
    s.configure(&format!(
        "[service.a]
        command = ['/bin/sh', '~/answer', '--config-file', '~/daemon.json']
        env = {{ PATH = '/nowhere' }}
        pre_start = [{{ command = ['builtin:engine-check', 'stand-in'] }}]
        post_start = [{{ command = ['builtin:engine-watch', 'stand-in', 'started'] }}]
        post_stop = [{{ command = ['builtin:engine-watch', 'stand-in', 'stopped'] }}]
        health = [{{ command = ['builtin:engine-watch', 'stand-in', 'running'], interval = '100ms' }}]
        on_shutdown = ['builtin:engine-reload', 'stand-in', 'shutdown']
        {QUICK}\n{}",
        repairs.collect::<String>()
    ));
    s.write("answer", "exec ~/engine");
    s.write("daemon.json", r#"{ "labels": ["\"data-root\":\"/\""], "data-root": "~/\u00e9 root", "live-restore": true }"#);
    s.write(NAMES, FIRST);
    s.write(OPTIONS, FIRST);
}

fn stopped_device() -> Sandbox {
    let s = Sandbox::new("");
    configure(&s);
    s.run();
    s.ready("a");
    s.ok("stop a");
    s
}

fn watched_device() -> Result<Sandbox, &'static str> {
    if programs::is_emulated() {
        return Err(NO_EXEC);
    }
    let s = stopped_device();
    s.ok("start a");
    Ok(s)
}

fn watchers(s: &Sandbox) -> Vec<Pid> {
    let pids = s.processes().into_iter().map(|process| process.pid);
    let is_watcher = |pid: &Pid| {
        std::fs::read(format!("/proc/{pid}/comm")).is_ok_and(|it| it == b"engine-watch\n")
    };
    pids.filter(|pid| is_watcher(pid) && procfs::is_alive(*pid)).collect()
}

#[rstest]
#[case::empty(Some(&b""[..]))]
#[case::zeroed(Some(&[0; 30][..]))]
#[case::half(Some(&FIRST.as_bytes()[..12]))]
#[case::missing(None)]
fn a_damaged_file_is_kept_and_its_copy_takes_its_place(#[case] bytes: Option<&[u8]>) {
    let s = stopped_device();
    bytes.map_or_else(|| s.remove(NAMES), |bytes| s.write_bytes(NAMES, bytes));
    s.ok("start a --no-wait");
    s.ready("a");
    let status = s.wait_system("ok");
    assert_eq!(s.read(NAMES), FIRST);
    assert_eq!(std::fs::read(s.path(&format!("{NAMES}.damaged"))).ok().as_deref(), bytes);
    assert_eq!((&status["repairs"][0]["name"], &status["losses"]), (&json!("copy"), &json!([])));
}

#[test]
fn damage_is_also_found_by_the_quick_look_after_a_crash() {
    let s = stopped_device();
    s.ok("start a");
    s.write(NAMES, "\0");
    kill_and_await(&s, "a");
    assert_eq!(s.read(NAMES), FIRST);
}

#[test]
fn with_no_copy_each_repair_takes_its_own_file_and_names_its_loss() {
    let s = stopped_device();
    s.remove("é root/stoker/copies");
    s.write(&format!("{NAMES}.damaged"), "earlier");
    [NAMES, OPTIONS].into_iter().for_each(|file| s.write(file, "\0\0"));
    s.ok("start a --no-wait");
    s.ready("a");
    let status = s.stoker("status").exits(3).says("lost: the tags of images").says("the volume v");
    assert_lacks(status.text(), "never this");
    assert!(!s.exists(NAMES) && s.exists(&format!("{NAMES}.damaged.2")));
    assert_eq!(s.read(&format!("{NAMES}.damaged")), "earlier");
    assert_eq!(s.read_json(OPTIONS)["MountType"], "damaged");
}

#[test]
fn damage_that_no_repair_mends_is_a_loss_once_the_engine_is_up() {
    let s = stopped_device();
    s.write(&format!("é root/containers/{}/config.v2.json", "a".repeat(64)), "\0");
    s.ok("start a --no-wait");
    s.wait_complaint("which no repair has mended");
    s.ready("a");
}

#[test]
fn an_unreadable_file_holds_the_start_back_and_is_left_alone() {
    let s = stopped_device();
    s.remove(NAMES);
    std::os::unix::fs::symlink("/proc/self/mem", s.path(NAMES)).unwrap();
    s.ok("start a --no-wait");
    s.wait_job("a", "three failures", |job| job["failed"].as_u64() >= Some(3));
    s.wait_complaint("it cannot be read");
    s.write(NAMES, FIRST);
    s.ready("a");
    assert_eq!(s.status()["repairs"], json!([]));
}

#[test]
fn copies_follow_a_change_also_after_their_process_was_killed() {
    let s = or_skip!(watched_device());
    for text in [r#"{"second":1}"#, r#"{"third":1}"#] {
        let watcher = eventually("a watcher", || watchers(&s).pop());
        s.write(NAMES, text);
        until("the copy follows", || s.read(COPIES).contains(&text[2..7]) && !s.exists(CHANGED));
        signal(watcher, SIGKILL);
        s.wait_gone(watcher);
    }
    s.ok("stop a");
    until("no watcher is left", || watchers(&s).is_empty());
}

#[test]
fn a_volume_that_is_made_anew_with_no_options_stays_so() {
    let s = or_skip!(watched_device());
    s.write(NAMES, r#"{"second":1}"#);
    until("the watcher is at work", || s.read(COPIES).contains("second"));
    s.remove("é root/volumes/v");
    s.touch("é root/volumes/v/_data/file");
    until("the copy follows", || !s.read(COPIES).contains("opts.json"));
    s.ok("restart a");
    assert!(!s.exists(OPTIONS));
}

#[test]
fn what_a_repair_of_the_users_has_moved_aside_is_not_put_back() {
    let s = stopped_device();
    s.write("answer", &format!("[ ! -e '~/{NAMES}' ] && exec ~/engine"));
    s.write("etc/60-own.toml", &format!("[repair.own]\nservice = 'a'\nmove_aside = ['~/{NAMES}']"));
    s.ok("reload-config");
    s.ok("start a --no-wait");
    s.wait_event("a", "repair");
    s.wait_trace("a", "start", 2);
    assert!(!s.exists(NAMES));
}

#[test]
fn no_copy_is_taken_after_a_crash() {
    let s = or_skip!(watched_device());
    let watcher = eventually("a watcher", || watchers(&s).pop());
    signal(watcher, SIGSTOP);
    s.write("etc/60-hold.toml", "service.a.wait_for = [{ path = '~/never' }]");
    s.ok("reload-config");
    s.write(NAMES, r#"{"second":1}"#);
    let copies = s.read(COPIES);
    signal(s.pid("a"), SIGKILL);
    s.wait_reason_code("a", "wait_for");
    assert_eq!(s.read(COPIES), copies);
}

#[test]
fn a_shutdown_never_writes_to_the_users_own_file() {
    let s = stopped_device();
    let text = s.read("daemon.json");
    s.ok("start a");
    s.ok("shutdown");
    assert_eq!(s.read("daemon.json"), text);
}

#[rstest]
#[case::until_it_is_mounted(|s: &Sandbox| s.mount("é root", "1m"))]
#[case::until_the_user_gives_it_up(|s: &Sandbox| s.touch("é root/stoker/start-here"))]
fn an_engine_waits_for_the_disk_that_held_its_root(#[case] move_on: fn(&Sandbox)) {
    let s = or_skip!(Sandbox::with_mounts(""));
    s.mount("é root", "1m");
    configure(&s);
    s.run();
    s.ready("a");
    s.cut_power();
    s.execute(&["umount", "~/é root"]).exits(0);
    s.run();
    assert_eq!(s.wait_complaint("waiting for the disk at")["state"], "degraded");
    s.stoker("status").says("stoker/start-here");
    assert!(s.job("a")["pid"].is_null() && s.files("é root").is_empty());
    move_on(&s);
    s.wait_system("ok");
}

/// The keys and variables that `engine-defaults` gives an engine with these keys of its user's.
fn defaults(keys: &str) -> (serde_json::Value, String) {
    let s = sandbox(&["[service.a]
        command = ['/bin/sh', '~/answer', '--config-file', '~/run/daemon.json', '$DOCKER_FIREWALL_OPTS']
        env = { PATH = '/nowhere' }
        env_files = ['-~/run/stand-in.env']
        pre_start = [{ command = ['builtin:engine-defaults', 'stand-in'] }]
        [json.daemon]
        path = '~/run/daemon.json'
        base = '~/daemon.json'
        adjust = '~/run/daemon.adjust'"]);
    s.write("answer", "exec ~/engine");
    s.write("daemon.json", keys);
    s.run();
    s.ready("a");
    // What it has added to the command is not the user's word at the next start.
    s.ok("restart a");
    (s.read_json("run/daemon.adjust"), s.read("run/stand-in.env"))
}

#[rstest]
#[case::nothing("{}", "DOCKER_FIREWALL_OPTS=--iptables=false --ip-forward=false\n")]
#[case::the_users_forwarding(r#"{"ip-forward":true}"#, "DOCKER_FIREWALL_OPTS=--iptables=false\n")]
#[case::the_users_firewall(r#"{"iptables":false}"#, "")]
#[case::hosts(r#"{"iptables":false,"hosts":["fd://"]}"#, "ENGINE_LISTEN_OPTS=\n")]
#[case::hosts_in_a_text(
    r#"{"iptables":false,"labels":["\"hosts\":1"],"log-opts":{"hosts":""}}"#,
    ""
)]
fn no_default_opens_the_device_or_overrules_its_user(#[case] keys: &str, #[case] variables: &str) {
    let (adjusted, written) = defaults(keys);
    assert_eq!((written.as_str(), &adjusted["log-opts"]["max-size"]), (variables, &json!("10m")));
}
