//! sd_notify datagrams: assignments, one a line. Unknown ones are ignored.

use crate::base::text::one_line;
use crate::base::time::Span;

pub const MAX_MESSAGE: usize = 4096;
pub const MAX_STATUS: usize = 160;
#[cfg(feature = "apps")]
pub const APP_REPORT: &str = "X_STOKER_APP";

#[derive(Clone, Debug, PartialEq)]
pub enum Notice {
    Ready,
    Status(String),
    WatchdogPing,
    WatchdogTrigger,
    WatchdogPeriod(Span),
    Reloading,
    Stopping,
    /// It needs this long from now.
    Extend(Span),
    MainPid(i32),
    #[cfg(feature = "apps")]
    App(Box<super::AppReport>),
}

pub fn parse(message: &[u8]) -> Vec<Notice> {
    String::from_utf8_lossy(message).lines().filter_map(notice).collect()
}

fn notice(line: &str) -> Option<Notice> {
    Some(match line.split_once('=')? {
        ("READY", "1") => Notice::Ready,
        ("STATUS", text) => Notice::Status(one_line(text, MAX_STATUS)),
        ("WATCHDOG", "1") => Notice::WatchdogPing,
        ("WATCHDOG", "trigger") => Notice::WatchdogTrigger,
        ("WATCHDOG_USEC", micros) => Notice::WatchdogPeriod(match micros.parse::<u64>().ok()? {
            0 => Span::NEVER,
            micros => Span(micros.div_ceil(1000)),
        }),
        ("RELOADING", "1") => Notice::Reloading,
        ("STOPPING", "1") => Notice::Stopping,
        ("EXTEND_TIMEOUT_USEC", micros) => {
            Notice::Extend(Span(micros.parse::<u64>().ok()?.div_ceil(1000)))
        }
        ("MAINPID", pid) => Notice::MainPid(pid.parse().ok().filter(|pid| *pid > 1)?),
        #[cfg(feature = "apps")]
        (APP_REPORT, json) => Notice::App(Box::new(super::decode(json.as_bytes())?)),
        _ => return None,
    })
}
