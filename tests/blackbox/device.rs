//! A device with settings of each kind, for the tests of settings and of the gate.

use serde_json::Value;

use crate::fixtures::*;

pub const SCHEMA: &str = "
[supervisor]
user_data = '~/user.toml'

[json.daemon]
path = '~/run/daemon.json'
base = '~/base.json'
defaults = { live-restore = true }
explicit_empty = true

[settings.proxy]
apply = 'restart'
keys.http = { type = 'url', env = ['HTTP_PROXY', 'http_proxy'], secret = true }
keys.skip = { type = 'string-list', env = 'NO_PROXY' }
keys.port = { type = 'int', env = 'PORT', default = 3128 }
keys.note = { type = 'string', env = 'NOTE', json = { file = 'daemon', key = 'note' } }

[settings.registry]
apply = 'reboot'
keys.mirrors = { type = 'url-list', json = { file = 'daemon', key = 'mirrors' } }

[settings.fleet]
apply = 'reboot'
keys.name = { type = 'string', env = 'FLEET' }

[settings.engine]
apply = 'reload'
keys.debug = { type = 'bool', json = { file = 'daemon', key = 'debug' } }
keys.labels = { type = 'string-list', json = { file = 'daemon', key = 'labels' } }
";

/// `reset` is how long `set` watches a restarted subscriber.
pub const BRIEF_TRIAL: &str = "backoff = { min = '5ms', max = '20ms', reset = '20ms' }";

/// `runtime` and `engine` subscribe, and refuse any value with "poison" in it. `ssh` is for rescue.
pub fn device_with(engine_actions: &str) -> Sandbox {
    let all = "settings = ['proxy', 'registry', 'fleet', 'engine']";
    let s = sandbox(&[
        &service("runtime", "lock dump ready", &["settings = ['proxy']", BRIEF_TRIAL]),
        &service(
            "engine",
            &format!("lock dump read=run/daemon.json reject=poison {engine_actions} ready"),
            &["needs = ['runtime']", all, "reload = 'SIGHUP'", BRIEF_TRIAL],
        ),
        &service("ssh", "lock", &["rescue = true"]),
    ]);
    s.write("etc/20-schema.toml", SCHEMA);
    s
}

pub fn device() -> Sandbox {
    device_with("")
}

pub fn running_device() -> Sandbox {
    let s = device();
    s.run();
    s.ready("engine");
    s
}

/// The variables of the job's current process.
#[track_caller]
pub fn env_of(s: &Sandbox, name: &str) -> Value {
    s.ready(name);
    s.reports(name, "dump").pop().expect("a dump")["env"].take()
}

/// The JSON file, as the engine last read it.
#[track_caller]
pub fn engine_json(s: &Sandbox) -> Value {
    s.ready("engine");
    s.reports("engine", "read").pop().expect("a file that was read")
}
