//! The settings of an engine that work only under systemd, for `doctor` and `import`.

/// A setting that works only under systemd.
pub struct Driver {
    /// Its spellings, as [`squeeze`] leaves them, separated by spaces.
    marks: &'static str,
    pub problem: &'static str,
    pub fix: &'static str,
}

pub const DRIVERS: [Driver; 2] = [
    Driver {
        marks: "log-driver=journald",
        problem: "the journald log driver needs systemd",
        fix: "use the local or json-file log driver",
    },
    Driver {
        marks: "cgroupdriver=systemd cgroup-driver=systemd cgroup-manager=systemd \
                SystemdCgroup=true systemd_cgroup=true",
        problem: "the systemd cgroup driver needs systemd",
        fix: "remove the setting, or choose cgroupfs",
    },
];

impl Driver {
    pub fn is_in(&self, text: &str) -> bool {
        let text = squeeze(text);
        self.marks.split(' ').any(|mark| text.contains(mark))
    }

    /// The line of a configuration file that sets it.
    pub fn line_in(&self, text: &str) -> Option<usize> {
        let sets = |line: &str| !line.trim_ascii_start().starts_with('#') && self.is_in(line);
        // A key and its value may stand on two lines.
        let split = || text.starts_with('{') && self.is_in(text);
        text.lines().position(sets).map(|index| index + 1).or_else(|| split().then_some(1))
    }
}

/// Makes `--key value`, `key = value` and `"key": "value"` all read `key=value`.
fn squeeze(text: &str) -> String {
    let mut out = String::new();
    for c in text.chars() {
        if !matches!(c, ' ' | '\t' | '\n' | '"' | '\'' | ':' | '=') {
            out.push(c);
        } else if !out.ends_with('=') {
            out.push('=');
        }
    }
    out
}
