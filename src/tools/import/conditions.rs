//! The conditions on paths, which `test` can check.

use super::loaded::{Directive, Unit};
use super::process::absolute;

/// The key less `Condition` or `Assert`, and the operator of `test`.
const TESTS: [(&str, &str); 5] = [
    ("PathExists", "-e"),
    ("PathIsDirectory", "-d"),
    ("PathIsSymbolicLink", "-L"),
    ("FileNotEmpty", "-s"),
    ("FileIsExecutable", "-x"),
];

pub struct Condition<'a> {
    pub from: &'a Directive,
    pub negated: bool,
    pub operator: &'static str,
    pub path: String,
}

impl Condition<'_> {
    pub fn test(&self) -> Vec<String> {
        let mut words = vec!["test".into(), self.operator.into(), self.path.clone()];
        if self.negated {
            words.insert(1, "!".into());
        }
        words
    }
}

pub fn conditions(unit: &Unit) -> Vec<Condition<'_>> {
    let mut found = Vec::new();
    for family in ["Condition", "Assert"] {
        for (name, operator) in TESTS {
            for from in unit.list(&[family, name].concat()) {
                if from.is_reset {
                    continue;
                }
                if from.value.starts_with('|') {
                    from.note("conditions with | are not tested: test them in a `pre_start` hook");
                    continue;
                }
                let path = from.value.strip_prefix('!');
                let negated = path.is_some();
                let path = unit.expand(from, path.unwrap_or(&from.value));
                if let Some(path) = path.and_then(|path| absolute(from, &path)) {
                    found.push(Condition { from, negated, operator, path });
                }
            }
        }
    }
    found
}
