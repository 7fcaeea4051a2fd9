//! Units from real projects. They are not ours to ship, so they are read from ../shared/units, or
//! from `$STOKER_REAL_UNITS`, and never run.

use crate::image::{Image, Import, place};
use crate::support::{Sandbox, assert_has, skip_if};
use rstest::rstest;
use serde_json::json;
use std::fs;
use std::path::{Path, PathBuf};

const ABSENT: &str = "../shared/units is absent";

const REFUSED: [(&str, &str); 2] = [
    ("bottlerocket/kubelet.service", "exec-start.conf:4: this is a template"),
    ("podman/podman-kube@.service", "a template is no unit yet"),
];

/// The keys that need no note, since the TOML has them.
const TRANSLATED: &str = "Description Documentation Type ExecStart ExecStartPre ExecStop ExecReload \
    Environment EnvironmentFile KillMode OOMScoreAdjust LimitNOFILE LimitNPROC LimitCORE RestartSec \
    TimeoutStopSec WatchdogSec NotifyAccess Requires After \
    Wants Restart WantedBy Before ConditionPathExists";

fn units() -> PathBuf {
    let beside = Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared/units");
    let folder = std::env::var_os("STOKER_REAL_UNITS").map_or(beside, PathBuf::from);
    // Notes name a file without the ".." in its path.
    folder.canonicalize().unwrap_or(folder)
}

fn import(names: &str) -> Import {
    let sandbox = Sandbox::new("");
    let paths: Vec<_> =
        names.split(' ').map(|name| units().join(name).display().to_string()).collect();
    Import::checked(&sandbox, sandbox.stoker(&format!("import {}", paths.join(" "))))
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().map(|entry| entry.expect("an entry").path())
}

#[test]
fn every_service_imports_or_is_refused_with_its_cause() {
    skip_if!(!units().exists(), ABSENT);
    let sandbox = Sandbox::new("");
    let files = entries(&units()).flat_map(|project| entries(&project));
    let services: Vec<_> =
        files.filter(|file| file.extension().is_some_and(|kind| kind == "service")).collect();
    assert!(services.len() >= 17, "{services:?}");
    for path in services {
        let output = sandbox.stoker_with(&["import", &path.display().to_string()]);
        if let Some((_, cause)) = REFUSED.iter().find(|(name, _)| path.ends_with(name)) {
            output.exits(2).says(cause);
            continue;
        }
        let import = Import::checked(&sandbox, output);
        import.job(&path.file_stem().expect("a name").to_string_lossy());
        let parsed =
            stokerd::internals::tools::unit::parse(&fs::read_to_string(&path).expect("text"))
                .expect("a unit");
        for directive in parsed.assignments {
            let (key, place) = (directive.key, format!("{}:{}: ", path.display(), directive.line));
            let accounted = TRANSLATED.split(' ').any(|known| known == key)
                || import.notes.contains(&place)
                || import.toml.contains(&format!("{key}={}", directive.value));
            assert!(accounted, "{place}{key} was dropped silently");
        }
    }
}

#[rstest]
#[case("kubespray/docker.service.d/http-proxy.conf", Some("a.conf:2: this is a template"))]
#[case("image-builder/containerd.service.d/http-proxy.conf", Some("this is a template"))]
#[case("bottlerocket/kubelet.service.d/prestart-load-pause-ctr.conf", None)]
#[case("aks-engine/docker.service.d/clear_mount_propagation_flags.conf", None)]
#[case("home-assistant-os/docker.service.d/failure.conf", None)]
#[case("home-assistant-os/docker.service.d/hassos.conf", None)]
#[case("home-assistant-os/docker.service.d/resource.conf", None)]
fn a_drop_in_applies_or_is_refused_with_its_cause(#[case] name: &str, #[case] cause: Option<&str>) {
    skip_if!(!units().exists(), ABSENT);
    let image = Image::with("");
    image.0.write_bytes(
        &place("app.service.d/a.conf"),
        &fs::read(units().join(name)).expect("a drop-in"),
    );
    match cause {
        Some(cause) => drop(image.try_import("app").exits(2).says(cause)),
        None => assert_has(image.import("app").toml, "app.service.d/a.conf"),
    }
}

#[test]
fn docker_keeps_its_socket_and_its_containerd() {
    skip_if!(!units().exists(), ABSENT);
    let import = import("moby-2019/docker.service containerd/containerd.service");
    let docker = import.job("docker");
    assert_eq!(docker["needs"], json!(["containerd"]));
    assert_eq!(docker["listen"][0]["path"], "/var/run/docker.sock");
    assert_eq!(
        [&docker["ready"], &docker["kill"], &docker["reload"]],
        ["notify", "main", "SIGHUP"]
    );
}

#[test]
fn the_hazards_in_balena_s_variables_are_found() {
    skip_if!(!units().exists(), ABSENT);
    let import = import("meta-balena/balena.service");
    import.notes("journald log driver", "$BALENAD_LOGDRIVER");
    import.notes("systemd cgroup driver", "$BALENAD_CGROUPDRIVER");
    import.notes("MountFlags=", "live-restore");
    import.notes("Requires=", "@ROOT_HOME@");
    assert_eq!(import.job("balena")["listen"][0]["path"], "/var/run/balena-engine.sock");
    assert_eq!(import.job("balena")["wait_for"], json!([{ "mount": "/var/lib/docker" }]));
}

#[test]
fn an_instance_of_podman_s_template_imports() {
    skip_if!(!units().exists(), ABSENT);
    let import = import("podman/podman-kube@-etc-pod.yaml.service");
    assert_eq!(
        import.job("podman-kube@-etc-pod.yaml")["stop"],
        json!(["@@PODMAN@@", "kube", "down", "/etc/pod.yaml"])
    );
}
