//! The emulated driver catches what it claims to, so that its silence elsewhere means something.

use std::ffi::CString;

use crate::common::emulator::{self, Emulator, Report};
use crate::driver::{Status, cu, fetch};

const OUT_OF_MEMORY: u32 = 2;
const INVALID_CONTEXT: u32 = 201;
const NOT_READY: u32 = 600;
const LAUNCH_FAILED: u32 = 719;
const THREADS: u64 = 128;
const WORDS: usize = 100;

fn machine() -> Option<Emulator> {
    Emulator::with_kernels("tests/emulator/test_kernels.cu")
}

fn enter_context() {
    cu!(cuInit(0)).unwrap();
    let context = fetch(|out| cu!(cuDevicePrimaryCtxRetain(out, 0))).unwrap();
    cu!(cuCtxPushCurrent_v2(context)).unwrap();
}

fn load(kernel: &str, ptx_version: &str) -> Status<u64> {
    let entry = format!(".entry {kernel}(.param .b8 args[16]) .maxntid {THREADS}, 1, 1 {{}}");
    let ptx = CString::new(format!(".version {ptx_version}\n{entry}")).unwrap();
    fetch(|out| cu!(cuModuleLoadData(out, ptx.as_ptr())))
}

/// One kernel, with a stream and a buffer of zeros.
struct Bench {
    module: u64,
    function: u64,
    stream: u64,
    words: u64,
}

impl Bench {
    fn new(kernel: &str) -> Self {
        enter_context();
        let module = load(kernel, "6.3").unwrap();
        let name = CString::new(kernel).unwrap();
        let function = fetch(|out| cu!(cuModuleGetFunction(out, module, name.as_ptr()))).unwrap();
        let stream = fetch(|out| cu!(cuStreamCreate(out, 1))).unwrap();
        let words = fetch(|out| cu!(cuMemAlloc_v2(out, WORDS * 4))).unwrap();
        cu!(cuMemsetD32Async(words, 0, WORDS, stream)).unwrap();
        Self { module, function, stream, words }
    }

    fn launch(&self, blocks: u64, threads: u64, index: i64) -> Status {
        let args = [self.words, index as u64];
        let list = [args.as_ptr()];
        let (function, stream) = (self.function, self.stream);
        cu!(cuLaunchKernel(function, blocks, 1, 1, threads, 1, 1, 0, stream, list.as_ptr(), 0))
    }

    fn read(&self) -> [u32; WORDS] {
        let mut words = [0; WORDS];
        cu!(cuMemcpyDtoHAsync_v2(words.as_mut_ptr(), self.words, WORDS * 4, self.stream)).unwrap();
        words
    }
}

impl Drop for Bench {
    fn drop(&mut self) {
        let _ = cu!(cuMemFree_v2(self.words));
        let _ = cu!(cuStreamDestroy_v2(self.stream));
        let _ = cu!(cuModuleUnload(self.module));
        let _ = cu!(cuCtxPopCurrent_v2(0));
        let _ = cu!(cuDevicePrimaryCtxRelease(0));
    }
}

#[track_caller]
fn assert_fault(report: &Report, words: &str) {
    assert!(matches!(report.faults()[..], [fault] if fault.contains(words)), "{words}:\n{report}");
}

#[test]
fn a_correct_kernel_passes_in_every_order() {
    let Some(machine) = machine() else { return };
    for order in ["forward", "reverse", "shuffle"] {
        let report = machine.with("BLOCK_ORDER", order).with("THREAD_ORDER", order).rerun(|| {
            let bench = Bench::new("sum_threads");
            bench.launch(20, THREADS, 0).unwrap();
            let words = bench.read();
            assert_eq!(words[..3], [2560 * 2559 / 2, 854, 20]);
            let blocks = &words[3..23];
            assert!((0..20).all(|block| blocks.contains(&block)));
            assert_eq!(blocks.is_sorted(), order == "forward");
            assert_eq!(blocks.iter().rev().is_sorted(), order == "reverse");
        });
        report.assert_clean();
        assert_eq!(report.count("launches.sum_threads"), 1);
        assert_eq!(report.count("largest_grid"), 20);
        assert_eq!(report.count("peak_device_bytes"), 400);
    }
}

