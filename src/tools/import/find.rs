//! Finds a unit and its drop-ins where systemd would.

use std::cell::OnceCell;
use std::path::Path;
use std::rc::Rc;

use super::index::{Groups, Index};
use super::loaded::{Directive, Unit};
use super::note::Note;
use crate::base::text;
use crate::tools::sysroot::Sysroot;
use crate::tools::unit::name::Name;
use crate::tools::unit::values::among;
use crate::tools::unit::{self, Assignment};

/// The kinds of unit that start a service.
pub const TRIGGERS: &str = "socket timer path";

/// In falling precedence.
const FOLDERS: [&str; 5] = [
    "/etc/systemd/system",
    "/run/systemd/system",
    "/usr/local/lib/systemd/system",
    "/usr/lib/systemd/system",
    "/lib/systemd/system",
];
const MAX_DIRECTIVES: usize = 4096;
const KINDS: &str = "service socket mount automount swap target timer path slice scope device conf";

/// A folder of units. One outside the image follows its links on this machine.
#[derive(Clone)]
struct Folder {
    root: Sysroot,
    path: String,
}

impl Folder {
    fn join(&self, name: &str) -> Self {
        Self { root: self.root.clone(), path: format!("{}/{name}", self.path) }
    }

    /// The real place, for reading and for messages.
    fn place(&self) -> String {
        self.root.place(&self.path)
    }

    fn list(&self) -> Vec<String> {
        self.root.list(&self.path)
    }

    fn is_masked(&self) -> bool {
        self.place().ends_with("/dev/null")
    }

    fn exists(&self) -> bool {
        self.is_masked() || Path::new(&self.place()).exists()
    }
}

/// The places that one argument of `import` leads to.
#[derive(Clone)]
pub struct Finder {
    /// Where absolute paths in the unit lead.
    pub root: Sysroot,
    folders: Vec<Folder>,
    /// A file named by its path wins over one of the same name in a higher folder.
    given: Option<Folder>,
    /// It is an image's tree, and no loose file, so what it lacks does not exist.
    is_tree: bool,
    catalogue: Rc<Catalogue>,
}

/// What is learnt once about all the units in the folders.
#[derive(Default)]
struct Catalogue {
    names: OnceCell<Index>,
    /// The links to each unit.
    aliases: OnceCell<Groups>,
    /// The sockets, timers and paths that start each service.
    triggers: OnceCell<Groups>,
    /// The units that a `.wants` or `.requires` folder has.
    linked: OnceCell<Index>,
    mounts: OnceCell<Index>,
}

impl Finder {
    /// Takes a unit's name or path. Returns its full name too.
    pub fn new(argument: &str, image: Option<&Path>, previous: Option<&Self>) -> (Self, String) {
        let (mut finder, name) = Self::locate(argument, image);
        let places = |finder: &Self| finder.folders.iter().map(Folder::place).collect::<Vec<_>>();
        if let Some(previous) = previous.filter(|previous| places(previous) == places(&finder)) {
            finder.catalogue = previous.catalogue.clone();
        }
        (finder, name)
    }

    fn locate(argument: &str, image: Option<&Path>) -> (Self, String) {
        let host = Sysroot::new(Path::new("/"));
        let root = image.map_or(host.clone(), Sysroot::new);
        let (folder, file) = match argument.rsplit_once('/') {
            Some(split) => split,
            None if image.is_none() && Path::new(argument).is_file() => (".", argument),
            None => return (Self::within(root), full_name(argument)),
        };
        let name = full_name(file);
        let in_image = image.is_some() && holds(&root, folder, &name);
        let absolute = std::path::absolute(format!("{folder}/")).unwrap_or_default();
        let absolute = absolute.to_string_lossy();
        let folder = if in_image { folder } else { absolute.trim_end_matches('/') };
        let tree = FOLDERS.iter().find_map(|known| Some((folder.strip_suffix(known)?, *known)));
        let (mut finder, folder) = match tree {
            _ if in_image => (Self::within(root.clone()), Folder { root, path: folder.into() }),
            // A path into an image's tree tells where the rest of the tree is.
            Some((top, known)) => {
                let root = Sysroot::new(Path::new(if top.is_empty() { "/" } else { top }));
                (Self::within(root.clone()), Folder { root, path: known.into() })
            }
            None => (Self::within(root), Folder { root: host, path: folder.into() }),
        };
        if tree.is_none() {
            // This machine's units have no bearing on a loose file.
            if image.is_none() {
                finder.folders.clear();
                finder.is_tree = false;
            }
            finder.folders.push(folder.clone());
        }
        finder.given = Some(folder.join(&name));
        (finder, name)
    }

