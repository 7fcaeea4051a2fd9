//! What must hold for any input at all. The property tests and the fuzzer share these.

use stokerd::internals::base::text::{self, env_file, expand};
use stokerd::internals::plan::settings::Stored;
use stokerd::internals::protocol::{Request, notify};
use stokerd::internals::store::device::Holds;
use stokerd::internals::store::history::History;
use stokerd::internals::store::journal::Entry;
use stokerd::internals::store::records::{self, Records};
use stokerd::internals::store::{accepted, versioned};

pub fn notify(bytes: &[u8]) {
    for notice in notify::parse(bytes) {
        match notice {
            notify::Notice::Status(status) => {
                assert!(status.len() <= notify::MAX_STATUS && !status.contains(char::is_control));
            }
            notify::Notice::Ready => assert!(bytes.windows(7).any(|word| word == b"READY=1")),
            notify::Notice::WatchdogPeriod(period) => assert!(period.0 > 0),
            notify::Notice::MainPid(pid) => assert!(pid > 1),
            notify::Notice::WatchdogPing
            | notify::Notice::WatchdogTrigger
            | notify::Notice::Reloading
            | notify::Notice::Stopping
            | notify::Notice::App(_)
            | notify::Notice::Extend(_) => {}
        }
    }
}

/// Whatever is read can be written out quoted, and reads the same again.
pub fn env_file(bytes: &[u8]) {
    let Ok(text) = text::decode(bytes) else { return };
    assert!(!text.contains(['\0', '\r']));
    match env_file::parse(&text) {
        Err(error) => assert!(error.line.is_some_and(|line| line <= text.lines().count())),
        Ok(assignments) => {
            assert_eq!(env_file::parse(&write_env_file(&assignments)).unwrap(), assignments);
            let words: Vec<String> = text.lines().take(20).map(String::from).collect();
            assert_eq!(expand::command(&words, &assignments).first(), words.first());
        }
    }
}

pub fn write_env_file(assignments: &[(String, String)]) -> String {
    let quote = |value: &str| value.replace('\\', "\\\\").replace('"', "\\\"");
    assignments.iter().map(|(name, value)| format!("{name}=\"{}\"\n", quote(value))).collect()
}

pub fn request(bytes: &[u8]) {
    if let Some(request) = Request::parse(bytes) {
        let line = request.encode();
        assert_eq!(line.find('\n'), Some(line.len() - 1));
        assert_eq!(Request::parse(line.as_bytes()), Some(request));
    }
}

fn survives_rewriting<T>(bytes: &[u8])
where
    T: serde::Serialize + serde::de::DeserializeOwned + PartialEq + std::fmt::Debug,
{
    // A float may not come back to the last bit; stoker stores none.
    let has_float =
        bytes.windows(2).any(|pair| pair[0].is_ascii_digit() && b".eE".contains(&pair[1]))
            || bytes.windows(19).any(|run| run.iter().all(u8::is_ascii_digit));
    if let Some(stored) = versioned::decode::<T>(bytes).filter(|_| !has_float) {
        assert_eq!(versioned::decode(versioned::encode(1, &stored).as_bytes()), Some(stored));
    }
}

/// Any bytes, taken as each stored format in turn.
pub fn stored_state(bytes: &[u8]) {
    survives_rewriting::<Entry>(bytes);
    survives_rewriting::<Stored>(bytes);
    survives_rewriting::<Holds>(bytes);
    survives_rewriting::<History>(bytes);
    for (_, record) in records::decode(bytes).records {
        assert!(
            !record.name.contains('/')
                && record.processes.iter().flatten().all(|process| process.pid > 1)
        );
        assert_eq!(
            serde_json::from_str::<records::Record>(&Records::encode(record.clone())).unwrap(),
            record
        );
    }
    if let Some(plan) = accepted::decode(bytes) {
        let again = accepted::decode(accepted::encode(&plan.facts, &plan.tree).as_bytes()).unwrap();
        assert_eq!(again.plan.jobs, plan.plan.jobs);
    }
}

/// A valid configuration gives the same plan from its stored tree; an error names its place.
pub fn configuration(bytes: &[u8]) {
    let Ok(text) = text::decode(bytes) else { return };
    let loaded = stokerd::internals::config::load_text("file", text);
    assert!(
        loaded.errors.iter().all(|error| error.starts_with("file:") || error.starts_with("and ")),
        "{:?}",
        loaded.errors
    );
    assert!(loaded.plan.jobs.iter().all(|job| !job.command.is_empty()));
    if loaded.errors.is_empty() {
        let (plan, whole) = stokerd::internals::config::decode(
            &serde_json::from_str(&loaded.tree.to_string()).unwrap(),
        );
        assert!(whole);
        assert_eq!(plan.jobs.len(), loaded.plan.jobs.len());
    }
}
