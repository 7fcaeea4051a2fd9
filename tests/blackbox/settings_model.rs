//! Random sequences of changes and faults, against a simple model of what is in force.

use std::collections::BTreeMap;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use rstest::rstest;
use serde_json::{Value, json};

use crate::device::*;
use crate::fixtures::*;

/// One key of each section, and two valid values for it.
const KEYS: [(&str, [&str; 2]); 4] = [
    ("proxy.note", ["a", "b"]),
    ("engine.labels", ["a", "b"]),
    ("fleet.name", ["from-user-data", "b"]),
    ("registry.mirrors", ["https://a", "https://b"]),
];

type Values = BTreeMap<&'static str, &'static str>;

#[derive(Clone, Debug)]
enum Operation {
    Set(Values),
    /// Together with a value that makes the engine exit.
    SetAndFail(Values),
    Unset(&'static str),
    Restart,
    CrashEngine,
    CrashStoker,
    Reboot,
}

fn operation() -> impl Strategy<Value = Operation> {
    let assignment =
        (0..KEYS.len(), 0..2_usize).prop_map(|(key, value)| (KEYS[key].0, KEYS[key].1[value]));
    let values = prop::collection::vec(assignment, 1..4).prop_map(Values::from_iter);
    prop_oneof![
        6 => values.clone().prop_map(Operation::Set),
        1 => values.prop_map(Operation::SetAndFail),
        3 => (0..KEYS.len()).prop_map(|key| Operation::Unset(KEYS[key].0)),
        1 => Just(Operation::Restart),
        1 => Just(Operation::CrashEngine),
        2 => Just(Operation::CrashStoker),
        2 => Just(Operation::Reboot),
    ]
}

#[derive(Default)]
struct Model {
    set: Values,
    set_at_boot: Values,
    /// How many engines there have been.
    starts: usize,
}

fn value(set: &Values, key: &str) -> Option<&'static str> {
    set.get(key).copied().or((key == "fleet.name").then_some("from-user-data"))
}

impl Model {
    fn in_force(&self) -> Value {
        let (now, boot) = (&self.set, &self.set_at_boot);
        json!([
            value(now, "proxy.note"),
            value(now, "engine.labels"),
            value(boot, "fleet.name"),
            value(boot, "registry.mirrors")
        ])
    }

    fn pending(&self) -> Value {
        let differs = |key: &&str| value(&self.set, key) != value(&self.set_at_boot, key);
        let keys = ["fleet.name", "registry.mirrors"].into_iter().filter(differs);
        keys.map(|key| key.split('.').next()).collect()
    }

    fn perform(&mut self, s: &Sandbox, operation: Operation) {
        let words = |values: &Values| {
            values.iter().map(|(key, value)| format!(" {key}={value}")).collect::<String>()
        };
        let note = value(&self.set, "proxy.note");
        match operation {
            Operation::Set(values) => {
                s.ok(&format!("set{}", words(&values)));
                self.set.extend(values);
            }
            Operation::SetAndFail(mut values) => {
                values.insert("proxy.note", "poison");
                s.stoker(&format!("set{}", words(&values))).exits(1);
                s.ok("wait");
                self.starts += 1;
            }
            Operation::Unset(key) => {
                s.ok(&format!("unset {key}"));
                self.set.remove(key);
            }
            Operation::Restart => {
                s.ok("restart engine");
                self.starts += 1;
            }
            Operation::CrashEngine => {
                kill_and_await(s, "engine");
                self.starts += 1;
            }
            Operation::CrashStoker => s.crash_and_respawn(),
            Operation::Reboot => {
                s.reboot();
                // The values that were pending now stand trial, and a failed change would take them with it.
                // Even a change of nothing waits until the verdict is stored.
                s.wait_age("engine", "ready", 30);
                s.ok("unset proxy.skip");
                self.set_at_boot = self.set.clone();
                self.starts += 1;
            }
        }
        self.starts += usize::from(note != value(&self.set, "proxy.note"));
    }

    fn compare(&self, s: &Sandbox) {
        // A reload is a signal, so the engine may read the file a moment after `set` returns.
        until(&format!("the engine to have {}", self.in_force()), || {
            let (env, file) = (env_of(s, "engine"), engine_json(s));
            json!([env["NOTE"], file["labels"][0], env["FLEET"], file["mirrors"][0]])
                == self.in_force()
        });
        assert_eq!(env_of(s, "runtime")["NOTE"], self.in_force()[0]);
        assert_eq!(s.status()["reboot_required"], self.pending());
        assert_eq!(s.count("engine", "ready"), self.starts);
    }
}

#[rstest]
fn what_is_in_force_and_what_is_pending_follow_the_model(#[values(1, 2, 3)] seed: u64) {
    let config = Config {
        cases: if programs::is_emulated() { 1 } else { 6 },
        rng_seed: RngSeed::Fixed(seed),
        failure_persistence: None,
        max_shrink_time: 60_000,
        ..Config::default()
    };
    let result =
        TestRunner::new(config).run(&prop::collection::vec(operation(), 12..20), |operations| {
            let s = device();
            s.write("user.toml", "[fleet]\nname = 'from-user-data'");
            s.run();
            let mut model = Model { starts: 1, ..Model::default() };
            model.compare(&s);
            for operation in operations {
                model.perform(&s, operation);
                model.compare(&s);
            }
            Ok(())
        });
    result.unwrap();
}
