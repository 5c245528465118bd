//! The constants as Fortran has them, and `mpif.h`.

use super::Binding;
use crate::kind::is_handle;
use crate::{Abi, Constant, Value, constants};

/// Those that C does not have.
const OWN: [(&str, i32); 8] = [
    ("MPI_INTEGER_KIND", 4),
    ("MPI_ADDRESS_KIND", 8),
    ("MPI_COUNT_KIND", 8),
    ("MPI_OFFSET_KIND", 8),
    ("MPI_STATUS_SIZE", 5),
    ("MPI_SOURCE", 3),
    ("MPI_TAG", 4),
    ("MPI_ERROR", 5),
];

fn number(constant: &Constant) -> Option<i32> {
    let Value::Number(text) = constant.value else { return None };
    let number = match text.strip_prefix("0x") {
        Some(digits) => u32::from_str_radix(digits, 16).ok()? as i32,
        None => text.parse().ok()?,
    };
    Some(match constant.section {
        // Fortran's strings have no closing zero.
        "Lengths and sizes" if constant.name.starts_with("MPI_MAX_") => number - 1,
        "Attribute keys" if constant.name != "MPI_KEYVAL_INVALID" => number + 1,
        _ => number,
    })
}

/// The name, the type and the value of each predefined handle.
pub fn handles() -> impl Iterator<Item = (&'static str, &'static str, i32)> {
    let handles = constants(Abi::Mpich).into_iter().filter(|each| is_handle(each.c_type));
    handles.filter_map(|each| Some((each.name, each.c_type, number(&each)?)))
}

/// The names of the predefined callbacks.
pub fn callbacks() -> impl Iterator<Item = &'static str> {
    constants(Abi::Mpich).into_iter().filter(|each| each.section == "Predefined callbacks").map(|each| each.name)
}

/// Declares the constants of `binding`. The classic one's lines suit both fixed and free form.
pub fn parameters(binding: Binding) -> String {
    let parameter =
        |kind: &str, name: &str, value: &str| format!("      {kind} {name}\n      parameter ({name} = {value})\n");
    let mut text: String = OWN.iter().map(|(name, value)| parameter("integer", name, &value.to_string())).collect();
    for constant in constants(Abi::Mpich).iter().filter(|each| !each.name.starts_with("MPI_T_")) {
        let (Some(value), Constant { name, c_type, .. }) = (number(constant), constant) else { continue };
        text += &match *c_type {
            "MPI_Offset" => parameter("integer(MPI_OFFSET_KIND)", name, &value.to_string()),
            _ if is_handle(c_type) && binding == Binding::F08 => {
                parameter(&format!("type({c_type})"), name, &format!("{c_type}({value})"))
            }
            _ if is_handle(c_type) || *c_type == "int" => parameter("integer", name, &value.to_string()),
            _ => continue,
        };
    }
    for name in ["MPI_SUBARRAYS_SUPPORTED", "MPI_ASYNC_PROTECTS_NONBLOCKING"] {
        text += &parameter("logical", name, if binding == Binding::F08 { ".true." } else { ".false." });
    }
    text
}

/// What `mpif.h` and the module `mpi` share.
pub fn classic_declarations() -> String {
    let externals: String =
        callbacks().filter(|name| !name.ends_with("_C")).map(|name| format!("      external {name}\n")).collect();
    parameters(Binding::Classic) + &externals + include_str!("text/sentinels.h")
}

/// The text of `mpif.h`.
pub fn include_file() -> String {
    include_str!("text/mpif.h.in").replace("@DECLARATIONS@\n", &classic_declarations())
}
