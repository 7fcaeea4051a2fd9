//! From findings to remedies. It reads no file and no clock.

use crate::engine::findings::{Finding, Spare, Subject};
use crate::engine::layout::Repair;
use crate::engine::verify::Fault;

#[derive(Clone, Debug, PartialEq)]
pub enum Remedy {
    /// Puts a record's copy in its place.
    Restore { name: String, spare: Spare },
    /// Puts back all of containerd's databases from one generation, since they refer to each other.
    RollBack { spare: Spare },
    /// The engine makes a new and empty one.
    SetAside { name: String },
    /// Gives a volume options with which it cannot be mounted. With none it would be an empty folder.
    DisableVolume { name: String },
    /// containerd begins anew.
    DropDatabases { name: String },
    /// Takes layers, images and containers from the engine, with all that is made of them.
    Discard { names: Vec<String> },
    /// The same for layers and images that cannot be read, unless a container is made of them.
    DiscardIfUnused { names: Vec<String> },
    /// Makes the link and the empty folders of a folder of `overlay2` again.
    Rebuild { name: String },
    /// Writes the files of a snapshot again.
    Rewrite { folder: String, archive: String },
    /// Has containerd forget what it lists and does not have.
    Evict,
    /// Takes the bridges that have no network out of Docker's database.
    DropStrayBridges,
    /// Nothing can be done but to say so.
    Report { image: String, archive: String },
}

/// Whether a finding is ground enough to act on.
///
/// A read error proves nothing. But a sector can stay unreadable until it is written again, so one
/// that `has_lasted` gets a copy, or an empty cache, in its place. The file itself is kept.
/// A new layer that cannot be read would keep its image from being pulled again, so that may go too.
fn is_actionable(finding: &Finding, has_lasted: bool) -> bool {
    let is_replaceable = matches!(finding.subject, Subject::Record(spare)
        if spare != Spare::None || finding.repair == Repair::Caches);
    let is_layer = finding.subject == Subject::Unusable && finding.repair == Repair::Layers;
    finding.fault.is_proven()
        || (has_lasted
            && (is_replaceable || is_layer)
            && finding.fault == Fault::Unreadable(nix::Error::EIO))
}

fn from_copies(findings: &[&Finding]) -> Vec<Remedy> {
    let mut remedies = Vec::new();
    let databases = || findings.iter().filter(|it| it.repair == Repair::Database);
    let is_any = |spare| databases().any(|it| it.subject == Subject::Record(spare));
    let roll_back = [Spare::Older, Spare::Behind].into_iter().find(|spare| is_any(*spare));
    for finding in findings {
        let Subject::Record(spare) = finding.subject else { continue };
        let is_alone =
            finding.repair != Repair::Database || (roll_back.is_none() && !is_any(Spare::None));
        if spare != Spare::None && is_alone {
            remedies.push(Remedy::Restore { name: finding.name.clone(), spare });
        }
    }
    remedies
        .extend(roll_back.filter(|_| !is_any(Spare::None)).map(|spare| Remedy::RollBack { spare }));
    remedies
}

/// What `repair` has to do.
pub fn plan(findings: &[Finding], repair: Repair, has_lasted: bool) -> Vec<Remedy> {
    let findings: Vec<&Finding> =
        findings.iter().filter(|it| is_actionable(it, has_lasted)).collect();
    if repair == Repair::Copy {
        return from_copies(&findings);
    }
    let (mut remedies, mut unusable) = (Vec::new(), Vec::new());
    for finding in findings.into_iter().filter(|finding| finding.repair == repair) {
        let name = finding.name.clone();
        match (&finding.subject, repair) {
            (Subject::Unusable, _) if !finding.fault.is_proven() => {
                remedies.push(Remedy::DiscardIfUnused { names: vec![name] })
            }
            (Subject::Unusable, _) => unusable.push(name),
            (Subject::Scaffolding, _) => remedies.push(Remedy::Rebuild { name }),
            (Subject::EmptyFolder | Subject::Volume, _) => {}
            (Subject::Listing, _) => remedies.push(Remedy::Evict),
            (Subject::Snapshot { archive }, _) => {
                remedies.push(Remedy::Rewrite { folder: name, archive: archive.clone() });
            }
            (Subject::Archive { image }, _) => {
                remedies.push(Remedy::Report { image: image.clone(), archive: name });
            }
            (Subject::Record(_), _) if !finding.fault.is_proven() && repair != Repair::Caches => {}
            // It has a copy, and the repair that restores it is turned off.
            (Subject::Record(_), Repair::Layers | Repair::Containers) => {}
            (Subject::Record(_), Repair::Database) => return vec![Remedy::DropDatabases { name }],
            (Subject::Record(_), Repair::VolumeOptions) => {
                remedies.push(Remedy::DisableVolume { name })
            }
            (Subject::Record(_), _) => remedies.push(Remedy::SetAside { name }),
        }
    }
    if !unusable.is_empty() {
        remedies.push(Remedy::Discard { names: unusable });
    }
    remedies
}
