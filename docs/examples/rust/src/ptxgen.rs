//! The part of ptxgen.h that the program uses, and handles that close themselves.

use std::ffi::{c_void, CStr, CString};
use std::marker::PhantomData;
use std::mem::size_of;
use std::os::raw::c_char;
use std::ptr::null_mut;

use crate::cuda::Handle;
use crate::Result;

#[repr(C)]
struct File {
    path: *const c_char,
    contents: HostBuffer,
}

#[repr(C)]
struct HostBuffer {
    data: *const u8,
    bytes: usize,
}

#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct DeviceBuffer {
    pub address: u64,
    pub bytes: u64,
}

// A struct that opens with its size may leave out the last fields.
#[repr(C)]
struct Weights {
    struct_size: usize,
    operands: *const HostBuffer,
    operand_count: usize,
    values: *const i64,
    value_count: usize,
}

#[repr(C)]
struct Launch {
    struct_size: usize,
    operands: *const DeviceBuffer,
    operand_count: usize,
    values: *const i64,
    value_count: usize,
    bank: *const c_void,
    workspace: DeviceBuffer,
    flags: u64,
}

extern "C" {
    fn ptxgen_last_error() -> *const c_char;
    fn ptxgen_bundle_open_memory(files: *const File, count: usize, bundle: &mut Handle) -> i32;
    fn ptxgen_bundle_close(bundle: Handle);
    fn ptxgen_bundle_find(bundle: Handle, name: *const c_char, kernel: &mut Handle) -> i32;
    fn ptxgen_kernel_workspace_bytes(
        kernel: Handle,
        values: *const i64,
        count: usize,
        bytes: &mut u64,
    ) -> i32;
    fn ptxgen_kernel_prepare(kernel: Handle, stream: Handle) -> i32;
    fn ptxgen_kernel_launch(kernel: Handle, launch: &Launch, stream: Handle) -> i32;
    fn ptxgen_weights_admit(
        kernel: Handle,
        weights: &Weights,
        stream: Handle,
        bank: &mut Handle,
    ) -> i32;
    fn ptxgen_bank_close(bank: Handle);
}

fn check(status: i32) -> Result<()> {
    if status == 0 {
        return Ok(());
    }
    let message = unsafe { CStr::from_ptr(ptxgen_last_error()) };
    Err(message.to_string_lossy().into())
}

fn host_buffer(bytes: &[u8]) -> HostBuffer {
    HostBuffer {
        data: bytes.as_ptr(),
        bytes: bytes.len(),
    }
}

pub struct Bundle(Handle);
pub struct Kernel<'bundle>(Handle, PhantomData<&'bundle Bundle>);
pub struct Bank(Handle);

impl Bundle {
    /// Takes each file's path within the bundle, and its contents.
    pub fn open(files: &[(&str, &[u8])]) -> Result<Self> {
        let (mut paths, mut listed) = (Vec::new(), Vec::new());
        for (index, &(path, contents)) in files.iter().enumerate() {
            paths.push(CString::new(path)?);
            listed.push(File {
                path: paths[index].as_ptr(),
                contents: host_buffer(contents),
            });
        }
        let mut bundle = null_mut();
        check(unsafe { ptxgen_bundle_open_memory(listed.as_ptr(), listed.len(), &mut bundle) })?;
        Ok(Self(bundle))
    }

    pub fn find(&self, name: &str) -> Result<Kernel<'_>> {
        let (name, mut kernel) = (CString::new(name)?, null_mut());
        check(unsafe { ptxgen_bundle_find(self.0, name.as_ptr(), &mut kernel) })?;
        Ok(Kernel(kernel, PhantomData))
    }
}

/// Operands and the `values` of launch variables go in the order that `ptxgen explain` shows.
/// The unsafe calls trust that streams and device buffers are live.
impl Kernel<'_> {
    pub fn workspace_bytes(&self, values: &[i64]) -> Result<usize> {
        let mut bytes = 0;
        check(unsafe {
            ptxgen_kernel_workspace_bytes(self.0, values.as_ptr(), values.len(), &mut bytes)
        })?;
        Ok(bytes.try_into()?)
    }

    /// Loads the kernel, after which its launches can be captured.
    pub unsafe fn prepare(&self, stream: Handle) -> Result<()> {
        check(ptxgen_kernel_prepare(self.0, stream))
    }

    /// Checks the weights and uploads them. The other operands are empty.
    pub unsafe fn admit(&self, operands: &[&[u8]], values: &[i64], stream: Handle) -> Result<Bank> {
        let operands: Vec<_> = operands.iter().copied().map(host_buffer).collect();
        let weights = Weights {
            struct_size: size_of::<Weights>(),
            operands: operands.as_ptr(),
            operand_count: operands.len(),
            values: values.as_ptr(),
            value_count: values.len(),
        };
        let mut bank = null_mut();
        check(ptxgen_weights_admit(self.0, &weights, stream, &mut bank))?;
        Ok(Bank(bank))
    }

    /// The weights come from the bank, so their operands are empty.
    pub unsafe fn launch(
        &self,
        operands: &[DeviceBuffer],
        values: &[i64],
        bank: &Bank,
        workspace: DeviceBuffer,
        stream: Handle,
    ) -> Result<()> {
        let launch = Launch {
            struct_size: size_of::<Launch>(),
            operands: operands.as_ptr(),
            operand_count: operands.len(),
            values: values.as_ptr(),
            value_count: values.len(),
            bank: bank.0,
            workspace,
            flags: 0,
        };
        check(ptxgen_kernel_launch(self.0, &launch, stream))
    }
}

impl Drop for Bundle {
    fn drop(&mut self) {
        unsafe { ptxgen_bundle_close(self.0) }
    }
}

impl Drop for Bank {
    fn drop(&mut self) {
        unsafe { ptxgen_bank_close(self.0) }
    }
}
