//! The measurements. Each adds one or more lines to the report.

mod board;
mod footprint;
mod preset;
mod speed;
mod status;

use crate::Lab;
use crate::report::{Figures, Report};
use crate::rig::Contender;

/// The variable in which `tests/bench/run --stoker` names an ARMv6 binary.
pub const GIVEN_BINARY: &str = "STOKER_BENCH_ARMV6";

type Row = fn(&Lab, &mut Report);

pub const ALL: [(&str, Row); 15] = [
    ("board", board::boot),
    ("preset", preset::small),
    ("preset-large", preset::large),
    ("app", preset::app),
    ("image", board::image),
    ("memory", footprint::memory),
    ("growth", footprint::growth),
    ("size", board::size),
    ("features", board::features),
    ("idle", footprint::idle),
    ("restart", speed::restart),
    ("start", speed::start),
    ("logging", speed::logging),
    ("scale", speed::scale),
    ("status", status::under_stress),
];

const SERVICES: usize = 30;

/// Names figures that are in the order of [`Contender::ALL`].
fn named(figures: [f64; 3]) -> Figures {
    Contender::ALL.map(Contender::name).into_iter().zip(figures).collect()
}
