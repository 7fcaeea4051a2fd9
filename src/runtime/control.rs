//! The control socket's clients. None can hold up the loop, or crowd out `status`.

use super::notes::Topic;
use super::token::{Timer, Token};
use super::{RETRY, Runtime};
use crate::base::error::Explain;
use crate::protocol::{Failure, MAX_REQUEST, Request, TOO_LONG, object};
use crate::sys::{cgroup, descriptors, files, sockets};
use nix::poll::PollFlags;
use serde_json::Value;
use std::fs::File;
use std::io::{ErrorKind, Read, Write};
use std::os::unix::net::{UnixListener, UnixStream};

const MAX_CLIENTS: usize = 64;
/// A client that waits for a helper is never evicted, so some places are kept from those.
const MAX_SERVED: usize = 56;
const ACCEPTS_PER_TURN: usize = 16;
/// Progress beyond this is not queued for a client that does not read.
const MAX_PROGRESS_BACKLOG: usize = 16 << 10;

/// Never used twice, so that a late answer cannot reach the wrong client.
pub type ClientId = u64;

#[derive(Default)]
pub struct Control {
    pub listener: Option<UnixListener>,
    clients: Vec<Option<Client>>,
    last_id: ClientId,
    /// Given up to answer a client when there are no other descriptors.
    spare: Option<File>,
}

struct Client {
    id: ClientId,
    stream: UnixStream,
    input: Vec<u8>,
    output: Vec<u8>,
    stage: Stage,
}

#[derive(PartialEq)]
enum Stage {
    Asking,
    /// Its request is being carried out.
    Served,
    /// Waits for the status of this job, or of all, to move on from this revision.
    Watching(Option<String>, u64),
    /// Closed once its output has gone.
    Answered,
}

impl Control {
    fn slot_of(&self, id: ClientId) -> Option<usize> {
        self.clients.iter().position(|client| client.as_ref().is_some_and(|client| client.id == id))
    }

    pub fn is_connected(&self, id: ClientId) -> bool {
        self.slot_of(id).is_some()
    }

    pub fn has_room_to_wait(&self) -> Result<(), Failure> {
        let served = self.clients.iter().flatten().filter(|client| client.stage == Stage::Served);
        if served.count() > MAX_SERVED {
            return Err(Failure::busy("too many commands are under way: the limit is 56"));
        }
        Ok(())
    }

    pub fn stream(&self, id: ClientId) -> Option<&UnixStream> {
        Some(&self.clients[self.slot_of(id)?].as_ref()?.stream)
    }

    /// Writes what the socket takes, and closes a client that is done with or gone.
    fn flush(&mut self, slot: usize) {
        let Some(Some(client)) = self.clients.get_mut(slot) else { return };
        while !client.output.is_empty() {
            match client.stream.write(&client.output) {
                Ok(count) => drop(client.output.drain(..count)),
                Err(error) if error.kind() == ErrorKind::WouldBlock => return,
                Err(_) => break,
            }
        }
        if client.stage == Stage::Answered || !client.output.is_empty() {
            self.clients[slot] = None;
        }
    }

    /// Turns away the oldest client that has no work under way. It is told to try again.
    fn evict(&mut self, cause: &str) -> bool {
        let idle = self
            .clients
            .iter_mut()
            .filter(|client| client.as_ref().is_some_and(|client| client.stage != Stage::Served));
        let Some(mut client) = idle
            .min_by_key(|client| client.as_ref().map(|client| client.id))
            .and_then(Option::take)
        else {
            return false;
        };
        if client.stage != Stage::Answered {
            refuse(&mut client.stream, &Failure::busy(cause));
        }
        true
    }
}

fn refuse(stream: &mut UnixStream, failure: &Failure) {
    // A new socket has room for a line; and if its client has gone, nobody is left to tell.
    let _ = stream.write(format!("{}\n", failure.to_json()).as_bytes());
}

impl Runtime {
    pub(super) fn bind_control(&mut self) {
        if self.control.listener.is_none() {
            let path = self.dir.file("control");
            let socket = self.listeners.take_inherited(&path).map_or_else(
                || {
                    files::remove(&path);
                    sockets::listen(&path)
                },
                Ok,
            );
            let opened = socket.map(UnixListener::from).and_then(|listener| {
                listener.set_nonblocking(true).cannot("listen on", &path)?;
                self.watcher.watch(&listener, Token::Control)?;
                self.control.listener = Some(listener);
                Ok(())
            });
            if !self.report(Topic::Control, opened) {
                self.wake_in(Timer::Control, RETRY);
            }
        }
    }

    pub(super) fn accept_clients(&mut self) {
        for _ in 0..ACCEPTS_PER_TURN {
            let Some(listener) = &self.control.listener else { return };
            match listener.accept() {
                Ok((stream, _)) => drop(self.admit(stream, true)),
                Err(error) if error.kind() == ErrorKind::WouldBlock => break,
                // The kernel says so before it looks for a client, so there may be none.
                Err(_) if !descriptors::is_ready(listener, PollFlags::POLLIN) => {
                    break;
                }
                Err(_)
                    if self.control.spare.take().is_some()
                        || self.control.evict("out of descriptors") => {}
                Err(_) => return self.wake_in(Timer::Control, RETRY),
            }
            if !self.backlog.contains(&Token::Control) {
                self.backlog.push(Token::Control);
            }
        }
        if self.control.spare.is_none() {
            self.control.spare = files::open("/", libc::O_RDONLY).ok();
        }
    }

