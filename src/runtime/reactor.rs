//! All that can wake the loop, and the way by which the owners give events back.

use super::token::Token;
use crate::base::error::{Explain, Result};
use crate::base::time::{Span, Time};
use crate::policy::{Event, JobEvent, JobId, Note, Topic};
use crate::sys::{clock, spawn, stack};
use mio::Interest;
use mio::unix::SourceFd;
use nix::sys::signalfd::{SfdFlags, SignalFd};
use std::collections::VecDeque;
use std::os::fd::AsRawFd;

/// How soon something that failed for want of space, memory or descriptors is tried again.
pub const RETRY: Span = Span::seconds(1);

#[derive(Clone, Copy)]
pub enum Timer {
    Output,
    Adopted,
    Watchdog,
    RunState,
    Control,
    Census,
}

impl Timer {
    pub const ALL: [Self; 6] =
        [Self::Output, Self::Adopted, Self::Watchdog, Self::RunState, Self::Control, Self::Census];
}

/// Edge-triggered. A descriptor is forgotten when its last copy closes, so a token may still come
/// up while a fresh child holds one; every handler takes that as "look again".
pub struct Reactor {
    poll: mio::Poll,
    ready: mio::Events,
    signals: SignalFd,
    now: Time,
    /// By [`Timer`].
    timers: [Time; Timer::ALL.len()],
    /// Sources that had more to give than one turn takes.
    backlog: Vec<Token>,
    inbox: VecDeque<Event>,
}

impl Reactor {
    pub fn new() -> Result<Self> {
        let poll = mio::Poll::new().cannot("create", "the event loop")?;
        let flags = SfdFlags::SFD_NONBLOCK | SfdFlags::SFD_CLOEXEC;
        let signals = SignalFd::with_flags(&spawn::handled(), flags).cannot("handle", "signals")?;
        let reactor = Self {
            poll,
            ready: mio::Events::with_capacity(32),
            signals,
            now: clock::now(),
            timers: [Time::NEVER; Timer::ALL.len()],
            backlog: Vec::new(),
            inbox: VecDeque::new(),
        };
        reactor.watch(&reactor.signals, Token::Signals)?;
        Ok(reactor)
    }

    /// As of the last wake-up or event.
    pub fn now(&self) -> Time {
        self.now
    }

    pub fn watch(&self, source: &dyn AsRawFd, token: Token) -> Result<()> {
        let interest = match token {
            Token::Client(_) => Interest::READABLE | Interest::WRITABLE,
            _ => Interest::READABLE,
        };
        self.poll
            .registry()
            .register(&mut SourceFd(&source.as_raw_fd()), token.to_mio(), interest)
            .cannot("watch", "a descriptor")
    }

    /// For a descriptor that stays open, here or in a child.
    pub fn unwatch(&self, source: &dyn AsRawFd) {
        // It fails only if the descriptor was not watched.
        let _ = self.poll.registry().deregister(&mut SourceFd(&source.as_raw_fd()));
    }

    /// A muted pipe wakes nobody. Unmuting reports what it holds by then.
    pub fn mute(&self, pipe: &dyn AsRawFd, token: Token, muted: bool) {
        // A pipe never has priority data. Unlike watching anew, this takes no memory and cannot fail.
        let interest = if muted { Interest::PRIORITY } else { Interest::READABLE };
        let _ = self.poll.registry().reregister(
            &mut SourceFd(&pipe.as_raw_fd()),
            token.to_mio(),
            interest,
        );
    }

    /// Has the token come up in the next turn too.
    pub fn again(&mut self, token: Token) {
        if !self.backlog.contains(&token) {
            self.backlog.push(token);
        }
    }

    /// Sets a timer, unless it is already due sooner.
    pub fn wake_in(&mut self, timer: Timer, span: Span) {
        let at = &mut self.timers[timer as usize];
        *at = (*at).min(self.now + span);
    }

    pub fn cancel(&mut self, timer: Timer) {
        self.timers[timer as usize] = Time::NEVER;
    }

    /// Says whether the timer has run out, and then cancels it.
    pub fn has_rung(&mut self, timer: Timer) -> bool {
        let is_due = self.timers[timer as usize] <= self.now;
        if is_due {
            self.cancel(timer);
        }
        is_due
    }

    /// The only place where the loop waits.
    pub fn wait(&mut self, until: Time) -> Vec<Token> {
        let wake = self.timers.iter().fold(until, |wake, at| wake.min(*at));
        let wake = if self.backlog.is_empty() { wake } else { Time(0) };
        if wake > self.now + Span::seconds(1) {
            stack::shrink();
        }
        // The only error is an interruption, as by SIGSTOP and SIGCONT.
        let _ = self
            .poll
            .poll(&mut self.ready, (wake != Time::NEVER).then(|| (wake - clock::now()).duration()));
        self.now = clock::now();
        let backlog = std::mem::take(&mut self.backlog);
        let fresh = self.ready.iter().filter_map(|event| Token::from_mio(event.token()));
        fresh.filter(|token| !backlog.contains(token)).chain(backlog.iter().copied()).collect()
    }

    pub fn next_signal(&self) -> Option<i32> {
        self.signals.read_signal().ok()??.ssi_signo.try_into().ok()
    }

    pub fn tell(&mut self, event: Event) {
        self.inbox.push_back(event);
    }

    pub fn tell_job(&mut self, job: JobId, event: JobEvent) {
        self.tell(Event::Job(job, event));
    }

    pub fn note(&mut self, note: Note) {
        self.tell(Event::Note(note));
    }

    pub fn warn(&mut self, topic: Topic, text: String) {
        self.note(Note::Warning(topic, text));
    }

    /// Makes the topic's one problem match `result`, and says whether that is a success.
    pub fn report(&mut self, topic: Topic, result: Result<()>) -> bool {
        let is_ok = result.is_ok();
        self.note(Note::Outcome(topic, result.err().map(String::from)));
        is_ok
    }

    pub fn has_events(&self) -> bool {
        !self.inbox.is_empty()
    }

    pub fn next_event(&mut self) -> Option<Event> {
        self.inbox.pop_front().inspect(|_| self.now = clock::now())
    }
}
