//! 46 integrals with values computed to 40 digits: the batteries of Kahaner, Gander and Gautschi,
//! Bailey's set, QUADPACK's and GSL's tests, and cases from other libraries' bug reports.

#![allow(clippy::approx_constant, clippy::excessive_precision, reason = "the values are data")]

use std::f64::consts::PI;

use tilefuse::prelude::*;

const INF: f64 = f64::INFINITY;

pub struct Case {
    pub name: &'static str,
    pub limits: [f64; 2],
    pub value: f64,
}

macro_rules! battery {
    ($x:ident; $($number:literal $name:literal: $integrand:expr, $limits:expr, $value:literal;)*) => {
        pub const CASES: &[Case] = &[$(Case { name: $name, limits: $limits, value: $value }),*];

        /// The integrand of the case with this number.
        #[integrand]
        pub fn battery($x: f64, number: usize) -> f64 {
            match number {
                $($number => $integrand,)*
                _ => f64::NAN,
            }
        }
    };
}

battery! {
    x;
    0 "battery01": x.exp(), [0.0, 1.0], 1.718281828459045;
    1 "battery03": x.sqrt(), [0.0, 1.0], 0.6666666666666666;
    2 "battery04": 23.0 / 25.0 * x.cosh() - x.cos(), [-1.0, 1.0], 0.4794282266888017;
    3 "battery06": x * x.sqrt(), [0.0, 1.0], 0.4;
    4 "battery07": 1.0 / x.sqrt(), [0.0, 1.0], 2.0;
    5 "battery09": 2.0 / (2.0 + (10.0 * PI * x).sin()), [0.0, 1.0], 1.1547005383792515;
    6 "battery10": 1.0 / (1.0 + x), [0.0, 1.0], 0.6931471805599453;
    7 "battery12": x / (x.exp() - 1.0), [0.0, 1.0], 0.7775046341122482;
    8 "battery13": (100.0 * PI * x).sin() / (PI * x), [0.0, 1.0], 0.4989868086930455;
    9 "battery15": 25.0 * (-25.0 * x).exp(), [0.0, 10.0], 1.0;
    10 "battery16": 50.0 / PI * (2500.0 * x * x + 1.0), [0.0, 10.0], 13263071.079267703;
    11 "battery17": 50.0 * ((50.0 * PI * x).sin() / (50.0 * PI * x)).powi(2), [0.0, 1.0], 0.4989868086930455;
    12 "battery18": (x.cos() + 3.0 * x.sin() + 2.0 * (2.0 * x).cos() + 3.0 * (2.0 * x).sin() + 3.0 * (3.0 * x).cos()).cos(), [0.0, PI], 0.8386763426944296;
    13 "battery20": 1.0 / (x * x + 1.005), [-1.0, 1.0], 1.5643964440690499;
    14 "battery21": 1.0 / (20.0 * (x - 0.2)).cosh() + 1.0 / (400.0 * (x - 0.4)).cosh() + 1.0 / (8000.0 * (x - 0.6)).cosh(), [0.0, 1.0], 0.16349494301863723;
    15 "battery23": 1.0 / (1.0 + (230.0 * x - 30.0).powi(2)), [0.0, 1.0], 0.013492485649467773;
    16 "battery24": x.exp().floor(), [0.0, 3.0], 17.664383539246515;
    17 "bailey01": x * (1.0 + x).ln(), [0.0, 1.0], 0.25;
    18 "bailey02": x * x * x.atan(), [0.0, 1.0], 0.210657251225807;
    19 "bailey04": (2.0 + x * x).sqrt().atan() / ((1.0 + x * x) * (2.0 + x * x).sqrt()), [0.0, 1.0], 0.5140418958900708;
    20 "bailey05": x.sqrt() * x.ln(), [0.0, 1.0], -0.4444444444444444;
    21 "bailey07": x.sqrt() / (1.0 - x * x).sqrt(), [0.0, 1.0], 1.1981402347355923;
    22 "bailey08": x.ln().powi(2), [0.0, 1.0], 2.0;
    23 "bailey10": x.tan().sqrt(), [0.0, PI / 2.0], 2.221441469079183;
    24 "bailey11": 1.0 / (1.0 + x * x), [0.0, INF], 1.5707963267948966;
    25 "bailey13": (-x * x / 2.0).exp(), [0.0, INF], 1.2533141373155003;
    26 "bailey14": (-x).exp() * x.cos(), [0.0, INF], 0.5;
    27 "quadpack_f1_a-0.9": x.powf(-0.9) * (1.0 / x).ln(), [0.0, 1.0], 100.0;
    28 "quadpack_f2_a10": 1.0 / 1048576.0 / ((x - PI / 4.0).powi(2) + 1.0 / 1099511627776.0), [0.0, 1.0], 3.141586995409641;
    29 "quadpack_f7_a-0.5": (x - 1.0 / 3.0).abs().powf(-0.5), [0.0, 1.0], 2.7876937002347035;
    30 "quadpack_f8_a-0.5": (x - PI / 4.0).abs().powf(-0.5), [0.0, 1.0], 2.6989566012577244;
    31 "quadpack_f12_a8": (20.0 * (x - 1.0)).exp() * (256.0 * x).sin(), [0.0, 1.0], -0.00014859447967892431;
    32 "quadpack_f15_a5": x * x * (-x / 32.0).exp(), [0.0, INF], 65536.0;
    33 "quadpack_f455": x.ln() / (1.0 + 100.0 * x * x), [0.0, INF], -0.36168922062077324;
    34 "gsl_myfn1": (-x - x * x).exp(), [-INF, INF], 2.2758757944687473;
    35 "bug_mean_800": x * (-0.5 * ((x - 800.0) / 1.0).powi(2)).exp() / (1.0 * (2.0 * PI).sqrt()), [-INF, INF], 800.0;
    36 "bug_gauss_116": (-0.5 * ((x - 116.0) / 3.81).powi(2)).exp() / (3.81 * (2.0 * PI).sqrt()), [0.0, INF], 1.0;
    37 "bug_narrow_tail": (-0.5 * ((x - 0.0) / 0.0005).powi(2)).exp() / (0.0005 * (2.0 * PI).sqrt()), [0.0015, INF], 0.0013498980316300946;
    38 "bug_pulse": if x <= 0.0 { 1.0 } else { 0.0 }, [-1.0, 10000.0], 1.0;
    39 "bug_romberg_alias8": (8.0 * x).cos().powi(2), [0.0, PI], 1.5707963267948966;
    40 "bug_kink_0.499": (x - 0.499).abs().exp(), [0.0, 1.0], 1.2974441901216645;
    41 "bug_equal_limits": x, [1.0, 1.0], 0.0;
    42 "bug_reversed": 1.0, [0.0, -1.0], -1.0;
    43 "bug_left_tail": (-0.5 * x * x).exp() / (2.0 * PI).sqrt(), [-INF, -1.54835], 0.06076902619067911;
    44 "bug_near_zero": x.sin(), [0.0, 6.2831], 3.6386574422930746e-09;
    45 "bug_big_cubic": 1.2 * x * x * x - 1.2 * x * x + 14.0 * x + 1.23, [0.0, 10000.0], 2999600700012300.0;
}

/// The estimate for each case, by a builder that `settings` has adjusted.
macro_rules! estimates {
    ($device:expr, $($settings:tt)*) => {{
        use $crate::integrand::battery::{CASES, battery};
        let [lower, upper] = [0, 1].map(|side| $device.from_fn([CASES.len()], |[k]| CASES[k].limits[side]).unwrap());
        let numbers = $device.from_fn([CASES.len()], |[k]| k).unwrap();
        battery::over(&lower, &upper, &numbers)$($settings)*.integrate(&$device).unwrap().to_vec().unwrap()
    }};
}
pub(crate) use estimates;
