//! Units, drop-ins, instances and sockets are found where systemd finds them.

use crate::image::{Image, Import, place};
use rstest::rstest;
use serde_json::json;

const APP: &str = "[Service]\nExecStart=/bin/app\n";
const SOCKET: &str = "[Socket]\nListenStream=/run/api.sock\n";

fn sets(assignments: &str) -> String {
    format!("[Service]\nEnvironment={assignments}\n")
}

#[test]
fn drop_ins_apply_by_name_across_folders() {
    let image = Image::new(&[
        ("my-app.service", APP),
        ("/etc/systemd/system/my-app.service.d/10.conf", &sets("A=etc10")),
        ("my-app.service.d/20.conf", &sets("A=lib20")),
        ("my-app.service.d/30.conf", &sets("B=lib HIDDEN=1")),
        ("/etc/systemd/system/my-app.service.d/30.conf", &sets("B=etc")),
        ("my-.service.d/40.conf", &sets("C=prefix")),
        ("service.d/50.conf", &sets("D=every")),
        ("my-app.service.d/60.conf~", &sets("BACKUP=1")),
        ("my-app.service.d/._60.conf", "\0"),
        ("my-app.service.d/70.conf", &sets("MASKED=1")),
    ]);
    image.link("/etc/systemd/system/my-app.service.d/70.conf", "/dev/null");
    let expected = json!({ "A": "lib20", "B": "etc", "C": "prefix", "D": "every" });
    assert_eq!(image.import("my-app").job("my-app")["env"], expected);
}

#[rstest]
#[case::by_name("import --root ~/image app.service")]
#[case::by_its_path_in_the_image("import --root ~/image /lib/systemd/system/app.service")]
#[case::by_a_path_into_the_tree("import image/lib/systemd/system/app.service")]
fn the_whole_tree_is_searched(#[case] line: &str) {
    let image = Image::new(&[
        ("app.service", APP),
        ("/etc/systemd/system/app.service.d/a.conf", &sets("A=1")),
    ]);
    assert_eq!(Import::checked(&image.0, image.0.stoker(line)).job("app")["env"]["A"], "1");
}

#[rstest]
#[case("app.service")]
#[case("./app.service")]
#[case("~/app.service app.socket")]
#[case("app.socket")]
fn a_loose_file_brings_what_is_beside_it(#[case] arguments: &str) {
    let Image(sandbox) = Image::new(&[]);
    sandbox.write("app.service", APP);
    sandbox.write("app.socket", SOCKET);
    sandbox.write("app.service.d/a.conf", &sets("A=1"));
    let import = Import::checked(&sandbox, sandbox.stoker(&format!("import {arguments}")));
    assert_eq!(import.job("app")["env"]["A"], "1");
    assert_eq!(
        import.job("app")["listen"],
        json!([{ "path": "/run/api.sock", "mode": "0666", "name": "app.socket" }])
    );
}

#[test]
fn absolute_links_stay_in_the_image() {
    let image = Image::new(&[
        ("/opt/real.service", APP),
        ("/usr/lib/systemd/system/real.service.d/a.conf", &sets("A=1")),
    ]);
    image.link("/lib", "/usr/lib");
    image.link("/etc/systemd/system/alias.service", "/lib/../../../../opt/real.service");
    assert_eq!(image.import("alias").job("real")["env"]["A"], "1");
}

#[test]
fn each_instance_is_a_job() {
    let template = "[Service]\nExecStart=/bin/app %i %I\n[Install]\nDefaultInstance=main\n";
    let image = Image::new(&[("app@.service", template), ("app@b.service.d/a.conf", &sets("A=1"))]);
    let import = image.import(r"app@dev-a\x2db app@b.service app@");
    assert_eq!(
        import.job(r"app@dev-a\x2db")["command"],
        json!(["/bin/app", r"dev-a\x2db", "dev/a-b"])
    );
    assert_eq!(import.job("app@b")["env"]["A"], "1");
    assert_eq!(import.job("app@main")["command"][1], "main");
}

#[rstest]
#[case::required("[Unit]\nRequires=api.socket", "")]
#[case::listed("Sockets=api.socket", "")]
#[case::by_alias("[Install]\nAlias=api.service", "")]
#[case::naming_the_service("", "Service=app.service")]
fn a_socket_of_another_name_is_found(#[case] service: &str, #[case] socket: &str) {
    let image = Image::with(service);
    image.0.write(&place("api.socket"), &format!("{SOCKET}{socket}\n"));
    image.0.write(&place("api.socket.d/a.conf"), "[Socket]\nSocketMode=660\nSocketGroup=adm\n");
    let expected =
        json!([{ "path": "/run/api.sock", "mode": "0660", "group": "adm", "name": "api.socket" }]);
    assert_eq!(image.import("app").job("app")["listen"], expected);
}

#[test]
fn the_socket_of_another_service_is_left_alone() {
    let image = Image::new(&[
        ("app.service", &format!("{APP}[Unit]\nRequires=dbus.socket\n")),
        ("dbus.service", APP),
        ("dbus.socket", SOCKET),
    ]);
    let import = image.import("app");
    assert_eq!(import.job("app")["listen"], json!(null));
    import.notes("app.service:4: Requires=", "dbus.socket is not imported");
    assert_eq!(image.import("app dbus").job("app")["needs"], json!(["dbus"]));
}

#[test]
fn a_link_in_a_requires_folder_is_a_dependency() {
    let image = Image::new(&[("app.service", APP), ("db.service", APP)]);
    image.link(
        "/etc/systemd/system/app.service.requires/db.service",
        "/lib/systemd/system/db.service",
    );
    assert_eq!(image.import("app db").job("app")["needs"], json!(["db"]));
}

#[rstest]
#[case("absent", "absent.service: no such unit in")]
#[case("masked", "is masked")]
#[case("loop", "no such unit")]
#[case("each@", "a template is no unit yet")]
#[case("data.mount", "/etc/fstab")]
#[case("daily.timer", "daily.service, was not found")]
#[case("app.SERVICE", "lower case: the name must be app.service")]
#[case("lone.socket", "lone.service, was not found")]
#[case("_odd", "rename the unit")]
#[case("app absent", "absent.service")]
fn what_is_no_job_is_refused_and_nothing_is_printed(#[case] units: &str, #[case] cause: &str) {
    let names = [
        "app.service",
        "masked.service",
        "each@.service",
        "data.mount",
        "daily.timer",
        "lone.socket",
        "_odd.service",
    ];
    let image = Image::new(&names.map(|name| (name, APP)));
    image.link("/etc/systemd/system/masked.service", "/dev/null");
    image.link("loop.service", "loop.service");
    assert_eq!(image.try_import(units).exits(2).says(cause).stdout, "");
}

#[test]
fn a_root_that_is_no_folder_is_refused() {
    Image::new(&[]).try_import("app").exits(2).says("no such folder");
}
