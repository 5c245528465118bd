//! The PMI-1 wire format: one message a line, made of `name=value` fields, the first of them `cmd`.

use std::fmt::{self, Display};
use std::str::FromStr;

use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, percent_encode};

/// The longest name of a key-value store that Hydra, Slurm and our `mpiexec` take.
pub const STORE_NAME_MAX: usize = 256;
/// Likewise for a key.
pub const KEY_MAX: usize = 64;
/// Likewise for a value.
pub const VALUE_MAX: usize = 1024;
/// A longer line than this is not PMI-1.
pub const LINE_MAX: usize = 4096;
/// The key under which a launcher says which node each rank is on.
pub const MAPPING_KEY: &str = "PMI_process_mapping";
/// The same for our own library, with no limit on its length.
pub const WHOLE_MAPPING_KEY: &str = "tutti-mapping";
/// The request for a node's shared memory, which our own `mpiexec` answers on that node.
pub const NODE_MEMORY: &str = "node_memory";
/// The flag with which `mpiexec` serves the process that started it, on its standard input.
pub const ADOPT_FLAG: &str = "--internal-adopt";

/// Makes any bytes fit to be a field's value.
pub fn escape(bytes: &[u8]) -> String {
    escaped(bytes).to_string()
}

/// The same, with no allocation.
pub(crate) fn escaped(bytes: &[u8]) -> impl Display {
    const SEPARATORS: &AsciiSet = &CONTROLS.add(b' ').add(b'=').add(b';').add(b'%');
    percent_encode(bytes, SEPARATORS)
}

/// A request or a reply, without its newline.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Message(String);

impl Message {
    /// Starts a message.
    pub fn new(command: &str) -> Self {
        Self(format!("cmd={command}"))
    }

    /// Adds a field, whose value must hold no white space.
    #[must_use]
    pub fn with(self, name: &str, value: impl Display) -> Self {
        Self(format!("{} {name}={value}", self.0))
    }

    /// Takes a line as it was received. Junk yields a message with no command.
    pub fn from_line(line: &[u8]) -> Self {
        Self(String::from_utf8_lossy(line.trim_ascii()).into_owned())
    }

    /// The bytes to send. They must go out in one write, since Slurm takes a command with one read.
    pub fn to_line(&self) -> Vec<u8> {
        [self.0.as_bytes(), b"\n"].concat()
    }

    /// The value of the first field called `name`.
    pub fn field(&self, name: &str) -> Option<&str> {
        self.0.split_ascii_whitespace().find_map(|field| field.strip_prefix(name)?.strip_prefix('='))
    }

    /// The value of a field, if it is there and is a `T`.
    pub fn parsed<T: FromStr>(&self, name: &str) -> Option<T> {
        self.field(name)?.parse().ok()
    }

    /// The text of a field that was written with [`escape`].
    pub fn unescaped(&self, name: &str) -> Option<String> {
        Some(percent_decode_str(self.field(name)?).decode_utf8_lossy().into_owned())
    }

    /// What kind of message this is.
    pub fn command(&self) -> Option<&str> {
        self.field("cmd")
    }

    /// Whether a reply reports success, which it may do by leaving `rc` out. Slurm's name service has `info`.
    pub fn succeeded(&self) -> bool {
        self.field("rc").is_none_or(|code| code == "0") && self.field("info") != Some("fail")
    }
}

impl Display for Message {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fields_survive_the_wire() {
        let line = Message::new("put").with("keys", 1).with("key", "a=b").to_line();
        assert_eq!(line, b"cmd=put keys=1 key=a=b\n");
        let message = Message::from_line(&line);
        assert_eq!(message.command(), Some("put"));
        assert_eq!(message.field("key"), Some("a=b"));
        assert_eq!(message.parsed("keys"), Some(1));
        assert_eq!(message.field("value"), None);
    }

    #[test]
    fn junk_has_no_command() {
        for junk in [&b""[..], b"\xff\xfe =", b"cmd", b"xcmd=get"] {
            assert_eq!(Message::from_line(junk).command(), None);
        }
    }
}
