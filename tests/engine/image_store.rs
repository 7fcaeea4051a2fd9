//! Docker on containerd's image store.

use std::fs;
use std::path::Path;

use rstest::rstest;
use stokerd::internals::engine::copies;
use stokerd::internals::engine::layout::{META_DB, Repair};

use crate::device::*;

const SNAPSHOTS_DB: &str = "io.containerd.snapshotter.v1.overlayfs/metadata.db";
const SNAPSHOTS: &str = "io.containerd.snapshotter.v1.overlayfs/snapshots";

fn evictions(device: &Device) -> String {
    fs::read_to_string(device.containerd.own("evictions.json")).unwrap()
}

#[rstest]
#[case::zeroed("1/fs/bin/tool", zero)]
#[case::emptied("5/fs/upper", |path: &str| fs::write(path, "").unwrap())]
#[case::removed("1/fs/long*/é", |path: &str| fs::remove_dir_all(Path::new(path).parent().unwrap()).unwrap())]
fn a_damaged_snapshot_is_unpacked_again_and_nothing_is_lost(
    #[case] pattern: &str,
    #[case] damage: fn(&str),
) {
    let device = Device::with_copies(Store::Containerd);
    let (before, path) =
        (device.files(), find(&device.containerd, &format!("{SNAPSHOTS}/{pattern}")));
    let mode = fs::metadata(&path).unwrap().permissions();
    damage(&path);
    assert_eq!((device.boot(), device.lost()), (vec![Repair::Layers], String::new()));
    assert!(device.files() == before && fs::metadata(&path).unwrap().permissions() == mode);
}

#[test]
fn a_damaged_archive_condemns_no_snapshot() {
    let device = Device::with_copies(Store::Containerd);
    let path = find(&device.containerd, "io.containerd.content.v1.content/blobs/sha256/b8a30ff8*");
    let mut bytes = fs::read(&path).unwrap();
    bytes[1000..2000].fill(0);
    fs::write(path, bytes).unwrap();
    let before = device.files();
    assert_eq!(device.boot(), [Repair::Layers]);
    assert!(device.files() == before && device.lost().contains("the archive of a layer"));
}

#[test]
fn databases_that_have_both_moved_on_go_back_together() {
    let device = Device::with_copies(Store::Containerd);
    let (root, before) = (&device.containerd, device.files());
    for name in [META_DB, SNAPSHOTS_DB] {
        commit_transaction(&root.path(name));
        copies::mark_changed(root, name).unwrap();
    }
    fs::create_dir_all(root.path(&format!("{SNAPSHOTS}/11/fs"))).unwrap();
    fs::create_dir_all(root.path(&format!("{SNAPSHOTS}/12/fs/written"))).unwrap();
    zero(&root.path(META_DB));
    assert_eq!(device.boot(), [Repair::Copy, Repair::Layers]);
    assert!(before.iter().all(|(path, bytes)| fs::read(path).unwrap() == *bytes));
    // Each would fail the snapshot that is given its number.
    assert!(
        ["11", "12"].iter().all(|it| !Path::new(&root.path(&format!("{SNAPSHOTS}/{it}"))).exists())
    );
    find(root, "stoker/lost/*/12/fs/written");
    assert!(device.lost().contains("any last changes to containerd's images and containers"));
}

#[test]
fn no_copy_is_taken_of_one_database_while_the_other_is_damaged() {
    let device = Device::with_copies(Store::Containerd);
    commit_transaction(&device.containerd.path(META_DB));
    zero(&device.containerd.path(SNAPSHOTS_DB));
    take(&device.containerd).unwrap_err();
}

#[test]
fn containerd_is_to_forget_a_snapshot_that_is_gone_after_those_above_it() {
    let device = Device::with_copies(Store::Containerd);
    fs::remove_dir_all(device.containerd.path(&format!("{SNAPSHOTS}/5"))).unwrap();
    assert_eq!(device.boot(), [Repair::Layers]);
    let calls: serde_json::Value = serde_json::from_str(&evictions(&device)).unwrap();
    let names: Vec<&str> =
        calls["items"].as_array().unwrap().iter().map(|it| it["name"].as_str().unwrap()).collect();
    let id = device.container("app").rsplit('/').next().unwrap().to_owned();
    assert!(
        matches!(names[..], [own, init, layer] if own == id && init == id.clone() + "-init" && layer.starts_with("sha256:80dc"))
    );
    assert!(device.lost().contains("the files of containerd's snapshot 8"));
    find(&device.containerd, "stoker/lost/*/8/fs/kept");
}

#[rstest]
fn containerd_names_a_container_that_it_has_lost_only_if_docker_will_not(
    #[values(false, true)] is_docker_up: bool,
) {
    let mut device = Device::bare(Store::Containerd);
    device.is_docker_up = is_docker_up;
    let id = device.container("app").rsplit('/').next().unwrap()[..12].to_owned();
    fs::remove_dir_all(device.containerd.path(&format!("{SNAPSHOTS}/8"))).unwrap();
    assert!(device.repair(&device.containerd, Repair::Layers, false));
    assert_eq!(device.lost().contains(&id), is_docker_up, "{}", device.lost());
}

#[rstest]
fn the_snapshot_of_a_container_that_docker_never_stored_is_no_loss(
    #[values(false, true)] is_docker_up: bool,
) {
    let mut device = Device::bare(Store::Containerd);
    device.is_docker_up = is_docker_up;
    let container = device.container("app");
    fs::remove_dir_all(&container).unwrap();
    fs::remove_dir_all(device.containerd.path(&format!("{SNAPSHOTS}/8"))).unwrap();
    assert_eq!((device.boot(), device.lost()), (vec![Repair::Layers], String::new()));
    assert!(evictions(&device).contains(container.rsplit('/').next().unwrap()));
}

#[test]
fn with_no_copy_the_loss_of_every_image_is_said_and_their_files_are_kept() {
    let device = Device::bare(Store::Containerd);
    zero(&device.containerd.path(SNAPSHOTS_DB));
    assert_eq!(device.boot(), [Repair::Database]);
    assert!(
        device.lost().contains("all of containerd's images")
            && device.lost().contains("library/upper")
    );
    find(
        &device.containerd,
        "stoker/lost/*/io.containerd.snapshotter.v1.overlayfs/snapshots/8/fs/kept",
    );
}

#[test]
fn under_dockers_own_store_containerds_database_holds_nothing_to_lose() {
    let device = Device::bare(Store::Overlay2);
    zero(&device.containerd.path(META_DB));
    assert_eq!((device.boot(), device.lost()), (vec![Repair::Database], String::new()));
}

#[test]
fn a_container_that_containerd_no_longer_has_gives_up_its_name() {
    let (device, empty) = (Device::bare(Store::Containerd), Device::bare(Store::Overlay2));
    fs::remove_dir_all(&device.containerd.folder).unwrap();
    fs::rename(&empty.containerd.folder, &device.containerd.folder).unwrap();
    assert_eq!(device.boot(), [Repair::Containers]);
    assert!(device.lost().contains("app") && device.container("app").is_empty());
}
