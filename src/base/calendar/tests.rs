use super::{Calendar, Zone};
use fastrand::Rng;
use rstest::rstest;
use std::process::Command;
use std::time::{Duration, UNIX_EPOCH};

const BERLIN: &str = "CET-1CEST,M3.5.0,M10.5.0/3";

fn unix(utc: &str) -> i64 {
    let time = humantime::parse_rfc3339_weak(utc).unwrap();
    time.duration_since(UNIX_EPOCH).unwrap().as_secs().try_into().unwrap()
}

/// Up to `count` matches in a row, in UTC.
fn matches(calendar: &Calendar, zone: &Zone, after: i64, count: usize) -> Vec<String> {
    let times = std::iter::successors(Some(after), |time| calendar.next_after(*time, zone));
    let text = |time: i64| {
        let time = UNIX_EPOCH + Duration::from_secs(time.try_into().unwrap());
        humantime::format_rfc3339_seconds(time).to_string().replace('T', " ").replace('Z', "")
    };
    times.skip(1).take(count).map(text).collect()
}

#[rstest]
#[case("daily", "UTC", "1970-01-01 00:00:00", &["1970-01-02 00:00:00", "1970-01-03 00:00:00"])]
#[case("Mon..Fri 3:00", BERLIN, "2026-01-02 01:00:00", &["2026-01-02 02:00:00", "2026-01-05 02:00:00"])]
#[case("3:00 UTC", BERLIN, "2026-01-02 03:00:00", &["2026-01-03 03:00:00", "2026-01-04 03:00:00"])]
#[case::skipped("2:30", BERLIN, "2026-03-28 00:00:00", &["2026-03-28 01:30:00", "2026-03-30 00:30:00"])]
#[case::repeated("2:30", BERLIN, "2026-10-25 00:00:00", &["2026-10-25 00:30:00", "2026-10-26 01:30:00"])]
#[case::past_2038("*-2~1", BERLIN, "2039-06-01 00:00:00", &["2040-02-28 23:00:00", "2041-02-27 23:00:00"])]
#[case("*-2-29", "UTC", "2096-01-01 00:00:00", &["2096-02-29 00:00:00", "2104-02-29 00:00:00"])]
#[case::only_once("2030-1-1", "UTC", "2026-01-01 00:00:00", &["2030-01-01 00:00:00"])]
#[case::never("*-2-30", "UTC", "2026-01-01 00:00:00", &[])]
#[case::no_such_zone("daily Mars/Olympus", "UTC", "2026-01-01 00:00:00", &[])]
fn the_next_matches(
    #[case] text: &str,
    #[case] zone: &str,
    #[case] after: &str,
    #[case] expected: &[&str],
) {
    let (calendar, zone) = (Calendar::parse(text).unwrap(), Zone::named(zone).unwrap());
    assert_eq!(matches(&calendar, &zone, unix(after), 2), expected);
}

#[test]
fn a_wild_clock_overflows_nothing() {
    let (calendar, zone) = (Calendar::parse("daily").unwrap(), Zone::named(BERLIN).unwrap());
    assert_eq!(calendar.next_after(i64::MAX, &zone), None);
    assert_eq!(calendar.next_after(i64::MIN, &Zone::default()), Some(0));
}

#[rstest]
#[case("", "a word such as")]
#[case("dayly", "not \"dayly\"")]
#[case("24:00", "hours from 0 to 23")]
#[case("*:*/5", "FIRST/STEP")]
#[case("0 3 * * *", "a date such as")]
fn the_message_names(#[case] text: &str, #[case] cause: &str) {
    let message = Calendar::parse(text).unwrap_err();
    assert!(message.contains(cause), "{message}");
}

/// `*`, or a list of numbers, ranges and steps. A few are out of range.
fn any_part(random: &mut Rng, min: u32, max: u32) -> String {
    if random.u8(..3) == 0 {
        return "*".into();
    }
    let items = (0..random.u8(1..3)).map(|_| {
        let first = random.u32(min..=max + u32::from(random.clone().u8(..8) == 0));
        let (last, step) = (random.u32(first..=max.max(first)), random.u32(1..8));
        match random.u8(..6) {
            0 => format!("{first}..{last}"),
            1 => format!("{first}/{step}"),
            2 => format!("{first}..{last}/{step}"),
            _ => format!("{first:02}"),
        }
    });
    items.collect::<Vec<_>>().join(",")
}