    fn within(root: Sysroot) -> Self {
        let folder = |path: &&str| Folder { root: root.clone(), path: (*path).into() };
        Self {
            folders: FOLDERS.iter().map(folder).collect(),
            root,
            given: None,
            is_tree: true,
            catalogue: Rc::default(),
        }
    }

    pub fn is_tree(&self) -> bool {
        self.is_tree
    }

    fn names(&self) -> &Index {
        self.catalogue.names.get_or_init(|| {
            let mut names = Index::default();
            self.folders.iter().flat_map(Folder::list).for_each(|name| names.put(&name, 0));
            names
        })
    }

    /// The names of all the units of one kind.
    pub fn units(&self, kind: &str) -> Vec<String> {
        self.names().sorted().filter(|name| Name::new(name).kind == kind).cloned().collect()
    }

    pub fn triggers_of(&self, service: &str) -> &[String] {
        let read = || {
            let mut triggers = Groups::default();
            for name in TRIGGERS.split(' ').flat_map(|kind| self.units(kind)) {
                if let Some(unit) = self.load(&name).ok().filter(|_| !name.contains("@.")) {
                    triggers.add(&unit.starts(), name);
                }
            }
            triggers
        };
        self.catalogue.triggers.get_or_init(read).get(service)
    }

    /// Whether the image enables the unit.
    pub fn is_linked(&self, name: &str) -> bool {
        let read = || {
            let mut linked = Index::default();
            for list in [self.units("wants"), self.units("requires")].concat() {
                let links = self.folders.iter().flat_map(|folder| folder.join(&list).list());
                links.for_each(|name| linked.put(&name, 0));
            }
            linked
        };
        self.catalogue.linked.get_or_init(read).has(name)
    }

