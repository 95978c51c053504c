//! Adaptive Gauss-Kronrod on one axis.
use super::refine::{Evaluated, Subdivision};
use crate::Result;
use crate::integrand::draft::Draft;
use crate::ir::Value;
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(in crate::integrand) struct Kronrod;
impl Subdivision for Kronrod {
    fn points(&self, _: &Draft) -> u64 {
        23
    }
    fn first(&self, _: &mut Draft, _: Value) -> Result<(Value, Vec<Value>)> {
        todo!()
    }
    fn evaluate(&self, _: &mut Draft, _: &[Value]) -> Result<Evaluated> {
        todo!()
    }
    fn child(&self, _: &mut Draft, _: &[Value], _: Value) -> Result<Vec<Value>> {
        todo!()
    }
}
