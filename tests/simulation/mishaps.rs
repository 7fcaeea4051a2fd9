//! Particular histories in which two things go wrong at once. The usual checks apply throughout.

use crate::base::time::Span;
use crate::design::{Flaw, MOUNT, SUBSCRIBES, service, step};
use crate::machine::{HOUR, MINUTE, Machine};
use crate::plan::settings::Stored;
use crate::policy::{Errand, ErrandError, Event, Task};
use crate::processes::Fate;
use crate::protocol::{Changing, Request, StopFor};
use crate::stories::{machine, progress};
use crate::users::set;

pub const A_WHILE: Span = Span::seconds(MINUTE);
pub const DOOMED: Fate = Fate::Fails(Span(50));
/// A successor has to read the output, and so comes to this after all else.
const REPAIR: &str = "[repair.r]\nservice = 'engine'\nfailures = 2\noutput = ['damage']";

/// Tells the story once for each system call at which the supervisor may die.
pub fn with_any_death(story: impl Fn(u32) -> Machine) {
    assert!((0..1000).any(|calls| story(calls).tally.deaths == 0), "the story has no end");
}

#[test]
fn a_successor_knows_what_is_done_and_what_is_stopped() {
    with_any_death(|calls| {
        let jobs = vec![step("move", "pre_run = [{ command = ['a'] }]"), service("engine", "")];
        let mut machine = machine(jobs, "");
        machine.ask(Request::Stop("engine".into(), StopFor::Forever)).unwrap();
        machine.run_for(A_WHILE);
        let runs = (machine.runs("move"), machine.runs("engine"));
        machine.power_cycle();
        machine.fuse = Some(calls);
        machine.run_for(A_WHILE);
        assert_eq!((machine.runs("move"), machine.runs("engine")), runs);
        machine
    });
}

#[test]
fn no_death_gets_a_repair_step_around_its_max() {
    with_any_death(|calls| {
        let jobs = vec![service("engine", ""), step("fix-engine", "run = 'on-demand'")];
        let mut machine = machine(jobs, &format!("{REPAIR}\nstep = 'fix-engine'"));
        machine.nature.insert("fix-engine".into(), Fate::ComesUp(Span(1)));
        machine.nature.insert("engine".into(), DOOMED);
        machine.fuse = Some(calls);
        machine.run_for(Span::seconds(4));
        assert!(machine.runs("fix-engine") <= 1);
        machine
    });
}

#[test]
fn no_death_gets_the_restart_of_another_service_around_its_max() {
    with_any_death(|calls| {
        let rest = format!("{REPAIR}\nrestart = 'other'");
        let mut machine = machine(vec![service("other", ""), service("engine", "")], &rest);
        machine.run_for(A_WHILE);
        machine.nature.insert("engine".into(), DOOMED);
        machine.fuse = Some(calls);
        machine.request(Request::Restart("engine".into()));
        machine.run_for(Span::seconds(4));
        assert!(machine.runs("other") <= 2);
        machine
    });
}

#[test]
fn a_service_waits_for_what_its_repair_restarts() {
    let jobs = vec![service("other", ""), service("engine", "needs = ['other']")];
    let mut machine = machine(jobs, &format!("{REPAIR}\nrestart = 'other'"));
    machine.nature.insert("engine".into(), DOOMED);
    assert!(machine.run_until(A_WHILE, |it| it.runs("engine") == 3));
    assert_eq!(progress(&machine, "other"), ("ready", 2));
}

#[test]
fn an_engine_that_outlasts_its_backoff_but_never_its_first_check_costs_a_reboot() {
    let keys = "reboot_after = '5m'\nhealth = [{ command = ['a'], interval = '10m' }]";
    let mut machine = machine(vec![service("engine", keys)], "reboots.max = 1");
    machine.nature.insert("engine".into(), Fate::Flaps(A_WHILE));
    machine.run_for(Span::seconds(HOUR));
    assert_eq!(machine.tally.boots, 2);
}

#[test]
fn a_spent_count_is_cleared_once_the_engine_has_recovered() {
    let mut machine = machine(vec![service("engine", "reboot_after = '5m'")], "reboots.max = 1");
    machine.nature.insert("engine".into(), DOOMED);
    machine.run_for(Span::seconds(HOUR));
    assert_eq!(machine.flash.reboots.count, 1);
    machine.nature.clear();
    machine.run_for(Span::seconds(HOUR + 2 * MINUTE));
    assert_eq!(machine.flash.reboots.count, 0);
}

