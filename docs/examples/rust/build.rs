//! Runs ptxgen on model.json, lists the bundle's files for `include!`, and links the static runtime.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

fn setting(name: &str) -> Option<PathBuf> {
    println!("cargo:rerun-if-env-changed={name}");
    env::var_os(name).map(PathBuf::from)
}

fn prefix_on_path() -> Option<PathBuf> {
    let program = env::split_paths(&setting("PATH")?)
        .map(|folder| folder.join("ptxgen"))
        .find(|program| program.is_file())?;
    Some(program.canonicalize().ok()?.parent()?.parent()?.to_owned())
}

fn list_files(folder: &Path, files: &mut Vec<PathBuf>) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if path.is_dir() {
            list_files(&path, files)?;
        } else {
            files.push(path);
        }
    }
    Ok(())
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let prefix = setting("PTXGEN_PREFIX")
        .or_else(prefix_on_path)
        .ok_or("put ptxgen on PATH, or set PTXGEN_PREFIX to the folder with its bin/ and lib/")?;
    let ptxgen = setting("PTXGEN").unwrap_or_else(|| prefix.join("bin/ptxgen"));
    let multiarch = format!("lib/{}-linux-gnu", env::var("CARGO_CFG_TARGET_ARCH")?);
    let runtime = ["lib", "lib64", &multiarch]
        .iter()
        .map(|folder| prefix.join(folder).join("libptxgen_runtime.a"))
        .find(|library| library.is_file())
        .ok_or_else(|| format!("{} has no lib/libptxgen_runtime.a", prefix.display()))?;
    for input in [Path::new("model.json"), &ptxgen, &runtime] {
        println!("cargo:rerun-if-changed={}", input.display());
    }

    let out = PathBuf::from(env::var("OUT_DIR")?);
    let status = Command::new(&ptxgen)
        .args(["generate", "model.json", "-o"])
        .arg(&out)
        .status()
        .map_err(|error| format!("cannot run {}: {error}", ptxgen.display()))?;
    if !status.success() {
        return Err(format!("ptxgen failed with {status}").into());
    }

    let bundle = out.join("model");
    let mut files = Vec::new();
    list_files(&bundle, &mut files)?;
    files.sort();
    let mut rows = String::new();
    for file in &files {
        let name = file.strip_prefix(&bundle)?;
        rows += &format!("({name:?}, include_bytes!({file:?})),\n");
    }
    fs::write(out.join("model.rs"), format!("&[\n{rows}]\n"))?;

    let libraries = runtime.with_file_name("");
    println!("cargo:rustc-link-search=native={}", libraries.display());
    println!("cargo:rustc-link-lib=static=ptxgen_runtime");
    println!("cargo:rustc-link-lib=stdc++");
    Ok(())
}
