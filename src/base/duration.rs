//! Durations and sizes as people write them.

use crate::base::time::Span;

/// `"90s"`, `"1m 30s"`, a number of seconds, or `"never"`.
pub fn parse(text: &str) -> Option<Span> {
    let text = text.trim();
    if text == "never" {
        return Some(Span::NEVER);
    }
    let unit =
        if text.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.') { "s" } else { "" };
    let duration = humantime::parse_duration(&[text, unit].concat()).ok()?;
    let part = u64::from(duration.subsec_nanos().div_ceil(1_000_000));
    Some(Span(duration.as_secs().saturating_mul(1000).saturating_add(part)))
}

/// `"256K"` or a number of bytes. Units are powers of 1024.
pub fn parse_size(text: &str) -> Option<u64> {
    let text = text.trim().to_ascii_uppercase();
    let unit = text.trim_start_matches(|letter: char| letter.is_ascii_digit());
    let shift = match unit.trim_start() {
        "" | "B" => 0,
        "K" | "KB" | "KIB" => 10,
        "M" | "MB" | "MIB" => 20,
        "G" | "GB" | "GIB" => 30,
        _ => return None,
    };
    text.strip_suffix(unit)?.parse::<u64>().ok()?.checked_mul(1 << shift)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[rstest::rstest]
    #[case("90s", Some(90_000))]
    #[case("1m 30s", Some(90_000))]
    #[case("90", Some(90_000))]
    #[case("0.25", Some(250))]
    #[case("never", Some(u64::MAX))]
    #[case("", None)]
    #[case("-1", None)]
    #[case("soon", None)]
    fn durations(#[case] text: &str, #[case] ms: Option<u64>) {
        assert_eq!(parse(text), ms.map(Span));
    }

    #[rstest::rstest]
    #[case("256K", Some(262_144))]
    #[case("1 MiB", Some(1 << 20))]
    #[case("77", Some(77))]
    #[case("K", None)]
    #[case("99999999999999G", None)]
    fn sizes(#[case] text: &str, #[case] bytes: Option<u64>) {
        assert_eq!(parse_size(text), bytes);
    }
}
