//! JSON as the engines read it. Values are skipped and not decoded, because Go accepts some that
//! a decoder here would refuse: any depth, any size of number, and half of a surrogate pair.

use super::{Fault, Verdict, require};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Deserializer;

const INVALID: Fault = Fault::Damaged("it is not valid JSON");

fn skip_value(bytes: &[u8]) -> Verdict<Deserializer<serde_json::de::SliceRead<'_>>> {
    let text = bytes.trim_ascii_start();
    require(matches!(text.first(), Some(b'{' | b'[' | b'n')), "it is not valid JSON")?;
    let mut parser = Deserializer::from_slice(bytes);
    IgnoredAny::deserialize(&mut parser).map_err(|_| INVALID)?;
    Ok(parser)
}

/// For a file whose reader stops at the end of the first value.
pub fn first_value(bytes: &[u8]) -> Verdict {
    skip_value(bytes).map(drop)
}

pub fn whole(bytes: &[u8]) -> Verdict {
    skip_value(bytes)?.end().map_err(|_| INVALID)
}

/// The first value of a text, or null.
pub fn decode(bytes: &[u8]) -> serde_json::Value {
    Deserialize::deserialize(&mut Deserializer::from_slice(bytes)).unwrap_or_default()
}

/// The text before and after the value of the first `key`, which is given with its quotes and colon.
/// That costs a small part of what decoding does.
pub fn around<'a>(bytes: &'a [u8], key: &[u8]) -> Option<(&'a [u8], &'a [u8])> {
    let (before, rest) =
        bytes.split_at(bytes.windows(key.len()).position(|it| it == key)? + key.len());
    let mut values = Deserializer::from_slice(rest).into_iter::<IgnoredAny>();
    values.next()?.ok()?;
    Some((before, &rest[values.byte_offset()..]))
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_the_value_of_the_key_is_left_out() {
        let text = br#"{"Error":"\"Health\":1","Health":{"Log":["}"]},"Labels":{"Health":"a"}}"#;
        let before = br#"{"Error":"\"Health\":1","Health":"#;
        let after = br#","Labels":{"Health":"a"}}"#;
        assert_eq!(super::around(text, br#""Health":"#), Some((&before[..], &after[..])));
        assert_eq!(super::around(br#"{"Health":{"Log"#, br#""Health":"#), None);
    }
}
