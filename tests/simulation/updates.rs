//! The ordeals and the particular histories of images, and of the other trials that share their judge.

use crate::base::time::Span;
use crate::design::{ATTEMPTS, BOOT, Entry, SUBSCRIBES, service, step};
use crate::errands::{BAD_REBOOTS, BadReboot};
use crate::loader::{Checks, Image};
use crate::machine::{MINUTE, Machine, Weather};
use crate::mishaps::{A_WHILE, DOOMED, with_any_death};
use crate::ordeals::hours;
use crate::policy::{Errand, ErrandError, Event};
use crate::processes::Fate;
use crate::protocol::{Power, Request, StopFor, Switch};
use crate::stories::{machine, progress};
use crate::users::set;
use rstest::rstest;

fn with_engine(fate: Fate) -> Image {
    Image { engine: Some(fate), ..Image::default() }
}

impl Machine {
    /// Returns true if this design has a `[boot]`.
    pub fn try_image(&mut self, image: Image) -> bool {
        let has_boot = self.design.rest.contains(BOOT);
        if has_boot {
            self.loader.install(image);
            self.power_cycle();
        }
        has_boot
    }

    /// Returns true if no step would have a new image confirmed for its sake.
    fn judges_images(&self) -> bool {
        let mut jobs = self.files.plan.jobs.iter();
        !jobs.any(|job| job.is_irreversible() && !self.is_done_for_good(job))
    }

    fn expect_return_to(&mut self, old: Image) {
        self.run_until(hours(12), |it| it.loader.image().install == old.install);
        assert_eq!(self.loader.image().install, old.install, "a bad image is not left");
    }
}

pub fn a_good_image_is_confirmed(machine: &mut Machine) {
    let confirms = machine.loader.confirms;
    if machine.try_image(Image::default()) {
        // A watchdog's first ping may take half an hour.
        machine.run_for(hours(3));
        assert_eq!(machine.loader.confirms, confirms + 1, "a good image is not confirmed");
    }
}

pub fn a_bad_image_is_left(machine: &mut Machine) {
    let fates = [DOOMED, Fate::Flaps(Span(1500)), Fate::Flaps(Span::seconds(100))];
    let (image, old) = (with_engine(fates[machine.random.usize(..3)]), machine.loader.image());
    let rejects = machine.loader.rejects;
    if machine.judges_images() && machine.try_image(image) {
        machine.expect_return_to(old);
        assert_eq!(machine.loader.rejects, rejects + 1, "a bad image is not rejected");
    }
}

pub fn an_image_with_no_updater_is_left(machine: &mut Machine) {
    let old = machine.loader.image();
    if machine.try_image(Image { lacks_updater: true, ..Image::default() }) {
        machine.expect_return_to(old);
    }
}

pub fn an_old_image_outlasts_a_long_fault(machine: &mut Machine) {
    let (install, rejects) = (machine.loader.image().install, machine.loader.rejects);
    machine.nature.insert("engine".into(), DOOMED);
    machine.loader.image_mut().lacks_updater = machine.random.bool();
    machine.power_cycle();
    machine.run_for(hours(4));
    assert_eq!(machine.loader.image().install, install, "a good image is left");
    assert_eq!(machine.loader.rejects, rejects, "a good image is rejected");
    machine.loader.mend();
}

pub fn a_rejected_image_is_left_once_the_reboot_works(machine: &mut Machine) {
    let old = machine.loader.image();
    if machine.judges_images() && machine.try_image(with_engine(DOOMED)) {
        machine.bad_reboot = machine.random.choice(BAD_REBOOTS);
        machine.run_for(hours(4));
        machine.bad_reboot = None;
        machine.expect_return_to(old);
    }
}

/// A device that has run its factory image, and has just booted a new one.
fn updated(jobs: Vec<Entry>, rest: &str, image: Image) -> Machine {
    let mut machine = machine(jobs, rest);
    machine.run_for(A_WHILE);
    machine.try_image(image);
    machine
}

fn verdicts(machine: &Machine) -> (u32, u32) {
    (machine.loader.confirms, machine.loader.rejects)
}

