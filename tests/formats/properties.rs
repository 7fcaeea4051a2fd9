//! Seeded property tests. `PROPTEST_CASES` asks for more cases.

use super::invariants;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed};
use stokerd::internals::base::process::{Exit, Process};
use stokerd::internals::base::text::{self, env_file};
use stokerd::internals::base::time::{Span, Time};
use stokerd::internals::protocol::notify::{self, Notice};
use stokerd::internals::protocol::{Changing, LogPosition, Request, StopFor};
use stokerd::internals::store::journal::Entry;
use stokerd::internals::store::paths::RuntimeDir;
use stokerd::internals::store::records::format::{Hold, Phase, Record, Revision};
use stokerd::internals::store::records::{self, Records};
use stokerd::internals::store::{log, versioned};

const NOTIFY: &str =
    r"(READY=|STATUS=|WATCHDOG=|WATCHDOG_USEC=|trigger|[01\n\r\x00\x1b é😀=]|9{19}|x{100}){0,12}";
const ENV: &str = r#"(export |[A-B_1]=|[\\"'#;$ {}\t\n\r“é]|x){0,30}"#;

/// A fixture with a few bytes changed, and perhaps cut short.
fn damaged(samples: Vec<&'static [u8]>) -> impl Strategy<Value = Vec<u8>> {
    let changes = vec((any::<Index>(), select(&b"0-9\"{}[],:\n\0 az"[..])), 0..3);
    (select(samples), changes, any::<Option<Index>>()).prop_map(|(sample, changes, cut)| {
        let mut bytes = sample.to_vec();
        changes.iter().for_each(|(at, byte)| *at.get_mut(&mut bytes) = *byte);
        bytes.truncate(cut.map_or(bytes.len(), |at| at.index(bytes.len())));
        bytes
    })
}

