//! Namespaces other than that of the mounts.

use crate::base::error::{Explain, Result};
use crate::plan::confine::Confine;
use crate::sys::accounts::Identity;
use crate::sys::{confine, files, process, spawn};
use nix::sched::{CloneFlags, setns, unshare};
use nix::sys::wait::{WaitStatus, waitpid};
use nix::unistd::{Pid, pipe, read, write};

/// A hook or a check joins those of the `main` process, so that it can reach the service.
pub fn enter(confine: &Confine, main: Option<i32>) -> Result<()> {
    let kinds = [
        (confine.private_network, CloneFlags::CLONE_NEWNET, "net"),
        (confine.private_ipc, CloneFlags::CLONE_NEWIPC, "ipc"),
        (confine.private_hostname, CloneFlags::CLONE_NEWUTS, "uts"),
    ];
    for (_, flag, name) in kinds.into_iter().filter(|(wanted, ..)| *wanted) {
        let open = |pid| files::open(&format!("/proc/{pid}/ns/{name}"), libc::O_RDONLY).ok();
        let is_shared = |pid| {
            let link = |pid| std::fs::read_link(format!("/proc/{pid}/ns/{name}")).ok();
            link(pid) == link(process::own_pid())
        };
        // One that is not confined yet, or a step's runner, has nothing private to join.
        match main.filter(|pid| !is_shared(*pid)).and_then(open) {
            Some(namespace) => setns(namespace, flag).cannot("join the namespace", name)?,
            None => {
                unshare(flag).cannot("make the namespace", name)?;
                if flag == CloneFlags::CLONE_NEWNET {
                    confine::bring_up_loopback().cannot("bring up", "the loopback interface")?;
                }
            }
        }
    }
    Ok(())
}

/// Enters a user namespace in which only root and `identity` exist. Only a process that stays
/// outside may say so.
pub fn enter_private_users(identity: &Identity) -> Result<()> {
    let map = |ids: &mut dyn Iterator<Item = u32>| {
        let mut lines = String::from("0 0 1\n");
        let mut seen = vec![0];
        for id in ids {
            if !seen.contains(&id) {
                seen.push(id);
                lines += &format!("{id} {id} 1\n");
            }
        }
        lines
    };
    let users = map(&mut identity.uid.iter().map(|uid| uid.as_raw()));
    let groups = map(&mut identity.gid.iter().chain(&identity.groups).map(|gid| gid.as_raw()));
    let (reader, writer) = pipe().cannot("make", "a pipe")?;
    let pid = process::own_pid();
    let mapper = spawn::fork(&mut |_| {
        let put = |name, map| files::write_line(&format!("/proc/{pid}/{name}_map"), map);
        let told = spawn::die_with(pid) && read(&reader, &mut [0]) == Ok(1);
        i32::from(!told || put("uid", &users).and_then(|()| put("gid", &groups)).is_err())
    })?;
    let entered = unshare(CloneFlags::CLONE_NEWUSER).and(write(&writer, b"."));
    let mapped = waitpid(Pid::from_raw(mapper), None);
    entered.cannot("make the namespace", "user")?;
    match mapped {
        Ok(WaitStatus::Exited(_, 0)) => Ok(()),
        _ => Err("cannot map the job's user and groups into a user namespace".into()),
    }
}