#[test]
fn a_confirm_on_request_is_carried_out_and_answered() {
    let mut machine = updated(vec![service("engine", "")], BOOT, Image::default());
    machine.run_for(Span::seconds(5));
    assert_eq!(verdicts(&machine), (0, 0));
    machine.ask(Request::Confirm).unwrap();
    assert_eq!(verdicts(&machine), (1, 0));
}

#[test]
fn a_rejected_image_is_left_although_the_other_reboots_are_spent() {
    let (jobs, rest) = (vec![service("engine", "reboot_after = '5m'")], "reboots.max = 0\n");
    let mut machine = updated(jobs, &format!("{rest}{BOOT}"), with_engine(DOOMED));
    machine.run_for(hours(1));
    assert_eq!((verdicts(&machine), machine.tally.boots), ((0, 1), 3));
}

/// Each run is a good one, so the restart comes at once, and is up before anybody looks at it.
#[test]
fn an_image_is_rejected_whose_engine_outlasts_its_backoff_but_never_settles() {
    let mut machine = updated(vec![service("engine", "")], BOOT, with_engine(Fate::Flaps(A_WHILE)));
    machine.run_for(hours(1));
    assert_eq!((verdicts(&machine), machine.tally.boots), ((0, 1), 3));
}

#[test]
fn an_image_is_not_judged_while_its_engine_is_stopped() {
    let mut machine = updated(vec![service("engine", "")], BOOT, Image::default());
    machine.run_for(A_WHILE);
    machine.ask(Request::Stop("engine".into(), StopFor::Span(hours(1)))).unwrap();
    machine.run_for(hours(2));
    assert_eq!(verdicts(&machine), (1, 0));
}

#[test]
fn a_bad_setting_does_not_cost_a_good_image() {
    let keys = "ready = 'notify'\nhealth = [{ command = ['a'], interval = '1h' }]";
    let jobs = vec![service("engine", &format!("{SUBSCRIBES}\n{keys}"))];
    let mut machine = updated(jobs, &format!("{BOOT}deadline = '6m'\n"), Image::default());
    machine.run_for(Span::seconds(MINUTE));
    machine.ask(set("restart", "sick")).unwrap_err();
    machine.run_for(hours(1));
    assert_eq!(verdicts(&machine), (1, 0));
}

#[test]
fn a_confirmation_goes_on_record_once_the_flash_takes_it() {
    let mut machine = updated(vec![service("engine", "")], BOOT, Image::default());
    machine.flash.is_read_only = true;
    machine.run_for(hours(1));
    machine.flash.is_read_only = false;
    machine.run_for(Span::seconds(MINUTE));
    machine.loader.image_mut().lacks_updater = true;
    machine.power_cycle();
    machine.run_for(hours(1));
    assert_eq!((verdicts(&machine), machine.tally.boots), ((1, 0), 3));
}

#[rstest]
#[case::flickers(Some(Checks::Flicker), "interval = '5s'", (0, 1))]
#[case::hangs(Some(Checks::Hang), "interval = '1s', timeout = '5h'", (0, 1))]
#[case::would_fail_much_later(Some(Checks::Fail), "interval = '5h'", (0, 1))]
#[case::would_pass_much_later(None, "interval = '5h'", (1, 0))]
fn an_image_is_judged_by_a_check_that(
    #[case] checks: Option<Checks>,
    #[case] keys: &str,
    #[case] due: (u32, u32),
) {
    let engine = service("engine", &format!("health = [{{ command = ['a'], {keys} }}]"));
    let mut machine = updated(vec![engine], BOOT, Image { checks, ..Image::default() });
    machine.run_for(hours(1));
    assert_eq!(verdicts(&machine), due);
}

#[rstest]
fn an_image_is_confirmed_without_what_is_switched_off(
    #[values("engine", "network")] name: &str,
    #[values(Switch::Disabled, Switch::Masked)] to: Switch,
) {
    let engine = service("engine", "needs = ['network']\nreboot_after = '5m'");
    let mut machine = machine(vec![service("network", ""), engine], BOOT);
    machine.ask(Request::Switch { name: name.into(), to, now: false }).unwrap();
    machine.try_image(Image::default());
    machine.run_for(hours(1));
    assert_eq!((verdicts(&machine), machine.tally.boots), ((1, 0), 2));
}

