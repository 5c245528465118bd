//! The objects whose addresses are Open MPI's predefined handles.

use crate::{Abi, Value, constants};

/// What all their handles have inside the library. `capi/src/abi/open_mpi/handles.rs` explains the rest.
const PREDEFINED: usize = 1 << 30;

pub struct Object {
    pub name: &'static str,
    /// A program with a copy of its own records this, and the loader warns if ours is larger.
    pub bytes: usize,
    /// Its handle inside the library.
    pub handle: usize,
}

impl Object {
    pub fn symbol(&self) -> String {
        format!("{}{}", if self.name.starts_with("ompi_") { "" } else { "ompi_mpi_" }, self.name)
    }
}

/// Kind by kind, and within a kind by their numbers in Fortran, which have no gaps.
pub fn objects(abi: Abi) -> Vec<Object> {
    let mut rows = Vec::from_iter(constants(abi).into_iter().filter_map(|constant| match constant.value {
        Value::Object(name, number) => Some((constant.c_type, usize::from(number), name)),
        _ => None,
    }));
    rows.sort_unstable();
    rows.dedup();
    let object = |(place, (c_type, number, name))| {
        let bytes = match c_type {
            "MPI_Group" | "MPI_Info" | "MPI_Message" | "MPI_Request" => 256,
            "MPI_Errhandler" => 1024,
            "MPI_File" => 1536,
            "MPI_Op" => 2048,
            _ => 512,
        };
        Object { name, bytes, handle: PREDEFINED | (place - number) << 8 | place }
    };
    rows.into_iter().enumerate().map(object).collect()
}

/// The objects as a call of a macro.
pub fn rust_objects(abi: Abi) -> String {
    let row = |object: &Object| format!("{}: {} = {:#x};\n", object.symbol(), object.bytes, object.handle);
    format!("objects! {{\n{}}}\n", String::from_iter(objects(abi).iter().map(row)))
}
