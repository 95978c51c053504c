//! Types that are written `Table<T, D>`. Users leave out the lifetime of the library's, and may have
//! a type of their own that reads the same, so rustc is left to tell which is meant.

use syn::spanned::Spanned;
use syn::visit::{self, Visit};
use syn::{ItemImpl, PathArguments, Type, parse_quote_spanned};

use crate::names::{item_and_rank, private, ungrouped};

/// Whether a type is written as a table, with or without its lifetime.
pub(crate) fn is_table(ty: &Type) -> bool {
    item_and_rank(ty, "Table").is_some()
}

/// Whether it is written so with no lifetime.
pub(crate) fn is_bare_table(ty: &Type) -> bool {
    let Type::Path(path) = ungrouped(ty) else { return false };
    let arguments = path.path.segments.last().map(|last| &last.arguments);
    is_table(ty)
        && matches!(arguments, Some(PathArguments::AngleBracketed(all)) if all.args.len() == 2)
}

/// The same type, with the lifetime `'static` if it turns out to have one.
pub(crate) fn unborrowed(ty: &Type) -> Type {
    let private = private();
    parse_quote_spanned!(ty.span()=> <fn(#ty) as #private::Unborrowed>::Type)
}

/// Whether `Table` is the user's own in this block: a header cannot leave out a lifetime.
pub(crate) fn is_own_in(block: &ItemImpl) -> bool {
    struct Finder(bool);

    impl Visit<'_> for Finder {
        fn visit_type(&mut self, ty: &Type) {
            self.0 |= is_bare_table(ty);
            visit::visit_type(self, ty);
        }
    }

    let mut finder = Finder(false);
    finder.visit_type(&block.self_ty);
    block.trait_.iter().for_each(|(path, _)| finder.visit_path(path));
    finder.0
}
