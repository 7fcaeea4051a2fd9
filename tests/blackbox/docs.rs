//! The README and the task pages, as a reader would follow them. The board scenario `first-app` runs that page's commands.

use rstest::rstest;

use crate::fixtures::*;

const REPO: &str = env!("CARGO_MANIFEST_DIR");

/// What needs a device, a card or minutes is replaced. A script of ours must exist, and know each option.
const STAND_INS: &str = r#"
stoker() { ~/stoker "$@"; }
cargo() { :; }; sudo() { :; }; lsblk() { :; }; scp() { :; }; rauc() { :; }
ssh() { eval "$2"; }
ours() {
    script=$REPO/$1
    test -x "$script"
    for word; do case $word in --*) grep -qe "$word" "$script" ;; esac; done
}
"#;

fn blocks(page: &str, language: &str) -> Vec<String> {
    let text = std::fs::read_to_string(format!("{REPO}/{page}")).unwrap();
    let fenced = text.split("```").skip(1).step_by(2);
    fenced
        .filter_map(|it| Some(it.strip_prefix(language)?.strip_prefix('\n')?.to_owned()))
        .collect()
}

#[rstest]
#[case("README.md")]
#[case("docs/first-app.md")]
#[case("docs/from-systemd.md")]
#[case("docs/ship-an-update.md")]
#[case("docs/apps.md")]
#[case("docs/kubelet.md")]
fn each_piece_of_toml_is_valid(#[case] page: &str) {
    let (s, pieces) = (Sandbox::new(""), blocks(page, "toml"));
    assert!(!pieces.is_empty());
    for piece in pieces {
        s.write("piece/10-preset.toml", "preset = 'docker'");
        s.write("piece/20-piece.toml", &piece);
        s.stoker("check --config ~/piece").exits(0);
    }
}

#[rstest]
#[case("README.md")]
#[case("docs/from-systemd.md")]
#[case("docs/ship-an-update.md")]
#[case("docs/what-happened.md")]
fn each_command_succeeds(#[case] page: &str) {
    let s = start(&[&service("docker", "", &[])]);
    let program = [programs::runner(), vec![programs::binary().display().to_string()]].concat();
    s.write("stoker", &format!("#!/bin/sh\nexec {} \"$@\"\n", program.join(" ")));
    assert_eq!(s.spawn(&["chmod", "+x", "~/stoker"]).wait(), 0);
    let example = std::fs::read_to_string(format!("{REPO}/config/examples/try.toml")).unwrap();
    s.write("config/examples/try.toml", &example.replace("/tmp/stoker-try", "~/try"));
    s.write("rootfs/usr/bin/agent", "");
    s.write("rootfs/etc/systemd/system/agent.service", "[Service]\nExecStart=/usr/bin/agent\n");
    s.write("rootfs/etc/systemd/system/multi-user.target", "[Unit]\nWants=agent.service\n");
    let scripts = blocks(page, "sh");
    assert!(!scripts.is_empty());
    for script in scripts {
        s.ok("shutdown");
        s.reboot();
        s.ok("wait");
        let is_ours =
            |line: &str| ["board/", "cross/", "tests/"].iter().any(|it| line.starts_with(it));
        let lines =
            script.lines().map(|it| format!("{}{it}\n", if is_ours(it) { "ours " } else { "" }));
        // `stoker run &` must be the program itself, for `kill $!`.
        let script = lines.collect::<String>().replace("stoker run", "~/stoker run");
        s.write(
            "script",
            &format!("REPO={REPO} TMPDIR=~/\nexport TMPDIR\ncd ~/\n{STAND_INS}{script}wait\n"),
        );
        let shell = s.spawn(&["sh", "-ex", "~/script"]);
        assert_eq!(shell.wait(), 0, "{}", shell.output());
    }
}
