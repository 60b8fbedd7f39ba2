//! Guest mistakes, as values.

use crate::Site;
use borsh::{BorshDeserialize, BorshSerialize};

/// Whose limit a [`Breach`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub enum Blame {
    /// The program broke a rule of the hardware.
    Program,
    /// The program used hardware that the simulator does not model.
    NotModelled,
}

/// A reason to stop the run. It is one pointer wide, so that results on hot paths stay small.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error, BorshSerialize, BorshDeserialize)]
#[error("{}{}", .0.what, if .0.blame == Blame::NotModelled { " is not modelled" } else { "" })]
pub struct Breach(Box<Details>);

#[derive(Clone, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
struct Details {
    blame: Blame,
    what: String,
    site: Option<Site>,
}

impl Breach {
    /// The program broke a rule. `what` says what it did and what the rule is.
    #[cold]
    pub fn rule(what: impl Into<String>) -> Self {
        Self(Box::new(Details { blame: Blame::Program, what: what.into(), site: None }))
    }

    /// The program used `what`, a noun phrase, and the model lacks it.
    #[cold]
    pub fn not_modelled(what: impl Into<String>) -> Self {
        Self(Box::new(Details { blame: Blame::NotModelled, what: what.into(), site: None }))
    }

    /// Names the instruction responsible, unless one is named already.
    #[cold]
    pub fn at(mut self, site: Site) -> Self {
        self.0.site.get_or_insert(site);
        self
    }

    /// The instruction responsible, if a core's was.
    pub fn site(&self) -> Option<Site> {
        self.0.site
    }

    /// Whose limit this is.
    pub fn blame(&self) -> Blame {
        self.0.blame
    }
}

/// A use of behaviour that the manual leaves undefined or the model lacks, for which a sensible result exists.
#[derive(Clone, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct Note {
    /// The manual's page, or the option that sets the limit, or nothing where the limit is the model's.
    pub page: String,
    /// What the program did.
    pub what: String,
    /// The first instruction that did it.
    pub site: Site,
}

impl std::fmt::Display for Note {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.page.as_str() {
            "" => write!(f, "{} (not modelled)", self.what),
            option if option.starts_with("--") => write!(f, "{} (see {option})", self.what),
            page => write!(f, "{} (undefined: {page})", self.what),
        }
    }
}

/// A tile's notes, each kept once.
#[derive(Debug, Default, BorshSerialize, BorshDeserialize)]
pub struct Notes {
    all: Vec<Note>,
    reported: usize,
}

impl Notes {
    /// Records that the instruction at `site` did `what`, which `page` calls undefined.
    #[cold]
    pub fn undefined(&mut self, site: Site, page: &'static str, what: &'static str) {
        if !self.all.iter().any(|note| note.what == what) {
            self.all.push(Note { page: page.into(), what: what.into(), site });
        }
    }

    /// Records that the instruction at `site` met a limit of the model, which `what` states.
    #[cold]
    pub fn unmodelled(&mut self, site: Site, what: &'static str) {
        self.undefined(site, "", what);
    }

    /// Records that the instruction at `site` asked for more than `option` allows.
    #[cold]
    pub fn refused(&mut self, site: Site, option: &'static str, what: &'static str) {
        self.undefined(site, option, what);
    }

    /// Whether [`Self::take_new`] has any.
    #[inline]
    pub fn has_new(&self) -> bool {
        self.reported < self.all.len()
    }

    /// The notes recorded since the last call.
    #[inline]
    pub fn take_new(&mut self) -> &[Note] {
        let first = std::mem::replace(&mut self.reported, self.all.len());
        &self.all[first..]
    }
}
