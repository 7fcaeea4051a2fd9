//! Hides secrets in text that a job wrote, however it quoted them.

use super::MASK;

/// How often a secret may have been quoted, as in a JSON string within a log line's field.
const MAX_QUOTINGS: usize = 3;
/// The longest spelling of a byte that is found whole, as in `\u0022`.
const MAX_ESCAPE: usize = 6;
/// Less of a secret than this, at the edge of an excerpt, is taken for chance.
const MIN_FRAGMENT: usize = 4;

#[derive(Default)]
pub struct Secrets(Vec<Vec<u8>>);

/// Text with some escapes undone, and where in the original each of its bytes began.
struct Reading {
    bytes: Vec<u8>,
    origins: Vec<usize>,
}

impl Secrets {
    /// Programs often print a URL reworded, so its password is hidden by itself as well.
    pub fn add(&mut self, secret: &str) {
        let credentials = secret.split_once("://").and_then(|(_, rest)| rest.rsplit_once('@'));
        let password = credentials.and_then(|(user, _)| Some(user.split_once(':')?.1));
        for part in secret.lines().chain(password).filter(|part| !part.is_empty()) {
            if !self.0.iter().any(|known| known == part.as_bytes()) {
                self.0.push(part.into());
            }
        }
    }

    #[cfg(feature = "inspect")]
    pub fn join(&mut self, other: Self) {
        other.0.iter().for_each(|secret| self.add(&String::from_utf8_lossy(secret)));
    }

    /// How much text before an excerpt is needed to know a secret that reaches into it.
    pub fn reach(&self) -> usize {
        self.0.iter().map(Vec::len).max().unwrap_or(0) * MAX_ESCAPE
    }

    pub fn mask(&self, text: &str) -> String {
        self.masked(text.as_bytes(), 0, false)
    }

    /// `bytes` from `start` on. They may begin or end in the middle of a secret, as when a log has
    /// rotated or its writer was killed.
    pub fn mask_excerpt(&self, bytes: &[u8], start: usize) -> String {
        self.masked(bytes, start, true)
    }

    /// All secrets are looked for in the original, so that no mask is taken for one.
    fn masked(&self, bytes: &[u8], start: usize, is_cut: bool) -> String {
        let mut hidden = vec![false; bytes.len()];
        let whole = || Reading { bytes: bytes.into(), origins: (0..=bytes.len()).collect() };
        let first = (!self.0.is_empty()).then(whole);
        for reading in std::iter::successors(first, Reading::unescaped).take(1 + MAX_QUOTINGS) {
            let mut hide = |from: usize, to: usize| {
                hidden[reading.origins[from]..reading.origins[to]].fill(true)
            };
            let length = reading.bytes.len();
            for secret in &self.0 {
                let at_end = search(&reading.bytes, secret, &mut hide);
                if is_cut {
                    let backwards = |bytes: &[u8]| bytes.iter().rev().copied().collect::<Vec<_>>();
                    let at_start =
                        search(&backwards(&reading.bytes), &backwards(secret), &mut |_, _| {});
                    for (from, to) in [(0, at_start), (length - at_end, length)] {
                        if to - from >= MIN_FRAGMENT {
                            hide(from, to);
                        }
                    }
                }
            }
        }
        let mut shown = Vec::new();
        for index in start..bytes.len() {
            if !hidden[index] {
                shown.push(bytes[index]);
            } else if index == start || !hidden[index - 1] {
                shown.extend(MASK.bytes());
            }
        }
        String::from_utf8_lossy(&shown).into_owned()
    }
}

/// Reports the ranges of `text` that occurrences of `secret` cover, overlapping ones too, in linear
/// time (Knuth, Morris and Pratt). Returns how much of the secret's start the text ends with.
fn search(text: &[u8], secret: &[u8], found: &mut dyn FnMut(usize, usize)) -> usize {
    let extend = |borders: &[usize], mut matched: usize, byte: u8| loop {
        if secret.get(matched) == Some(&byte) {
            return matched + 1;
        } else if matched == 0 {
            return 0;
        }
        matched = borders[matched - 1];
    };
    let mut borders = vec![0];
    for byte in &secret[1..] {
        borders.push(extend(&borders, borders[borders.len() - 1], *byte));
    }
    let (mut matched, mut reported) = (0, 0);
    for (byte, end) in text.iter().zip(1..) {
        matched = extend(&borders, matched, *byte);
        if matched == secret.len() {
            found(reported.max(end - matched), end);
            reported = end;
        }
    }
    matched
}

