//! Trials with a known right end. Each begins with all well, and runs in rough weather.

use crate::base::time::Span;
use crate::design::Flaw;
use crate::loader::Image;
use crate::machine::{DAY, HOUR, MINUTE, Machine, Weather};
use crate::processes::Fate;
use crate::protocol::{Power, Request, StopFor, Switch};
use crate::updates;
use crate::users::set;

type Ordeal = fn(&mut Machine);

const ORDEALS: [(&str, Ordeal); 15] = [
    ("a bad setting", a_bad_setting_is_rolled_back),
    ("a good setting", a_good_setting_is_kept),
    ("a stop for ever", a_stop_for_ever_outlasts_a_reboot),
    ("a shut gate", a_shut_gate_lets_the_rescue_job_through),
    ("a doomed engine", a_doomed_engine_costs_its_reboots_and_no_more),
    ("a damaged engine", a_failing_engine_is_repaired),
    ("a stuck start", a_stuck_start_is_tried_again),
    ("a migration", a_long_migration_is_left_alone),
    ("a good image", updates::a_good_image_is_confirmed),
    ("a bad image", updates::a_bad_image_is_left),
    ("a broken updater", updates::an_image_with_no_updater_is_left),
    ("a long fault", updates::an_old_image_outlasts_a_long_fault),
    ("a reboot that fails", updates::a_rejected_image_is_left_once_the_reboot_works),
    ("the schedules", the_schedules_are_kept),
    ("a connection", a_connection_starts_its_service),
];

pub fn hours(count: u64) -> Span {
    Span::seconds(count * HOUR)
}

impl Machine {
    pub fn undergo_an_ordeal(&mut self) {
        let (name, ordeal) = ORDEALS[self.random.usize(..ORDEALS.len())];
        self.note(&("an ordeal", name));
        self.weather = Weather::Rough;
        ordeal(self);
        self.nature.clear();
        self.expect_all_well();
    }

    pub fn runs(&self, name: &str) -> u32 {
        self.tally.runs.get(name).copied().unwrap_or(0)
    }

    fn stored(&self, section: &str) -> Option<&str> {
        self.flash.settings.values.get(&format!("{section}.value"))?.as_str()
    }

    /// Asks until the value is on the flash, and may cut the power at any time after that.
    fn store_setting(&mut self, section: &str, value: &str) {
        while self.stored(section) != Some(value) {
            self.request(set(section, value));
            self.run_until(Span::seconds(20), |it| it.stored(section) == Some(value));
        }
        let pause = Span(self.random.u64(..4000));
        self.run_for(pause);
        if section == "reboot" || self.random.u8(..3) == 0 {
            self.power_cycle();
        }
        // A trial waits for a watchdog's next ping, which may take half an hour.
        let has_watchdog = self.files.plan.jobs.iter().any(|job| job.watchdog().is_some());
        self.run_for(if has_watchdog { hours(3) } else { Span::seconds(20 * MINUTE) });
    }

    pub fn reboot(&mut self) {
        let boots = self.tally.boots;
        let (power, reason) = (Power::Reboot, String::new());
        self.ask(Request::End { power, reason, by: None, argument: None }).unwrap();
        assert!(self.run_until(hours(1), |it| it.tally.boots > boots), "a reboot does not come");
    }
}

fn a_bad_setting_is_rolled_back(machine: &mut Machine) {
    let section = crate::design::SECTIONS[machine.random.usize(..4)];
    // So that no value is waiting for a reboot.
    machine.power_cycle();
    machine.expect_all_well();
    machine.weather = Weather::Rough;
    let old = machine.stored(section).map(String::from);
    machine.store_setting(section, if section == "verified" { "dead" } else { "fatal" });
    // A death on the way back leaves the value out of force, to stand trial at the next boot.
    if section == "reboot" && machine.stored(section) != old.as_deref() {
        machine.expect_all_well();
        machine.power_cycle();
        machine.expect_all_well();
    }
    assert_eq!(machine.stored(section), old.as_deref(), "a bad setting is not rolled back");
}

