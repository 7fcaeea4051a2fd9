//! The keys that say what a job's processes start with.

use crate::base::duration;
use crate::base::text::env_file;
use crate::config::field::{Field, Table};
use crate::plan::{Context, Directory, Scheduling};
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

const MAX_CPUS: i32 = 1024;

pub fn variable_keys(table: &Table<'_>, context: &mut Context) {
    context.env = table.get("env").map(|field| env(&field)).unwrap_or_default();
    context.env_files = each(table, "env_files", env_file);
}

/// Who its processes are, and what they inherit.
pub fn identity_keys(table: &Table<'_>, context: &mut Context) {
    variable_keys(table, context);
    context.user = table.read("user", Field::word);
    context.group = table.read("group", Field::word);
    context.groups = each(table, "groups", Field::word);
    context.directory = table.read("directory", Field::path);
    context.umask = table.read("umask", Field::mode);
    context.nice = table.read("nice", |field| field.integer(-20, 19));
    context.oom_score_adj = table.read("oom_score_adj", |field| field.integer(-1000, 1000));
    context.limits = table.read("limits", |field| Table::within(field, limits)).unwrap_or_default();
}

/// What is set up around them.
pub fn surroundings_keys(table: &Table<'_>, context: &mut Context) {
    context.keep_root = table.read("keep_root", Field::flag).unwrap_or(false);
    context.directories = table.list("directories", directory);
    context.resources = table.read("resources", resources).unwrap_or_default();
    context.scheduling = table.read("scheduling", scheduling);
    context.tty = table.read("tty", Field::path);
    context.ignore_sigpipe = table.read("ignore_sigpipe", Field::flag).unwrap_or(false);
    #[cfg(feature = "confine")]
    {
        context.confine = table.read("confine", super::confine::decode);
    }
    #[cfg(not(feature = "confine"))]
    if let Some(field) = table.get("confine") {
        field.error(
            "this stoker was built without the feature \"confine\", and cannot confine a job",
        );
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

fn directory(table: &Table<'_>) -> Option<Directory> {
    Some(Directory {
        mode: table.read("mode", Field::mode),
        user: table.read("user", Field::word),
        group: table.read("group", Field::word),
        path: table.require("path").and_then(|field| {
            let path = Some(field.path()?).filter(|path| !path.trim_matches(['/', '.']).is_empty());
            field.expect(path, "a folder other than /")
        })?,
    })
}

type Cap = fn(&Field<'_>) -> Option<String>;

fn resources(field: &Field<'_>) -> Option<Vec<(&'static str, String)>> {
    const CAPS: [(&str, &str, Cap); 6] = [
        ("memory_max", "memory.max", memory),
        ("memory_high", "memory.high", memory),
        ("cpu_max", "cpu.max", cpu_share),
        ("tasks_max", "pids.max", tasks),
        ("cpu_weight", "cpu.weight", weight),
        ("io_weight", "io.weight", weight),
    ];
    let table = field.table()?;
    let mut caps = Vec::new();
    for (key, file, read) in CAPS {
        let field = table.get(key).filter(|field| field.value != "max" || key.ends_with("weight"));
        caps.extend(field.and_then(|field| read(&field)).map(|value| (file, value)));
    }
    table.finish();
    Some(caps)
}

fn percent(text: &str, max: u32) -> Option<u32> {
    text.strip_suffix('%')?.trim_end().parse().ok().filter(|share| (1..=max).contains(share))
}

fn memory(field: &Field<'_>) -> Option<String> {
    let text = field.word()?;
    // `memory_max = 64` is a slip, and nothing could start under it.
    let size = duration::parse_size(&text).filter(|size| *size >= 64 << 10);
    let value = size.map(|size| size.to_string());
    let value = value.or_else(|| Some(format!("{}%", percent(&text, 100)?)));
    field.expect(value, "a size of \"64K\" or more, a share of the RAM such as \"25%\", or \"max\"")
}

fn tasks(field: &Field<'_>) -> Option<String> {
    let text = field.word()?;
    let count = text.parse::<u32>().ok().filter(|count| (1..=1 << 21).contains(count));
    let value =
        count.map(|count| count.to_string()).or_else(|| Some(format!("{}%", percent(&text, 100)?)));
    field.expect(
        value,
        "a number above 0, a share of the system's limit such as \"25%\", or \"max\"",
    )
}

fn cpu_share(field: &Field<'_>) -> Option<String> {
    let share = percent(&field.word()?, 100_000).map(|share| format!("{} 100000", share * 1000));
    field.expect(share, "a whole share of one CPU, such as \"50%\", or \"max\"")
}

fn weight(field: &Field<'_>) -> Option<String> {
    Some(field.integer(1, 10_000)?.to_string())
}

fn scheduling(field: &Field<'_>) -> Option<Box<Scheduling>> {
    use libc::{SCHED_BATCH, SCHED_FIFO, SCHED_IDLE, SCHED_OTHER, SCHED_RR};
    let table = field.table()?;
    let policy = table.read("policy", |field| {
        let index = field.choice(&["other", "batch", "idle", "fifo", "rr"])?;
        Some([SCHED_OTHER, SCHED_BATCH, SCHED_IDLE, SCHED_FIFO, SCHED_RR][index])
    });
    let realtime = matches!(policy, Some(SCHED_FIFO | SCHED_RR));
    let priority = table.get("priority").and_then(|field| match realtime {
        true => field.integer(1, 99),
        false => field.expect((field.value == 0).then_some(0), "0, or policy \"fifo\" or \"rr\""),
    });
    let class = table.read("io_class", |field| {
        Some([1, 2, 3][field.choice(&["realtime", "best-effort", "idle"])?])
    });
    let level = table.read("io_priority", |field| field.integer(0, 7));
    let cpus = table.get("cpus").map(|field| field.items()).unwrap_or_default();
    let cpus = cpus.iter().filter_map(|cpu| cpu.integer(0, MAX_CPUS - 1));
    let scheduling = Scheduling {
        cpu: policy.map(|policy| (policy, priority.unwrap_or(realtime.into()))),
        io: class.or(level).map(|_| (class.unwrap_or(2), level.unwrap_or(4))),
        cpus: cpus.map(i32::unsigned_abs).collect(),
    };
    table.finish();
    Some(Box::new(scheduling))
}
