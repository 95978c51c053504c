//! The typed face of a batch of integrals.

use std::any::type_name;
use std::fmt;
use std::marker::PhantomData;
use std::ops::ControlFlow;

use super::op::Op;
use super::{Estimate, Point, Rule};
use crate::exec::Options;
use crate::trace::Kernel;
use crate::view::Node;
use crate::{Argument, Array, Device, Element, Real, Result, derivative};

/// A call of an [`#[integrand]`](macro@crate::integrand) of `X` with values `V`, as its `over`
/// returns it. Nothing runs until [`integrate`](Self::integrate).
///
/// There is one integral for each item of the arguments that are arrays or views.
///
/// ```
/// use tilefuse::prelude::*;
///
/// #[integrand]
/// fn decay(t: f64, rate: f64) -> f64 {
///     (-rate * t).exp()
/// }
///
/// let device = Device::best()?;
/// let rates = device.upload(&[1.0, 4.0])?;
/// let lives = decay::over(0.0, f64::INFINITY, &rates).rel_tol(1e-10).integrate(&device)?;
/// let life = lives.to_vec()?[1];
/// assert_eq!(life.status, Status::Converged);
/// assert!((life.value - 0.25).abs() < 1e-10);
/// # Ok::<(), tilefuse::Error>(())
/// ```
#[must_use = "an integral is not computed until you call `integrate`"]
pub struct Integral<'a, X, V> {
    pub(crate) op: Op<'a>,
    options: Options<'a>,
    is_cumulative: bool,
    signature: PhantomData<fn(X) -> V>,
}

