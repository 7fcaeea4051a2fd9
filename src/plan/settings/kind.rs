//! The types of settings. No message here quotes a value, since it may be a secret.

use crate::base::text::CURLY_QUOTES;
use serde_json::Value;

const MAX_TEXT: usize = 16 << 10;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    String,
    Int,
    Bool,
    Url,
    IpAddress,
    StringList,
    UrlList,
}

impl Kind {
    pub const ALL: [Self; 7] = [
        Self::String,
        Self::Int,
        Self::Bool,
        Self::Url,
        Self::IpAddress,
        Self::StringList,
        Self::UrlList,
    ];
    pub const NAMES: [&str; 7] =
        ["string", "int", "bool", "url", "ip-address", "string-list", "url-list"];

    pub fn check(self, value: &Value) -> Result<(), &'static str> {
        let require = |holds: bool, cause| if holds { Ok(()) } else { Err(cause) };
        let each = |kind: Self| {
            let items = value.as_array().ok_or("expected a list, as in [\"a\", \"b\"]")?;
            items.iter().try_for_each(|item| kind.check(item))?;
            require(
                value.to_string().len() <= MAX_TEXT,
                "the list is too long: the limit is 16 KiB",
            )
        };
        match self {
            Self::Int => require(value.is_i64(), "expected a whole number (int), without quotes"),
            Self::Bool => require(
                value.is_boolean(),
                "expected true or false, in lower case and without quotes",
            ),
            Self::String => {
                let text = value.as_str().ok_or("expected text (a string), in quotes")?;
                require(text.len() <= MAX_TEXT, "the text is too long: the limit is 16 KiB")?;
                require(!text.contains('\0'), "text cannot hold a NUL character")
            }
            Self::Url => {
                let text = value.as_str().unwrap_or_default();
                require(!text.contains(CURLY_QUOTES), "curly quotes are no part of a URL")?;
                require(is_url(text), "expected a URL, as in \"http://host:3128\"")?;
                Self::String.check(value)
            }
            Self::IpAddress => require(
                value.as_str().is_some_and(|text| text.parse::<std::net::IpAddr>().is_ok()),
                "expected an IP address with no port, as in \"192.0.2.1\"",
            ),
            Self::StringList => each(Self::String),
            Self::UrlList => each(Self::Url),
        }
    }

    /// Reads a value from the command line, where a list is `a,b` or a JSON array.
    pub fn parse(self, text: &str) -> Result<Value, &'static str> {
        let json = || serde_json::from_slice(text.as_bytes()).unwrap_or(Value::Null);
        let value = match self {
            Self::String | Self::Url | Self::IpAddress => text.into(),
            Self::Int => text.parse::<i64>().map_or(Value::Null, Value::from),
            Self::Bool => json(),
            Self::StringList | Self::UrlList if text.starts_with("[\"") || json().is_array() => {
                json()
            }
            Self::StringList | Self::UrlList => {
                text.split(',').map(str::trim).filter(|item| !item.is_empty()).collect()
            }
        };
        self.check(&value).map(|()| value)
    }

    /// The value that means "none", for the types that have one.
    pub fn empty(self) -> Option<Value> {
        match self {
            Self::Bool => Some(false.into()),
            Self::StringList | Self::UrlList => Some(Value::Array(Vec::new())),
            Self::String | Self::Int | Self::Url | Self::IpAddress => None,
        }
    }
}

/// `scheme://[user@]host[:port][/...]`. A full URL library would double the binary.
fn is_url(text: &str) -> bool {
    let Some((scheme, rest)) = text.split_once("://") else { return false };
    let authority = rest.split(['/', '?', '#']).next().unwrap_or_default();
    let address = authority.rsplit('@').next().unwrap_or_default();
    let (host, port) = match address.rsplit_once(':') {
        Some((host, port)) if !port.ends_with(']') => (host, port),
        _ => (address, "80"),
    };
    let made_of = |part: &str, extra: &[u8]| {
        !part.is_empty()
            && part.bytes().all(|byte| byte.is_ascii_alphanumeric() || extra.contains(&byte))
    };
    let bracketed = host.strip_prefix('[').and_then(|host| host.strip_suffix(']'));
    scheme.starts_with(|letter: char| letter.is_ascii_alphabetic())
        && made_of(scheme, b"+-.")
        && bracketed.map_or(made_of(host, b"-._"), |address| made_of(address, b":.%"))
        && port.parse::<u16>().is_ok()
        && !text.contains(|letter: char| letter.is_whitespace() || letter.is_control())
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[rstest::rstest]
    #[case(Kind::Url, "http://u:p@ss@proxy:3128/", Some(json!("http://u:p@ss@proxy:3128/")))]
    #[case(Kind::Url, "socks5://[::1]", Some(json!("socks5://[::1]")))]
    #[case(Kind::Url, "proxy:3128", None)]
    #[case(Kind::Url, "http://", None)]
    #[case(Kind::Url, "http://proxy:99999", None)]
    #[case(Kind::Url, "http://a b", None)]
    #[case(Kind::IpAddress, "::", Some(json!("::")))]
    #[case(Kind::IpAddress, "0.0.0.0:10250", None)]
    #[case(Kind::IpAddress, "localhost", None)]
    #[case(Kind::Int, "-7", Some(json!(-7)))]
    #[case(Kind::Int, "1.5", None)]
    #[case(Kind::Bool, "yes", None)]
    #[case(Kind::String, "007", Some(json!("007")))]
    #[case(Kind::StringList, "a, b", Some(json!(["a", "b"])))]
    #[case(Kind::StringList, "[\"a,b\"]", Some(json!(["a,b"])))]
    #[case(Kind::StringList, "[\"a", None)]
    #[case(Kind::StringList, "[::1]:5000", Some(json!(["[::1]:5000"])))]
    #[case(Kind::UrlList, "", Some(json!([])))]
    fn command_line_values(#[case] kind: Kind, #[case] text: &str, #[case] value: Option<Value>) {
        assert_eq!(kind.parse(text).ok(), value);
    }
}
