//! What happens to containers, one history at a time.

use super::{Pretend, REACTION, STOP_TIME, device};
use crate::base::time::Span;
use crate::design::BOOT;
use crate::loader::Image;
use crate::machine::{DAY, Machine};
use crate::ordeals::hours;
use crate::policy::{Event, JobEvent};
use crate::policy::{Resolver, RestartPolicy, Room};
use crate::protocol::AppReport;
use crate::protocol::notify::Notice;
use crate::protocol::{Request, Switch};
use rstest::rstest;

fn with_app(rest: &str) -> Machine {
    let mut machine =
        device(1, vec![Pretend::new("app", RestartPolicy::UnlessStopped, true)], rest);
    machine.check_container(0, true, true);
    machine.run_for(REACTION);
    machine
}

fn app(machine: &mut Machine) -> &mut Pretend {
    &mut machine.engine.containers[0]
}

#[test]
fn a_start_is_tried_for_ever_and_ever_more_seldom() {
    let mut machine = with_app("");
    app(&mut machine).lacks_device = true;
    machine.power_cycle();
    machine.run_for(Span::seconds(DAY));
    assert_eq!(machine.reasons(), ["the container app cannot start: no such device"]);
    assert!((250..300).contains(&app(&mut machine).cures));
    app(&mut machine).lacks_device = false;
    machine.run_for(Span::seconds(310));
    assert!(app(&mut machine).is_running() && machine.reasons().is_empty());
}

#[rstest]
fn a_signal_is_no_stop(
    #[values(false, true)] is_stopped: bool,
    #[values(false, true)] is_away: bool,
) {
    let mut machine = with_app("");
    machine.signal_container(0);
    machine.run_for(REACTION);
    if is_away {
        machine.kill_supervisor();
    }
    if is_stopped {
        machine.stop_container(0);
    }
    machine.run_for(REACTION);
    machine.power_cycle();
    machine.run_for(REACTION);
    assert_eq!(app(&mut machine).is_running(), !is_stopped);
}

#[test]
fn a_signal_that_ends_a_container_is_a_stop() {
    let mut machine = with_app("");
    machine.signal_container(0);
    machine.crash_container(0);
    machine.run_for(hours(1));
    assert!(!app(&mut machine).is_running() && machine.reasons().is_empty());
}

#[test]
fn a_cut_in_the_middle_of_a_restart_is_not_final() {
    let mut machine = with_app("");
    machine.check_container(0, false, true);
    assert!(machine.run_until(REACTION, |it| !it.engine.containers[0].is_running()));
    machine.run_for(Span(STOP_TIME.0 / 2));
    machine.power_cycle();
    machine.run_for(REACTION);
    assert!(app(&mut machine).is_running());
}

#[test]
fn a_container_that_has_never_been_healthy_is_named_and_left() {
    let mut machine = with_app("");
    machine.crash_container(0);
    machine.check_container(0, false, true);
    machine.run_for(hours(1));
    assert_eq!(machine.reasons(), ["the container app is unhealthy: no answer"]);
    assert_eq!(app(&mut machine).cures, 0);
}

#[test]
fn a_crash_loop_is_named_while_the_container_runs() {
    let mut machine = with_app("");
    for _ in 0..4 {
        machine.crash_container(0);
        machine.run_for(Span::seconds(15));
    }
    assert_eq!(machine.reasons(), ["the container app has exited 4 times in a row"]);
    machine.run_for(REACTION);
    assert!(machine.reasons().is_empty());
}

#[rstest]
#[case::in_place(Resolver::Outdated, 1)]
#[case::by_a_restart(Resolver::Unconnected, 2)]
fn late_name_servers_reach_a_container(#[case] resolver: Resolver, #[case] runs: u32) {
    let mut machine = with_app("");
    app(&mut machine).facts.resolver = resolver;
    machine.engine.surroundings.name_servers.push("192.0.2.53".into());
    machine.wake_look();
    machine.run_for(hours(1));
    assert_eq!((app(&mut machine).facts.resolver, app(&mut machine).runs), (Resolver::Sound, runs));
    assert!(machine.reasons().is_empty());
}

