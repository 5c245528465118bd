//! The type signature: which basic elements a type holds, in packed order. It is read from the
//! constructors' arguments, since layouts forget it.

use crate::basic::Class;
use crate::typemap::Shape;
use crate::{Basic, Constructor, Datatype};

impl Datatype {
    /// The signature as repetitions of smaller types, or nothing if this is a single element.
    pub fn members(&self) -> impl DoubleEndedIterator<Item = (usize, Datatype)> {
        let copies = |old: Datatype| (self.size().checked_div(old.size()).unwrap_or(0), old);
        let mut fields = [].iter().zip(&[]);
        let own = match (self.as_basic().map(Basic::class), self.element(), self.constructor()) {
            (Some(Class::Pair(value, index)), ..) => [Some((1, value.into())), Some((1, index.into()))],
            (Some(_), ..) => [None, None],
            (_, None, Some(Constructor::Struct { blocklengths, types, .. })) => {
                fields = blocklengths.iter().zip(&types[..]);
                [None, None]
            }
            (_, None, Some(constructor)) => [constructor.types().first().cloned().map(copies), None],
            (_, element, _) => [Some(copies(element.unwrap_or(Basic::Byte).into())), None],
        };
        own.into_iter().flatten().chain(fields.map(|(&count, field)| (count as usize, field.clone())))
    }

    /// Converts the length of a prefix of an array of this type from one measure to another.
    /// Gives `None` if the prefix ends inside a basic element.
    fn convert(&self, mut length: u64, from: fn(&Shape) -> usize, to: fn(&Shape) -> usize) -> Option<u64> {
        let (mut converted, mut within) = (0u64, self.clone());
        while length > 0 {
            let whole = length.checked_div(from(within.shape()) as u64)?;
            converted = converted.checked_add(whole.checked_mul(to(within.shape()) as u64)?)?;
            length %= from(within.shape()) as u64;
            if length == 0 {
                break;
            }
            let cut = within.members().find(|(count, member)| {
                let Some(rest) = length.checked_sub((count * from(member.shape())) as u64) else { return true };
                length = rest;
                converted = converted.saturating_add((count * to(member.shape())) as u64);
                false
            });
            within = cut?.1;
        }
        Some(converted)
    }

    /// The basic elements in `bytes` packed bytes, as `MPI_Get_elements` counts them: a pair type has two.
    /// Gives `None` if the bytes end inside an element.
    pub fn elements_in(&self, bytes: u64) -> Option<u64> {
        self.convert(bytes, |shape| shape.size, |shape| shape.elements)
    }

    /// The packed bytes in the first `elements` basic elements, for `MPI_Status_set_elements`.
    /// Gives `None` on overflow, or if the type has no elements to count.
    pub fn bytes_in_elements(&self, elements: u64) -> Option<u64> {
        self.convert(elements, |shape| shape.elements, |shape| shape.size)
    }

    /// The size of one element in the external32 representation.
    pub fn external32_size(&self) -> usize {
        self.shape().external_size
    }
}
