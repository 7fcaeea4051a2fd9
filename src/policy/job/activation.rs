//! The sockets that stoker holds for a service, and the first connection that starts it.

use super::context::{Context, Flow};
use crate::base::time::{Span, Time};
use crate::policy::Action;

const BIND_RETRY: Span = Span::seconds(1);

#[derive(Default)]
pub struct Activation {
    /// Its sockets have been asked for.
    is_listening: bool,
    /// The runtime would report a first client.
    is_armed: bool,
    /// Why the sockets could not be bound.
    failure: Option<String>,
    not_before: Time,
}

impl Activation {
    pub fn is_listening(&self) -> bool {
        self.is_listening
    }

    pub fn failure(&self) -> Option<&str> {
        self.failure.as_deref()
    }

    /// Has the sockets bound ahead of the start, so that early clients wait and do not fail.
    pub fn listen(&mut self, cx: &mut Context<'_>) {
        if !cx.spec.listen.is_empty() && !std::mem::replace(&mut self.is_listening, true) {
            cx.act(Action::Listen(cx.id));
        }
    }

    pub fn close(&mut self, cx: &mut Context<'_>) {
        if std::mem::take(&mut self.is_listening) {
            cx.act(Action::Unlisten(Some(cx.id)));
        }
    }

    /// The sockets have been closed or changed, and must be asked for again.
    pub fn forget_sockets(&mut self) {
        self.is_listening = false;
    }

    pub fn await_client(&mut self, cx: &mut Context<'_>) -> Flow {
        if self.is_armed && self.is_listening {
            return Flow::Wait;
        }
        cx.ask_at(self.not_before, Action::Await(cx.id))
    }

    pub fn awaiting(&mut self, result: Result<(), String>, now: Time) {
        self.is_armed = result.is_ok();
        self.is_listening = result.is_ok();
        self.failure = result.err();
        if self.failure.is_some() {
            self.not_before = now + BIND_RETRY;
        }
    }

    /// Returns true if a client was awaited until now.
    pub fn disarm(&mut self) -> bool {
        std::mem::take(&mut self.is_armed)
    }

    pub fn begin_attempt(&mut self) {
        *self = Self { is_listening: self.is_listening, ..Self::default() };
    }

    pub fn pause_until(&mut self, at: Time) {
        self.not_before = at;
    }
}
