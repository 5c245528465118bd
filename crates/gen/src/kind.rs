//! The kinds of parameter, and what each is in C. `tutti-capi` has a Rust type of the same name for every kind.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{Error, GenericArgument, PathArguments, Result, Type};

/// The C types of handles, and the kinds that decode to the object behind one.
pub const HANDLES: &[(&str, &[&str])] = &[
    ("MPI_Comm", &["Comm"]),
    ("MPI_Datatype", &["Type", "Committed"]),
    ("MPI_Errhandler", &["Errhandler"]),
    ("MPI_File", &["File"]),
    ("MPI_Group", &["Group"]),
    ("MPI_Info", &["Info", "Hints"]),
    ("MPI_Message", &["Message"]),
    ("MPI_Op", &["Op"]),
    ("MPI_Request", &["Request"]),
    ("MPI_Session", &["Session"]),
    ("MPI_Win", &["Win"]),
];

/// Kinds with one C declarator, in which `$` is the parameter's name.
const FIXED: &[(&str, &str)] = &[
    ("i32", "int $"),
    ("usize", "int $"),
    ("bool", "int $"),
    ("i64", "MPI_Count $"),
    ("f64", "double $"),
    ("Seconds", "double $"),
    ("Aint", "MPI_Aint $"),
    ("Offset", "MPI_Offset $"),
    ("Index", "int $"),
    ("Dest", "int $"),
    ("Source", "int $"),
    ("SendTag", "int $"),
    ("RecvTag", "int $"),
    ("Assertions", "int $"),
    ("LockType", "int $"),
    ("Order", "int $"),
    ("Distribution", "int $"),
    ("Key", "int $"),
    // Not arrays, or gcc warns that the standard ABI's `MPI_UNWEIGHTED` points to nothing.
    ("WeightsIn", "const int *$"),
    ("WeightsOut", "int *$"),
    ("Ranges", "int $[][3]"),
    ("ByteDispls", "const MPI_Aint $[]"),
    ("SendBuf", "const void *$"),
    ("RecvBuf", "void *$"),
    ("Address", "void *$"),
    ("AddressOut", "void *$"),
    ("Data", "void *$"),
    ("DataIn", "const void *$"),
    ("Text", "const char *$"),
    ("RootText", "const char *$"),
    ("Words", "char *$[]"),
    ("Commands", "char *$[]"),
    ("WordLists", "char **$[]"),
    ("TextOut", "char *$"),
    ("Argc", "int *$"),
    ("Argv", "char ***$"),
    ("Arguments", "char *$[]"),
    ("Variadic", "const int $, ..."),
    ("StatusIn", "const MPI_Status *$"),
    ("StatusMut", "MPI_Status *$"),
    ("StatusOut", "MPI_Status *$"),
    ("StatusesOut", "MPI_Status *$"),
    ("F08StatusIn", "const MPI_F08_status *$"),
    ("F08StatusMut", "MPI_F08_status *$"),
    ("FintStatusIn", "const MPI_Fint *$"),
    ("FintStatusMut", "MPI_Fint *$"),
    ("CommCopyFn", "MPI_Comm_copy_attr_function *$"),
    ("CommDeleteFn", "MPI_Comm_delete_attr_function *$"),
    ("TypeCopyFn", "MPI_Type_copy_attr_function *$"),
    ("TypeDeleteFn", "MPI_Type_delete_attr_function *$"),
    ("WinCopyFn", "MPI_Win_copy_attr_function *$"),
    ("WinDeleteFn", "MPI_Win_delete_attr_function *$"),
    ("WinErrhandlerFn", "MPI_Win_errhandler_function *$"),
    ("CommErrhandlerFn", "MPI_Comm_errhandler_function *$"),
    ("SessionErrhandlerFn", "MPI_Session_errhandler_function *$"),
    ("Enum", "MPI_T_enum $"),
    ("CvarHandle", "MPI_T_cvar_handle $"),
    ("PvarHandle", "MPI_T_pvar_handle $"),
    ("PvarSession", "MPI_T_pvar_session $"),
    ("EventInstance", "MPI_T_event_instance $"),
    ("EventRegistration", "MPI_T_event_registration $"),
    ("Safety", "MPI_T_cb_safety $"),
    ("SourceOrder", "MPI_T_source_order $"),
    ("EventFn", "MPI_T_event_cb_function *$"),
    ("EventFreeFn", "MPI_T_event_free_cb_function *$"),
    ("EventDroppedFn", "MPI_T_event_dropped_cb_function *$"),
    ("FileErrhandlerFn", "MPI_File_errhandler_function *$"),
    ("ExtentFn", "MPI_Datarep_extent_function *$"),
    ("QueryFn", "MPI_Grequest_query_function *$"),
    ("FreeFn", "MPI_Grequest_free_function *$"),
    ("CompletionFn", "MPIX_Completion_function *$"),
    ("CancelFn", "MPI_Grequest_cancel_function *$"),
];

