//! The buffers of `mpi_f08`, which may be array sections with gaps.
//!
//! Where one count and one datatype describe the buffer, the section becomes a datatype and nothing is copied.
//! A collective cuts its buffer into blocks or reduces it, so it works on a contiguous copy.

use std::ffi::{CStr, c_char};

use crate::entry::PMPI_Type_free;
use crate::{NULL, Ref, abi, sentinel};

type Step = extern "C" fn(&mut Staging);

unsafe extern "C-unwind" {
    fn tutti_fortran_refuse_section(call: *const c_char, origin: i32) -> i32;
    fn tutti_fortran_section_type(
        call: *const c_char,
        origin: i32,
        run: usize,
        axes: *const [isize; 2],
        rank: usize,
        count: i64,
        datatype: &mut i32,
    ) -> i32;
    #[expect(improper_ctypes, reason = "the C library only passes the copy back")]
    fn tutti_fortran_stage(
        request: i32,
        copy: Box<Staging>,
        fill: Step,
        drain: Step,
        free: extern "C" fn(Box<Staging>),
    );
}

/// gfortran's array descriptor, since version 8. For each dimension a stride and two bounds follow it.
#[repr(C)]
pub struct Descriptor {
    base: Ref,
    offset: isize,
    declared_bytes: usize,
    version: i32,
    rank: u8,
    class: u8,
    attribute: i16,
    /// The bytes that a stride of 1 stands for, which are more than an element's in an array of components.
    span: isize,
}

/// Runs of one length, on a grid whose axes each have a number of places and the bytes between them.
struct Gaps {
    run: usize,
    axes: Vec<[isize; 2]>,
}

impl Descriptor {
    #[inline(always)]
    pub unsafe fn at<'a>(descriptor: Ref) -> &'a Self {
        // SAFETY: the caller's promise.
        unsafe { &*descriptor.0.cast() }
    }

    #[inline(always)]
    pub fn start(&self) -> Ref {
        sentinel::in_c(self.base)
    }

    /// An array of `class(*)` is declared as one of pointers, and only its span has the size of what it holds.
    pub fn element_bytes(&self) -> usize {
        const POINTER: u8 = 10;
        if self.class == POINTER && self.rank > 0 { self.span as usize } else { self.declared_bytes }
    }

    /// `None` if the array is contiguous.
    #[inline(always)]
    unsafe fn gaps(descriptor: Ref) -> Option<Gaps> {
        // SAFETY: the caller's promise.
        let (array, dimensions) = unsafe {
            let array = Self::at(descriptor);
            (array, Ref(descriptor.0.byte_add(size_of::<Self>())).slice::<[isize; 3]>(array.rank.into()))
        };
        let is_plain = |&[stride, ..]: &[isize; 3]| stride == 1 && array.span == array.declared_bytes as isize;
        match &*dimensions {
            [] => None,
            [only] if is_plain(only) => None,
            dimensions => array.find_gaps(dimensions),
        }
    }

    fn find_gaps(&self, dimensions: &[[isize; 3]]) -> Option<Gaps> {
        let span = self.span.max(self.element_bytes() as isize);
        let mut gaps = Gaps { run: self.element_bytes(), axes: Vec::new() };
        for &[stride, lower, upper] in dimensions {
            match (upper - lower + 1, stride * span) {
                // The array is empty, or of assumed size.
                (..=0, _) => return None,
                (1, _) => {}
                (places, stride) if gaps.axes.is_empty() && stride == gaps.run as isize => gaps.run *= places as usize,
                (places, stride) => gaps.axes.push([places, stride]),
            }
        }
        (!gaps.axes.is_empty()).then_some(gaps)
    }
}

/// A procedure's name, and the handle that leads to its error handler.
#[derive(Clone, Copy)]
pub struct Call {
    pub name: &'static CStr,
    pub origin: i32,
}

/// A buffer as C takes it.
pub struct Described<N> {
    pub start: Ref,
    pub count: N,
    pub datatype: i32,
    is_own_type: bool,
}

impl Call {
    pub unsafe fn require_contiguous(self, buffer: Ref) -> Result<(), i32> {
        // SAFETY: the caller's promise.
        unsafe {
            Descriptor::gaps(buffer)
                .map_or(Ok(()), |_| Err(tutti_fortran_refuse_section(self.name.as_ptr(), self.origin)))
        }
    }

