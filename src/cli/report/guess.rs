//! Secrets that nobody has declared, found by the names of variables, options and keys.

use crate::plan::settings::{MASK, Secrets};
use serde_json::Value;
use std::ops::Range;

/// A name with one of these in it is taken for that of a secret.
const TELLTALES: [&str; 8] =
    ["PASS", "SECRET", "TOKEN", "CREDENTIAL", "_KEY", "-KEY", "APIKEY", "AUTHORIZATION"];
/// A shorter value is masked in the configuration only: it would be found all over the logs.
const MIN_GUESSED: usize = 4;
const QUOTES: [char; 2] = ['"', '\''];

fn is_telltale(name: &str) -> bool {
    TELLTALES.iter().any(|part| name.to_ascii_uppercase().contains(part))
}

fn learn(secret: &str, secrets: &mut Secrets) {
    if secret.len() >= MIN_GUESSED {
        secrets.add(secret);
    }
}

pub fn hide(value: &mut Value, secrets: &mut Secrets) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| hide(item, secrets)),
        Value::Object(table) => table.values_mut().for_each(|item| hide(item, secrets)),
        Value::String(text) => learn(&std::mem::replace(text, MASK.into()), secrets),
        Value::Number(_) => learn(&std::mem::replace(value, MASK.into()).to_string(), secrets),
        Value::Bool(_) | Value::Null => {}
    }
}

/// `is_users` says that the tree's keys are a user's own names, as in `env` and `defaults`.
pub fn hide_in_tree(tree: &mut Value, is_users: bool, secrets: &mut Secrets) {
    match tree {
        Value::Object(table) => {
            for (key, value) in table {
                if is_users && is_telltale(key) {
                    hide(value, secrets);
                } else {
                    // A job may be called `env` too, and its keys are stoker's.
                    let is_job = value.get("command").is_some_and(Value::is_array);
                    let has_names = (key == "env" || key == "defaults") && !is_job;
                    hide_in_tree(value, is_users || has_names, secrets);
                }
            }
        }
        Value::Array(words) => {
            let mut follows_option = false;
            for item in words {
                let word = item.as_str().unwrap_or_default().to_owned();
                let is_name = |name: &str| is_telltale(name) && !name.contains(' ');
                match word.split_once('=').filter(|(name, _)| is_name(name)) {
                    // An option is one word, so its value may have spaces.
                    Some((name, value)) if name.starts_with('-') || !value.contains(' ') => {
                        learn(value, secrets);
                        learn(value.trim_matches(QUOTES), secrets);
                        *item = format!("{name}={MASK}").into();
                    }
                    None if follows_option && !word.starts_with('-') => hide(item, secrets),
                    Some(_) | None => hide_in_tree(item, is_users, secrets),
                }
                follows_option = word.starts_with('-') && !word.contains('=') && is_name(&word);
            }
        }
        Value::String(text) => {
            *text = replaced(text, named_values(text), &mut |secret| learn(secret, secrets));
            *text = replaced(text, passwords(text), &mut |secret| learn(secret, secrets));
        }
        Value::Bool(_) | Value::Null | Value::Number(_) => {}
    }
}

/// `ranges` are in order. One that begins within the last is passed over.
fn replaced(text: &str, ranges: Vec<Range<usize>>, found: &mut dyn FnMut(&str)) -> String {
    let (mut shown, mut end) = (String::new(), 0);
    for range in ranges.into_iter().filter(|range| !range.is_empty()) {
        if range.start >= end {
            shown += &text[end..range.start];
            shown += MASK;
            end = range.end;
            found(&text[range]);
        }
    }
    shown + &text[end..]
}

/// In a script or a list of options: the X of `NAME=X`, `--name=X`, `--name X` and `"name": X`.
fn named_values(text: &str) -> Vec<Range<usize>> {
    let is_in_name = |letter: char| letter.is_alphanumeric() || "_-".contains(letter);
    let (mut ranges, mut at) = (Vec::new(), 0);
    while let Some(start) = text[at..].find(is_in_name).map(|offset| at + offset) {
        at = text[start..].find(|it| !is_in_name(it)).map_or(text.len(), |length| start + length);
        let (name, rest) = (&text[start..at], &text[at..]);
        let value = match rest.trim_start_matches(QUOTES).strip_prefix(':') {
            _ if !is_telltale(name) => continue,
            _ if rest.starts_with('=') => &rest[1..],
            Some(value) => {
                value.trim_start().trim_start_matches("Bearer ").trim_start_matches("Basic ")
            }
            None if name.starts_with('-') && rest.starts_with(' ') => {
                rest.trim_start_matches(|it: char| it.is_whitespace() || it == '\\')
            }
            None => continue,
        };
        if !value.starts_with('-') || rest.starts_with('=') {
            let start = text.len() - value.len();
            let words = json_strings(value).unwrap_or_else(|| [first_word(value)].into());
            at = start + words.last().map_or(0, |word| word.end);
            ranges.extend(words.into_iter().map(|word| start + word.start..start + word.end));
        }
    }
    ranges
}

