//! The fuzz targets. `FUZZ_TARGET` picks one; `tests/fuzz/run` runs them all.
#![no_main]

#[path = "../../engine/invariants.rs"]
mod engine;
#[path = "../../formats/invariants.rs"]
mod invariants;

use std::sync::LazyLock;
use stokerd::internals::base::text;
use stokerd::internals::tools::unit;

static TARGET: LazyLock<fn(&[u8])> =
    LazyLock::new(|| match std::env::var("FUZZ_TARGET").as_deref() {
        Ok("notify") => invariants::notify,
        Ok("env-file") => invariants::env_file,
        Ok("request") => invariants::request,
        Ok("stored-state") => invariants::stored_state,
        Ok("configuration") => invariants::configuration,
        Ok("database") => engine::database,
        Ok("layer") => engine::layer,
        Ok("unit") => unit_file,
        other => panic!("FUZZ_TARGET: {other:?}"),
    });

/// Every line of the input goes through each of the value parsers too.
fn unit_file(bytes: &[u8]) {
    let Ok(text) = text::decode(bytes) else { return };
    let _ = unit::parse(&text);
    for line in text.lines() {
        let value = line.split_once('=').map_or(line, |(_, value)| value);
        let _ = unit::words::commands(value);
        let _ =
            (unit::values::span(value, 1), unit::values::size(value), unit::values::mode(value));
        let (expanded, _) = unit::name::Name::new(line).expand(value);
        assert!(value.contains('%') || expanded == value);
    }
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| TARGET(bytes));