fn any_expression(random: &mut Rng) -> String {
    let pick = |random: &mut Rng, list: &'static str| {
        random.choice(list.split(' ').collect::<Vec<_>>()).unwrap()
    };
    let mut words: Vec<String> = Vec::new();
    if random.u8(..10) == 0 {
        let names =
            "minutely hourly daily Weekly monthly quarterly semiannually yearly annually often";
        words.push(pick(random, names).into());
    } else {
        if random.u8(..3) == 0 {
            let days = "Mon sun Friday Mon..Fri Sat,Sun Tue-Thu,Sun Wed, Fri..Mon Mo";
            words.push(pick(random, days).into());
        }
        if random.bool() {
            let year = if random.bool() { any_part(random, 2024, 2045) + "-" } else { "".into() };
            let (month, mark) = (any_part(random, 1, 12), pick(random, "- - - ~"));
            words.push(format!("{year}{month}{mark}{}", any_part(random, 1, 31)));
        }
        if words.is_empty() || random.u8(..4) > 0 {
            let second =
                if random.bool() { format!(":{}", any_part(random, 0, 59)) } else { "".into() };
            words.push(format!("{}:{}{second}", any_part(random, 0, 23), any_part(random, 0, 59)));
        }
    }
    if random.u8(..12) == 0 {
        words.push(pick(random, "UTC utc Asia/Tokyo America/New_York").into());
    }
    words.join(" ")
}

/// `None` if systemd refuses the expression.
fn answers_of_systemd(text: &str, zone: &str, after: i64) -> Option<Vec<String>> {
    let mut analyze = Command::new("systemd-analyze");
    analyze.args(["calendar", "--iterations=4", &format!("--base-time=@{after}"), text]);
    let output = analyze.env("TZ", zone).output().expect("systemd-analyze");
    let lines = String::from_utf8(output.stdout).unwrap();
    let times = lines.lines().filter(|line| !line.contains("form: ")).filter_map(|line| {
        Some(line.strip_suffix(" UTC")?.split_once(": ")?.1.split_once(' ')?.1.into())
    });
    output.status.success().then(|| times.collect())
}

#[test]
#[ignore = "needs systemd-analyze and tzdata; tests/versus-systemd/run runs it"]
fn agrees_with_systemd() {
    // Most begin shortly before the clocks change.
    let starts = [
        ("UTC", "2024-02-27 00:00:00"),
        ("Europe/Berlin", "2026-03-28 23:00:00"),
        ("Europe/Berlin", "2026-10-24 22:00:00"),
        ("America/New_York", "2039-03-13 05:00:00"),
        ("America/Santiago", "2026-09-06 02:00:00"),
        ("Australia/Sydney", "2026-04-04 13:00:00"),
        ("Asia/Kolkata", "2038-01-19 01:00:00"),
    ];
    let (mut random, mut differences, mut refused) = (Rng::with_seed(1), Vec::new(), 0);
    let mut only_ours = 0;
    for (name, start) in starts.into_iter().cycle().take(1500) {
        let (text, after) = (any_expression(&mut random), unix(start) + random.i64(0..7200));
        let zone = Zone::named(name).expect("tzdata");
        let ours = Calendar::parse(&text).ok().map(|calendar| matches(&calendar, &zone, after, 4));
        let theirs = answers_of_systemd(&text, name, after);
        refused += usize::from(theirs.is_none());
        // systemd 252 also refuses a range of one second and some lists after `~`, and gives up
        // on some expressions where the clocks skip midnight.
        if ours.is_some() && theirs.is_none() {
            only_ours += 1;
        } else if ours != theirs {
            differences.push(format!("{text} in {name} after @{after}:\n  {ours:?}\n  {theirs:?}"));
        }
    }
    println!("systemd refused {refused}, of which stoker reads {only_ours}");
    assert!(differences.is_empty(), "{} differ:\n{}", differences.len(), differences.join("\n"));
    assert!((100..500).contains(&refused) && only_ours <= 15);
}
