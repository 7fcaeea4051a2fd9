//! Where the programs are.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

/// The binary that cargo built for this machine.
pub const NATIVE: &str = env!("CARGO_BIN_EXE_stoker");

/// The binary under test: `$STOKER_BIN`, or cargo's.
pub fn binary() -> PathBuf {
    let path = env::var_os("STOKER_BIN").unwrap_or_else(|| NATIVE.into());
    std::path::absolute(path).expect("a path in STOKER_BIN")
}

/// The words of `$STOKER_RUNNER`, which go before the binary.
pub fn runner() -> Vec<String> {
    let words = env::var("STOKER_RUNNER").unwrap_or_default();
    words.split_whitespace().map(String::from).collect()
}

pub fn is_emulated() -> bool {
    !runner().is_empty()
}

/// False for a release from before `stoker reboot`, which would refuse the keys for it.
pub fn can_reboot() -> bool {
    static ANSWER: LazyLock<bool> = LazyLock::new(|| {
        let output = Command::new("env").args(runner()).arg(binary()).arg("--help").output();
        let help = String::from_utf8(output.expect("run stoker").stdout).expect("text");
        assert!(help.contains("\n  shutdown "), "stoker --help says: {help}");
        help.contains("\n  reboot ")
    });
    *ANSWER
}

pub fn stand_in() -> PathBuf {
    EXAMPLES.join("stand-in")
}

pub fn keeper() -> PathBuf {
    EXAMPLES.join("keeper")
}

/// `cargo test --test NAME` builds no examples, so the first test that needs them does.
static EXAMPLES: LazyLock<PathBuf> = LazyLock::new(|| {
    let profile = Path::new(NATIVE).with_file_name("");
    let build = Command::new(env!("CARGO"))
        .current_dir(env!("CARGO_MANIFEST_DIR"))
        .args(["build", "--example", "stand-in", "--example", "keeper"])
        .args(profile.ends_with("release").then_some("--release"))
        .arg("--target-dir")
        .arg(profile.parent().expect("cargo's target folder"))
        .output()
        .expect("run cargo");
    let errors = String::from_utf8_lossy(&build.stderr);
    assert!(build.status.success(), "{errors}");
    profile.join("examples")
});
