//! The `TUTTI_*` settings. Each is declared once, here.

use std::env;

use crate::{Result, fail};

/// A type that a setting can have.
trait Value: Sized + ToString + std::str::FromStr {
    /// The words that are allowed; none for a number.
    const WORDS: &[&str];
}

impl Value for usize {
    const WORDS: &[&str] = &[];
}

/// Declares an enum whose variants, in snake case, are the values of a setting.
macro_rules! choice {
    ($(#[$meta:meta])* $name:ident { $($(#[$variant_meta:meta])* $variant:ident),+ $(,)? }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[derive(strum::Display, strum::EnumString, strum::VariantArray, strum::VariantNames)]
        #[strum(serialize_all = "snake_case", ascii_case_insensitive)]
        pub enum $name {
            $($(#[$variant_meta])* $variant),+
        }

        impl Value for $name {
            const WORDS: &[&str] = <Self as strum::VariantNames>::VARIANTS;
        }
    };
}

choice! {
    Switch {
        #[strum(serialize = "0", to_string = "off")]
        Off,
        #[strum(serialize = "1", to_string = "on")]
        On,
    }
}

choice!(Transport { Auto, Shm });

/// The description of one setting.
pub struct Setting {
    pub name: &'static str,
    pub about: &'static str,
    /// The words that are allowed; none for a number.
    pub words: &'static [&'static str],
    pub get: fn(&Settings) -> String,
    set: fn(&mut Settings, &str) -> Option<()>,
}

impl Setting {
    pub fn set(&self, settings: &mut Settings, text: &str) -> Result<()> {
        if (self.set)(settings, text.trim()).is_some() {
            return Ok(());
        }
        match self.words {
            [] => fail!(Arg, "{} is {text:?}, but must be a whole number", self.name),
            words => fail!(Arg, "{} is {text:?}, but must be one of {}", self.name, words.join(", ")),
        }
    }
}

macro_rules! settings {
    ($($(#[doc = $about:literal])+ $name:literal $field:ident: $type:ty = $default:expr;)+) => {
        #[derive(Clone, Debug)]
        pub struct Settings {
            $($(#[doc = $about])+ pub $field: $type),+
        }

        impl Default for Settings {
            fn default() -> Self {
                Self { $($field: $default),+ }
            }
        }

        pub const TABLE: &[Setting] = &[$(Setting {
            name: $name,
            about: concat!($($about),+).trim_ascii(),
            words: <$type>::WORDS,
            get: |settings| settings.$field.to_string(),
            set: |settings, text| text.parse().ok().map(|value| settings.$field = value),
        }),+];
    };
}

settings! {
    /// The path between all ranks.
    "TUTTI_TRANSPORT" transport: Transport = Transport::Auto;
    /// The longest message, in bytes, that is sent without waiting for its receive.
    "TUTTI_EAGER_LIMIT" eager_limit: usize = 16 << 10;
    /// How many bytes of messages that no receive has matched a process holds, over all its peers.
    /// Each peer may always use 1/256 of it.
    "TUTTI_UNEXPECTED_LIMIT" unexpected_limit: usize = 64 << 20;
    /// Whether to copy straight between processes where the kernel allows it.
    "TUTTI_SINGLE_COPY" single_copy: Switch = Switch::On;
    /// How many microseconds a blocked call keeps polling before it sleeps.
    "TUTTI_SLEEP_AFTER_US" sleep_after_us: usize = 2000;
}

impl Settings {
    /// The defaults, changed by the variables that are set and not empty.
    pub fn from_env() -> Result<Self> {
        let mut settings = Self::default();
        for setting in TABLE {
            if let Some(text) = env::var_os(setting.name).filter(|text| !text.is_empty()) {
                setting.set(&mut settings, &text.to_string_lossy())?;
            }
        }
        Ok(settings)
    }
}
