//! To and from the last release, whose binary is `$STOKER_PREVIOUS_BIN`.

use std::path::PathBuf;

use rstest::rstest;

use crate::device::*;
use crate::fixtures::*;

/// A device with a little of everything, whose binary is the file `stoker`.
fn busy_device() -> Result<(Sandbox, PathBuf), &'static str> {
    let previous =
        std::env::var_os("STOKER_PREVIOUS_BIN").ok_or("STOKER_PREVIOUS_BIN is not set")?;
    Reexec.possible()?;
    let mut s = device_with("serve");
    // That release may not know the keys of the stand-ins, and nothing here reboots.
    s.write("etc/00-sandbox.toml", "[supervisor]\nstate_dir = '~/state'\ncgroup = 'off'");
    let more = [
        format!("[service.engine]\n{LISTEN}\n"),
        step("done", "", &[]),
        step("running", "lock await=go", &[]),
        service("held", "", &[]),
    ];
    s.write("etc/60-more.toml", &more.concat());
    s.launch.binary = Some(s.path("stoker"));
    Ok((s, previous.into()))
}

fn live_in(s: &Sandbox) {
    s.run();
    s.ready("engine");
    s.ok("set proxy.note=kept engine.debug=true");
    s.ok("stop held --for forever");
    kill_and_await(s, "engine");
    s.wait_state("done", "done");
    s.wait_trace("running", "await go", 1);
}

#[track_caller]
fn assert_remembered(s: &Sandbox) {
    assert_eq!(env_of(s, "engine")["NOTE"], "kept");
    assert_eq!(s.job("held")["reason_code"], "held");
    s.stoker("history engine").exits(0).says("SIGKILL");
    s.touch("go");
    s.ok("wait");
    assert_eq!(s.count("done", "start"), 1);
    assert_lacks(s.status()["warnings"].to_string(), "damaged");
}

#[rstest]
fn taking_over_from_it_disturbs_nothing(#[values(Death, Reexec)] succession: Succession) {
    let (s, previous) = or_skip!(busy_device());
    s.install(&previous, "stoker");
    live_in(&s);
    let pids = ["runtime", "engine", "ssh"].map(|name| (name, s.ready(name)));
    let reloads = s.count("engine", "SIGHUP");
    s.install(&programs::binary(), "stoker");
    succession.possible().unwrap()(&s);
    s.ok("reload-config");
    assert_remembered(&s);
    pids.into_iter().for_each(|(name, pid)| assert_undisturbed(&s, name, pid));
    assert_eq!([s.count("engine", "SIGHUP"), s.count("running", "start")], [reloads, 1]);
    let next = kill_and_await(&s, "engine");
    assert_eq!(s.send_ping("api.sock").answered_by(), next);
}

#[rstest]
fn a_state_folder_opens_in_the_other_release(#[values(false, true)] falls_back: bool) {
    let (s, previous) = or_skip!(busy_device());
    let mut binaries = [previous, programs::binary()];
    binaries.rotate_left(falls_back.into());
    s.install(&binaries[0], "stoker");
    live_in(&s);
    if falls_back {
        s.ok("disable ssh");
    }
    s.ok("shutdown");
    s.install(&binaries[1], "stoker");
    s.reboot();
    assert_remembered(&s);
}
