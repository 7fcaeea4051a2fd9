//! New layers in Docker's own store.

use std::fs;
use std::path::Path;

use rstest::rstest;
use stokerd::internals::base::time::Time;
use stokerd::internals::engine::layout::{Repair, expand};
use stokerd::internals::engine::scrub::scrub;
use stokerd::internals::engine::{disk, layers, ledger};

use crate::device::*;

const TOOL: &str = "overlay2/*/diff/bin/tool";

#[rstest]
#[case::zeroed(TOOL, zero)]
#[case::emptied(TOOL, |path: &str| fs::write(path, "").unwrap())]
#[case::removed("overlay2/*/diff/etc/version", |path: &str| fs::remove_file(path).unwrap())]
#[case::one_bit("overlay2/*/diff/etc/version", |path: &str| fs::write(path, "precious dat`\n").unwrap())]
#[case::a_long_name("overlay2/*/diff/long*/é", zero)]
fn a_damaged_layer_goes_with_all_that_is_made_of_it(
    #[case] pattern: &str,
    #[case] damage: fn(&str),
) {
    let device = Device::with_copies(Store::Overlay2);
    let root = &device.docker;
    damage(&find(root, pattern));
    assert_eq!(device.boot(), [Repair::Layers]);
    let lost = device.lost();
    assert!(
        ["base:latest", "upper:latest", "the container app"].iter().all(|it| lost.contains(it)),
        "{lost}"
    );
    assert!(!lost.contains("other") && !lost.contains("beside"), "{lost}");
    // Nothing is left to come back when the layer is pulled again, and its room is free.
    let count = |pattern| expand(&root.folder, pattern).len();
    assert_eq!(
        ["containers/#", "image/overlay2/layerdb/mounts/#", "image/overlay2/layerdb/sha256/*"]
            .map(count),
        [1; 3]
    );
    assert_eq!((count("overlay2/*"), count("overlay2/l/*")), (4, 3));
    assert!(!device.container("beside").is_empty());
    find(root, "stoker/lost/*/#/files/kept");
}

#[test]
fn a_layer_whose_list_of_files_is_zeroed_cannot_be_trusted() {
    let device = Device::with_copies(Store::Overlay2);
    zero(&find(&device.docker, "image/overlay2/layerdb/sha256/#/tar-split.json.gz"));
    assert_eq!(device.boot(), [Repair::Layers]);
}

#[rstest]
#[case::by_the_ledger(|| {
    let device = Device::with_copies(Store::Overlay2);
    ledger::write(&device.docker, ledger::all_layers(&device.docker));
    device
})]
#[case::by_the_copies_of_version_1(|| Device::as_upgraded(Store::Overlay2))]
fn a_layer_that_is_known_to_be_whole_is_not_read_again(#[case] device: fn() -> Device) {
    let device = device();
    fs::write(find(&device.docker, TOOL), "patched in the field").unwrap();
    assert_eq!(device.boot(), []);
}

#[test]
fn a_link_in_a_layer_is_never_followed() {
    let device = Device::with_copies(Store::Overlay2);
    let folder = find(&device.docker, "overlay2/*/diff/bin");
    fs::remove_dir_all(&folder).unwrap();
    std::os::unix::fs::symlink("/nowhere", folder).unwrap();
    assert_eq!(device.boot(), []);
}

#[rstest]
fn a_container_whose_layer_an_earlier_repair_has_set_aside_does_not_come_back(
    #[values(("false", "the container beside"), ("true", ""))] (is_dead, lost): (&str, &str),
) {
    let device = Device::bare(Store::Overlay2);
    let container = device.container("beside");
    let config = container.clone() + "/config.v2.json";
    let text = fs::read_to_string(&config).unwrap();
    fs::write(config, text.replace("\"Dead\":false", &format!("\"Dead\":{is_dead}"))).unwrap();
    let parent = container.replace("containers", "image/overlay2/layerdb/mounts") + "/parent";
    let layer =
        fs::read_to_string(parent).unwrap().replace("sha256:", "image/overlay2/layerdb/sha256/");
    fs::rename(device.docker.path(&layer), device.docker.path(&layer) + ".damaged").unwrap();
    assert_eq!((device.boot(), device.lost()), (vec![Repair::Containers], lost.into()));
    assert!(!Path::new(&container).exists());
}

