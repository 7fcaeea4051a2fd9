//! Reads a log as lines, each with the time at which it began.

use super::log;
use super::times;
use crate::base::text::one_line;
use crate::base::time::Time;
use crate::plan::settings::Secrets;
use crate::protocol::LogPosition;

/// A line that has not ended by this length is given as it is.
const MAX_LINE: usize = 64 << 10;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Line {
    pub start: LogPosition,
    /// Since boot. `None` if an older release stored the line, or the runtime folder was full.
    pub time: Option<Time>,
    /// Without its end.
    pub text: Vec<u8>,
    has_ended: bool,
}

impl Line {
    /// Fit to be shown and stored. One that may have been cut may hold a part of a secret.
    pub fn masked(&self, secrets: &Secrets) -> String {
        let text = if self.has_ended && (self.start.offset > 0 || self.start.generation == 0) {
            secrets.mask(&String::from_utf8_lossy(&self.text))
        } else {
            secrets.mask_excerpt(&self.text, 0)
        };
        one_line(&text, usize::MAX)
    }
}

pub struct Reader {
    folder: String,
    at: LogPosition,
    unfinished: Option<Line>,
    /// Output has been rotated away unread. It is for the caller to clear.
    pub skipped: bool,
}

impl Reader {
    pub fn new(folder: String, at: LogPosition) -> Self {
        Self { folder, at, unfinished: None, skipped: false }
    }

    /// Where the first line that has not been given begins.
    pub fn position(&self) -> LogPosition {
        self.unfinished.as_ref().map_or(self.at, |line| line.start)
    }

    /// The lines that have come since the last call. With `is_last`, one that has not ended too.
    pub fn read(&mut self, is_last: bool) -> Vec<Line> {
        let (parts, skipped) = log::parts(&self.folder, &mut self.at);
        let mut lines = Vec::new();
        if skipped {
            (self.unfinished, self.skipped) = (None, true);
        }
        for (mut start, bytes) in parts {
            // Read after the bytes, so that it has the stamps of them all.
            let mut stamps = times::read(&self.folder, start.generation).into_iter().peekable();
            let mut time = None;
            for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
                while let Some((_, next)) = stamps.next_if(|(offset, _)| *offset <= start.offset) {
                    time = time.max(Some(next));
                }
                let line = self.unfinished.get_or_insert(Line { start, time, ..Line::default() });
                line.text.extend(piece);
                start.offset += piece.len() as u64;
                line.has_ended = line.text.pop_if(|end| *end == b'\n').is_some();
                if line.has_ended {
                    lines.extend(self.unfinished.take());
                }
            }
        }
        // The first has lost its start, unless it is all that there is.
        if skipped && lines.len() + usize::from(self.unfinished.is_some()) > 1 {
            lines.remove(0);
        }
        lines.extend(self.unfinished.take_if(|line| is_last || line.text.len() >= MAX_LINE));
        lines
    }
}

/// The last `count` lines of a log.
pub fn last(folder: String, count: usize) -> Vec<Line> {
    let start = log::start_of_last(&folder, count);
    let mut lines = Reader::new(folder, start).read(true);
    lines.drain(..lines.len().saturating_sub(count));
    lines
}
