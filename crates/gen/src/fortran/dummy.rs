//! What each parameter of a C procedure is in Fortran.

use crate::kind::{self, Declarator};
use crate::procedure::{Parameter, Procedure};

/// The type of a dummy argument, or of its elements.
#[derive(Clone, PartialEq)]
pub enum Base {
    Integer,
    /// An integer whose kind has this name.
    Long(&'static str),
    Logical,
    Real,
    /// A handle, with the name of its type in `mpi_f08`.
    Handle(String),
    /// The status of the binding in use.
    Status,
    F08Status,
    Text,
    Choice,
    /// An address that the call gives.
    Pointer,
    /// A callback, with the name of its interface.
    Procedure(String),
}

pub struct Dummy {
    pub name: String,
    /// The name of its kind in `tutti-capi`, or of the outermost if they nest.
    pub kind: String,
    pub base: Base,
    /// Its dimensions, or nothing.
    pub shape: &'static str,
    pub is_value_in_c: bool,
    pub is_input: bool,
}

impl Base {
    pub fn of(c: &Declarator) -> Self {
        match c.base() {
            "int" | "MPI_Fint" => Self::Integer,
            "MPI_Aint" => Self::Long("MPI_ADDRESS_KIND"),
            "MPI_Count" => Self::Long("MPI_COUNT_KIND"),
            "MPI_Offset" => Self::Long("MPI_OFFSET_KIND"),
            "double" => Self::Real,
            "MPI_Status" => Self::Status,
            "MPI_F08_status" => Self::F08Status,
            "char" => Self::Text,
            "void" => Self::Choice,
            handle if kind::is_handle(handle) => Self::Handle(handle.into()),
            function => Self::Procedure(function.into()),
        }
    }
}

impl Dummy {
    /// `None` for the program's arguments, which only C passes.
    pub fn of(procedure: &Procedure, Parameter { name, kind, c }: &Parameter) -> Option<Self> {
        let (kind, inner) = kind::split(kind).ok()?;
        let innermost = inner.and_then(|inner| kind::split(inner).ok()).map_or(kind.clone(), |inner| inner.0);
        let (name, declarator) = (name.to_string(), c.named(""));
        if name == "argc" || matches!(kind.as_str(), "Argv" | "Arguments") {
            return None;
        }
        let base = match (innermost.as_str(), name.as_str()) {
            ("bool", _) | (_, "logical_true" | "logical_false") => Base::Logical,
            ("AddressOut", _) => Base::Pointer,
            ("Address", "extra_state") => Base::Long("MPI_ADDRESS_KIND"),
            _ => Base::of(c),
        };
        let shape = match kind.as_str() {
            "Ranges" => "3, *",
            "WordLists" => "count, *",
            "FintStatusIn" | "FintStatusMut" => "MPI_STATUS_SIZE",
            "StatusesOut" | "WeightsIn" | "WeightsOut" => "*",
            _ if declarator.ends_with("[]") => "*",
            _ => "",
        };
        let is_value_in_c = !c.is_pointer();
        let is_input =
            is_value_in_c || declarator.starts_with("const") || matches!(base, Base::Text if kind != "TextOut");
        Some(Self { name: keyword(&procedure.name, name), kind, base, shape, is_value_in_c, is_input })
    }
}

/// The standard's name for an argument, which a caller may use as a keyword, where the declaration has another.
fn keyword(procedure: &str, name: String) -> String {
    match (procedure, name.as_str()) {
        (_, "indx") => "index",
        ("MPI_Status_get_error" | "MPI_Status_set_error", "value") => "err",
        (_, "value") if procedure.starts_with("MPI_Status_") => procedure.rsplit('_').next().unwrap_or_default(),
        ("MPI_Keyval_free" | "MPI_Attr_delete", "comm_keyval") => "keyval",
        _ => return name,
    }
    .into()
}
