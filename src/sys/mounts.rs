//! The mount table.

use super::files;
use crate::base::text::has_word;

pub struct Mount {
    /// As `major:minor`.
    pub device: String,
    /// The folder of the file system that shows at `point`.
    pub root: String,
    pub point: String,
    pub kind: String,
    pub options: String,
}

pub fn table() -> Vec<Mount> {
    parse(&files::read_line("/proc/self/mountinfo").unwrap_or_default())
}

pub fn parse(mountinfo: &str) -> Vec<Mount> {
    let mount = |line: &str| {
        let mut fields = line.split(' ').skip(2);
        let device = fields.next()?.into();
        let (root, point) = (unescape(fields.next()?), unescape(fields.next()?));
        let mut rest = fields.skip_while(|field| *field != "-").skip(1);
        Some(Mount { device, root, point, kind: rest.next()?.into(), options: rest.nth(1)?.into() })
    };
    mountinfo.lines().filter_map(mount).collect()
}

fn unescape(field: &str) -> String {
    let escapes = [("\\040", " "), ("\\011", "\t"), ("\\012", "\n"), ("\\134", "\\")];
    escapes.iter().fold(field.into(), |text, (escape, letter)| text.replace(escape, letter))
}

pub fn is_mount_point(path: &str) -> bool {
    std::fs::canonicalize(path)
        .is_ok_and(|path| table().iter().any(|mount| path.as_os_str() == mount.point.as_str()))
}

/// The mount points that the text of an fstab mounts at boot, less `/`.
pub fn at_boot(fstab: &str) -> Vec<String> {
    let point = |line: &str| {
        let mut fields = line.split_ascii_whitespace();
        let (source, point) = (fields.next()?, fields.next()?);
        let is_manual = fields.nth(1).is_some_and(|options| has_word(options, "noauto"));
        let point = point.trim_end_matches('/');
        (!source.starts_with('#') && point.starts_with('/') && !is_manual).then(|| unescape(point))
    };
    fstab.lines().filter_map(point).collect()
}
