//! `stoker logs`. It reads the files itself, so a slow reader costs the supervisor nothing.

use super::{Args, Outcome};
use crate::base::print::{self, remark};
use crate::client::Client;
use crate::protocol::{Failure, NOT_RUNNING, Places, Request, object};
use crate::store::log;
use crate::sys::files;
use std::time::Duration;

const FOLLOW_PAUSE: Duration = Duration::from_millis(100);
/// A line that has not ended by this length is printed as it is.
const MAX_LINE: usize = 64 << 10;

pub fn run(args: &Args) -> Outcome {
    let dir = args.runtime_dir();
    let asked = Client::new(dir.clone()).ask::<Places>(&Request::Logs(args.name()));
    let names = match &asked {
        Ok(answer) => answer.jobs.clone(),
        // What was logged is most wanted when things have gone wrong.
        Err(failure) if failure.exit == NOT_RUNNING => files::list(&dir.file("jobs"))
            .into_iter()
            .filter(|name| args.name().is_none_or(|wanted| wanted == *name))
            .collect(),
        Err(failure) => return Err(failure.clone()),
    };
    let width = names.iter().map(String::len).max().unwrap_or(0);
    let folders: Vec<String> = names.iter().map(|name| dir.job(name)).collect();
    print_logs(args, &folders, asked.is_ok(), &|index, line| {
        let name = &names[index];
        if args.flag("json") {
            let line = String::from_utf8_lossy(line);
            object(&mut [("job", name.as_str().into()), ("line", line.as_ref().into())])
                .to_string()
                .into()
        } else if args.words.is_empty() {
            [format!("{name:<width$} | ").as_bytes(), line].concat()
        } else {
            line.into()
        }
    })?;
    asked.map(drop)
}

/// Prints the logs in `folders` as `--lines` and `--follow` say. `render` gets the place of the
/// folder in the list, and a line without its end.
pub fn print_logs(
    args: &Args,
    folders: &[String],
    may_follow: bool,
    render: &dyn Fn(usize, &[u8]) -> Vec<u8>,
) -> Outcome {
    let count = args.value("lines").map_or(Ok(usize::MAX), str::parse);
    let count = count.map_err(|_| Failure::invalid("--lines: expected a number of lines"))?;
    let follow = may_follow && args.flag("follow");
    // Prints the whole lines, and leaves the rest for later if there is a later.
    let show = |index, bytes: &mut Vec<u8>, count: usize| {
        let whole = bytes.iter().rposition(|byte| *byte == b'\n').map_or(0, |end| end + 1);
        let ready = if follow && bytes.len() - whole < MAX_LINE { whole } else { bytes.len() };
        let lines = bytes[..ready].split_inclusive(|byte| *byte == b'\n');
        let mut page = Vec::new();
        for line in lines.clone().skip(lines.count().saturating_sub(count)) {
            page.extend(render(index, line.strip_suffix(b"\n").unwrap_or(line)));
            page.push(b'\n');
        }
        bytes.drain(..ready);
        print::out(&page);
    };
    let mut followed = Vec::new();
    for (index, folder) in folders.iter().enumerate() {
        let (mut bytes, end) = log::tail(folder, usize::MAX);
        show(index, &mut bytes, count);
        followed.push((bytes, end));
    }
    if !follow {
        return Ok(());
    }
    loop {
        std::thread::sleep(FOLLOW_PAUSE);
        for (index, (rest, at)) in followed.iter_mut().enumerate() {
            let (bytes, skipped) = log::read_on(&folders[index], at);
            if skipped {
                remark!("stoker: some output was dropped: it came faster than it was read");
                rest.clear();
            }
            rest.extend(bytes);
            show(index, rest, usize::MAX);
        }
    }
}
