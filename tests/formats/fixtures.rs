//! Files that a release wrote. Every later release must read them whole, so they never change:
//! a new version of a format gets a new folder.

use serde_json::{Value, json};
use stokerd::internals::base::process::Exit;
use stokerd::internals::plan::settings::Stored;
use stokerd::internals::plan::{Ready, Repair, Run};
use stokerd::internals::policy::saved;
use stokerd::internals::store::device::Holds;
use stokerd::internals::store::history::History;
use stokerd::internals::store::journal::Entry;
use stokerd::internals::store::records::{self, Record, Records, format::Phase};
use stokerd::internals::store::{accepted, device, images, reboots, schedule, versioned};

const RECORDS: &[u8] = include_bytes!("v1/records");
const PLAN: &[u8] = include_bytes!("v1/plan.json");
const STEP: &[u8] = include_bytes!("v1/step.json");
const SETTINGS: &[u8] = include_bytes!("v1/settings.json");
const HOLDS: &[u8] = include_bytes!("v1/holds.json");
const HISTORY: &[u8] = include_bytes!("v1/history.json");
const PLAN_ON_TRIAL: &[u8] = include_bytes!("v1/plan-on-trial.json");
const SETTINGS_ON_TRIAL: &[u8] = include_bytes!("v1/settings-on-trial.json");
/// With the fields for repairs, reswitches and schedules.
const RECORDS_MENDING: &[u8] = include_bytes!("v1/records-mending");
const RECORDS_REBOOTING: &[u8] = include_bytes!("v1/records-rebooting");
const REBOOTS: &[u8] = include_bytes!("v1/reboots.json");
const SWITCHES: &[u8] = include_bytes!("v1/switches.json");
const SCHEDULE: &[u8] = include_bytes!("v1/schedule.json");
const IMAGES: &[u8] = include_bytes!("v1/images.json");
pub const ALL: [&[u8]; 14] = [
    IMAGES,
    RECORDS,
    PLAN,
    STEP,
    SETTINGS,
    HOLDS,
    HISTORY,
    PLAN_ON_TRIAL,
    SETTINGS_ON_TRIAL,
    RECORDS_MENDING,
    RECORDS_REBOOTING,
    REBOOTS,
    SWITCHES,
    SCHEDULE,
];

/// Asserts that all of the stored object is in what was read from it, which may have more.
#[track_caller]
pub fn assert_kept(stored: &[u8], read: &impl serde::Serialize, but: &[&str]) {
    fn within(stored: &Value, read: &Value) -> bool {
        match stored {
            Value::Object(fields) => fields.iter().all(|(key, value)| within(value, &read[key])),
            Value::Array(items) => items.iter().zip(0..).all(|(item, at)| within(item, &read[at])),
            _ => stored == read,
        }
    }
    let mut stored: Value = serde_json::from_slice(stored).unwrap();
    stored.as_object_mut().unwrap().retain(|key, _| !but.contains(&key.as_str()));
    let read = serde_json::to_value(read).unwrap();
    assert!(within(&stored, &read), "{stored}\nwas read as\n{read}");
}

#[test]
fn run_records_with_the_later_fields_lose_none() {
    for (bytes, jobs) in [(RECORDS_MENDING, 5), (RECORDS_REBOOTING, 0)] {
        let contents = records::decode(bytes);
        assert_eq!((contents.records.len(), contents.damaged), (jobs, false));
        // That release did not note the updater's answer, so it is asked again.
        let header = String::from_utf8_lossy(&bytes[..1920]).replace("\"trial\"", "\"asking\"");
        assert_kept(header.as_bytes(), &contents.header.unwrap().memo, &["version", "boot_id"]);
        for (id, record) in &contents.records {
            assert_kept(&bytes[(id + 1) * 2048..][..1920], record, &["recoveries"]);
        }
    }
}

#[test]
fn counts_switches_and_schedules_of_version_1_are_found_in_their_places() {
    let folder = tempfile::tempdir().unwrap();
    let state = folder.path().to_str().unwrap();
    std::fs::create_dir(format!("{state}/schedules")).unwrap();
    for (name, bytes) in
        [("reboots", REBOOTS), ("switches", SWITCHES), ("schedules/prune", SCHEDULE)]
    {
        std::fs::write(format!("{state}/{name}.json"), bytes).unwrap();
    }
    assert_eq!([(); 2].map(|()| reboots::count(state, false, 2).unwrap()), [true, false]);
    assert_eq!(schedule::read(state, "prune").unwrap(), 1_798_354_518);
    assert_kept(
        SWITCHES,
        &device::read_switches(state).unwrap().or_blank(&mut Vec::new()),
        &["version"],
    );
}

#[test]
fn the_record_of_images_of_version_1_loses_no_field() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("images.json"), IMAGES).unwrap();
    let read = images::read(folder.path().to_str().unwrap(), &mut Vec::new());
    assert_kept(IMAGES, &read.unwrap(), &["version"]);
}

