//! The stated limits: what is within one works, and what is over it gets a clear refusal.

use std::io::Write;

use rstest::rstest;

use crate::device::device;
use crate::fixtures::*;

const MIB: usize = 1024 * 1024;

#[rstest]
fn file_size(#[values("etc/60-big.toml", "user.toml")] name: &str) {
    let s = device();
    s.write(name, &"#".repeat(MIB));
    s.ok("check");
    s.write(name, &"#".repeat(MIB + 1));
    s.stoker("check").exits(2).says(name).says("1 MiB");
}

#[test]
fn an_endless_file() {
    let s = device();
    std::os::unix::fs::symlink("/dev/zero", s.path("user.toml")).unwrap();
    s.stoker("check").exits(2).says("user.toml");
}

#[test]
fn the_size_of_an_environment_file() {
    let s = sandbox(&[&service("a", "", &["env_files = ['~/big']", NO_RETRY])]);
    s.write("big", &"#".repeat(MIB + 1));
    s.run();
    s.wait_reason("a", "1 MiB");
}

#[rstest]
#[case::arrays("etc/60-deep.toml", format!("x = {}{}", "[".repeat(17), "]".repeat(17)))]
#[case::very_deep_arrays("etc/60-deep.toml", format!("x = {}", "[".repeat(20_000)))]
#[case::very_deep_tables("user.toml", format!("x = {}", "{ x = ".repeat(20_000)))]
#[case::dotted_keys("user.toml", format!("{}x = 1", "x.".repeat(20_000)))]
#[case::json("base.json", "{\"x\":".repeat(20_000))]
fn nesting(#[case] name: &str, #[case] text: String) {
    let s = device();
    s.write(name, &text);
    s.stoker("check").exits(2).says(name).says("limit");
}

fn chain(jobs: usize) -> String {
    let link =
        |number| format!("[service.s{number}]\ncommand = ['true']\nneeds = ['s{}']\n", number + 1);
    (1..jobs).map(link).collect::<String>() + &format!("[service.s{jobs}]\ncommand = ['true']")
}

#[test]
fn job_count() {
    sandbox(&[&chain(4096)]).ok("check");
    sandbox(&[&chain(4097)]).stoker("check").exits(2).says("4096");
}

#[test]
fn the_length_of_a_name() {
    let name = "n".repeat(64);
    sandbox(&[&service(&format!("{name}n"), "", &[])]).stoker("check").exits(2).says("64");
    start(&[&service(&name, "ready", &[])]).ready(&name);
}

#[test]
fn client_count() {
    let s = start(&[&plain()]);
    let old = s.ready("a");
    let mut clients: Vec<_> = (0..63).map(|_| connect(&s)).collect();
    until("room for one more", || s.stoker("status").code == Some(0));
    clients.extend((0..8).map(|_| connect(&s)));
    // Either the newcomer is refused, or a client that never asked anything makes way for it.
    let status = s.stoker("status");
    assert!(status.code == Some(0) || status.stderr.contains("64"), "{status:?}");
    until("a bound on the connections", || procfs::descriptor_count(s.supervisor().pid) < 64 + 20);
    signal(old, SIGKILL);
    s.wait_trace("a", "ready", 2);
    drop(clients);
    s.ready("a");
}

#[test]
fn the_size_of_a_value() {
    let s = crate::device::running_device();
    s.stoker(&format!("set fleet.name={}", "x".repeat(16 * 1024 + 1))).exits(2).says("16 KiB");
}

#[test]
fn request_size() {
    let s = crate::device::running_device();
    let assignment = format!(" fleet.name={}", "x".repeat(16_000));
    s.ok(&format!("set{}", assignment.repeat(4)));
    s.stoker(&format!("set{}", assignment.repeat(5))).exits(2).says("64 KiB");
    let mut endless = connect(&s);
    assert!(endless.write_all(&vec![b' '; 16 * MIB]).is_err());
    assert_has(reply(endless), "64 KiB");
}

#[rstest]
#[case::at_the_limit(4096, "ready")]
#[case::over_it(4097, "starting")]
fn notify_message_size(#[case] size: usize, #[case] state: &str) {
    let message = format!("READY=1\\nPADDING={}", "x".repeat(size - 16));
    let s = start(&[&format!(
        "[service.a]\nready = 'notify'\ncommand = ['~/engine', \"notify={message}\"]"
    )]);
    s.wait_trace("a", "idle", 1);
    s.wait_age("a", state, 200);
}
