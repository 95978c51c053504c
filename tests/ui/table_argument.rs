use tilefuse::prelude::*;

#[elementwise]
fn sample(x: f32, table: Table<f32, 1>) -> f32 {
    table.linear([x])
}

fn main() {
    let table = Device::cpu().upload(&[1.0_f64]).unwrap();
    sample::over(0.5, &table);
}
