//! The few driver calls that the program makes itself. The driver is opened at run time, so that
//! building needs neither it nor a toolkit.

use std::ffi::{c_void, CStr};
use std::os::raw::{c_char, c_int, c_uint};

use crate::Result;

/// A `CUcontext`, `CUstream`, `CUgraph` or `CUgraphExec`.
pub type Handle = *mut c_void;

pub const STREAM_NON_BLOCKING: c_uint = 1;
pub const CAPTURE_MODE_GLOBAL: c_int = 0;
const RTLD_NOW: c_int = 2;

extern "C" {
    fn dlopen(file: *const c_char, flags: c_int) -> *mut c_void;
    fn dlsym(library: *mut c_void, name: *const c_char) -> *mut c_void;
}

pub struct Driver(*mut c_void);

impl Driver {
    pub fn open() -> Result<Self> {
        let library = unsafe { dlopen("libcuda.so.1\0".as_ptr().cast(), RTLD_NOW) };
        if library.is_null() {
            return Err("cannot open libcuda.so.1; install NVIDIA's driver".into());
        }
        Ok(Self(library))
    }

    fn symbol(&self, name: &str) -> Result<*mut c_void> {
        let address = unsafe { dlsym(self.0, format!("{name}\0").as_ptr().cast()) };
        if address.is_null() {
            return Err(format!("the driver has no {name}").into());
        }
        Ok(address)
    }
}

/// Makes each entry point a method that gives a `Result`.
macro_rules! entry_points {
    ($(fn $name:ident($($argument:ident: $type:ty),*);)*) => {
        #[allow(non_snake_case)]
        impl Driver {$(
            pub unsafe fn $name(&self, $($argument: $type),*) -> Result<()> {
                type Function = unsafe extern "C" fn($($type),*) -> c_int;
                let name = stringify!($name);
                let function = std::mem::transmute::<*mut c_void, Function>(self.symbol(name)?);
                match function($($argument),*) {
                    0 => Ok(()),
                    error => Err(format!("{name} failed with CUDA error {error}").into()),
                }
            }
        )*}
    };
}

// The suffixes matter: under the bare names the driver keeps its oldest ABI.
entry_points! {
    fn cuInit(flags: c_uint);
    fn cuDeviceGet(device: &mut c_int, ordinal: c_int);
    fn cuDeviceGetName(name: *mut c_char, capacity: c_int, device: c_int);
    fn cuDevicePrimaryCtxRetain(context: &mut Handle, device: c_int);
    fn cuCtxSetCurrent(context: Handle);
    fn cuStreamCreate(stream: &mut Handle, flags: c_uint);
    fn cuStreamSynchronize(stream: Handle);
    fn cuMemAlloc_v2(address: &mut u64, bytes: usize);
    fn cuMemcpyHtoDAsync_v2(to: u64, from: *const c_void, bytes: usize, stream: Handle);
    fn cuMemcpyDtoHAsync_v2(to: *mut c_void, from: u64, bytes: usize, stream: Handle);
    fn cuStreamBeginCapture_v2(stream: Handle, mode: c_int);
    fn cuStreamEndCapture(stream: Handle, graph: &mut Handle);
    fn cuGraphInstantiateWithFlags(executable: &mut Handle, graph: Handle, flags: u64);
    fn cuGraphLaunch(executable: Handle, stream: Handle);
    fn cuGraphExecDestroy(executable: Handle);
    fn cuGraphDestroy(graph: Handle);
}

impl Driver {
    /// Makes the first device's primary context current, and gives the device's name.
    pub fn use_first_device(&self) -> Result<String> {
        let (mut device, mut context, mut name) = (0, std::ptr::null_mut(), [0; 256]);
        unsafe {
            self.cuInit(0)?;
            self.cuDeviceGet(&mut device, 0)?;
            self.cuDevicePrimaryCtxRetain(&mut context, device)?;
            self.cuCtxSetCurrent(context)?;
            self.cuDeviceGetName(name.as_mut_ptr(), 255, device)?;
            Ok(CStr::from_ptr(name.as_ptr()).to_string_lossy().into_owned())
        }
    }
}
