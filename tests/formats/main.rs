//! The parsers and the stored formats.

mod fixtures;
mod invariants;
mod properties;
mod seeing;
