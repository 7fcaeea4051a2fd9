//! The parsers and the stored formats.

mod apps;
mod fixtures;
mod invariants;
mod properties;
mod seeing;