#[test]
fn a_refused_reject_is_forgotten_once_all_has_recovered() {
    let mut machine =
        updated(vec![service("engine", "")], &format!("{BOOT}{ATTEMPTS}"), with_engine(DOOMED));
    machine.run_for(A_WHILE);
    machine.loader.begin_install();
    machine.run_for(hours(1));
    machine.loader.mend();
    machine.run_for(hours(1));
    machine.loader.install(Image::default());
    machine.run_for(hours(1));
    assert_eq!((verdicts(&machine), machine.tally.boots), ((1, 0), 2));
}

#[test]
fn no_death_or_power_cut_lets_an_image_be_rejected_after_its_irreversible_step() {
    with_any_death(|calls| {
        let jobs = vec![service("engine", ""), step("move", "irreversible = true")];
        let mut machine = updated(jobs, &format!("{BOOT}{ATTEMPTS}"), with_engine(DOOMED));
        machine.trace = false;
        machine.edit(|design| design.entry("move").edition += 1);
        machine.flash.is_read_only = calls % 2 == 1;
        machine.fuse = Some(calls);
        if !machine.run_until(A_WHILE, |it| it.runs("move") == 2) {
            machine.flash.is_read_only = false;
            assert!(machine.run_until(A_WHILE, |it| it.runs("move") == 2));
        }
        machine.flash.is_read_only = false;
        machine.power_cycle();
        machine.edit(|design| design.entry("move").present = false);
        machine.run_for(hours(1));
        assert_eq!(verdicts(&machine), (1, 0));
        machine
    });
}

#[rstest]
fn the_jobs_come_back_after_a_reboot_that(
    #[values(BadReboot::Fails, BadReboot::IsKilled, BadReboot::DoesNothing)] bad: BadReboot,
) {
    let mut machine = machine(vec![service("engine", "")], "");
    machine.bad_reboot = Some(bad);
    machine.run_for(A_WHILE);
    let (power, reason) = (Power::Reboot, String::new());
    machine.ask(Request::End { power, reason, by: None, argument: None }).unwrap();
    machine.run_for(Span::seconds(11 * MINUTE));
    assert_eq!(progress(&machine, "engine"), ("ready", 2));
}

#[test]
fn reboots_that_fail_spend_none_of_the_count() {
    let mut machine = machine(vec![service("engine", "reboot_after = '30m'")], "");
    machine.trace = false;
    machine.nature.insert("engine".into(), DOOMED);
    machine.bad_reboot = Some(BadReboot::Fails);
    machine.run_for(Span::seconds(40 * MINUTE));
    assert_eq!((machine.flash.reboots.count, machine.tally.boots), (0, 1));
    machine.bad_reboot = None;
    machine.run_for(hours(5));
    assert_eq!((machine.flash.reboots.count, machine.tally.boots), (3, 4));
}

#[rstest]
fn a_setting_that_fails_a_check_is_rolled_back(
    #[values("ready = 'health'", "ready = 'notify'", "")] ready: &str,
    #[values("restart", "reload")] section: &str,
    #[values(Weather::Calm, Weather::Rough)] weather: Weather,
) {
    let health = "health = [{ command = ['a'], interval = '1h' }]\nreload = ['a']";
    let mut machine =
        machine(vec![service("engine", &format!("{SUBSCRIBES}\n{ready}\n{health}"))], "");
    machine.run_for(A_WHILE);
    machine.weather = weather;
    if weather == Weather::Rough {
        // A trial begins anew with each supervisor, so its answer may never come.
        while machine.flash.settings.values.is_empty() {
            machine.request(set(section, "sick"));
            machine.run_for(Span::seconds(10));
        }
    } else {
        let answer = machine.ask(set(section, "sick"));
        assert!(answer.unwrap_err().message.contains("the old values are back"));
        assert_eq!(machine.shortfall(), None, "they are not in force when that is said");
    }
    machine.run_for(hours(1));
    machine.expect_all_well();
    assert!(machine.flash.settings.values.is_empty());
}

