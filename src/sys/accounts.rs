//! Users and groups, by name or number.

use crate::base::error::Explain;
use crate::base::error::Result;
use nix::unistd::{self, Gid, Group, Uid, User};
use std::ffi::CString;

pub struct Account {
    pub uid: Uid,
    /// `None` for a number that has no entry in the user database.
    pub entry: Option<User>,
}

pub fn user(name: &str) -> Result<Account> {
    if let Ok(uid) = name.parse().map(Uid::from_raw) {
        return Ok(Account { uid, entry: User::from_uid(uid).ok().flatten() });
    }
    let entry = User::from_name(name).ok().flatten();
    let entry = entry.ok_or_else(|| format!("there is no user \"{name}\""))?;
    Ok(Account { uid: entry.uid, entry: Some(entry) })
}

pub fn group(name: &str) -> Result<Gid> {
    (name.parse().map(Gid::from_raw).ok())
        .or_else(|| Some(Group::from_name(name).ok()??.gid))
        .ok_or_else(|| format!("there is no group \"{name}\"").into())
}

/// Becomes that user and group for good, with the user's own groups and `extra` ones.
pub fn switch(account: Option<&Account>, group: Option<Gid>, mut extra: Vec<Gid>) -> Result<()> {
    let entry = account.and_then(|account| account.entry.as_ref());
    let own_group =
        account.map(|account| entry.map_or(Gid::from_raw(account.uid.as_raw()), |entry| entry.gid));
    let gid = group.or(own_group);
    if let Some((entry, gid)) = entry.zip(gid) {
        let name = CString::new(entry.name.as_str()).unwrap_or_default();
        extra.extend(unistd::getgrouplist(&name, gid).unwrap_or_default());
    }
    if unistd::geteuid().is_root() && (gid.is_some() || !extra.is_empty()) {
        unistd::setgroups(&extra).cannot("set", "the supplementary groups")?;
    }
    if let Some(gid) = gid {
        unistd::setgid(gid).cannot("switch to group", &gid.to_string())?;
    }
    if let Some(account) = account {
        unistd::setuid(account.uid).cannot("switch to user", &account.uid.to_string())?;
    }
    Ok(())
}
