//! The service units of Debian packages that devices carry. tests/systemd/debian fetches them and
//! runs this; they are read, and never run.

use crate::image::Import;
use crate::support::Sandbox;
use crate::systemctl::systemctl;
use std::fs;

/// The notes of an import of `unit`, together with all that it requires and the packages have.
fn notes_with_requirements(sandbox: &Sandbox, root: &str, unit: &str) -> String {
    let mut units = vec![unit.replace("@.", "@eth0.")];
    let mut notes = String::new();
    loop {
        let output = sandbox.stoker(&format!("import --root {root} {}", units.join(" ")));
        if output.code != Some(0) {
            return if notes.is_empty() {
                format!("{unit}: LOST: {}", output.stderr)
            } else {
                notes
            };
        }
        notes = Import::checked(sandbox, output).notes;
        let required = notes.lines().find_map(|note| {
            note.split_once(": LOST: ")?.1.split_once(" is not imported").map(|(name, _)| name)
        });
        match required.filter(|name| units.iter().all(|unit| unit != name)) {
            Some(name) => units.push(name.into()),
            None => return notes,
        }
    }
}

fn print_losses<'a>(notes: impl Iterator<Item = &'a str>) -> usize {
    let lost = notes.filter(|note| note.contains(": LOST: "));
    lost.map(|note| println!("{}", note.rsplit("/system/").next().unwrap_or(note))).count()
}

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
        .collect();
    units.sort();
    let services: Vec<_> = units.iter().filter(|name| name.ends_with(".service")).collect();
    let is_whole =
        |unit: &&&String| print_losses(notes_with_requirements(&sandbox, &root, unit).lines()) == 0;
    let whole = services.iter().filter(is_whole).count();
    println!(
        "{whole} of {} units import with nothing lost, with what they require",
        services.len()
    );

    systemctl(&sandbox, &format!("--root {root} preset {}", units.join(" "))).exits(0);
    let import =
        Import::checked(&sandbox, sandbox.stoker(&format!("import --root {root} --enabled")));
    let is_enabled = |unit: &&&String| {
        import.toml.contains(&format!("/{unit}\n")) || import.notes.contains(&format!("/{unit}:"))
    };
    let enabled: Vec<_> = services.iter().filter(is_enabled).collect();
    let is_whole = |unit: &&&&String| {
        print_losses(import.notes.lines().filter(|note| note.contains(&format!("/{unit}:")))) == 0
    };
    let whole_of_enabled = enabled.iter().filter(is_whole).count();
    println!("{whole_of_enabled} of {} do with --enabled, all being enabled", enabled.len());
    // That figure has no target: no image enables daemons that conflict, as chrony and ntpsec do.
    assert!(!enabled.is_empty());
    assert!(whole * 100 >= services.len() * 95);
}
