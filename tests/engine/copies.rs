//! Generations of copies, and what each is worth.

use std::fs;
use std::path::Path;

use rstest::rstest;
use stokerd::internals::engine::copies::{self, Generation};
use stokerd::internals::engine::layout::{META_DB, Repair};

use crate::device::*;

const NETWORKS: &str = "network/files/local-kv.db";
const NAMES: &str = "image/overlay2/repositories.json";
const OPTIONS: &str = "volumes/bound/opts.json";

fn modified(device: &Device) -> Vec<std::time::SystemTime> {
    let entries = fs::read_dir(device.docker.own("copies")).unwrap().flatten();
    entries.map(|entry| entry.metadata().unwrap().modified().unwrap()).collect()
}

#[test]
fn nothing_is_written_if_nothing_has_changed() {
    let device = Device::with_copies(Store::Overlay2);
    let before = modified(&device);
    take(&device.docker).unwrap();
    assert_eq!(modified(&device), before);
}

#[test]
fn no_generation_is_kept_once_the_engine_has_crashed() {
    let device = Device::with_copies(Store::Overlay2);
    let earlier = fs::read_to_string(device.docker.path(NAMES)).unwrap();
    fs::write(device.docker.path(NAMES), "{}").unwrap();
    copies::take(&device.docker, &|| false).unwrap_err();
    assert_eq!(Generation::newest(&device.docker).entry(NAMES).unwrap().text(), Some(&earlier[..]));
}

#[test]
fn a_copy_that_the_engine_has_outrun_is_a_loss_and_the_others_are_not() {
    let device = Device::with_copies(Store::Overlay2);
    copies::mark_changed(&device.docker, NETWORKS).unwrap();
    [NETWORKS, NAMES].iter().for_each(|name| zero(&device.docker.path(name)));
    assert_eq!(device.boot(), [Repair::Copy]);
    assert_eq!(device.lost(), "any last changes to the networks");
}

#[rstest]
#[case::its_list("copies/current")]
#[case::its_database("copies/*.db")]
fn when_the_newest_generation_is_damaged_the_one_before_serves(#[case] pattern: &str) {
    let device = Device::with_copies(Store::Overlay2);
    let (root, path) = (&device.docker, device.docker.path(NETWORKS));
    let first = fs::read(&path).unwrap();
    commit_transaction(&path);
    take(root).unwrap();
    let newest = Generation::newest(root).entry(NETWORKS).unwrap().file(root).unwrap();
    zero(&if pattern.ends_with(".db") { newest } else { root.own(pattern) });
    zero(&path);
    assert_eq!(device.boot(), [Repair::Copy]);
    assert!(fs::read(&path).unwrap() == first);
    assert_eq!(device.lost(), "any last changes to the networks");
}

#[test]
fn a_copy_that_has_been_damaged_is_made_again() {
    let device = Device::with_copies(Store::Overlay2);
    let root = &device.docker;
    zero(&Generation::newest(root).entry(NETWORKS).unwrap().file(root).unwrap());
    take(root).unwrap();
    zero(&root.path(NETWORKS));
    assert_eq!((device.boot(), device.lost()), (vec![Repair::Copy], String::new()));
}

#[rstest]
fn the_copies_of_version_1_are_used_until_there_are_newer_ones(
    #[values(Store::Overlay2, Store::Containerd)] store: Store,
) {
    let device = Device::as_upgraded(store);
    let (before, config) = (device.files(), device.container("app") + "/config.v2.json");
    let paths = [device.containerd.path(META_DB), device.docker.path(NETWORKS), config];
    paths.iter().for_each(|path| zero(path));
    fs::remove_file(device.docker.path(OPTIONS)).unwrap();
    assert_eq!(device.boot(), [Repair::Copy; 2]);
    assert!(before.iter().all(|(path, bytes)| fs::read(path).unwrap() == *bytes));
    take(&device.docker).unwrap();
    assert!(
        fs::read_dir(device.docker.own("copies")).unwrap().flatten().all(|it| it.path().is_file())
    );
}

#[test]
fn a_generation_of_version_2_is_read_whole() {
    let generation = Generation::decode(include_bytes!("../formats/v2/generation")).unwrap();
    let (options, database) =
        (generation.entry(OPTIONS).unwrap(), generation.entry(NETWORKS).unwrap());
    assert_eq!((options.text(), options.access("mode")), (Some("{}"), Some(0o600)));
    assert_eq!(database.transaction(), Some(7));
}

#[rstest]
#[case::a_container("containers/#")]
#[case::a_volume("volumes/bound")]
#[case::the_networks("network")]
#[case::a_layers_records("image/overlay2/layerdb/sha256/#")]
fn a_folder_that_fsck_has_removed_comes_back(#[case] pattern: &str) {
    let device = Device::with_copies(Store::Overlay2);
    let folder = find(&device.docker, pattern);
    fs::remove_dir_all(&folder).unwrap();
    assert_eq!((device.boot(), device.lost()), (vec![Repair::Copy], String::new()));
    assert!(Path::new(&folder).exists());
}

