//! Patterns of unit names, as the shell has them.

pub fn is_pattern(word: &str) -> bool {
    word.contains(['*', '?', '['])
}

pub fn matches(pattern: &[u8], name: &[u8]) -> bool {
    // After a mismatch, the latest `*` takes one more letter.
    let (mut rest, mut at, mut star) = (pattern, 0, None);
    loop {
        if let [b'*', after @ ..] = rest {
            (rest, star) = (after, Some((after, at)));
        } else if let Some(after) = name.get(at).and_then(|letter| take(rest, *letter)) {
            (rest, at) = (after, at + 1);
        } else if rest.is_empty() && at == name.len() {
            return true;
        } else if let Some((after, from)) = star.filter(|(_, from)| *from < name.len()) {
            (rest, at, star) = (after, from + 1, Some((after, from + 1)));
        } else {
            return false;
        }
    }
}

/// The rest of `pattern`, if it begins with something that `letter` fits.
fn take(pattern: &[u8], letter: u8) -> Option<&[u8]> {
    let (first, rest) = pattern.split_first()?;
    let Some(end) = rest.iter().position(|byte| *byte == b']').filter(|_| *first == b'[') else {
        return (*first == b'?' || *first == letter).then_some(rest);
    };
    let is_negated = matches!(rest[0], b'!' | b'^');
    let set = &rest[usize::from(is_negated)..end];
    let in_range =
        set.windows(3).any(|range| range[1] == b'-' && (range[0]..=range[2]).contains(&letter));
    ((in_range || set.contains(&letter)) != is_negated).then(|| &rest[end + 1..])
}

#[cfg(test)]
mod tests {
    #[rstest::rstest]
    #[case("*", "", true)]
    #[case("a*b*c", "abxbcc", true)]
    #[case("a*b", "abc", false)]
    #[case("tty[0-3]?", "tty2x", true)]
    #[case("tty[!0-3]", "tty2", false)]
    #[case("a[", "a[", true)]
    fn a_pattern_matches(#[case] pattern: &str, #[case] name: &str, #[case] expected: bool) {
        assert_eq!(super::matches(pattern.as_bytes(), name.as_bytes()), expected);
    }
}
