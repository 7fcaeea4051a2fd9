//! When a step with `catch_up` was last due.

use super::versioned;
use crate::base::error::Result;
use crate::sys::files;
use serde::{Deserialize, Serialize};

const VERSION: u64 = 1;

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct LastRun {
    /// Unix seconds. 0 if there is none.
    pub time: u64,
}

fn path(state_dir: &str, step: &str) -> String {
    format!("{state_dir}/schedules/{step}.json")
}

pub fn read(state_dir: &str, step: &str) -> Result<u64> {
    versioned::read::<LastRun>(&path(state_dir, step))
        .map(|found| found.or_blank(&mut Vec::new()).time)
}

pub fn write(state_dir: &str, step: &str, time: u64) -> Result<()> {
    files::replace_durably(
        &path(state_dir, step),
        versioned::encode(VERSION, &LastRun { time }).as_bytes(),
    )
}
