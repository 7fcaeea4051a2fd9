//! Booleans, time spans, sizes and modes, as unit files spell them.

use super::is_space;
pub use crate::base::text::among;

/// `infinity`, as a time span or a size.
pub const INFINITY: u64 = u64::MAX;
/// Time spans are counted in microseconds.
pub const SECOND: u64 = 1_000_000;

/// Each unit's spellings, and its worth.
type Units = [(&'static str, u64)];

const TIME: &Units = &[
    ("us usec µs μs", 1),
    ("ms msec", 1_000),
    ("s sec second seconds", SECOND),
    ("m min minute minutes", 60 * SECOND),
    ("h hr hour hours", 3_600 * SECOND),
    ("d day days", 86_400 * SECOND),
    ("w week weeks", 604_800 * SECOND),
    ("M month months", 2_629_800 * SECOND),
    ("y year years", 31_557_600 * SECOND),
];

const SIZE: &Units = &[
    ("B", 1),
    ("K", 1 << 10),
    ("M", 1 << 20),
    ("G", 1 << 30),
    ("T", 1 << 40),
    ("P", 1 << 50),
    ("E", 1 << 60),
];

/// Like `among`, where each word is a pattern.
pub fn fits(word: &str, patterns: &str) -> bool {
    patterns.split(' ').any(|pattern| crate::base::pattern::matches(pattern, word))
}

pub fn boolean(text: &str) -> Option<bool> {
    let text = text.to_ascii_lowercase();
    let yes = among(&text, "1 yes y true t on");
    (yes || among(&text, "0 no n false f off")).then_some(yes)
}

/// A time span in microseconds. A bare number counts in `bare`.
pub fn span(text: &str, bare: u64) -> Option<u64> {
    sum(text, TIME, bare)
}

/// A size in bytes.
pub fn size(text: &str) -> Option<u64> {
    sum(text, SIZE, 1)
}

/// A plain number, or `infinity`.
pub fn count(text: &str) -> Option<u64> {
    if text == "infinity" { Some(INFINITY) } else { text.parse().ok() }
}

/// Permission bits, in octal.
pub fn mode(text: &str) -> Option<u32> {
    u32::from_str_radix(text, 8).ok().filter(|&mode| mode <= 0o7777)
}

/// Adds up parts such as `1min 30.5s`.
fn sum(text: &str, units: &Units, bare: u64) -> Option<u64> {
    if text == "infinity" {
        return Some(INFINITY);
    }
    let mut rest = text;
    let mut total = 0_u64;
    loop {
        let number = take(&mut rest, |c| c.is_ascii_digit() || c == '.');
        let unit = take(&mut rest, |c| !c.is_ascii_digit() && !is_space(c));
        let worth = match unit {
            "" => bare,
            _ => units.iter().find(|(names, _)| among(unit, names))?.1,
        };
        total = total.checked_add(times(number, worth)?).filter(|&total| total != INFINITY)?;
        if rest.is_empty() {
            return Some(total);
        }
    }
}

/// Takes the run of `wanted` characters off `rest`, and the space after it.
fn take<'a>(rest: &mut &'a str, wanted: fn(char) -> bool) -> &'a str {
    let (run, after) = rest.split_at(rest.find(|c| !wanted(c)).unwrap_or(rest.len()));
    *rest = after.trim_start_matches(is_space);
    run
}

/// `number`, which may have a fraction, times `worth`.
fn times(number: &str, worth: u64) -> Option<u64> {
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let whole = if whole.is_empty() && !fraction.is_empty() { 0 } else { whole.parse().ok()? };
    let mut part = 0;
    for digit in fraction.chars().rev() {
        part = (part + u64::from(digit.to_digit(10)?) * worth) / 10;
    }
    worth.checked_mul(whole)?.checked_add(part)
}