/// If `text` begins with a JSON list or object: each string in that, but for the keys.
fn json_strings(text: &str) -> Option<Vec<Range<usize>>> {
    let (mut strings, mut depth, mut at) = (Vec::new(), 1, 1);
    text.starts_with(['[', '{']).then_some(())?;
    while let Some(offset) = text[at..].find(['[', ']', '{', '}', '"']).filter(|_| depth > 0) {
        at += offset;
        if text[at..].starts_with('"') {
            let word = first_word(&text[at..]);
            let string = at + word.start..at + word.end;
            at = text.len().min(string.end + 1);
            strings.extend((!text[at..].trim_start().starts_with(':')).then_some(string));
        } else {
            depth += if text[at..].starts_with(['[', '{']) { 1 } else { -1 };
            at += 1;
        }
    }
    Some(strings).filter(|strings| !strings.is_empty())
}

/// As a shell would take it, without its quotes.
fn first_word(text: &str) -> Range<usize> {
    let quote = text.chars().next().filter(|first| QUOTES.contains(first));
    let start = usize::from(quote.is_some());
    let mut is_escaped = false;
    let is_end = |letter: char| {
        let ends = quote
            .map_or(letter.is_whitespace() || QUOTES.contains(&letter) || letter == ';', |it| {
                it == letter
            });
        let is_end = ends && !is_escaped;
        is_escaped = letter == '\\' && !is_escaped;
        is_end
    };
    start..text[start..].find(is_end).map_or(text.len(), |length| start + length)
}

/// Of each URL. People do not escape a `/` or an `@` in one, so it reaches to the last `@`.
fn passwords(text: &str) -> Vec<Range<usize>> {
    let password = |(at, _): (usize, &str)| {
        let start = at + "://".len();
        let url = text[start..].split("://").next()?;
        let url = url.split(|it: char| it.is_whitespace() || it == '"').next()?;
        let (credentials, _) = url.split("@sha256:").next()?.rsplit_once('@')?;
        let (user, _) = credentials.split_once(':').filter(|(user, _)| !user.contains('/'))?;
        Some(start + user.len() + 1..start + credentials.len())
    };
    text.match_indices("://").filter_map(password).collect()
}

/// For a line of a log, which may name a secret that no file has.
pub fn without_named_values(text: &str) -> String {
    replaced(text, named_values(text), &mut |_| {})
}

pub fn without_passwords(text: &str) -> String {
    replaced(text, passwords(text), &mut |_| {})
}

#[cfg(test)]
mod tests {
    use super::*;

    #[rstest::rstest]
    #[case("--password=X1 -v", "--password=# -v")]
    #[case("-v --api-key X1; b --token -v", "-v --api-key #; b --token -v")]
    #[case("export DB_PASS='a b' && c", "export DB_PASS='#' && c")]
    #[case("OPTS=\"--password=X1 -v\" c", "OPTS=\"--password=# -v\" c")]
    #[case(r#"TOKEN="a\"b" c"#, "TOKEN=\"#\" c")]
    #[case("curl -H 'Authorization: Bearer X1' u", "curl -H 'Authorization: Bearer #' u")]
    #[case(r#"{"token": "X1", "a": 1}"#, r##"{"token": "#", "a": 1}"##)]
    #[case(r#"{"tokens":["a","b"],"c":"d"}"#, r##"{"tokens":["#","#"],"c":"d"}"##)]
    #[case(r#"{"secret": {"id": "a]"}} "b""#, r##"{"secret": {"id": "#"}} "b""##)]
    #[case("--password \\\n  X1 -v", "--password \\\n  # -v")]
    #[case("http://u:a/b@c@host/x", "http://u:#@host/x")]
    #[case(
        "http://host:80/a@sha256:00 http://host/a:b@c",
        "http://host:80/a@sha256:00 http://host/a:b@c"
    )]
    #[case("pass the é token=", "pass the é token=")]
    fn a_secret_is_found_within_a_text(#[case] text: &str, #[case] shown: &str) {
        let mut tree = Value::from(text);
        hide_in_tree(&mut tree, false, &mut Secrets::default());
        assert_eq!(tree, shown.replace('#', MASK));
    }
}
