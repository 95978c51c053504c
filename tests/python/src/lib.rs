//! Python functions that test the feature `python`, beyond what its example needs.

use std::ops::ControlFlow;

use pyo3::prelude::*;
use tilefuse::prelude::*;

#[derive(Clone, Copy, Element)]
enum Phase {
    Solid = 3,
}

/// For each element, a function that gives back its argument, with the array's shape and its items as Rust prints them.
macro_rules! echoes {
    ($module:ident; $($name:ident: $element:ty,)*) => {$(
        #[pyfunction]
        fn $name(items: Array<$element>) -> PyResult<(Vec<usize>, String, Array<$element>)> {
            Ok((items.shape().to_vec(), format!("{:?}", items.to_vec()?), items))
        }
        $module.add_function(wrap_pyfunction!($name, $module)?)?;
    )*};
}

#[pyfunction]
fn phases(_like: Option<Array<Phase>>) -> PyResult<Array<Phase>> {
    Ok(Device::cpu().upload(&[Phase::Solid])?)
}

#[elementwise]
fn inverse(x: i32) -> i32 {
    100 / x
}

#[pyfunction]
fn inverses(xs: Array<i32>) -> PyResult<Array<i32>> {
    Ok(inverse::over(&xs).apply()?)
}

#[pairwise]
fn gap(a: f32, b: f32) -> f32 {
    (a - b).abs()
}

/// Its progress callback uses Python, and cancels if `report` gives false.
#[pyfunction]
fn gaps_reporting(xs: Array<f32>, report: Bound<PyAny>) -> PyResult<Array<f32>> {
    let tell = move |fraction| match report.call1((fraction,)).and_then(|said| said.is_truthy()) {
        Ok(true) => ControlFlow::Continue(()),
        _ => ControlFlow::Break(()),
    };
    Ok(gap::over(&xs, &xs).progress(tell).sum()?)
}

/// The body of its loop uses Python.
#[pyfunction]
fn add_repeatedly(mut xs: Array<f32>, term: Bound<PyAny>, steps: usize) -> PyResult<Array<f32>> {
    repeat(&mut xs, move |xs, _| {
        let term: f32 = term.call0().and_then(|term| term.extract()).unwrap();
        (&*xs + term).to_array().map(|new| *xs = new)
    })
    .steps(steps)?;
    Ok(xs)
}

/// The call is made with the lock released already, or else on another thread while this one holds it.
#[pyfunction]
fn gaps_elsewhere(py: Python, xs: Array<f32>, detached: bool) -> PyResult<Array<f32>> {
    let call = || gap::over(&xs, &xs).sum();
    let spawned = || std::thread::scope(|scope| scope.spawn(call).join().unwrap());
    Ok(if detached { py.detach(call) } else { spawned() }?)
}

/// Short calls, without end.
#[pyfunction]
fn gaps_for_ever(xs: Array<f32>) -> PyResult<()> {
    loop {
        gap::over(&xs, &xs).sum()?;
    }
}

#[pymodule]
fn probes(module: &Bound<PyModule>) -> PyResult<()> {
    echoes! {
        module;
        floats: f32,
        vectors: Vec3<f64>,
        matrices: Mat2,
        blocks: [[i16; 3]; 2],
        flags: bool,
        complexes: Complex<f32>,
        complex_pairs: (Complex<f64>, Complex<f64>),
        mixed: (f32, u32),
        options: Option<f32>,
    }
    module.add_function(wrap_pyfunction!(phases, module)?)?;
    module.add_function(wrap_pyfunction!(inverses, module)?)?;
    module.add_function(wrap_pyfunction!(gaps_reporting, module)?)?;
    module.add_function(wrap_pyfunction!(add_repeatedly, module)?)?;
    module.add_function(wrap_pyfunction!(gaps_elsewhere, module)?)?;
    module.add_function(wrap_pyfunction!(gaps_for_ever, module)?)
}
