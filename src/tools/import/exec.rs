//! `Exec*=` lines, as stoker's commands.

use super::job::{Job, strings, table};
use super::loaded::{Directive, Unit};
use super::note::Note;
use super::process::Process;
use crate::base::text::env_file::is_name;
use crate::base::text::expand::literal;
use crate::base::text::{CURLY_QUOTES, expand};
use crate::tools::unit::placeholder_at;
use crate::tools::unit::words::{self, Command};

/// A command with its specifiers replaced.
pub struct Exec<'a> {
    pub from: &'a Directive,
    pub command: Command,
}

/// The commands of one key. A line that systemd would refuse the unit for is an error.
pub fn commands<'a>(unit: &'a Unit, key: &str) -> Result<Vec<Exec<'a>>, Note> {
    let mut found = Vec::new();
    for from in unit.list(key) {
        match read(unit, from) {
            Ok(commands) => {
                found.extend(commands.into_iter().map(|command| Exec { from, command }))
            }
            Err(cause) if from.value.starts_with('-') => {
                from.note(&format!("skipped, as by systemd: {cause}"));
            }
            Err(cause) => return Err(from.fault(cause)),
        }
    }
    Ok(found)
}

fn read(unit: &Unit, from: &Directive) -> Result<Vec<Command>, &'static str> {
    let mut commands = words::commands(&from.value)?;
    for command in &mut commands {
        for word in &mut command.words {
            *word = unit
                .expand(from, word)
                .ok_or("an unknown specifier: write %% for a percent sign")?;
        }
        if let Some(words) = super::bus::without_busctl(&command.words) {
            command.words = words;
        }
        let program = &mut command.words[0];
        if program.starts_with('$') {
            return Err("the program cannot be a variable: write its path");
        }
        if program.starts_with(CURLY_QUOTES) {
            return Err("curly quotes: use straight ones");
        }
        if program.contains('/') && !program.starts_with('/') {
            // `@BINDIR@/x` stands for an absolute path, and only such a one passes `check`.
            placeholder_at(program)
                .ok_or("the program must be an absolute path, or a plain name")?;
            program.insert(0, '/');
        }
        if let Some(name) = &command.argv0 {
            from.lose_on(
                name,
                "cannot be set as the program's name (the @ prefix): run it by a link of that name",
            );
        }
    }
    Ok(commands)
}

/// Adds the commands of `directive` to the hooks `key`.
pub fn hooks(
    unit: &Unit,
    directive: &str,
    key: &str,
    process: &Process,
    job: &mut Job,
) -> Result<(), Note> {
    commands(unit, directive)?.iter().for_each(|exec| exec.add_hook(key, process, job));
    Ok(())
}

/// For commands that can only run as the job does.
pub fn note_privileges(execs: &[Exec], process: &Process) {
    for exec in execs.iter().filter(|_| process.is_restricted) {
        if exec.command.privileged || (process.hooks_are_root && exec.from.key != "ExecStart") {
            exec.from.lose("runs as the job's `user`, and as confined: use a signal or a hook if it needs root");
        }
    }
}

impl Exec<'_> {
    pub fn add_hook(&self, key: &str, process: &Process, job: &mut Job) {
        let is_free =
            self.command.unconfined || (process.hooks_are_root && self.from.key != "ExecStart");
        let is_privileged = process.is_restricted && (is_free || self.command.privileged);
        if is_privileged && job.is_confined && !is_free {
            self.from.lose("became a `privileged` hook, which is not confined");
        }
        let flag = |is_set| if is_set { "true" } else { "" };
        let (command, optional) = (strings(&self.argv()), flag(self.command.optional));
        job.push(
            key,
            table(&[
                ("command", &command),
                ("optional", optional),
                ("privileged", flag(is_privileged)),
            ]),
        );
    }

    /// With the `!` prefix, the main command drops its privileges itself.
    pub fn keep_root(&self, job: &mut Job) {
        if self.command.privileged && (job.has("user") || job.has("group")) {
            job.set("keep_root", "true".into());
        }
    }

    /// The words for stoker, which expands variables as systemd does.
    pub fn argv(&self) -> Vec<String> {
        let mut words = self.command.words.clone();
        if self.command.verbatim {
            for word in &mut words[1..] {
                *word = literal(word);
            }
        }
        words
    }

    /// The command as a line of `sh -ef`.
    fn line(&self) -> String {
        let mut line = shell_quote(&self.command.words[0]);
        for word in &self.command.words[1..] {
            line.push(' ');
            line.push_str(&if self.command.verbatim {
                shell_quote(word)
            } else {
                shell_word(word)
            });
        }
        if self.command.optional {
            line.push_str(" || true");
        }
        line
    }
}

/// One command that runs `execs` in order, up to the first failure.
pub fn script(execs: &[Exec]) -> Vec<String> {
    let lines: String = execs.iter().map(|exec| exec.line() + "\n").collect();
    vec!["/bin/sh".into(), "-efc".into(), literal(&lines)]
}

/// One command for all of `execs`, for a key that takes only one.
pub fn sequence(execs: &[Exec]) -> Vec<String> {
    match execs {
        [only] => only.argv(),
        _ => script(execs),
    }
}

pub fn shell_quote(text: &str) -> String {
    let safe = |b: u8| b.is_ascii_alphanumeric() || b"/-_.,:=+@%".contains(&b);
    if !text.is_empty() && text.bytes().all(safe) {
        return text.into();
    }
    format!("'{}'", text.replace('\'', "'\\''"))
}

/// A word for the shell, in which it expands just the variables that systemd would.
fn shell_word(word: &str) -> String {
    if word.strip_prefix('$').is_some_and(is_name) {
        return word.into();
    }
    let mut out = String::new();
    for (text, variable) in expand::pieces(word) {
        if !text.is_empty() || word.is_empty() {
            out += &shell_quote(&text);
        }
        if let Some(name) = variable {
            out += &format!("\"${name}\"");
        }
    }
    out
}
