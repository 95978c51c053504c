//! The rule whose every estimate is one sample, from which a grid is fitted.
//!
//! The items of a member are the first points of a sequence, placed by that member's grid.

use super::points::{Draw, Mixture, Points};
use super::{Bound, Recipe};
use crate::Result;
use crate::integrand::Status;
use crate::integrand::method::Method;
use crate::integrand::rule_builder::{RuleBuilder, Sample, Stages, Verdict};
use crate::ir::{Binary, Scalar};
use crate::view::Inputs;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(in crate::integrand) struct Pilot {
    points: Points,
    /// The place among the inputs' scalars of the number of items for each member.
    each: usize,
}

pub(in crate::integrand) fn bind(points: Points, each: usize, inputs: &mut Inputs) -> Bound {
    let each = inputs.push_sizes(&[each]).start;
    Bound { recipe: Recipe::Pilot(Pilot { points, each }), evaluations: 1..=1 }
}

impl Pilot {
    /// The state is the points that are left to take, and then the sample.
    pub(super) fn write(&self, mut rule: RuleBuilder) -> Result<Method> {
        rule.may_defer = false;
        let (item, each, builder) = (rule.index, rule.scalars[self.each], &mut rule.builder);
        let [zero, one] = [0, 1].map(|number| builder.integer(Scalar::U32, number));
        let [member, index] = [Binary::Div, Binary::Rem].map(|op| builder.binary(op, item, each));
        let draw = Draw { index: builder.cast(index, Scalar::U32), replicate: zero, salt: zero };
        let [left, k] = [(); 2].map(|()| builder.parameter(Scalar::U32));
        let alone = Mixture { first: member, count: builder.index(1), chosen: member };
        let Sample { values: term, trap } = self.points.sample(&mut rule, draw, Some(alone))?;

        let [values, totals] = ["value", "total"].map(|name| rule.for_each_component::<f64>(name));
        let errors = rule.zeros_like(&values);
        let [state, start, next] = [(left, &values), (one, &errors), (zero, &totals)]
            .map(|(left, sample)| [&[left], &sample[..]].concat());
        let stages =
            Stages::levels(&state, left, (k, [term, vec![trap]].concat()), (&totals, next));
        let (evaluations, status) = (rule.builder.index(1), rule.status(Status::Unchecked));
        rule.finish(start, stages, state, Verdict { values, errors, evaluations, status })
    }
}
