//! Arithmetic on arrays and views. Each operator makes a view, of a kernel with that operator in it.

use std::ops::{Add, Div, Mul, Neg, Sub};
use std::panic::Location;

use crate::memo::memo;
use crate::primitives::map::mapped;
use crate::trace::Kernel;
use crate::trace::staged::{Operator, hash};
use crate::view::{Bind, IntoNode, Node};
use crate::{Array, Complex, Element, Elementwise, ErrorKind, Stencil, Vec2, Vec3, Vec4, View};

/// The deepest and the largest formula. An operand is copied wherever it is used, so one that a loop builds up can
/// double in each trip, and the stack must hold its depth.
const DEEPEST: usize = 256;
const MOST_PARTS: usize = 8192;

/// The view of an operator's `kernel`, which the caller wrote.
#[track_caller]
fn formula<'a>(kernel: Kernel, first: Node<'a>, later: Vec<Node<'a>>) -> Node<'a> {
    fn depth_and_parts(node: &Node) -> (usize, usize) {
        node.parts()
            .map(depth_and_parts)
            .fold((1, 1), |all, part| (all.0.max(1 + part.0), all.1 + part.1))
    }
    let view = mapped(located(kernel, Location::caller()), first, later);
    let (depth, parts) = depth_and_parts(&view);
    if depth <= DEEPEST && parts <= MOST_PARTS {
        return view;
    }
    let message = format!(
        "a formula of views may be {DEEPEST} deep and have {MOST_PARTS} parts, counting each use of an operand; \
         store the result so far with `to_array`"
    );
    Node::invalid(ErrorKind::Unsupported, message)
}

/// The same kernel, in which a division of integers fails `at` the user's operator.
fn located(kernel: Kernel, at: &'static Location<'static>) -> Kernel {
    if kernel.name() != "div"
        || kernel.output().columns().iter().all(|column| column.scalar.is_float())
    {
        return kernel;
    }
    let own = memo((kernel, at), |_| {
        let mut traced = kernel.trace()?;
        for site in traced.traps.iter_mut().filter(|site| site.line == 0) {
            (site.file, site.line) = (at.file(), at.line());
        }
        Ok(Kernel::derived(kernel.name(), kernel.parameters(), kernel.output(), traced))
    });
    // The call that reads the view traces it again, and reports any error.
    own.map_or(kernel, |own| *own)
}

/// Calls a macro for each type that has items, with the generic parameters that it adds.
macro_rules! for_views {
    ($callback:ident!($($given:tt)*), $item:ident, $first:ident) => {
        $callback!($($given)* [] &'a Array<$item>);
        $callback!($($given)* [] View<'a, $item>);
        $callback!($($given)* [] &View<'a, $item>);
        $callback!($($given)* [$first] Elementwise<'a, $first, $item>);
        $callback!($($given)* [$first] Stencil<'a, $first, $item>);
    };
}

/// An item that can stand on the right of the operator `NAME`, with an item of type `Left` on the left.
///
/// A bound on `Left` itself would send rustc round in circles wherever it infers the right of an operator on numbers.
#[diagnostic::on_unimplemented(
    message = "a kernel has no such operator between `{Left}` and `{Self}`",
    note = "an array is an operand by reference, as in `&a / &total`",
    note = "if the operator is yours, put `#[device]` on its `impl` block"
)]
pub trait RightOperand<const NAME: u64, Left>: Element {
    type Output;

    fn __kernel() -> Kernel;
}

/// `left op right`, whose items are of the types `$a` and `B`.
macro_rules! operator {
    ($op:ident $name:ident [$($generic:tt)*] $left:ty: $a:ty, $right:ty) => {
        #[diagnostic::do_not_recommend]
        impl<'a, $($generic)*> $op<$right> for $left
        where
            $a: Element,
            B: RightOperand<{ hash(stringify!($name)) }, $a>,
        {
            type Output = View<'a, B::Output>;

            #[track_caller]
            fn $name(self, right: $right) -> Self::Output {
                View::new(formula(B::__kernel(), Bind::<$a>::bind(self), vec![Bind::<B>::bind(right)]))
            }
        }
    };
}

macro_rules! with_a_view_on_the_left {
    ($op:ident $name:ident [$($first:ident)?] $left:ty) => {
        operator!($op $name [A, B, $($first)?] $left: A, B);
        for_views!(with_views_on_both_sides!($op $name [$($first,)?] $left,), B, G);
    };
}

macro_rules! with_views_on_both_sides {
    ($op:ident $name:ident [$($generic:tt)*] $left:ty, [$($first:ident)?] $right:ty) => {
        operator!($op $name [A, B, $($generic)* $($first)?] $left: A, $right);
    };
}

/// Rust lets only the types that are listed stand on the left.
macro_rules! with_a_view_on_the_right {
    ($op:ident $name:ident [$($first:ident)?] $right:ty) => {
        with_a_view_on_the_right!(@ $op $name [B, $($first)?] $right: f32, f64, i32, i64, u32, u64, usize);
        with_a_view_on_the_right!(@ $op $name [A, B, $($first)?] $right: Complex<A>, Vec2<A>, Vec3<A>, Vec4<A>);
    };
    (@ $op:ident $name:ident $generics:tt $right:ty: $($left:ty),*) => {
        $(operator!($op $name $generics $left: $left, $right);)*
    };
}

macro_rules! operators {
    ($($op:ident $name:ident)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<A, B: Element> RightOperand<{ hash(stringify!($name)) }, A> for B
        where
            A: Element + $op<B, Output: Element> + Operator<{ hash(stringify!($name)) }, B>,
        {
            type Output = A::Output;

            fn __kernel() -> Kernel {
                $name::__kernel::<A, B, A::Output>()
            }
        }

        for_views!(with_a_view_on_the_left!($op $name), A, F);
        for_views!(with_a_view_on_the_right!($op $name), B, G);
    )*};
}

operators!(Add add Sub sub Mul mul Div div);

macro_rules! negation {
    ([$($first:ident)?] $view:ty) => {
        impl<'a, A, $($first)?> Neg for $view
        where
            A: Element + Neg<Output = A> + Operator<{ hash("neg") }, ()>,
        {
            type Output = View<'a, A>;

            fn neg(self) -> View<'a, A> {
                View::new(formula(neg::__kernel::<A>(), self.into_node(), Vec::new()))
            }
        }
    };
}

for_views!(negation!(), A, F);

#[tilefuse_macros::elementwise]
fn add<A: Element + Add<B, Output = C>, B: Element, C: Element>(left: A, right: B) -> C {
    left + right
}

#[tilefuse_macros::elementwise]
fn sub<A: Element + Sub<B, Output = C>, B: Element, C: Element>(left: A, right: B) -> C {
    left - right
}

#[tilefuse_macros::elementwise]
fn mul<A: Element + Mul<B, Output = C>, B: Element, C: Element>(left: A, right: B) -> C {
    left * right
}

#[tilefuse_macros::elementwise]
fn div<A: Element + Div<B, Output = C>, B: Element, C: Element>(left: A, right: B) -> C {
    left / right
}

#[tilefuse_macros::elementwise]
fn neg<A: Element + Neg<Output = A>>(items: A) -> A {
    -items
}
