//! Reads `[WEEKDAYS] [[YEAR-]MONTH-DAY] [HOUR:MINUTE[:SECOND]] [ZONE]`.

use super::{Calendar, DAY, FIRST_YEAR, LAST_YEAR, Values, days_in};
use crate::base::text::{has_word, printable};

const MAX_LENGTH: usize = 1000;
const FORM: &str = "a word such as \"daily\", or a form such as \"Mon..Fri *-*-* 03:00:00 UTC\"";
const SHORTHANDS: [(&str, &str); 8] = [
    ("minutely", "*:*"),
    ("hourly", "*:0"),
    ("daily", "0:0"),
    ("weekly", "Mon"),
    ("monthly", "*-1"),
    ("quarterly", "1/3-1"),
    ("semiannually semi-annually biannually bi-annually", "1,7-1"),
    ("yearly annually anually", "1-1"),
];
const WEEKDAYS: [&str; 7] =
    ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];

#[derive(Clone, Copy, PartialEq)]
enum Part {
    Year,
    Month,
    Day,
    DayFromEnd,
    Hour,
    Minute,
    Second,
}

impl Calendar {
    /// Whether a named time zone exists is not looked into.
    pub fn parse(text: &str) -> Result<Self, String> {
        if text.len() > MAX_LENGTH {
            return Err("the expression is too long: the limit is 1000 bytes".into());
        }
        let mut words: Vec<&str> = text.split_ascii_whitespace().collect();
        let mut zone = None;
        if let [_, .., last] = words[..] {
            zone = zone_name(last).map(String::from);
            words.truncate(words.len() - usize::from(zone.is_some()));
        }
        let stamp;
        if let [word] = &mut words[..] {
            let name = word.to_ascii_lowercase();
            let shorthand = SHORTHANDS.iter().find(|(names, _)| has_word(names, &name));
            *word = shorthand.map_or(*word, |(_, meaning)| meaning);
        }
        if let Some(seconds) = words.last().and_then(|word| word.strip_prefix('@')) {
            stamp = date_and_time(seconds).ok_or_else(|| expected("a Unix time", seconds))?;
            words.pop();
            words.extend(stamp.split_ascii_whitespace());
            zone = Some("UTC".into());
        }
        let mut calendar = Self {
            weekdays: Values::ALL,
            years: Values::ALL,
            months: Values::ALL,
            days: Values::ALL,
            from_end: false,
            hours: Values::default(),
            minutes: Values::default(),
            seconds: Values::default(),
            zone,
        };
        let mut rest = &words[..];
        if let [word, tail @ ..] = rest
            && word.starts_with(|letter: char| letter.is_ascii_alphabetic())
        {
            let what = "weekdays such as \"Mon..Fri,Sun\", or a word such as \"daily\"";
            calendar.weekdays = weekdays(word).ok_or_else(|| expected(what, word))?;
            rest = tail;
        }
        if let [word, tail @ ..] = rest
            && !word.contains(':')
        {
            calendar.read_date(word)?;
            rest = tail;
        }
        match rest {
            [] if !words.is_empty() => calendar.read_time("0:0")?,
            [word] => calendar.read_time(word)?,
            _ => return Err(expected(FORM, text)),
        }
        Ok(calendar)
    }

    fn read_date(&mut self, word: &str) -> Result<(), String> {
        self.from_end = word.contains('~');
        let (head, day) = word
            .rsplit_once(if self.from_end { '~' } else { '-' })
            .ok_or_else(|| expected("a date such as \"*-*-01\", or a time", word))?;
        let (year, month) = head.split_once('-').unwrap_or(("*", head));
        self.years = values(year, Part::Year)?;
        self.months = values(month, Part::Month)?;
        self.days = values(day, if self.from_end { Part::DayFromEnd } else { Part::Day })?;
        Ok(())
    }

    fn read_time(&mut self, word: &str) -> Result<(), String> {
        let (hour, rest) =
            word.split_once(':').ok_or_else(|| expected("a time such as \"03:00\"", word))?;
        let (minute, second) = rest.split_once(':').unwrap_or((rest, "0"));
        self.hours = values(hour, Part::Hour)?;
        self.minutes = values(minute, Part::Minute)?;
        self.seconds = values(second, Part::Second)?;
        Ok(())
    }
}

fn expected(what: &str, found: &str) -> String {
    format!("expected {what}, not \"{}\"", printable(found))
}

fn zone_name(word: &str) -> Option<&str> {
    let is_name = word.starts_with(|letter: char| letter.is_ascii_uppercase())
        && word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"/_+-".contains(&byte))
        && weekdays(word).is_none();
    if word.eq_ignore_ascii_case("UTC") { Some("UTC") } else { is_name.then_some(word) }
}

