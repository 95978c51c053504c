//! Where the name `Table` may be written, for the library's type and for a user's.

use tilefuse::prelude::*;

#[device]
#[derive(Clone, Copy)]
struct Axis<'a> {
    values: Table<'a, f32, 1>,
    spacing: f32,
}

#[device]
impl Axis<'_> {
    fn at(&self, x: f32) -> f32 {
        self.values.linear([x / self.spacing])
    }

    fn stretch<const D: usize>(&self, other: Table<f32, D>, last: &Table<f32, 1>) -> f32 {
        self.spacing * (other.shape()[0] + last.shape()[0]) as f32
    }
}

#[device]
fn longer<T: Real>(tables: [Table<T, 1>; 2]) -> Option<usize> {
    let [a, b] = tables;
    let chosen: Table<T, 1> = if a.shape()[0] > b.shape()[0] { a } else { b };
    Some(chosen.shape()[0])
}

#[elementwise]
fn helped(x: f32, a: tilefuse::Table<'_, f32, 1>, b: Table<f32, 1>) -> [f32; 3] {
    let axis = Axis { values: if x < 1.0 { a } else { b }, spacing: 2.0 };
    [axis.at(x), axis.stretch(a, &b), longer([a, b]).unwrap() as f32]
}

#[test]
fn helpers_take_choose_and_hold_tables() {
    let device = Device::cpu();
    let [xs, a, b] =
        [&[0.5, 3.0][..], &[0.0, 4.0], &[1.0, 2.0, 8.0]].map(|items| device.upload(items).unwrap());
    let found = helped::over(&xs, &a, &b).apply().unwrap().to_vec().unwrap();
    assert_eq!(found, [[1.0, 10.0, 3.0], [5.0, 10.0, 3.0]]);
}

mod own {
    use tilefuse::prelude::*;

    #[derive(Clone, Copy, Debug, PartialEq, Element)]
    struct Table<T, const N: usize>([T; N]);

    #[device]
    impl<T: Real, const N: usize> Table<T, N> {
        fn plus(self, other: Table<T, N>) -> Table<T, N> {
            Table(std::array::from_fn(|k| self.0[k] + other.0[k]))
        }
    }

    #[elementwise]
    fn added<T: Real>(a: Table<T, 2>, b: Table<T, 2>) -> Table<T, 2> {
        a.plus(b)
    }

    #[test]
    fn an_element_may_be_called_table() {
        let mut tables = Device::cpu().upload(&[Table([1.0, 2.0])]).unwrap();
        added::over(&mut tables, Table([10.0, 20.0])).update().unwrap();
        assert_eq!(tables.item().unwrap(), Table([11.0, 22.0]));
    }
}
