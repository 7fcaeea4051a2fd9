//! Variables in commands, as systemd expands them: a whole word `$VAR` splits, `${VAR}` does
//! not, and `$$` is `$`. The program's own name is never expanded.

use super::env_file::is_name;

/// `env` is searched from its end, so that later assignments win.
pub fn command(words: &[String], env: &[(String, String)]) -> Vec<String> {
    let mut expanded: Vec<String> = words.first().cloned().into_iter().collect();
    for word in words.iter().skip(1) {
        match word.strip_prefix('$').filter(|name| is_name(name)) {
            Some(name) => split(lookup(env, name).unwrap_or_default(), &mut expanded),
            None => expanded.push(within(word, env)),
        }
    }
    expanded
}

pub fn lookup<'a>(env: &'a [(String, String)], name: &str) -> Option<&'a str> {
    env.iter().rev().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
}

fn within(word: &str, env: &[(String, String)]) -> String {
    let mut expanded = String::new();
    for (text, variable) in pieces(word) {
        expanded += &text;
        expanded += variable.and_then(|name| lookup(env, name)).unwrap_or_default();
    }
    expanded
}

/// A word as runs of plain text, each but the last followed by the name in a `${NAME}`.
pub fn pieces(mut word: &str) -> Vec<(String, Option<&str>)> {
    let (mut pieces, mut text) = (Vec::new(), String::new());
    while let Some((before, after)) = word.split_once('$') {
        text.push_str(before);
        let braced = after.strip_prefix('{').and_then(|inner| {
            let (name, rest) = inner.split_at(inner.find(['}', '$'])?);
            Some((name, rest.strip_prefix('}')?))
        });
        if let Some((name, rest)) = braced.filter(|(name, _)| is_name(name)) {
            pieces.push((std::mem::take(&mut text), Some(name)));
            word = rest;
        } else {
            text.push('$');
            word = after.strip_prefix('$').unwrap_or(after);
        }
    }
    pieces.push((text + word, None));
    pieces
}

/// Splits at white space. Quotes group, and a backslash protects the next character.
fn split(value: &str, words: &mut Vec<String>) {
    let mut word: Option<String> = None;
    let mut open_quote = None;
    let mut letters = value.chars();
    while let Some(letter) = letters.next() {
        match (letter, open_quote) {
            ('\\', _) => word.get_or_insert_default().extend(letters.next()),
            (_, Some(quote)) if letter == quote => open_quote = None,
            ('"' | '\'', None) => {
                open_quote = Some(letter);
                word.get_or_insert_default();
            }
            (' ' | '\t' | '\n' | '\r', None) => words.extend(word.take()),
            _ => word.get_or_insert_default().push(letter),
        }
    }
    words.extend(word);
}

/// Doubles each `$` that stoker would take for the start of a variable.
#[cfg(feature = "import")]
pub fn literal(text: &str) -> String {
    let mut out = String::new();
    for (at, c) in text.char_indices() {
        out.push(c);
        if c == '$' && (at == 0 || text[at + 1..].starts_with(['$', '{'])) {
            out.push('$');
        }
    }
    out
}

#[cfg(test)]
mod tests {
    #[rstest::rstest]
    #[case("$OPTS", &["-a", "b c", ""])]
    #[case("${OPTS}", &["-a 'b c' \"\""])]
    #[case("$UNSET", &[])]
    #[case("${UNSET}", &[""])]
    #[case("x$OPTS", &["x$OPTS"])]
    #[case("$$OPTS $${OPTS}", &["$OPTS ${OPTS}"])]
    #[case("${X:-1} ${", &["${X:-1} ${"])]
    fn words_expand(#[case] word: &str, #[case] expected: &[&str]) {
        let env = [("OPTS".into(), "-a 'b c' \"\"".into())];
        let words = super::command(&["$OPTS".into(), word.into()], &env);
        assert_eq!(words[0], "$OPTS");
        assert_eq!(words[1..], *expected);
    }
}
