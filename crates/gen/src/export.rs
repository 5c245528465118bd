//! Writes the C entry points of a declaration.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::{Ident, ItemFn, Result};

use crate::kind;
use crate::procedure::{self, Access, Parameter, Procedure, Turn};

/// Expands `#[mpi(attribute)] function` to the function and its exports.
pub fn exports(attribute: TokenStream, function: TokenStream) -> Result<TokenStream> {
    let function: ItemFn = syn::parse2(function)?;
    let procedures = procedure::declared(attribute, &function.sig)?;
    let exports = procedures.iter().map(|procedure| export(procedure, &function.sig.ident));
    Ok(quote! {
        #[allow(clippy::too_many_arguments, reason = "the standard fixes the parameters")]
        #[allow(dead_code, reason = "not every ABI exports it")]
        #function
        #(#exports)*
    })
}

/// An argument as the library's own code takes it, which is a change only for a handle.
fn imported(Parameter { name, c, .. }: &Parameter) -> TokenStream {
    if kind::is_handle(c.base()) && !c.is_pointer() { quote!(crate::abi::import(#name)) } else { quote!(#name) }
}

/// Both names jump to one private function, so a profiler that replaces `MPI_X` never sees a call of `PMPI_X`.
fn export(procedure: &Procedure, body: &Ident) -> TokenStream {
    let names: Vec<_> = procedure.parameters.iter().map(|parameter| &parameter.name).collect();
    let raw = procedure.parameters.iter().map(|parameter| parameter.c.raw());
    let returns = procedure.returns.as_ref().map_or(quote!(i32), |c| c.raw());
    let signature = quote!((#(#names: #raw),*) -> #returns);
    let (imports, arguments) = (procedure.parameters.iter().map(imported), &procedure.arguments);
    let run = if procedure.returns.is_some() {
        quote!(self::#body(#(#arguments as _),*) as _)
    } else {
        checked(procedure, body)
    };
    let run = quote!(#(let #names = #imports;)* #run);
    let entry = format_ident!("enter_{}", procedure.name);
    let symbols = procedure.symbols().into_iter().map(|symbol| format_ident!("{symbol}"));
    let call = quote!(#entry(#(#names),*));
    let run = match attempt(procedure) {
        Some(attempt) => quote! {
            #[inline(never)]
            unsafe extern "C-unwind" fn in_general #signature { #run }
            #[allow(unused_unsafe)]
            if let Some(code) = #attempt { code } else { unsafe { in_general(#(#names),*) } }
        },
        None => run,
    };
    let abis = procedure.abis.iter().map(|abi| abi.name());
    quote! {
        #[cfg(any(#(abi = #abis),*))]
        #[allow(non_snake_case, trivial_numeric_casts, clippy::all, clippy::undocumented_unsafe_blocks)]
        const _: () = {
            #[inline(never)]
            unsafe extern "C-unwind" fn #entry #signature { #run }
            #(
                #[unsafe(no_mangle)]
                unsafe extern "C-unwind" fn #symbols #signature { unsafe { #call } }
            )*
        };
    }
}

/// Tries the fast path of a procedure, if it has one. That gives an error code, unless the general form is needed.
fn attempt(procedure: &Procedure) -> Option<TokenStream> {
    let (method, call) = (format_ident!("{}", procedure.fast_path.as_ref()?), &procedure.name);
    let parameters = procedure.parameters.iter().filter(|it| procedure.turn.is_none() || it.name != "comm");
    let arguments = parameters.map(|parameter| match imported(parameter) {
        pointer if parameter.c.is_pointer() => pointer,
        number => quote!(#number as _),
    });
    Some(match procedure.access {
        Access::Pure => quote!(unsafe { crate::fast_path::#method(#(#arguments),*) }.map(|()| crate::abi::SUCCESS)),
        _ if procedure.turn.is_some() => quote! {
            crate::fast_path::collective::attempt(#call, crate::abi::import(comm), #[inline(always)] |path| unsafe {
                crate::fast_path::collective::#method(path, #(#arguments),*)
            })
        },
        _ => quote!(crate::fast_path::attempt(#[inline(always)] |state| unsafe { state.#method(#(#arguments),*) })),
    })
}

/// Takes the gate, decodes the arguments, runs the body and raises its error.
fn checked(procedure: &Procedure, body: &Ident) -> TokenStream {
    let Procedure { name: call, access, turn, arguments, parameters, .. } = procedure;
    let enter = quote!(let _held = crate::state::GATE.enter(); crate::state::GATE.name_call(#call););
    let (enter_first, enter_on_error) = match access {
        Access::Pure => (None, Some(enter)),
        _ => (Some(quote!(#enter let span = crate::trace::Span::begin(#call);)), None),
    };
    let settle = enter_first.as_ref().map(|_| quote!(let outcome = span.settle(#call, outcome);));
    let is_tool = call.starts_with("MPI_T_");
    let prologue = match access {
        Access::Running if is_tool => quote!(crate::state::prepare(); crate::tool::require_initialized()?;),
        Access::Running => quote!(crate::state::require_running()?;),
        Access::Anytime => quote!(crate::state::prepare();),
        Access::Pure => quote!(),
    };
    let withdraw = turn.map(|turn| {
        let refuse = match turn {
            Turn::Blocking => quote!(refuse),
            Turn::Nonblocking => quote!(refuse_start),
            Turn::Persistent => quote!(refuse_init),
        };
        quote!(.map_err(|failure| crate::collective::withdraw_by_handle(origin, failure, tutti_core::Comm::#refuse)))
    });
    let is_kind = |kind: &syn::Type, wanted| kind::split(kind).is_ok_and(|(name, _)| name == wanted);
    let decode = parameters.iter().enumerate().map(|(position, Parameter { name, kind, .. })| {
        let label = name.to_string();
        let count =
            parameters[..position].last().filter(|last| is_kind(&last.kind, "Count") && is_kind(kind, "Committed"));
        let allow_null = count.map(|Parameter { name: count, .. }| {
            quote!(.or_else(|failure| crate::datatype::allow_null_if_empty(failure, #name, #count)))
        });
        quote!(let #name: #kind = unsafe { crate::kind::Decode::decode(#name, #label) }#allow_null #withdraw?;)
    });
    let (origin, raise) = if is_tool {
        (None, quote!(crate::tool::code_of(#call, failure)))
    } else {
        let origin = origin(parameters);
        (Some(quote!(let origin = #origin;)), quote!(crate::errhandler::raise(#call, failure, origin)))
    };
    quote! {
        #enter_first
        #origin
        let outcome = (move || {
            #prologue
            #(#decode)*
            self::#body(#(#arguments),*)
        })();
        #settle
        match outcome {
            Ok(()) => crate::abi::SUCCESS,
            Err(failure) => {
                #enter_on_error
                #raise
            }
        }
    }
}

/// The handle that leads to the handler of the call's errors: the first object with a handler that is passed in, or else
/// the handler for the object that the call makes, or else the first group, which may come from a session.
fn origin(parameters: &[Parameter]) -> TokenStream {
    let precedence = |parameter: &Parameter| match parameter.c.base() {
        _ if kind::split(&parameter.kind).is_ok_and(|(name, _)| name == "Out") => None,
        "MPI_Comm" | "MPI_Win" | "MPI_Session" | "MPI_File" => Some(0),
        "MPI_Errhandler" if !parameter.c.is_pointer() => Some(1),
        "MPI_Group" => Some(2),
        _ => None,
    };
    match parameters.iter().filter(|each| precedence(each).is_some()).min_by_key(|each| precedence(each)) {
        Some(Parameter { name, c, .. }) if c.is_pointer() => {
            quote!(unsafe { #name.as_ref() }.map(|&raw| crate::abi::import(raw) as crate::abi::Handle))
        }
        Some(Parameter { name, .. }) => quote!(Some(#name as crate::abi::Handle)),
        None => quote!(None),
    }
}