    #[inline(always)]
    pub unsafe fn describe<N>(self, buffer: Ref, count: N, datatype: i32) -> Result<Described<N>, i32>
    where
        N: Copy + Into<i64> + From<i32>,
    {
        // SAFETY: the caller's promise.
        let (start, gaps) = unsafe { (Descriptor::at(buffer).start(), Descriptor::gaps(buffer)) };
        Ok(match gaps {
            Some(gaps) if count.into() > 0 => {
                let datatype = self.datatype_of(gaps, count.into(), datatype)?;
                Described { start, count: 1.into(), datatype, is_own_type: true }
            }
            _ => Described { start, count, datatype, is_own_type: false },
        })
    }

    #[inline(never)]
    fn datatype_of(self, Gaps { run, axes }: Gaps, count: i64, mut datatype: i32) -> Result<i32, i32> {
        let (name, rank) = (self.name.as_ptr(), axes.len());
        // SAFETY: the name ends with a zero, and there are `rank` axes.
        match unsafe { tutti_fortran_section_type(name, self.origin, run, axes.as_ptr(), rank, count, &mut datatype) } {
            abi::SUCCESS => Ok(datatype),
            code => Err(code),
        }
    }
}

impl<N> Drop for Described<N> {
    #[inline(always)]
    fn drop(&mut self) {
        if self.is_own_type {
            // SAFETY: it is a place with a handle. An operation that is under way keeps the type alive.
            unsafe { PMPI_Type_free((&mut { self.datatype }).into()) };
        }
    }
}

/// A contiguous copy of a section.
struct Staging {
    base: Ref,
    gaps: Gaps,
    element_bytes: usize,
    bytes: Vec<u8>,
    /// For an output, the bytes before the operation.
    original: Option<Vec<u8>>,
}

impl Gaps {
    /// The runs of the section at `base`, in order.
    fn runs(&self, base: Ref) -> impl Iterator<Item = &mut [u8]> {
        let (mut indices, mut next) = (vec![0; self.axes.len()], Some(base.0));
        std::iter::from_fn(move || {
            let (run, mut at) = next.take().map(|run| (run, run))?;
            for (index, &[places, stride]) in indices.iter_mut().zip(&self.axes) {
                if *index + 1 < places {
                    (*index, next) = (*index + 1, Some(at.wrapping_byte_offset(stride)));
                    break;
                }
                (*index, at) = (0, at.wrapping_byte_offset(-*index * stride));
            }
            // SAFETY: the caller of the procedure vouches for the section until the operation is complete.
            Some(unsafe { Ref(run).slice(self.run) })
        })
    }
}

impl Staging {
    extern "C" fn fill(&mut self) {
        let runs = self.gaps.runs(self.base).zip(self.bytes.chunks_exact_mut(self.gaps.run));
        runs.for_each(|(run, copy)| copy.copy_from_slice(run));
        if let Some(original) = &mut self.original {
            original.clone_from(&self.bytes);
        }
    }

    /// Puts back only the elements that changed, since the program may be using those that are not received.
    extern "C" fn drain(&mut self) {
        let (Some(original), size) = (&self.original, self.element_bytes) else { return };
        let elements = self.gaps.runs(self.base).flat_map(|run| run.chunks_exact_mut(size));
        let versions = self.bytes.chunks_exact(size).zip(original.chunks_exact(size));
        for (element, (new, _)) in elements.zip(versions).filter(|(_, (new, old))| new != old) {
            element.copy_from_slice(new);
        }
    }

    extern "C" fn free(_: Box<Self>) {}
}

/// A buffer of a collective.
pub struct Staged {
    pub start: Ref,
    copy: Option<Box<Staging>>,
}

impl Staged {
    pub unsafe fn new(buffer: Ref, is_output: bool) -> Self {
        // SAFETY: the caller's promise.
        let (array, gaps) = unsafe { (Descriptor::at(buffer), Descriptor::gaps(buffer)) };
        let Some(gaps) = gaps.filter(|gaps| gaps.run > 0) else { return Self { start: array.start(), copy: None } };
        let bytes = vec![0; gaps.axes.iter().fold(gaps.run, |bytes, &[places, _]| bytes * places as usize)];
        let (base, element_bytes, original) = (array.base, array.element_bytes(), is_output.then(Vec::new));
        let mut copy = Box::new(Staging { base, gaps, element_bytes, bytes, original });
        copy.fill();
        Self { start: copy.bytes.as_mut_slice().into(), copy: Some(copy) }
    }

    /// Puts the results back now, or leaves that to the request that the call has made, if `request` is not null.
    pub unsafe fn finish(self, code: i32, request: Ref) {
        let Some(mut copy) = self.copy else { return };
        if request == NULL || code != abi::SUCCESS {
            return copy.drain();
        }
        // SAFETY: the call has put a handle there.
        unsafe { tutti_fortran_stage(request.read(), copy, Staging::fill, Staging::drain, Staging::free) }
    }
}