/// What an integrand's `over` calls. The arguments start with the two limits.
pub fn integral<X: Point, V>(kernel: Kernel, arguments: Vec<Node<'_>>) -> Integral<'_, X, V> {
    Integral {
        op: Op::new(kernel, arguments),
        options: Options::default(),
        is_cumulative: false,
        signature: PhantomData,
    }
}

impl<'a, X, V: Element> Integral<'a, X, V> {
    /// Chooses the rule. The default is [`Rule::GaussKronrod`] on one axis, [`Rule::Cubature`] on a
    /// few, and [`Rule::QuasiMonteCarlo`] on many.
    pub fn rule(mut self, rule: Rule) -> Self {
        self.op.choices.rule = Some(rule);
        self
    }

    /// The error that is allowed, as a fraction of the integral. The default is 1e-8, or 1e-4 if the
    /// variable or any part of the value is an `f32`. A fixed rule ignores it.
    pub fn rel_tol(mut self, tolerance: f64) -> Self {
        self.op.choices.rel_tol = Some(tolerance);
        self
    }

    /// An error that is allowed however small the integral is. The default is 0, so set it if an
    /// integral may cancel to nothing. A fixed rule ignores it.
    pub fn abs_tol(mut self, tolerance: f64) -> Self {
        self.op.choices.abs_tol = tolerance;
        self
    }

    /// The most samples for each integral. One that needs more ends as
    /// [`Status::Exhausted`](crate::Status::Exhausted), though a rule always takes its first few
    /// points. A fixed rule with more points than this is an error.
    pub fn max_evaluations(mut self, evaluations: usize) -> Self {
        self.op.choices.max_evaluations = Some(evaluations as u64);
        self
    }

    /// Places where the integrand has a jump, a kink, a singularity or a narrow peak, in any order.
    /// Each range is cut at those that lie inside it. They are for [`Rule::GaussKronrod`].
    pub fn breakpoints(mut self, places: &[X::Coordinate]) -> Self
    where
        X: Point,
    {
        self.op.choices.breakpoints = places.iter().map(|place| place.as_f64()).collect();
        self
    }

    /// Breakpoints that differ from one integral to the next: a place or an array of places for each, as a
    /// value, an array or a view. Each call adds to the others, up to 32 places for an integral.
    /// One that is NaN makes its integral [`NonFinite`](crate::Status::NonFinite).
    ///
    /// ```
    /// # use tilefuse::prelude::*;
    /// #[integrand]
    /// fn cusp(x: f64, at: f64) -> f64 {
    ///     (x - at).abs().ln()
    /// }
    ///
    /// let device = Device::best()?;
    /// let places = device.upload(&[0.5, 0.3])?;
    /// let found = cusp::over(0.0, 1.0, &places).breakpoints_each(&places).integrate(&device)?;
    /// assert!((found.to_vec()?[0].value - 0.5f64.ln() + 1.0).abs() < 1e-8);
    /// # Ok::<(), tilefuse::Error>(())
    /// ```
    pub fn breakpoints_each<P>(mut self, places: impl Argument<'a, P>) -> Self
    where
        X: Point,
        P: Point<Coordinate = X::Coordinate>,
    {
        self.op.hints.breakpoints.push((places.bind(), P::__layout().width()));
        self
    }

    /// Says that the integrand is made of waves about zero, and gives their half period far out, as a value, an
    /// array or a view. Of several waves, give the longest. Its sign is ignored, and infinity means no waves.
    ///
    /// An infinite range then converges however slowly the waves die away, and a finite one may hold
    /// hundreds of thousands. It is for [`Rule::GaussKronrod`]. See `docs/regions.md`.
    ///
    /// ```
    /// # use tilefuse::prelude::*;
    /// # use std::f64::consts::PI;
    /// #[integrand]
    /// fn sinc(x: f64) -> f64 {
    ///     x.sin() / x
    /// }
    ///
    /// let found = sinc::over(0.0, f64::INFINITY).oscillating(PI).integrate(&Device::best()?)?.item()?;
    /// assert!(found.status == Status::Converged && (found.value - PI / 2.0).abs() < 1e-8);
    /// # Ok::<(), tilefuse::Error>(())
    /// ```
    pub fn oscillating(mut self, half_period: impl Argument<'a, X::Coordinate>) -> Self
    where
        X: Point,
    {
        self.op.hints.half_period = Some(half_period.bind());
        self
    }

    /// Takes Cauchy's principal value at a simple `pole`, which is a value, an array or a view. The integrand is
    /// the whole quotient. A pole outside the range is ignored. It is for [`Rule::GaussKronrod`].
    ///
    /// ```
    /// # use tilefuse::prelude::*;
    /// #[integrand]
    /// fn quotient(x: f64, at: f64) -> f64 {
    ///     x / (x - at)
    /// }
    ///
    /// let found = quotient::over(0.0, 3.0, 1.0).principal_value(1.0).integrate(&Device::best()?)?.item()?;
    /// assert!((found.value - 3.0 - 2f64.ln()).abs() < 1e-8);
    /// # Ok::<(), tilefuse::Error>(())
    /// ```
    pub fn principal_value(mut self, pole: impl Argument<'a, X::Coordinate>) -> Self
    where
        X: Point,
    {
        self.op.hints.pole = Some(pole.bind());
        self
    }

    /// Integrates up to each of a row of upper limits, which lie along their last axis, by adding the
    /// pieces between them. So limits that are in order take a time linear in their number.
    ///
    /// Each other argument is one value, or has one for each row. One row of limits may serve many rows of those.
    ///
    /// ```
    /// # use tilefuse::prelude::*;
    /// #[integrand]
    /// fn power(x: f64, exponent: i32) -> f64 {
    ///     x.powi(exponent)
    /// }
    ///
    /// let device = Device::best()?;
    /// let (uppers, exponents) = (device.upload(&[1.0, 2.0, 3.0])?, device.upload(&[1, 2])?);
    /// let found = power::over(0.0, &uppers, &exponents).cumulative().integrate(&device)?;
    /// assert!(found.shape() == [2, 3] && (found.to_vec()?[5].value - 9.0).abs() < 1e-8);
    /// # Ok::<(), tilefuse::Error>(())
    /// ```
    pub fn cumulative(mut self) -> Self {
        self.is_cumulative = true;
        self
    }

    /// The call that the rule takes.
    fn sampled(&self) -> Result<Op<'a>> {
        if self.is_cumulative { self.op.pieces() } else { Ok(self.op.clone()) }
    }

    /// Chooses the random copies of [`Rule::QuasiMonteCarlo`]. The default is 0, and the same seed
    /// gives the same result. Other rules ignore it.
    pub fn seed(mut self, seed: u64) -> Self {
        self.op.choices.seed = seed;
        self
    }

    /// Makes the integrand's `+ - * /` and `sqrt` match the plain function bit for bit, and keeps
    /// subnormals. Kernels that are fused together are all exact if one is.
    pub fn exact(mut self) -> Self {
        self.op.choices.is_exact = true;
        self
    }

    /// Calls `report` with the fraction done, about every 100 ms and with 1 at the end, on this
    /// thread. If it breaks, the call stops with [`ErrorKind::Cancelled`](crate::ErrorKind::Cancelled).
    pub fn progress(mut self, report: impl FnMut(f64) -> ControlFlow<()> + 'a) -> Self {
        self.options.progress = Some(Box::new(report));
        self
    }

    /// Takes the integrals as this rank's share of a batch.
    ///
    /// Every rank must make the same call, and an error on one is an error on all. See `docs/cluster.md`.
    #[cfg(feature = "mpi")]
    pub fn across(mut self, cluster: &'a crate::Cluster) -> Self {
        self.options.ranks = Some(&cluster.ranks);
        self
    }

    /// The CUDA that [`integrate`](Self::integrate) runs, scheduled for the arrays' GPU, or else for
    /// an H100. It needs neither a GPU nor NVRTC.
    pub fn cuda_source(&self) -> Result<String> {
        self.sampled()?.cuda_source()
    }

    /// The integrals, as a new array on `device`. It has the arguments' shape, or rank 0 if they are
    /// all values. Reversed limits negate an integral, and equal ones give 0.
    ///
    /// An integral that misses its tolerance is no error: look at its [`status`](Estimate::status).
    ///
    /// # Errors
    ///
    /// If the arguments differ in shape or are not on `device`, a setting means nothing or does not
    /// suit the rule, `V` holds anything but floats, or the integrand does what would panic in Rust.
    pub fn integrate(self, device: &Device) -> Result<Array<Estimate<V>>> {
        let integrate = if self.is_cumulative { Op::cumulative } else { Op::integrate_with };
        integrate(self.op, device, self.options).map(Array::from_storage)
    }

    /// A point at which the integral at `index`, counted row by row, met a sample that was NaN or
    /// infinite. It is computed again to find that. There is none unless its status is
    /// [`NonFinite`](crate::Status::NonFinite), nor if a limit or the sum itself is to blame.
    ///
    /// ```
    /// # use tilefuse::prelude::*;
    /// #[integrand]
    /// fn arc(x: f64) -> f64 {
    ///     (1.0 - x * x).sqrt()
    /// }
    ///
    /// let point = arc::over(0.0, 1.1).non_finite_point(0, &Device::best()?)?;
    /// assert!(point.is_some_and(|x| x > 1.0));
    /// # Ok::<(), tilefuse::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As for `integrate`, or if the batch has no such integral.
    pub fn non_finite_point(&self, index: usize, device: &Device) -> Result<Option<X>>
    where
        X: Point,
    {
        crate::graph::refuse_read("non_finite_point")?;
        let found = self.sampled()?.non_finite_point(index, device)?.map(Vec::into_iter);
        Ok(found.map(|mut bits| X::__assemble(&mut || bits.next().unwrap_or(0))))
    }

    /// For each integral, the gradient of `weight * value` in the argument of `over` at `position`,
    /// whose type is `T`: 0 and 1 are the limits, and the parameters follow. The weight is one value,
    /// or an array or a view in the batch's shape. The rule and the tolerances apply to the gradient.
    ///
    /// An argument that all integrals share still gets an estimate from each. The gradient is zero
    /// in an infinite limit, and in all but floats.
    ///
    /// ```
    /// # use tilefuse::prelude::*;
    /// #[integrand]
    /// fn wave(x: f64, k: f64) -> f64 {
    ///     (k * x).sin()
    /// }
    ///
    /// let slope = wave::over(0.0, 2.0, 0.0).grad_argument::<f64>(2, 1.0, &Device::best()?)?.item()?;
    /// assert!(slope.status == Status::Converged && (slope.value - 2.0).abs() < 1e-9);
    /// # Ok::<(), tilefuse::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As for `integrate`; or if that argument is a slice or is not a `T`, or the integrand makes a
    /// float from the bits of another, or jumps at a place that moves with that argument.
    pub fn grad_argument<T: Element>(
        self,
        position: usize,
        weight: impl Argument<'a, V>,
        device: &Device,
    ) -> Result<Array<Estimate<T>>> {
        let check = move |kernel: Kernel| {
            let parameter = kernel.parameters().get(position.saturating_sub(1)).cloned();
            derivative::check_argument(
                kernel,
                position,
                parameter.as_ref(),
                (T::__layout(), type_name::<T>()),
            )
        };
        let gradient = if self.is_cumulative { Op::cumulative_gradient } else { Op::gradient_with };
        gradient(self.op, position, weight.bind(), device, self.options, check)
            .map(Array::from_storage)
    }
}

impl<X, V> fmt::Debug for Integral<'_, X, V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Integral")
            .field("kernel", &self.op.kernel.name())
            .field("rule", &self.op.choices.rule)
            .finish_non_exhaustive()
    }
}
