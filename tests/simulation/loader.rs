//! Two slots, a boot loader that chooses between them, and the updater that talks to it.

use crate::machine::Machine;
use crate::policy::Ran;
use crate::processes::Fate;

/// How often a boot loader tries an image that is not confirmed.
pub const ATTEMPTS: u32 = 3;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Scheme {
    /// As U-Boot's boot count: a flag marks an update, and boots count only while it is set.
    #[default]
    Flag,
    /// As RAUC: every boot costs an attempt, and an empty slot passes for good.
    Attempts,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Image {
    /// 0 for the factory's.
    pub install: u32,
    /// What it makes of each start of the engine, and of its health checks.
    pub engine: Option<Fate>,
    pub checks: Option<Checks>,
    pub lacks_updater: bool,
    /// `confirm` has run; and `status` has said that it is confirmed.
    pub is_confirmed: bool,
    pub is_final: bool,
    pub is_rejected: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Checks {
    Fail,
    Hang,
    /// Every other one misses.
    Flicker,
}

#[derive(Clone, Copy, Debug)]
struct Slot {
    /// `None` if it is empty, or half written.
    image: Option<Image>,
    attempts: u32,
    is_marked_bad: bool,
}

#[derive(Debug)]
pub struct Loader {
    pub scheme: Scheme,
    slots: [Slot; 2],
    booted: usize,
    /// The slot that is tried first.
    primary: usize,
    is_flagged: bool,
    /// An install has begun in this boot.
    is_writing: bool,
    /// Throughout this boot, the other slot could be returned to.
    had_fallback: bool,
    pub installs: u32,
    pub confirms: u32,
    pub rejects: u32,
}

impl Loader {
    pub fn from_the_factory(scheme: Scheme) -> Self {
        let empty = Slot { image: None, attempts: ATTEMPTS, is_marked_bad: false };
        let factory = Image { is_confirmed: true, is_final: true, ..Image::default() };
        Self {
            scheme,
            slots: [Slot { image: Some(factory), ..empty }, empty],
            booted: 0,
            primary: 0,
            is_flagged: false,
            is_writing: false,
            had_fallback: false,
            installs: 0,
            confirms: 0,
            rejects: 0,
        }
    }

    pub fn image(&self) -> Image {
        self.slots[self.booted].image.unwrap()
    }

    pub fn image_mut(&mut self) -> &mut Image {
        self.slots[self.booted].image.as_mut().unwrap()
    }

    pub fn root(&self) -> String {
        format!("root=/dev/slot{}", self.booted)
    }

    fn other(&self) -> usize {
        1 - self.booted
    }

    fn is_good(&self, slot: usize) -> bool {
        !self.slots[slot].is_marked_bad && self.slots[slot].attempts > 0
    }

    fn next_slot(&self) -> Option<usize> {
        let order = [self.primary, 1 - self.primary];
        match self.scheme {
            Scheme::Flag => Some(order[usize::from(self.is_flagged && !self.is_good(order[0]))]),
            Scheme::Attempts => (order.into_iter().find(|slot| self.is_good(*slot)))
                .or(order.into_iter().find(|slot| !self.slots[*slot].is_marked_bad)),
        }
    }

    pub fn next_boot_works(&self) -> bool {
        self.next_slot().is_some_and(|slot| self.slots[slot].image.is_some())
    }

    /// With attempts, the watchdog ends the boots of an empty slot, and the other is tried again.
    pub fn has_a_slot_that_boots(&self) -> bool {
        let boots = |slot: &Slot| slot.image.is_some() && !slot.is_marked_bad;
        match self.scheme {
            Scheme::Flag => self.next_boot_works(),
            Scheme::Attempts => self.slots.iter().any(boots),
        }
    }

    pub fn boot(&mut self) {
        assert!(self.has_a_slot_that_boots(), "the device has no slot that boots");
        self.is_writing = false;
        loop {
            self.booted = self.next_slot().unwrap();
            if self.scheme == Scheme::Flag {
                self.is_flagged &= self.booted == self.primary;
                self.primary = self.booted;
                self.slots[self.booted].attempts -= u32::from(self.is_flagged);
            } else {
                if !self.is_good(self.booted) {
                    self.slots.iter_mut().for_each(|slot| slot.attempts = ATTEMPTS);
                }
                self.slots[self.booted].attempts -= 1;
            }
            self.had_fallback = self.scheme == Scheme::Flag || self.is_good(self.other());
            if let Some(image) = &mut self.slots[self.booted].image {
                return image.is_rejected = false;
            }
        }
    }

    /// It is installed, and the next boot tries it.
    pub fn has_update_waiting(&self) -> bool {
        self.primary != self.booted && self.slots[self.primary].attempts == ATTEMPTS
    }

    /// With a flag, a power cut during a write in a trial would lose the device, whatever stoker does.
    pub fn can_write_slowly(&self) -> bool {
        !self.has_update_waiting()
            && match self.scheme {
                Scheme::Flag => !self.is_flagged,
                Scheme::Attempts => !self.slots[self.booted].is_marked_bad,
            }
    }

    pub fn begin_install(&mut self) {
        let is_marked_bad = self.scheme == Scheme::Attempts;
        self.slots[self.other()] = Slot { image: None, attempts: 0, is_marked_bad };
        self.is_writing = true;
        self.had_fallback = false;
    }

    pub fn install(&mut self, image: Image) {
        self.installs += 1;
        let image = Some(Image { install: self.installs, ..image });
        self.primary = self.other();
        self.slots[self.primary] = Slot { image, attempts: ATTEMPTS, is_marked_bad: false };
        self.is_flagged = self.scheme == Scheme::Flag;
        self.is_writing = false;
    }

    /// As if a user had mended both images.
    pub fn mend(&mut self) {
        for image in self.slots.iter_mut().filter_map(|slot| slot.image.as_mut()) {
            *image = Image { engine: None, checks: None, lacks_updater: false, ..*image };
        }
    }

    /// Whether a few more boots could still lead away from this image.
    pub fn is_on_trial(&self) -> bool {
        match self.scheme {
            Scheme::Flag => self.is_flagged && self.primary == self.booted,
            Scheme::Attempts => !self.image().is_confirmed || self.slots[self.booted].is_marked_bad,
        }
    }

    pub fn has_had_fallback(&self) -> bool {
        self.had_fallback
    }

    pub fn is_marked_good(&self) -> bool {
        let slot = self.slots[self.booted];
        !self.is_on_trial() && (self.scheme == Scheme::Flag || slot.attempts == ATTEMPTS)
    }

    fn ask(&self) -> (i32, String) {
        if self.scheme == Scheme::Flag {
            return ((!self.is_on_trial()).into(), String::new());
        }
        let has_install = |slot: usize| self.slots[slot].image.is_some_and(|it| it.install > 0);
        let other = match has_install(self.booted) {
            _ if !self.is_good(self.other()) => "none",
            true if has_install(self.other()) || self.booted == 1 => "good",
            _ => "unproven",
        };
        let install = Some(self.image().install).filter(|number| *number > 0);
        let install = install.map(|number| number.to_string()).unwrap_or_default();
        (0, format!("image: slot={} other={other} install={install}", self.booted))
    }

    fn confirm(&mut self) -> (i32, String) {
        self.confirms += u32::from(self.is_on_trial());
        self.is_flagged &= self.primary != self.booted;
        self.slots[self.booted].attempts = ATTEMPTS;
        self.image_mut().is_confirmed = true;
        self.image_mut().is_rejected = false;
        (0, String::new())
    }

    /// It trusts stoker as far as the real scripts do.
    fn reject(&mut self) -> (i32, String) {
        if self.is_writing || (self.scheme == Scheme::Attempts && !self.is_good(self.other())) {
            return (1, "no other slot is good".into());
        }
        self.rejects += u32::from(!std::mem::replace(&mut self.image_mut().is_rejected, true));
        if self.next_slot() == Some(self.booted) && (self.is_flagged || self.scheme != Scheme::Flag)
        {
            self.slots[self.booted].attempts = 0;
            self.slots[self.booted].is_marked_bad = self.scheme == Scheme::Attempts;
        }
        (0, String::new())
    }
}

impl Machine {
    /// `None` if it is no command of `[boot]`.
    pub fn run_boot_command(&mut self, program: &str) -> Option<Ran> {
        let (code, last_line) = match program {
            "on_trial" | "confirm" | "reject" if self.loader.image().lacks_updater => {
                (75, String::new())
            }
            "on_trial" => self.loader.ask(),
            "confirm" => self.loader.confirm(),
            "reject" => self.loader.reject(),
            _ => return None,
        };
        self.note(&(program, code, &self.loader));
        assert!(self.loader.has_a_slot_that_boots(), "{program} has left no slot that boots");
        Some(Ran { code: Some(code), last_line, ..Ran::default() })
    }
}
