//! JSON files that people edit, such as an engine's daemon.json.

use crate::base::text::{self, LineError};
use serde_json::{Map, Value};

/// A JSON object from a file. An absent or blank file is an empty one.
pub fn read_object(path: &str) -> Result<Map<String, Value>, String> {
    let object = text::read(path).and_then(|text| parse_object(&text.unwrap_or_default()));
    object.map_err(|error| error.in_file(path))
}

pub fn parse_object(text: &str) -> Result<Map<String, Value>, LineError> {
    if text.trim().is_empty() {
        return Ok(Map::new());
    }
    match serde_json::from_slice(text.as_bytes()) {
        Ok(Value::Object(object)) => Ok(object),
        Ok(_) => Err(LineError::at(1, "expected a JSON object, in {braces}")),
        Err(error) => {
            let line = text.lines().nth(error.line().saturating_sub(1)).unwrap_or_default();
            let slip = likely_slip(line, error.column());
            let hint = slip.map(|slip| format!("; {slip}")).unwrap_or_default();
            Err(LineError::at(error.line(), &format!("invalid JSON: {error}{hint}")))
        }
    }
}

/// By what stands at the byte, counted from 1, where the parser gave up.
fn likely_slip(line: &str, column: usize) -> Option<&'static str> {
    let rest = line.get(column.saturating_sub(1)..).unwrap_or_default();
    let begins = |starts: &str| starts.split(' ').any(|start| rest.starts_with(start));
    Some(if begins("// /* #") {
        "JSON has no comments"
    } else if begins("'") {
        "JSON takes double quotes (\"), not single ones"
    } else if begins("True TRUE False FALSE None") {
        "write true, false and null, in lower case"
    } else if begins("NaN Inf") {
        "a JSON number is finite"
    } else {
        return text::pasted(line);
    })
}
