//! Hints: keys and values, in the order in which the keys were first set. Both are bytes in any encoding.

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Info(Vec<(Vec<u8>, Vec<u8>)>);

impl Info {
    pub const fn new() -> Self {
        Self(Vec::new())
    }

    pub fn get_bytes(&self, key: impl AsRef<[u8]>) -> Option<&[u8]> {
        self.iter().find_map(|(name, value)| (name == key.as_ref()).then_some(value))
    }

    /// The value of a hint that is a word or a number. Bytes that are not UTF-8 are neither.
    pub fn get(&self, key: &str) -> Option<&str> {
        str::from_utf8(self.get_bytes(key)?).ok()
    }

    /// The value of a boolean hint, if it is set to one.
    pub fn flag(&self, key: &str) -> Option<bool> {
        self.get(key)?.trim().parse().ok()
    }

    pub fn set(&mut self, key: &(impl AsRef<[u8]> + ?Sized), value: &(impl AsRef<[u8]> + ?Sized)) {
        let (key, value) = (key.as_ref(), value.as_ref());
        match self.0.iter_mut().find(|(name, _)| name == key) {
            Some((_, old)) => value.clone_into(old),
            None => self.0.push((key.to_owned(), value.to_owned())),
        }
    }

    /// Returns whether the key was there.
    pub fn delete(&mut self, key: &[u8]) -> bool {
        self.0.iter().position(|(name, _)| name == key).map(|index| self.0.remove(index)).is_some()
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&[u8], &[u8])> {
        self.0.iter().map(|(key, value)| (key.as_slice(), value.as_slice()))
    }
}
