//! The public methods that ask for a reduction, written once for all that can be reduced.

/// Gives a type the reductions other than `sum`, as in `reductions!(Pairwise['a, Target, Source])`.
///
/// The brackets hold its generic parameters but the last, which is the type of a term. A `&` after
/// them makes the methods borrow. The type needs `fn reduce_by(self, Result<Request>) -> Result<Array<R>>`:
/// a request that is refused is the error of the call, so that all ranks hear of it.
macro_rules! reductions {
    ($name:ident[$($parameter:tt),*] $(, $borrow:tt)?) => {
        /// Reductions. A pairwise call gives a result for each target, and a term's index is its
        /// source's. An array, a view, a stencil or an elementwise call gives one result, in an array of rank
        /// 0, and a term's index is its place in row-major order.
        ///
        /// Each fails as `sum` does, or if the terms are not of the kind that it takes.
        impl<$($parameter,)* T: $crate::Element> $name<$($parameter,)* T> {
            /// The least of each number in the terms, by itself. It is NaN if any of them is. With
            /// no terms it is infinity, or an integer's `MAX`.
            pub fn min($($borrow)? self) -> $crate::Result<$crate::Array<T>> {
                let reducer = $crate::reduce::Reducer::Extreme($crate::reduce::End::Least);
                self.reduce_by(Ok(reducer.into()))
            }

            /// The greatest of each number in the terms, by itself. It is NaN if any of them is.
            /// With no terms it is minus infinity, or an integer's `MIN`.
            pub fn max($($borrow)? self) -> $crate::Result<$crate::Array<T>> {
                let reducer = $crate::reduce::Reducer::Extreme($crate::reduce::End::Greatest);
                self.reduce_by(Ok(reducer.into()))
            }

            /// The index of the least term, or `None` if there are no terms. A term must be one
            /// number. A NaN beats every number, and ties go to the lowest index.
            pub fn argmin($($borrow)? self) -> $crate::Result<$crate::Array<Option<usize>>> {
                let end = $crate::reduce::End::Least;
                let reducer = $crate::reduce::Reducer::IndexOf(end, $crate::ir::Scalar::U64);
                self.reduce_by(Ok(reducer.into()))
            }

            /// The index of the greatest term, by the rules of [`argmin`](Self::argmin).
            pub fn argmax($($borrow)? self) -> $crate::Result<$crate::Array<Option<usize>>> {
                let end = $crate::reduce::End::Greatest;
                let reducer = $crate::reduce::Reducer::IndexOf(end, $crate::ir::Scalar::U64);
                self.reduce_by(Ok(reducer.into()))
            }

            /// The `K` least terms in rising order, each after its index, and then `None` if there
            /// are too few. `K` is from 1 to 128. As in [`argmin`](Self::argmin), a term must be one
            /// number, NaNs come first, and ties go by index.
            ///
            /// ```
            /// # use tilefuse::prelude::*;
            /// #[pairwise]
            /// fn gap(a: f32, b: f32) -> f32 {
            ///     (a - b).abs()
            /// }
            ///
            /// let xs = Device::best()?.upload(&[0.0, 5.0, 2.0])?;
            /// let nearest = gap::over(&xs, &xs).skip_self().smallest::<3>()?.to_vec()?;
            /// assert_eq!(nearest[0], [Some((2, 2.0)), Some((1, 5.0)), None]);
            /// # Ok::<(), tilefuse::Error>(())
            /// ```
            pub fn smallest<const K: usize>(
                $($borrow)? self,
            ) -> $crate::Result<$crate::Array<[Option<(usize, T)>; K]>> {
                let reducer = $crate::reduce::Reducer::Smallest(K, $crate::ir::Scalar::U64);
                self.reduce_by(Ok(reducer.into()))
            }

            /// `ln(sum(exp(x)))` of each float in the terms, by itself, with no overflow or
            /// underflow. With no terms it is minus infinity, and such a term adds nothing.
            pub fn log_sum_exp($($borrow)? self) -> $crate::Result<$crate::Array<T>> {
                let reducer = $crate::reduce::Reducer::LogSumExp;
                self.reduce_by(Ok(reducer.into()))
            }

            /// Combines the terms by a [`#[device]`](macro@crate::device) function, which must be
            /// associative and commutative, and unable to panic.
            ///
            /// `identity` is the result for no terms. It is combined in any number of times, so it
            /// must change nothing. It is compiled in: a new one compiles a new kernel.
            ///
            /// ```
            /// # use tilefuse::prelude::*;
            /// #[device]
            /// fn times(a: f64, b: f64) -> f64 {
            ///     a * b
            /// }
            ///
            /// let factors = Device::best()?.upload(&[2.0, 3.0, 4.0])?;
            /// assert_eq!(factors.reduce(1.0, times::function())?.item()?, 24.0);
            /// # Ok::<(), tilefuse::Error>(())
            /// ```
            pub fn reduce(
                $($borrow)? self,
                identity: T,
                combine: $crate::Function<(T, T), T>,
            ) -> $crate::Result<$crate::Array<T>> {
                let identity = $crate::element::scalars(&identity);
                let reducer = $crate::reduce::Reducer::Custom { combine: combine.kernel(), identity };
                self.reduce_by(Ok(reducer.into()))
            }

            /// How many terms lie in each of `bins` equal parts of `range`, in an array of shape
            /// `[bins]`. A pairwise call counts the pairs of all its targets together.
            ///
            /// A term must be one number. A bin holds its lower edge but not its upper one, and a
            /// NaN or a term outside the range is not counted. A new range or number of bins never
            /// recompiles. An empty or infinite range is an error, and so are 0 bins.
            ///
            /// ```
            /// # use tilefuse::prelude::*;
            /// let xs = Device::best()?.upload(&[0.0, 0.5, 1.0, 2.5, 3.0])?;
            /// assert_eq!(xs.histogram(0.0..3.0, 3)?.to_vec()?, [2, 1, 1]);
            /// # Ok::<(), tilefuse::Error>(())
            /// ```
            pub fn histogram(
                $($borrow)? self,
                range: ::std::ops::Range<T>,
                bins: usize,
            ) -> $crate::Result<$crate::Array<u64>> {
                self.reduce_by($crate::reduce::histogram::request(range, bins))
            }
        }

        impl<$($parameter,)* Logit: $crate::Real, T: $crate::Element> $name<$($parameter,)* (Logit, T)> {
            /// For terms `(logit, value)`, the mean of the values weighted by `exp(logit)`, for
            /// logits of any size. A value is any element of floats.
            ///
            /// It is NaN if no logit is above minus infinity, or if one is NaN or infinity.
            ///
            /// ```
            /// # use tilefuse::prelude::*;
            /// let terms = Device::best()?.upload(&[(1000.0, 1.0), (1000.0, 2.0), (0.0, 9.0)])?;
            /// assert_eq!(terms.softmax_mean()?.item()?, 1.5);
            /// # Ok::<(), tilefuse::Error>(())
            /// ```
            pub fn softmax_mean($($borrow)? self) -> $crate::Result<$crate::Array<T>> {
                let reducer = $crate::reduce::Reducer::SoftmaxMean;
                self.reduce_by(Ok(reducer.into()))
            }
        }
    };
}

pub(crate) use reductions;
