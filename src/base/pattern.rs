//! Patterns of names, as the shell has them: `*`, `?`, `[a-z]` and `[!a-z]`.
//!
//! The C library's `fnmatch` would bring 14 KiB of Unicode tables along.

pub fn is_pattern(word: &str) -> bool {
    word.contains(['*', '?', '['])
}

/// A backslash stands for itself, since the names of units have them.
pub fn matches(mut pattern: &str, mut name: &str) -> bool {
    // What follows the last `*`, and the part of the name that it was last tried on.
    let mut retry = None;
    loop {
        if let Some(rest) = pattern.strip_prefix('*') {
            pattern = rest;
            retry = Some((rest, name));
            continue;
        }
        let Some((letter, tail)) = split_first(name) else { return pattern.is_empty() };
        if let Some(rest) = after_letter(pattern, letter) {
            pattern = rest;
            name = tail;
        } else if let Some((rest, tried)) = retry {
            pattern = rest;
            name = split_first(tried).map_or("", |(_, tail)| tail);
            retry = Some((pattern, name));
        } else {
            return false;
        }
    }
}

fn split_first(text: &str) -> Option<(char, &str)> {
    let mut letters = text.chars();
    Some((letters.next()?, letters.as_str()))
}

/// The rest of the pattern, if its start stands for `letter`.
fn after_letter(pattern: &str, letter: char) -> Option<&str> {
    let (first, rest) = split_first(pattern)?;
    let set = if first == '[' { in_set(rest, letter) } else { None };
    let (is_match, rest) = set.unwrap_or((first == '?' || first == letter, rest));
    is_match.then_some(rest)
}

/// Whether the set that `text` begins with has `letter`, and what follows the set. `None` if it
/// has no end, so that its `[` is a plain one.
fn in_set(text: &str, letter: char) -> Option<(bool, &str)> {
    let negated = text.strip_prefix(['!', '^']);
    let (mut rest, mut is_found) = (negated.unwrap_or(text), false);
    loop {
        let (low, tail) = split_first(rest)?;
        let range = tail.strip_prefix('-').and_then(split_first).filter(|(high, _)| *high != ']');
        let (high, tail) = range.unwrap_or((low, tail));
        is_found |= (low..=high).contains(&letter);
        if let Some(after) = tail.strip_prefix(']') {
            return Some((is_found != negated.is_some(), after));
        }
        rest = tail;
    }
}
