//! Dates as people type them.

use crate::base::calendar::{Zone, date, local};
use crate::base::duration;
use crate::protocol::Failure;
use crate::sys::clock;

const DAY: u64 = 86_400;

/// The value of `option`, in milliseconds since 1970.
pub fn parse(option: &str, text: &str) -> Result<u64, Failure> {
    moment(text.trim(), clock::date_ms(), &clock::local_zone()).ok_or_else(|| {
        Failure::invalid(format!(
            "--{option} {text}: expected a time, such as 10m, today, 14:30 or \"2026-01-31 14:30\""
        ))
    })
}

fn moment(text: &str, now_ms: u64, zone: &Zone) -> Option<u64> {
    if let Some(seconds) = text.strip_prefix('@') {
        return seconds.parse::<u64>().ok()?.checked_mul(1000);
    }
    let ago =
        if text == "now" { "0" } else { text.trim_start_matches('-').trim_end_matches(" ago") };
    if let Some(span) = duration::parse(ago) {
        return Some(now_ms.saturating_sub(span.0));
    }
    let (text, lead) = without_offset(text);
    let today = if lead.is_some() { now_ms / 1000 } else { local(now_ms / 1000, zone) };
    let (day, time) = match text {
        "today" => (date(today), ""),
        "yesterday" => (date(today.saturating_sub(DAY)), ""),
        _ if text.contains('-') => (text.into(), text.get(11..).unwrap_or_default()),
        _ => (date(today), text),
    };
    let time = if time.find(':') == Some(1) { format!("0{time}") } else { time.into() };
    let whole =
        format!("{} {time}{}", day.get(..10)?, "00:00:00".get(time.len()..).unwrap_or_default());
    let shown = unix_seconds(&whole)?;
    let guess = shown.cast_signed();
    let lead = lead.unwrap_or_else(|| zone.lead(guess - zone.lead(guess)));
    Some(shown.saturating_add_signed(-lead) * 1000).filter(|_| !text.is_empty())
}

/// Of `2026-01-31 14:30:05`, with any fraction.
fn unix_seconds(text: &str) -> Option<u64> {
    let (year, rest) = text.split('.').next()?.split_once('-')?;
    let parts: Option<Vec<u8>> =
        rest.split(['-', ' ', ':']).map(|part| part.parse().ok()).collect();
    let [month, day, hour, minute, second] = parts?[..] else { return None };
    let moment = tz::UtcDateTime::new(year.parse().ok()?, month, day, hour, minute, second, 0);
    moment.ok()?.unix_time().try_into().ok()
}

/// The text before a `Z`, ` UTC` or `+01:00`, and how far that is ahead of UTC.
fn without_offset(text: &str) -> (&str, Option<i64>) {
    let numeric = || {
        let (rest, offset) = text.split_at_checked(text.len().checked_sub(6)?)?;
        let (hours, minutes) = offset.split_once(':').filter(|_| offset.starts_with(['+', '-']))?;
        let minutes = minutes.parse::<i64>().ok()? * if offset.starts_with('-') { -1 } else { 1 };
        Some((rest.trim_end(), Some(hours.parse::<i64>().ok()? * 3600 + minutes * 60)))
    };
    let utc = text.strip_suffix('Z').or(text.strip_suffix(" UTC"));
    utc.map(|rest| (rest, Some(0))).or_else(numeric).unwrap_or((text, None))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// 2026-07-01T23:30:00Z, which is 01:30 on the next day in the zone.
    const NOW: u64 = 1_782_948_600_000;

    #[rstest::rstest]
    #[case("now", "2026-07-01T23:30:00Z")]
    #[case("10m", "2026-07-01T23:20:00Z")]
    #[case("-1h", "2026-07-01T22:30:00Z")]
    #[case("2 days ago", "2026-06-29T23:30:00Z")]
    #[case("today", "2026-07-01T22:00:00Z")]
    #[case("yesterday", "2026-06-30T22:00:00Z")]
    #[case("1:15", "2026-07-01T23:15:00Z")]
    #[case("2026-01-31", "2026-01-30T23:00:00Z")]
    #[case("2026-01-31 14:30", "2026-01-31T13:30:00Z")]
    #[case("2026-01-31T14:30:05Z", "2026-01-31T14:30:05Z")]
    #[case("2026-01-31 14:30 UTC", "2026-01-31T14:30:00Z")]
    #[case("2026-01-31T14:30:05-03:30", "2026-01-31T18:00:05Z")]
    #[case("2040-02-29 UTC", "2040-02-29T00:00:00Z")]
    #[case("@86400", "1970-01-02T00:00:00Z")]
    #[case("", "")]
    #[case("soon", "")]
    #[case("2026-02-30", "")]
    #[case("25:00", "")]
    #[case("2026-01-3é", "")]
    fn times_as_they_are_typed(#[case] text: &str, #[case] meant: &str) {
        let zone = Zone::named("CET-1CEST,M3.5.0,M10.5.0/3").unwrap();
        assert_eq!(moment(text, NOW, &zone).map(|ms| date(ms / 1000)).unwrap_or_default(), meant);
    }
}
