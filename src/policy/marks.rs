//! What of users' orders outlasts a reboot: the stops that are for ever, and what `enable`,
//! `disable` and `mask` have said.

use crate::protocol::Switch;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Marks {
    pub holds: Vec<String>,
    pub switches: Vec<(String, Switch)>,
}

impl Marks {
    pub(super) fn switch_of(&self, name: &str) -> Option<Switch> {
        self.switches.iter().find(|(other, _)| other == name).map(|(_, switch)| *switch)
    }

    pub(super) fn set_hold(&mut self, name: &str, is_held: bool) {
        self.holds.retain(|other| other != name);
        self.holds.extend(is_held.then(|| name.into()));
    }

    pub(super) fn set_switch(&mut self, name: &str, switch: Switch) {
        self.switches.retain(|(other, _)| other != name);
        self.switches.extend((switch != Switch::AsConfigured).then(|| (name.into(), switch)));
    }
}
