//! The presets' check, copies and repairs, on a made-up data root. The boards run them with the real engines.

use rstest::rstest;

use crate::fixtures::*;

const NETWORKS: &str = "a root/network/files/local-kv.db";
const NAMES: &str = "a root/image/overlay2/repositories.json";
const OPTIONS: &str = "a root/volumes/v/opts.json";
const JSON: &[u8] = br#"{"a":{"b":["}\"\\",-1.5e3,null]},"c":"\u00e9"}"#;

/// As Bolt makes one: two headers, the list of free pages, and the root.
fn database() -> Vec<u8> {
    let mut bytes = vec![0; 4 * 4096];
    for (page, number) in bytes.chunks_mut(4096).zip(0u8..) {
        page[0] = number;
        if number < 2 {
            page[16..20].copy_from_slice(&0xED0C_DAED_u32.to_le_bytes());
            (page[25], page[32], page[48]) = (0x10, 3, 2);
        }
    }
    bytes
}

fn device() -> Sandbox {
    let scripts = [("check", ""), ("watch", "started")].into_iter();
    let repairs =
        ["copy", "networks", "image-names", "volume-options"].map(|name| ("repair", name));
    let steps = scripts.chain(repairs).map(|(script, word)| {
        format!(
            "[step.{script}{word}]\nrun = 'on-demand'\n{NO_RETRY}
            command = ['builtin:engine-{script}', 'stand-in', '{word}', '--data-root', '~/a root']"
        )
    });
    let s = start(&[&steps.collect::<Vec<_>>().join("\n")]);
    s.write_bytes(NETWORKS, &database());
    s.write_bytes(NAMES, JSON);
    s.write_bytes(OPTIONS, JSON);
    s
}

#[track_caller]
fn status_of(s: &Sandbox, step: &str) -> i64 {
    s.stoker(&format!("start {step}"));
    let code = s.job(step)["last_exit"]["code"].as_i64().expect("an exit status");
    s.ok(&format!("stop {step}"));
    code
}

fn zeroed_from(bytes: &[u8], at: usize) -> Vec<u8> {
    bytes.iter().enumerate().map(|(index, byte)| if index < at { *byte } else { 0 }).collect()
}

#[test]
fn sound_files_are_left_alone() {
    let s = device();
    assert_eq!(status_of(&s, "watchstarted"), 0);
    assert_eq!(status_of(&s, "check"), 0);
    for repair in ["copy", "networks", "image-names", "volume-options"] {
        assert_eq!(status_of(&s, &format!("repair{repair}")), 3);
    }
}

#[rstest]
#[case::zeroed(NETWORKS, zeroed_from(&database(), 0))]
#[case::tail(NETWORKS, zeroed_from(&database(), 8192))]
#[case::cut(NETWORKS, database()[..8192].to_vec())]
#[case::empty(NAMES, Vec::new())]
#[case::half(NAMES, JSON[..32].to_vec())]
#[case::half_zeroed(NAMES, zeroed_from(JSON, 20))]
fn a_damaged_file_is_kept_and_its_copy_takes_its_place(#[case] file: &str, #[case] bytes: Vec<u8>) {
    let s = device();
    let whole = s.read(file);
    status_of(&s, "watchstarted");
    s.write_bytes(file, &bytes);
    status_of(&s, "watchstarted");
    assert_eq!([status_of(&s, "check"), status_of(&s, "check")], [1, 0]);
    assert_eq!([status_of(&s, "repaircopy"), status_of(&s, "repaircopy")], [0, 3]);
    assert_eq!(s.read(file), whole);
    assert_eq!(std::fs::read(s.path(&format!("{file}.damaged"))).unwrap(), bytes);
}

#[test]
fn with_no_copy_each_repair_takes_its_own_file_and_overwrites_nothing() {
    let s = device();
    s.write(&format!("{NETWORKS}.damaged"), "earlier");
    [NETWORKS, NAMES, OPTIONS].into_iter().for_each(|file| s.write(file, "\0\0"));
    assert_eq!([status_of(&s, "repaircopy"), status_of(&s, "repairnetworks")], [3, 0]);
    assert!(!s.exists(NETWORKS) && s.exists(&format!("{NETWORKS}.damaged.2")) && s.exists(NAMES));
    assert_eq!(s.read(&format!("{NETWORKS}.damaged")), "earlier");
    assert_eq!(status_of(&s, "repairvolume-options"), 0);
    assert_eq!(s.read_json(OPTIONS)["MountType"], "damaged");
}
