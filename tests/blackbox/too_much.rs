//! Input past a stated limit is refused, with that limit.

use rstest::rstest;

use crate::fixtures::*;

#[rstest]
#[case::files(8200, 1, "the limit is 8192")]
#[case::bytes(18, 1_000_000, "the limit is 8 MiB")]
fn the_files_of_a_configuration(#[case] count: usize, #[case] size: usize, #[case] limit: &str) {
    let s = sandbox(&[&plain()]);
    for number in 0..count {
        let text = format!("service.a.env.V{number} = '{}'", "x".repeat(size));
        s.write(&format!("etc/60-{number}.toml"), &text);
    }
    s.stoker("check").exits(2).says(limit);
}

#[test]
fn the_keys_of_settings() {
    let keys: String = (0..=1024).map(|n| format!("keys.k{n}.type = 'int'\n")).collect();
    let s = sandbox(&[&plain(), "[settings.s]\napply = 'reload'", &keys]);
    s.stoker("check").exits(2).says("the limit is 1024");
}

#[rstest]
#[case(format!("calendar = {:?}", ["daily"; 257]), "the limit is 256")]
#[case("every = '1ms'".into(), "the limit is 10ms")]
fn a_schedule(#[case] keys: String, #[case] limit: &str) {
    let s = sandbox(&[&step("a", "", &[&format!("schedule = {{ {keys} }}")])]);
    s.stoker("check").exits(2).says(limit);
}

#[rstest]
#[case::heard("job", 10, "exit 0")]
#[case::too_long("job", 5000, "the limit is 4096 bytes\nexit 2")]
#[case::not_admitted("main", 10, "notify_from does not admit this process\nexit 1")]
fn a_notify_message(#[case] access: &str, #[case] size: usize, #[case] said: &str) {
    let script =
        shell(&format!("stoker notify STATUS={}; echo exit $?; exec sleep 1000", "x".repeat(size)));
    let s = start(&[&format!(
        "[service.a]\ncommand = {script}\nready = 'notify'\nnotify_from = '{access}'"
    )]);
    assert_has(s.wait_log("a", "exit "), said);
}

#[test]
fn the_last_lines_of_a_long_log_take_little_memory() {
    skip_if!(programs::is_emulated(), "the limit would be the emulator's");
    let script = shell("head -c 3000000 /dev/zero | tr '\\0' '\\n'; echo end; exec sleep 1000");
    let s = start(&[&format!("[service.a]\ncommand = {script}\nlog_size = '8M'")]);
    let command =
        format!("ulimit -d 32768; {}", s.stoker_argv(&["logs", "a", "-n", "3"]).join(" "));
    until("the end", || s.execute(&["sh", "-c", &command]).exits(0).stdout == "\n\nend\n");
}