#[test]
fn a_rollback_that_could_not_be_stored_is_stored_later() {
    let mut machine = machine(vec![service("engine", SUBSCRIBES)], "");
    machine.run_for(A_WHILE);
    machine.request(set("restart", "fatal"));
    assert!(machine.run_until(A_WHILE, |it| !it.flash.settings.values.is_empty()));
    machine.flash.is_read_only = true;
    machine.run_for(A_WHILE);
    machine.flash.is_read_only = false;
    machine.expect_all_well();
    assert_eq!(machine.flash.settings, Stored { rolled_back: true, ..Stored::default() });
}

/// The request is stored, and its helper dies before it can say so.
fn lose_the_answer(machine: &mut Machine, request: Request, errand: Errand) {
    let writes = machine.tally.flash_writes;
    machine.request(request);
    assert!(machine.run_until(A_WHILE, |it| it.tally.flash_writes > writes));
    machine.stall(errand);
    machine.tell(Event::Errand(errand, Err(ErrandError::HelperDied)));
}

#[test]
fn a_start_ends_a_stop_for_ever_that_seemed_not_to_be_stored() {
    let mut machine = machine(vec![service("engine", "")], "");
    machine.run_for(A_WHILE);
    lose_the_answer(&mut machine, Request::Stop("engine".into(), StopFor::Forever), Errand::Holds);
    machine.ask(Request::Start("engine".into())).unwrap();
    machine.power_cycle();
    machine.run_for(A_WHILE);
    assert!(machine.main_of("engine").is_some());
}

#[test]
fn a_setting_that_seemed_not_to_be_stored_is_taken_back() {
    let mut machine = machine(vec![service("engine", SUBSCRIBES)], "");
    machine.run_for(A_WHILE);
    lose_the_answer(&mut machine, set("restart", "good"), Errand::Settings);
    machine.run_for(A_WHILE);
    assert_eq!(machine.flash.settings, Stored::default());
}

#[test]
fn a_setting_is_not_blamed_for_a_worker_that_the_old_run_has_left() {
    let keys = format!("{SUBSCRIBES}\nready = 'notify'");
    let mut machine = machine(vec![service("engine", &keys)], "");
    machine.run_for(A_WHILE);
    let main = machine.main_of("engine").unwrap().id;
    let worker = machine.fork(main, None);
    machine.find(worker).unwrap().group = Some(main.pid);
    machine.ask(set("restart", "good")).unwrap();
    assert_eq!(progress(&machine, "engine"), ("ready", 5));
}

#[test]
fn a_value_that_a_rollback_brings_back_stands_its_own_trial() {
    let mut machine = machine(vec![service("engine", SUBSCRIBES)], "");
    machine.run_for(A_WHILE);
    machine.ask(set("reboot", "good1")).unwrap();
    machine.power_cycle();
    machine.run_for(Span(1200));
    machine.ask(Request::Stop("engine".into(), StopFor::Usual)).unwrap();
    let edits = vec!["reboot.value=good2".into(), "restart.value=fatal".into()];
    machine.ask(Request::Change { edits, how: Changing::Make }).unwrap();
    machine.ask(Request::Start("engine".into())).unwrap();
    machine.run_for(A_WHILE);
    assert_eq!(machine.shortfall(), None);
    assert_eq!(machine.flash.settings.previous, None);
}

#[test]
fn failures_on_withdrawn_values_spare_no_later_ones_their_trial() {
    let keys = format!("{SUBSCRIBES}\nready = 'notify'\nbackoff.min = '1ms'");
    for pause in (0..3000).step_by(7) {
        let mut machine = machine(vec![service("engine", &keys)], "");
        machine.run_for(A_WHILE);
        machine.request(set("restart", "fatal1"));
        machine.hang_up();
        machine.run_for(Span(pause));
        assert!(machine.ask(set("restart", "fatal2")).is_err(), "it is kept after {pause} ms");
        machine.run_for(A_WHILE);
        assert_eq!(machine.shortfall(), None);
    }
}