/// Kinds with one declarator in the ordinary procedure and another in its `_c` twin.
const WIDENING: &[(&str, &str, &str)] = &[
    ("Count", "int $", "MPI_Count $"),
    ("LazyCount", "int $", "MPI_Count $"),
    ("Stride", "int $", "MPI_Count $"),
    ("Extent", "MPI_Aint $", "MPI_Count $"),
    ("Unit", "int $", "MPI_Aint $"),
    ("UnitOut", "int *$", "MPI_Aint *$"),
    ("CountOut", "int *$", "MPI_Count *$"),
    ("Position", "int *$", "MPI_Count *$"),
    ("BytePosition", "MPI_Aint *$", "MPI_Count *$"),
    ("BytesOut", "MPI_Aint *$", "MPI_Count *$"),
    ("Counts", "const int $[]", "const MPI_Count $[]"),
    ("Strides", "const int $[]", "const MPI_Count $[]"),
    ("Extents", "const MPI_Aint $[]", "const MPI_Count $[]"),
    ("Displs", "const int $[]", "const MPI_Aint $[]"),
    ("ConversionFn", "MPI_Datarep_conversion_function *$", "MPI_Datarep_conversion_function_c *$"),
    ("UserFn", "MPI_User_function *$", "MPI_User_function_c *$"),
];

/// Kinds that wrap another, whose declarator takes the place of `@`, and what its `$` becomes.
const WRAPPERS: &[(&str, &str, &str)] = &[
    ("Lazy", "@", "$"),
    ("Deferred", "@", "$"),
    ("Raw", "@", "$"),
    ("Out", "@", "*$"),
    ("Optional", "@", "*$"),
    ("InOut", "@", "*$"),
    ("Array", "const @", "$[]"),
    ("ArrayMut", "@", "$[]"),
];

pub fn is_handle(c_type: &str) -> bool {
    HANDLES.iter().any(|(name, _)| *name == c_type)
}

/// The name of a kind and the kind that it wraps, if any.
pub fn split(kind: &Type) -> Result<(String, Option<&Type>)> {
    let segment = if let Type::Path(kind) = kind { kind.path.segments.last() } else { None };
    let segment = segment.ok_or_else(|| Error::new_spanned(kind, "expected the name of a parameter kind"))?;
    let inner = match &segment.arguments {
        PathArguments::AngleBracketed(list) => list.args.first(),
        _ => None,
    };
    Ok((segment.ident.to_string(), if let Some(GenericArgument::Type(inner)) = inner { Some(inner) } else { None }))
}

/// A C declaration with `$` in place of the declared name.
#[derive(PartialEq)]
pub struct Declarator(String);

impl Declarator {
    /// The declarator of `kind` in an ordinary procedure, or in a large-count one if `wide`.
    pub fn of(kind: &Type, wide: bool) -> Result<Self> {
        let (name, inner) = split(kind)?;
        if let (Some(inner), Some((_, outer, around))) = (inner, WRAPPERS.iter().find(|row| row.0 == name)) {
            return Ok(Self(outer.replace('@', &Self::of(inner, wide)?.named(around))));
        }
        let fixed = FIXED.iter().find(|row| row.0 == name).map(|row| row.1.to_owned());
        let widening = WIDENING.iter().find(|row| row.0 == name).map(|row| if wide { row.2 } else { row.1 }.to_owned());
        let handle = HANDLES.iter().find(|row| row.1.contains(&name.as_str())).map(|row| format!("{} $", row.0));
        fixed.or(widening).or(handle).map(Self).ok_or_else(|| Error::new_spanned(kind, "unknown parameter kind"))
    }

    pub fn without_const(self) -> Self {
        Self(self.0.replace("const ", ""))
    }

    pub fn named(&self, name: &str) -> String {
        self.0.replace('$', name)
    }

    /// The C type without qualifier or indirection.
    pub fn base(&self) -> &str {
        self.0.trim_start_matches("const ").split(' ').next().unwrap_or_default()
    }

    pub fn is_pointer(&self) -> bool {
        self.0.contains(['*', '['])
    }

    /// The Rust type that the argument arrives as. A pointer says what it points to only for integers, where that
    /// gives the width.
    pub fn raw(&self) -> TokenStream {
        let base = match self.base() {
            "int" | "MPI_Fint" | "MPI_T_cb_safety" => quote!(i32),
            "MPI_Aint" | "MPI_Count" | "MPI_Offset" => quote!(i64),
            "double" => quote!(f64),
            "MPI_File" => quote!(usize),
            tool if tool.starts_with("MPI_T_") && !self.is_pointer() => quote!(usize),
            handle if is_handle(handle) => quote!(crate::abi::Handle),
            _ => quote!(::std::ffi::c_void),
        };
        if self.is_pointer() { quote!(*mut #base) } else { base }
    }
}
