//! Calendar expressions, as in systemd's `OnCalendar=`, to the second.

mod parse;
mod print;
#[cfg(test)]
mod tests;
mod zone;

pub use print::*;
pub use zone::Zone;

const FIRST_YEAR: u32 = 1970;
const LAST_YEAR: u32 = 2199;
const DAY: u32 = 86_400;

/// The values that one part of an expression allows. Years count from [`FIRST_YEAR`].
#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Values([u8; 29]);

impl Values {
    const ALL: Self = Self([u8::MAX; 29]);

    fn add(&mut self, value: u32) {
        self.0[value as usize / 8] |= 1 << (value % 8);
    }

    fn has(&self, value: u32) -> bool {
        self.0[value as usize / 8] & 1 << (value % 8) != 0
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Calendar {
    /// Monday is 0.
    weekdays: Values,
    years: Values,
    months: Values,
    days: Values,
    /// Whether day 1 is the month's last.
    from_end: bool,
    hours: Values,
    minutes: Values,
    seconds: Values,
    zone: Option<String>,
}

impl Calendar {
    /// The time zone that the expression names. `None` is local time.
    pub fn zone(&self) -> Option<&str> {
        self.zone.as_deref()
    }

    /// The first match later than `after`, in Unix seconds. A time that the clocks skip never comes,
    /// and one that they repeat comes once. A zone that the expression names is read from the
    /// disk, and there is no match without it.
    pub fn next_after(&self, after: i64, local: &Zone) -> Option<i64> {
        let named = match self.zone() {
            Some(name) => Some(Zone::named(name)?),
            None => None,
        };
        let zone = named.as_ref().unwrap_or(local);
        let mut wall = after.checked_add(zone.lead(after))?;
        loop {
            wall = self.first_from(wall.checked_add(1)?)?;
            // The offsets before and after any change nearby.
            for nearby in [wall - i64::from(DAY), wall + i64::from(DAY)] {
                let time = wall - zone.lead(nearby);
                if time > after && time + zone.lead(time) == wall {
                    return Some(time);
                }
            }
        }
    }

    /// The first match at or after a reading of the wall clock, in seconds since 1970 by that clock.
    fn first_from(&self, wall: i64) -> Option<i64> {
        let wall = u64::try_from(wall).unwrap_or(0);
        let today = u32::try_from(wall / u64::from(DAY)).ok()?;
        let now = u32::try_from(wall % u64::from(DAY)).ok()?;
        let mut month_end = 0;
        for index in 0..(LAST_YEAR + 1 - FIRST_YEAR) * 12 {
            let (year, month) = (index / 12, index % 12 + 1);
            let month_start = month_end;
            month_end += days_in(FIRST_YEAR + year, month);
            if !self.years.has(year) || !self.months.has(month) {
                continue;
            }
            for day in month_start.max(today)..month_end {
                let number = if self.from_end { month_end - day } else { day - month_start + 1 };
                // 1970 began on a Thursday.
                if self.days.has(number)
                    && self.weekdays.has((day + 3) % 7)
                    && let Some(time) = self.time_from(if day == today { now } else { 0 })
                {
                    return Some(i64::from(day) * i64::from(DAY) + i64::from(time));
                }
            }
        }
        None
    }

    fn time_from(&self, mut time: u32) -> Option<u32> {
        while time < DAY {
            if !self.hours.has(time / 3600) {
                time += 3600 - time % 3600;
            } else if !self.minutes.has(time / 60 % 60) {
                time += 60 - time % 60;
            } else if !self.seconds.has(time % 60) {
                time += 1;
            } else {
                return Some(time);
            }
        }
        None
    }
}

fn days_in(year: u32, month: u32) -> u32 {
    match month {
        2 if year.is_multiple_of(4) && year != 2100 => 29,
        2 => 28,
        4 | 6 | 9 | 11 => 30,
        _ => 31,
    }
}