#[rstest]
#[case::with_live_restore(true, true, 2, 0)]
#[case::without(true, false, 1, 1)]
#[case::with_no_rules_ever(false, true, 1, 0)]
fn an_engine_restarts_for_its_rules_only_if_that_is_harmless(
    #[case] has_firewall: bool,
    #[case] has_live_restore: bool,
    #[case] runs: u32,
    #[case] reasons: usize,
) {
    let mut machine = with_app("");
    (machine.engine.has_firewall, machine.engine.has_live_restore) =
        (has_firewall, has_live_restore);
    machine.power_cycle();
    machine.run_for(hours(1));
    let before = machine.runs("engine");
    machine.engine.flushed_in_run = Some(before);
    machine.life("engine").was_asked = true;
    machine.run_for(hours(1));
    assert_eq!((machine.runs("engine") + 1 - before, machine.reasons().len()), (runs, reasons));
}

/// The engine has just refused the container a free port. Returns the engine's run.
fn deny_port(machine: &mut Machine) -> u32 {
    app(machine).is_denied_port = true;
    machine.crash_container(0);
    machine.life("engine").was_asked = true;
    machine.runs("engine")
}

#[rstest]
fn an_engine_restarts_once_for_a_leaked_port(#[values(true, false)] helps: bool) {
    let mut machine = with_app("");
    let run = deny_port(&mut machine);
    machine.engine.leaked_in_run = helps.then_some(run);
    machine.run_for(hours(1));
    assert_eq!((machine.runs("engine"), app(&mut machine).is_running()), (run + 1, helps));
    assert_eq!(machine.reasons().is_empty(), helps);
}

#[test]
fn the_leaked_port_of_an_app_is_seen_with_no_event() {
    let mut machine = with_app("[app.gateway]\ncompose = '/a'");
    app(&mut machine).facts.app = Some("gateway".into());
    let run = deny_port(&mut machine);
    let job = machine.policy().jobs().find("gateway").unwrap().id;
    let report = AppReport { trouble: Some("no port".into()), ..AppReport::default() };
    machine.tell(Event::Job(job, JobEvent::Notified(Notice::App(Box::new(report)))));
    machine.run_for(REACTION);
    assert_eq!(machine.runs("engine"), run);
    machine.start_container(0);
    machine.run_for(REACTION);
    assert_eq!(machine.runs("engine"), run + 1);
}

#[test]
fn a_leak_that_was_seen_under_a_mask_is_forgotten() {
    let mut machine = with_app("");
    let switch = |to| Request::Switch { name: "engine".into(), to, now: false };
    machine.ask(switch(Switch::Masked)).unwrap();
    let run = deny_port(&mut machine);
    machine.run_for(REACTION);
    app(&mut machine).is_denied_port = false;
    machine.run_for(hours(1));
    machine.ask(switch(Switch::AsConfigured)).unwrap();
    machine.run_for(hours(1));
    assert_eq!((machine.runs("engine"), app(&mut machine).is_running()), (run, true));
}

#[test]
fn no_engine_restarts_for_a_container_that_is_given_up() {
    let mut machine = with_app("");
    let run = deny_port(&mut machine);
    assert!(machine.run_until(REACTION, |it| it.engine.containers[0].cures > 0));
    app(&mut machine).facts.restart = RestartPolicy::No;
    machine.run_for(hours(1));
    assert_eq!(machine.runs("engine"), run);
}

#[test]
fn no_engine_restarts_whose_containers_would_be_killed() {
    let mut machine = with_app("");
    machine.edit(|design| design.entry("engine").keys += "\nkill = 'all'");
    machine.power_cycle();
    machine.run_for(REACTION);
    let run = deny_port(&mut machine);
    machine.run_for(hours(1));
    assert_eq!(machine.runs("engine"), run);
}

#[test]
fn an_old_refusal_of_a_port_restarts_no_engine() {
    let mut machine = with_app("");
    let run = deny_port(&mut machine);
    app(&mut machine).is_denied_port = false;
    machine.run_for(hours(1));
    assert_eq!((machine.runs("engine"), app(&mut machine).is_running()), (run, true));
}

#[test]
fn a_full_run_folder_is_named_and_trimmed() {
    let mut machine = with_app("");
    machine.engine.surroundings.room = Room::Full;
    machine.wake_look();
    assert!(
        machine
            .run_until(REACTION, |it| it.reasons() == ["/run is full, so no container can start"])
    );
    assert!(machine.run_until(REACTION, |it| it.reasons().is_empty()));
}

