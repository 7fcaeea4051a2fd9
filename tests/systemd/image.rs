//! An image's tree in a sandbox, to import from.

use crate::support::{Output, Sandbox, assert_has};
use serde_json::Value;

pub struct Image(pub Sandbox);

impl Image {
    /// A relative name is below /lib/systemd/system.
    pub fn new(files: &[(&str, &str)]) -> Self {
        let image = Self(Sandbox::new(""));
        for (name, text) in files {
            image.0.write(&place(name), text);
        }
        image
    }

    /// An image with app.service, whose [Service] section begins on line 2 with `lines`.
    pub fn with(lines: &str) -> Self {
        let start =
            if lines.contains("ExecStart=") { "" } else { "[Service]\nExecStart=/bin/app\n" };
        Self::new(&[("app.service", &format!("[Service]\n{lines}\n{start}"))])
    }

    pub fn link(&self, name: &str, target: &str) {
        self.0.touch(&place(name));
        self.0.remove(&place(name));
        std::os::unix::fs::symlink(target, self.0.path(&place(name))).expect("make a link");
    }

    pub fn try_import(&self, units: &str) -> Output {
        self.0.stoker(&format!("import --root ~/image {units}"))
    }

    #[track_caller]
    pub fn import(&self, units: &str) -> Import {
        Import::checked(&self.0, self.try_import(units))
    }
}

pub fn place(name: &str) -> String {
    if name.starts_with('/') {
        format!("image{name}")
    } else {
        format!("image/lib/systemd/system/{name}")
    }
}

pub struct Import {
    pub toml: String,
    /// As `check --json` prints it.
    pub config: Value,
    pub notes: String,
}

impl Import {
    /// Asserts that an import succeeded, and that what it printed passes `check`.
    #[track_caller]
    pub fn checked(sandbox: &Sandbox, output: Output) -> Self {
        let output = output.exits(0);
        sandbox.write_bytes("imported.toml", output.stdout.as_bytes());
        let config = sandbox.stoker("check --json --config ~/imported.toml").exits(0).json();
        Self { toml: output.stdout, config, notes: output.stderr }
    }

    /// The service or step of that name.
    #[track_caller]
    pub fn job(&self, name: &str) -> &Value {
        let job = self.config["service"].get(name).or(self.config["step"].get(name));
        job.unwrap_or_else(|| panic!("no job {name} in:\n{}", self.toml))
    }

    /// Asserts that one note has both its place and its text.
    #[track_caller]
    pub fn notes(&self, place: &str, text: &str) {
        assert_has(&self.notes, place);
        let found = self.notes.lines().any(|note| note.contains(place) && note.contains(text));
        assert!(found, "expected {text:?} at {place} in:\n{}", self.notes);
    }
}
