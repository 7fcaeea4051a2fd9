//! Seeded property tests of the decoders, against the real `tar` and `gzip` and real databases.

use std::collections::BTreeMap;
use std::fs;
use std::io::Read;
use std::process::Command;
use std::sync::LazyLock;

use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed};
use stokerd::internals::engine::layout::META_DB;
use stokerd::internals::engine::verify::{Fault, bolt, gzip, layer, tar};

use crate::device::{Device, Store, find};
use crate::invariants;

/// A database, a list of a layer's files, and a layer's archive, packed and not.
static SAMPLES: LazyLock<[Vec<u8>; 4]> = LazyLock::new(|| {
    let (overlay2, store) = (Device::bare(Store::Overlay2), Device::bare(Store::Containerd));
    let list = find(&overlay2.docker, "image/overlay2/layerdb/sha256/7f93*/tar-split.json.gz");
    let archive =
        find(&store.containerd, "io.containerd.content.v1.content/blobs/sha256/b8a30ff8*");
    let [database, list, packed] =
        [store.containerd.path(META_DB), list, archive].map(|it| fs::read(it).unwrap());
    let archive = unpack(&packed).unwrap();
    [database, list, packed, archive]
});

fn unpack(mut packed: &[u8]) -> std::io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    gzip::Reader::new(&mut packed)?.read_to_end(&mut bytes)?;
    Ok(bytes)
}

fn output(command: &mut Command) -> Vec<u8> {
    let output = command.output().unwrap();
    assert!(output.status.success());
    output.stdout
}

fn changes() -> impl Strategy<Value = Vec<(Index, u8)>> {
    vec((any::<Index>(), select(&[0, 1, 2, 16, b'7', 0x7f, 0x80, 0xff][..])), 1..40)
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases: 64, ..Config::default() })]

    #[test]
    fn any_database_is_walked_to_an_end(changes in changes(), pages in vec(any::<Index>(), 40)) {
        let mut bytes = SAMPLES[0].clone();
        // A page's structure is at its beginning.
        for ((at, byte), page) in changes.iter().zip(pages) {
            bytes[page.index(42) * 4096 + at.index(200)] = *byte;
        }
        invariants::database(&bytes);
    }

    #[test]
    fn any_layer_is_read_or_refused(sample in 1..4_usize, changes in changes(), cut: Option<Index>) {
        let mut bytes = SAMPLES[sample].clone();
        changes.iter().take(3).for_each(|(at, byte)| *at.get_mut(&mut bytes) = *byte);
        bytes.truncate(cut.map_or(bytes.len(), |at| at.index(bytes.len())));
        invariants::layer(&bytes);
    }

    #[test]
    fn what_tar_and_gzip_pack_comes_back(
        files in btree_map("[a-c]{1,70}/d/[é x-z]{1,14}", vec(any::<u8>(), 0..1500), 1..5),
        format in select(&["gnu", "pax", "ustar"][..]),
        split: Index,
    ) {
        let folder = tempfile::tempdir().unwrap();
        for (name, bytes) in &files {
            let path = folder.path().join("tree").join(name);
            fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(path, bytes)).unwrap();
        }
        let archive = output(Command::new("tar").current_dir(&folder).args(["-cC", "tree", "--format", format, "."]));
        // Two members, each with a name in its header.
        let (first, second) = archive.split_at(split.index(archive.len()));
        fs::write(folder.path().join("1"), first).and_then(|()| fs::write(folder.path().join("2"), second)).unwrap();
        let packed = output(Command::new("gzip").current_dir(&folder).args(["-c", "1", "2"]));
        prop_assert!(unpack(&packed).unwrap() == archive);
        prop_assert!(unpack(&packed[..packed.len() - 1]).is_err());

        let mut found = BTreeMap::new();
        tar::entries(&mut &archive[..], &mut |entry, data| {
            if entry.is_plain_file {
                let path = layer::place("/nonexistent", &entry.name)?.unwrap();
                data.read_to_end(found.entry(path.replace("/nonexistent/", "")).or_default())?;
            }
            Ok(())
        }).unwrap();
        prop_assert_eq!(found, files);
    }
}

#[test]
fn the_loss_of_any_page_that_holds_data_is_found() {
    let whole = invariants::walk(&SAMPLES[0], &mut |_, _| {}).unwrap();
    let mut found = 0;
    for page in 2..SAMPLES[0].len() / 4096 {
        let mut bytes = SAMPLES[0].clone();
        bytes[page * 4096..][..4096].fill(0);
        match invariants::walk(&bytes, &mut |_, _| {}) {
            Ok(summary) => assert_eq!(summary, whole, "page {page}"),
            Err(_) => found += 1,
        }
    }
    assert!(found > 20, "{found}");
}

#[test]
fn a_read_error_at_any_point_is_no_damage() {
    for failing in 0.. {
        let reads = std::cell::Cell::new(0);
        let source =
            |buffer: &mut [u8], offset: u64| match reads.replace(reads.get() + 1) == failing {
                true => Err(nix::Error::EIO.into()),
                false => (&SAMPLES[0][offset.try_into().unwrap()..]).read_exact(buffer),
            };
        match bolt::walk(&source, &mut |_, _| {}) {
            Ok(_) => return assert!(failing > 20 && reads.get() <= failing),
            Err(fault) => assert_eq!(fault, Fault::Unreadable(nix::Error::EIO)),
        }
    }
}

#[test]
fn a_database_past_the_limit_is_not_checked() {
    let file = tempfile::NamedTempFile::new().unwrap();
    file.as_file().set_len(bolt::MAX_SIZE + 1).unwrap();
    let verdict = bolt::walk_file(file.path().to_str().unwrap(), &mut |_, _| {});
    assert!(matches!(verdict, Err(Fault::NotChecked(_))));
}
