//! Requests to an app, and what it says of itself.

use super::{App, Keeper, Purpose, Source};
use crate::protocol::{AppAnswer, AppReport, AppRequest, AppVerb, FAILURE, INVALID, UpdateResult};

impl App {
    pub fn request(&mut self, request: AppRequest, keeper: &mut dyn Keeper) -> AppAnswer {
        let AppRequest { verb, ticket, compose, images } = request;
        // The configured files are taken up again afterwards.
        let is_fetching = self.wish.is_some_and(|wish| wish.purpose != Purpose::Configured);
        let is_on_trial = self.record.trial.is_some();
        match (verb, self.record.previous) {
            (AppVerb::Ask, _) => {}
            (AppVerb::Reread, _) => {
                self.source = keeper.stamp();
                self.configuring.at = keeper.now();
            }
            (AppVerb::Update, _) if is_on_trial => {
                return refusal(
                    "another update is on trial; wait for its verdict, or see stoker rollback",
                );
            }
            (AppVerb::Rollback, _) if is_on_trial => {
                self.rollback = ticket;
                self.undo("a rollback was asked for", keeper);
            }
            (AppVerb::Update | AppVerb::Rollback, _) if is_fetching => {
                return refusal("another version is being fetched; stoker restart would end that");
            }
            (AppVerb::Update, _) => {
                self.fetch(Purpose::Update, ticket, Source::Files { compose, images }, keeper)
            }
            (AppVerb::Rollback, None) => return refusal("there is no earlier version"),
            (AppVerb::Rollback, Some(previous)) => {
                self.rollback = ticket;
                self.fetch(Purpose::Rollback, ticket, Source::Again(previous), keeper);
            }
        }
        self.advance(keeper);
        self.answer(ticket)
    }

    fn answer(&self, ticket: u64) -> AppAnswer {
        let under_way = || AppAnswer { exit: None, text: self.activity() };
        let is_rollback = ticket == self.rollback;
        let is_known = ticket == self.record.ticket || is_rollback;
        match (&self.refusal, &self.record.last_update) {
            _ if self.wish.is_some_and(|wish| wish.ticket == ticket) => under_way(),
            (Some((refused, cause)), _) if *refused == ticket => refusal(cause),
            _ if is_known && (self.record.trial.is_some() || self.settling_until.is_some()) => {
                under_way()
            }
            (_, Some(update)) if is_known => {
                let is_wanted = is_rollback || update.result == UpdateResult::Kept;
                let (is_sound, mut text) = (self.standing().is_sound(), update.reason.clone());
                if !is_sound {
                    text += &format!("; but now {}", self.project.obstacle());
                }
                AppAnswer { exit: Some(if is_wanted && is_sound { 0 } else { FAILURE }), text }
            }
            _ => AppAnswer {
                exit: Some(INVALID),
                text: "the request was interrupted; see stoker status".into(),
            },
        }
    }

    /// What it is doing or waiting for. Empty while all is well.
    pub fn activity(&self) -> String {
        let is_sound = self.standing().is_sound();
        match (self.wish.map(|wish| wish.purpose), self.record.trial) {
            (Some(Purpose::Variables(_)), _) => "taking up its settings".into(),
            (Some(_), _) => "fetching a version".into(),
            (None, Some(_)) if is_sound => {
                format!("on trial: it has to stay sound for {}", self.terms.settle)
            }
            (None, Some(_)) => format!("on trial: {}", self.project.obstacle()),
            (None, None) if self.record.current.is_none() => "it has no version yet".into(),
            (None, None) if !is_sound => self.project.obstacle(),
            (None, None) if self.record.is_outdated => {
                "its compose file has failed its trial, so the version before runs".into()
            }
            (None, None) => String::new(),
        }
    }

    pub fn report(&self) -> AppReport {
        let (standing, on_trial) = (self.standing(), self.record.trial.is_some());
        let retried = [&self.storing, &self.resolving, &self.configuring];
        AppReport {
            // What needs the app must not wait for ever for settings that Compose refuses.
            is_up: self.project.standing().is_sound()
                && (standing.is_sound() || self.resolving.failures > 0),
            sound_since: standing.is_sound().then_some(standing.sound_since),
            is_busy: on_trial || self.wish.is_some() || self.settling_until.is_some(),
            on_trial,
            refuses_settings: self.resolving.failures > 1,
            is_outdated: self.record.is_outdated || self.is_to_configure(),
            trouble: retried
                .iter()
                .find_map(|it| it.cause.clone())
                .or_else(|| self.project.trouble()),
            last_update: self.record.last_update.clone(),
            has_news: false,
        }
    }
}

fn refusal(cause: &str) -> AppAnswer {
    AppAnswer { exit: Some(INVALID), text: format!("nothing has changed: {cause}") }
}