    /// Without `has_request`, the client is one whose request the last binary had read.
    pub(super) fn admit(&mut self, mut stream: UnixStream, has_request: bool) -> Option<ClientId> {
        stream.set_nonblocking(true).ok()?;
        let own = nix::unistd::geteuid().as_raw();
        if !sockets::peer(&stream).is_some_and(|peer| [0, own].contains(&peer.uid())) {
            refuse(
                &mut stream,
                &"permission denied: only root and stoker's own user may control it".into(),
            );
            return None;
        }
        let crowded = "too many clients: the limit is 64";
        let control = &mut self.control;
        if control.clients.iter().flatten().count() >= MAX_CLIENTS && !control.evict(crowded) {
            refuse(&mut stream, &Failure::busy(crowded));
            return None;
        }
        let slot =
            control.clients.iter().position(Option::is_none).unwrap_or(control.clients.len());
        self.watcher.watch(&stream, Token::Client(slot)).ok()?;
        control.last_id += 1;
        let stage = if has_request { Stage::Asking } else { Stage::Served };
        control.clients.resize_with(control.clients.len().max(slot + 1), || None);
        control.clients[slot] = Some(Client {
            id: control.last_id,
            stream,
            input: Vec::new(),
            output: Vec::new(),
            stage,
        });
        self.serve_client(slot);
        Some(self.control.last_id)
    }

    /// Frees what a child may have failed for want of: pids, descriptors and memory.
    pub(super) fn make_room(&mut self) {
        self.cgroups.iter().for_each(cgroup::Tree::lift_own_caps);
        while self.control.evict("the supervisor is short of descriptors or memory") {}
    }

    pub(super) fn serve_client(&mut self, slot: usize) {
        self.control.flush(slot);
        let Some(Some(client)) = self.control.clients.get_mut(slot) else { return };
        if client.stage != Stage::Asking {
            if descriptors::is_ready(&client.stream, PollFlags::POLLHUP) {
                self.control.clients[slot] = None;
            }
            return;
        }
        let room = (MAX_REQUEST + 1 - client.input.len()) as u64;
        let ended = (&client.stream)
            .take(room)
            .read_to_end(&mut client.input)
            .map_or_else(|error| error.kind() != ErrorKind::WouldBlock, |_| true);
        let line_end = client.input.iter().position(|byte| *byte == b'\n');
        if line_end.is_none() && !ended {
            return;
        }
        let (id, input) = (client.id, std::mem::take(&mut client.input));
        client.stage = Stage::Served;
        let request = match line_end {
            None if input.len() > MAX_REQUEST => Err(TOO_LONG),
            _ => Request::parse(&input[..line_end.unwrap_or(input.len())])
                .ok_or("unknown request; after an upgrade, run: stoker reexec"),
        };
        match request.map_err(Failure::invalid).and_then(|request| self.carry_out(id, request)) {
            Ok(None) => {}
            Ok(Some(answer)) => self.reply(id, Ok(answer)),
            Err(failure) => self.reply(id, Err(failure)),
        }
    }

    fn send(&mut self, id: ClientId, line: String, last: bool) {
        let Some(slot) = self.control.slot_of(id) else { return };
        if let Some(client) = self.control.clients[slot]
            .as_mut()
            .filter(|client| last || client.output.len() < MAX_PROGRESS_BACKLOG)
        {
            client.output.extend(line.bytes().chain([b'\n']));
            if last {
                client.stage = Stage::Answered;
            }
        }
        self.control.flush(slot);
    }

    pub(super) fn reply(&mut self, id: ClientId, answer: Result<Value, Failure>) {
        self.send(id, answer.unwrap_or_else(|failure| failure.to_json()).to_string(), true);
    }

    pub(super) fn show_progress(&mut self, id: ClientId, text: &str) {
        self.send(id, object(&mut [("progress", text.into())]).to_string(), false);
    }

    /// Sends the status now, or once it has moved on from `seen`.
    pub(super) fn send_status(&mut self, id: ClientId, name: Option<String>, seen: Option<u64>) {
        if seen != Some(self.revision) {
            match self.status(name.as_deref()) {
                Ok(status) => self.send(id, status, true),
                Err(failure) => self.reply(id, Err(failure)),
            }
        } else if let Some(client) =
            self.control.slot_of(id).and_then(|slot| self.control.clients[slot].as_mut())
        {
            client.stage = Stage::Watching(name, self.revision);
        }
    }

    pub(super) fn answer_watchers(&mut self) {
        for slot in 0..self.control.clients.len() {
            if let Some(Client { id, stage: Stage::Watching(name, seen), .. }) =
                &self.control.clients[slot]
                && *seen != self.revision
            {
                self.send_status(*id, name.clone(), None);
            }
        }
    }
}