#[test]
fn a_client_that_comes_back_late_does_not_bring_back_values_that_have_failed() {
    with_any_death(|calls| {
        let mut machine = machine(vec![service("engine", SUBSCRIBES)], "");
        machine.run_for(A_WHILE);
        machine.fuse = Some(calls);
        let request = set("restart", "fatal");
        machine.request(request.clone());
        machine.run_for(Span::seconds(HOUR));
        machine.fuse = None;
        let (runs, was_tried) = (machine.runs("engine"), machine.flash.settings.rolled_back);
        machine.ask(request.repeated(false).unwrap()).unwrap_err();
        assert_eq!(machine.runs("engine") == runs, was_tried);
        machine
    });
}

#[test]
fn a_client_that_comes_back_late_does_not_bring_back_values_that_were_replaced() {
    let mut machine = machine(vec![service("engine", SUBSCRIBES)], "");
    machine.run_for(A_WHILE);
    let first = set("restart", "first");
    machine.request(first.clone());
    assert!(machine.run_until(A_WHILE, |it| it.runs("engine") == 2));
    machine.kill_supervisor();
    machine.ask(set("restart", "second")).unwrap();
    machine.ask(first.repeated(true).unwrap()).unwrap_err();
    assert_eq!(machine.flash.settings.values["restart.value"], "second");
}

#[test]
fn a_reexec_answers_those_who_wait_for_a_reload() {
    let mut machine = machine(vec![service("engine", "")], MOUNT);
    machine.ram.mounted_at = machine.now + Span::seconds(HOUR);
    machine.run_for(Span::seconds(2));
    machine.request(Request::ReloadConfig);
    machine.stall(Errand::Config);
    machine.request(Request::Reexec);
    machine.run_for(Span::seconds(2));
    assert!(machine.supervisor().since.0 >= 2000, "there was no reexec");
}

#[test]
fn a_reexec_answers_those_who_wait_for_a_stop_to_be_stored() {
    let mut machine = machine(vec![service("engine", "")], "");
    machine.run_for(A_WHILE);
    machine.kill_supervisor();
    while machine.ram.supervisor.is_none() {
        machine.run_for(Span(1));
    }
    machine.stall(Errand::Survey);
    machine.run_for(A_WHILE);
    let before = machine.supervisor().since;
    machine.request(Request::Stop("engine".into(), StopFor::Forever));
    machine.request(Request::Reexec);
    machine.run_for(A_WHILE);
    assert!(machine.supervisor().since > before, "there was no reexec");
    assert_eq!(machine.flash.marks.holds, ["engine"]);
}

#[test]
fn a_gate_that_opens_during_a_slow_survey_holds_back_what_needs_the_state() {
    let mut machine = machine(vec![step("move", ""), service("engine", SUBSCRIBES)], "");
    machine.edit(|design| design.flaw = Some(Flaw::Syntax));
    machine.run_for(A_WHILE);
    machine.edit(|design| design.flaw = None);
    machine.request(Request::ReloadConfig);
    machine.run_until(A_WHILE, |it| it.state_of("engine").is_some());
    machine.stall(Errand::Survey);
    machine.run_for(A_WHILE);
    assert_eq!(progress(&machine, "engine"), ("waiting", 0));
}

#[test]
fn a_stop_while_an_heir_is_sought_ends_the_heir_too() {
    let mut machine = machine(vec![service("engine", "ready = 'notify'\nnotify_from = 'job'")], "");
    assert!(machine.run_until(A_WHILE, |it| it.main_of("engine").is_some_and(|it| it.is_heir)));
    machine.request(Request::Stop("engine".into(), StopFor::Usual));
    machine.kill_supervisor();
    machine.run_for(A_WHILE);
    assert_eq!(machine.procs_of("engine").count(), 0);
}

#[test]
fn no_death_lets_a_daemon_outlive_a_restart_during_its_launch() {
    with_any_death(|calls| {
        let keys = "ready = 'fork'\nmain_pid_file = '/engine.pid'\nstop = ['a']";
        let mut machine = machine(vec![service("engine", keys)], "");
        machine.trace = false;
        machine.script.insert("engine".into(), vec![Fate::ComesUp(Span(1))]);
        assert!(machine.run_until(A_WHILE, |it| it.runs("engine") == 1));
        machine.request(Request::Restart("engine".into()));
        machine.fuse = Some(calls);
        machine.run_for(A_WHILE);
        assert_eq!(machine.procs_of("engine").count(), 1);
        machine
    });
}