/// A Unix time, as an expression.
fn date_and_time(digits: &str) -> Option<String> {
    let seconds: u64 = digits.parse().ok()?;
    let mut day = u32::try_from(seconds / u64::from(DAY)).ok()?;
    let time = u32::try_from(seconds % u64::from(DAY)).ok()?;
    for index in FIRST_YEAR * 12..(LAST_YEAR + 1) * 12 {
        let (year, month) = (index / 12, index % 12 + 1);
        let Some(later) = day.checked_sub(days_in(year, month)) else {
            let (hour, minute, second) = (time / 3600, time / 60 % 60, time % 60);
            return Some(format!("{year}-{month}-{} {hour}:{minute}:{second}", day + 1));
        };
        day = later;
    }
    None
}

fn weekdays(word: &str) -> Option<Values> {
    let number = |name: &str| {
        let is_named = |day: &str| day.eq_ignore_ascii_case(name);
        (0..7).zip(WEEKDAYS).find(|(_, day)| is_named(day) || is_named(&day[..3])).map(|day| day.0)
    };
    let mut days = Values::default();
    for item in word.strip_suffix(',').unwrap_or(word).split(',') {
        let (first, last) = item.split_once("..").or(item.split_once('-')).unwrap_or((item, item));
        let (first, last) =
            number(first).zip(number(last)).filter(|(first, last)| first <= last)?;
        (first..=last).for_each(|day| days.add(day));
    }
    Some(days)
}

/// `*`, or a list of `FIRST[..LAST][/STEP]`.
fn values(text: &str, part: Part) -> Result<Values, String> {
    let (name, min, max) = match part {
        Part::Year => ("years", FIRST_YEAR, LAST_YEAR),
        Part::Month => ("months", 1, 12),
        Part::Day => ("days", 1, 31),
        Part::DayFromEnd => ("days before the month's end", 1, 28),
        Part::Hour => ("hours", 0, 23),
        Part::Minute => ("minutes", 0, 59),
        Part::Second => ("seconds", 0, 59),
    };
    if text == "*" {
        return Ok(Values::ALL);
    }
    let mut values = Values::default();
    for item in text.split(',') {
        add_range(&mut values, item, part, min, max).ok_or_else(|| {
            let form = "as *, N, FIRST..LAST or FIRST/STEP";
            expected(&format!("{name} from {min} to {max}, {form}"), item)
        })?;
    }
    Ok(values)
}

fn add_range(values: &mut Values, item: &str, part: Part, min: u32, max: u32) -> Option<()> {
    // Seconds are reckoned in millionths, and then rounded down.
    let unit = if part == Part::Second { 1_000_000 } else { 1 };
    let (low, high) = (min * unit, (max + 1) * unit - 1);
    let bound = |text| {
        let value = match number(text, unit)? {
            year @ 0..70 if part == Part::Year => year + 2000,
            year @ 70..100 if part == Part::Year => year + 1900,
            value => value,
        };
        (low..=high).contains(&value).then_some(value)
    };
    let (range, step) = match item.split_once('/') {
        Some((range, step)) => (range, Some(number(step, unit).filter(|step| *step > 0)?)),
        None => (item, None),
    };
    let (first, last) = match (range.split_once(".."), step) {
        (Some((first, last)), _) => (bound(first)?, bound(last)?),
        (None, None) => (bound(range)?, bound(range)?),
        // A repeat runs toward the month's end, and must come at least once.
        (None, Some(step)) if part == Part::DayFromEnd => {
            let last = bound(range).filter(|last| *last > step)?;
            ((last - 1) % step + 1, last)
        }
        (None, Some(step)) => (bound(range).filter(|first| step <= high - first)?, high),
    };
    let step = step.unwrap_or(unit);
    let mut value = Some(first);
    while let Some(at) = value.filter(|at| *at <= last) {
        values.add(at / unit - if part == Part::Year { min } else { 0 });
        value = at.checked_add((unit - at % unit).div_ceil(step) * step);
    }
    (first <= last).then_some(())
}

/// Digits, times `unit`. A fraction is allowed if the unit has room for one.
fn number(text: &str, unit: u32) -> Option<u32> {
    let (whole, fraction) = text.split_once('.').filter(|_| unit > 1).unwrap_or((text, "0"));
    let is_digits = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    let mut value = whole.parse::<u32>().ok()?.checked_mul(unit)?;
    let mut place = unit;
    for digit in fraction.bytes() {
        place /= 10;
        value = value.checked_add(u32::from(digit & 15) * place)?;
    }
    (is_digits(whole) && is_digits(fraction)).then_some(value)
}
