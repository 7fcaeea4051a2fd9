//! What users ask for, and what they may rely on once they have their answer.

use crate::base::time::{Span, Time};
use crate::machine::{HOUR, Machine};
use crate::policy::{ClientId, Event, JobEvent, Reply};
use crate::protocol::{Changing, Failure, Request, StopFor, Switch};

pub struct Client {
    pub request: Request,
    at: Time,
    /// It has hung up, so it may go without an answer.
    pub has_left: bool,
}

/// What users have said of one job. An order that had no answer may or may not hold.
#[derive(Default)]
pub struct Wishes {
    /// Only the answer to the latest order says what holds.
    latest: ClientId,
    /// These are sure.
    pub held_until: Time,
    pub held_for_ever: bool,
    pub masked: bool,
    /// These may be so.
    pub may_be_held: bool,
    pub may_be_held_for_ever: bool,
    pub may_be_switched: bool,
}

impl Wishes {
    pub fn boot(&mut self) {
        (self.held_until, self.may_be_held) = (Time(0), self.may_be_held_for_ever);
    }
}

fn job_in(request: &Request) -> Option<&String> {
    match request {
        Request::Start(name)
        | Request::Restart(name)
        | Request::Again(name)
        | Request::Stop(name, _)
        | Request::Switch { name, .. } => Some(name),
        _ => None,
    }
}

pub fn set(section: &str, value: &str) -> Request {
    Request::Change { edits: vec![format!("{section}.value={value}")], how: Changing::Make }
}

impl Machine {
    /// Does not wait for the answer.
    pub fn request(&mut self, request: Request) -> ClientId {
        self.request_from(None, request)
    }

    /// The same, from a process of this step.
    pub fn request_from(&mut self, step: Option<&str>, request: Request) -> ClientId {
        let (client, at) = (self.next_serial(), self.now);
        if self.ram.supervisor.is_some() {
            if let Some(name) = step {
                let step = self.policy().jobs().find(name).unwrap().id;
                let job = request.job().map(Into::into);
                self.supervisor().events.push_back(Event::Asks { step, client, job });
            }
            self.witness_request(client, &request);
            let asker = Client { request: request.clone(), at, has_left: false };
            self.supervisor().clients.insert(client, asker);
            self.tell(Event::Request { client, request, caller: "a user".into() });
        }
        client
    }

    /// Asks until a supervisor is there, is not busy, and lives to answer.
    pub fn ask(&mut self, mut request: Request) -> Result<Reply, Failure> {
        for _ in 0..1000 {
            let is_heard = self.ram.supervisor.is_some();
            let client = self.request(request.clone());
            let is_over = |machine: &Self| {
                machine.ram.supervisor.as_ref().is_none_or(|it| !it.clients.contains_key(&client))
            };
            assert!(self.run_until(Span::seconds(48 * HOUR), is_over), "{request:?} has no answer");
            match self.ram.evidence.answers.remove(&client) {
                Some(Err(failure)) if failure.busy || failure.message.contains("shut") => {}
                Some(answer) => return answer,
                None if is_heard => request = request.repeated(false).unwrap_or(request),
                None => {}
            }
            self.run_for(Span::seconds(1));
        }
        panic!("{request:?} is never taken");
    }

    fn witness_request(&mut self, client: ClientId, request: &Request) {
        let evidence = &mut self.ram.evidence;
        evidence.end_was_asked |= matches!(request, Request::End { .. } | Request::Reject);
        evidence.confirm_was_asked |= *request == Request::Confirm;
        evidence.reject_was_asked |= *request == Request::Reject;
        let Some(name) = job_in(request) else { return };
        let life = self.life(name);
        life.was_asked |= !matches!(request, Request::Start(_));
        life.calls += 1;
        let wishes = self.wishes.entry(name.clone()).or_default();
        (wishes.latest, wishes.held_until, wishes.held_for_ever) = (client, Time(0), false);
        match request {
            Request::Stop(_, how_long) => {
                wishes.may_be_held |= !matches!(how_long, StopFor::Span(_));
                wishes.may_be_held_for_ever |= *how_long == StopFor::Forever;
            }
            Request::Switch { .. } => (wishes.masked, wishes.may_be_switched) = (false, true),
            _ => {}
        }
    }

    pub fn hear_reply(&mut self, id: ClientId, answer: Result<Reply, Failure>) {
        let client = self.supervisor().clients.remove(&id).expect("a client gets a second answer");
        let has_read_state = self.ram.evidence.has_read_state;
        let wishes = job_in(&client.request).and_then(|name| self.wishes.get_mut(name));
        if let Some(wishes) = wishes.filter(|wishes| wishes.latest == id && answer.is_ok()) {
            match client.request {
                Request::Stop(_, StopFor::Span(span)) => wishes.held_until = client.at + span,
                Request::Stop(_, StopFor::Forever) => {
                    (wishes.held_until, wishes.held_for_ever) = (Time::NEVER, true);
                }
                Request::Switch { to, now, .. } => wishes.masked = now && to == Switch::Masked,
                Request::Start(_) | Request::Restart(_) if has_read_state => {
                    (wishes.may_be_held, wishes.may_be_held_for_ever) = (false, false);
                }
                _ => {}
            }
        }
        self.check_reply(&client.request, &answer);
        self.ram.evidence.answers.retain(|other, _| *other > id);
        self.ram.evidence.answers.insert(id, answer);
    }

    pub fn hang_up(&mut self) {
        let Some(supervisor) = &mut self.ram.supervisor else { return };
        if let Some((id, client)) = supervisor.clients.iter_mut().find(|(_, it)| !it.has_left) {
            client.has_left = true;
            let event = Event::Gone(*id);
            self.tell(event);
        }
    }

    /// A client connects to a service's socket.
    pub fn connect(&mut self, name: &str) {
        if self.ram.supervisor.as_mut().is_some_and(|it| it.awaited.remove(name)) {
            let (id, life) = (self.policy().jobs().find(name).unwrap().id, self.life(name));
            (life.has_client, life.calls) = (true, life.calls + 1);
            self.tell(Event::Job(id, JobEvent::Connected));
        }
    }

    pub fn set_date(&mut self, date_ms: u64) {
        self.note(&("the date is set", date_ms));
        self.date_at_boot = date_ms.saturating_sub(self.now.0);
        self.ram.evidence.clock_jumps += 1;
        self.tell(Event::ClockSet);
    }

    /// Changes the files. Nothing reads them yet.
    pub fn edit(&mut self, change: impl FnOnce(&mut crate::design::Design)) {
        change(&mut self.design);
        self.note(&("the files are edited", self.design.flaw));
        self.files = self.design.load();
    }
}
