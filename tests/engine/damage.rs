//! Seeded damage of every kind, and faults that are no damage. `STOKER_SEEDS` asks for more seeds.

use std::fs;
use std::path::{Path, PathBuf};

use fastrand::Rng;
use rstest::rstest;
use stokerd::internals::engine::findings::{Finding, Spare, Subject};
use stokerd::internals::engine::layout::{DataRoot, Format, Record, Repair};
use stokerd::internals::engine::repair::plan;
use stokerd::internals::engine::verify::{Fault, bolt};

use crate::device::*;

const PAGE: usize = 4096;

fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("STOKER_SEEDS").map_or(40, |count| count.parse().unwrap())
}

fn records(root: &DataRoot) -> Vec<(String, &'static Record)> {
    let mut names = root.names_in(&root.folder);
    names.sort();
    let records = names.iter().map(|name| (root.path(name), root.record(name).unwrap()));
    records.filter(|(path, _)| Path::new(path).is_file()).collect()
}

/// One to four records, each kind of record as likely as any other.
fn choose(device: &Device, random: &mut Rng) -> Vec<(String, &'static Record)> {
    let all: Vec<_> = device.roots().into_iter().flat_map(records).collect();
    let mut kinds: Vec<&Record> = all.iter().map(|(_, record)| *record).collect();
    kinds.sort_by_key(|record| record.pattern);
    kinds.dedup();
    random.shuffle(&mut kinds);
    kinds.truncate(random.usize(1..=4));
    let of_kind = |kind| all.iter().filter(move |(_, record)| *record == kind).collect::<Vec<_>>();
    kinds.into_iter().map(|kind| random.choice(of_kind(kind)).unwrap().clone()).collect()
}

/// What power cuts, bad cards and fsck do to a file. Returns its name.
fn damage(path: &str, format: Format, random: &mut Rng) -> &'static str {
    let mut bytes = fs::read(path).unwrap();
    let (length, at) = (bytes.len(), random.usize(..bytes.len()));
    // Most of a database is room to grow.
    let used = bytes.iter().rposition(|byte| *byte != 0).unwrap() / PAGE + 1;
    let (page, other) = (random.usize(..used) * PAGE, random.usize(..used) * PAGE);
    let kind = match random.usize(..if format == Format::Bolt { 13 } else { 7 }) {
        0 => return fs::remove_file(path).map(|()| "removed").unwrap(),
        1 => (bytes.clear(), "emptied").1,
        2 => (bytes.fill(0), "zeroed").1,
        3 => (bytes.truncate(at), "cut short").1,
        4 => (bytes[at..].fill(0), "zeroed from some byte on").1,
        5 => (bytes[..=at].fill(0), "zeroed up to some byte").1,
        6 => (bytes.fill_with(|| random.u8(128..)), "garbage").1,
        7 => (bytes[page..page + PAGE].fill(0), "a page zeroed").1,
        8 => (random.fill(&mut bytes[page..page + PAGE]), "a page of garbage").1,
        9 => (bytes.copy_within(other..other + PAGE, page), "a page in the wrong place").1,
        10 => (bytes[page + 512 * random.usize(..8)..][..512].fill(0xff), "a sector erased").1,
        11 => (bytes[page + 8..(page + 4 * PAGE).min(length)].fill(0), "all but a page's number").1,
        _ => (bytes[page + random.usize(..200)] ^= 1 << random.u8(..8), "a flipped bit").1,
    };
    fs::write(path, bytes).unwrap();
    kind
}

/// Each entry's keys, and then its value.
fn entries(path: &str) -> Option<Vec<Vec<Vec<u8>>>> {
    let mut entries = Vec::new();
    bolt::walk_file(path, &mut |keys, value| entries.push([keys, &[value.to_vec()]].concat()))
        .ok()?;
    Some(entries)
}

#[track_caller]
fn assert_untouched(before: &Files, after: &Files, is_exempt: impl Fn(&Path) -> bool, story: &str) {
    for (path, bytes) in before.iter().filter(|(path, _)| !is_exempt(path)) {
        assert!(after.get(path) == Some(bytes), "{story}: {} was sound", path.display());
    }
}