impl Reading {
    /// With one level of backslash escapes undone; `None` if there is none.
    fn unescaped(&self) -> Option<Self> {
        let (mut bytes, mut origins, mut at) = (Vec::new(), Vec::new(), 0);
        while at < self.bytes.len() {
            let length = escape(&self.bytes[at..], &mut bytes).unwrap_or_else(|| {
                bytes.push(self.bytes[at]);
                1
            });
            origins.resize(bytes.len(), self.origins[at]);
            at += length;
        }
        origins.push(self.origins[at]);
        (bytes.len() < self.bytes.len()).then_some(Self { bytes, origins })
    }
}

/// If `text` starts with an escape of JSON, Go or C, adds what it means and returns its length.
fn escape(text: &[u8], meaning: &mut Vec<u8>) -> Option<usize> {
    let number = |from: usize, digits: usize| {
        u32::from_str_radix(str::from_utf8(text.get(from..from + digits)?).ok()?, 16).ok()
    };
    let (code, length) = match text.strip_prefix(b"\\")?.first()? {
        b'x' => {
            meaning.push(number(2, 2)?.try_into().ok()?);
            return Some(4);
        }
        b'u' => match number(2, 4)?.checked_sub(0xd800).filter(|high| *high < 0x400) {
            Some(high) => (0x1_0000 + (high << 10) + (number(8, 4)? & 0x3ff), 12),
            None => (number(2, 4)?, 6),
        },
        b'U' => (number(2, 8)?, 10),
        letter if letter.is_ascii_punctuation() => ((*letter).into(), 2),
        letter => (b"abtnvfr".iter().zip(7..).find(|(name, _)| *name == letter)?.1, 2),
    };
    meaning.extend(char::from_u32(code)?.encode_utf8(&mut [0; 4]).bytes());
    Some(length)
}

#[cfg(test)]
mod tests {
    use super::*;
    use rstest::rstest;

    fn secrets(values: &[&str]) -> Secrets {
        let mut secrets = Secrets::default();
        values.iter().for_each(|value| secrets.add(value));
        secrets
    }

    #[rstest]
    #[case::json(&[r#"a"b\c"#], r#"{"k":"a\"b\\c"}"#, r#"{"k":"********"}"#)]
    #[case::json_in_a_field(&[r#"a"b"#], r#"msg="\"a\\\"b\"""#, r#"msg="\"********\"""#)]
    #[case::by_go(&["a<b\t&"], r"a\u003cb\t\u0026.", "********.")]
    #[case::by_python(&["é🏔"], r"<\u00e9\ud83c\udfd4>", "<********>")]
    #[case::overlapping(&["aba"], "<ababa>", "<********>")]
    #[case::one_within_another(&["cd", "abcdef"], "<abcdef>", "<********>")]
    #[case::stars(&["*", "**", "***", "****", "*****"], "<*****>", "<********>")]
    #[case::only_a_part(&["hunter2"], r"ter2 C:\dir hunt", r"ter2 C:\dir hunt")]
    fn a_secret_is_found(#[case] values: &[&str], #[case] text: &str, #[case] shown: &str) {
        assert_eq!(secrets(values).mask(text), shown);
        assert_eq!(secrets(values).mask(shown), shown);
    }

    #[rstest]
    #[case::straddles_the_start("is hunter2 ok", 6, "******** ok")]
    #[case::rotated_away("nter2 ok", 0, "******** ok")]
    #[case::killed_while_writing("is hunte", 0, "is ********")]
    #[case::chance("2 h", 0, "2 h")]
    fn an_excerpt_shows_no_part_of_one(#[case] text: &str, #[case] at: usize, #[case] shown: &str) {
        assert_eq!(secrets(&["hunter2"]).mask_excerpt(text.as_bytes(), at), shown);
    }
}