#[test]
fn one_crash_does_not_cost_a_setting_whose_trial_waits_for_another_subscriber() {
    let slow = service("slow", &format!("{SUBSCRIBES}\nready = 'notify'"));
    let mut machine = machine(vec![service("engine", SUBSCRIBES), slow], "");
    machine.trace = false;
    machine.run_for(A_WHILE);
    machine.script.insert("slow".into(), vec![Fate::Writes(Span::seconds(HOUR))]);
    let fates = vec![Fate::Fails(Span(50)), Fate::Flaps(Span::seconds(30 * MINUTE))];
    machine.script.insert("engine".into(), fates);
    machine.ask(set("restart", "good")).unwrap();
}

#[test]
fn a_value_that_is_set_behind_a_shut_gate_stands_trial_when_it_opens() {
    let mut machine = machine(vec![service("engine", SUBSCRIBES)], "");
    machine.edit(|design| design.flaw = Some(Flaw::Key));
    machine.run_for(A_WHILE);
    machine.ask(set("restart", "fatal")).unwrap();
    machine.edit(|design| design.flaw = Some(Flaw::Syntax));
    machine.ask(Request::ReloadConfig).unwrap_err();
    machine.edit(|design| design.flaw = None);
    machine.ask(Request::ReloadConfig).unwrap();
    machine.expect_all_well();
    assert_eq!(machine.flash.settings, Stored { rolled_back: true, ..Stored::default() });
}

#[test]
fn a_reboot_that_is_overdue_still_waits_for_a_migration() {
    let engine = service("engine", "needs = ['move']\nreboot_after = '5m'");
    let mut machine = machine(vec![step("move", ""), engine], "");
    machine.run_for(A_WHILE);
    machine.flash.is_read_only = true;
    machine.nature.insert("engine".into(), DOOMED);
    machine.ask(Request::Restart("engine".into())).unwrap();
    machine.run_for(Span::seconds(HOUR));
    machine.nature.insert("move".into(), Fate::Writes(Span::seconds(2 * HOUR)));
    machine.edit(|design| design.entry("move").edition += 1);
    machine.ask(Request::ReloadConfig).unwrap();
    machine.flash.is_read_only = false;
    machine.run_for(Span::seconds(HOUR));
    assert_eq!((progress(&machine, "move"), machine.tally.boots), (("running", 2), 1));
}

#[test]
fn a_step_is_not_done_until_it_is_on_record() {
    let jobs = vec![
        step("move", "post_run = [{ command = ['a'] }]"),
        service("engine", "needs = ['move']"),
    ];
    let mut machine = machine(jobs, "");
    let keeper =
        |it: &Machine| Some(it.procs_of("move").find(|it| it.task == Some(Task::Keep))?.id);
    assert!(machine.run_until(A_WHILE, |it| keeper(it).is_some()));
    machine.deliver(keeper(&machine).unwrap(), nix::sys::signal::Signal::SIGKILL);
    machine.expect_all_well();
    assert_eq!(machine.flash.journal["move"], 1);
}

#[test]
fn a_ready_that_nobody_has_heard_is_not_waited_for() {
    let mut machine = machine(vec![service("engine", "ready = 'notify'")], "");
    machine.nature.insert("engine".into(), Fate::ComesUp(Span(2)));
    assert!(machine.run_until(A_WHILE, |it| it.main_of("engine").is_some()));
    machine.kill_supervisor();
    machine.run_for(A_WHILE);
    assert_eq!(progress(&machine, "engine"), ("ready", 1));
}

#[test]
fn a_service_whose_record_could_not_be_written_is_not_started_twice() {
    let mut machine = machine(vec![service("engine", "ready = 'notify'")], "");
    machine.ram.is_runtime_folder_full = true;
    machine.run_for(A_WHILE);
    machine.kill_supervisor();
    machine.empty_runtime_folder();
    machine.run_for(A_WHILE);
    assert_eq!(progress(&machine, "engine"), ("ready", 1));
}
