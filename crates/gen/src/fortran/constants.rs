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

/// The datatypes that follow the default `REAL`, and what each is when that has 8 bytes.
const OF_DEFAULT_REAL: [(&str, &str); 3] =
    [("MPI_REAL", "MPI_REAL8"), ("MPI_COMPLEX", "MPI_COMPLEX16"), ("MPI_2REAL", "MPI_2DOUBLE_PRECISION")];

/// What the compiler's flags must leave as it is, and an expression that is 1 if they do and 0 if not.
const REQUIREMENTS: [(&str, &str); 4] = [
    ("INTEGER_OF_4_BYTES", "4 / kind(0)"),
    ("REAL_OF_4_OR_8_BYTES", "min(1, 8 / kind(0.))"),
    ("REAL4_OF_4_BYTES", "4 / kind(0._4)"),
    ("REAL8_OF_8_BYTES", "8 / kind(0._8) * (kind(0._8) / 8)"),
];

/// The size of the `REAL` that `MPI_REAL` stands for.
#[derive(Clone, Copy, PartialEq)]
pub enum DefaultReal {
    FourBytes,
    EightBytes,
}

fn number(constant: &Constant) -> Option<i32> {
    let text = match constant.value {
        Value::Number(text) => text,
        Value::Object(_, number) => return Some(number.into()),
        Value::Function(_) | Value::Variable => return None,
    };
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
pub fn handles(abi: Abi) -> impl Iterator<Item = (&'static str, &'static str, i32)> {
    let handles = constants(abi).into_iter().filter(|each| is_handle(each.c_type));
    handles.filter_map(|each| Some((each.name, each.c_type, number(&each)?)))
}

/// The names of the predefined callbacks.
pub fn callbacks() -> impl Iterator<Item = &'static str> {
    constants(Abi::Mpich).into_iter().filter(|each| each.section == "Predefined callbacks").map(|each| each.name)
}

/// These lines suit both fixed and free form.
fn parameter(kind: &str, name: &str, value: &str) -> String {
    format!("      {kind} {name}\n      parameter ({name} = {value})\n")
}

/// The value of a predefined handle.
fn handle(name: &str) -> i32 {
    handles(Abi::Mpich).find(|each| each.0 == name).expect("it is a predefined handle").2
}

/// Declares the constants of `binding`, but for the datatypes of the default `REAL`.
pub fn parameters(binding: Binding) -> String {
    let mut text: String = OWN.iter().map(|(name, value)| parameter("integer", name, &value.to_string())).collect();
    for constant in constants(Abi::Mpich).iter().filter(|each| !each.name.starts_with("MPI_T_")) {
        let (Some(value), Constant { name, c_type, .. }) = (number(constant), constant) else { continue };
        // Fortran cannot tell this name from that of the procedure `MPIX_Sum_exact`.
        let name = if *name == "MPIX_SUM_EXACT" { &"MPIX_SUM_EXACT_OP" } else { name };
        text += &match *c_type {
            _ if OF_DEFAULT_REAL.iter().any(|each| each.0 == *name) => continue,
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

/// Declares the datatypes of the default `REAL` in `mpif.h` and the module `mpi`.
pub fn classic_reals(real: DefaultReal) -> String {
    let meaning = |(narrow, wide)| if real == DefaultReal::FourBytes { narrow } else { wide };
    OF_DEFAULT_REAL.map(|names| parameter("integer", names.0, &handle(meaning(names)).to_string())).concat()
}

/// The statements that give them to `mpi_f08`: those that rename other constants, and those that declare new ones.
/// A program finds a constant of a derived type in the library, by its first name, so one name cannot have two values.
pub fn f08_reals(real: DefaultReal) -> (String, String) {
    let rename = |(narrow, wide)| format!("    use mpi_f08_compile_constants, only: {narrow} => {wide}, {wide}\n");
    let declare = |(name, _)| parameter("type(MPI_Datatype)", name, &format!("MPI_Datatype({})", handle(name)));
    match real {
        DefaultReal::FourBytes => (String::new(), OF_DEFAULT_REAL.map(declare).concat()),
        DefaultReal::EightBytes => (OF_DEFAULT_REAL.map(rename).concat(), String::new()),
    }
}

/// The text of `mpif.h`.
pub fn include_file(real: DefaultReal) -> String {
    let requirements = REQUIREMENTS
        .map(|(name, holds)| include_str!("text/requirement.h.in").replace("@NAME@", name).replace("@HOLDS@", holds));
    include_str!("text/mpif.h.in")
        .replace("@REQUIREMENTS@\n", &requirements.concat())
        .replace("@DECLARATIONS@\n", &(classic_declarations() + &classic_reals(real)))
}
