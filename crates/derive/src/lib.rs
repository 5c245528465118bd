//! The derive macro of `tutti-mpi`. Use it through that crate.

use proc_macro::TokenStream;
use quote::quote;
use syn::{Data, DeriveInput, Error, parse_macro_input, parse_quote};

/// Implements `Data` for a struct whose fields all implement it.
#[proc_macro_derive(Data)]
pub fn derive_data(input: TokenStream) -> TokenStream {
    let DeriveInput { ident, mut generics, data, .. } = parse_macro_input!(input);
    let Data::Struct(data) = data else {
        let message = "`Data` can be derived only for a struct: a message can hold any bytes, and not all make an enum \
                       or a union";
        return Error::new(ident.span(), message).into_compile_error().into();
    };
    for parameter in generics.type_params_mut() {
        parameter.bounds.push(parse_quote!(::tutti_mpi::Data));
    }
    let (parameters, arguments, conditions) = generics.split_for_impl();
    let (members, types) = (data.fields.members(), data.fields.iter().map(|field| &field.ty));
    // Any bytes make each field, and so the struct. The layout names every field and none of the padding.
    quote! {
        #[automatically_derived]
        unsafe impl #parameters ::tutti_mpi::Data for #ident #arguments #conditions {
            const LAYOUT: ::tutti_mpi::__Layout = ::tutti_mpi::__Layout::of_struct::<Self>(const {
                &[#((::core::mem::offset_of!(Self, #members), <#types as ::tutti_mpi::Data>::LAYOUT)),*]
            });
        }
    }
    .into()
}
