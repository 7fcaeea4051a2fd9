//! The run records: one file of fixed slots, a header and then one for each job.
//!
//! A slot lies within one page and is overwritten in place by one call. So a killed supervisor
//! never leaves half a record, and a full runtime folder cannot refuse an update.
//! Each slot is two padded lines of JSON: the record, and the result that a step's runner leaves.

mod convert;
pub mod format;
pub mod migrate;

pub use format::Record;

use super::paths::RuntimeDir;
use super::versioned;
use crate::base::decode::from_json;
use crate::base::error::Explain;
use crate::base::error::Result;
use crate::base::process::{Exit, Process};
use crate::policy::{JobId, Memo};
use crate::protocol::to_json;
use crate::sys::files;
use serde_json::Value;
use std::fs::File;
use std::os::unix::fs::FileExt;

const VERSION: u64 = 1;
const SLOT: usize = 2048;
const RESULT: usize = 128;
pub const RECORD: usize = SLOT - RESULT;

/// One JSON object: the boot's id beside the memo's own fields.
#[derive(Debug, Default, PartialEq)]
pub struct Header {
    pub boot_id: String,
    pub memo: Memo,
}

impl Header {
    fn decode(mut object: Value) -> Option<Self> {
        let boot_id = object.get("boot_id")?.as_str()?.into();
        migrate::memo(&mut object);
        Some(Self { boot_id, memo: from_json(&object)? })
    }
}

#[derive(Debug, Default, PartialEq)]
pub struct Contents {
    /// `None` if there is none, or it is damaged or from a later release.
    pub header: Option<Header>,
    pub records: Vec<(JobId, Record)>,
    pub damaged: bool,
}

pub fn decode(bytes: &[u8]) -> Contents {
    let mut contents = Contents::default();
    for (index, slot) in bytes.chunks(SLOT).enumerate() {
        let line = slot.get(..RECORD).unwrap_or(slot);
        if line.iter().all(|byte| matches!(byte, 0 | b' ' | b'\n')) {
            continue;
        }
        let Some(id) = index.checked_sub(1) else {
            let known = versioned::envelope(line).filter(|(version, _)| *version <= VERSION);
            contents.header = known.and_then(|(_, header)| Header::decode(header));
            contents.damaged |= contents.header.is_none();
            continue;
        };
        match from_json::<Record>(&serde_json::from_slice(line).unwrap_or_default()) {
            Some(record) if is_plausible(&record) => contents.records.push((id, record)),
            Some(_) | None => contents.damaged = true,
        }
    }
    contents
}

/// The name becomes a path, and the pids get signals.
fn is_plausible(record: &Record) -> bool {
    crate::base::names::is_job_name(&record.name)
        && record.processes.iter().flatten().all(|process| process.pid > 1)
        && record.leftovers.iter().all(|[group, _]| group.cast_signed() > 1)
}

pub fn path(runtime: &RuntimeDir) -> String {
    runtime.file("records")
}

pub struct Records(pub File);

impl Records {
    pub fn open(runtime: &RuntimeDir) -> Result<Self> {
        files::open(&path(runtime), libc::O_RDWR | libc::O_CREAT)
            .map(Self)
            .cannot("open", &path(runtime))
    }

    fn put(&self, offset: usize, size: usize, text: &str) -> Result<()> {
        let mut line = [b' '; RECORD];
        let text = text.trim_end().as_bytes();
        if text.len() >= size {
            return Err("a run record is too large".into());
        }
        line[..text.len()].copy_from_slice(text);
        line[size - 1] = b'\n';
        self.0
            .write_all_at(&line[..size], offset as u64)
            .cannot("write", "the run records in the runtime folder")
    }

    pub fn write_header(&self, header: &Header) -> Result<()> {
        let mut object = to_json(&header.memo);
        object["boot_id"] = header.boot_id.as_str().into();
        self.put(0, RECORD, &versioned::encode(VERSION, &object))
    }

    /// One that does not fit goes without what is only for people.
    pub fn encode(mut record: Record) -> String {
        let text = serde_json::to_string(&record).unwrap_or_default();
        if text.len() < RECORD {
            return text;
        }
        record.progress.clear();
        record.repaired.clear();
        for text in record.reload_failure.iter_mut().chain([&mut record.failure]) {
            *text = crate::base::text::one_line(text, 20);
        }
        serde_json::to_string(&record).unwrap_or_default()
    }

    /// An empty `record` frees the slot.
    pub fn write(&self, id: JobId, record: &str) -> Result<()> {
        self.put((id + 1) * SLOT, RECORD, record)
    }

    pub fn write_result(&self, id: JobId, runner: i32, exit: Exit) -> Result<()> {
        let exit = serde_json::to_string(&exit).unwrap_or_default();
        self.put(
            (id + 1) * SLOT + RECORD,
            RESULT,
            &format!("{{\"runner\":{runner},\"exit\":{exit}}}"),
        )
    }

    /// Call it before a runner starts, since pids come round again.
    pub fn clear_result(&self, id: JobId) -> Result<()> {
        self.put((id + 1) * SLOT + RECORD, RESULT, "")
    }

    /// How the step ended, if its runner lived to say.
    pub fn result(&self, id: JobId, runner: Process) -> Option<Exit> {
        let mut line = [0; RESULT];
        self.0.read_exact_at(&mut line, ((id + 1) * SLOT + RECORD) as u64).ok()?;
        let result: serde_json::Value = serde_json::from_slice(&line).ok()?;
        from_json(&result["exit"]).filter(|_| result["runner"] == runner.pid)
    }
}
