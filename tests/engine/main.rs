//! The care of an engine's files, on data roots that the real engines made. No engine runs.

mod bridges;
mod copies;
mod damage;
mod decoders;
mod device;
mod image_store;
mod invariants;
mod layers;
