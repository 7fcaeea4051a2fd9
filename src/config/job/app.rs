//! The `[app.NAME]` tables. Each becomes a service that runs the app's keeper.

use super::{Draft, context, draft, shared_keys};
use crate::base::time::Span;
use crate::config::field::{Field, Table};
use crate::plan::settings::Schema;
use crate::plan::{App, Containers, Hook, Job, Ready};

const KEEPER: &str = "builtin:app";

/// The name goes into those of Compose's project and of images.
fn is_app_name(name: &str) -> bool {
    let is_plain = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit();
    name.split(['-', '_']).all(|part| !part.is_empty() && part.bytes().all(is_plain))
}

pub fn decode<'a>(
    name: &str,
    field: Field<'a>,
    engine: Option<&Containers>,
    schema: &Schema,
) -> Draft<'a> {
    draft(name, field, &|table, job| {
        if !is_app_name(name) {
            table
                .field
                .error("an app's name is small letters and digits, with single - or _ between");
        }
        let what = "an engine to run it: a preset such as \"docker\", or a [containers] table";
        keys(table, job, table.field.expect(engine, what), schema);
    })
}

fn keys(table: &Table<'_>, job: &mut Job, engine: Option<&Containers>, schema: &Schema) {
    let images = table.get("images").map(|field| field.items()).unwrap_or_default();
    job.app = Some(Box::new(App {
        name: job.name.clone(),
        compose: table.require("compose").and_then(|field| field.path()).unwrap_or_default(),
        images: images.iter().filter_map(Field::path).collect(),
        settle: table.read("settle", Field::span).unwrap_or(Span::seconds(60)),
        deadline: table.span_or("deadline", Span::seconds(600)),
        socket: engine.map(|engine| engine.socket.clone()).unwrap_or_default(),
        root: engine.and_then(|engine| engine.root.clone()),
    }));
    context::variable_keys(table, &mut job.context);
    job.fingerprint = table.fingerprint();
    shared_keys(table, job, schema);
    job.autostart = table.flag_or("autostart", true);
    job.needs.extend(engine.map(|engine| engine.service.clone()));
    job.command = vec![KEEPER.into()];
    job.ready = Ready::Notify;
    job.kill_all = true;
    job.judges_image = true;
    let command = vec![KEEPER.into(), "stopped".into()];
    job.post_stop = vec![Hook { command, optional: true, privileged: false }];
}
