//! Called as `journalctl`, stoker prints the jobs' output and its own events as systemd 252 would.

use crate::base::calendar::{Zone, date, local, short_date};
use crate::base::print::{remark, say};
use crate::base::text::{among, one_line};
use crate::client::feed::{Feed, Item, is_boot_before};
use crate::client::{runtime_dir, source, when};
use crate::protocol::{FAILURE, Failure, NOT_RUNNING, Outcome, object};
use crate::sys::{clock, files};
use lexopt::{Arg, Parser};
use std::cell::Cell;

const USAGE: &str = "This is stoker, not systemd. As journalctl, stoker takes: -u UNIT, -f, -n LINES, -b [0|-1], -e, -r, \
                     -q, --since, --until, --utc, --no-pager, --no-hostname, -o short|short-iso|cat|json";
/// Flags that change nothing here.
const IGNORED: &str = "no-pager system full all catalog l a x";
const SHORT: &str =
    "u unit f follow n lines b boot e pager-end r reverse q quiet S since U until o output h help";
const FORMATS: &str = "short short-iso cat json";
/// How many lines `-f` and a bare `-n` begin with, and `-e`.
const FEW: usize = 10;
const MANY: usize = 1000;

#[derive(Default)]
struct Options {
    feed: Feed,
    count: Option<usize>,
    format: String,
    /// Those that take no value.
    flags: String,
}

pub fn is_called() -> bool {
    std::env::args_os()
        .next()
        .is_some_and(|program| std::path::Path::new(&program).ends_with("journalctl"))
}

/// Returns the exit status.
pub fn main() -> u8 {
    let Err(failure) = parse().and_then(run) else { return 0 };
    remark!("{}", failure.message);
    FAILURE
}

fn parse() -> Result<Options, Failure> {
    let (mut options, mut parser) =
        (Options { format: "short".into(), ..Options::default() }, Parser::from_env());
    while let Some(arg) =
        parser.next().map_err(|_| "an option that takes no value was given one")?
    {
        let (dashes, given) = match arg {
            Arg::Value(word) => {
                return Err(format!(
                    "Matches such as {} are not supported. {USAGE}",
                    word.display()
                )
                .into());
            }
            Arg::Short(letter) => ("-", letter.to_string()),
            Arg::Long(name) => ("--", name.into()),
        };
        let long = SHORT
            .split(' ')
            .skip_while(|word| dashes != "-" || *word != given)
            .nth(1)
            .unwrap_or(&given);
        let mut value = || {
            parser
                .value()
                .map(|value| value.to_string_lossy().into_owned())
                .map_err(|_| Failure::from(format!("{dashes}{given} needs a value")))
        };
        let feed = &mut options.feed;
        match long {
            "unit" => feed.names.push(job_of(&value()?)),
            "since" => feed.since = Some(when::parse(long, &value()?)?),
            "until" => feed.until = Some(when::parse(long, &value()?)?),
            "output" => options.format = value()?,
            "boot" => {
                feed.boot_before =
                    number(&mut parser).as_deref().map_or(Ok(false), is_boot_before)?
            }
            "lines" => {
                let count = number(&mut parser).map_or(Ok(FEW), |count| {
                    if count == "all" { Ok(usize::MAX) } else { count.parse() }
                });
                options.count = Some(count.map_err(|_| "--lines: expected a number of lines")?);
            }
            "no-tail" => options.count = Some(usize::MAX),
            _ if among(long, "follow pager-end reverse quiet utc no-hostname help version") => {
                options.flags += &format!(" {long}")
            }
            _ if among(long, IGNORED) => {}
            _ => return Err(format!("Unknown option {dashes}{given}. {USAGE}").into()),
        }
    }
    Ok(options)
}

/// The value of an option that need not have one.
fn number(parser: &mut Parser) -> Option<String> {
    let is_number = |word: &std::ffi::OsStr| {
        word.to_str().is_some_and(|word| word == "all" || word.parse::<i64>().is_ok())
    };
    let value = parser.optional_value().or_else(|| parser.try_raw_args()?.next_if(is_number));
    value.map(|value| value.to_string_lossy().into_owned())
}

fn job_of(unit: &str) -> String {
    [".service", ".socket", ".timer"]
        .iter()
        .find_map(|kind| unit.strip_suffix(kind))
        .unwrap_or(unit)
        .into()
}

fn run(Options { mut feed, count, format, flags }: Options) -> Outcome {
    let has = |flag| among(flag, &flags);
    if has("help") || has("version") {
        say!("{USAGE}");
        return Ok(());
    }
    if !among(&format, FORMATS) {
        return Err(format!("Unknown output format '{format}'. {USAGE}").into());
    }
    let dir = runtime_dir(None);
    let usual = if has("pager-end") {
        MANY
    } else if has("follow") && feed.since.is_none() {
        FEW
    } else {
        usize::MAX
    };
    (feed.output, feed.events, feed.merged, feed.lenient) = (true, true, true, true);
    (feed.count, feed.follow, feed.reversed) =
        (count.unwrap_or(usual), has("follow"), has("reverse"));
    let zone = if has("utc") { Zone::default() } else { clock::local_zone() };
    let host = files::read_line("/proc/sys/kernel/hostname").filter(|_| !has("no-hostname"));
    let is_empty = Cell::new(true);
    let printed = feed.print(&dir, source(None, None), &|item, _| {
        is_empty.set(false);
        render(item, &format, host.as_deref(), &zone)
    });
    // As journalctl does, it reads what is there, whether or not anything runs.
    printed.or_else(|failure| if failure.exit == NOT_RUNNING { Ok(()) } else { Err(failure) })?;
    if is_empty.get() && !has("quiet") && format.starts_with("short") {
        say!("-- No entries --");
    }
    Ok(())
}

fn render(item: &Item<'_>, format: &str, host: Option<&str>, zone: &Zone) -> Vec<u8> {
    let event = item.event();
    let (tag, message) = match &event {
        Some(event) => (
            "stoker",
            event.job.as_ref().map(|job| format!("{job}: ")).unwrap_or_default() + &event.message,
        ),
        None if format == "cat" => return item.text.clone(),
        None => (item.job, String::from_utf8_lossy(&item.text).into()),
    };
    let time = item.time().unwrap_or(0);
    let date = match format {
        "cat" => return message.into(),
        "json" => {
            let micros = |ms: Option<u64>| ms.unwrap_or(0).saturating_mul(1000).to_string().into();
            let (key, unit) = match &event {
                Some(event) => ("UNIT", event.job.as_deref().unwrap_or(tag)),
                None => ("_SYSTEMD_UNIT", tag),
            };
            let fields = &mut [
                ("__REALTIME_TIMESTAMP", micros(item.date_ms)),
                ("__MONOTONIC_TIMESTAMP", micros(item.uptime_ms)),
                ("_HOSTNAME", host.unwrap_or_default().into()),
                ("PRIORITY", "6".into()),
                ("SYSLOG_IDENTIFIER", tag.into()),
                (key, format!("{unit}.service").into()),
                ("MESSAGE", message.into()),
            ];
            return object(fields).to_string().into();
        }
        "short" => short_date(time, zone, '0'),
        _ => {
            let lead = zone.lead(time.cast_signed()) / 60;
            format!(
                "{}{}{:02}{:02}",
                &date(local(time, zone))[..19],
                if lead < 0 { '-' } else { '+' },
                lead.abs() / 60,
                lead.abs() % 60
            )
        }
    };
    let host = host.map(|host| format!("{host} ")).unwrap_or_default();
    format!("{date} {host}{tag}: {}", one_line(&message, usize::MAX)).into()
}
