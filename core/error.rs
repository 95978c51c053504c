//! The one error type of the library.

use std::fmt;

/// The result of a call that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed. The message names the cause and, where there is one, the remedy.
///
/// ```
/// use tilefuse::{Device, ErrorKind};
///
/// let error = Device::cpu().upload(&[1.0, 2.0])?.item().unwrap_err();
/// assert_eq!(error.kind(), ErrorKind::Shape);
/// # Ok::<(), tilefuse::Error>(())
/// ```
#[derive(Clone)]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

/// The kinds of [`Error`], for a program to match on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The GPU that was asked for, its driver or NVRTC is missing or cannot be used.
    Unavailable,
    /// Shapes or lengths do not match.
    Shape,
    /// The arrays of one call are on different devices.
    DeviceMismatch,
    /// A setting has a value that means nothing.
    InvalidArgument,
    /// The device has too little free memory, or a size overflows.
    OutOfMemory,
    /// The kernel, or what was asked of it, cannot be translated.
    Unsupported,
    /// The kernel did what would have panicked in Rust.
    Trap,
    /// A tolerance cannot be met, because of the kernel or of rounding.
    Inaccurate,
    /// The progress callback asked to stop, or Python was interrupted.
    Cancelled,
    /// A file cannot be read or written, or is damaged.
    Io,
    /// The CUDA driver reported a failure.
    Driver,
    /// A fault in tilefuse itself.
    Internal,
}

impl ErrorKind {
    /// For an error that has come from another process as a number.
    pub(crate) const ALL: [Self; 12] = {
        use ErrorKind::*;
        [
            Unavailable,
            Shape,
            DeviceMismatch,
            InvalidArgument,
            OutOfMemory,
            Unsupported,
            Trap,
            Inaccurate,
            Cancelled,
            Io,
            Driver,
            Internal,
        ]
    };
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into() }
    }

    /// An error that no input should be able to cause.
    pub(crate) fn internal(what: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Internal, format!("a bug in tilefuse, please report it: {what}"))
    }

    /// What kind of failure this is.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

// `main` and `unwrap` print this form, so it leaves the message's lines and quotes readable.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {}", self.kind, self.message)
    }
}

impl std::error::Error for Error {}
