//! Files as Windows and macOS save them, and as people type them.

use rstest::rstest;

use crate::device::*;
use crate::fixtures::*;

fn utf16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.replace('\n', "\r\n").encode_utf16().flat_map(bytes).collect()
}

#[rstest]
#[case::bom(|text: &str| format!("\u{feff}{text}").into_bytes())]
#[case::crlf(|text: &str| text.replace('\n', "\r\n").into_bytes())]
#[case::no_last_newline(|text: &str| text.trim_end().into())]
#[case::utf16_little_endian(|text: &str| utf16(&format!("\u{feff}{text}"), u16::to_le_bytes))]
#[case::utf16_big_endian(|text: &str| utf16(&format!("\u{feff}{text}"), u16::to_be_bytes))]
fn every_kind_of_file_reads_the_same_with(#[case] save: fn(&str) -> Vec<u8>) {
    let s = device();
    for (name, text) in [
        ("user.toml", "[fleet]\nname = \"Zürich 🏔\"\n"),
        (
            "etc/60-env.toml",
            "[service.engine]\nenv_files = ['~/default']\nenv.LINES = '''\na\nb'''\n",
        ),
        ("default", "FIRST=é\nLAST=\"a b\"\n"),
        ("base.json", "{\n  \"name\": \"é\"\n}\n"),
    ] {
        s.write_bytes(name, &save(&s.expand(text)));
    }
    s.run();
    let env = env_of(&s, "engine");
    assert_eq!(
        [&env["FLEET"], &env["LINES"], &env["FIRST"], &env["LAST"]],
        ["Zürich 🏔", "a\nb", "é", "a b"]
    );
    assert_eq!(engine_json(&s)["name"], "é");
}

#[test]
fn hidden_and_backup_files_are_ignored() {
    let s = sandbox(&[&plain()]);
    for name in [
        "._50-test.toml",
        ".DS_Store",
        ".50-test.toml.swp",
        ".#50-test.toml",
        "#50-test.toml#",
        "50-test.toml~",
        "50-test.toml.bak",
        "50-test.toml.dpkg-old",
        "~$50-test.toml",
        "Thumbs.db",
        "System Volume Information/x.toml",
    ] {
        s.write(&format!("etc/{name}"), "\0\x05\x16\x07 garbage");
    }
    s.ok("check");
}

#[rstest]
#[case::curly_quotes("[fleet]\nname = “north”", 2, "curly")]
#[case::curly_single_quotes("[fleet]\nname = ‘north’", 2, "curly")]
#[case::one_curly_quote("[fleet]\nname = \"north”", 2, "curly")]
#[case::an_unquoted_url("[proxy]\nhttp = http://proxy:3128", 2, "quote")]
#[case::an_unquoted_word("[fleet]\nname = north", 2, "quote")]
#[case::the_case_of_a_key("[proxy]\nHTTP = 'http://proxy'", 2, "case")]
#[case::the_case_of_a_section("[Proxy]\nport = 1", 1, "case")]
#[case::the_case_of_true("[engine]\ndebug = True", 2, "case")]
#[case::a_no_break_space("[fleet]\nname\u{a0}= 'north'", 2, "space")]
#[case::rich_text("{\\rtf1\\ansi\\ansicpg1252\\cocoartf2761\n[fleet]\\\n}", 1, "plain text")]
fn the_message_names(#[case] text: &str, #[case] line: u32, #[case] cause: &str) {
    let s = device();
    s.write("user.toml", &text.replace('\n', "\r\n"));
    s.stoker("check").exits(2).says(&format!("user.toml:{line}:")).says(cause);
}

#[test]
fn text_in_a_windows_code_page_is_refused_and_not_guessed_at() {
    let s = device();
    s.write_bytes("user.toml", b"[fleet]\r\nname = \"Z\xfcrich\"\r\n");
    s.stoker("check").exits(2).says("user.toml:2:").says("UTF-8");
}

#[test]
fn curly_quotes_inside_a_value_are_text() {
    let s = device();
    s.write("user.toml", "[fleet]\nname = \"Ann’s “north”\"");
    s.run();
    assert_eq!(env_of(&s, "engine")["FLEET"], "Ann’s “north”");
}

#[test]
fn curly_quotes_around_a_variable_are_named() {
    let s = sandbox(&[&service("a", "", &["env_files = ['~/default']", NO_RETRY])]);
    s.write("default", "# Options\r\nOPTS=“--debug”\r\n");
    s.run();
    assert_has(s.wait_reason("a", "default:2")["reason"].to_string(), "curly");
}

#[rstest]
#[case::empty_user_data("user.toml", "", "user.toml is empty")]
#[case::an_empty_configuration_file("etc/60-agent.toml", "", "60-agent.toml is empty")]
#[case::an_empty_base("base.json", "", "base.json is empty")]
#[case::an_empty_environment_file("default", "", "default is empty")]
#[case::from_notepad("etc/20-agent.toml.txt", "x = 1", "rename it to 20-agent.toml")]
#[case::from_textedit("etc/20-agent.TOML.rtf", "x = 1", "rename it to 20-agent.TOML")]
#[case::a_base_from_notepad("base.json.txt", "{}", "base.json.txt is not read")]
#[case::a_colon("default", "# x\n\nB=2\nA: 1\n", "default:4: this line sets no variable")]
#[case::a_dash_in_a_name("default", "MY-OPTS=1\n", "default:1: this line sets no variable")]
fn what_would_be_lost_in_silence_gets_a_warning(
    #[case] name: &str,
    #[case] text: &str,
    #[case] warning: &str,
) {
    let s = device();
    s.write("etc/70-env.toml", "service.engine.env_files = ['-~/default']");
    s.write(name, text);
    s.stoker("check").exits(0).says(warning);
    s.run();
    s.ready("engine");
    s.wait_complaint(warning);
}

#[rstest]
#[case("base.json", "{\n  // why\n  \"a\": 1\n}", 2, "no comments")]
#[case("base.json", "{\n  \"a\": \"http://b\" /* why */\n}", 2, "no comments")]
#[case("base.json", "# why\n{}", 1, "no comments")]
#[case("base.json", "```json\n{}\n```", 1, "Markdown fence")]
#[case("base.json", "{}\n```", 2, "Markdown fence")]
#[case("base.json", "{ \"a\": NaN }", 1, "finite")]
#[case("base.json", "{ 'a': 1 }", 1, "double quotes")]
#[case("base.json", "{ \"a\": True }", 1, "lower case")]
#[case("base.json", "{\n\u{a0}\"a\": 1 }", 2, "plain space")]
#[case("base.json", "\0\0\0\0\0\0", 1, "power cut")]
#[case("user.toml", "```toml\n[fleet]\n```", 1, "Markdown fence")]
#[case("user.toml", "[fleet]\n// why", 2, "starts with #")]
fn in_any_file_the_message_names(
    #[case] name: &str,
    #[case] text: &str,
    #[case] line: u32,
    #[case] cause: &str,
) {
    let s = device();
    s.write(name, text);
    s.stoker("check").exits(2).says(&format!("{name}:{line}:")).says(cause);
}

#[rstest]
#[case::code_page(b"[fleet]\r\n# Z\xfcrich\r\n".into(), "user.toml:2: not UTF-8 text")]
#[case::no_mark(utf16("[fleet]\n", u16::to_le_bytes), "UTF-16 with no byte order mark")]
fn another_encoding_is_named(#[case] bytes: Vec<u8>, #[case] cause: &str) {
    let s = device();
    s.write_bytes("user.toml", &bytes);
    s.stoker("check").exits(2).says(cause);
}
