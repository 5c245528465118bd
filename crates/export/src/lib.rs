//! The `#[mpi]` attribute. It has a crate of its own because a procedural macro must.

use proc_macro::TokenStream;

/// Declares procedures of the C interface and exports them. [`tutti_gen`] describes the grammar.
#[proc_macro_attribute]
pub fn mpi(names: TokenStream, function: TokenStream) -> TokenStream {
    tutti_gen::exports(names.into(), function.into()).unwrap_or_else(|error| error.into_compile_error()).into()
}
