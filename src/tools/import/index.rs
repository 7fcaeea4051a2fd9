//! Looks texts up without a scan, since one directive can hold a hundred thousand words.

use std::collections::BTreeMap;

/// A number for each text: unless one is set, its place in the order in which they were added.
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
        self.set(text, self.0.len())
    }

    /// Like `add`. The first number for a text stays.
    pub fn set(&mut self, text: &str, number: usize) -> bool {
        let is_new = !self.has(text);
        if is_new {
            self.put(text, number);
        }
        is_new
    }

    pub fn put(&mut self, text: &str, number: usize) {
        self.0.insert(text.into(), number);
    }

    pub fn sorted(&self) -> impl Iterator<Item = &String> {
        self.0.keys()
    }
}

/// A list of texts for each text.
#[derive(Default)]
pub struct Groups {
    keys: Index,
    lists: Vec<Vec<String>>,
}

impl Groups {
    pub fn add(&mut self, key: &str, item: String) {
        if self.keys.add(key) {
            self.lists.push(Vec::new());
        }
        self.lists[self.keys.find(key).unwrap_or(0)].push(item);
    }

    pub fn get(&self, key: &str) -> &[String] {
        self.keys.find(key).map_or(&[], |at| &self.lists[at])
    }
}
