//! The service units of Debian packages that devices carry. tests/systemd/debian fetches them and
//! runs this; they are read, and never run.

use crate::image::Import;
use crate::support::Sandbox;
use std::fs;

#[test]
#[ignore = "tests/systemd/debian fetches the packages, and runs it"]
fn most_units_import_with_nothing_lost() {
    let root = std::env::var("STOKER_DEBIAN_UNITS").expect("the unpacked packages");
    let sandbox = Sandbox::new("");
    let entries = fs::read_dir(format!("{root}/lib/systemd/system")).expect("the units");
    let mut units: Vec<String> = entries
        .map(|entry| entry.expect("an entry"))
        .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_file()))
        .filter_map(|entry| entry.file_name().into_string().ok())
        .filter(|name| name.ends_with(".service"))
        .collect();
    units.sort();
    let mut whole = 0;
    for unit in &units {
        let name = unit.replace("@.", "@eth0.");
        let output = sandbox.stoker_with(&["import", "--root", &root, &name]);
        let notes = Import::checked(&sandbox, output).notes;
        let lost: Vec<_> = notes.lines().filter(|note| note.contains(": LOST: ")).collect();
        whole += usize::from(lost.is_empty());
        lost.iter().for_each(|note| println!("{}", note.rsplit("/system/").next().unwrap_or(note)));
    }
    println!("{whole} of {} units import with nothing lost, each by itself", units.len());
    assert!(units.len() >= 50 && whole * 100 >= units.len() * 85);
}