    /// The mount points above `path`, by fstab and the mount units.
    pub fn mounts_above<'a>(&self, path: &'a str) -> Vec<&'a str> {
        let points = self.catalogue.mounts.get_or_init(|| {
            let mut points = Index::default();
            let of_units = self.units("mount").into_iter().map(|name| Name::new(&name).path());
            of_units.chain(self.root.fstab()).for_each(|point| points.put(&point, 0));
            points
        });
        let above = Path::new(path).ancestors().filter_map(Path::to_str);
        above.filter(|point| *point != "/" && points.has(point)).collect()
    }

    pub fn has(&self, name: &str) -> bool {
        self.file(name).is_some()
    }

    pub fn is_masked(&self, name: &str) -> bool {
        self.file(name).is_some_and(|file| file.is_masked())
    }

    fn file(&self, name: &str) -> Option<Folder> {
        let given = self.given.as_ref().filter(|file| file.path.rsplit('/').next() == Some(name));
        if let Some(given) = given.filter(|file| file.exists()) {
            return Some(given.clone());
        }
        let search = |name: &str| {
            let folders = self.folders.iter().filter(|_| self.names().has(name));
            folders.map(|folder| folder.join(name)).find(Folder::exists)
        };
        search(name).or_else(|| search(&Name::new(name).template()?))
    }

    /// The unit's own name, where `name` is a link to it.
    pub fn real_name(&self, name: &str) -> String {
        let place = self.file(name).map(|file| file.place()).unwrap_or_default();
        let (asked, real) = (Name::new(name), Name::new(place.rsplit('/').next().unwrap_or("")));
        match (asked.instance, real.instance) {
            _ if real.kind != asked.kind => name.into(),
            (Some(instance), Some("")) => format!("{}@{instance}.{}", real.prefix, real.kind),
            _ => real.whole.into(),
        }
    }

    pub fn load(&self, asked: &str) -> Result<Unit, Note> {
        let Some(file) = self.file(asked) else {
            let typed = Name::new(Name::new(asked).stem);
            let kind = typed.kind.to_ascii_lowercase();
            if kind != typed.kind && among(&kind, KINDS) {
                let cause = format!(
                    "a unit's suffix is in lower case: the name must be {}.{kind}",
                    typed.stem
                );
                return Err(Note::at(typed.whole, 0, &cause));
            }
            let folders: Vec<String> = self.folders.iter().map(Folder::place).collect();
            return Err(Note::at(asked, 0, &format!("no such unit in {}", folders.join(", "))));
        };
        if file.is_masked() {
            return Err(Note::at(asked, 0, "is masked (a link to /dev/null): unmask it first"));
        }
        let mut unit = Unit::default();
        unit.name = self.real_name(asked);
        let aliases = self.catalogue.aliases.get_or_init(|| {
            let mut aliases = Groups::default();
            for name in self.names().sorted().filter(|name| among(Name::new(name).kind, KINDS)) {
                aliases.add(&self.real_name(name), name.clone());
            }
            aliases
        });
        for other in aliases.get(&unit.name) {
            if *other != unit.name {
                unit.add_alias(other.clone());
            }
        }
        read(&mut unit, &file.place())?;
        self.complete(unit)
    }

    /// Like `load`. A target or a device needs no file to have links.
    pub fn load_or_links(&self, name: &str) -> Result<Unit, Note> {
        if self.has(name) {
            return self.load(name);
        }
        let mut unit = Unit::default();
        unit.name = name.into();
        self.complete(unit)
    }

    /// Adds the drop-ins and the links.
    fn complete(&self, mut unit: Unit) -> Result<Unit, Note> {
        for file in self.beside(&unit, ".d") {
            if file.path.ends_with(".conf") && !file.is_masked() {
                read(&mut unit, &file.place())?;
            }
        }
        for (suffix, key) in [(".requires", "Requires"), (".wants", "Wants")] {
            for link in self.beside(&unit, suffix) {
                let (folder, name) = link.path.rsplit_once('/').unwrap_or_default();
                let (section, key, value) = ("Unit".into(), key.into(), name.into());
                unit.directives
                    .push(Directive::new(folder, Assignment { line: 0, section, key, value }));
            }
        }
        unit.find_resets();
        unit.plain_names("Alias").into_iter().for_each(|alias| unit.add_alias(alias));
        Ok(unit)
    }

    /// The files in the unit's `.d` folders or their like, by name. Of equal names, the first wins.
    fn beside(&self, unit: &Unit, suffix: &str) -> Vec<Folder> {
        let (mut files, mut names) = (Vec::new(), Index::default());
        let mut groups = vec![stems(&unit.name)];
        groups.extend(unit.aliases.iter().map(|alias| stems(alias)));
        groups.push(vec![unit.name().kind.into()]);
        for stems in &mut groups {
            stems.retain(|stem| self.names().has(&[stem, suffix].concat()));
            for folder in &self.folders {
                for stem in &*stems {
                    let folder = folder.join(&[stem, suffix].concat());
                    for name in folder.list().into_iter().filter(|name| names.add(name)) {
                        files.push(folder.join(&name));
                    }
                }
            }
        }
        names.sorted().filter_map(|name| files.get(names.find(name)?).cloned()).collect()
    }
}

fn full_name(name: &str) -> String {
    let suffix = if among(Name::new(name).kind, KINDS) { "" } else { ".service" };
    [name, suffix].concat()
}

fn holds(root: &Sysroot, folder: &str, name: &str) -> bool {
    let has = |name: &str| root.locate(&format!("{folder}/{name}")).exists();
    has(name) || Name::new(name).template().is_some_and(|template| has(&template))
}

/// The names whose drop-ins apply to `a-b@c.service`: itself, `a-b@.service`, `a-.service`.
fn stems(whole: &str) -> Vec<String> {
    let name = Name::new(whole);
    let mut stems = vec![whole.into()];
    stems.extend(name.template());
    for (at, _) in name.prefix.rmatch_indices('-') {
        stems.push(format!("{}.{}", &name.prefix[..=at], name.kind));
    }
    stems
}

fn read(unit: &mut Unit, file: &str) -> Result<(), Note> {
    let text = text::read(file)
        .map_err(|error| Note::at(file, error.line.unwrap_or(0), &error.cause))?
        .ok_or_else(|| Note::at(file, 0, "a link leads here, and there is no such file"))?;
    let parsed = unit::parse(&text).map_err(|fault| Note::at(file, fault.line, fault.cause))?;
    unit.files.push(file.into());
    for fault in parsed.skipped {
        unit.remarks.push(Note::at(file, fault.line, fault.cause).harmless());
    }
    for assignment in parsed.assignments {
        if unit.directives.len() == MAX_DIRECTIVES {
            return Err(Note::at(file, assignment.line, "too many directives: the limit is 4096"));
        }
        unit.directives.push(Directive::new(file, assignment));
    }
    Ok(())
}