#[test]
fn kernel_bugs_are_caught_and_lose_the_context() {
    let Some(machine) = machine() else { return };
    // Each kernel is right with the first index and wrong with the second.
    for (kernel, good, bad, words) in [
        ("skip_barrier", 128, 5, "but thread 5 has exited"),
        ("skip_barrier", 128, 64, "but thread 64 has exited"),
        ("split_barrier", 0, 96, "but thread 96 waits at the barrier at"),
        ("skip_exchange", 32, 31, "waits at the warp operation at"),
        ("write_word", 99, 100, "just after one of 400 bytes"),
        ("write_word", 0, -1, "just before one of 400 bytes"),
        ("write_word", 0, 5000, "an access outside every allocation"),
        ("write_word", 0, -50_000, "an access outside every allocation"),
        ("write_shared", 3, 4, "an index outside its array"),
        ("write_at_byte", 4, 2, "a misaligned access"),
        ("convert_float", 7, -7, "does not fit"),
    ] {
        let report = machine.rerun(|| {
            let bench = Bench::new(kernel);
            bench.launch(2, THREADS, good).unwrap();
            let error = bench.launch(2, THREADS, bad).unwrap_err();
            assert_eq!(cu!(cuStreamQuery(bench.stream)), Err(error));
        });
        assert_fault(&report, words);
        assert_fault(&report, kernel);
        assert_eq!(report.leaks(), [""; 0]);
    }
}

#[test]
fn fresh_memory_is_poisoned() {
    let Some(machine) = machine() else { return };
    for (order, sum) in [("forward", 0), ("reverse", 128)] {
        machine.with("THREAD_ORDER", order).rerun(|| {
            let mut bench = Bench::new("omit_barrier");
            bench.launch(2, THREADS, 0).unwrap();
            assert_eq!(bench.read()[..2], [sum, sum]);
            bench.words = fetch(|out| cu!(cuMemAlloc_v2(out, WORDS * 4))).unwrap();
            assert!(bench.read().iter().all(|&word| f32::from_bits(word).is_nan()));
        });
    }
}

#[test]
fn host_bugs_are_caught() {
    let Some(machine) = machine() else { return };
    let misuse = |words: &str, call: fn(&Bench) -> Status| {
        assert_fault(&machine.rerun(|| assert!(call(&Bench::new("write_word")).is_err())), words);
    };
    misuse("launch bounds", |bench| bench.launch(1, THREADS + 32, 0));
    misuse("ends outside", |bench| cu!(cuMemsetD32Async(bench.words, 0, WORDS + 1, bench.stream)));
    misuse("wrong kind", |bench| cu!(cuEventQuery(bench.stream)));
    misuse("is it stale", |_| load("no_such_kernel", "6.3").map(drop));

    // Destroying the context hides no leak.
    let report = machine.rerun(|| {
        let _bench = Bench::new("write_word");
        fetch(|out| cu!(cuMemHostAlloc(out, 8, 2))).unwrap();
        fetch(|out| cu!(cuEventCreate(out, 2))).unwrap();
        let elsewhere = std::thread::spawn(|| fetch(|out| cu!(cuMemAlloc_v2(out, 8))));
        assert_eq!(elsewhere.join().unwrap(), Err(INVALID_CONTEXT));
    });
    assert_eq!(report.leaks(), ["live_events", "live_pinned_buffers"]);
}

#[test]
fn chosen_calls_fail_once_or_for_good() {
    let Some(machine) = machine() else { return };
    let report = machine.rerun(|| {
        let bench = Bench::new("write_word");
        let mut launches = std::iter::repeat_with(|| bench.launch(1, THREADS, 0).is_ok());
        emulator::set("FAIL_CALL", 2);
        assert!(launches.by_ref().take(3).eq([true, false, true]));
        emulator::set("FAIL_STICKY", 1);
        emulator::set("FAIL_CALL", 2);
        assert!(launches.take(3).eq([true, false, false]));
        assert_eq!(cu!(cuStreamQuery(bench.stream)), Err(LAUNCH_FAILED));
        assert_eq!(emulator::report().count("live_allocations"), 1);
    });
    report.assert_clean();

    let failing_free = machine.with("FAIL_FUNCTION", "cuMemFree_v2").with("FAIL_CALL", 1);
    let report = failing_free.rerun(|| drop(Bench::new("write_word")));
    assert_eq!(report.failed_function(), "cuMemFree_v2");
    report.assert_clean();
}

#[test]
fn deferred_work_reads_pinned_memory_late() {
    let Some(machine) = machine() else { return };
    for (deferred, first_answer, copied) in [(0, Ok(()), 1), (1, Err(NOT_READY), 2)] {
        machine.with("DEFERRED", deferred).rerun(|| {
            let bench = Bench::new("write_word");
            let staging = fetch(|out| cu!(cuMemHostAlloc(out, 4, 0))).unwrap() as *mut u32;
            let event = fetch(|out| cu!(cuEventCreate(out, 2))).unwrap();
            // SAFETY: the buffer holds one word, and nothing runs between calls.
            let stage = |word| unsafe { staging.write(word) };
            stage(1);
            cu!(cuMemcpyHtoDAsync_v2(bench.words, staging, 4, bench.stream)).unwrap();
            cu!(cuEventRecord(event, bench.stream)).unwrap();
            stage(2);
            assert_eq!(cu!(cuEventQuery(event)), first_answer);
            assert_eq!(cu!(cuEventQuery(event)), Ok(()));
            assert_eq!(bench.read()[0], copied);
        });
    }
}

