//! Properties of the unit parser. The seed is fixed; `PROPTEST_CASES` asks for more cases.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use rstest::rstest;
use stokerd::internals::tools::unit::name::Name;
use stokerd::internals::tools::unit::values::{self, SECOND};
use stokerd::internals::tools::unit::words::{self, Unknown};
use stokerd::internals::tools::unit::{parse, placeholder};

/// Text that is thick with the characters that mean something.
const AWKWARD: &str = r#"([\\"'%@{}\[\]=#;:+!$. \t\n-]|[a-fxuUIi0-9é😀]|\\x|\[Service\]\n){0,40}"#;
const WORD: &str = r#"[a-z\\"' \t\n;$%é😀\x01]{0,8}"#;

/// Writes a word in one of the ways that systemd reads.
fn spell(word: &str, style: u8) -> String {
    let escaped = word.replace('\\', r"\\").replace('\n', r"\n");
    match style {
        0 => format!("\"{}\"", escaped.replace('"', "\\\"")),
        1 => format!("'{}'", escaped.replace('\'', r"\'")),
        2 => word.bytes().fold("''".into(), |text, byte| format!("{text}\\x{byte:02x}")),
        3 => word.bytes().fold("''".into(), |text, byte| format!("{text}\\{byte:03o}")),
        _ => word.chars().fold("''".into(), |text, c| format!("{text}\\U{:08X}", u32::from(c))),
    }
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_text_is_read_or_refused_at_one_of_its_lines(text in AWKWARD) {
        let lines = 1..=text.lines().count();
        match parse(&text) {
            Err(fault) => prop_assert!(lines.contains(&fault.line)),
            Ok(parsed) => {
                prop_assert!(parsed.assignments.is_sorted_by(|a, b| a.line < b.line));
                prop_assert!(parsed.assignments.iter().all(|a| lines.contains(&a.line) && !a.key.is_empty()));
            }
        }
    }

    #[test]
    fn any_value_gives_commands_with_a_program_or_an_error(text in AWKWARD) {
        let commands = words::commands(&text).unwrap_or_default();
        prop_assert!(commands.iter().all(|command| !command.words[0].is_empty()));
        prop_assert!(placeholder(&text).is_none_or(|found| found.len() > 2 && text.contains(found)));
        prop_assert!(Name::new(&text).path().starts_with('/'));
    }

    #[test]
    fn layout_changes_no_assignment(
        entries in vec(("[A-Z][a-z]{0,5}", vec("[a-z=\\[]{1,4}", 0..4), "[ \t]{0,2}", "(\n|\r\n)"), 0..6),
        comment in "([#;][a-z=\\\\]{0,4}\n)?",
    ) {
        let mut text = format!("{comment}[Unit]\n");
        let mut expected = Vec::new();
        for (key, parts, pad, end) in &entries {
            expected.push((text.lines().count() + 1, key.clone(), parts.join(" ")));
            let value = parts.join(&format!("\\{end}{comment}"));
            text += &format!("{pad}{key}{pad}={pad}{value}{pad}{end}{comment}{pad}{end}");
        }
        let parsed = parse(&text).expect("a unit");
        let found: Vec<_> = parsed.assignments.into_iter().map(|a| (a.line, a.key, a.value)).collect();
        prop_assert_eq!((found, parsed.skipped), (expected, vec![]));
    }

    #[test]
    fn every_spelling_of_a_word_reads_back(spellings in vec((WORD, 0..5_u8), 0..6)) {
        let line: String = spellings.iter().map(|(word, style)| format!(" {}", spell(word, *style))).collect();
        let parsed = parse(&format!("[Service]\nExecStart=-/bin/app{line}")).expect("a unit");
        let commands = words::commands(&parsed.assignments[0].value).expect("a command");
        let expected: Vec<_> = spellings.into_iter().map(|(word, _)| word).collect();
        prop_assert!(commands.len() == 1 && commands[0].optional);
        prop_assert_eq!(&commands[0].words[1..], expected);
    }

    #[test]
    fn what_the_strict_reading_takes_the_lenient_one_reads_the_same(text in AWKWARD) {
        let strict = words::next(&mut text.as_str(), Unknown::Refuse);
        prop_assert!(strict.is_err() || strict == words::next(&mut text.as_str(), Unknown::Keep));
    }

    #[test]
    fn doubling_each_percent_sign_protects_any_text(text in AWKWARD) {
        prop_assert_eq!(Name::new("a@b.service").expand(&text.replace('%', "%%")), (text, None));
    }

    #[test]
    fn an_escaped_instance_reads_back(path in "[a-z/é .-]{1,12}") {
        let escape = |byte: u8| if byte == b'/' { "-".into() } else { format!("\\x{byte:02x}") };
        let name = format!("a@{}.service", path.bytes().map(escape).collect::<String>());
        prop_assert_eq!(Name::new(&name).expand("%I").0, path);
    }

    #[test]
    fn the_parts_of_a_time_span_add_up(hours in 0..999_u64, minutes in 0..999_u64, ms in 0..1000_u64, gap in " ?") {
        let span = values::span(&format!("{hours}{gap}h{gap}{minutes}min 2.{ms:03}"), SECOND);
        prop_assert_eq!(span, Some((hours * 3600 + minutes * 60 + 2) * SECOND + ms * 1000));
    }

    #[test]
    fn a_size_is_exact_or_refused(count: u64, shift in 0..64, unit in 0..7_usize) {
        let count: u64 = count >> shift;
        let exact = count.checked_mul(1 << (10 * unit)).filter(|&size| size != values::INFINITY);
        prop_assert_eq!(values::size(&format!("{count}{}", &"BKMGTPE"[unit..=unit])), exact);
    }
}

#[rstest]
#[case("5", Some(5 * SECOND))]
#[case("1M", Some(2_629_800 * SECOND))]
#[case(".5ms", Some(500))]
#[case("infinity", Some(values::INFINITY))]
#[case("", None)]
#[case("-1", None)]
#[case("1.2.3", None)]
#[case("5 parsecs", None)]
fn time_spans(#[case] text: &str, #[case] micros: Option<u64>) {
    assert_eq!(values::span(text, SECOND), micros);
}
