//! A type as it lies in a file whose predefined types have other sizes.

use crate::{Basic, Constructor, Datatype, Error, ErrorKind};

/// Keeps the recursion well within a thread's stack.
const DEEPEST: u32 = 200;

impl Datatype {
    /// The type that the same constructors make where each predefined type is a run of `size_of` bytes.
    /// Displacements in elements scale with them, and displacements in bytes stay.
    pub fn with_sizes<E: From<Error>>(&self, size_of: &impl Fn(Basic) -> Result<usize, E>) -> Result<Datatype, E> {
        self.rebuild(size_of, 0)
    }

    fn rebuild<E: From<Error>>(&self, size_of: &impl Fn(Basic) -> Result<usize, E>, depth: u32) -> Result<Datatype, E> {
        if depth > DEEPEST {
            let why =
                format!("the datatype nests more than {DEEPEST} deep, which only the native representation allows");
            return Err(Error::new(ErrorKind::Type, why).into());
        }
        if let Some(made) = self.constructor().filter(|made| !made.types().is_empty()) {
            let types = made.types().iter().map(|old| old.rebuild(size_of, depth + 1));
            return Ok(made.with_types(&types.collect::<Result<Vec<_>, E>>()?)?);
        }
        let Some(basic) = self.element().filter(|_| self.size() > 0) else { return Ok(self.clone()) };
        Ok(Datatype::contiguous(size_of(basic)? as i64, &Basic::Byte.into())?)
    }
}

impl Constructor {
    /// Makes this call again with other `types`, of which there is at least one.
    fn with_types(&self, types: &[Datatype]) -> Result<Datatype, Error> {
        use Constructor::*;
        let old = &types[0];
        match self {
            Dup { .. } | F90Real { .. } | F90Complex { .. } | F90Integer { .. } => Ok(old.clone()),
            Contiguous { count, .. } => Datatype::contiguous(*count, old),
            Vector { count, blocklength, stride, .. } => Datatype::vector(*count, *blocklength, *stride, old),
            Hvector { count, blocklength, stride, .. } => Datatype::hvector(*count, *blocklength, *stride, old),
            Indexed { blocklengths, displacements, .. } => Datatype::indexed(blocklengths, displacements, old),
            Hindexed { blocklengths, displacements, .. } => Datatype::hindexed(blocklengths, displacements, old),
            IndexedBlock { blocklength, displacements, .. } => {
                Datatype::indexed_block(*blocklength, displacements, old)
            }
            HindexedBlock { blocklength, displacements, .. } => {
                Datatype::hindexed_block(*blocklength, displacements, old)
            }
            Struct { blocklengths, displacements, bounds, .. } => {
                Datatype::structure_by(*bounds, blocklengths, displacements, types)
            }
            Subarray { sizes, subsizes, starts, order, .. } => Datatype::subarray(sizes, subsizes, starts, *order, old),
            Darray { size, rank, gsizes, distribs, dargs, psizes, order, .. } => {
                Datatype::darray(*size, *rank, gsizes, distribs, dargs, psizes, *order, old)
            }
            Resized { lb, extent, .. } => Datatype::resized(*lb, *extent, old),
        }
    }
}
