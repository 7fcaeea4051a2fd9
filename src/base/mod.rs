//! Time, names, errors and small text formats. Nothing here imports the rest of stoker.

pub mod calendar;
pub mod decode;
pub mod duration;
pub mod error;
pub mod fingerprint;
pub mod names;
pub mod pattern;
pub mod print;
pub mod process;
pub mod read;
pub mod signal;
pub mod suggest;
pub mod text;
pub mod time;