#[test]
fn a_hung_device_is_never_ready() {
    let Some(machine) = machine() else { return };
    let report = machine.with("HANG_LAUNCH", 2).rerun(|| {
        let bench = Bench::new("write_word");
        for answer in [Ok(()), Err(NOT_READY)] {
            bench.launch(1, THREADS, 0).unwrap();
            assert!((0..10).all(|_| cu!(cuStreamQuery(bench.stream)) == answer));
        }
    });
    // Freeing the buffer, the module and the context.
    assert_eq!(report.count("endless_waits"), 3);
}

#[test]
fn devices_can_be_several_small_hidden_or_missing() {
    let Some(machine) = machine() else { return };
    let four = machine.with("DEVICES", 4).with("MEMORY", "1000,2000,3000,4000");
    four.with_variable("CUDA_VISIBLE_DEVICES", "2,0,9,1").rerun(|| {
        enter_context();
        assert_eq!(fetch(|out| cu!(cuDeviceGetCount(out))), Ok(2));
        fetch(|out| cu!(cuMemAlloc_v2(out, 3000))).unwrap();
        assert_eq!(fetch(|out| cu!(cuMemAlloc_v2(out, 1))), Err(OUT_OF_MEMORY));
    });
    machine.with("DEVICES", 0).rerun(|| assert_eq!(cu!(cuInit(0)), Err(100)));
    machine.with("INIT_ERROR", 34).rerun(|| assert_eq!(cu!(cuInit(0)), Err(34)));
}

#[test]
fn cuda_10_1_lacks_what_is_newer() {
    let Some(machine) = machine() else { return };
    for (machine, version) in [(machine.cuda_10_1(), 10010), (machine, 12090)] {
        machine.rerun(|| {
            enter_context();
            assert_eq!(fetch(|out| cu!(cuDriverGetVersion(out))), Ok(version));
            assert!(load("write_word", "6.4").is_ok());
            assert_eq!(load("write_word", "6.5").is_ok(), version > 10010);
            for name in ["cuDevicePrimaryCtxRelease_v2", "cuGreenCtxCreate"] {
                // SAFETY: the symbol is only looked up.
                let found = unsafe { emulator::library().get::<*const u8>(name).is_ok() };
                assert_eq!(found, version > 10010);
            }
        });
    }
}

#[test]
fn green_contexts_round_their_sms_up() {
    let Some(machine) = machine() else { return };
    let report = machine.rerun(|| {
        let mut bench = Bench::new("write_word");
        let (mut whole, mut part, mut groups) = ([0u32; 36], [0u32; 36], 1u32);
        let (whole, part) = (whole.as_mut_ptr(), part.as_mut_ptr());
        cu!(cuDeviceGetDevResource(0, whole, 1)).unwrap();
        cu!(cuDevSmResourceSplitByCount(part, &raw mut groups, whole, 0, 0, 3)).unwrap();
        let descriptor = fetch(|out| cu!(cuDevResourceGenerateDesc(out, part, 1))).unwrap();
        let green = fetch(|out| cu!(cuGreenCtxCreate(out, descriptor, 0, 1))).unwrap();
        let context = fetch(|out| cu!(cuCtxFromGreenCtx(out, green))).unwrap();
        cu!(cuCtxSetCurrent(context)).unwrap();
        cu!(cuStreamDestroy_v2(bench.stream)).unwrap();
        bench.stream = fetch(|out| cu!(cuStreamCreate(out, 1))).unwrap();
        bench.launch(1, THREADS, 7).unwrap();
        assert_eq!(bench.read()[7], 1);
        drop(bench);
        cu!(cuGreenCtxDestroy(green)).unwrap();
    });
    assert_eq!(report.count("green_sms"), 4);
    report.assert_clean();
}

#[test]
fn a_panic_in_the_child_fails_the_test() {
    let Some(machine) = machine() else { return };
    let outcome = std::panic::catch_unwind(|| machine.rerun(|| panic!("on purpose")));
    let message = *outcome.unwrap_err().downcast::<String>().unwrap();
    assert!(message.contains("on purpose"), "{message}");
}
