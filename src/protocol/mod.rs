//! The control socket's protocol. A request is one line: a JSON list of words. The answer is any
//! number of `{"progress": TEXT}` lines, then one object; a refusal has `error` and `exit`.
//!
//! After an upgrade the new client talks to the old supervisor until `reexec`, so a request may
//! be added but never changed.

#[cfg(feature = "apps")]
mod apps;
mod containers;
mod entries;
mod failure;
pub mod notify;
mod replies;
mod request;
mod status;

#[cfg(feature = "apps")]
pub use apps::*;
pub use containers::*;
pub use entries::*;
pub use failure::*;
pub use replies::*;
pub use request::*;
pub use status::*;

use serde::Serialize;
use serde_json::{Map, Value};

pub const MAX_REQUEST: usize = 64 << 10;
pub const TOO_LONG: &str = "the request is too long: the limit is 64 KiB";

/// Our types are plain data with text keys, which always serialise.
pub fn to_json(value: &impl Serialize) -> Value {
    // By way of its text, so that each type has one encoder in the binary and not two.
    serde_json::from_slice(serde_json::to_string(value).unwrap_or_default().as_bytes())
        .unwrap_or_default()
}

#[cfg(feature = "apps")]
pub fn decode<T: serde::de::DeserializeOwned>(json: &[u8]) -> Option<T> {
    crate::base::decode::from_json(&serde_json::from_slice(json).ok()?)
}

/// A JSON object. Unlike `json!`, it compiles to one loop however often it is used.
pub fn object(fields: &mut [(&str, Value)]) -> Value {
    let mut map = Map::new();
    for (key, value) in fields {
        map.insert((*key).into(), value.take());
    }
    Value::Object(map)
}

/// The strings of a JSON list.
pub fn texts(list: &Value) -> Vec<String> {
    list.as_array()
        .into_iter()
        .flatten()
        .filter_map(|item| item.as_str().map(String::from))
        .collect()
}
