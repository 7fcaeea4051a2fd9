//! The images that this device has run. Only one that is new to it is on trial.

use crate::base::decode::with_defaults;
use crate::base::names::words;
use serde::Serialize;

with_defaults! {
    /// A stored format.
    #[derive(Clone, Debug, Default, PartialEq, Serialize)]
    pub struct Images {
        /// The image that was last confirmed, and the last in another slot.
        pub good: Option<Identity>,
        pub before: Option<Identity>,
        /// The root of an image whose trial has begun and not ended.
        pub tried: Option<String>,
        /// Why the last new image was not kept.
        pub rejected: Option<String>,
    }
}

with_defaults! {
    /// What tells one image from another. Any part may be empty.
    #[derive(Clone, Debug, Default, PartialEq, Serialize)]
    pub struct Identity {
        /// The slot or root device that the kernel's command line names.
        pub root: String,
        /// The updater's name for the slot, and a digest of its record of the install.
        pub slot: String,
        pub install: String,
    }
}

words! {
    /// What the updater knows of the slot that a reject would lead to.
    pub enum OtherSlot {
        None = "none",
        /// The boot loader would try it, but it may be empty.
        #[default]
        Unproven = "unproven",
        Good = "good",
    }
}

impl Identity {
    fn shares_slot_with(&self, other: &Self) -> bool {
        if self.slot.is_empty() || other.slot.is_empty() {
            self.root == other.root
        } else {
            self.slot == other.slot
        }
    }
}

impl Images {
    /// Whether the last confirmed image is elsewhere. That needs no word from the updater.
    pub(super) fn has_moved_to(&self, root: &str) -> bool {
        let is_elsewhere = |good: &Identity| !good.root.is_empty() && good.root != root;
        !root.is_empty() && self.good.as_ref().is_some_and(is_elsewhere)
    }

    /// Whether the image is new, and has a slot to fall back to that is known to boot.
    pub(super) fn is_on_trial(&self, image: &Identity, other: OtherSlot) -> bool {
        let has_install = |image: &Identity| !image.install.is_empty();
        // Where the updater records no installs, an image looks like the last one in its slot.
        let can_tell = has_install(image) || self.good.as_ref().is_some_and(has_install);
        let is_same =
            |known: &Identity| known.shares_slot_with(image) && known.install == image.install;
        let has_moved = self.good.as_ref().map(|good| !good.shares_slot_with(image));
        match other {
            _ if can_tell && self.good.iter().chain(&self.before).any(is_same) => false,
            OtherSlot::None => false,
            OtherSlot::Unproven => has_moved == Some(true),
            OtherSlot::Good => has_install(image) || has_moved != Some(false),
        }
    }

    pub(super) fn confirm(&mut self, image: Identity, was_on_trial: bool) {
        if self.tried.take().is_some_and(|root| root != image.root) {
            self.rejected.get_or_insert("the boot loader left it during its trial".into());
        }
        if was_on_trial {
            self.rejected = None;
        }
        if self.good.as_ref().is_some_and(|good| !good.shares_slot_with(&image)) {
            self.before = self.good.take();
        }
        self.good = Some(image);
    }
}
