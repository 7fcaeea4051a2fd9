//! What a child inherits: arguments, variables, descriptors, signals, identity and limits.

use nix::sys::resource::{Resource, getrlimit};
use rstest::rstest;
use serde_json::{Value, json};

use crate::fixtures::*;

fn inherited(keys: &[&str]) -> Value {
    start(&[&service("a", "dump", keys)]).dump("a", 1)
}

fn names(table: &Value) -> Vec<&str> {
    table.as_object().unwrap().keys().map(String::as_str).collect()
}

#[rstest]
fn nothing_leaks_from_a_careless_init(
    #[values(Kernel::Current, Kernel::Old)] kernel: Kernel,
    #[values("a", "m", "pre_start")] label: &str,
) {
    let mut s =
        sandbox(&[&service("a", "dump", &[&hook("pre_start", "dump")]), &step("m", "dump", &[])]);
    let careless = "umask 0; exec 7<~/trace 9>~/leak <~/trace env LEAK=1 LISTEN_FDS=1 \
        --block-signal=TERM,HUP,CHLD,USR1 --ignore-signal=INT,QUIT,PIPE,CHLD,USR2 \"$@\"";
    s.launch = Launch { kernel, prefix: vec!["sh", "-c", careless, "sh"], binary: None };
    s.run();
    let dump = s.dump(label, 1);
    assert_eq!(names(&dump["fds"]), ["0", "1", "2"]);
    assert_eq!(dump["fds"]["0"], "/dev/null");
    assert_eq!(dump["status"]["Umask"], "0022");
    assert!(dump["env"]["LEAK"].is_null() && dump["env"]["LISTEN_FDS"].is_null());
    for mask in ["SigBlk", "SigIgn"] {
        // Signals 32 and up belong to the C library and to qemu-user.
        assert_eq!(&dump["status"][mask].as_str().unwrap()[9..], "0000000", "{mask}");
    }
    s.wait_state("m", "done");
    kill_and_await(&s, "a");
    assert_eq!(s.end_stoker(SIGTERM), 0);
}

#[test]
fn the_environment_holds_only_what_is_documented() {
    let s = start(&[&service("a", "dump", &["env = { MINE = 'a b' }"])]);
    let dump = s.dump("a", 1);
    let expected = json!({
        "MINE": "a b",
        "PATH": "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
        "STOKER_EXEC_PID": dump["pid"].to_string(),
        "STOKER_JOB": "a",
        "STOKER_RUNTIME_DIR": s.path("run"),
    });
    assert_eq!(dump["env"], expected);
}

#[test]
fn a_service_has_its_own_session_and_starts_in_the_root_folder() {
    let dump = inherited(&[]);
    assert_eq!(dump["session"], dump["pid"]);
    assert_eq!(dump["directory"], "/");
}

#[test]
fn a_service_shares_stokers_mount_namespace() {
    let s = start(&[&plain()]);
    let namespace = |pid| std::fs::read_link(format!("/proc/{pid}/ns/mnt")).unwrap();
    assert_eq!(namespace(s.ready("a")), namespace(s.supervisor().pid));
}

#[test]
fn directory_umask_nice_and_oom_score_apply() {
    let dump =
        inherited(&["directory = '/usr'", "umask = '0077'", "nice = 19", "oom_score_adj = 900"]);
    assert_eq!(dump["directory"], "/usr");
    assert_eq!(dump["status"]["Umask"], "0077");
    assert_eq!(dump["nice"], 19);
    assert_eq!(dump["oom_score_adj"], 900);
}

#[test]
fn a_service_starts_though_it_cannot_be_shielded_from_the_oom_killer() {
    let s = start(&[&service("a", "dump", &["oom_score_adj = -500"])]);
    if s.dump("a", 1)["oom_score_adj"] != -500 {
        s.wait_complaint("oom_score_adj");
    }
    s.wait_system("ok");
}