#[test]
fn a_read_only_disk_costs_a_reboot_and_no_container() {
    let mut machine = with_app("");
    machine.engine.surroundings.read_only = Some("/data".into());
    machine.engine.read_only_since = machine.now;
    machine.check_container(0, false, true);
    machine.run_for(REACTION);
    assert!(machine.reasons().contains(&"the disk of /data is read-only".into()));
    machine.run_for(hours(1));
    assert_eq!((machine.tally.boots, app(&mut machine).cures), (2, 0));
}

#[rstest]
#[case::it_breaks_one(false, false, true)]
#[case::that_was_broken_before(true, false, false)]
#[case::that_a_user_then_stops(false, true, false)]
fn an_image_is_judged_by_the_containers_which_were_sound(
    #[case] was_broken: bool,
    #[case] is_stopped: bool,
    #[case] is_rejected: bool,
) {
    let mut machine = with_app(&BOOT.replace("requires = ['engine']\n", ""));
    app(&mut machine).facts.is_spared = true;
    machine.check_container(0, !was_broken, true);
    machine.run_for(REACTION);
    machine.loader.install(Image::default());
    machine.power_cycle();
    machine.run_for(REACTION);
    machine.check_container(0, false, true);
    if is_stopped {
        machine.stop_container(0);
    }
    machine.run_for(hours(1));
    assert_eq!(machine.loader.rejects, u32::from(is_rejected));
}

#[rstest]
fn an_image_whose_engine_lists_no_container_is_left_if_the_last_did(
    #[values(false, true)] was_broken: bool,
) {
    let mut machine = with_app(&BOOT.replace("requires = ['engine']\n", ""));
    machine.engine.is_api_broken = was_broken;
    machine.power_cycle();
    machine.run_for(REACTION);
    machine.engine.is_api_broken = true;
    machine.loader.install(Image::default());
    machine.power_cycle();
    machine.run_for(hours(1));
    assert_eq!(machine.loader.rejects, u32::from(!was_broken));
    assert_eq!(machine.reasons(), ["the containers cannot be watched: no engine"]);
}

#[test]
fn a_signal_to_end_that_a_container_outlives_was_no_stop() {
    let mut machine = with_app("");
    machine.fail_to_stop_container(0);
    machine.run_for(hours(1));
    machine.power_cycle();
    machine.run_for(REACTION);
    assert!(app(&mut machine).is_running());
}

#[test]
fn a_stop_just_before_a_restart_holds() {
    let mut machine = with_app("");
    machine.check_container(0, false, true);
    assert!(machine.run_until(REACTION, Machine::is_restart_under_way));
    machine.stop_container(0);
    machine.hear_containers_first();
    machine.run_for(hours(1));
    assert!(!app(&mut machine).is_running());
}

#[test]
fn a_masked_engine_is_not_stopped_for_its_rules() {
    let mut machine = with_app("");
    (machine.engine.has_firewall, machine.engine.has_live_restore) = (true, true);
    machine.power_cycle();
    machine.run_for(REACTION);
    machine.ask(Request::Switch { name: "engine".into(), to: Switch::Masked, now: false }).unwrap();
    machine.engine.flushed_in_run = Some(machine.runs("engine"));
    machine.run_for(hours(1));
    assert!(machine.main_of("engine").is_some());
    assert_eq!(machine.reasons(), ["the firewall has lost the rules of engine"]);
}

#[rstest]
#[case::sound(AppReport::default(), (1, 0))]
#[case::still_on_trial(AppReport { on_trial: true, ..AppReport::default() }, (0, 0))]
#[case::gone_back(AppReport { is_outdated: true, ..AppReport::default() }, (0, 1))]
fn an_image_is_judged_by_the_app_that_it_brings(
    #[case] report: AppReport,
    #[case] verdicts: (u32, u32),
) {
    let boot = BOOT.replace("requires = ['engine']\n", "");
    let mut machine =
        super::device(1, Vec::new(), &format!("[app.gateway]\ncompose = '/a'\n{boot}"));
    machine.loader.install(Image::default());
    machine.power_cycle();
    machine.run_for(REACTION);
    let (job, confirms) =
        (machine.policy().jobs().find("gateway").unwrap().id, machine.loader.confirms);
    let report = AppReport { is_up: true, sound_since: Some(machine.now), ..report };
    machine.tell(Event::Job(job, JobEvent::Notified(Notice::App(Box::new(report)))));
    machine.run_for(hours(1));
    assert_eq!((machine.loader.confirms - confirms, machine.loader.rejects), verdicts);
}
