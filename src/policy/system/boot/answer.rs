//! What the commands of `[boot]` answer: an exit status, and a last line that may say more.

use crate::base::fingerprint;
use crate::base::text::one_line;
use crate::policy::Ran;
use crate::policy::images::{Identity, OtherSlot};

/// By these a command says that it got no answer: try again, cannot run, and not found.
const NO_ANSWER: [i32; 3] = [75, 126, 127];
const MAX_SLOT: usize = 32;

impl Ran {
    pub fn has_no_answer(&self) -> bool {
        self.code.is_none_or(|code| NO_ANSWER.contains(&code))
    }

    /// Why this device cannot fall back.
    pub fn problem(&self) -> Option<&str> {
        self.last_line.strip_prefix("problem: ")
    }

    /// What a `confirm` that has not failed is waiting for.
    pub(super) fn awaited(&self) -> Option<&str> {
        self.last_line.strip_prefix("waiting: ")
    }

    /// From an updater that has no flag for a trial: `image: slot=B other=good install=ID`.
    pub(super) fn image(&self) -> Option<(Identity, OtherSlot)> {
        let words = self.last_line.strip_prefix("image: ")?;
        let value = |key| words.split(' ').find_map(|word| word.strip_prefix(key)).unwrap_or("");
        let install = match value("install=") {
            "" => String::new(),
            text => format!("{:016x}", fingerprint::of(text.as_bytes())),
        };
        let slot = one_line(value("slot="), MAX_SLOT);
        let other = OtherSlot::parse(value("other=")).unwrap_or_default();
        Some((Identity { root: String::new(), slot, install }, other))
    }
}
