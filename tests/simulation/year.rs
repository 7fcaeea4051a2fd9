//! A year in the life of a device that is never switched off, under one supervisor.

use crate::base::time::Span;
use crate::design::{Design, Entry, SECTIONS, service};
use crate::machine::{DAY, HOUR, Machine, Weather};
use crate::protocol::{Request, StopFor};
use crate::users::set;

/// By then every list that has a bound has reached it.
const WARM_UP: u64 = 60;
/// Counters in texts gain digits, and a table may be caught between two sizes.
const SLACK: i64 = 512;

fn live_a_day(machine: &mut Machine, day: u64) {
    for _ in 0..4 {
        machine.crash_something();
        machine.run_for(Span::seconds(HOUR));
    }
    machine.ask(Request::Stop("engine".into(), StopFor::Span(Span::seconds(60)))).unwrap();
    machine.run_for(Span::seconds(HOUR));
    let section = SECTIONS[machine.random.usize(..SECTIONS.len())];
    let kind = ["good", "good", if section == "verified" { "dead" } else { "fatal" }];
    let kind = kind[machine.random.usize(..if section == "reboot" { 2 } else { 3 })];
    machine.ask(set(section, &format!("{kind}{day:03}"))).ok();
    // Each day has a job of a name that has never been seen, and a file with a mistake.
    machine.edit(|design| design.flaw = Some(crate::design::Flaw::Key));
    machine.ask(Request::ReloadConfig).unwrap_err();
    machine.edit(|design| {
        design.flaw = None;
        design.jobs.retain(|job| !job.name.starts_with("guest"));
        design.jobs.push(Entry { optional: true, ..service(&format!("guest{day:03}"), "") });
        design.entry("engine").edition += 1;
    });
    machine.ask(Request::ReloadConfig).unwrap();
    machine.set_date(machine.date_ms() + 1500);
    machine.expect_all_well();
    machine.run_for(crate::base::time::Time((day + 1) * DAY * 1000) - machine.age());
}

/// The bytes that go back to the allocator when the policy is dropped after so many days.
fn heap_after(seed: u64, days: u64) -> i64 {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut machine = Machine::new(Design::random(&mut random), random, false);
    machine.weather = Weather::Calm;
    machine.expect_all_well();
    (0..days).for_each(|day| live_a_day(&mut machine, day));
    assert_eq!((machine.tally.boots, machine.tally.deaths), (1, 0));
    let (policy, events) = (machine.ram.supervisor.take().unwrap().policy, machine.tally.events);
    // Its processes share their definitions with the policy.
    drop(machine);
    let heap = -allocation_counter::measure(|| drop(policy)).bytes_current;
    println!("seed {seed}, day {days}: {events} events, and the policy holds {heap} bytes");
    heap
}

#[test]
fn a_year_leaves_the_policy_no_larger() {
    let seed = crate::number_from("SIMULATION_SEED").unwrap_or(1);
    let (early, late) = (heap_after(seed, WARM_UP), heap_after(seed, 365));
    assert!(early > 0 && late <= early + SLACK, "it has grown from {early} to {late} bytes");
}