#[test]
fn the_roster_of_containers_of_version_1_loses_no_field() {
    let (stored, folder) = (include_bytes!("v1/containers.json"), tempfile::tempdir().unwrap());
    std::fs::write(folder.path().join("containers.json"), stored).unwrap();
    let read = stokerd::internals::store::roster::read(folder.path().to_str().unwrap());
    let stokerd::internals::policy::Recalled { roster, is_of_this_boot } = read.unwrap();
    assert_kept(stored, &roster, &["version", "boot_id"]);
    assert!(!is_of_this_boot);
}

#[test]
fn run_records_of_version_1_lose_no_field() {
    let contents = records::decode(RECORDS);
    assert!(contents.header.is_some() && !contents.damaged);
    let states: Vec<_> = contents
        .records
        .iter()
        .map(|(id, record)| (*id, record.name.as_str(), record.phase))
        .collect();
    assert_eq!(
        states,
        [(0, "agent", Phase::Idle), (1, "move", Phase::Done), (2, "engine", Phase::Ready)]
    );
    for (id, record) in &contents.records {
        let through_policy = Record::from(saved::Job::from(record.clone()));
        assert_kept(&RECORDS[(id + 1) * 2048..][..1920], record, &["recoveries"]);
        // A deadline means nothing in a phase that has none.
        assert_eq!(&Record { deadline: record.deadline, ..through_policy }, record);
    }
}

#[test]
fn the_runs_of_recover_in_an_old_record_count_for_its_repair() {
    let mut record = Record { recoveries: 2, recovering: Some(1), ..Record::default() };
    records::migrate::record(&mut record, None);
    let (repairs, id) = (saved::Job::from(record).repairs, Repair::id_of("(recover)"));
    assert_eq!(repairs.tallies, [saved::RepairTally { id, streak: 0, runs: 2 }]);
    assert_eq!((repairs.under_way, repairs.awaited_step), (Some(id), Some(1)));
}

#[test]
fn a_runners_result_of_version_1_is_found() {
    let file =
        std::fs::File::open(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/formats/v1/records"))
            .unwrap();
    let runner = stokerd::internals::base::process::Process { pid: 17017, start: 0 };
    assert_eq!(Records(file).result(1, runner), Some(Exit::SUCCESS));
}

/// Otherwise an upgrade would restart the engine.
#[test]
fn a_plan_of_version_1_still_matches_its_running_service() {
    let accepted = accepted::decode(PLAN).unwrap();
    let (plan, layers) = (&accepted.plan, &accepted.facts.layers);
    assert!(plan.jobs[1].runs(Run::Once));
    let (engine, record) = (&plan.jobs[2], &records::decode(RECORDS).records[2].1);
    assert!(engine.ready == Ready::Exec && record.processes[0].is_some());
    assert_eq!(engine.fingerprint, record.revision.keys);
    assert_eq!(
        layers.fingerprint(
            &plan.schema,
            &engine.settings,
            stokerd::internals::plan::settings::Apply::Restart
        ),
        record.revision.restart
    );
    assert_eq!(layers.reboot_required(&plan.schema), ["registry"]);
}

#[test]
fn the_state_folder_of_version_1_reads_whole() {
    assert_eq!(versioned::decode(STEP), Some(Entry { done: Some(2), started: false }));
    assert_eq!(versioned::decode(HOLDS), Some(Holds { jobs: vec!["agent".into()] }));

    let stored: Stored = versioned::decode(SETTINGS).unwrap();
    assert_eq!(
        Value::Object(stored.values),
        json!({ "proxy.http": "http://proxy.example:3128", "registry.mirrors": ["https://mirror.example"] })
    );
    assert_eq!(
        Value::Object(stored.previous.unwrap()),
        json!({ "proxy.http": "http://proxy.example:3128" })
    );

    let exit = &versioned::decode::<History>(HISTORY).unwrap().exits[0];
    assert_eq!(
        (&exit["job"], &exit["cause"], &exit["lines"]),
        (&json!("engine"), &json!("was killed by SIGKILL"), &json!(["listening"]))
    );
}

#[test]
fn a_change_on_trial_of_version_1_can_be_undone_and_stays_masked() {
    let accepted = accepted::decode(PLAN_ON_TRIAL).unwrap();
    let (schema, layers) = (&accepted.plan.schema, &accepted.facts.layers);
    assert_eq!(versioned::decode(SETTINGS_ON_TRIAL).as_ref(), Some(&layers.stored));
    assert_eq!(layers.stored.before.as_ref().unwrap()["fleet.token"], "first");
    let restored = layers.rolled_back(schema);
    assert_eq!(restored.stored.values["fleet.token"], "first");
    assert_eq!(restored.mask(schema, "second"), "********");
}

/// As when a device falls back to its older image.
#[test]
fn a_finished_step_of_a_later_release_stays_finished() {
    let later = br#"{"version":2,"done":3,"started":false,"more":[]}"#;
    assert_eq!(versioned::decode(later), Some(Entry { done: Some(3), started: false }));
}
