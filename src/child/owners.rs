//! Gives a socket's file its owner. That takes the user database, so the loop does not do it.

use crate::base::error::Explain;
use crate::plan::Listen;
use crate::sys::accounts;

/// Returns what could not be had.
pub fn set(listen: &Listen) -> Vec<String> {
    let Some(path) = listen.path().filter(|_| listen.has_owner()) else { return Vec::new() };
    let owner = listen.user.as_deref().map(accounts::user).transpose();
    let group = listen.group.as_deref().map(accounts::group).transpose();
    let uid = owner.as_ref().ok().and_then(|owner| Some(owner.as_ref()?.uid));
    let changed = nix::unistd::chown(path, uid, group.clone().ok().flatten());
    let causes = [owner.err(), group.err(), changed.cannot("change", "its owner").err()];
    causes.iter().flatten().map(|cause| format!("socket {path}: {cause}")).collect()
}
