//! A job's processes: at most one in each role, and what its main processes have left behind.

use super::context::{Context, Flow};
use super::saved::{self, Leftover};
use crate::base::process::{Exit, Process};
use crate::base::time::Time;
use crate::policy::{Action, ByRole, Role, Task};
use nix::sys::signal::Signal;

/// The run record has room for this many. The oldest is the likeliest to hold a port.
const MAX_LEFTOVERS: usize = 4;

pub struct Processes {
    saved: saved::Processes,
    was_killed: ByRole<bool>,
    /// What each said before it exited.
    last_words: ByRole<Option<String>>,
    /// The last signal that a user had sent in this attempt, and when.
    requested_signal: Option<(Signal, Time)>,
    /// The last main process ran beside what an earlier one had left.
    has_had_rivals: bool,
}

impl Processes {
    pub(super) fn restore(saved: saved::Processes) -> Self {
        Self {
            saved,
            was_killed: ByRole::default(),
            last_words: ByRole::default(),
            requested_signal: None,
            has_had_rivals: false,
        }
    }

    pub(super) fn save(&self) -> saved::Processes {
        self.saved.clone()
    }

    pub(super) fn get(&self, role: Role) -> Option<Process> {
        self.saved.running[role]
    }

    pub(super) fn has(&self, role: Role) -> bool {
        self.get(role).is_some()
    }

    pub fn all(&self) -> impl Iterator<Item = Process> {
        Role::ALL.into_iter().filter_map(|role| self.get(role))
    }

    pub(super) fn pid(&self) -> Option<i32> {
        self.get(Role::Main).map(|main| self.saved.step_pid.unwrap_or(main.pid))
    }

    /// Returns true if this attempt has got as far as a main process.
    pub fn has_had_main(&self) -> bool {
        self.saved.has_had_main
    }

    /// Of the main process.
    pub fn last_exit(&self) -> Option<Exit> {
        self.saved.last_exit
    }

    /// Some of these groups may have emptied since.
    pub fn leftovers(&self) -> &[Leftover] {
        &self.saved.leftovers
    }

    pub(super) fn begin_attempt(&mut self) {
        self.saved.has_had_main = false;
    }

    pub(super) fn spawn(&mut self, task: Task, cx: &mut Context<'_>) -> Flow {
        self.requested_signal.take_if(|_| task == Task::Main);
        self.was_killed[task.role()] = false;
        self.last_words[task.role()] = None;
        cx.ask(Action::Spawn(cx.id, task))
    }

    pub(super) fn put(&mut self, role: Role, process: Process) {
        self.saved.running[role] = Some(process);
        self.saved.has_had_main |= role == Role::Main;
    }

    pub(super) fn set_step_pid(&mut self, pid: i32) {
        self.saved.step_pid = Some(pid);
    }

    /// Returns the process that has ended, if the job had one in that role.
    pub(super) fn exited(&mut self, role: Role, exit: Exit) -> Option<Process> {
        let process = self.saved.running[role].take()?;
        if role == Role::Main {
            self.saved.last_exit = Some(exit);
            self.saved.step_pid = None;
        }
        Some(process)
    }

    pub(super) fn set_last_words(&mut self, role: Role, words: String) {
        self.last_words[role] = Some(words);
    }

    pub(super) fn last_words(&self, role: Role) -> Option<String> {
        self.last_words[role].clone()
    }

    pub(super) fn leave(&mut self, leftover: Leftover) {
        if self.saved.leftovers.len() < MAX_LEFTOVERS {
            self.saved.leftovers.push(leftover);
        }
    }

    pub(super) fn forget_group(&mut self, group: i32) {
        self.saved.leftovers.retain(|leftover| leftover.group != group);
        self.has_had_rivals &= !self.saved.leftovers.is_empty();
    }

    /// A main process starts.
    pub(super) fn note_rivals(&mut self) {
        self.has_had_rivals = !self.saved.leftovers.is_empty();
    }

    pub(super) fn take_rivals(&mut self) -> bool {
        std::mem::take(&mut self.has_had_rivals)
    }

    pub(super) fn forget_leftovers(&mut self) {
        self.saved.leftovers = Vec::new();
    }

    pub(super) fn signal(&self, role: Role, signal: Signal, cx: &mut Context<'_>) {
        if let Some(process) = self.get(role) {
            cx.act(Action::Signal(role, process, signal));
        }
    }

    pub(super) fn signal_on_request(&mut self, signal: Signal, cx: &mut Context<'_>) {
        self.requested_signal = Some((signal, cx.now));
        self.signal(Role::Main, signal, cx);
    }

    /// The signal that a user has had sent lately, and that may explain an exit.
    pub(super) fn recent_signal(&self, cx: &Context<'_>) -> Option<Signal> {
        let (signal, at) = self.requested_signal?;
        (cx.now - at <= cx.spec.stop_timeout).then_some(signal)
    }

    /// Sends SIGKILL once. Returns true if it did so now.
    pub(super) fn kill(&mut self, role: Role, cx: &mut Context<'_>) -> bool {
        let is_due = self.has(role) && !self.was_killed[role];
        if is_due {
            self.was_killed[role] = true;
            self.signal(role, Signal::SIGKILL, cx);
        }
        is_due
    }

    /// Returns true if a hook is running. It is killed at `deadline`.
    pub(super) fn awaits_hook(&mut self, deadline: Time, cx: &mut Context<'_>) -> bool {
        if self.has(Role::Hook) && cx.is_due(deadline) {
            self.kill(Role::Hook, cx);
        }
        self.has(Role::Hook)
    }
}
