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

impl Account {
    /// Its own group. A number with no entry has the group of the same number.
    pub fn gid(&self) -> Gid {
        self.entry.as_ref().map_or(Gid::from_raw(self.uid.as_raw()), |entry| entry.gid)
    }
}

/// Whom to run as. What is `None` stays as it is.
pub struct Identity {
    pub uid: Option<Uid>,
    pub gid: Option<Gid>,
    pub groups: Vec<Gid>,
}

impl Identity {
    /// That user and group, with the user's own groups and `extra` ones.
    pub fn new(
        account: Option<&Account>,
        own_group: Option<&str>,
        extra: &[String],
    ) -> Result<Self> {
        let gid = own_group.map(group).transpose()?.or(account.map(Account::gid));
        let mut groups = Vec::new();
        for name in extra {
            groups.push(group(name)?);
        }
        if let Some((entry, gid)) = account.and_then(|account| account.entry.as_ref()).zip(gid) {
            let name = CString::new(entry.name.as_str()).unwrap_or_default();
            groups.extend(unistd::getgrouplist(&name, gid).unwrap_or_default());
        }
        Ok(Self { uid: account.map(|account| account.uid), gid, groups })
    }

    /// For good.
    pub fn assume(&self) -> Result<()> {
        if unistd::geteuid().is_root() && (self.gid.is_some() || !self.groups.is_empty()) {
            unistd::setgroups(&self.groups).cannot("set", "the supplementary groups")?;
        }
        if let Some(gid) = self.gid {
            unistd::setgid(gid).cannot("switch to group", &gid.to_string())?;
        }
        if let Some(uid) = self.uid {
            unistd::setuid(uid).cannot("switch to user", &uid.to_string())?;
        }
        Ok(())
    }
}
