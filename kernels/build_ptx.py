#!/usr/bin/env python3
"""Compiles kernels/ndt.cu to kernels/ndt.ptx, which is committed and embedded in the library.

Needs x86-64 Linux and pip, but no CUDA toolkit or GPU: the pinned compilers are NVIDIA's wheels,
installed into target/ptx-tools on first use.
"""

import argparse
import ctypes
import re
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

KERNELS = Path(__file__).resolve().parent
SOURCE = KERNELS / "ndt.cu"
OUTPUT = KERNELS / "ndt.ptx"
TOOLS = KERNELS.parent / "target" / "ptx-tools"

NVRTC_WHEEL = "nvidia-cuda-nvrtc-cu11==11.7.99"
PTXAS_WHEEL = "nvidia-cuda-nvcc-cu12==12.9.86"

# The kernels call fmaf where they want it, so that the CPU can round as they do.
OPTIONS = ["--gpu-architecture=compute_52", "--std=c++17", "--fmad=false"]
# Drivers refuse PTX newer than themselves; 6.3 is CUDA 10.0's. ptxas rejects any instruction
# that the stated version lacks, so --check shows that lowering it was sound.
PTX_VERSION = "6.3"
GENERATIONS = [52, 53, 60, 61, 62, 70, 72, 75, 80, 86, 87, 89, 90, 100, 101, 103, 120]
TARGETS = [f"sm_{generation}" for generation in GENERATIONS]


class BuildError(Exception):
    """A step failed; the message says which and why."""


def install(wheel: str) -> Path:
    """Returns the folder that holds `wheel`'s files, installing it if need be."""
    folder = TOOLS / wheel.replace("==", "-")
    if not folder.is_dir():
        TOOLS.mkdir(parents=True, exist_ok=True)
        # Moved into place whole, so that an interrupted install is never taken for a good one.
        with tempfile.TemporaryDirectory(dir=TOOLS) as scratch:
            staged = Path(scratch) / "files"
            pip = [sys.executable, "-m", "pip", "install", "--no-deps", "--only-binary=:all:"]
            run([*pip, "--target", str(staged), wheel], f"pip could not install {wheel}")
            staged.rename(folder)
    return folder / "nvidia"


def run(command: Sequence[str], failure: str) -> str:
    """Returns what `command` printed."""
    done = subprocess.run(command, capture_output=True, check=False)
    printed = (done.stdout + done.stderr).decode(errors="replace")
    if done.returncode != 0:
        raise BuildError(f"{failure}:\n{printed}")
    return printed


def c_strings(items: Sequence[bytes]) -> "ctypes.Array[ctypes.c_char_p]":
    """Returns `items` as C's `const char *[]`."""
    return (ctypes.c_char_p * len(items))(*items)


class Nvrtc:
    """NVIDIA's run-time compiler, which needs no host compiler and no headers."""

    def __init__(self) -> None:
        folder = install(NVRTC_WHEEL) / "cuda_nvrtc" / "lib"
        # NVRTC opens this one by bare name, which only works once it is loaded.
        ctypes.CDLL(str(folder / "libnvrtc-builtins.so.11.7"))
        self.library = ctypes.CDLL(str(folder / "libnvrtc.so.11.2"))

    def call(self, name: str, *arguments: object) -> None:
        """Calls a function that is not expected to fail."""
        status = self.library[name](*arguments)
        if status != 0:
            raise BuildError(f"{name} failed with status {status}")

    def text(self, getter: str, program: ctypes.c_void_p) -> str:
        """Fetches the program's PTX or log."""
        size = ctypes.c_size_t()
        self.call(f"{getter}Size", program, ctypes.byref(size))
        buffer = ctypes.create_string_buffer(size.value)
        self.call(getter, program, buffer)
        return buffer.value.decode()

    def compile(self, source: Path) -> str:
        """Returns `source`'s PTX. Files go in by bare name, so no path reaches the output."""
        beside = [*source.parent.glob("*.cu"), *source.parent.glob("*.cuh")]
        includes = sorted(path for path in beside if path != source)
        program = ctypes.c_void_p()
        self.call(
            "nvrtcCreateProgram",
            ctypes.byref(program),
            source.read_bytes(),
            source.name.encode(),
            len(includes),
            c_strings([path.read_bytes() for path in includes]),
            c_strings([path.name.encode() for path in includes]),
        )
        options = c_strings([option.encode() for option in OPTIONS])
        status = self.library.nvrtcCompileProgram(program, len(options), options)
        log = self.text("nvrtcGetProgramLog", program).strip()
        if status != 0:
            raise BuildError(f"{source.name} does not compile:\n{log}")
        if log:
            print(log, file=sys.stderr)
        return self.text("nvrtcGetPTX", program)


def generate() -> str:
    """Returns what ndt.ptx should hold."""
    ptx = Nvrtc().compile(SOURCE)
    version = re.search(r"^\.version \d+\.\d+$", ptx, re.MULTILINE)
    if version is None:
        raise BuildError("NVRTC's output has no .version line")
    banner = f"// Generated from {SOURCE.name} by {Path(__file__).name} ({NVRTC_WHEEL}).\n\n"
    return f"{banner}.version {PTX_VERSION}{ptx[version.end() :].rstrip()}\n"


def assemble(target: str) -> str:
    """Assembles ndt.ptx for `target`, as a driver would, and returns ptxas's statistics."""
    ptxas = install(PTXAS_WHEEL) / "cuda_nvcc" / "bin" / "ptxas"
    with tempfile.TemporaryDirectory() as scratch:
        command = [str(ptxas), "-v", f"-arch={target}", "-o", f"{scratch}/ndt.cubin", str(OUTPUT)]
        return run(command, f"ptxas rejects {OUTPUT.name} for {target}")


def check() -> None:
    """Fails unless the committed PTX is current and assembles for every target."""
    if not OUTPUT.is_file() or OUTPUT.read_text() != generate():
        raise BuildError(f"{OUTPUT.name} is stale: run python3 kernels/build_ptx.py")
    for target in TARGETS:
        assemble(target)
    print(f"{OUTPUT.name} is current, and assembles for {', '.join(TARGETS)}")


def main() -> None:
    """Runs the command."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--check",
        action="store_true",
        help="write nothing; fail if the PTX is stale or ptxas rejects it for any target",
    )
    parser.add_argument(
        "--report",
        choices=TARGETS,
        metavar="sm_XX",
        help="also print each kernel's registers, shared memory and spills on this target",
    )
    arguments = parser.parse_args()
    try:
        if arguments.check:
            check()
        else:
            OUTPUT.write_text(generate())
        if arguments.report:
            print(assemble(arguments.report), end="")
    except (BuildError, OSError) as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
