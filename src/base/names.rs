//! What a job may be called, an index by name, and enums whose variants are words.

/// Names become file and cgroup names.
pub fn is_job_name(name: &str) -> bool {
    name.len() <= 64
        && name.starts_with(|letter: char| letter.is_ascii_alphanumeric())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.@:-\\".contains(&byte))
}

/// Places in a list, by name. A `BTreeMap` for the same would take two KiB more of the binary.
#[derive(Default)]
pub struct Index(Vec<(String, usize)>);

impl Index {
    fn search(&self, name: &str) -> Result<usize, usize> {
        self.0.binary_search_by(|(other, _)| other.as_str().cmp(name))
    }

    /// Returns false, and changes nothing, if it has that name already.
    pub fn add(&mut self, name: &str, place: usize) -> bool {
        self.search(name).map_err(|at| self.0.insert(at, (name.into(), place))).is_err()
    }

    pub fn get(&self, name: &str) -> Option<usize> {
        self.search(name).ok().map(|at| self.0[at].1)
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|(name, _)| name.as_str())
    }
}

/// An enum that is written as a word. A word that only a later release knows reads as the default.
macro_rules! words {
    ($(#[$meta:meta])* pub enum $name:ident { $($(#[$each:meta])* $variant:ident = $word:literal,)+ }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
        pub enum $name { $($(#[$each])* $variant,)+ }

        impl $name {
            pub fn word(self) -> &'static str {
                [$($word),+][self as usize]
            }

            pub fn parse(word: &str) -> Option<Self> {
                [$(Self::$variant),+].into_iter().find(|known| known.word() == word)
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str(self.word())
            }
        }

        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
                to.serialize_str(self.word())
            }
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                String::deserialize(from).map(|word| Self::parse(&word).unwrap_or_default())
            }
        }
    };
}

pub(crate) use words;
