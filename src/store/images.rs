//! The record of the images that this device has run.

use super::generations;
use super::versioned::{self, Found};
use crate::base::error::Result;
use crate::policy::Images;

const VERSION: u64 = 1;

fn path(state_dir: &str) -> String {
    format!("{state_dir}/images.json")
}

/// `None` if there is a record that cannot be read. Damage is added to `problems`.
pub fn read(state_dir: &str, problems: &mut Vec<String>) -> Option<Images> {
    let found = generations::read(state_dir, &path(state_dir), "the record of images").ok()?;
    let is_lost = matches!(found, Found::Damaged(_));
    Some(found.or_blank(problems)).filter(|_| !is_lost)
}

pub fn write(state_dir: &str, images: &Images) -> Result<()> {
    generations::write(&path(state_dir), &versioned::encode(VERSION, images))
}
