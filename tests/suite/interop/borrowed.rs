//! Every pattern on borrowed memory, which here is lent by another array.

use std::ops::ControlFlow;

use tilefuse::__testing::{ScheduleOverride, with_schedule};
use tilefuse::ErrorKind;
use tilefuse::prelude::*;

use crate::support::gpus;

/// An array over the last numbers of another, so that the emulator sees any access past its end.
struct Loan<T> {
    array: Array<T>,
    owner: Array<f32>,
}

impl<T: Element> Loan<T> {
    /// The numbers count up from 0.
    fn new(device: &Device, shape: &[usize]) -> Self {
        let numbers = shape.iter().product::<usize>() * size_of::<T>() / 4;
        let before = numbers.next_multiple_of(128) - numbers;
        let owner = device.from_fn([before + numbers], |[k]| k as f32 - before as f32).unwrap();
        let address = owner.cuda_addresses().unwrap()[0] + 4 * before as u64;
        // SAFETY: the numbers lie in `owner`, which is dropped last and shares the array's queue.
        Self { array: unsafe { device.borrow_cuda(address, shape) }.unwrap(), owner }
    }

    /// Those that the owner sees. The ones before them must be as they were.
    fn numbers(&self) -> Vec<f32> {
        let mut all = self.owner.to_vec().unwrap();
        let own = all.split_off(all.len() - self.array.len() * size_of::<T>() / 4);
        assert!(all.iter().rev().zip(1..).all(|(&number, k)| number == -k as f32));
        own
    }

    fn on_cpu(&self) -> Array<T> {
        Device::cpu()
            .upload(&self.array.to_vec().unwrap())
            .unwrap()
            .reshape(self.array.shape())
            .unwrap()
    }
}

fn one_gpu() -> Option<Device> {
    gpus().pop()
}

#[elementwise]
fn turned(at: Vec3) -> Vec3 {
    Vec3::new(at.y, at.x, at.z)
}

#[pairwise]
fn gap(a: Vec3, b: Vec3, table: &[Vec3]) -> f32 {
    (a.x - b.y).abs() + table[1].z
}

#[test]
fn interleaved_items_are_read_and_written_where_they_lie() {
    let Some(device) = one_gpu() else { return };
    let mut loan = Loan::<Vec3>::new(&device, &[37]);
    assert_eq!(loan.array.to_vec().unwrap()[36], Vec3::new(108.0, 109.0, 110.0));
    let sums =
        |at: &Array<Vec3>| gap::over(at, at, at).within(20.0).sum().unwrap().to_vec().unwrap();
    assert_eq!(sums(&loan.array), sums(&loan.on_cpu()));

    let copy = loan.array.try_clone().unwrap();
    turned::over(&mut loan.array).update().unwrap();
    assert_eq!(loan.numbers()[3..6], [4.0, 3.0, 5.0]);
    loan.array.write(&copy.to_vec().unwrap()).unwrap();
    assert!(loan.numbers().into_iter().zip(0..).all(|(number, k)| number == k as f32));

    let [x, y, _] = copy.cuda_addresses().unwrap()[..] else { panic!("a column for each number") };
    // SAFETY: `copy` has 37 floats at each address, and outlives this.
    let [xs, ys] = [x, y].map(|column| unsafe { device.borrow_cuda::<f32>(column, [37]) }.unwrap());
    assert_eq!((xs.to_vec().unwrap()[2], ys.to_vec().unwrap()[2]), (6.0, 7.0));
    assert_eq!(loan.array.cuda_addresses().unwrap_err().kind(), ErrorKind::Unsupported);
}

#[stencil]
fn shifted<T: Element>(grid: Window<T, 2>, other: Window<f32, 2>) -> T {
    if (other[[0, 1]] as u32).is_multiple_of(3) { grid[[-1, 0]] } else { grid[[0, 1]] }
}

fn steps_in_place<T: Element + PartialEq>(
    device: &Device,
    shape: [usize; 2],
    forced: ScheduleOverride,
) {
    let (mut loan, other) = (Loan::<T>::new(device, &shape), Loan::<f32>::new(device, &shape));
    let (mut expected, on_cpu) = (loan.on_cpu(), other.on_cpu());
    for steps in [1, 2, 3] {
        shifted::over(&mut expected, &on_cpu).boundary(Boundary::Periodic).steps(steps).unwrap();
        let call = shifted::over(&mut loan.array, &other.array).boundary(Boundary::Periodic);
        // A cancelled call has left whole steps too, and one pass takes up to two.
        let flow = if steps == 1 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) };
        assert_eq!(
            with_schedule(call, forced).progress(|_| flow).steps(steps).is_err(),
            steps == 1
        );
        assert!(
            loan.array.to_vec().unwrap() == expected.to_vec().unwrap(),
            "{shape:?}, {forced:?}"
        );
    }
    let (seen, address) = (loan.numbers(), loan.owner.cuda_addresses().unwrap()[0]);
    assert!(
        seen.iter().zip(0..).any(|(&number, k)| number != k as f32),
        "nothing moved at {address:#x}"
    );
}

