//! Points and spans on the monotonic clock, in milliseconds. Nothing here reads a clock.

use serde::{Deserialize, Serialize};
use std::fmt;
use std::ops::{Add, Sub};
use std::time::Duration;

/// Time since boot. It means the same in every process of one boot, so it can be handed over.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Time(pub u64);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Span(pub u64);

impl Time {
    pub const NEVER: Self = Self(u64::MAX);
}

impl Span {
    pub const ZERO: Self = Self(0);
    pub const NEVER: Self = Self(u64::MAX);

    pub const fn seconds(count: u64) -> Self {
        Self(count.saturating_mul(1000))
    }

    pub fn doubled(self, times: u32) -> Self {
        Self(self.0.saturating_mul(1 << times.min(63)))
    }

    pub fn duration(self) -> Duration {
        Duration::from_millis(self.0)
    }
}

impl Add<Span> for Time {
    type Output = Self;

    fn add(self, span: Span) -> Self {
        Self(self.0.saturating_add(span.0))
    }
}

impl Sub for Time {
    type Output = Span;

    fn sub(self, earlier: Self) -> Span {
        Span(self.0.saturating_sub(earlier.0))
    }
}

/// For people: the two largest units, as in "1m 30s".
impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const UNITS: [(u64, &str); 4] = [(86_400, "d"), (3600, "h"), (60, "m"), (1, "s")];
        if *self == Self::NEVER {
            return f.write_str("never");
        }
        let seconds = self.0.saturating_add(500) / 1000;
        let Some(first) = UNITS.iter().position(|(size, _)| seconds >= *size && self.0 >= 1000)
        else {
            return write!(f, "{}ms", self.0);
        };
        let (size, unit) = UNITS[first];
        write!(f, "{}{unit}", seconds / size)?;
        match UNITS.get(first + 1) {
            Some((next, unit)) if seconds % size >= *next => {
                write!(f, " {}{unit}", seconds % size / next)
            }
            _ => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[rstest::rstest]
    #[case(0, "0ms")]
    #[case(999, "999ms")]
    #[case(90_000, "1m 30s")]
    #[case(899_990, "15m")]
    #[case(90_061_000, "1d 1h")]
    fn spans_read_naturally(#[case] ms: u64, #[case] text: &str) {
        assert_eq!(Span(ms).to_string(), text);
    }

    #[test]
    fn never_absorbs_arithmetic() {
        assert_eq!(Time(5) + Span::NEVER, Time::NEVER);
        assert_eq!(Span(100).doubled(4000), Span::NEVER);
    }
}
