//! Captures an FP4 linear in a CUDA graph, replays it on new inputs, and checks it on the CPU.

mod cuda;
mod ptxgen;

use std::process::ExitCode;
use std::ptr::null_mut;

use cuda::Driver;
use ptxgen::{Bundle, DeviceBuffer};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const MODEL: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/model.rs"));

// The sizes are within those of model.json.
const M: usize = 3;
const N: usize = 128;
const K: usize = 512;
const REPLAYS: usize = 3;

/// `fp4_planar`: two E2M1 codes in a byte, and a power of two for each 32 of them.
struct Weights {
    codes: Vec<u8>,
    scales: Vec<u8>,
}

impl Weights {
    fn at(&self, index: usize) -> f32 {
        let code = (self.codes[index / 2] >> (index % 2 * 4)) & 0xF;
        let magnitude = [0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0][usize::from(code & 7)];
        let sign = if code < 8 { 1.0 } else { -1.0 };
        sign * magnitude * 2f32.powi(i32::from(self.scales[index / 32]) - 127)
    }

    fn check(&self, x: &[f32], y: &[f32]) -> Result<()> {
        for (index, found) in y.iter().enumerate() {
            let (row, column) = (index / N, index % N);
            let terms = (0..K).map(|i| x[row * K + i] * self.at(column * K + i));
            let expected: f32 = terms.clone().sum();
            let tolerance = 1e-5 * terms.map(f32::abs).sum::<f32>();
            if found.is_nan() || (found - expected).abs() > tolerance {
                return Err(format!("y[{row}, {column}] is {found}, not {expected}").into());
            }
        }
        Ok(())
    }
}

fn noise(count: usize, seed: usize) -> impl Iterator<Item = u8> {
    (0..count).scan(seed as u32, |state, _| {
        *state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        Some((*state >> 24) as u8)
    })
}

/// The memory lasts as long as the process.
fn allocate(driver: &Driver, bytes: usize) -> Result<DeviceBuffer> {
    let mut buffer = DeviceBuffer {
        address: 0,
        bytes: bytes as u64,
    };
    if bytes > 0 {
        unsafe { driver.cuMemAlloc_v2(&mut buffer.address, bytes)? };
    }
    Ok(buffer)
}

fn run() -> Result<()> {
    let weights = Weights {
        codes: noise(N * K / 2, 100).collect(),
        scales: noise(N * K / 32, 200).map(|byte| 124 + byte % 4).collect(),
    };
    let bundle = Bundle::open(MODEL)?;
    let up = bundle.find("up")?;
    let sizes = [M as i64];

    let driver = Driver::open()?;
    let device = driver.use_first_device()?;
    let (x_bytes, y_bytes) = (4 * M * K, 4 * M * N);
    let (x, y) = (allocate(&driver, x_bytes)?, allocate(&driver, y_bytes)?);
    let workspace = allocate(&driver, up.workspace_bytes(&sizes)?)?;
    let (mut stream, mut graph, mut executable) = (null_mut(), null_mut(), null_mut());
    unsafe {
        // The default stream cannot be captured.
        driver.cuStreamCreate(&mut stream, cuda::STREAM_NON_BLOCKING)?;
        up.prepare(stream)?;
        // The operands are x, w, scales and y. The graph will keep the bank alive.
        let bank = up.admit(&[&[], &weights.codes, &weights.scales, &[]], &sizes, stream)?;
        let in_bank = DeviceBuffer::default();

        driver.cuStreamBeginCapture_v2(stream, cuda::CAPTURE_MODE_GLOBAL)?;
        up.launch(&[x, in_bank, in_bank, y], &sizes, &bank, workspace, stream)?;
        driver.cuStreamEndCapture(stream, &mut graph)?;
        driver.cuGraphInstantiateWithFlags(&mut executable, graph, 0)?;
    }

    for replay in 0..REPLAYS {
        let input: Vec<f32> = noise(M * K, replay)
            .map(|byte| f32::from(byte) / 128.0 - 1.0)
            .collect();
        let mut output = vec![0f32; M * N];
        unsafe {
            driver.cuMemcpyHtoDAsync_v2(x.address, input.as_ptr().cast(), x_bytes, stream)?;
            driver.cuGraphLaunch(executable, stream)?;
            driver.cuMemcpyDtoHAsync_v2(output.as_mut_ptr().cast(), y.address, y_bytes, stream)?;
            driver.cuStreamSynchronize(stream)?;
        }
        weights.check(&input, &output)?;
    }
    println!("{REPLAYS} replays match the CPU on {device}");

    unsafe {
        driver.cuGraphExecDestroy(executable)?;
        driver.cuGraphDestroy(graph)
    }
}

fn main() -> ExitCode {
    match run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}
