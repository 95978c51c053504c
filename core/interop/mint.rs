//! Conversions between the library's vectors and matrices and mint's, which glam and nalgebra convert to.

use crate::{Mat2, Mat3, Vec2, Vec3, Vec4};

macro_rules! conversions {
    ($($ours:ident $fields:tt: $vector:ident $(, $point:ident)?;)*) => {$(
        impl<T> mint::IntoMint for $ours<T> {
            type MintType = mint::$vector<T>;
        }

        conversions!(@both $ours $fields $vector);
        $(conversions!(@both $ours $fields $point);)?
    )*};
    (@both $ours:ident $fields:tt $theirs:ident) => {
        impl<T> From<mint::$theirs<T>> for $ours<T> {
            fn from(mint::$theirs $fields: mint::$theirs<T>) -> Self {
                Self $fields
            }
        }

        impl<T> From<$ours<T>> for mint::$theirs<T> {
            fn from($ours $fields: $ours<T>) -> Self {
                Self $fields
            }
        }
    };
}

conversions! {
    Vec2 { x, y }: Vector2, Point2;
    Vec3 { x, y, z }: Vector3, Point3;
    Vec4 { x, y, z, w }: Vector4;
}

macro_rules! matrices {
    ($($ours:ident { $($column:ident: $part:ident),* } $theirs:ident;)*) => {$(
        impl<T> mint::IntoMint for $ours<T> {
            type MintType = mint::$theirs<T>;
        }

        impl<T> From<mint::$theirs<T>> for $ours<T> {
            fn from(matrix: mint::$theirs<T>) -> Self {
                Self { $($column: matrix.$part.into()),* }
            }
        }

        impl<T> From<$ours<T>> for mint::$theirs<T> {
            fn from(matrix: $ours<T>) -> Self {
                Self { $($part: matrix.$column.into()),* }
            }
        }
    )*};
}

matrices! {
    Mat2 { x_axis: x, y_axis: y } ColumnMatrix2;
    Mat3 { x_axis: x, y_axis: y, z_axis: z } ColumnMatrix3;
}
