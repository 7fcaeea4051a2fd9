//! Bridges that Docker has stored without their network.

use std::fs;

use rstest::rstest;
use stokerd::internals::engine::layout::NETWORKS_DB;
use stokerd::internals::engine::repair::Remedy;
use stokerd::internals::engine::verify::bolt;

use crate::device::*;

/// The kind of each entry that Docker would read, with the start of its ID.
fn entries(path: &str) -> Vec<String> {
    let mut found = Vec::new();
    let mut visit = |keys: &[Vec<u8>], value: &[u8]| {
        let key = String::from_utf8_lossy(keys.last().unwrap()).into_owned();
        let name = key.strip_prefix("docker/network/v1.0/").filter(|_| value.len() > 8);
        found.extend(name.map(|name| name[..name.find('/').unwrap() + 5].to_owned()));
    };
    bolt::walk_file(path, &mut visit).unwrap();
    found
}

/// Changes the last digit of `text` wherever it stands, in a new transaction.
fn miswrite(path: &str, text: &[u8]) {
    let mut bytes = fs::read(path).unwrap();
    for at in 0..bytes.len() {
        if bytes[at..].starts_with(text) {
            bytes[at + text.len() - 1] = b'9';
        }
    }
    fs::write(path, bytes).unwrap();
    commit_transaction(path);
}

#[rstest]
fn a_bridge_with_its_network_is_left_alone(#[values(false, true)] has_wrong_key: bool) {
    let device = Device::with_copies(Store::Overlay2);
    if has_wrong_key {
        miswrite(&device.docker.path(NETWORKS_DB), b"/network/02b8");
    }
    let before = device.files();
    assert!(!device.apply(&device.docker, &Remedy::DropStrayBridges));
    assert!(device.files() == before);
}

#[rstest]
fn a_stray_bridge_goes_and_nothing_else(#[values(false, true)] is_copied: bool) {
    let device = Device::with_copies(Store::Overlay2);
    let path = device.docker.path(NETWORKS_DB);
    miswrite(&path, b"\"id\":\"02b8");
    if is_copied {
        take(&device.docker).unwrap();
    }
    let mut expected = entries(&path);
    assert_eq!(expected.remove(0), "bridge/02b8");
    assert!(device.apply(&device.docker, &Remedy::DropStrayBridges));
    assert_eq!(entries(&path), expected);
    assert!(!device.apply(&device.docker, &Remedy::DropStrayBridges));
    assert_eq!((device.boot(), device.lost()), (vec![], String::new()));
}
