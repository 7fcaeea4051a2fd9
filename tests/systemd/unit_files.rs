//! The verbs of `systemctl` that read unit files.

use crate::image::Image;
use crate::support::{Sandbox, assert_has, assert_lacks, until};
use crate::systemctl::systemctl;

const PRESET: &str = "--root=~/image --system --preset-mode=enable-only preset";

fn packaged() -> Image {
    let unit = |more| {
        format!("[Service]\nExecStart=/bin/a\n[Install]\nWantedBy=multi-user.target\n{more}")
    };
    Image::new(&[
        ("app.service", &unit("Alias=other.service\nAlso=side.service\n")),
        ("side.service", &unit("")),
        ("spare.service", &unit("")),
        ("port@.service", &unit("DefaultInstance=one\n")),
        ("/lib/systemd/system-preset/50-a.preset", "enable app.service\ndisable [as]*\n"),
    ])
}

#[test]
fn preset_makes_the_links_that_an_import_follows() {
    let image = packaged();
    for unit in ["app.service", "spare.service", "port@.service", "app.service"] {
        assert_eq!(systemctl(&image.0, &format!("{PRESET} {unit}")).exits(0).text(), "");
    }
    let alias = std::fs::read_link(image.0.path("image/etc/systemd/system/other.service"));
    assert_eq!(alias.unwrap().to_str(), Some("/lib/systemd/system/app.service"));
    let import = image.import("--enabled");
    let names: Vec<&String> = import.config["service"].as_object().unwrap().keys().collect();
    assert_eq!(names, ["app", "port@one", "side"]);
}

#[test]
fn preset_disables_only_in_its_full_mode() {
    let (image, link) = (packaged(), "/etc/systemd/system/multi-user.target.wants/spare.service");
    image.link(link, "/lib/systemd/system/spare.service");
    systemctl(&image.0, &format!("{PRESET} spare")).exits(0);
    assert!(image.0.exists(&format!("image{link}")));
    systemctl(&image.0, "--root ~/image preset spare").exits(0);
    assert!(!image.0.exists(&format!("image{link}")));
}

#[test]
fn preset_names_a_missing_unit_and_passes_over_those_of_users() {
    let image = packaged();
    systemctl(&image.0, &format!("{PRESET} absent")).exits(1).says("absent.service: no such unit");
    systemctl(&image.0, "--root=~/image --global preset app").exits(0);
    systemctl(&image.0, "--root=~/image enable app").exits(1).says("only with preset");
    assert!(!image.0.exists("image/etc"));
}

fn edit(s: &Sandbox, start: &str) {
    s.write("units/app.service", &format!("[Service]\nExecStart={start}\n"));
}

fn enabled() -> Sandbox {
    let s = Sandbox::start("");
    edit(&s, "~/engine say=one");
    systemctl(&s, "enable --now ~/units/app.service").exits(0);
    s
}

#[test]
fn an_edit_of_an_enabled_unit_is_taken_up_and_a_bad_one_is_not() {
    let s = enabled();
    let pid = s.ready("app");
    systemctl(&s, "daemon-reload").exits(0);
    edit(&s, "$PROGRAM");
    systemctl(&s, "daemon-reload").exits(1).says("app.service:2: ExecStart=");
    assert_eq!(s.pid("app"), pid);
    edit(&s, "~/engine say=two");
    systemctl(&s, "daemon-reload").exits(0);
    s.wait_log("app", "two");
}

#[test]
fn an_edit_of_the_translation_is_never_overwritten() {
    let s = enabled();
    s.write("etc/90-app.toml", &(s.read("etc/90-app.toml") + "nice = 1\n"));
    systemctl(&s, "daemon-reload").exits(0);
    edit(&s, "~/engine say=two");
    systemctl(&s, "daemon-reload").exits(1).says("was edited too");
    assert_has(s.read("etc/90-app.toml"), "nice = 1");
    assert_lacks(s.read("etc/90-app.toml"), "two");
}

#[test]
fn preset_enables_the_instances_that_its_line_lists() {
    let image = packaged();
    image.0.write("image/lib/systemd/system-preset/10-b.preset", "enable port@.service x y\n");
    systemctl(&image.0, &format!("{PRESET} port@.service")).exits(0);
    let import = image.import("--enabled");
    let names: Vec<&String> = import.config["service"].as_object().unwrap().keys().collect();
    assert_eq!(names, ["port@x", "port@y"]);
}

const RECORDS_A_RUN: &str = "[Service]\nType=oneshot\nExecStart=/bin/sh -c 'echo >>~/runs'\n";

#[test]
fn units_that_are_enabled_one_by_one_keep_the_handler_that_they_share() {
    let s = Sandbox::start("");
    s.write("units/handler.service", RECORDS_A_RUN);
    for name in ["a", "b"] {
        let unit = "[Unit]\nOnFailure=handler.service\n[Service]\nExecStart=~/engine\n";
        s.write(&format!("units/{name}.service"), unit);
        systemctl(&s, &format!("enable --now ~/units/{name}.service")).exits(0);
    }
    for (name, runs) in [("a", "\n"), ("b", "\n\n")] {
        s.ok(&format!("kill {name} --signal KILL"));
        until("the handler's run", || s.read("runs") == runs);
        s.wait_state("handler", "done");
    }
}

#[test]
fn a_path_unit_is_enabled_and_stopped_by_its_own_name() {
    let s = Sandbox::start("");
    s.write("units/app.service", RECORDS_A_RUN);
    s.write("units/app.path", "[Path]\nPathChanged=~/file\n[Install]\nWantedBy=paths.target\n");
    systemctl(&s, "enable --now ~/units/app.path").exits(0);
    systemctl(&s, "is-active app.path").exits(0);
    s.touch("file");
    until("a run", || s.exists("runs"));
    systemctl(&s, "stop app.path").exits(0);
    systemctl(&s, "is-active app.path").exits(3);
}