#[rstest]
fn with_current_copies_all_comes_back_and_nothing_else_is_touched(
    #[values(Store::Overlay2, Store::Containerd)] store: Store,
) {
    let mut repaired = 0;
    for seed in seeds() {
        let (device, mut random) = (Device::with_copies(store), Rng::with_seed(seed));
        let (before, chosen) = (device.files(), choose(&device, &mut random));
        let contents: Vec<_> = chosen.iter().map(|(path, _)| entries(path)).collect();
        let kinds: Vec<_> = chosen
            .iter()
            .map(|(path, it)| (it.pattern, damage(path, it.format, &mut random)))
            .collect();
        let story = format!("seed {seed}, {kinds:?}");
        // The engine may run on for a while. No copy of what is damaged must be taken then.
        if random.bool() {
            device.roots().into_iter().for_each(|root| drop(take(root)));
        }
        repaired += device.boot().len();

        let after = device.files();
        assert_untouched(
            &before,
            &after,
            |path| chosen.iter().any(|it| path == Path::new(&it.0)),
            &story,
        );
        for ((path, record), content) in
            chosen.iter().zip(contents).filter(|((_, it), _)| it.is_copied())
        {
            match record.format {
                Format::Bolt => assert!(entries(path) == content, "{story}: {path} has lost data"),
                _ => assert!(
                    after.get(Path::new(path)) == before.get(Path::new(path)),
                    "{story}: {path}"
                ),
            }
        }
        assert_eq!(device.lost(), "", "{story}");
        assert!(device.roots().iter().all(|root| device.findings(root).is_empty()), "{story}");
    }
    assert!(repaired as u64 > seeds().end / 2, "the damage was seldom found");
}

/// Whether a file goes with a damaged record that has no copy.
fn depends_on(path: &Path, record: &Record) -> bool {
    let is_in = |parts: &[&str]| parts.iter().any(|part| path.to_str().unwrap().contains(part));
    match record.repair {
        Repair::Layers | Repair::Containers => is_in(&["/overlay2/", "/containers/"]),
        Repair::Database => is_in(&["/io.containerd.", "/containers/"]),
        _ => false,
    }
}

#[rstest]
fn with_no_copies_only_what_depends_on_the_damage_goes_and_each_loss_is_named(
    #[values(Store::Overlay2, Store::Containerd)] store: Store,
) {
    for seed in seeds() {
        let (device, mut random) = (Device::bare(store), Rng::with_seed(seed));
        let (before, chosen) = (device.files(), choose(&device, &mut random));
        let folders = ["app", "beside"].map(|name| (name, device.container(name)));
        let kinds: Vec<_> = chosen
            .iter()
            .map(|(path, it)| (it.pattern, damage(path, it.format, &mut random)))
            .collect();
        let story = format!("seed {seed}, {kinds:?}");
        let damaged = device.files();
        device.boot();

        let (after, lost) = (device.files(), device.lost());
        let is_exempt = |path: &Path| {
            chosen.iter().any(|(it, record)| path == Path::new(it) || depends_on(path, record))
        };
        assert_untouched(&before, &after, is_exempt, &story);
        for (name, folder) in folders.iter().filter(|(_, folder)| !Path::new(folder).exists()) {
            let id = folder.rsplit('/').next().unwrap();
            assert!(
                lost.contains(name) || lost.contains(&id[..12]),
                "{story}: {name} is gone, and {lost}"
            );
        }
        let is_free = |path: &&PathBuf| {
            ["/buildkit/", "/io.containerd."].iter().any(|it| path.to_str().unwrap().contains(it))
        };
        let gone: Vec<_> =
            damaged.keys().filter(|path| !after.contains_key(*path) && !is_free(path)).collect();
        assert!(gone.is_empty() || !lost.is_empty(), "{story}: {gone:?} went unnamed");
        // What a container has written is never deleted.
        let found = std::process::Command::new("find")
            .args(device.roots().map(|it| &it.folder))
            .args(["-name", "kept"])
            .output();
        assert!(!found.unwrap().stdout.is_empty(), "{story}");
    }
}

