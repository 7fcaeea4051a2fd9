//! `update` and `rollback`, which talk to an app's keeper.

use super::{Args, Outcome};
use crate::base::error::Explain;
use crate::base::print::say;
use crate::base::read;
use crate::base::text::printable;
use crate::base::time::Span;
use crate::client::Client;
use crate::protocol::{
    AppAnswer, AppRequest, AppVerb, Failure, JobState, JobStatus, decode, to_json,
};
use crate::store::apps::socket;
use crate::store::paths::RuntimeDir;
use crate::sys::{clock, process};
use std::io::Write;
use std::net::Shutdown;
use std::os::unix::net::UnixStream;

const PAUSE: Span = Span(250);
/// How long a supervisor or a keeper that has gone is waited for.
const GRACE: Span = Span::seconds(15);
/// A keeper that has failed more often is not waited for.
const FLAPPING: u32 = 3;

/// `None` if no keeper answers.
fn ask(dir: &RuntimeDir, app: &str, request: &AppRequest) -> Option<AppAnswer> {
    let (mut stream, mut answer) = (UnixStream::connect(socket(dir, app)).ok()?, Vec::new());
    stream.write_all(to_json(request).to_string().as_bytes()).ok()?;
    stream
        .shutdown(Shutdown::Write)
        .and_then(|()| read::append_all(&mut stream, &mut answer))
        .ok()?;
    decode(&answer)
}

pub fn update(args: &Args) -> Outcome {
    let absolute = |path: &str| {
        std::path::absolute(path).cannot("find", path).map(|it| it.to_string_lossy().into_owned())
    };
    let compose =
        args.value("compose").ok_or_else(|| Failure::invalid("update needs --compose FILE"))?;
    let images = args.values("images").map(absolute).collect::<Result<_, _>>()?;
    run(args, AppRequest { verb: AppVerb::Update, ticket: 0, compose: absolute(compose)?, images })
}

pub fn rollback(args: &Args) -> Outcome {
    run(args, AppRequest { verb: AppVerb::Rollback, ..AppRequest::default() })
}

/// Has each app look whether its configured files have changed.
pub fn reread(client: &mut Client) -> Outcome {
    let request = AppRequest { verb: AppVerb::Reread, ticket: 1, ..AppRequest::default() };
    for app in client.status(None)?.apps.as_object().into_iter().flat_map(|all| all.keys()) {
        ask(&client.dir, app, &request);
    }
    Ok(())
}

/// Fails unless a keeper of the app runs, or is about to.
fn check_keeper(client: &mut Client, app: &str) -> Outcome {
    let status = client.status(Some(app))?;
    if status.apps[app].is_null() {
        return Err(Failure::invalid(format!("{app} is no app")));
    }
    let is_off = |job: &&JobStatus| {
        job.state == JobState::Stopped || (job.state == JobState::Backoff && job.failed > FLAPPING)
    };
    let job = status.jobs.first().filter(is_off);
    job.map_or(Ok(()), |job| {
        Err(Failure::invalid(format!(
            "{app} does not run: {}",
            job.reason.as_deref().unwrap_or_default()
        )))
    })
}

fn run(args: &Args, mut request: AppRequest) -> Outcome {
    let (mut client, app) = (Client::new(args.runtime_dir()), &args.words[0]);
    check_keeper(&mut client, app)?;
    client.grace = GRACE;
    request.ticket = clock::date_ms() << 22 | u64::from(process::own_pid().unsigned_abs());
    loop {
        match ask(&client.dir, app, &request) {
            Some(AppAnswer { exit: Some(0), text }) => {
                say!("{app}: {}", printable(&text));
                return Ok(());
            }
            Some(AppAnswer { exit: Some(exit), text }) => {
                return Err(Failure::new(exit, format!("{app}: {}", printable(&text))));
            }
            Some(AppAnswer { exit: None, text }) => {
                request.verb = AppVerb::Ask;
                if !text.is_empty() {
                    client.show(format!("{app}: {text}"));
                }
            }
            None => {
                client.show(format!("waiting for {app} to start"));
                check_keeper(&mut client, app)?;
            }
        }
        std::thread::sleep(PAUSE.duration());
    }
}