#[test]
fn what_the_engine_has_removed_does_not_come_back() {
    let device = Device::with_copies(Store::Overlay2);
    fs::remove_dir_all(device.docker.path("volumes/bound")).unwrap();
    copies::mark_changed(&device.docker, "volumes/bound").unwrap();
    // The power fails before this removal is marked, and before it is over.
    let container = device.container("app");
    let records = container.replace("containers", "image/overlay2/layerdb/mounts");
    let own = fs::read_to_string(format!("{records}/mount-id")).unwrap();
    fs::remove_dir_all(device.docker.path(&format!("overlay2/{own}"))).unwrap();
    fs::remove_dir_all(records).unwrap();
    fs::remove_file(container + "/config.v2.json").unwrap();
    assert_eq!(device.boot(), []);
}

#[test]
fn a_data_root_that_somebody_has_emptied_stays_empty() {
    let device = Device::with_copies(Store::Containerd);
    for root in device.roots() {
        for entry in
            fs::read_dir(&root.folder).unwrap().flatten().filter(|it| it.file_name() != "stoker")
        {
            fs::remove_dir_all(entry.path()).or_else(|_| fs::remove_file(entry.path())).unwrap();
        }
    }
    assert_eq!(device.boot(), []);
}

#[test]
fn a_new_volume_does_not_get_the_options_of_one_that_had_its_name() {
    let device = Device::with_copies(Store::Overlay2);
    fs::remove_file(device.docker.path(OPTIONS)).unwrap();
    copies::mark_removed(&device.docker, "volumes/bound").unwrap();
    assert_eq!(device.boot(), []);
    take(&device.docker).unwrap();
    assert_eq!(device.boot(), []);
}

#[test]
fn the_very_first_generation_has_a_spare() {
    let device = Device::with_copies(Store::Overlay2);
    zero(&device.docker.own("copies/current"));
    fs::remove_file(device.docker.path(OPTIONS)).unwrap();
    assert_eq!(device.boot(), [Repair::Copy]);
}

#[rstest]
#[case::layers(Store::Overlay2, "docker/overlay2")]
#[case::snapshots(Store::Containerd, "containerd/io.containerd.snapshotter.v1.overlayfs/snapshots")]
#[case::blobs(Store::Containerd, "containerd/io.containerd.content.v1.content/blobs")]
fn a_store_with_none_of_its_files_is_found_and_left_alone(
    #[case] store: Store,
    #[case] folder: &str,
) {
    let device = Device::with_copies(store);
    fs::remove_dir_all(device.docker.path(&format!("../{folder}"))).unwrap();
    assert_eq!(device.boot(), []);
    assert_eq!(device.roots().iter().flat_map(|root| device.findings(root)).count(), 1);
}

#[test]
fn a_torn_value_of_a_network_is_damage() {
    let device = Device::with_copies(Store::Overlay2);
    let path = device.docker.path(NETWORKS);
    let sound = fs::read(&path).unwrap();
    commit_transaction(&path);
    let mut torn = fs::read(&path).unwrap();
    let starts = (0..torn.len()).filter(|at| torn[*at..].starts_with(b"\"enableIPv6\":false"));
    starts.collect::<Vec<_>>().into_iter().for_each(|at| torn[at + 17] = b' ');
    fs::write(&path, torn).unwrap();
    assert_eq!(device.boot(), [Repair::Copy]);
    assert!(fs::read(&path).unwrap() == sound);
}

#[test]
fn a_copy_that_fsck_has_removed_is_missed_and_taken_again() {
    let device = Device::with_copies(Store::Overlay2);
    let root = &device.docker;
    assert!(!copies::has_gap(root));
    fs::remove_file(Generation::newest(root).entry(NETWORKS).unwrap().file(root).unwrap()).unwrap();
    assert!(copies::has_gap(root));
    take(root).unwrap();
    assert!(!copies::has_gap(root));
}

#[test]
fn a_container_whose_removal_is_only_half_marked_stays_removed() {
    let device = Device::with_copies(Store::Overlay2);
    let container = device.container("app");
    let records =
        format!("image/overlay2/layerdb/mounts/{}", container.rsplit('/').next().unwrap());
    copies::mark_removed(&device.docker, &records).unwrap();
    fs::remove_dir_all(device.docker.path(&records)).unwrap();
    fs::remove_dir_all(&container).unwrap();
    assert_eq!((device.boot(), device.lost()), (vec![], "".into()));
}

#[test]
fn a_container_whose_making_was_cut_short_is_no_loss() {
    let device = Device::with_copies(Store::Overlay2);
    let folder = device.docker.path(&format!("containers/{}", "a".repeat(64)));
    fs::create_dir(&folder).unwrap();
    fs::write(format!("{folder}/config.v2.json"), "").unwrap();
    assert_eq!((device.boot(), device.lost()), (vec![Repair::Containers], "".into()));
    assert!(!Path::new(&folder).exists());
}
