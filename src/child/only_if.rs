//! Tries a job's `only_if`.

use super::{Launch, Report, SETUP_FAILED};
use crate::base::error::Result;
use crate::base::process::Exit;
use crate::plan::Test;
use crate::policy::NOT_APPLICABLE;
use crate::sys::{files, process, spawn};

impl Launch<'_> {
    pub(super) fn test(self) -> Result<i32> {
        for test in &self.job.spec.only_if {
            if let Some(cause) = self.objection(test)? {
                Report::Failure(&cause).send(self.channel);
                return Ok(NOT_APPLICABLE);
            }
        }
        Ok(0)
    }

    fn objection(self, test: &Test) -> Result<Option<String>> {
        let (holds, subject, otherwise) = match test {
            Test::Exists(path) => (files::exists(path), path, "does not exist"),
            Test::Absent(path) => (!files::exists(path), path, "exists"),
            Test::NotEmpty(path) => {
                let has_bytes =
                    std::fs::metadata(path).is_ok_and(|file| file.is_file() && file.len() > 0);
                (has_bytes || !files::list(path).is_empty(), path, "is empty or absent")
            }
            Test::Executable(path) => {
                (process::find_program(path, "").is_some(), path, "is no executable file")
            }
            Test::Command(command) => {
                let pid = spawn::fork(&mut |_| {
                    self.exec(command, true, &[]).unwrap_or_else(|cause| self.fail(&cause))
                })?;
                return match process::wait_for(pid) {
                    Exit::SUCCESS => Ok(None),
                    // It has given no answer, so it is asked again.
                    exit @ (Exit::Code(SETUP_FAILED | 255) | Exit::Signal(_) | Exit::Unknown) => {
                        Err(format!("{} {exit}", command[0]).into())
                    }
                    exit @ Exit::Code(_) => Ok(Some(format!("{} {exit}", command[0]))),
                };
            }
        };
        Ok((!holds).then(|| format!("{subject} {otherwise}")))
    }
}
