//! The handles that a staged function computes with, and the functions through which rustc types them.
//!
//! Each step of a staged function has a *witness*: the user's own expression on the real types, in dead code.
//! `a * b` becomes `if false { loop {}; typed(a.ty() * b.ty()) } else { operator(..) }`. Code after
//! `loop {}` is typed but not borrow-checked.

use std::marker::PhantomData;
use std::panic::Location;

use crate::trace::data::Data;
use crate::trace::limits;
use crate::trace::place::Place;
use crate::trace::state::{Flow, Stop, alive, with};

/// An untyped handle to a place or a value. What is never reached has none.
#[derive(Clone, Copy, Debug)]
pub struct Raw(Option<u32>);

impl Raw {
    /// The handle of what control never reaches.
    pub const NOTHING: Self = Self(None);

    pub(in crate::trace) fn of(place: impl Into<Place>) -> Self {
        let place = place.into();
        with(|tracer| {
            tracer.handles.push(place);
            Self(Some(tracer.handles.len() as u32 - 1))
        })
    }

    pub(in crate::trace) fn place(self) -> Flow<Place> {
        let index = self.0.ok_or(Stop)?;
        Ok(with(|tracer| tracer.handles[index as usize].clone()))
    }

    pub(in crate::trace) fn read(self) -> Flow<Data> {
        self.place()?.read()
    }

    /// The handle of what `step` makes, if control is here.
    pub(in crate::trace) fn record<P: Into<Place>>(step: impl FnOnce() -> Flow<P>) -> Self {
        alive()
            .and_then(|()| limits::check_size())
            .and_then(|()| step())
            .map_or(Self::NOTHING, Self::of)
    }
}

/// Makes the caller's line the one that traps and refusals name.
#[track_caller]
pub fn locate() {
    let location = Location::caller();
    with(|tracer| {
        if !tracer.is_hidden {
            tracer.location = Some(location);
        }
    });
}

/// A handle to a `T`.
pub struct Sym<T: ?Sized>(Raw, PhantomData<fn(&T) -> &T>);

impl<T: ?Sized> Clone for Sym<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: ?Sized> Copy for Sym<T> {}

impl<T: ?Sized> Sym<T> {
    /// Gives `raw` a type.
    pub fn new(raw: Raw) -> Self {
        Self(raw, PhantomData)
    }

    /// The handle without its type.
    pub fn raw(self) -> Raw {
        self.0
    }

    /// `raw`, with the type of this.
    pub fn holding(self, raw: Raw) -> Self {
        Self::new(raw)
    }

    /// In a witness, the value.
    pub fn ty(self) -> T
    where
        T: Sized,
    {
        unreachable!("a witness never runs")
    }

    /// In a witness, a way to the place.
    pub fn at<'a>(self) -> &'a mut T {
        unreachable!("a witness never runs")
    }
}

/// A handle to nothing, which is there for its type.
pub fn hole<T: ?Sized>() -> Sym<T> {
    Sym::new(Raw::NOTHING)
}

/// In a witness, a handle with the type of a value.
pub fn typed<T>(_: T) -> Sym<T> {
    hole()
}

/// In a witness, a handle with the type of a place.
pub fn typed_place<T: ?Sized>(_: &T) -> Sym<T> {
    hole()
}

/// In a witness, gives a hole the type of `value`, after any coercion.
pub fn pin<T>(_: Sym<T>, value: T) -> T {
    value
}

/// Names a type by a path that leaves its arguments to be inferred, as `Vec3::new` does.
pub trait TypeOf {
    /// A hole of this type.
    const __TYPE: Sym<Self> = Sym(Raw::NOTHING, PhantomData);
}

impl<T: ?Sized> TypeOf for T {}