fn a_good_setting_is_kept(machine: &mut Machine) {
    let section = crate::design::SECTIONS[machine.random.usize(..4)];
    let value = format!("good{}", machine.next_serial());
    machine.store_setting(section, &value);
    machine.expect_all_well();
    assert_eq!(machine.stored(section), Some(&*value), "a good setting is rolled back");
    assert!(machine.main_of("engine").unwrap().values.contains(&value), "a setting is not applied");
}

fn a_stop_for_ever_outlasts_a_reboot(machine: &mut Machine) {
    let (name, masks) = (|| String::from("engine"), machine.random.bool());
    let switch = |to| Request::Switch { name: name(), to, now: true };
    let stop = if masks { switch(Switch::Masked) } else { Request::Stop(name(), StopFor::Forever) };
    machine.ask(stop).unwrap();
    if machine.random.bool() {
        machine.reboot()
    } else {
        machine.power_cycle()
    }
    let boots = machine.tally.boots;
    machine.run_for(hours(1));
    assert!(machine.main_of("engine").is_none(), "the engine runs although it is off for ever");
    assert_eq!(machine.tally.boots, boots, "a reboot for an engine that is off");
    machine.ask(if masks { switch(Switch::AsConfigured) } else { Request::Start(name()) }).unwrap();
    machine.power_cycle();
}

fn a_shut_gate_lets_the_rescue_job_through(machine: &mut Machine) {
    let flaw = if machine.random.bool() { Flaw::Key } else { Flaw::Syntax };
    machine.edit(|design| design.flaw = Some(flaw));
    machine.ask(Request::ReloadConfig).unwrap_err();
    assert!(machine.main_of("engine").is_some(), "a bad file stops a running system");
    machine.power_cycle();
    machine.run_for(Span::seconds(5 * MINUTE));
    assert!(machine.main_of("rescue").is_some(), "the rescue job does not start");
    machine.edit(|design| design.flaw = None);
    machine.ask(Request::ReloadConfig).unwrap();
}

fn a_doomed_engine_costs_its_reboots_and_no_more(machine: &mut Machine) {
    let fate = if machine.random.bool() { Fate::Fails(Span(50)) } else { Fate::Flaps(Span(1500)) };
    let (before, spent) = (machine.tally.automatic_reboots, machine.flash.reboots.count);
    let (max, is_read_only) =
        (machine.files.plan.supervisor.reboots.max, machine.random.u8(..3) == 0);
    machine.nature.insert("engine".into(), fate);
    machine.flash.is_read_only = is_read_only;
    machine.weather = if machine.random.bool() { Weather::Calm } else { Weather::Rough };
    machine.power_cycle();
    machine.run_for(hours(3));
    let (reboots, due) =
        (machine.tally.automatic_reboots - before, if is_read_only { 0 } else { max - spent });
    assert!(reboots <= due, "{reboots} reboots, where {due} are allowed");
    assert!(
        is_read_only || machine.flash.reboots.count == max,
        "a doomed engine lacks its reboots"
    );
    assert!(reboots >= due, "a counted reboot does not come");
    machine.flash.is_read_only = false;
}

fn a_failing_engine_is_repaired(machine: &mut Machine) {
    let before = machine.runs("fix-engine");
    machine.nature.insert("engine".into(), Fate::Fails(Span(50)));
    (machine.weather, machine.fuse) = (Weather::Calm, None);
    machine.power_cycle();
    machine.run_for(Span::seconds(20 * MINUTE));
    let plan = machine.plan();
    let engine = plan.jobs.iter().find(|job| job.name == "engine").unwrap();
    for (index, repair) in engine.repairs.iter().enumerate().filter(|(_, it)| it.name != "other") {
        let runs = match repair.step() {
            Some(step) => (machine.runs(step) - before) as usize,
            None => machine.life("engine").repairs.get(&index).map_or(0, |runs| runs.len()),
        };
        assert_eq!(runs, repair.max as usize, "the runs of the repair {}", repair.name);
    }
}

