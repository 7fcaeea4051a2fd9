//! The keeper's loop. It sleeps until the engine, a child or a client has something to say.

use super::Site;
use super::lanes::Lanes;
use super::logs::{self, Logs};
use crate::base::error::{Explain, Result};
use crate::base::fingerprint;
use crate::base::read;
use crate::base::text::{expand, one_line};
use crate::base::time::{Span, Time};
use crate::engine::api;
use crate::policy::apps::{App, AppEvent, Inheritance};
use crate::protocol::notify::{APP_REPORT, MAX_STATUS};
use crate::protocol::{AppReport, LastUpdate, MAX_REQUEST, decode, to_json};
use crate::store::apps::{message_file, socket};
use crate::store::paths::RuntimeDir;
use crate::sys::{clock, descriptors, files, notify, process, sockets, spawn};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use std::io::{Read, Write};
use std::os::fd::AsFd;
use std::os::unix::net::{UnixListener, UnixStream};

/// Health checks make three events each, which the engine is asked to leave out.
const EVENTS: &str = r#","type":["container"],"event":["start","die","destroy","remove","pause","unpause","health_status"]"#;
/// For the engine to come back, a client to speak, and the supervisor to take a message.
const PAUSE: Span = Span::seconds(1);
/// Two such texts fit into a notify message, however they are escaped.
const MAX_TEXT: usize = 800;

pub(super) fn is_readable(descriptor: &dyn AsFd) -> bool {
    descriptors::is_ready(descriptor, PollFlags::POLLIN | PollFlags::POLLHUP | PollFlags::POLLERR)
}

struct Loop<'a> {
    site: &'a Site,
    app: App,
    lanes: Lanes<'a>,
    logs: Logs,
    listener: UnixListener,
    events: Option<UnixStream>,
    reconnect_at: Time,
    notify_socket: &'a str,
    /// The digest of the last message that the supervisor has had, and its last update.
    told: u64,
    told_update: Option<LastUpdate>,
}

/// `plan` is a `plan::App`, as JSON. Returns only if it cannot begin.
pub fn run(dir: RuntimeDir, plan: &str) -> Result<()> {
    spawn::rename(c"app-keeper");
    spawn::ignore_broken_pipe();
    let env = process::environment(process::own_pid());
    let variable = |name| expand::lookup(&env, name).ok_or("only the supervisor runs this");
    let plan = decode(plan.as_bytes()).ok_or("only the supervisor runs this")?;
    let site = &Site::new(plan, dir, variable("STOKER_STATE_DIR")?, &env);
    let (record, path) = (site.shelf.read_record()?, socket(&site.dir, &site.plan.name));
    files::remove(&path);
    let listener = UnixListener::from(sockets::listen(&path)?);
    listener.set_nonblocking(true).cannot("listen on", &path)?;
    let told_update = record.last_update.clone();
    let found = Inheritance {
        has_litter: !site.shelf.litter(&record).is_empty(),
        record,
        composed: site.composed(),
        boot: fingerprint::of(clock::boot_id().as_bytes()),
        variables: site.digest_of_variables(),
    };
    let mut lanes = Lanes::new(site);
    let mut this = Loop {
        site,
        app: App::new(&site.plan, found, &mut lanes),
        lanes,
        logs: Logs::new(),
        listener,
        events: None,
        reconnect_at: Time(0),
        notify_socket: variable("NOTIFY_SOCKET")?,
        told: 0,
        told_update,
    };
    loop {
        this.turn();
    }
}

impl Loop<'_> {
    fn turn(&mut self) {
        self.hear_engine();
        if self.logs.copy() {
            self.app.handle(AppEvent::Stirred, &mut self.lanes);
        }
        if let Some(event) = self.lanes.next_event() {
            if let AppEvent::Looked(Ok(all)) = &event {
                self.logs.follow(&self.site.plan.socket, all);
            }
            self.app.handle(event, &mut self.lanes);
        }
        if let Ok((client, _)) = self.listener.accept() {
            self.serve(client);
        }
        self.app.advance(&mut self.lanes);
        let is_told = self.tell_supervisor();
        let is_pending = !is_told || self.events.is_none() || self.lanes.has_failures();
        self.sleep(self.app.next_wake().min(if is_pending {
            clock::now() + PAUSE
        } else {
            Time::NEVER
        }));
    }

    fn sleep(&self, until: Time) {
        let own = [Some(self.listener.as_fd()), self.events.as_ref().map(AsFd::as_fd)];
        let all = own
            .into_iter()
            .flatten()
            .chain(self.lanes.descriptors())
            .chain(self.logs.descriptors());
        let mut all: Vec<_> = all.map(|it| PollFd::new(it, PollFlags::POLLIN)).collect();
        let _ = poll(
            &mut all,
            PollTimeout::try_from((until - clock::now()).0).unwrap_or(PollTimeout::NONE),
        );
    }

    /// What an event says does not matter, since a look follows. The head of the answer causes the first.
    fn hear_engine(&mut self) {
        match &mut self.events {
            Some(events) if is_readable(events) => {
                if !matches!(events.read(&mut [0; 4096]), Ok(1..)) {
                    self.events = None;
                    self.reconnect_at = clock::now() + PAUSE;
                }
                self.app.handle(AppEvent::Stirred, &mut self.lanes);
            }
            None if clock::now() >= self.reconnect_at => {
                let path =
                    format!("/events?since={}&filters={}", clock::date(), self.site.filter(EVENTS));
                self.events = api::stream(&self.site.plan.socket, &path).ok();
                self.logs.forget_runs();
            }
            Some(_) | None => {}
        }
    }

    fn serve(&mut self, mut client: UnixStream) {
        let mut request = Vec::new();
        let _ = client.set_read_timeout(Some(PAUSE.duration()));
        let _ = read::append(&mut client, MAX_REQUEST as u64, &mut request);
        if let Some(request) = decode(&request) {
            let answer = self.app.request(request, &mut self.lanes);
            // So that `status` is never behind what the client has been told.
            self.tell_supervisor();
            let _ = notify::wait_until_heard(self.notify_socket);
            let _ = client.write_all(to_json(&answer).to_string().as_bytes());
        }
    }

    /// Returns false if that has to be tried again.
    fn tell_supervisor(&mut self) -> bool {
        let (mut report, activity) =
            (self.app.report(), one_line(&self.app.activity(), MAX_STATUS));
        let last_update = report.last_update.clone();
        let reason = report.last_update.as_mut().map(|update| &mut update.reason);
        report.trouble.iter_mut().chain(reason).for_each(|text| *text = one_line(text, MAX_TEXT));
        let message =
            |report: &AppReport| format!("STATUS={activity}\n{APP_REPORT}={}", to_json(report));
        let lasting = message(&report);
        let digest = fingerprint::of(lasting.as_bytes());
        if digest == self.told {
            return true;
        }
        let _ = files::replace(
            &message_file(&self.site.dir, &self.site.plan.name),
            lasting.as_bytes(),
            0o600,
        );
        report.has_news = last_update != self.told_update;
        if notify::send(self.notify_socket, &message(&report)).is_err() {
            return false;
        }
        last_update
            .as_ref()
            .filter(|_| report.has_news)
            .inspect(|it| logs::say("stoker", &it.reason));
        self.told = digest;
        self.told_update = last_update;
        true
    }
}
