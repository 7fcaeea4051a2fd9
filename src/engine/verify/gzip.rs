//! The bytes of a gzip file, as a stream. Its callers have checksums of their own.

use miniz_oxide::inflate::stream::{InflateState, inflate};
use miniz_oxide::{DataFormat, MZFlush, MZStatus};
use std::io::{self, BufRead, ErrorKind, Read};

pub const MAGIC: [u8; 3] = [0x1f, 0x8b, 8];
const HAS_HEADER_CRC: u8 = 0x02;
const HAS_EXTRA: u8 = 0x04;
const HAS_NAME: u8 = 0x08;
const HAS_COMMENT: u8 = 0x10;

pub struct Reader<'a> {
    source: &'a mut dyn BufRead,
    /// `None` between two members of the file.
    member: Option<Box<InflateState>>,
}

impl<'a> Reader<'a> {
    pub fn new(source: &'a mut dyn BufRead) -> io::Result<Self> {
        let mut reader = Self { source, member: None };
        reader.begin_member()?;
        Ok(reader)
    }

    fn begin_member(&mut self) -> io::Result<()> {
        let mut header = [0; 10];
        self.source.read_exact(&mut header)?;
        if header[..3] != MAGIC {
            return Err(ErrorKind::InvalidData.into());
        }
        let has = |flag: u8| header[3] & flag != 0;
        let mut word = [0; 2];
        if has(HAS_EXTRA) {
            self.source.read_exact(&mut word)?;
            self.source.read_exact(&mut vec![0; u16::from_le_bytes(word).into()])?;
        }
        for _ in [HAS_NAME, HAS_COMMENT].into_iter().filter(|flag| has(*flag)) {
            self.source.skip_until(0)?;
        }
        if has(HAS_HEADER_CRC) {
            self.source.read_exact(&mut word)?;
        }
        self.member = Some(InflateState::new_boxed(DataFormat::Raw));
        Ok(())
    }
}

impl Read for Reader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while !buffer.is_empty() {
            let input = self.source.fill_buf()?;
            let Some(member) = &mut self.member else {
                if input.is_empty() {
                    break;
                }
                self.begin_member()?;
                continue;
            };
            let step = inflate(member, input, buffer, MZFlush::None);
            self.source.consume(step.bytes_consumed);
            if step.status.map_err(|_| ErrorKind::InvalidData)? == MZStatus::StreamEnd {
                self.member = None;
                self.source.read_exact(&mut [0; 8])?;
            } else if step.bytes_consumed == 0 && step.bytes_written == 0 {
                return Err(ErrorKind::UnexpectedEof.into());
            }
            if step.bytes_written > 0 {
                return Ok(step.bytes_written);
            }
        }
        Ok(0)
    }
}
