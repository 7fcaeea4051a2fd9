//! Looks texts up without a scan, since one directive can hold a hundred thousand words.

use std::collections::BTreeMap;

/// Numbers texts in the order in which they are first met.
#[derive(Default)]
pub struct Index(BTreeMap<String, usize>);

impl Index {
    pub fn find(&self, text: &str) -> Option<usize> {
        self.0.get(text).copied()
    }

    pub fn has(&self, text: &str) -> bool {
        self.find(text).is_some()
    }

    /// Returns whether `text` is new.
    pub fn add(&mut self, text: &str) -> bool {
        let is_new = !self.has(text);
        if is_new {
            self.0.insert(text.into(), self.0.len());
        }
        is_new
    }
}
