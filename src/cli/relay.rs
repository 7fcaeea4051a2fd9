//! The commands of `read_group`: a member has the supervisor run one, and prints what comes back.

use super::{Args, COMMANDS, Command, Outcome};
use crate::base::print;
use crate::base::text::has_word;
use crate::client::{Client, known, locate};
use crate::plan::settings::Secrets;
use crate::protocol::{Done, NOT_RUNNING, Request, to_json};
use crate::store::{accepted, paths::RuntimeDir};
use std::cell::RefCell;
use std::io::Write;
use std::os::unix::fs::MetadataExt;

const READING: &str = "status logs events history metrics";
/// A member must not choose the files that root reads.
const PLACES: &str = "config preset runtime-dir";

/// `None` if the command is for this process to run.
pub fn ask(command: &Command, args: &Args) -> Option<Outcome> {
    let (dir, user) = (args.runtime_dir(), nix::unistd::geteuid());
    if user.is_root()
        || !has_word(READING, command.name)
        || std::fs::metadata(dir.file("control")).ok()?.uid() == user.as_raw()
    {
        return None;
    }
    let words = std::env::args_os().skip(1).map(|word| word.to_string_lossy().into()).collect();
    match Client::new(dir).ask::<Done>(&Request::Read(words)) {
        Err(failure) if failure.exit == NOT_RUNNING => None,
        answer => Some(answer.map(drop)),
    }
}

/// Runs in a child of the supervisor, whose standard output is the member's connection.
pub fn serve(dir: &RuntimeDir, words: &[String]) {
    print::relay();
    let last = run(dir, words).map_or_else(|failure| to_json(&failure), |()| to_json(&Done {}));
    // If the member has left, nobody is left to tell.
    let _ = writeln!(std::io::stdout(), "{last}");
}

fn run(dir: &RuntimeDir, words: &[String]) -> Outcome {
    let mut args = Args::parse(words.iter().map(Into::into).collect())?;
    let name = args.name().filter(|name| has_word(READING, name));
    let command = COMMANDS.iter().find(|command| Some(command.name) == name.as_deref());
    let command = command.ok_or_else(|| format!("permission denied: read_group has {READING}"))?;
    args.words.remove(0);
    args.options.retain(|(option, _)| !has_word(PLACES, option));
    args.options.push(("runtime-dir", dir.0.clone()));
    mask_secrets(dir.clone(), &args)?;
    (command.run)(&args)
}

/// A setting may change while a log is followed, so the secrets are read again when the plan has.
fn mask_secrets(dir: RuntimeDir, args: &Args) -> Outcome {
    let places = locate(&dir, args.source())?;
    let known = RefCell::new((None, Secrets::default()));
    print::mask_with(move |text| {
        let plan = std::fs::metadata(accepted::path(&dir)).ok();
        let edition = Some(plan.map(|file| (file.ino(), file.mtime_nsec())));
        let (seen, secrets) = &mut *known.borrow_mut();
        if std::mem::replace(seen, edition) != edition {
            secrets.join(known::read(&dir, &places).secrets);
        }
        secrets.mask_excerpt(text.as_bytes(), 0)
    });
    Ok(())
}
