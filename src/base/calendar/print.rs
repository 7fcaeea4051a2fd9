//! Dates as text.

use super::Zone;
use tz::UtcDateTime;

/// The last second of the year 9999, beyond which no date can be printed.
const LAST_DATE: u64 = 253_402_300_799;

/// Unix seconds, as `2026-01-31T14:30:00Z`.
pub fn date(time: u64) -> String {
    let seconds = time.min(LAST_DATE).cast_signed();
    UtcDateTime::from_timespec(seconds, 0).map_or(String::new(), |at| {
        let (year, month, day) = (at.year(), at.month(), at.month_day());
        format!(
            "{year}-{month:02}-{day:02}T{:02}:{:02}:{:02}Z",
            at.hour(),
            at.minute(),
            at.second()
        )
    })
}

/// What a clock in the zone shows at a Unix time, as if that were UTC.
pub fn local(time: u64, zone: &Zone) -> u64 {
    time.saturating_add_signed(zone.lead(time.cast_signed()))
}

/// As `Jan 31 14:30:00`. `pad` goes before a day of one digit.
pub fn short_date(time: u64, zone: &Zone, pad: char) -> String {
    const MONTHS: &str = "JanFebMarAprMayJunJulAugSepOctNovDec";
    let date = date(local(time, zone));
    let month = date[5..7].parse::<usize>().unwrap_or(1) * 3;
    let tens = date[8..].chars().next().filter(|tens| *tens != '0').unwrap_or(pad);
    format!("{} {tens}{} {}", &MONTHS[month - 3..month], &date[9..10], &date[11..19])
}
