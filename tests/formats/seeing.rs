//! The files of times and of the boot before, as a release wrote them.

use serde_json::Value;
use stokerd::internals::base::time::Time;
use stokerd::internals::protocol::{Ended, Kind, SyslogStatus, to_json};
use stokerd::internals::store::boots::{Finding, Kept};
use stokerd::internals::store::history::{self, History};
use stokerd::internals::store::{times, versioned};

#[track_caller]
fn whole<T: serde::Serialize + serde::de::DeserializeOwned>(bytes: &[u8]) -> T {
    let read: T = versioned::decode(bytes).unwrap();
    let mut again = to_json(&read);
    again["version"] = 1.into();
    assert_eq!(again, serde_json::from_slice::<Value>(bytes).unwrap());
    read
}

#[test]
fn the_records_of_version_1_lose_no_field() {
    let kept: Kept = whole(include_bytes!("v1/boot.json"));
    assert_eq!((kept.end.ended, kept.lines[0].line.as_str()), (Some(Ended::Reboot), "2000"));
    assert!(whole::<Finding>(include_bytes!("v1/last-boot-found.json")).settled);
    whole::<SyslogStatus>(include_bytes!("v1/syslog.json"));
}

#[test]
fn stamps_of_version_1_are_read_as_far_as_they_are_whole() {
    let bytes = include_bytes!("v1/times");
    let stamps = [(0, Time(5_653_329)), (8924, Time(5_661_442))];
    for length in 0..=bytes.len() {
        assert_eq!(times::decode(&bytes[..length]), stamps[..(length / 16).saturating_sub(1)]);
    }
    assert_eq!(times::decode(&bytes[1..]), []);
}

#[test]
fn an_entry_of_the_history_without_a_kind_is_a_failure() {
    let stored: History = versioned::decode(include_bytes!("v1/history.json")).unwrap();
    let entry = history::typed(&stored.exits[0]);
    assert!(entry.kind == Kind::Failure && !entry.cause.is_empty());
}

#[test]
fn a_backlog_of_version_1_loses_no_field() {
    use stokerd::internals::store::{backlog, paths::RuntimeDir};
    const BACKLOG: &[u8] = include_bytes!("v1/backlog.json");
    let folder = tempfile::tempdir().unwrap();
    let dir = RuntimeDir(folder.path().to_str().unwrap().into());
    std::fs::create_dir_all(dir.job("a")).unwrap();
    std::fs::write(format!("{}/backlog.json", dir.job("a")), BACKLOG).unwrap();
    crate::fixtures::assert_kept(BACKLOG, &backlog::read(&dir, "a").unwrap(), &["version"]);
}
