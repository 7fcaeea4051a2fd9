//! Mistakes in the keys for mending and for the rest of an image. Each error names its line.

use rstest::rstest;

use crate::fixtures::*;

const JOBS: &str = "[service.a]\ncommand = ['true']\n[step.m]\ncommand = ['true']";
const REPAIR: &str = "[repair.r]\nservice = 'a'";
const BOOT: &str = "[boot]\non_trial = ['true']\nconfirm = ['true']\nreject = ['true']";
const SERVICE: &str = "[service.b]\ncommand = ['true']";
const STEP: &str = "[step.b]\ncommand = ['true']";

#[track_caller]
fn refused(head: &str, line: &str, number: usize, cause: &str) {
    let s = sandbox(&[head, line]);
    s.write("etc/10-jobs.toml", JOBS);
    s.stoker("check").exits(2).says(&format!("50-test.toml:{number}: ")).says(cause);
}

#[rstest]
#[case("[repair.r]\ncommand = ['true']", "service = 'aa'", "unknown job \"aa\"")]
#[case("[repair.r]\ncommand = ['true']", "service = 'm'", "not a step")]
#[case(REPAIR, "move_aside = ['db']", "absolute")]
#[case(REPAIR, "move_aside = ['/']", "below /")]
#[case(REPAIR, "move_aside = ['//.']", "below /")]
#[case(REPAIR, "restore = ['/var/..']", "..")]
#[case(REPAIR, "move_aside = []", "at least one")]
#[case(REPAIR, "step = 'm'", "on-demand")]
#[case(REPAIR, "restart = 'a'", "another service")]
#[case(REPAIR, "output = ['']", "not empty")]
#[case(REPAIR, "failures = 0", "failures")]
#[case(REPAIR, "outptu = ['x']", "did you mean \"output\"")]
#[case(BOOT, "requires = ['dokcer']", "unknown job \"dokcer\"")]
#[case(BOOT, "deadline = 'soon'", "duration")]
#[case("[supervisor]", "reboot_command = 'reboot'", "list")]
#[case("[supervisor]", "reboots = { max = -1 }", "reboots.max")]
#[case("[supervisor]", "watchdog_timeout = '10ms'", "\"1s\"")]
#[case(SERVICE, "stuck_after = 0", "stuck_after")]
#[case(SERVICE, "reboot_after = '0s'", "reboot_after")]
#[case(SERVICE, "restart = 'on-faliure'", "on-failure")]
#[case(SERVICE, "success = [256]", "255")]
#[case(SERVICE, "main_pid_file = '/run/b.pid'", "fork")]
#[case(SERVICE, "autostart = 'on-connection'", "listen")]
#[case(SERVICE, "listen = [{ tcp = 'localhost:80' }]", "numeric address")]
#[case(SERVICE, "listen = [{ tcp = '127.0.0.1:65536' }]", "port")]
#[case(SERVICE, "only_if = [{ path = 'web.conf' }]", "absolute")]
#[case(SERVICE, "wait_for = [{ route = 'eth0' }]", "default")]
#[case(STEP, "schedule = {}", "calendar, every or first")]
#[case(STEP, "schedule = { calendar = '25:00' }", "calendar")]
#[case(STEP, "schedule = { every = 0 }", "every")]
#[case(STEP, "schedule = { every = '1h', catch_up = true }", "needs a calendar")]
#[case(STEP, "attempts = 0", "attempts")]
fn a_bad_value(#[case] head: &str, #[case] line: &str, #[case] cause: &str) {
    refused(head, line, head.lines().count() + 1, cause);
}

#[rstest]
#[case::with_no_action(REPAIR, "", "move_aside")]
#[case::with_two(REPAIR, "move_aside = ['/a']\ncommand = ['true']", "move_aside")]
#[case::with_no_service("[repair.r]", "command = ['true']", "service")]
#[case::with_no_commands("[boot]", "requires = ['a']", "is required")]
fn a_bad_table(#[case] head: &str, #[case] keys: &str, #[case] cause: &str) {
    refused(head, keys, 1, cause);
}