#[rstest]
#[case::a_whole_word_splits("$TWO", &["a", "b"])]
#[case::braces_do_not_split("${TWO}", &["a b"])]
#[case::quotes_in_the_value_group("$QUOTED", &["--label", "a b"])]
#[case::unset_is_no_word("$UNSET", &[])]
#[case::unset_in_braces_is_an_empty_word("${UNSET}", &[""])]
#[case::braces_work_mid_word("x${TWO}y", &["xa by"])]
#[case::mid_word_is_left_alone("x$TWO", &["x$TWO"])]
#[case::two_dollars_are_one("$$TWO", &["$TWO"])]
#[case::a_value_is_not_expanded_again("${NESTED}", &["${TWO}"])]
#[case::there_is_no_shell("*; `id` > \"é\"", &["*; `id` > \"é\""])]
fn variables_in_commands(#[case] word: &str, #[case] expected: &[&str]) {
    let s = start(&[
        &format!("[service.a]\ncommand = ['~/engine', 'dump', '--', '{word}']"),
        r#"env = { TWO = "a b", QUOTED = "--label 'a b'", NESTED = "${TWO}" }"#,
    ]);
    assert_eq!(s.dump("a", 1)["args"], json!(expected));
}

#[test]
fn a_program_is_looked_up_in_the_jobs_path() {
    let s =
        start(&["[service.a]\ncommand = ['engine', 'say=found']\nenv = { PATH = '/absent:~/' }"]);
    s.wait_log("a", "found");
}

#[test]
fn environment_files_win_over_env_and_later_ones_over_earlier() {
    let keys =
        ["env = { A = 'env', B = 'env', C = 'env' }", "env_files = ['~/1', '-~/absent', '~/2']"];
    let s = sandbox(&[&service("a", "dump", &keys)]);
    s.write("1", "B=first\nC=first\n");
    s.write("2", "C=second\n");
    s.run();
    let env = &s.dump("a", 1)["env"];
    assert_eq!([&env["A"], &env["B"], &env["C"]], ["env", "first", "second"]);
}

#[test]
fn environment_files_are_read_at_each_start() {
    let s = start(&[&service("a", "dump -- $OPTS", &["env_files = ['-~/default']"])]);
    assert_eq!(s.dump("a", 1)["args"], json!([]));
    s.write("default", "OPTS=\"--debug --dns 10.0.0.1\"\n");
    kill_and_await(&s, "a");
    assert_eq!(s.dump("a", 2)["args"], json!(["--debug", "--dns", "10.0.0.1"]));
}

#[rstest]
#[case::export("export X=1", "1")]
#[case::comments("# X=0\n; X=0\nX=1\nno assignment\n", "1")]
#[case::a_comment_after_a_quote("X=\"a\" # it's X=0\n", "a")]
#[case::a_hash_in_a_value("X=a #b\n", "a #b")]
#[case::spaces("  X =  a  b  \n", "a  b")]
#[case::single_quotes("X='a \\n $B'", "a \\n $B")]
#[case::double_quotes(r#"X="a \"b\" \$C \n""#, r#"a "b" $C \n"#)]
#[case::continued("X=a\\\nb\n", "ab")]
#[case::no_expansion("A=1\nX=$A", "$A")]
fn environment_file_syntax(#[case] text: &str, #[case] expected: &str) {
    let s = sandbox(&[&service("a", "dump", &["env_files = ['~/default']"])]);
    s.write("default", text);
    s.run();
    assert_eq!(s.dump("a", 1)["env"]["X"], expected);
}

#[test]
fn limits_are_as_high_as_allowed_and_core_dumps_are_off() {
    let mut s = sandbox(&[&service("a", "dump", &[])]);
    s.launch.prefix = vec!["prlimit", "--nofile=256:", "--core=1000:"];
    s.run();
    let limits = &s.dump("a", 1)["limits"];
    let (_, inherited_hard) = getrlimit(Resource::RLIMIT_NOFILE).unwrap();
    let hard = limits["nofile"][1].as_u64().unwrap();
    assert!(hard >= inherited_hard);
    assert_eq!(limits["nofile"][0], hard.min(1_048_576));
    assert_eq!(limits["nproc"][0], limits["nproc"][1]);
    assert_eq!(limits["core"], json!([0, 0]));
    if hard < 1_048_576 {
        s.wait_complaint("nofile");
    }
    s.wait_system("ok");
}