#[test]
fn a_stencil_leaves_its_steps_in_the_borrowed_memory() {
    let Some(device) = one_gpu() else { return };
    // The first two start on 16 bytes.
    steps_in_place::<f32>(&device, [6, 22], ScheduleOverride::Stream(2));
    steps_in_place::<f32>(&device, [5, 20], ScheduleOverride::Stream(2));
    steps_in_place::<f32>(&device, [5, 23], ScheduleOverride::Single);
    steps_in_place::<Vec2>(&device, [5, 23], ScheduleOverride::Single);
}

#[test]
fn a_trap_leaves_borrowed_memory_as_it_was_or_on_a_whole_step() {
    #[elementwise]
    fn raised(at: Vec2, by: &[f32]) -> Vec2 {
        let mut x = at.x;
        for step in by {
            x += step;
        }
        assert!(x < 100.0);
        Vec2::new(x, at.y)
    }
    #[stencil]
    fn rising(u: Window<f32, 1>, most: f32) -> f32 {
        assert!(u[[0]] < most);
        u[[0]] + 1.0
    }
    let Some(device) = one_gpu() else { return };
    let mut loan = Loan::<Vec2>::new(&device, &[37]);
    for (by, raise) in [(50.0, 0.0), (2.0, 2.0)] {
        let outcome = raised::over(&mut loan.array, &device.upload(&[by]).unwrap()).update();
        let expected = (0..74).map(|k| k as f32 + if k % 2 == 0 { raise } else { 0.0 });
        assert!(outcome.is_ok() == (by == raise) && expected.eq(loan.numbers()));
    }
    // The first starts on 16 bytes.
    for (len, steps) in [(40, 2), (40, 3), (41, 3)] {
        let mut loan = Loan::<f32>::new(&device, &[len]);
        let call =
            rising::over(&mut loan.array, (len - 1 + steps) as f32).boundary(Boundary::Clamp);
        assert_eq!(
            with_schedule(call, ScheduleOverride::Single).steps(9).unwrap_err().kind(),
            ErrorKind::Trap
        );
        assert!((steps..len + steps).map(|k| k as f32).eq(loan.numbers()));
    }
}

#[test]
fn what_cannot_be_borrowed_or_lent_is_refused() {
    let cpu = Device::cpu();
    assert_eq!(
        cpu.upload(&[1]).unwrap().cuda_addresses().unwrap_err().kind(),
        ErrorKind::Unsupported
    );
    let Some(device) = one_gpu() else { return };
    let owner = device.filled([8], 0.0_f32).unwrap();
    let address = owner.cuda_addresses().unwrap()[0];
    // SAFETY: each is refused, or has no items.
    unsafe {
        assert_eq!(
            cpu.borrow_cuda::<f32>(address, [1]).unwrap_err().kind(),
            ErrorKind::Unsupported
        );
        let kind = |address, len| device.borrow_cuda::<f32>(address, [len]).unwrap_err().kind();
        assert_eq!([kind(0, 1), kind(address + 2, 1)], [ErrorKind::InvalidArgument; 2]);
        assert_eq!(kind(address, usize::MAX), ErrorKind::OutOfMemory);
        assert!(
            device.borrow_cuda::<(u8, f32)>(address, [1]).unwrap_err().to_string().contains("zip")
        );
        assert!(device.borrow_cuda::<Vec3>(0, [0]).unwrap().to_vec().unwrap().is_empty());
    }
}

#[test]
fn results_go_into_borrowed_memory() {
    #[elementwise]
    fn traded((a, b): (Vec2, Vec2)) -> (Vec2, Vec2) {
        (b, a)
    }

    let Some(gpu) = one_gpu() else { return };
    let (mut a, mut b) = (Loan::<Vec2>::new(&gpu, &[2]), Loan::<Vec2>::new(&gpu, &[2]));
    b.array.assign(&a.array * 10.0).unwrap();
    zip((&gpu.upload(&[1, 1]).unwrap(), &a.array)).scatter_add(&mut b.array).unwrap();
    traded::over((&mut a.array, &mut b.array)).update().unwrap();
    assert_eq!([a.numbers(), b.numbers()], [[0.0, 10.0, 22.0, 34.0], [0.0, 1.0, 2.0, 3.0]]);
}

#[test]
fn a_loop_that_fails_leaves_a_whole_step_in_borrowed_memory() {
    #[elementwise]
    fn raised(at: Vec3, step: usize) -> Vec3 {
        assert!(step < 3);
        at + 1.0
    }

    let Some(gpu) = one_gpu() else { return };
    let mut loan = Loan::<Vec3>::new(&gpu, &[1]);
    let outcome = repeat(&mut loan.array, |at, step| {
        turned::over(&mut *at).update()?;
        raised::over(at, step).update()
    });
    assert_eq!(outcome.steps(9).unwrap_err().kind(), ErrorKind::Trap);
    assert_eq!(loan.numbers(), [4.0, 3.0, 5.0]);
}
