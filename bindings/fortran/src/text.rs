//! Strings, which Fortran pads with blanks and C ends with a zero.

use crate::entry::PMPI_Comm_rank;
use crate::layout::comm_in_c;
use crate::{NULL, Ref, abi, sentinel};

/// A string for C to read.
pub struct Text(Vec<u8>);

impl Text {
    /// Drops the blanks at the end.
    pub unsafe fn name(text: Ref, len: usize) -> Self {
        // SAFETY: the caller's promise.
        let text: &[u8] = unsafe { text.slice(len) };
        let end = text.iter().rposition(|&byte| byte != b' ').map_or(0, |last| last + 1);
        Self([&text[..end], &[0]].concat())
    }

    /// Drops the blanks at both ends.
    pub unsafe fn new(text: Ref, len: usize) -> Self {
        // SAFETY: the caller's promise.
        let Self(bytes) = unsafe { Self::name(text, len) };
        Self(bytes.into_iter().skip_while(|&byte| byte == b' ').collect())
    }

    pub fn place(&mut self) -> Ref {
        self.0.as_mut_slice().into()
    }
}

/// A string for C to write. If it does not, Fortran's stays as it is.
pub struct TextOut<'a> {
    padded: &'a mut [u8],
    /// Room for the longest string that any procedure gives.
    written: Vec<u8>,
}

impl TextOut<'_> {
    pub unsafe fn new(text: Ref, len: usize) -> Self {
        // SAFETY: the caller's promise.
        let padded = unsafe { text.slice(len) };
        Self { padded, written: vec![b' '; abi::MAX_LIBRARY_VERSION_STRING.max(abi::MAX_PORT_NAME) as usize] }
    }

    pub fn place(&mut self) -> Ref {
        self.written.as_mut_slice().into()
    }
}

impl Drop for TextOut<'_> {
    fn drop(&mut self) {
        let Some(len) = self.written.iter().position(|&byte| byte == 0) else { return };
        let (text, padding) = self.padded.split_at_mut(len.min(self.padded.len()));
        text.copy_from_slice(&self.written[..text.len()]);
        padding.fill(b' ');
    }
}

/// The room that a string has and then needs, in which C counts the zero.
pub struct Room {
    length: Ref,
    given: i32,
    in_c: i32,
}

impl Room {
    pub unsafe fn new(length: Ref) -> Self {
        // SAFETY: the caller's promise.
        let length_now: i32 = unsafe { length.read() };
        let given = length_now.saturating_add((length_now > 0).into());
        Self { length, given, in_c: given }
    }

    pub fn place(&mut self) -> Ref {
        (&mut self.in_c).into()
    }
}

impl Drop for Room {
    fn drop(&mut self) {
        if self.in_c != self.given {
            // SAFETY: it was read from there.
            unsafe { self.length.write(self.in_c - 1) }
        }
    }
}

/// Only the root of a spawn need pass lists that can be read.
unsafe fn is_significant(list: Ref, root: Ref, comm: Ref) -> bool {
    let mut rank = abi::UNDEFINED;
    // SAFETY: the caller's promise.
    unsafe {
        PMPI_Comm_rank(comm_in_c(comm.read()), (&mut rank).into());
        rank == root.read() && sentinel::in_c(list) != NULL
    }
}

/// [`Text::new`] or [`Text::name`].
type Trim = unsafe fn(Ref, usize) -> Text;

/// A list of strings that ends with a null pointer.
pub struct Words {
    _texts: Vec<Text>,
    pointers: Vec<Ref>,
}

impl Words {
    fn of(texts: impl Iterator<Item = Text>) -> Self {
        let mut texts: Vec<_> = texts.collect();
        Self { pointers: texts.iter_mut().map(Text::place).chain([NULL]).collect(), _texts: texts }
    }

    /// The strings of an array at `first`, `first + step` and so on, without end.
    unsafe fn every(array: Ref, len: usize, trim: Trim, first: usize, step: usize) -> impl Iterator<Item = Text> {
        // SAFETY: the caller takes no more than there are.
        (first..).step_by(step).map(move |at| unsafe { trim(Ref(array.0.wrapping_byte_add(at * len)), len) })
    }

    /// A list that ends with a blank string.
    pub unsafe fn arguments(argv: Ref, len: usize, trim: Trim, root: Ref, comm: Ref) -> Self {
        // SAFETY: the caller's promise.
        let (texts, is_read) = unsafe { (Self::every(argv, len, trim, 0, 1), is_significant(argv, root, comm)) };
        Self::until_blank(texts.take(if is_read { usize::MAX } else { 0 }))
    }

    fn until_blank(texts: impl Iterator<Item = Text>) -> Self {
        Self::of(texts.take_while(|text| text.0 != [0]))
    }

    pub unsafe fn commands(commands: Ref, len: usize, count: Ref, root: Ref, comm: Ref) -> Self {
        // SAFETY: the caller's promise.
        unsafe { Self::of(Self::every(commands, len, Text::new, 0, 1).take(programs(commands, count, root, comm))) }
    }

    pub fn place(&mut self) -> Ref {
        self.pointers.as_mut_slice().into()
    }
}

/// The number of programs for which `list` can be read.
pub unsafe fn programs(list: Ref, count: Ref, root: Ref, comm: Ref) -> usize {
    // SAFETY: the caller's promise.
    unsafe { if is_significant(list, root, comm) { count.read::<i32>().max(0) as usize } else { 0 } }
}

/// The arguments of several programs, which are the rows of a matrix.
pub struct WordLists {
    _lists: Vec<Words>,
    pointers: Vec<Ref>,
}

impl WordLists {
    pub unsafe fn new(matrix: Ref, len: usize, trim: Trim, count: Ref, root: Ref, comm: Ref) -> Self {
        // SAFETY: the caller's promise.
        let count = unsafe { programs(matrix, count, root, comm) };
        // SAFETY: the same.
        let row = |row| Words::until_blank(unsafe { Words::every(matrix, len, trim, row, count) });
        let mut lists: Vec<_> = (0..count).map(row).collect();
        Self { pointers: lists.iter_mut().map(Words::place).collect(), _lists: lists }
    }

    pub fn place(&mut self) -> Ref {
        if self.pointers.is_empty() { NULL } else { self.pointers.as_mut_slice().into() }
    }
}
