//! The configuration under test, as TOML that goes through the real decoder.

use crate::config::{self, Loaded};
use fastrand::Rng;

/// The settings: a section for each way to apply a value, and one with `verify`.
pub const SECTIONS: [&str; 4] = ["restart", "reload", "reboot", "verified"];
const SCHEMA: &str = "[settings]
restart = { apply = 'restart', keys.value.type = 'string' }
reload = { apply = 'reload', keys.value.type = 'string' }
reboot = { apply = 'reboot', keys.value.type = 'string' }
verified = { apply = 'restart', keys.value.type = 'string', verify = ['verify'] }
";
pub const SUBSCRIBES: &str = "settings = ['restart', 'reload', 'reboot', 'verified']";
pub const BOOT: &str = "[boot]\non_trial = ['on_trial']\nconfirm = ['confirm']\nreject = ['reject']\nrequires = ['engine']\n";
/// After [`BOOT`]: every boot costs an attempt.
pub const ATTEMPTS: &str = "scheme = 'rauc'\n";
pub const MOUNT: &str = "wait_for = [{ mount = '/state' }]\n";
pub const CALENDAR: &str = "calendar = '*-*-* 00/6:00'";

#[derive(Default)]
pub struct Design {
    pub jobs: Vec<Entry>,
    /// The keys of `[supervisor]`, and any further tables.
    pub rest: String,
    pub flaw: Option<Flaw>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Flaw {
    /// One job is invalid, and the others are not.
    Key,
    /// Only the file with the rescue job parses.
    Syntax,
}

pub struct Entry {
    pub name: String,
    pub is_step: bool,
    pub keys: String,
    /// Nothing names it, so it may come and go.
    pub optional: bool,
    pub present: bool,
    /// Goes up with each edit: a service's argument, or a step's version.
    pub edition: u32,
}

pub fn service(name: &str, keys: &str) -> Entry {
    let (name, keys) = (name.into(), keys.into());
    Entry { name, is_step: false, keys, optional: false, present: true, edition: 1 }
}

pub fn step(name: &str, keys: &str) -> Entry {
    Entry { is_step: true, ..service(name, keys) }
}

/// A job gets at most one of each group. NAME stands for its own name.
type Keys = &'static [&'static [&'static str]];

#[rustfmt::skip]
const JOB_KEYS: Keys = &[
    &["post_stop = [{ command = ['a'] }]"],
    &["on_shutdown = ['a']"],
    &["kill = 'all'"],
    &["max_stop = '15m'"],
    &["stuck_after = '5m'"],
    &["wait_for = [{ path = '/a' }]", "wait_for = [{ mount = '/a', timeout = '5s' }]"],
];

#[rustfmt::skip]
const SERVICE_KEYS: Keys = &[
    &["ready = 'notify'", "ready = 'notify'\nnotify_from = 'job'",
      "ready = 'fork'", "ready = 'fork'\nmain_pid_file = '/NAME.pid'",
      "ready = 'notify'\nhealth = [{ watchdog = '1h' }]",
      "ready = 'notify'\nhealth = [{ command = ['check'], interval = '20m' }]",
      "ready = 'health'\nhealth = [{ command = ['a'], interval = '30m' }, { command = ['b'], interval = '1h', failures = 1 }]",
      "health = [{ http = '/', socket = '/s', interval = '25m' }]"],
    &["pre_start = [{ command = ['a'] }, { command = ['b'], optional = true }]"],
    &["post_start = [{ command = ['a'] }]"],
    &["stop = ['a']", "stop = ['a']\nalways_stop = true"],
    &["reload = ['a']"],
    &["recover = { failures = 2, step = 'fix-NAME', max = 2 }"],
];

#[rustfmt::skip]
const STEP_KEYS: Keys = &[
    &["pre_run = [{ command = ['a'] }]"],
    &["post_run = [{ command = ['a'] }]"],
    &["on_stop = ['a']"],
    &["timeout = '10m'"],
];

/// The engine has none of these, so that it is always wanted.
#[rustfmt::skip]
const MINOR_KEYS: Keys = &[
    &["only_if = [{ path = '/a' }]", "stop_last = true", SUBSCRIBES],
];

#[rustfmt::skip]
const MINOR_SERVICE_KEYS: Keys = &[
    &["restart = 'on-failure'", "restart = 'never'", "autostart = 'on-connection'\nlisten = [{ path = '/NAME' }]",
      "restart = 'on-failure'\nlisten = [{ path = '/NAME' }]", "give_up_on = [1]"],
];

#[rustfmt::skip]
const REPAIRS: Keys = &[
    &["[repair.index]\nservice = 'engine'\noutput = ['damage']\nmove_aside = ['/index']\nloses = 'the index'"],
    &["[repair.copy]\nservice = 'engine'\nunless = ['full']\nrestore = ['/file']\norder = 1\nmax = 2"],
    &["[repair.other]\nservice = 'engine'\noutput = ['full']\nrestart = 'rescue'"],
];

const SCHEDULES: [&str; 3] = ["", ", catch_up = true", ", catch_up = true, jitter = '20m'"];

fn pick(random: &mut Rng, tables: &[Keys], is_quiet: bool) -> String {
    let groups = tables.iter().flat_map(|table| table.iter());
    let picked = groups.filter_map(|group| group.get(random.usize(..group.len() + 2)));
    let picked = picked.filter(|keys| !(is_quiet && keys.contains("health")));
    picked.fold(String::new(), |text, keys| text + keys + "\n")
}

impl Design {
    /// Always has `engine`, the `once` step `migrate` that it needs, and `rescue`.
    pub fn random(random: &mut Rng) -> Self {
        let is_quiet = random.u8(..3) == 0;
        let mut jobs = vec![service("rescue", "rescue = true"), step("migrate", "")];
        let keys = pick(random, &[JOB_KEYS, SERVICE_KEYS], is_quiet);
        let always = "needs = ['migrate']\nreboot_after = '30m'";
        jobs.push(service("engine", &format!("{always}\n{SUBSCRIBES}\n{keys}")));
        for index in 0..random.usize(2..6) {
            let mut earlier = || {
                let named = jobs.iter().filter(|job| !job.optional && random.u8(..4) == 0);
                named.map(|job| job.name.clone()).collect::<Vec<_>>()
            };
            let mut keys = format!("needs = {:?}\nafter = {:?}\n", earlier(), earlier());
            let is_step = random.u8(..3) == 0;
            keys += &if is_step {
                let kinds =
                    ["", "irreversible = true", "run = 'boot'", "run = 'boot'\nattempts = 2"];
                pick(random, &[JOB_KEYS, MINOR_KEYS, STEP_KEYS], is_quiet)
                    + kinds[random.usize(..4)]
            } else {
                pick(random, &[JOB_KEYS, MINOR_KEYS, SERVICE_KEYS, MINOR_SERVICE_KEYS], is_quiet)
            };
            let optional = random.u8(..3) == 0;
            jobs.push(Entry { is_step, optional, ..service(&format!("job{index}"), &keys) });
        }
        let patients = jobs.iter().filter(|job| job.keys.contains("recover"));
        let fixes = patients.map(|job| step(&format!("fix-{}", job.name), "run = 'on-demand'"));
        jobs.extend(fixes.collect::<Vec<_>>());
        if !is_quiet {
            let keys = pick(random, &[STEP_KEYS], false);
            let more = SCHEDULES[random.usize(..3)];
            jobs.push(step("dated", &format!("{keys}schedule = {{ {CALENDAR}{more} }}")));
            jobs.push(step("periodic", "schedule = { every = '2h', first = '10m' }"));
        }
        for name in ["alert", "alarm"].into_iter().take(random.usize(..3)) {
            let keys = pick(random, &[STEP_KEYS], false);
            jobs.push(step(name, &format!("{keys}on = [{{ event = 'failed' }}]")));
        }
        let mut rest = String::new();
        for text in ["user_data = '/user.toml'\n", MOUNT, "reboots.max = 2\n", BOOT] {
            rest += if random.bool() { text } else { "" };
        }
        if rest.contains(BOOT) && random.bool() {
            rest += ATTEMPTS;
        }
        Self { jobs, rest: rest + &pick(random, &[REPAIRS], false), flaw: None }
    }

    pub fn entry(&mut self, name: &str) -> &mut Entry {
        self.jobs.iter_mut().find(|job| job.name == name).unwrap()
    }

    pub fn text(&self) -> String {
        let parses = self.flaw != Some(Flaw::Syntax);
        let mut text =
            if parses { format!("{SCHEMA}[supervisor]\n{}\n", self.rest) } else { "".into() };
        let jobs = self.jobs.iter().filter(|job| job.present && (parses || job.name == "rescue"));
        for Entry { name, is_step, keys, edition, .. } in jobs {
            text += &match is_step {
                true => format!("[step.{name}]\ncommand = ['x']\nversion = {edition}\n"),
                false => format!("[service.{name}]\ncommand = ['x', '{edition}']\n"),
            };
            // Or a job that keeps failing would be most of the run.
            text += &format!("backoff.max = '2m'\n{}\n", keys.replace("NAME", name));
        }
        text + if self.flaw.is_some() { "[service.flawed]\ncomand = ['x']\n" } else { "" }
    }

    pub fn load(&self) -> Loaded {
        let loaded = config::load_text("design", self.text());
        assert_eq!(loaded.errors.is_empty(), self.flaw.is_none(), "{:?}", loaded.errors);
        loaded
    }
}
