//! The control socket's clients. None can hold up the loop, or crowd out `status`.

use super::reactor::{RETRY, Reactor, Timer};
use super::token::Token;
use crate::base::error::Explain;
use crate::base::read;
use crate::policy::{ClientId, Event, Reply, Topic};
use crate::protocol::{
    Done, Failure, MAX_REQUEST, Progress, Request, TOO_LONG, settings_to_json, to_json,
};
use crate::sys::{descriptors, files, process, sockets};
use nix::poll::PollFlags;
use std::fs::File;
use std::io::{ErrorKind, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::{UnixListener, UnixStream};

const MAX_CLIENTS: usize = 64;
/// A client that waits for a helper is never evicted, so some places are kept from those.
const MAX_SERVED: usize = 56;
/// Progress beyond this is not queued for a client that does not read.
const MAX_PROGRESS_BACKLOG: usize = 16 << 10;

const DENIED: &str = "permission denied: only root and stoker's own user may control it";

#[derive(Default)]
pub struct Control {
    listener: Option<UnixListener>,
    clients: Vec<Option<Client>>,
    last_id: ClientId,
    /// Given up to answer a client when there are no other descriptors.
    spare: Option<File>,
    /// Other users who can reach the socket are members of `read_group`.
    has_readers: bool,
}

struct Client {
    id: ClientId,
    stream: UnixStream,
    input: Vec<u8>,
    output: Vec<u8>,
    stage: Stage,
    is_reader: bool,
}

enum Stage {
    Asking,
    /// Its request is being carried out.
    Served,
    /// Waits for the status that it has asked for to move on from this revision.
    Watching(Request, u64),
    /// Closed once its output has gone.
    Answered,
}

impl Control {
    fn slot_of(&self, id: ClientId) -> Option<usize> {
        self.clients.iter().position(|client| client.as_ref().is_some_and(|client| client.id == id))
    }

    pub fn listener(&self) -> Option<&UnixListener> {
        self.listener.as_ref()
    }

    /// Who is behind a client: the program that ran the command, for people to read.
    pub fn caller(&self, id: ClientId) -> String {
        let peer = self.stream(id).and_then(|stream| sockets::peer(stream));
        let parent = peer.and_then(|peer| process::stat(process::stat(peer.pid())?.parent));
        let program = parent.map_or("a client".into(), |parent| {
            format!("{} (pid {})", parent.comm, parent.process.pid)
        });
        program
            + &peer
                .filter(|peer| peer.uid() != 0)
                .map(|peer| format!(" of user {}", peer.uid()))
                .unwrap_or_default()
    }

    pub fn has_room_to_wait(&self) -> Result<(), Failure> {
        let served =
            self.clients.iter().flatten().filter(|client| matches!(client.stage, Stage::Served));
        if served.count() > MAX_SERVED {
            return Err(Failure::busy("too many commands are under way: the limit is 56"));
        }
        Ok(())
    }

    pub fn stream(&self, id: ClientId) -> Option<&UnixStream> {
        Some(&self.clients[self.slot_of(id)?].as_ref()?.stream)
    }

    /// Writes what the socket takes, and closes a client that is done with or gone.
    fn flush(&mut self, reactor: &mut Reactor, slot: usize) {
        let Some(Some(client)) = self.clients.get_mut(slot) else { return };
        while !client.output.is_empty() {
            match client.stream.write(&client.output) {
                Ok(count) => drop(client.output.drain(..count)),
                Err(error) if error.kind() == ErrorKind::WouldBlock => return,
                Err(_) => break,
            }
        }
        if matches!(client.stage, Stage::Answered) || !client.output.is_empty() {
            self.close(reactor, slot);
        }
    }

    fn close(&mut self, reactor: &mut Reactor, slot: usize) {
        if let Some(client) =
            self.clients[slot].take().filter(|client| matches!(client.stage, Stage::Served))
        {
            reactor.tell(Event::Gone(client.id));
        }
    }

    /// Turns away the oldest client that has no work under way. It is told to try again.
    fn evict(&mut self, cause: &str) -> bool {
        let idle = self.clients.iter_mut().filter(|client| {
            client.as_ref().is_some_and(|client| !matches!(client.stage, Stage::Served))
        });
        let Some(mut client) = idle
            .min_by_key(|client| client.as_ref().map(|client| client.id))
            .and_then(Option::take)
        else {
            return false;
        };
        if !matches!(client.stage, Stage::Answered) {
            refuse(&mut client.stream, &Failure::busy(cause));
        }
        true
    }
}

fn refuse(stream: &mut UnixStream, failure: &Failure) {
    // A new socket has room for a line; and if its client has gone, nobody is left to tell.
    let _ = stream.write(format!("{}\n", to_json(failure)).as_bytes());
}

impl Control {
    /// `inherited` is the socket from before a re-exec.
    pub fn bind(&mut self, reactor: &mut Reactor, path: &str, inherited: Option<OwnedFd>) {
        if self.listener.is_some() {
            return;
        }
        if inherited.is_none() {
            files::remove(path);
        }
        let opened = inherited
            .map_or_else(|| sockets::listen(path), Ok)
            .map(UnixListener::from)
            .and_then(|listener| {
                listener.set_nonblocking(true).cannot("listen on", path)?;
                reactor.watch(&listener, Token::Control)?;
                self.listener = Some(listener);
                Ok(())
            });
        if !reactor.report(Topic::Control, opened) {
            reactor.wake_in(Timer::Control, RETRY);
        }
    }

    /// The slot of the next new client. While there are some, the loop comes back for more.
    pub fn accept(&mut self, reactor: &mut Reactor) -> Option<usize> {
        while let Some(listener) = &self.listener {
            match listener.accept() {
                Ok((stream, _)) => {
                    reactor.again(Token::Control);
                    return self.admit(reactor, stream, Stage::Asking);
                }
                Err(error) if error.kind() == ErrorKind::WouldBlock => break,
                // The kernel says so before it looks for a client, so there may be none.
                Err(_) if !descriptors::is_ready(listener, PollFlags::POLLIN) => break,
                Err(_) if self.spare.take().is_some() || self.evict("out of descriptors") => {}
                Err(_) => {
                    reactor.wake_in(Timer::Control, RETRY);
                    return None;
                }
            }
        }
        if self.spare.is_none() {
            self.spare = files::open("/", libc::O_RDONLY).ok();
        }
        None
    }

    /// For the client whose request the last binary had read.
    pub fn readmit(&mut self, reactor: &Reactor, stream: UnixStream) -> Option<ClientId> {
        self.admit(reactor, stream, Stage::Served).map(|_| self.last_id)
    }

    fn admit(&mut self, reactor: &Reactor, mut stream: UnixStream, stage: Stage) -> Option<usize> {
        stream.set_nonblocking(true).ok()?;
        let own = nix::unistd::geteuid().as_raw();
        let is_reader = !sockets::peer(&stream).is_some_and(|peer| [0, own].contains(&peer.uid()));
        if is_reader && !self.has_readers {
            refuse(&mut stream, &DENIED.into());
            return None;
        }
        let crowded = "too many clients: the limit is 64";
        if self.clients.iter().flatten().count() >= MAX_CLIENTS && !self.evict(crowded) {
            refuse(&mut stream, &Failure::busy(crowded));
            return None;
        }
        let slot = self.clients.iter().position(Option::is_none).unwrap_or(self.clients.len());
        reactor.watch(&stream, Token::Client(slot)).ok()?;
        self.last_id += 1;
        self.clients.resize_with(self.clients.len().max(slot + 1), || None);
        self.clients[slot] = Some(Client {
            id: self.last_id,
            stream,
            input: Vec::new(),
            output: Vec::new(),
            stage,
            is_reader,
        });
        Some(slot)
    }

    pub fn set_has_readers(&mut self, has_readers: bool) {
        self.has_readers = has_readers;
    }

    /// For a client that a child answers.
    pub fn let_go(&mut self, reactor: &Reactor, id: ClientId) {
        if let Some(client) = self.slot_of(id).and_then(|slot| self.clients[slot].take()) {
            reactor.unwatch(&client.stream);
        }
    }

    /// Frees the descriptors and memory of every client that can come again.
    pub fn make_room(&mut self) {
        while self.evict("the supervisor is short of descriptors or memory") {}
    }

    /// The client's request, once it is whole.
    pub fn hear(
        &mut self,
        reactor: &mut Reactor,
        slot: usize,
    ) -> Option<(ClientId, Result<Request, Failure>)> {
        self.flush(reactor, slot);
        let client = self.clients.get_mut(slot)?.as_mut()?;
        if !matches!(client.stage, Stage::Asking) {
            if descriptors::is_ready(&client.stream, PollFlags::POLLHUP) {
                self.close(reactor, slot);
            }
            return None;
        }
        let room = (MAX_REQUEST + 1 - client.input.len()) as u64;
        let read = read::append(&mut client.stream, room, &mut client.input);
        let ended = read.map_or_else(|error| error.kind() != ErrorKind::WouldBlock, |_| true);
        let line_end = client.input.iter().position(|byte| *byte == b'\n');
        if line_end.is_none() && !ended {
            return None;
        }
        let input = std::mem::take(&mut client.input);
        client.stage = Stage::Served;
        // It may have left already, which would raise no other event.
        reactor.again(Token::Client(slot));
        let request = match line_end {
            None if input.len() > MAX_REQUEST => Err(TOO_LONG),
            _ => Request::parse(&input[..line_end.unwrap_or(input.len())])
                .ok_or("unknown request; after an upgrade, run: stoker reexec"),
        };
        if client.is_reader && !matches!(request, Ok(Request::Status { .. } | Request::Read(_))) {
            return Some((client.id, Err(DENIED.into())));
        }
        Some((client.id, request.map_err(Failure::invalid)))
    }

    fn send(&mut self, reactor: &mut Reactor, id: ClientId, line: String, last: bool) {
        let Some(slot) = self.slot_of(id) else { return };
        if let Some(client) = self.clients[slot]
            .as_mut()
            .filter(|client| last || client.output.len() < MAX_PROGRESS_BACKLOG)
        {
            client.output.extend(line.bytes().chain([b'\n']));
            if last {
                client.stage = Stage::Answered;
            }
        }
        self.flush(reactor, slot);
    }

    /// `answer` is JSON.
    pub fn answer(&mut self, reactor: &mut Reactor, id: ClientId, answer: Result<String, Failure>) {
        self.send(
            reactor,
            id,
            answer.unwrap_or_else(|failure| to_json(&failure).to_string()),
            true,
        );
    }

    pub fn reply(&mut self, reactor: &mut Reactor, id: ClientId, answer: Result<Reply, Failure>) {
        let encode = |reply| match reply {
            Reply::Done => to_json(&Done {}),
            Reply::Job(job) => to_json(&*job),
            Reply::Changes(changes) => to_json(&*changes),
            Reply::Settings(settings) => settings_to_json(&settings),
        };
        self.answer(reactor, id, answer.map(|reply| encode(reply).to_string()));
    }

    pub fn show_progress(&mut self, reactor: &mut Reactor, id: ClientId, progress: String) {
        self.send(reactor, id, to_json(&Progress { progress }).to_string(), false);
    }

    /// Keeps the request until the status has moved on from `seen`.
    pub fn park(&mut self, id: ClientId, request: Request, seen: u64) {
        if let Some(client) = self.slot_of(id).and_then(|slot| self.clients[slot].as_mut()) {
            client.stage = Stage::Watching(request, seen);
        }
    }

    /// The parked requests that can be answered now.
    pub fn due_watchers(&self, revision: u64) -> Vec<(ClientId, Request)> {
        let due = self.clients.iter().flatten().filter_map(|client| match &client.stage {
            Stage::Watching(request, seen) if *seen != revision => {
                Some((client.id, request.clone()))
            }
            Stage::Asking | Stage::Served | Stage::Watching(..) | Stage::Answered => None,
        });
        due.collect()
    }
}
