//! The configuration under test, as TOML that goes through the real decoder.

use fastrand::Rng;
use stokerd::internals::config;
use stokerd::internals::plan::Plan;

pub struct Design {
    pub jobs: Vec<Entry>,
    /// Stand for the values of a `restart` section and of a `reload` section.
    pub settings: [u64; 2],
}

pub struct Entry {
    pub name: String,
    pub is_step: bool,
    pub keys: String,
    /// Nothing names it, so it may come and go.
    pub optional: bool,
    pub present: bool,
    /// Goes up with each edit: a service's variable, or a step's version.
    pub edition: u32,
}

impl Entry {
    pub fn new(name: &str, is_step: bool, keys: &str) -> Self {
        Self {
            name: name.into(),
            is_step,
            keys: keys.into(),
            optional: false,
            present: true,
            edition: 1,
        }
    }
}

/// Each is given to a service one time in three; of a group, at most one.
#[rustfmt::skip]
const SERVICE_KEYS: &[&[&str]] = &[
    &["ready = 'notify'", "ready = 'notify'\nhealth = [{ watchdog = '10m' }]",
      "ready = 'notify'\nhealth = [{ command = ['check'], interval = '20m' }]",
      "ready = 'health'\nhealth = [{ command = ['a'], interval = '30m' }, { command = ['b'], interval = '1h', failures = 1 }]",
      "health = [{ http = '/', socket = '/s', interval = '15m' }]"],
    &["pre_start = [{ command = ['a'] }, { command = ['b'], optional = true }]"],
    &["post_start = [{ command = ['a'] }]"],
    &["post_stop = [{ command = ['a'] }]"],
    &["stop = ['a']"],
    &["on_shutdown = ['a']"],
    &["kill = 'all'"],
    &["max_stop = '15m'"],
    &["reload = 'SIGHUP'"],
    &["recover = { failures = 2, step = 'repair', max = 2 }"],
    &["wait_for = [{ path = '/a' }]", "wait_for = [{ mount = '/a', timeout = '5s' }]"],
    &["settings = ['any']"],
];

impl Design {
    pub fn new(jobs: Vec<Entry>) -> Self {
        Self { jobs, settings: [0, 0] }
    }

    pub fn random(random: &mut Rng) -> Self {
        let mut jobs = vec![Entry::new("repair", true, "run = 'on-demand'")];
        let count = random.usize(2..8);
        for index in 0..count + 2 {
            let is_step = random.u8(..4) == 0;
            let mut earlier = || {
                (0..index.min(count))
                    .filter(|_| random.u8(..4) == 0)
                    .map(|other| format!("job{other}"))
                    .collect::<Vec<_>>()
            };
            let mut keys = format!("needs = {:?}\nafter = {:?}\n", earlier(), earlier());
            if is_step {
                keys += ["run = 'once'", "run = 'boot'"][random.usize(..2)];
            }
            for group in SERVICE_KEYS.iter().filter(|_| !is_step) {
                if random.usize(..group.len() + 2) < group.len() {
                    keys = keys + group[random.usize(..group.len())] + "\n";
                }
            }
            jobs.push(Entry {
                optional: index >= count,
                ..Entry::new(&format!("job{index}"), is_step, &keys)
            });
        }
        Self::new(jobs)
    }

    pub fn text(&self) -> String {
        let mut text = String::from("[settings.any]\napply = 'restart'\n");
        for Entry { name, is_step, keys, edition, .. } in self.jobs.iter().filter(|job| job.present)
        {
            text += &match is_step {
                true => format!("[step.{name}]\ncommand = ['x']\nversion = {edition}\n{keys}\n"),
                false => format!("[service.{name}]\ncommand = ['x', '{edition}']\n{keys}\n"),
            };
        }
        text
    }

    pub fn plan(&self) -> Plan {
        let loaded = config::load_text("design", self.text());
        assert_eq!(loaded.errors, Vec::<String>::new());
        loaded.plan
    }
}
