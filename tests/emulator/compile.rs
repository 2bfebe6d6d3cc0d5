//! Builds the emulated driver with g++, once for each state of its sources and the kernels'.

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;

/// The folder of the library with every call.
pub const CURRENT: &str = "current";
/// The folder of the library without `newer_calls.cpp`.
pub const CUDA_10_1: &str = "cuda-10.1";

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const FOLDER: &str = "tests/emulator";

/// Returns the folder that holds [`CURRENT`] and [`CUDA_10_1`], or `None` if g++ cannot build them.
pub fn libraries(kernels: &str) -> Option<PathBuf> {
    let machine = Command::new("g++").arg("-dumpmachine").output().ok()?.stdout;
    if !cfg!(target_os = "linux") || !machine.starts_with(std::env::consts::ARCH.as_bytes()) {
        return None;
    }

    let files = sorted_files(&Path::new(ROOT).join(FOLDER));
    let contents: Vec<_> = files.iter().map(|file| fs::read(file).unwrap()).collect();
    let driver = cached("driver", contents, |folder| {
        for source in files.iter().filter(|file| file.extension() == Some("cpp".as_ref())) {
            let object = folder.join(source.file_name().unwrap()).with_extension("o");
            let level = if source.ends_with("grid.cpp") { "-O2" } else { "-O0" };
            run(compiler().args([level, "-Wall", "-Wextra", "-c", "-o"]).arg(object).arg(source));
        }
    });

    let source = run(kernel_compiler().args(["-E", "-P", "-x", "c++", kernels]));
    // Faults name lines, which the text above does not have.
    let with_lines = run(kernel_compiler().args(["-E", "-x", "c++", kernels]));
    Some(cached("library", (&driver, with_lines, processor_flags()), |folder| {
        let object = compile_kernels(kernels, &source, folder);
        link(&driver, &object, &folder.join(CURRENT), &[]);
        link(&driver, &object, &folder.join(CUDA_10_1), &["newer_calls.o"]);
    }))
}

fn compiler() -> Command {
    let mut command = Command::new("g++");
    command.current_dir(ROOT).args(["-std=c++17", "-fPIC", "-fvisibility=hidden"]);
    command.args(["-Ikernels", "-I", FOLDER]);
    // Shadow stacks would object to the fibers.
    command.arg("-fcf-protection=none");
    command
}

fn kernel_compiler() -> Command {
    let mut command = compiler();
    command.args(["-O2", "-ffp-contract=off", "-fno-math-errno", "-fno-strict-aliasing"]);
    // grid.cpp has the handlers.
    command.args(["-fsanitize=bounds-strict,alignment,float-cast-overflow"]);
    command.arg("-fno-sanitize-recover=all").args(processor_flags());
    command
}

fn processor_flags() -> &'static [&'static str] {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("fma") {
        return &["-mfma"];
    }
    &[]
}

/// Compiles `kernels` together with a table of those that `preprocessed` defines.
fn compile_kernels(kernels: &str, preprocessed: &str, folder: &Path) -> PathBuf {
    let mut table = String::from("const emu::Kernel emu::kKernels[] = {\n");
    for definition in preprocessed.split("extern \"C\" EmulatedKernel").skip(1) {
        let name = definition.split('(').next().unwrap().trim();
        table += &format!("    emu::describe<::{name}>(\"{name}\"),\n");
    }
    let (source, object) = (folder.join("kernels.cpp"), folder.join("kernels.o"));
    fs::write(&source, table + "    {},\n};\n").unwrap();
    run(kernel_compiler().args(["-include", kernels, "-c", "-o"]).arg(&object).arg(source));
    // SHARED variables are the kernels' only statics. g++ ignores a section attribute in templates.
    run(Command::new("objcopy").arg("--rename-section=.bss=emulated_shared").arg(&object));
    object
}

fn link(driver: &Path, kernels: &Path, folder: &Path, left_out: &[&str]) {
    let mut objects = sorted_files(driver);
    objects.retain(|object| !left_out.iter().any(|name| object.ends_with(name)));
    fs::create_dir(folder).unwrap();
    // nodelete: the state and the signal handlers must outlive a dlclose.
    let flags = ["-shared", "-pthread", "-Wl,-soname,libcuda.so.1,-z,nodelete,-z,defs", "-o"];
    run(compiler().args(flags).arg(folder.join("libcuda.so.1")).arg(kernels).args(objects));
}

/// Returns a folder that holds a toolkit's stub, under this file name.
pub fn stub(name: &str) -> PathBuf {
    let source = Path::new(ROOT).join(FOLDER).join("stub.c");
    cached("stub", (name, fs::read(&source).unwrap()), |folder| {
        let flags = ["-x", "c", "-fPIC", "-shared", "-Wl,-soname,libcuda.so.1", "-o"];
        run(Command::new("g++").args(flags).arg(folder.join(name)).arg(source));
    })
}

/// Returns the folder for `key`, which `fill` makes unless another test or process already has.
fn cached(name: &str, key: impl Hash, fill: impl FnOnce(&Path)) -> PathBuf {
    let mut hasher = DefaultHasher::new();
    key.hash(&mut hasher);
    // Cargo gives the library's own tests no such folder.
    let scratch = option_env!("CARGO_TARGET_TMPDIR").unwrap_or("target/tmp");
    let cache = Path::new(ROOT).join(scratch).join("emulator");
    let folder = cache.join(format!("{name}-{:016x}", hasher.finish()));
    fs::create_dir_all(&cache).unwrap();
    let lock = File::create(folder.with_extension("lock")).unwrap();
    lock.lock().unwrap();
    if !folder.exists() {
        let unfinished = tempfile::tempdir_in(&cache).unwrap();
        fill(unfinished.path());
        fs::rename(unfinished.keep(), &folder).unwrap();
    }
    folder
}

fn sorted_files(folder: &Path) -> Vec<PathBuf> {
    let mut files: Vec<_> = fs::read_dir(folder).unwrap().map(|e| e.unwrap().path()).collect();
    files.sort();
    files
}

/// Returns what `command` wrote to its standard output.
fn run(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let complaints = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{command:?} failed:\n{complaints}");
    eprint!("{complaints}");
    String::from_utf8(output.stdout).unwrap()
}