#[test]
fn limits_take_a_number_or_a_pair() {
    let dump = inherited(&["limits = { nofile = '100:200', fsize = 1000000 }"]);
    assert_eq!(dump["limits"]["nofile"], json!([100, 200]));
    assert_eq!(dump["limits"]["fsize"], json!([1_000_000, 1_000_000]));
    assert_eq!(dump["limits"]["core"], json!([0, 0]));
}

#[test]
fn a_user_by_name_gets_its_identity_and_can_notify_and_log() {
    skip_if!(!is_root(), "changing user needs root");
    let s = open_to_all(&service("a", "dump say=hello ready", &["user = 'nobody'"]));
    s.run();
    s.ready("a");
    s.wait_log("a", "hello");
    let (dump, user) = (s.dump("a", 1), nix::unistd::User::from_name("nobody").unwrap().unwrap());
    assert_eq!(dump["status"]["Uid"], vec![user.uid.to_string(); 4].join("\t"));
    assert_eq!(dump["status"]["Gid"], vec![user.gid.to_string(); 4].join("\t"));
    assert_eq!(dump["status"]["CapEff"], "0000000000000000");
    assert_eq!(dump["env"]["USER"], "nobody");
    assert_eq!(dump["env"]["HOME"], json!(user.dir));
}

#[test]
fn numbers_need_no_account_and_a_privileged_hook_stays_root() {
    skip_if!(!is_root(), "changing user needs root");
    let [plain, root] = ["plain", "root"].map(|label| engine(&format!("as={label} dump exit=0")));
    let hooks =
        format!("pre_start = [{{ command = {plain} }}, {{ command = {root}, privileged = true }}]");
    let s = open_to_all(&service(
        "a",
        "dump",
        &["user = 4321", "group = '4322'", "groups = [4323]", &hooks],
    ));
    s.run();
    let status = &s.dump("a", 1)["status"];
    assert_eq!(status["Uid"], "4321\t4321\t4321\t4321");
    assert_eq!(status["Gid"], "4322\t4322\t4322\t4322");
    assert!(status["Groups"].as_str().unwrap().split(' ').all(|id| id == "4322" || id == "4323"));
    assert_has(status["Groups"].to_string(), "4323");
    assert_eq!(s.dump("plain", 1)["status"]["Uid"], status["Uid"]);
    assert_eq!(s.dump("root", 1)["status"]["Uid"], "0\t0\t0\t0");
}

#[test]
fn a_user_can_notify_whatever_umask_stoker_was_given() {
    skip_if!(!is_root(), "changing user needs root");
    let mut s = open_to_all(&service("a", "ready", &["user = 4321"]));
    s.launch.prefix = vec!["sh", "-c", "umask 077; exec \"$@\"", "sh"];
    s.run();
    s.ready("a");
}

#[rstest::rstest]
fn a_user_can_read_its_json_file_at_a_reload_and_owns_only_a_private_one(
    #[values(false, true)] secret: bool,
) {
    skip_if!(!is_root(), "changing user needs root");
    let keys = ["user = 4321", "settings = ['s']", "reload = 'SIGHUP'", crate::device::BRIEF_TRIAL];
    let s = open_to_all(&format!(
        "{}[json.f]\npath = '~/run/f.json'\n[settings.s]\napply = 'reload'\n\
         keys.k = {{ type = 'string', secret = {secret}, json = {{ file = 'f', key = 'k' }} }}",
        service("a", "read=run/f.json ready", &keys)
    ));
    s.run();
    s.ready("a");
    let owner = || std::os::unix::fs::MetadataExt::uid(&s.path("run/f.json").metadata().unwrap());
    assert_eq!(owner() == 4321, secret);
    s.ok("set s.k=token");
    assert_eq!(owner() == 4321, secret);
    assert_eq!(s.wait_report("a", "read", 2)["k"], "token");
}
