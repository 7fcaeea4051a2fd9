//! Time zones.

use tz::TimeZone;

/// The default is UTC.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Zone(Option<TimeZone>);

impl Zone {
    /// By anything that `TZ` may hold: a name in the time zone database, a file, or a POSIX rule.
    /// It may read a file.
    pub fn named(name: &str) -> Option<Self> {
        if !cfg!(feature = "calendar") {
            return None;
        }
        match name {
            // Small images have no database.
            "UTC" => Some(Self(None)),
            _ => TimeZone::from_posix_tz(name).ok().map(|rules| Self(Some(rules))),
        }
    }

    /// How many seconds its clocks are ahead of UTC at a Unix time.
    pub fn lead(&self, time: i64) -> i64 {
        if !cfg!(feature = "calendar") {
            return 0;
        }
        let Some(rules) = &self.0 else { return 0 };
        // An old file has no rule for the times after its last change.
        let rules = rules.as_ref();
        let last =
            || rules.local_time_types().get(rules.transitions().last()?.local_time_type_index());
        let kind = rules.find_local_time_type(time).ok().or_else(last);
        kind.map_or(0, |kind| kind.ut_offset().into())
    }
}
