//! What an app stores, and what it reads of Compose's output.

use rstest::rstest;
use stokerd::internals::engine::apps::services;
use stokerd::internals::store::apps::Shelf;

use crate::fixtures::assert_kept;

const RECORD: &[u8] = include_bytes!("v1/app.json");
const BUNDLE: &[u8] = include_bytes!("v1/app-version.json");

fn shelf_with(bundle: &[u8]) -> (Shelf, tempfile::TempDir) {
    let folder = tempfile::tempdir().unwrap();
    let app = folder.path().join("apps/a");
    std::fs::create_dir_all(&app).unwrap();
    std::fs::write(app.join("app.json"), RECORD).unwrap();
    std::fs::write(app.join("0000000000000001.json"), bundle).unwrap();
    (Shelf { state_dir: folder.path().to_str().unwrap().into(), app: "a".into() }, folder)
}

#[test]
fn the_files_of_version_1_lose_no_field() {
    let (shelf, _folder) = shelf_with(BUNDLE);
    assert_kept(RECORD, &shelf.read_record().unwrap(), &["version"]);
    assert_kept(BUNDLE, &shelf.read_bundle(1).unwrap(), &["version"]);
}

#[test]
fn a_version_whose_file_is_lost_is_not_run() {
    let (shelf, _folder) = shelf_with(&[0; 100]);
    assert_eq!(shelf.read_record().unwrap().versions().count(), 0);
}

#[rstest]
#[case::version_1(
    "services:\n  '12':\n    command:\n    - 'image: no'\n    environment:\n      X: 'a\n\n        image: b'\n      image: c\n    image: a:1\n"
)]
#[case::version_2(
    "name: x\nservices:\n  \"12\":\n    image: a:1\n    user: |-\n      image: no\nx-other:\n  b:\n    image: c\n"
)]
fn only_a_service_has_an_image(#[case] resolved: &str) {
    let found: Vec<_> = services::of(resolved).iter().map(|it| (it.name, it.image)).collect();
    assert_eq!(found, [("12", "a:1")]);
}

#[rstest]
#[case("", true)]
#[case("    ports:\n    - 80\n", false)]
#[case("    ports:\n    - 80\n    restart: 'no'\n", true)]
#[case("    restart: on-failure:3\n", true)]
#[case("    restart: unless-stopped\n", false)]
#[case("    deploy:\n      restart_policy:\n        delay: 5s\n", false)]
#[case("    deploy:\n      restart_policy:\n        condition: none\n    restart: always\n", true)]
fn a_task_is_known_by_its_keys(#[case] keys: &str, #[case] is_task: bool) {
    assert_eq!(services::of(&format!("services:\n  a:\n{keys}"))[0].is_task(), is_task);
}

#[test]
fn the_volumes_of_version_1_are_read() {
    let (shelf, folder) = shelf_with(BUNDLE);
    std::fs::write(
        folder.path().join("apps/a/volumes.json"),
        include_bytes!("v1/app-volumes.json"),
    )
    .unwrap();
    assert_eq!(shelf.read_volumes()["db/1"][0], "0a:/data");
}
