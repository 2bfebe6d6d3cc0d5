//! Calls the driver directly, as another CUDA user in the process would.

/// Calls a driver function. All of their arguments are integers or pointers of at most 64 bits.
macro_rules! cu {
    (@word $argument:expr) => { u64 };
    ($name:ident($($argument:expr),*)) => {{
        type Function = unsafe extern "C" fn($(cu!(@word $argument)),*) -> u32;
        // SAFETY: this is the driver, or on the loader's path the emulated one.
        let library = unsafe { libloading::Library::new("libcuda.so.1") }.unwrap();
        // SAFETY: both supported ABIs give each argument a 64-bit slot, and tests pass live memory.
        match unsafe { library.get::<Function>(stringify!($name)).unwrap()($($argument as u64),*) } {
            0 => Ok(()),
            status => Err(status),
        }
    }};
}
pub(crate) use cu;

pub type Status<T = ()> = Result<T, u32>;

/// What a call wrote through the pointer that it was given.
pub fn fetch(call: impl FnOnce(*mut u64) -> Status) -> Status<u64> {
    let mut value = 0;
    call(&raw mut value).map(|()| value)
}