#[rstest]
#[case::of_its_removal(r#""Dead":true"#, "", "")]
#[case::of_something_else(r#""Dead":false"#, "", "the container beside")]
#[case::from_before_its_last_run(r#""Dead":true"#, "1", "the container beside")]
fn a_container_without_files_is_a_loss_unless_there_is_a_draft(
    #[case] state: &str,
    #[case] other_date: &str,
    #[case] lost: &str,
) {
    let device = Device::bare(Store::Overlay2);
    let container = device.container("beside");
    let draft = fs::read_to_string(container.clone() + "/config.v2.json").unwrap();
    let draft = draft
        .replace(r#""Dead":false"#, state)
        .replace(r#""StartedAt":""#, &format!(r#""StartedAt":"{other_date}"#));
    fs::write(container.clone() + "/.tmp-config.v2.json123", draft).unwrap();
    let records = container.replace("containers", "image/overlay2/layerdb/mounts");
    let own = fs::read_to_string(records + "/mount-id").unwrap();
    fs::remove_dir_all(device.docker.path(&format!("overlay2/{own}"))).unwrap();
    assert_eq!((device.boot(), device.lost()), (vec![Repair::Containers], lost.into()));
}

#[rstest]
#[case::with_its_records(&["image/overlay2/layerdb/mounts"])]
#[case::with_only_its_copies(&["image/overlay2/layerdb/mounts", "containers"])]
#[case::nothing_yet(&[])]
fn a_container_whose_removal_was_cut_does_not_keep_its_name(#[case] removed: &[&str]) {
    let device = Device::bare(Store::Overlay2);
    let container = device.container("beside");
    let config = container.clone() + "/config.v2.json";
    let text = fs::read_to_string(&config).unwrap();
    fs::write(config, text.replace("\"Dead\":false", "\"Dead\":true")).unwrap();
    removed.first().inspect(|it| fs::remove_dir_all(container.replace("containers", it)).unwrap());
    take(&device.docker).unwrap();
    removed.iter().skip(1).for_each(|_| fs::remove_dir_all(&container).unwrap());
    device.boot();
    assert_eq!((device.container("beside"), device.lost()), ("".into(), "".into()));
}

#[rstest]
fn layers_that_are_all_gone_are_given_up_only_if_they_were_on_this_disk(
    #[values(true, false)] were_here: bool,
) {
    let device = Device::with_copies(Store::Overlay2);
    let folder = device.docker.path("overlay2");
    if were_here {
        disk::remember(&device.docker, &device.docker.own("state"), "docker");
    }
    fs::remove_dir_all(&folder).unwrap();
    fs::create_dir(&folder).unwrap();
    device.boot();
    let lost = device.lost();
    assert_eq!(lost.contains("base:latest") && lost.contains("beside"), were_here, "{lost}");
    assert_eq!(device.container("beside").is_empty(), were_here);
    assert_eq!(device.findings(&device.docker).is_empty(), were_here);
}

#[test]
fn a_volume_that_fsck_has_removed_is_found() {
    let device = Device::with_copies(Store::Overlay2);
    fs::remove_dir_all(device.docker.path("volumes/data")).unwrap();
    assert_eq!(device.boot(), []);
    let names: Vec<String> =
        device.findings(&device.docker).into_iter().map(|it| it.name).collect();
    assert_eq!(names, ["volumes/data"]);
}

#[rstest]
#[case::overlay2(Store::Overlay2, TOOL)]
#[case::containerd(Store::Containerd, "io.containerd.snapshotter.*/snapshots/1/fs/bin/tool")]
fn an_old_layer_that_the_card_has_ruined_is_named_and_one_that_was_edited_is_not(
    #[case] store: Store,
    #[case] pattern: &str,
) {
    let device = Device::with_copies(store);
    let root = if store == Store::Overlay2 { &device.docker } else { &device.containerd };
    let named = || {
        let mut images = Vec::new();
        scrub(root, 1, Time::NEVER, &mut |image| {
            images.push(image.replace("docker.io/library/", ""))
        });
        images.sort();
        images
    };
    let path = find(root, pattern);
    let modified = fs::metadata(&path).unwrap().modified().unwrap();
    assert!(named().is_empty());
    zero(&path);
    assert!(named().is_empty());
    fs::File::open(&path).unwrap().set_modified(modified).unwrap();
    assert_eq!(named(), ["base:latest", "upper:latest"]);
}

#[test]
fn a_build_that_reads_no_content_still_finds_a_layer_that_is_short() {
    let device = Device::bare(Store::Overlay2);
    let short = || {
        layers::all(&device.docker)
            .iter()
            .filter(|it| it.check_size(&device.docker).is_err())
            .count()
    };
    assert_eq!(short(), 0);
    fs::write(find(&device.docker, TOOL), "").unwrap();
    assert_eq!(short(), 1);
}

#[rstest]
fn a_layer_that_stays_unreadable_goes_only_if_no_container_is_made_of_it(
    #[values(false, true)] has_container: bool,
) {
    let device = Device::bare(Store::Overlay2);
    let (root, container) = (&device.docker, device.container("beside"));
    let parent = container.replace("containers", "image/overlay2/layerdb/mounts") + "/parent";
    let layer =
        fs::read_to_string(parent).unwrap().replace("sha256:", "image/overlay2/layerdb/sha256/");
    let record = root.path(&format!("{layer}/diff"));
    fs::remove_file(&record)
        .and_then(|()| std::os::unix::fs::symlink("/proc/self/mem", &record))
        .unwrap();
    if !has_container {
        fs::remove_dir_all(container).unwrap();
    }
    take(root).unwrap();
    assert!(!device.repair(root, Repair::Layers, false));
    assert_eq!(device.repair(root, Repair::Layers, true), !has_container);
    assert_eq!(Path::new(&root.path(&layer)).exists(), has_container);
}

#[test]
fn the_links_and_empty_folders_that_mounts_need_are_made_again() {
    let device = Device::with_copies(Store::Overlay2);
    let root = &device.docker;
    let targets = || {
        let mut links = expand(&root.folder, "overlay2/l/*");
        links.sort();
        links.iter().map(|link| fs::read_link(root.path(link)).unwrap()).collect::<Vec<_>>()
    };
    let (before, work) = (targets(), find(root, "overlay2/af74*-init").replace("-init", "/work"));
    fs::remove_dir_all(root.path("overlay2/l")).and_then(|()| fs::remove_dir(&work)).unwrap();
    assert_eq!((device.boot(), device.lost()), (vec![Repair::Layers], String::new()));
    assert!(targets() == before && Path::new(&work).is_dir());

    let merged = work.replace("/work", "/merged");
    let _ = fs::remove_dir(&merged);
    fs::remove_dir(&work).unwrap();
    [&work, &merged].into_iter().for_each(|path| fs::write(path, "").unwrap());
    assert_eq!((device.boot(), device.lost()), (vec![Repair::Layers], String::new()));
    assert!(Path::new(&work).is_dir() && !Path::new(&merged).exists());
}

#[test]
fn a_container_whose_lower_layer_has_been_replaced_is_named() {
    let device = Device::bare(Store::Overlay2);
    let lower = find(&device.docker, "overlay2/af74*-init").replace("-init", "/lower");
    let links = fs::read_to_string(&lower).unwrap();
    fs::write(&lower, format!("{links}:l/{}", "A".repeat(26))).unwrap();
    assert_eq!(device.boot(), [Repair::Containers]);
    assert!(device.lost().starts_with("the container "), "{}", device.lost());
}
