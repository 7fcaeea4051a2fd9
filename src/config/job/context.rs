//! The keys that say what a job's processes start with.

use crate::base::duration;
use crate::base::text::env_file;
use crate::config::field::{Field, Table};
use crate::plan::Context;
use crate::sys::limits::Limit;
use nix::sys::resource::Resource;

const RESOURCES: [(&str, Resource); 16] = [
    ("nofile", Resource::RLIMIT_NOFILE),
    ("nproc", Resource::RLIMIT_NPROC),
    ("core", Resource::RLIMIT_CORE),
    ("memlock", Resource::RLIMIT_MEMLOCK),
    ("stack", Resource::RLIMIT_STACK),
    ("as", Resource::RLIMIT_AS),
    ("data", Resource::RLIMIT_DATA),
    ("fsize", Resource::RLIMIT_FSIZE),
    ("cpu", Resource::RLIMIT_CPU),
    ("rss", Resource::RLIMIT_RSS),
    ("locks", Resource::RLIMIT_LOCKS),
    ("sigpending", Resource::RLIMIT_SIGPENDING),
    ("msgqueue", Resource::RLIMIT_MSGQUEUE),
    ("nice", Resource::RLIMIT_NICE),
    ("rtprio", Resource::RLIMIT_RTPRIO),
    ("rttime", Resource::RLIMIT_RTTIME),
];

pub fn decode(table: &Table<'_>) -> Context {
    Context {
        env: table.get("env").map(|field| env(&field)).unwrap_or_default(),
        env_files: each(table, "env_files", env_file),
        user: table.read("user", Field::word),
        group: table.read("group", Field::word),
        groups: each(table, "groups", Field::word),
        directory: table.read("directory", Field::path),
        umask: table.read("umask", Field::mode),
        nice: table.read("nice", |field| field.integer(-20, 19)),
        oom_score_adj: table.read("oom_score_adj", |field| field.integer(-1000, 1000)),
        limits: table.read("limits", |field| Table::within(field, limits)).unwrap_or_default(),
    }
}

fn each<'a>(
    table: &Table<'a>,
    key: &'a str,
    read: fn(&Field<'a>) -> Option<String>,
) -> Vec<String> {
    table.get(key).map(|field| field.items()).unwrap_or_default().iter().filter_map(read).collect()
}

fn env(field: &Field<'_>) -> Vec<(String, String)> {
    let mut env = Vec::new();
    for (name, value) in field.entries() {
        if env_file::is_name(name) {
            env.extend(value.text().map(|text| (name.into(), text)));
        } else {
            value.error("a variable's name is letters, digits and _, and starts with no digit");
        }
    }
    env
}

fn env_file(field: &Field<'_>) -> Option<String> {
    let path = Some(field.text()?).filter(|path| path.starts_with('/') || path.starts_with("-/"));
    field.expect(path, "an absolute path, after a \"-\" if the file may be absent")
}

fn limits(table: &Table<'_>) -> Option<Vec<Limit>> {
    let limit = |&(name, resource): &(&'static str, Resource)| {
        let field = table.get(name)?;
        let text = field.word()?;
        let (soft, hard) = text.split_once(':').unwrap_or((&text, &text));
        let pair = amount(soft).zip(amount(hard)).filter(|(soft, hard)| soft <= hard);
        let (soft, hard) =
            field.expect(pair, "\"max\", a number, or \"SOFT:HARD\" with SOFT at most HARD")?;
        Some(Limit { name, resource, soft, hard })
    };
    Some(RESOURCES.iter().filter_map(limit).collect())
}

fn amount(text: &str) -> Option<u64> {
    if text == "max" { Some(Limit::MAX) } else { duration::parse_size(text) }
}