fn a_stuck_start_is_tried_again(machine: &mut Machine) {
    let keys = &machine.design.entry("engine").keys;
    if keys.contains("stuck_after") && (keys.contains("'notify'") || keys.contains("'fork'")) {
        // A successor takes an adopted service for ready, if it has no probe to ask.
        (machine.weather, machine.fuse) = (Weather::Calm, None);
        let fates =
            [Fate::Reports(Span::seconds(20 * MINUTE)), Fate::Writes(Span::seconds(20 * MINUTE))];
        let slow = fates[usize::from(
            !machine.design.entry("engine").keys.contains("'notify'") || machine.random.bool(),
        )];
        machine.script.insert("engine".into(), vec![slow, Fate::ComesUp(Span::NEVER)]);
        let runs = machine.runs("engine");
        machine.power_cycle();
        machine.run_for(Span::seconds(28 * MINUTE));
        assert_eq!(machine.runs("engine"), runs + 2, "starts of an engine that was stuck once");
    }
}

fn a_long_migration_is_left_alone(machine: &mut Machine) {
    let fate = if machine.random.bool() { Fate::Writes(hours(2)) } else { Fate::Reports(hours(2)) };
    machine.nature.insert("migrate".into(), fate);
    machine.edit(|design| design.entry("migrate").edition += 1);
    if !machine.try_image(Image::default()) {
        machine.power_cycle();
    }
    // A runner that the supervisor's death keeps from starting has failed its first attempt.
    (machine.weather, machine.fuse) = (Weather::Calm, None);
    machine.run_for(Span::seconds(MINUTE));
    machine.weather = Weather::Rough;
    let before = (machine.tally.boots, machine.loader.rejects);
    machine.run_for(hours(3));
    assert_eq!((machine.tally.boots, machine.loader.rejects), before, "a migration is cut short");
}

fn the_schedules_are_kept(machine: &mut Machine) {
    if machine.state_of("dated").is_none() {
        return;
    }
    // A step that the supervisor's death keeps from starting has had its one attempt.
    (machine.weather, machine.fuse) = (Weather::Calm, None);
    let expect = |machine: &mut Machine, span, runs: std::ops::RangeInclusive<u32>, when| {
        let before = machine.runs("dated");
        machine.run_for(span);
        let seen = machine.runs("dated") - before;
        assert!(runs.contains(&seen), "the calendar makes {seen} runs {when}");
    };
    let one_o_clock = |days: u64| ((30_000 + days) * DAY + HOUR) * 1000;
    let day = (machine.date_ms() / 1000 / DAY).saturating_sub(30_000) + 10;
    machine.set_date(one_o_clock(day));
    expect(machine, hours(1), 0..=1, "after the clock has jumped");
    let periodic = machine.runs("periodic");
    machine.kill_supervisor();
    expect(machine, hours(12), 2..=2, "in 12 hours");
    assert!((5..=7).contains(&(machine.runs("periodic") - periodic)), "a period is not kept");
    machine.set_date(machine.date_ms() - hours(3).0);
    expect(machine, hours(3), 0..=0, "for a time that has come before");
    machine.set_date(one_o_clock(day + 10));
    expect(machine, hours(1), 1..=1, "for ten days that the clock has jumped over");
}

fn a_connection_starts_its_service(machine: &mut Machine) {
    (machine.weather, machine.fuse) = (Weather::Calm, None);
    for name in machine.supervisor().awaited.clone() {
        let runs = machine.runs(&name);
        let is_free = !machine.design.entry(&name).keys.contains("only_if");
        if is_free && machine.main_of(&name).is_none() {
            machine.connect(&name);
            machine.run_for(Span::seconds(5 * MINUTE));
            assert_eq!(machine.runs(&name), runs + 1, "a connection does not start {name}");
        }
    }
}