/// Ways in which a file can be unusual, or out of reach, and still be sound for all that is known.
fn disturb(path: &str, record: &Record, random: &mut Rng) {
    let away = format!("{path}.away");
    match (random.usize(..6), record.format) {
        (0, _) => {
            fs::rename(path, away).and_then(|()| std::os::unix::fs::symlink(path, path)).unwrap()
        }
        (1, _) => fs::rename(path, away)
            .and_then(|()| std::os::unix::fs::symlink("/dev/null", path))
            .unwrap(),
        // The kernel answers a read of this with EIO.
        (2, _) => fs::rename(path, away)
            .and_then(|()| std::os::unix::fs::symlink("/proc/self/mem", path))
            .unwrap(),
        (_, Format::Bolt) => commit_transaction(path),
        (_, Format::Json | Format::StrictJson) => {
            let text = fs::read_to_string(path).unwrap();
            let deep = format!("{}{}", "[".repeat(500), "]".repeat(500));
            let odd = [
                r#""}\"\\""#,
                r#""\ud800 é \u00e9""#,
                "1E+999",
                "-0.0",
                &deep,
                &format!("\"{}\"", "x".repeat(5 << 20)),
            ];
            let text = text.replacen(
                '{',
                &format!("\r\n\n {{\n\n\t\"odd\" : {} ,", random.choice(odd).unwrap()),
                1,
            );
            fs::write(path, text + "\n\n").unwrap();
        }
        _ => {}
    }
}

#[rstest]
fn what_is_no_damage_costs_no_file(#[values(Store::Overlay2, Store::Containerd)] store: Store) {
    for seed in seeds() {
        let mut random = Rng::with_seed(seed);
        let device =
            [Device::with_copies, Device::bare, Device::as_upgraded][random.usize(..3)](store);
        for (path, record) in choose(&device, &mut random) {
            disturb(&path, record, &mut random);
        }
        let before = device.files();
        assert_eq!(device.boot(), [], "seed {seed}");
        assert!(device.files() == before && device.lost().is_empty(), "seed {seed}");
    }
}

#[test]
fn a_read_error_is_acted_on_only_when_it_has_lasted_and_there_is_a_copy() {
    let finding = |spare, errno| Finding {
        name: "network/files/local-kv.db".into(),
        subject: Subject::Record(spare),
        fault: Fault::Unreadable(errno),
        repair: Repair::Networks,
    };
    let acts = |spare, errno, repair, has_lasted| {
        !plan(&[finding(spare, errno)], repair, has_lasted).is_empty()
    };
    assert!(acts(Spare::Current, nix::Error::EIO, Repair::Copy, true));
    assert!(!acts(Spare::Current, nix::Error::EIO, Repair::Copy, false));
    assert!(!acts(Spare::Current, nix::Error::ENOMEM, Repair::Copy, true));
    assert!(!acts(Spare::Current, nix::Error::EIO, Repair::Networks, true));
    assert!(!acts(Spare::None, nix::Error::EIO, Repair::Networks, true));
}

/// After damage to the file system's journal, a name can lead to an inode that is another's by now.
#[rstest]
#[case::a_folder(|path: &str, _: &str| fs::create_dir(path).unwrap())]
#[case::another_containers(|path: &str, other: &str| fs::hard_link(other, path).unwrap())]
fn a_record_that_is_something_else_is_restored(#[case] replace: fn(&str, &str)) {
    let device = Device::with_copies(Store::Overlay2);
    let root = &device.docker;
    let names =
        stokerd::internals::engine::layout::expand(&root.folder, "containers/#/config.v2.json");
    let [path, other] = [0, 1].map(|index| root.path(&names[index]));
    let before = [&path, &other].map(|path| fs::read(path).unwrap());
    fs::remove_file(&path).unwrap();
    replace(&path, &other);
    assert_eq!((device.boot(), device.lost()), (vec![Repair::Copy], String::new()));
    assert!([&path, &other].map(|path| fs::read(path).unwrap()) == before);
}
