//! Histories of an app that the seeded runs cannot judge.

use super::*;

fn on_trial(quality: Quality) -> (World, u64) {
    let mut world = World::new(1);
    let release = world.release(quality);
    world.ask(AppVerb::Update, release);
    while world.running() != Some(release) {
        world.run_for(STEP);
    }
    (world, release)
}

/// The device boots an image with this compose file.
fn boot_image(world: &mut World, release: u64) {
    world.device.configured = release;
    world.cut_power();
    world.run_for(HOUR);
}

#[test]
fn an_update_that_a_cut_interrupts_is_undone() {
    let (mut world, _) = on_trial(Quality::Good);
    world.cut_power();
    world.run_for(HOUR);
    assert_eq!(world.running(), Some(0));
}

#[test]
fn an_absent_engine_is_not_held_against_a_version() {
    let (mut world, release) = on_trial(Quality::Slow);
    world.device.is_engine_down = true;
    world.stir();
    world.run_for(HOUR);
    world.device.is_engine_down = false;
    assert_eq!((world.verdict(), world.running()), (0, Some(release)));
}

#[test]
fn the_way_back_needs_no_write() {
    let (mut world, _) = on_trial(Quality::Crashing);
    world.device.is_disk_failing = true;
    assert_eq!((world.verdict(), world.running()), (1, Some(0)));
}

#[test]
fn a_second_update_is_refused_and_a_rollback_ends_the_trial() {
    let (mut world, release) = on_trial(Quality::Slow);
    assert_eq!(world.ask(AppVerb::Update, release).exit, Some(2));
    world.ask(AppVerb::Rollback, 0);
    assert_eq!((world.verdict(), world.running()), (0, Some(0)));
}

#[test]
fn a_configured_version_that_ends_every_boot_is_given_up() {
    let mut world = World::new(1);
    let release = world.release(Quality::Good);
    world.device.configured = release;
    for _ in 0..3 {
        world.cut_power();
        while world.running() != Some(release) {
            world.run_for(STEP);
        }
    }
    boot_image(&mut world, release);
    assert_eq!((world.running(), world.app.report().is_outdated), (Some(0), true));
    boot_image(&mut world, 0);
    assert_eq!((world.running(), world.app.report().is_outdated), (Some(0), false));
}

#[test]
fn an_update_outlasts_reboots_and_a_fall_back_to_its_image() {
    let (mut world, updated) = on_trial(Quality::Good);
    assert_eq!(world.verdict(), 0);
    boot_image(&mut world, 0);
    assert_eq!(world.running(), Some(updated));
    let next = world.release(Quality::Good);
    boot_image(&mut world, next);
    assert_eq!(world.running(), Some(next));
    boot_image(&mut world, 0);
    assert_eq!(world.running(), Some(updated));
}

#[test]
fn one_container_is_started_by_itself_and_all_by_compose() {
    let mut world = World::new(1);
    for (count, composes) in [(1, 1), (CONTAINERS, 2)] {
        world.device.containers[..count].iter_mut().flatten().for_each(|it| it.is_running = false);
        world.stir();
        world.run_for(HOUR);
        assert_eq!((world.running(), world.device.composes), (Some(0), composes));
    }
}

#[test]
fn an_update_that_cannot_be_stored_changes_nothing() {
    let mut world = World::new(1);
    let (release, composes) = (world.release(Quality::Good), world.device.composes);
    world.device.refuses_records = true;
    world.ask(AppVerb::Update, release);
    world.run_for(HOUR);
    assert_eq!((world.running(), world.device.composes), (Some(0), composes));
}
