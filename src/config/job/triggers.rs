//! The entries of `wait_for`, `only_if` and `listen`, and `schedule`.

use crate::base::calendar::Calendar;
use crate::base::time::Span;
use crate::config::field::{Field, Table};
use crate::plan::{Awaited, Condition, Listen, Schedule, Socket, Test};
use std::net::SocketAddr;

const MAX_CALENDAR_ENTRIES: usize = 256;
/// Each run forks, and writes to the log.
const SHORTEST_PERIOD: Span = Span(10);

pub fn condition(table: &Table<'_>) -> Option<Condition> {
    let timeout = table.read("timeout", Field::span).unwrap_or(Span::NEVER);
    if Awaited::KEYS[2..].iter().all(|key| table.get(key).is_none())
        && table.get("path").is_some() == table.get("mount").is_some()
    {
        return table.field.expect(None, "either path or mount, or else interface or route");
    }
    let (index, field) = table.one_of(&Awaited::KEYS)?;
    let kind = Awaited::ALL[index];
    let subject = match kind {
        Awaited::Path | Awaited::Mount => field.path()?,
        Awaited::Interface => {
            let is_name =
                |name: &String| (1..16).contains(&name.len()) && !name.contains(['/', ' ']);
            field.expect(
                Some(field.text()?).filter(is_name),
                "an interface's name, such as \"eth0\"",
            )?
        }
        Awaited::Route => field.choice(&["default"]).map(|_| "default".into())?,
    };
    Some(Condition { kind, subject, timeout })
}

pub fn test(table: &Table<'_>) -> Option<Test> {
    let (index, field) = table.one_of(&["path", "absent", "not_empty", "executable", "command"])?;
    match [Test::Exists, Test::Absent, Test::NotEmpty, Test::Executable].get(index) {
        Some(test) => field.path().map(test),
        None => field.command().map(Test::Command),
    }
}

pub fn listen(table: &Table<'_>) -> Option<Listen> {
    let mut listen = Listen {
        kind: Socket::Stream,
        address: String::new(),
        v6only: table.flag_or("v6only", false),
        wake_only: table.flag_or("wake_only", false),
        mode: table.read("mode", Field::mode).unwrap_or(0o660),
        user: table.read("user", Field::word),
        group: table.read("group", Field::word),
        name: table.read("name", Field::text),
    };
    let (index, field) = table.one_of(&Socket::KEYS)?;
    listen.kind = Socket::ALL[index];
    if listen.wake_only && listen.kind != Socket::Fifo {
        field.error("wake_only is for a fifo");
    }
    listen.address = match listen.kind {
        Socket::Stream | Socket::Datagram => field.socket_path()?,
        Socket::Fifo => field.path()?,
        Socket::Tcp | Socket::Udp => {
            for field in ["mode", "user", "group"].iter().filter_map(|key| table.field.at(key)) {
                field.error("only a socket with a path has an owner and a mode");
            }
            format!("{} {}", Socket::KEYS[index], network_address(&field)?)
        }
    };
    Some(listen)
}

/// A port alone is on every address.
fn network_address(field: &Field<'_>) -> Option<SocketAddr> {
    let text = field.word()?;
    let address = if text.contains(':') { text } else { format!("[::]:{text}") };
    let what = "a port, or a numeric address with one, as in \"127.0.0.1:80\" or \"[::1]:80\"";
    field.expect(address.parse().ok().filter(|address: &SocketAddr| address.port() != 0), what)
}

pub fn schedule(table: &Table<'_>) -> Option<Schedule> {
    let mut calendar = match table.get("calendar") {
        Some(list) if list.value.is_array() => list.items(),
        other => other.into_iter().collect(),
    };
    if calendar.len() > MAX_CALENDAR_ENTRIES {
        table.field.at("calendar")?.error("too many entries: the limit is 256");
        calendar.truncate(1);
    }
    let parse = |field: &Field<'_>| {
        if !cfg!(feature = "calendar") {
            field.error("this stoker was built without the feature calendar; use every");
            return None;
        }
        Calendar::parse(&field.text()?).map_err(|cause| field.error(&cause)).ok()
    };
    let every = table.span_or("every", Span::NEVER);
    let schedule = Schedule {
        calendar: calendar.iter().filter_map(parse).collect(),
        every,
        first: table.read("first", Field::span).unwrap_or(every),
        from_end: table.flag_or("from_end", false),
        jitter: table.read("jitter", Field::span).unwrap_or_default(),
        catch_up: table.flag_or("catch_up", false),
    };
    if calendar.is_empty() && schedule.first == Span::NEVER {
        table.field.error("expected calendar, every or first");
    } else if calendar.is_empty() && schedule.catch_up {
        table.field.error("catch_up needs a calendar; a period begins anew at each boot");
    } else if every < SHORTEST_PERIOD {
        table.field.at("every")?.error("the period is too short: the limit is 10ms");
    } else if schedule.jitter == Span::NEVER {
        table.field.error("jitter cannot be \"never\"");
    }
    Some(schedule)
}
