//! The parsers and the stored formats, compiled into the binary's unit tests.

mod fixtures;
mod invariants;
mod properties;
