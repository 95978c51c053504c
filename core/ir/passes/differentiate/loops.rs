//! The adjoints of loops, with no tape, since a thread has no room for one.
//!
//! A loop over a few scalars runs forward once more, and carries the derivative of each with respect
//! to all that it reads. Any other runs backward, and finds each trip's state again from checkpoints.
//! That search is dead code unless a trip's derivative needs what earlier trips computed.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::checkpoints::Checkpoints;
use super::contributions::is_modest;
use super::{Adjoint, Adjoints, Contribution, Factor, Reverse};
use crate::ir::{Binary, Builder, Carried, Compare, Loop, Scalar, Statement, Value};

/// The most variables whose derivatives are carried forward. The work grows with their square.
const MOST_FORWARD: usize = 12;

impl Reverse<'_> {
    pub(super) fn through_loop(&mut self, each: &Loop, adjoints: &mut Adjoints) {
        let is_active = |variable: &&Carried| self.is_active[variable.current.index()];
        let active: Vec<_> = each.carried.iter().filter(is_active).copied().collect();
        if !active.iter().any(|variable| adjoints.contains_key(&variable.last)) {
            return;
        }
        if active.len() <= MOST_FORWARD && !self.contributions_an_array(each) {
            self.forward(each, &active, adjoints);
        } else {
            self.backward(each, &active, adjoints);
        }
    }

    /// Whether an active array is carried, or read from outside.
    fn contributions_an_array(&self, each: &Loop) -> bool {
        let old = self.rewriter.old;
        let (mut inside, mut read) = (HashSet::new(), Vec::new());
        read.extend(each.carried.iter().map(|variable| variable.current));
        for statement in &each.body {
            statement.walk(&mut |inner| {
                inside.extend(inner.outputs());
                if let Statement::Loop(inner) = inner {
                    inside.extend(inner.carried.iter().map(|variable| variable.current));
                }
                read.extend(inner.operands(old));
            });
        }
        let is_shared = |value: &Value| self.is_active[value.index()] && !inside.contains(value);
        read.iter().any(|value| old.ty(*value).is_array() && is_shared(value))
    }

    fn forward(&mut self, each: &Loop, active: &[Carried], adjoints: &mut Adjoints) {
        let (enter, again, mut nexts) = self.open_copy(each);
        // The derivatives of each variable's next value within the trip, by what they are taken in.
        let mut local = Vec::new();
        for variable in active {
            let mut inner = Adjoints::new();
            let one = self.rewriter.new.float(self.rewriter.old.scalar(variable.next), 1.0);
            let contribution = Contribution::whole(self.rewriter.new, one);
            self.give(&mut inner, variable.next, contribution);
            self.block(&each.body, &mut inner);
            let inputs: Vec<_> = inner.keys().copied().collect();
            let take = |input| (input, self.take_parts(&mut inner, input)[0]);
            local.push(inputs.into_iter().map(take).collect::<BTreeMap<_, _>>());
        }
        let mut inputs: BTreeSet<_> = local.iter().flat_map(BTreeMap::keys).copied().collect();
        inputs.extend(active.iter().map(|variable| variable.initial));
        inputs.retain(|&input| {
            self.is_active[input.index()] && active.iter().all(|variable| variable.current != input)
        });

        // A column has the derivative of each variable in one input.
        for &input in &inputs {
            let (scalar, builder) = (self.carried_type(input), &mut *self.rewriter.new);
            let carry = |variable: &Carried| {
                let initial = builder.float(scalar, f64::from(variable.initial == input));
                builder.carry(builder.depth(), initial)
            };
            let column: Vec<_> = active.iter().map(carry).collect();
            for row in &local {
                let mut terms: Vec<_> = row.get(&input).copied().into_iter().collect();
                for (variable, &partial) in active.iter().zip(&column) {
                    terms.extend(
                        row.get(&variable.current).map(|&factor| self.chained(factor, partial)),
                    );
                }
                let builder = &mut *self.rewriter.new;
                let sum = terms.into_iter().reduce(|a, b| builder.binary(Binary::Add, a, b));
                nexts.push(sum.unwrap_or_else(|| builder.float(scalar, 0.0)));
            }
        }
        let lasts = self.rewriter.new.close_loop(enter, again, &nexts);
        let columns = lasts[each.carried.len()..].chunks(active.len());
        for (place, variable) in active.iter().enumerate() {
            let Some(adjoint) = adjoints.remove(&variable.last) else { continue };
            let outer = Contribution::total(self.rewriter.new, &adjoint.contributions);
            for (&input, column) in inputs.iter().zip(columns.clone()) {
                let is_dependent =
                    Contribution::unless_zero(self.rewriter.new, column[place]).guard;
                let factors =
                    [Factor::To(self.rewriter.old.scalar(input)), Factor::Times(column[place])];
                let contribution =
                    self.through(outer, &factors).only_if(self.rewriter.new, is_dependent);
                self.give(adjoints, input, contribution);
            }
        }
    }

    /// `factor * partial`, or zero if either is: the other may then be from a branch not taken.
    fn chained(&mut self, factor: Value, partial: Value) -> Value {
        let builder = &mut *self.rewriter.new;
        let factor = builder.cast(factor, builder.function().scalar(partial));
        let amount = builder.binary(Binary::Mul, factor, partial);
        if amount == partial {
            return partial;
        }
        if builder.function().scalar(partial) == Scalar::F32 && !is_modest(builder, factor) {
            builder.risky(amount);
        }
        let [first, second] =
            [factor, partial].map(|x| Contribution::unless_zero(builder, x).guard);
        Contribution::new(amount, first).only_if(builder, second).parts(builder)[0]
    }

    fn backward(&mut self, each: &Loop, active: &[Carried], adjoints: &mut Adjoints) {
        let trips = self.trips(each);
        let ends: Vec<_> = active.iter().map(|v| self.take_parts(adjoints, v.last)).collect();
        let (schedule, checkpoints) = self.schedule(each, trips);
        let builder = &mut *self.rewriter.new;
        let [zero, one] = [0, 1].map(|number| builder.index(number));
        let enter = builder.compare(Compare::Lt, zero, trips);
        let mut checkpoints = Checkpoints::of_parts(&builder.open_loop_with(&checkpoints.parts()));
        let depth = builder.depth();
        let left = builder.carry(depth, trips);
        let trip = builder.binary(Binary::Sub, left, one);
        let again = builder.compare(Compare::Lt, zero, trip);

        let state = self.visit(each, &schedule, &mut checkpoints, trip);
        let mut nexts = [checkpoints.parts(), vec![trip]].concat();
        self.trip(each, &state);
        let mut inner = Adjoints::new();
        for (variable, end) in active.iter().zip(&ends) {
            let parts: Vec<_> =
                end.iter().map(|&part| self.rewriter.new.carry(depth, part)).collect();
            self.give_parts(&mut inner, variable.next, &parts);
        }
        self.block(&each.body, &mut inner);
        // Where each variable's parts lie among those that are carried, and who gets them.
        let mut receivers = Vec::new();
        for variable in active {
            let start = nexts.len();
            nexts.extend(self.take_parts(&mut inner, variable.current));
            receivers.push((variable.initial, start..nexts.len()));
        }
        for (outer, mut adjoint) in inner {
            let start = nexts.len();
            if self.rewriter.old.ty(outer).is_array() {
                let zeros = self.zeros(outer);
                adjoint.arrays.insert(0, self.rewriter.new.carry(depth, zeros));
                nexts.push(self.as_array(outer, adjoint));
            } else {
                let none = self.carried(outer, Adjoint::default());
                let [amount, guard] = none.map(|part| self.rewriter.new.carry(depth, part));
                let ([more, counts], builder) =
                    (self.carried(outer, adjoint), &mut *self.rewriter.new);
                nexts.extend([
                    builder.binary(Binary::Add, amount, more),
                    builder.binary(Binary::Or, guard, counts),
                ]);
            }
            receivers.push((outer, start..nexts.len()));
        }
        let lasts = self.rewriter.new.close_loop(enter, again, &nexts);
        for (receiver, parts) in receivers {
            self.give_parts(adjoints, receiver, &lasts[parts]);
        }
    }

    /// The adjoint of an old value as a loop carries it: an array, or an amount and its guard.
    fn take_parts(&mut self, adjoints: &mut Adjoints, old: Value) -> Vec<Value> {
        if self.rewriter.old.ty(old).is_array() {
            return vec![self.as_array(old, adjoints.remove(&old).unwrap_or_default())];
        }
        let [amount, guard] = self.carried(old, adjoints.remove(&old).unwrap_or_default());
        if self.carried_type(old) == Scalar::F32 {
            self.arithmetic.mark(self.rewriter.new, amount);
        }
        vec![amount, guard]
    }

    /// A wide gradient carries `f64` from trip to trip, which has room for many factors of `f32`.
    fn carried_type(&self, old: Value) -> Scalar {
        if self.arithmetic.is_wide { Scalar::F64 } else { self.rewriter.old.scalar(old) }
    }

    fn carried(&mut self, old: Value, adjoint: Adjoint) -> [Value; 2] {
        let scalar = self.carried_type(old);
        let contribution =
            Contribution::total_or_nothing(self.rewriter.new, &adjoint.contributions, scalar);
        self.through(contribution, &[Factor::To(scalar)]).parts(self.rewriter.new)
    }

    fn give_parts(&mut self, adjoints: &mut Adjoints, old: Value, parts: &[Value]) {
        match *parts {
            [amount, guard] => {
                let own_type = Factor::To(self.rewriter.old.scalar(old));
                let contribution = self.through(Contribution::new(amount, guard), &[own_type]);
                self.give(adjoints, old, contribution)
            }
            _ => self.give_array(adjoints, old, parts[0]),
        }
    }

    /// How many trips the loop takes.
    fn trips(&mut self, each: &Loop) -> Value {
        let (enter, again, mut nexts) = self.open_copy(each);
        nexts.push(trips_so_far(self.rewriter.new));
        self.rewriter.new.close_loop(enter, again, &nexts)[each.carried.len()]
    }

    /// Opens a copy of the loop. Gives whether it is entered, and what [`Self::trip`] gives.
    fn open_copy(&mut self, each: &Loop) -> (Value, Value, Vec<Value>) {
        let initials: Vec<_> =
            each.carried.iter().map(|v| self.rewriter.value(v.initial)).collect();
        let (enter, builder) = (self.rewriter.value(each.enter), &mut *self.rewriter.new);
        builder.open_loop();
        let carry = |initial| builder.carry(builder.depth(), initial);
        let currents: Vec<_> = initials.into_iter().map(carry).collect();
        let (again, nexts) = self.trip(each, &currents);
        (enter, again, nexts)
    }

    /// Copies the body with its variables at `state`. Gives whether it goes on, and their next values.
    pub(super) fn trip(&mut self, each: &Loop, state: &[Value]) -> (Value, Vec<Value>) {
        for (variable, &value) in each.carried.iter().zip(state) {
            self.rewriter.bind(variable.current, value);
        }
        self.rewriter.block(&each.body, &mut |_, _| None);
        let nexts =
            each.carried.iter().map(|variable| self.rewriter.value(variable.next)).collect();
        (self.rewriter.value(each.again), nexts)
    }
}

/// Adds a counter to the open loop, and gives its value as a trip ends.
fn trips_so_far(builder: &mut Builder) -> Value {
    let [zero, one] = [0, 1].map(|number| builder.index(number));
    let count = builder.carry(builder.depth(), zero);
    builder.binary(Binary::Add, count, one)
}
