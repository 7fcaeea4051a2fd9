//! JSON files that people edit, such as an engine's daemon.json.

use crate::base::text::{self, LineError};
use serde_json::{Map, Value};

/// A JSON object from a file. An absent or blank file is an empty one.
pub fn read_object(path: &str) -> Result<Map<String, Value>, String> {
    let text = text::read(path).map_err(|error| error.in_file(path))?.unwrap_or_default();
    if text.trim().is_empty() {
        return Ok(Map::new());
    }
    let error = match serde_json::from_slice(text.as_bytes()) {
        Ok(Value::Object(object)) => return Ok(object),
        Ok(_) => LineError::at(1, "expected a JSON object, in {braces}"),
        Err(error) => {
            let line = text.lines().nth(error.line().saturating_sub(1)).unwrap_or_default();
            let hint =
                if line.contains(text::CURLY_QUOTES) { "; curly quotes do not count" } else { "" };
            LineError::at(error.line(), &format!("invalid JSON: {error}{hint}"))
        }
    };
    Err(error.in_file(path))
}
