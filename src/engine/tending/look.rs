//! Waits for the engine's events, and then describes the containers that they name.

use super::describe::{self, text};
use super::{Engine, device};
use crate::base::error::{Explain, Result};
use crate::base::time::{Span, Time};
use crate::engine::{api, verify};
use crate::policy::{Look, NewsKind, Rules, Sight, Surroundings};
use crate::sys::clock;
use serde_json::Value;
use std::io::{BufRead, BufReader, ErrorKind};
use std::os::unix::net::UnixStream;

/// Health checks make three events each, which the engine is asked to leave out.
const FILTER: &str = r#"{"type":["container"],"event":["create","start","kill","stop","die","destroy","remove","pause","unpause","rename","update","health_status"]}"#;
/// Between two looks at the surroundings.
const PERIOD: Span = Span::seconds(10);
/// Events come in bursts, which are answered together.
const BURST: Span = Span(100);
/// Events have their times in nanoseconds.
const SECOND: u64 = 1_000_000_000;
const MAX_CONTAINERS: usize = 1024;

struct Events {
    stream: BufReader<UnixStream>,
    /// What has come of the next event.
    line: Vec<u8>,
}

impl Events {
    /// `cursor` is in nanoseconds since 1970.
    fn open(socket: &str, cursor: u64) -> Result<Self> {
        let filter = api::escape(FILTER);
        let (seconds, nanoseconds) = (cursor / SECOND, cursor % SECOND);
        let path = format!("/events?since={seconds}.{nanoseconds:09}&filters={filter}");
        Ok(Self { stream: api::follow(socket, &path)?, line: Vec::new() })
    }

    fn next_before(&mut self, end: Time) -> Result<Option<Value>> {
        let timeout = (end - clock::now()).max(Span(1)).duration();
        let read = (self.stream.get_ref().set_read_timeout(Some(timeout)))
            .and_then(|()| self.stream.read_until(b'\n', &mut self.line));
        match read {
            Err(error) if error.kind() == ErrorKind::WouldBlock => Ok(None),
            Ok(0) => Err("the engine has ended its events".into()),
            read => {
                read.cannot("read", "the engine's events")?;
                Ok(Some(verify::json::decode(&std::mem::take(&mut self.line))))
            }
        }
    }
}

impl Engine<'_> {
    pub fn look(&self, look: &Look) -> Result<Sight> {
        let cursor = look.cursor.unwrap_or_else(|| clock::date_ms() * 1_000_000);
        let (events, surroundings) = match look.cursor {
            Some(cursor) => self.wait(cursor, look)?,
            None => (Vec::new(), self.surroundings()),
        };
        let is_complete =
            look.cursor.is_none() || surroundings.name_servers != look.surroundings.name_servers;
        let last = events.iter().rev().find_map(|event| event["timeNano"].as_u64());
        let cursor = last.map_or(cursor, |time| time + 1);
        let mut sight = Sight { cursor, is_complete, surroundings, ..Sight::default() };
        let mut ids = if is_complete { self.list()? } else { look.doubtful.clone() };
        for id in events.iter().map(|event| text(&event["Actor"]["ID"])) {
            if verify::is_id(id.as_bytes()) && ids.iter().all(|known| known != id) {
                ids.push(id.into());
            }
        }
        ids.into_iter().for_each(|id| self.add(id, &events, &mut sight));
        if look.cursor.is_none() {
            sight.misfit = self.get("/info").ok().as_ref().and_then(device::misfit);
        }
        if clock::now() >= look.firewall_at {
            sight.rules = Some(device::rules());
            // An engine that has never had rules is not asked.
            let is_missed = sight.rules == Some(Rules::Absent) && look.firewall_at > Time(0);
            sight.has_live_restore = is_missed && self.get("/info")?["LiveRestoreEnabled"] == true;
        }
        Ok(sight)
    }

    fn wait(&self, cursor: u64, look: &Look) -> Result<(Vec<Value>, Surroundings)> {
        let (mut stream, mut events) = (Events::open(self.socket, cursor)?, Vec::new());
        // podman rounds the time that it is given. A much earlier event is new: the clock was set back.
        let is_repeated = |time| (cursor.saturating_sub(SECOND)..cursor).contains(&time);
        loop {
            // The events that have been kept need a moment to come, however late it is.
            let now = clock::now();
            let mut end = look.until.clamp(now + BURST, now + PERIOD);
            while let Some(event) = stream.next_before(end)? {
                if event["timeNano"].as_u64().is_some_and(is_repeated) {
                    continue;
                }
                end = end.min(clock::now() + BURST);
                events.push(event);
                if events.len() == MAX_CONTAINERS {
                    break;
                }
            }
            let surroundings = self.surroundings();
            if !events.is_empty() || surroundings != look.surroundings || clock::now() >= look.until
            {
                return Ok((events, surroundings));
            }
        }
    }

    fn get(&self, path: &str) -> Result<Value> {
        let answer = api::call(self.socket, "GET", path, api::TIMEOUT)?;
        answer.ok_or_else(|| format!("the engine has no {path}").into())
    }

    fn list(&self) -> Result<Vec<String>> {
        let list = self.get("/containers/json?all=1")?;
        let list = list.as_array().ok_or("the engine's answer is no list of containers")?;
        if list.len() > MAX_CONTAINERS {
            return Err("there are too many: the limit is 1024".into());
        }
        let ids = list.iter().map(|container| text(&container["Id"]));
        Ok(ids.filter(|id| verify::is_id(id.as_bytes())).map(String::from).collect())
    }

    /// After a power cut in the middle of a container's start or stop, Docker reserves its ports again,
    /// removes its endpoint, and does not give them back until it restarts.
    fn can_free(&self, port: u64) -> Option<bool> {
        let has_port = |container: &Value| {
            let published = container["Ports"].as_array();
            published.is_some_and(|all| all.iter().any(|it| it["PublicPort"] == port))
        };
        let is_held = self.get("/containers/json").ok()?.as_array()?.iter().any(has_port);
        Some(!is_held && self.get("/info").ok()?["LiveRestoreEnabled"] == true)
    }

    fn add(&self, id: String, events: &[Value], sight: &mut Sight) {
        let inspected = self.inspect(&id);
        let description = inspected.as_ref().ok().and_then(Option::as_ref);
        let own = events.iter().filter(|event| event["Actor"]["ID"] == id);
        let news = own.map(|event| describe::news(event, description.unwrap_or(&Value::Null)));
        sight.news.extend(news.filter(|news| news.kind != NewsKind::Other));
        let name_servers = &sight.surroundings.name_servers;
        match inspected {
            Ok(Some(it)) => {
                let mut container = describe::container(&id, &it, name_servers);
                let port = describe::denied_port(text(&it["State"]["Error"]));
                container.lacks_free_port = port.is_some_and(|it| self.can_free(it) == Some(true));
                sight.containers.push(container);
            }
            Ok(None) => sight.gone.push(id),
            Err(_) => sight.unanswered.push(id),
        }
    }
}
