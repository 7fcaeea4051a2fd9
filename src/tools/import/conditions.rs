//! Conditions, which skip a job, and assertions, which fail its start.

use super::exec::{self, shell_quote};
use super::job::{Job, quote, strings, table};
use super::loaded::{Directive, Unit};
use super::note::Note;
use super::process::{Process, absolute};
use crate::base::text::expand::literal;
use crate::tools::unit::values::{self, among, boolean};

/// To root, busybox's `test -w` says yes on any mount. Only a file or a folder is safe to open.
const IS_ON_WRITABLE_MOUNT: &str = r#"(p=@; test -e "$p" || exit; test -d "$p" || test -f "$p" || p=${p%/*}/; grep -q "^$(sed -n 's/^mnt_id:.//p' /proc/self/fdinfo/0 <"$p") \([^ ]* \)\{4\}rw.* rw[^ ]*$" /proc/self/mountinfo)"#;

/// The name of a condition; the keys of `only_if` for it and for its negation, where there are
/// any; and a line of shell that tests it, in which `@` stands for the value.
const TESTS: [(&str, &str, &str, &str); 16] = [
    ("PathExists", "path", "absent", "test -e @"),
    ("FileNotEmpty", "not_empty", "", "test -s @"),
    ("DirectoryNotEmpty", "not_empty", "", "test -n \"$(ls -A @ 2>/dev/null)\""),
    ("FileIsExecutable", "executable", "", "test -x @"),
    ("PathIsDirectory", "", "", "test -d @"),
    ("PathIsSymbolicLink", "", "", "test -L @"),
    ("PathIsReadWrite", "", "", IS_ON_WRITABLE_MOUNT),
    (
        "FirstBoot",
        "",
        "",
        "{ test ! -e /etc/machine-id || grep -qx uninitialized /etc/machine-id; }",
    ),
    ("PathIsMountPoint", "", "", "mountpoint -q @"),
    ("PathExistsGlob", "", "", "(IFS=; p=@; ls -d $p) >/dev/null 2>&1"),
    (
        "KernelCommandLine",
        "",
        "",
        "case \" $(cat /proc/cmdline) \" in *' '@[' '=]*) ;; *) false ;; esac",
    ),
    ("Host", "", "", "(p=@; case $(uname -n) in $p) ;; *) false ;; esac)"),
    (
        "ACPower",
        "",
        "",
        "(cd /sys/class/power_supply 2>/dev/null || exit 0; grep -qs '[12]' */online || ! grep -qs 0 */online)",
    ),
    ("CPUs", "", "", "(p=@; [ $(($(nproc) $p)) = 1 ])"),
    // stoker runs as root on a board, which is no container and no virtual machine.
    ("Capability", "", "", "true"),
    ("Virtualization", "", "", "false"),
];

pub fn translate(unit: &Unit, process: &Process, job: &mut Job) -> Result<(), Note> {
    for family in ["Condition", "Assert"] {
        let mut alternatives = Vec::new();
        for row in TESTS {
            for from in
                unit.all(&[family, row.0].concat()).into_iter().filter(|from| !from.is_reset)
            {
                let Some((key, value, line)) = read(unit, from, row) else { continue };
                if row.0 == "FirstBoot" {
                    from.note("goes by /etc/machine-id, which stoker does not write: have a job write it, not the init");
                }
                if from.value.starts_with('|') {
                    alternatives.push(line);
                } else if among(&line, "true") || line == "! false" {
                    job.imply(from);
                } else if family == "Condition" && !key.is_empty() {
                    job.add("only_if", table(&[(key, &quote(&value))]));
                } else {
                    add(family, &line, process, job);
                }
            }
        }
        if !alternatives.is_empty() {
            add(family, &alternatives.join(" || "), process, job);
        }
    }
    for exec in exec::commands(unit, "ExecCondition")?.iter().filter(|exec| !exec.command.optional)
    {
        if process.is_restricted && !exec.command.unconfined {
            exec.from.lose("became `only_if`, whose command runs as root and unconfined");
        }
        job.push("only_if", table(&[("command", &strings(&exec.argv()))]));
    }
    Ok(())
}

/// The key of `only_if` if there is one, its value, and the test as a line of shell.
fn read(
    unit: &Unit,
    from: &Directive,
    (name, key, negated_key, line): (&str, &'static str, &'static str, &str),
) -> Option<(&'static str, String, String)> {
    let text = from.value.trim_start_matches(['|', ' ']);
    let mut value = unit.expand(from, text.trim_start_matches(['!', ' ']))?;
    let says_no = among(name, "ACPower FirstBoot Virtualization") && boolean(&value) == Some(false);
    let is_negated = text.starts_with('!') != says_no;
    if name == "CPUs" {
        let (operator, count) = value.split_at(value.find(|c| !"<=>! ".contains(c)).unwrap_or(0));
        let Some(count) = values::count(count) else {
            from.lose("is no comparison with a number, so the job always starts");
            return None;
        };
        let operator = match operator.trim_end() {
            "" => ">=",
            "=" => "==",
            "<>" => "!=",
            other => other,
        };
        value = format!("{operator} {count}");
    }
    if name.starts_with(['P', 'D']) || name.starts_with("File") {
        value = absolute(from, &value)?;
    }
    let line =
        [if is_negated { "! " } else { "" }, &line.replace('@', &shell_quote(&value))].concat();
    Some((if is_negated { negated_key } else { key }, value, line))
}

fn add(family: &str, line: &str, process: &Process, job: &mut Job) {
    let command = ["/bin/sh".into(), "-c".into(), literal(line)];
    if family == "Condition" {
        job.add("only_if", table(&[("command", &strings(&command))]));
    } else {
        job.add("pre_start", process.root_hook(&command));
    }
}
