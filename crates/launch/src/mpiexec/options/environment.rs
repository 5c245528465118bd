//! How the ranks' environment differs from the launcher's.

use std::collections::{BTreeMap, BTreeSet};
use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::sync::LazyLock;

#[derive(Default)]
pub struct Environment {
    /// Whether the launcher's own variables are left out.
    pub isolated: bool,
    /// Those of the launcher's own that are passed on all the same.
    listed: Vec<(OsString, OsString)>,
    /// Those that are left out in any case.
    pub excluded: BTreeSet<OsString>,
    pub variables: Vec<(OsString, OsString)>,
}

/// A job may ask for all of the launcher's variables, and `getenv` would search the whole list for each.
static INHERITED: LazyLock<BTreeMap<OsString, OsString>> = LazyLock::new(|| env::vars_os().collect());

/// The launcher's variable with this name, or all that start so if it ends in `*`.
pub fn inherited(name: &OsStr) -> impl Iterator<Item = (OsString, OsString)> {
    let (start, is_wild) = name.as_bytes().strip_suffix(b"*").map_or((name.as_bytes(), false), |start| (start, true));
    let from = INHERITED.range(OsStr::from_bytes(start).to_owned()..);
    let matching = from.take_while(move |(found, _)| *found == name || is_wild && found.as_bytes().starts_with(start));
    matching.map(|(name, value)| (name.clone(), value.clone()))
}

fn all_in(names: &OsStr) -> impl Iterator<Item = (OsString, OsString)> {
    names.as_bytes().split(|&byte| byte == b',').map(OsStr::from_bytes).flat_map(inherited)
}

impl Environment {
    /// The variables to set, in an order in which a value given by a flag wins.
    pub fn assignments(&self) -> impl Iterator<Item = &(OsString, OsString)> {
        self.listed.iter().chain(&self.variables)
    }

    pub fn inherit_only(&mut self, names: &OsStr) {
        self.isolated = true;
        self.listed.extend(all_in(names));
    }

    pub fn exclude(&mut self, names: &OsStr) {
        self.excluded.extend(all_in(names).map(|(name, _)| name));
    }
}
