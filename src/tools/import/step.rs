//! `Type=oneshot`, as a step. A step has one command, so several become a script.

use super::conditions::conditions;
use super::exec::{self, Exec, shell_quote};
use super::job::{Job, array, quote_all};
use super::loaded::Unit;
use super::note::Note;
use super::process::Process;

const AS_THE_USER: &str =
    "a step runs all its commands as its `user`: move what needs root to a step of its own";

pub fn translate(
    unit: &Unit,
    start: Vec<Exec>,
    process: &Process,
    job: &mut Job,
) -> Result<(), Note> {
    let mut lines = Vec::new();
    for condition in conditions(unit) {
        let skips = condition.from.key.starts_with("Condition");
        lines.push(line(&condition.test()) + if skips { " || exit 0" } else { "" });
    }
    for (from, command) in &process.setup {
        if process.has_user {
            from.note(AS_THE_USER);
        }
        lines.push(line(command));
    }
    for exec in exec::commands(unit, "ExecCondition")? {
        lines.push(exec.line() + " || exit 0");
    }
    let mut execs = exec::commands(unit, "ExecStartPre")?;
    execs.extend(start);
    execs.extend(exec::commands(unit, "ExecStartPost")?);
    for exec in &execs {
        if exec.command.privileged && process.has_user {
            exec.from.note(AS_THE_USER);
        }
        lines.push(exec.line());
    }
    let command = match &execs[..] {
        [only] if lines.len() == 1 && !only.command.optional => only.argv(),
        _ => exec::script(&lines),
    };
    job.set("command", array(&quote_all(&command)));
    job.set_text("run", if unit.enabled("ConditionFirstBoot").is_some() { "once" } else { "boot" });
    Ok(())
}

fn line(words: &[String]) -> String {
    words.iter().map(|word| shell_quote(word)).collect::<Vec<_>>().join(" ")
}