fn requests() -> impl Strategy<Value = Request> {
    let name = || ".{1,8}";
    prop_oneof![
        (proptest::option::of(name()), any::<Option<u64>>())
            .prop_map(|(name, seen)| Request::Status { name, seen }),
        name().prop_map(Request::Restart),
        (name(), any::<u64>()).prop_map(|(name, ms)| Request::Stop(name, StopFor::Span(Span(ms)))),
        (name(), any::<i32>()).prop_map(|(name, signal)| Request::Kill(name, signal)),
        (
            vec("(?s).{0,12}", 0..4),
            select(&[Changing::Make, Changing::Preview, Changing::Repeat, Changing::Await])
        )
            .prop_map(|(edits, how)| Request::Change { edits, how }),
    ]
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_notify_message_is_safe_to_show(message in NOTIFY) {
        invariants::notify(message.as_bytes());
    }

    #[test]
    fn unknown_assignments_hide_no_known_one(before in "[A-Q_]{1,9}=.{0,9}", status in "[a-z =é]{0,40}") {
        let message = format!("{before}\nSTATUS={status}\nREADY=1");
        prop_assert_eq!(notify::parse(message.as_bytes()), [Notice::Status(status), Notice::Ready]);
    }

    #[test]
    fn any_environment_file_is_read_or_refused_by_line(file in ENV) {
        invariants::env_file(file.as_bytes());
    }

    #[test]
    fn a_quoted_value_stays_text(assignments in vec(("[A-Z_][a-z0-9]{0,4}", "(?s).{0,12}"), 0..5)) {
        prop_assert_eq!(env_file::parse(&invariants::write_env_file(&assignments)).unwrap(), assignments);
    }

    #[test]
    fn an_editor_changes_no_text(lines in vec("[a-z=é😀\" ]{1,9}", 1..5), end in select(&["\n", "\r\n", "\r"][..]), last: bool, form in 0..4) {
        let saved = format!("\u{feff}{}{}", lines.join(end), if last { end } else { "" });
        let bytes: Vec<u8> = match form {
            0 => saved[3..].into(),
            1 => saved.into(),
            2 => saved.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            _ => saved.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        };
        prop_assert_eq!(text::decode(&bytes).unwrap(), lines.join("\n") + "\n");
    }

    #[test]
    fn a_request_arrives_as_it_was_sent(request in requests()) {
        prop_assert_eq!(Request::parse(request.encode().as_bytes()), Some(request));
    }

    #[test]
    fn a_damaged_request_is_refused_or_whole(bytes in damaged(vec![b"[\"stop\",\"a\",\"900\"]", b"[\"status\",\"\",\"7\"]", b"[\"change\",\"a.b=1\"]"])) {
        invariants::request(&bytes);
    }

    #[test]
    fn damaged_state_is_refused_or_whole(bytes in damaged(super::fixtures::ALL.to_vec())) {
        invariants::stored_state(&bytes);
    }

    #[test]
    fn a_damaged_configuration_is_refused_by_line(bytes in damaged(vec![include_bytes!("../../config/docker.toml")])) {
        invariants::configuration(&bytes);
    }

    #[test]
    fn a_journal_entry_that_is_cut_short_never_reads(done: Option<u32>, started: bool, cut: Index) {
        let text = Entry { done, started }.encode();
        prop_assert_eq!(versioned::decode(text.as_bytes()), Some(Entry { done, started }));
        prop_assert_eq!(versioned::decode::<Entry>(&text.as_bytes()[..cut.index(text.len() - 1)]), None);
    }

    #[test]
    fn the_largest_record_fits_its_slot(id in 0..40_usize, said in r#"["\\é]{240}"#) {
        let process = Some(Process { pid: i32::MAX, start: u64::MAX });
        let (time, count) = (Time(1 << 42), u32::MAX);
        let record = Record {
            name: format!("a{}", "\\".repeat(63)), phase: Phase::ShutdownHook, processes: [process; 3],
            progress: text::one_line(&said, notify::MAX_STATUS), failure: text::one_line(&said, 240),
            revision: Revision { keys: u64::MAX, restart: u64::MAX, reload: u64::MAX, routes: [u64::MAX; 2] },
            hold: Some(Hold { until: Time::NEVER, forever: false }), last_exit: Some(Exit::Signal(64)),
            since: time, deadline: Time::NEVER, trying: Some(time), unmet: Some(time), step_pid: Some(i32::MAX),
            starts: count, ended: count, failed: count, failures: count, recoveries: count, recovering: Some(count),
            version: count, repairs: count, leftovers: vec![[1 << 22, 1]; 4], ..Record::default()
        };
        let folder = tempfile::tempdir().unwrap();
        let dir = RuntimeDir(folder.path().to_str().unwrap().into());
        Records::open(&dir).unwrap().write(id, &Records::encode(record.clone())).unwrap();
        let contents = records::decode(&std::fs::read(records::path(&dir)).unwrap());
        prop_assert_eq!((contents.records, contents.damaged), (vec![(id, record)], false));
    }

    #[test]
    fn a_log_keeps_its_newest_whole_lines_within_its_limit(lines in vec("[a-z]{1,40}\n", 1..120)) {
        let temporary = tempfile::tempdir().unwrap();
        let folder = temporary.path().to_str().unwrap();
        let mut writer = log::Log::new(folder.into(), 1024);
        let (mut followed, mut at) = (Vec::new(), LogPosition::default());
        for line in &lines {
            writer.append(line.as_bytes());
            followed.extend(log::parts(folder, &mut at).0.into_iter().flat_map(|(_, part)| part));
        }
        let all = lines.concat();
        let kept = String::from_utf8(log::tail(folder, usize::MAX).0).unwrap();
        prop_assert_eq!(&followed, all.as_bytes());
        prop_assert!(kept.len() <= 1024 && kept.len() >= all.len().min(512 - 41));
        let is_whole = kept == all || all.ends_with(&format!("\n{kept}"));
        prop_assert!(is_whole);
    }
}
