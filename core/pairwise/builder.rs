//! The typed face of a pairwise call.

use std::fmt;
use std::marker::PhantomData;
use std::ops::ControlFlow;

use super::domain::Domain;
use super::drivers::Call;
use super::op::Op;
use super::sides::AllSources;
use super::{Sources, Targets};
use crate::exec::Options;
use crate::ir::passes::FloatMode;
use crate::reduce::Reducer;
use crate::trace::Kernel;
use crate::view::Node;
use crate::{Array, Element, Result};

/// A call of a [`#[pairwise]`](macro@crate::pairwise) kernel, as its `over` returns it. Nothing runs
/// until [`sum`](Self::sum) or another reduction.
///
/// ```
/// use tilefuse::prelude::*;
///
/// #[pairwise]
/// fn bump(x: f32, centre: f32, width: f32) -> f32 {
///     (-((x - centre) / width).powi(2)).exp()
/// }
///
/// let device = Device::best()?;
/// let xs = device.upload(&[0.0, 1.0, 2.0])?;
/// let centres = device.upload(&[0.0, 2.0])?;
/// let heights = bump::over(&xs, &centres, 1.0).sum()?.to_vec()?;
/// assert!((heights[1] - 2.0 / std::f32::consts::E).abs() < 1e-6);
/// # Ok::<(), tilefuse::Error>(())
/// ```
#[must_use = "a kernel does not run until you call `sum` or another reduction"]
pub struct Pairwise<'a, Target, Source, Output> {
    pub(crate) call: Call<'a>,
    pub(crate) options: Options<'a>,
    signature: PhantomData<fn(Target, Source) -> Output>,
}

/// What a pairwise kernel's `over` calls.
pub fn pairwise<'a, Target, Source, Output>(
    kernel: Kernel,
    targets: impl Targets<'a, Target>,
    sources: impl Sources<'a, Source>,
    later: Vec<Node<'a>>,
) -> Pairwise<'a, Target, Source, Output> {
    let AllSources { items, lists } = sources.into_sources();
    let arguments = [targets.into_node(), items].into_iter().chain(later).collect();
    let op = Op::new(kernel, arguments, lists.map_or(Domain::All, Domain::Lists));
    let call = Call { op, tree: None, is_through_logarithm: false };
    Pairwise { call, options: Options::default(), signature: PhantomData }
}

impl<'a, Target, Source, Output: Element> Pairwise<'a, Target, Source, Output> {
    /// Leaves out the pairs whose target and source have the same index, so the two sides must be
    /// equally long. A pair that is left out cannot trap, nor put a NaN in the sum.
    ///
    /// ```
    /// # use tilefuse::prelude::*;
    /// #[pairwise]
    /// fn potential(x: f64, y: f64) -> f64 {
    ///     1.0 / (x - y).abs()
    /// }
    ///
    /// let xs = Device::best()?.upload(&[0.0, 1.0, 2.0])?;
    /// assert_eq!(potential::over(&xs, &xs).skip_self().sum()?.to_vec()?, [1.5, 2.0, 1.5]);
    /// # Ok::<(), tilefuse::Error>(())
    /// ```
    pub fn skip_self(mut self) -> Self {
        self.call.op.skip_self = true;
        self
    }

    /// Makes `+ - * /` and `sqrt` match the plain function bit for bit, keeps subnormals, and
    /// compensates every addition of the sum. It is several times slower.
    ///
    /// ```
    /// # use tilefuse::prelude::*;
    /// #[pairwise]
    /// fn share(whole: f32, part: f32) -> f32 {
    ///     part / whole
    /// }
    ///
    /// let device = Device::best()?;
    /// let (whole, parts) = (device.upload(&[3.0])?, device.upload(&[1e9, 1.0, -1e9])?);
    /// assert_eq!(share::over(&whole, &parts).exact().sum()?.item()?, share(3.0, 1.0));
    /// # Ok::<(), tilefuse::Error>(())
    /// ```
    pub fn exact(mut self) -> Self {
        self.call.op.mode = FloatMode::Exact;
        self
    }

    /// Calls `report` with the fraction done, about every 100 ms and with 1 at the end, on this
    /// thread. If it breaks, the call stops with [`ErrorKind::Cancelled`](crate::ErrorKind::Cancelled).
    ///
    /// ```
    /// # use std::ops::ControlFlow;
    /// # use tilefuse::prelude::*;
    /// # #[pairwise]
    /// # fn gap(x: f32, y: f32) -> f32 {
    /// #     (x - y).abs()
    /// # }
    /// let xs = Device::best()?.from_fn([100], |[i]| i as f32)?;
    /// let mut done = 0.0;
    /// let report = |fraction| {
    ///     done = fraction;
    ///     ControlFlow::Continue(())
    /// };
    /// gap::over(&xs, &xs).progress(report).sum()?;
    /// assert_eq!(done, 1.0);
    /// # Ok::<(), tilefuse::Error>(())
    /// ```
    pub fn progress(mut self, report: impl FnMut(f64) -> ControlFlow<()> + 'a) -> Self {
        self.options.progress = Some(Box::new(report));
        self
    }

    /// Takes the targets and the sources as this rank's shares. Its targets meet the sources of all
    /// ranks, and indices count through the shares in rank order.
    ///
    /// Every rank must make the same call, and an error on one is an error on all. See `docs/cluster.md`.
    #[cfg(feature = "mpi")]
    pub fn across(mut self, cluster: &'a crate::Cluster) -> Self {
        self.options.ranks = Some(&cluster.ranks);
        self
    }

    /// The CUDA that [`sum`](Self::sum) runs, scheduled for the arrays' GPU, or for an H100 if they
    /// are on the CPU. It needs neither a GPU nor NVRTC.
    ///
    /// ```
    /// # use tilefuse::prelude::*;
    /// #[pairwise]
    /// fn potential(x: Vec3, y: Vec3) -> f32 {
    ///     1.0 / (x - y).length()
    /// }
    ///
    /// let xs = Device::cpu().filled([1000], Vec3::ZERO)?;
    /// assert!(potential::over(&xs, &xs).cuda_source()?.contains("rsqrt"));
    /// # Ok::<(), tilefuse::Error>(())
    /// ```
    pub fn cuda_source(&self) -> Result<String> {
        self.call.cuda_source(&Reducer::Sum.into())
    }

    /// For each target, the sum of the kernel over all sources, on the arrays' device and in the
    /// targets' shape. Each number in the output is summed by itself, and integers wrap.
    ///
    /// The same call on the same device gives the same bits. An `f32` sum is off by less than 2e-6
    /// of the sum of its terms' magnitudes, however many there are.
    ///
    /// # Errors
    ///
    /// If the arrays are on different devices, a later argument is an array whose rank is not 0,
    /// the output holds a `bool`, an `Option` or an enum, or the kernel does what would panic in Rust.
    pub fn sum(self) -> Result<Array<Output>> {
        self.reduce_by(Ok(Reducer::Sum.into()))
    }
}

impl<Target, Source, Output> fmt::Debug for Pairwise<'_, Target, Source, Output> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pairwise")
            .field("kernel", &self.call.op.kernel.name())
            .field("targets", &self.call.op.arguments[0].shape)
            .field("sources", &self.call.op.arguments[1].shape)
            .finish_non_exhaustive()
    }
}
