//! Unit names, and the `%` specifiers that come from them.

/// `prefix@instance.kind`, or `prefix.kind`.
#[derive(Clone, Copy)]
pub struct Name<'a> {
    pub whole: &'a str,
    /// The name less its suffix.
    pub stem: &'a str,
    pub prefix: &'a str,
    /// Empty for a template.
    pub instance: Option<&'a str>,
    pub kind: &'a str,
}

/// Why a specifier has no value.
#[derive(Debug, PartialEq, Eq)]
pub enum Unresolved {
    /// systemd does not know it either.
    Unknown(char),
    /// Its value is a fact of the running device, such as the host name.
    OfTheDevice(char),
}

/// The specifiers that are the same for every unit of the system manager.
const FIXED: &[(char, &str)] = &[
    ('%', "%"),
    ('t', "/run"),
    ('S', "/var/lib"),
    ('C', "/var/cache"),
    ('L', "/var/log"),
    ('E', "/etc"),
    ('D', "/usr/share"),
    ('T', "/tmp"),
    ('V', "/var/tmp"),
    ('h', "/root"),
    ('u', "root"),
    ('g', "root"),
    ('U', "0"),
    ('G', "0"),
];

impl<'a> Name<'a> {
    pub fn new(whole: &'a str) -> Self {
        let (stem, kind) = whole.rsplit_once('.').unwrap_or((whole, ""));
        let (prefix, instance) = match stem.split_once('@') {
            Some((prefix, instance)) => (prefix, Some(instance)),
            None => (stem, None),
        };
        Self { whole, stem, prefix, instance, kind }
    }

    /// The name of the template that this is an instance of.
    pub fn template(&self) -> Option<String> {
        self.instance.map(|_| format!("{}@.{}", self.prefix, self.kind))
    }

    /// The path that a mount or a device unit is named after.
    pub fn path(&self) -> String {
        match self.instance.unwrap_or(self.prefix) {
            "-" => "/".into(),
            escaped => format!("/{}", unescape(escaped)),
        }
    }

    /// What a device unit stands for: an `interface` and its name, or a `path`.
    pub fn device(&self) -> (&'static str, String) {
        let path = self.path();
        // /sys/subsystem is a name of udev's, and no folder.
        match path.strip_prefix("/sys/subsystem/").and_then(|rest| rest.split_once("/devices/")) {
            Some(("net", interface)) => ("interface", interface.replace('/', "-")),
            Some((class, device)) => ("path", format!("/sys/class/{class}/{device}")),
            None => ("path", path),
        }
    }

    /// Replaces the specifiers in `text`. One that has no value stays as it is written, and is
    /// returned; an unknown one goes first.
    pub fn expand(&self, text: &str) -> (String, Option<Unresolved>) {
        self.expand_with(text, &[])
    }

    /// Like `expand`, with `more` specifiers.
    pub fn expand_with(&self, text: &str, more: &[(char, &str)]) -> (String, Option<Unresolved>) {
        let mut out = String::new();
        let mut unresolved = None;
        let mut chars = text.chars();
        while let Some(c) = chars.next() {
            let Some(letter) = (c == '%').then(|| chars.next()).flatten() else {
                out.push(c);
                continue;
            };
            let other = || more.iter().find(|row| row.0 == letter).map(|row| row.1.into());
            if let Some(value) = self.specifier(letter).or_else(other) {
                out.push_str(&value);
                continue;
            }
            out.push('%');
            out.push(letter);
            if "aAbBdHlmMoqsvwWyY".contains(letter) {
                unresolved.get_or_insert(Unresolved::OfTheDevice(letter));
            } else if letter.is_ascii_alphanumeric() {
                unresolved = Some(Unresolved::Unknown(letter));
            }
        }
        (out, unresolved)
    }

    fn specifier(&self, letter: char) -> Option<String> {
        let text = match letter {
            'n' => self.whole,
            'N' => self.stem,
            'p' | 'P' => self.prefix,
            'i' | 'I' => self.instance.unwrap_or(""),
            'j' | 'J' => self.prefix.rsplit_once('-').map_or(self.prefix, |(_, last)| last),
            'f' => return Some(self.path()),
            _ => FIXED.iter().find(|(known, _)| *known == letter)?.1,
        };
        Some(if matches!(letter, 'P' | 'I' | 'J') { unescape(text) } else { text.into() })
    }
}

/// Undoes `systemd-escape`: `-` is `/`, and `\x2d` is `-`.
fn unescape(text: &str) -> String {
    let mut out = Vec::new();
    let mut at = 0;
    while let Some(&byte) = text.as_bytes().get(at) {
        let digits = text.get(at..at + 4).and_then(|escape| escape.strip_prefix("\\x"));
        let escaped = digits.and_then(|digits| u8::from_str_radix(digits, 16).ok());
        out.push(escaped.unwrap_or(if byte == b'-' { b'/' } else { byte }));
        at += if escaped.is_some() { 4 } else { 1 };
    }
    String::from_utf8_lossy(&out).into_owned()
}