#[test]
fn a_start_that_makes_progress_on_new_settings_is_waited_for() {
    let keys = "ready = 'health'\nhealth = [{ command = ['a'], interval = '1h' }]";
    let mut machine = machine(vec![service("engine", &format!("{SUBSCRIBES}\n{keys}"))], "");
    machine.trace = false;
    machine.run_for(A_WHILE);
    machine.script.insert("engine".into(), vec![Fate::Writes(hours(1))]);
    machine.ask(set("restart", "good")).unwrap();
    assert_eq!(progress(&machine, "engine"), ("ready", 2));
}

#[test]
fn a_second_start_on_new_settings_gets_time_of_its_own() {
    let keys = "ready = 'health'\nhealth = [{ command = ['a'], interval = '1h' }]";
    let mut machine = machine(vec![service("engine", &format!("{SUBSCRIBES}\n{keys}"))], "");
    machine.trace = false;
    machine.run_for(A_WHILE);
    let fates = vec![Fate::ComesUp(Span::seconds(10)), Fate::Fails(Span::seconds(25))];
    machine.script.insert("engine".into(), fates);
    machine.ask(set("restart", "good")).unwrap();
}

#[rstest]
fn no_death_leaves_a_start_hanging_on_a_withdrawn_value(
    #[values("restart", "reboot")] section: &str,
) {
    with_any_death(|calls| {
        let keys =
            "slow_after = '5s'\nready = 'health'\nhealth = [{ command = ['a'], interval = '1h' }]";
        let mut machine = machine(vec![service("engine", &format!("{SUBSCRIBES}\n{keys}"))], "");
        machine.trace = false;
        machine.run_for(A_WHILE);
        machine.ask(set(section, "good")).unwrap();
        machine.power_cycle();
        machine.run_for(A_WHILE);
        machine.request(set(section, "sick"));
        machine.run_for(Span::seconds(1));
        if section == "reboot" {
            machine.power_cycle();
        }
        machine.run_for(Span::seconds(5));
        assert!(machine.run_until(hours(1), |it| it.has_helper(Errand::Settings)));
        machine.fuse = Some(calls);
        machine.run_for(Span::seconds(2));
        machine.fuse = None;
        machine.run_for(hours(1));
        assert_eq!(machine.shortfall(), None);
        machine
    });
}

#[test]
fn a_device_that_was_never_updated_keeps_its_image() {
    let mut machine = machine(vec![service("engine", "")], &format!("{BOOT}{ATTEMPTS}"));
    machine.trace = false;
    machine.nature.insert("engine".into(), DOOMED);
    machine.run_for(hours(2));
    assert!(machine.loader.is_marked_good() && machine.tally.boots == 1);
}

#[test]
fn a_reject_whose_answer_is_lost_is_not_taken_back() {
    let rest = format!("{BOOT}{ATTEMPTS}");
    let mut machine = updated(vec![service("engine", "")], &rest, with_engine(DOOMED));
    machine.trace = false;
    assert!(machine.run_until(hours(1), |it| it.loader.rejects == 1));
    machine.stall(Errand::Boot);
    machine.loader.mend();
    machine.ask(Request::Restart("engine".into())).unwrap();
    machine.run_for(A_WHILE);
    machine.tell(Event::Errand(Errand::Boot, Err(ErrandError::HelperDied)));
    machine.run_for(hours(1));
    assert_eq!((machine.loader.confirms, machine.loader.image().install), (0, 0));
}

#[test]
fn not_even_a_user_gives_up_the_only_image() {
    let mut machine = machine(vec![service("engine", "")], &format!("{BOOT}{ATTEMPTS}"));
    machine.loader.image_mut().lacks_updater = true;
    machine.run_for(A_WHILE);
    machine.loader.mend();
    assert!(machine.ask(Request::Reject).unwrap_err().message.contains("no other slot"));
}
