//! Runs the image's own Compose, version 2 or 1.

use super::Site;
use super::services::{self, Service};
use crate::base::error::{Explain, Result};
use crate::base::print;
use crate::base::process::Exit;
use crate::base::text::{among, expand, one_line};
use crate::engine::tending::describe::{APP_LABEL, TASK_LABEL};
use crate::protocol::object;
use crate::store::apps::Bundle;
use crate::sys::{files, process, spawn};
use serde_json::Value;

/// Where the docker command looks for version 2, which also runs by itself.
const PLUGINS: &str = "/usr/local/lib/docker/cli-plugins:/usr/local/libexec/docker/cli-plugins:\
                       /usr/lib/docker/cli-plugins:/usr/libexec/docker/cli-plugins";
const PROGRAM: &str = "docker-compose";
/// The first words of the lines in which Compose tells of its progress.
const PROGRESS: &str =
    "Container Network Volume Creating Recreating Starting Stopping Removing Pulling";
const MAX_CAUSE: usize = 600;

/// What Compose has said of a failure, on one line.
fn cause(errors: &str) -> String {
    let is_news = |line: &&str| {
        let first = line.split(' ').next().unwrap_or_default();
        !line.is_empty() && !among(first, PROGRESS) && !line.contains("level=warning")
    };
    let lines: Vec<&str> = errors.lines().map(str::trim).filter(is_news).collect();
    one_line(&lines[lines.len().saturating_sub(4)..].join(" "), MAX_CAUSE)
}

/// The files of one lane's runs of Compose.
pub struct Compose<'a> {
    site: &'a Site,
    lane: &'static str,
}

impl<'a> Compose<'a> {
    pub fn new(site: &'a Site, lane: &'static str) -> Self {
        Self { site, lane }
    }

    fn path(&self, name: &str) -> String {
        self.site.file(&format!("{}.{name}", self.lane))
    }

    fn write(&self, name: &str, text: &str) -> Result<String> {
        let path = self.path(name);
        files::replace(&path, text.as_bytes(), 0o600).map(|()| path)
    }

    /// Returns what it prints.
    fn run(&self, options: &[&str], command: &[&str]) -> Result<String> {
        let Site { plan, variables, .. } = self.site;
        let search = format!("{PLUGINS}:{}", expand::lookup(variables, "PATH").unwrap_or_default());
        let program = process::find_program(PROGRAM, &search).ok_or(
            "this image has no Compose: docker-compose is neither a plugin of docker's nor in PATH",
        )?;
        let words = [&[PROGRAM, "-p", &plan.name], options, command].concat();
        let words: Vec<String> = words.into_iter().map(String::from).collect();
        let host = format!("unix://{}", plan.socket);
        // HOME has the logins for registries. Version 1 gives a slow board only a minute.
        let own = [("HOME", "/root"), ("COMPOSE_HTTP_TIMEOUT", "600"), ("DOCKER_HOST", &host)];
        let mut env: Vec<_> =
            own.iter().map(|(name, value)| ((*name).into(), (*value).into())).collect();
        env.extend_from_slice(variables);

        let (output, errors, parent) =
            (self.write("out", "")?, self.write("err", "")?, process::own_pid());
        let exit = process::wait_for(spawn::fork(&mut |child| {
            let place = |path, number| {
                files::open(path, libc::O_WRONLY)
                    .is_ok_and(|file| child.place(&file, number).is_ok())
            };
            if spawn::die_with(parent) && place(&output, 1) && place(&errors, 2) {
                print::error(&spawn::exec(&program, &words, &env));
            }
            127
        })?);
        let take = |path: &str| {
            let bytes = files::read(path, crate::store::versioned::MAX_SIZE).cannot("read", path);
            files::remove(path);
            bytes.map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
        };
        let (output, errors) = (take(&output)?, take(&errors)?);
        errors.lines().for_each(|line| super::logs::say("compose", line));
        match (exit, cause(&errors)) {
            (Exit::SUCCESS, _) => Ok(output),
            (_, cause) if cause.is_empty() => Err(format!("Compose {exit}").into()),
            (_, cause) => Err(cause.into()),
        }
    }

    /// Fills in `bundle.resolved`, and returns the names of the services whose profiles are active.
    /// `shown` is what to call the compose file.
    pub fn resolve(&self, bundle: &mut Bundle, shown: &str) -> Result<Vec<String>> {
        let (file, dotenv) =
            (self.write("yaml", &bundle.compose)?, self.write("env", &bundle.dotenv)?);
        let options = ["-f", &file, "--env-file", &dotenv, "--project-directory", &bundle.folder];
        let refused =
            |cause: crate::base::error::Error| format!("{shown}: {}", cause.replace(&file, shown));
        bundle.resolved = self.run(&options, &["config"]).map_err(refused)?;
        let all = services::of(&bundle.resolved);
        // Version 1 prints the others too.
        if all.iter().any(|service| service.has("profiles")) {
            return Ok(self
                .run(&options, &["config", "--services"])?
                .lines()
                .map(String::from)
                .collect());
        }
        Ok(all.iter().map(|service| service.name.into()).collect())
    }

    /// Runs a command on the resolved file, with these keys over those of its services.
    fn run_with(&self, bundle: &Bundle, services: Value, command: &[&str]) -> Result<()> {
        let mut overrides = object(&mut [("services", services)]);
        services::top(&bundle.resolved, "version")
            .inspect(|it| overrides["version"] = (*it).into());
        let (file, overrides) =
            (self.write("yaml", &bundle.resolved)?, self.write("json", &overrides.to_string())?);
        self.run(&["-f", &file, "-f", &overrides], command).map(drop)
    }

    /// Compose knows the registries' logins, and the service's platform.
    pub fn pull(&self, bundle: &Bundle, service: &str, image: &str) -> Result<()> {
        let services = object(&mut [(service, object(&mut [("image", image.into())]))]);
        let pulled = self.run_with(bundle, services, &["pull", "-q", service]);
        pulled.map_err(|cause| format!("cannot pull {image}: {cause}").into())
    }

    /// The engine must not start a container by itself, since at a boot it knows no order.
    fn overrides(&self, service: &Service<'_>, image: String) -> Value {
        let labels = &mut [
            (APP_LABEL, self.site.plan.name.as_str().into()),
            (TASK_LABEL, service.is_task().to_string().into()),
        ];
        let mut keys = object(&mut [
            ("image", image.into()),
            ("restart", "no".into()),
            ("labels", object(labels)),
        ]);
        if service.has("pull_policy") {
            keys["pull_policy"] = "never".into();
        }
        if service.has_restart_policy() {
            keys["deploy"]["restart_policy"] =
                object(&mut [("condition", "none".into()), ("max_attempts", 0.into())]);
        }
        keys
    }

    /// Runs a command on a version, with its pinned images.
    pub fn manage(&self, bundle: &Bundle, command: &[&str]) -> Result<()> {
        let mut all = Value::Null;
        for service in services::of(&bundle.resolved) {
            if let Some(pin) = bundle.pins.iter().find(|pin| pin.service == service.name) {
                all[service.name] = self.overrides(&service, self.site.kept_name(pin));
            }
        }
        self.run_with(bundle, all, command)
    }
}
