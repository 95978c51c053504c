//! Long sums on the host, which are kept in more digits than their terms have.

use bytemuck::Pod;

/// A scalar that can be added up. A signed integer is taken for the unsigned one of its size.
pub(super) trait Term: Pod + Send + Sync {
    type Total: Pod + Send + Sync;

    fn total(self) -> Self::Total;

    fn add_to(self, total: Self::Total) -> Self::Total {
        Self::merged(total, self.total())
    }

    fn merged(a: Self::Total, b: Self::Total) -> Self::Total;

    fn rounded(total: Self::Total) -> Self;
}

/// Evaluates an expression in which `$term` is the [`Term`] for a `Scalar`.
macro_rules! with_term {
    ($scalar:expr, $term:ident => $expression:expr) => {
        with_term!(@ ($scalar.is_float(), $scalar.bytes()), $term, $expression,
            (true, 4) => f32, (true, _) => f64, (_, 1) => u8, (_, 2) => u16, (_, 4) => u32, _ => u64)
    };
    (@ $kind:expr, $term:ident, $expression:expr, $($pattern:pat => $rust:ty),*) => {
        match $kind {$(
            $pattern => {
                type $term = $rust;
                $expression
            }
        )*}
    };
}

pub(super) use with_term;

macro_rules! integers {
    ($($integer:ty),*) => {$(
        impl Term for $integer {
            type Total = Self;

            fn total(self) -> Self {
                self
            }

            fn merged(a: Self, b: Self) -> Self {
                a.wrapping_add(b)
            }

            fn rounded(total: Self) -> Self {
                total
            }
        }
    )*};
}

integers!(u8, u16, u32, u64);

impl Term for f32 {
    type Total = f64;

    fn total(self) -> f64 {
        self.into()
    }

    fn merged(a: f64, b: f64) -> f64 {
        a + b
    }

    fn rounded(total: f64) -> Self {
        total as Self
    }
}

/// The plain sum, and what its roundings have lost, by Knuth's two-sum.
impl Term for f64 {
    type Total = [f64; 2];

    fn total(self) -> [f64; 2] {
        [self, 0.0]
    }

    fn add_to(self, [sum, error]: [f64; 2]) -> [f64; 2] {
        let next = sum + self;
        let taken = next - sum;
        [next, error + ((sum - (next - taken)) + (self - taken))]
    }

    fn merged([sum, error]: [f64; 2], [other, other_error]: [f64; 2]) -> [f64; 2] {
        other.add_to([sum, error + other_error])
    }

    /// Beside an infinite sum the error is NaN. An error of zero would change the sign of a zero.
    fn rounded([sum, error]: [f64; 2]) -> Self {
        if error.abs() > 0.0 { sum + error } else { sum }
    }
}
