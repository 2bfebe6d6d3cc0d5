//! How time goes with threads, and time and memory with ten times the points.
//!
//! `cargo bench --bench scaling [-- threads|size]`. It needs the folder of real data.

#[path = "../tests/common/mod.rs"]
mod common;

use std::alloc::{GlobalAlloc, Layout, System};
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicIsize, Ordering::Relaxed};

use common::timed::{CASES, TimedCase, with_leaf};
use ndt_match::sim::Rng;
use ndt_match::{Backend, Cloud};

const MIB: f64 = (1 << 20) as f64;

/// Counts the heap, which the resident size would not: the allocator keeps what it was given back.
struct Heap {
    is_counting: AtomicBool,
    bytes: AtomicIsize,
    peak_bytes: AtomicIsize,
}

#[global_allocator]
static HEAP: Heap = Heap {
    is_counting: AtomicBool::new(false),
    bytes: AtomicIsize::new(0),
    peak_bytes: AtomicIsize::new(0),
};

impl Heap {
    fn count(&self, bytes: isize) {
        if self.is_counting.load(Relaxed) {
            self.peak_bytes.fetch_max(self.bytes.fetch_add(bytes, Relaxed) + bytes, Relaxed);
        }
    }

    /// The most that `work` adds, and its result.
    fn peak_mib<T>(&self, work: impl FnOnce() -> T) -> (f64, T) {
        self.bytes.store(0, Relaxed);
        self.peak_bytes.store(0, Relaxed);
        self.is_counting.store(true, Relaxed);
        let result = work();
        self.is_counting.store(false, Relaxed);
        (self.peak_bytes.load(Relaxed) as f64 / MIB, result)
    }
}

// SAFETY: every call goes to the system's allocator unchanged.
unsafe impl GlobalAlloc for Heap {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        self.count(layout.size() as isize);
        // SAFETY: as above.
        unsafe { System.alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        self.count(layout.size() as isize);
        // SAFETY: as above.
        unsafe { System.alloc_zeroed(layout) }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        self.count(size as isize - layout.size() as isize);
        // SAFETY: as above.
        unsafe { System.realloc(block, layout, size) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        self.count(-(layout.size() as isize));
        // SAFETY: as above.
        unsafe { System.dealloc(block, layout) }
    }
}

fn threads(data: &Path) {
    let cores = std::thread::available_parallelism().unwrap().get();
    let powers = (0..).map(|power| 1 << power).take_while(|&count| count < cores);
    let counts: Vec<_> = powers.chain([cores]).collect();
    let heading: String = counts.iter().map(|count| format!(" {count} |")).collect();
    println!("\n| CPU threads: median ms (gain) |{heading}\n|---|{}", "---|".repeat(counts.len()));
    for (name, ..) in CASES {
        let case = TimedCase::new(data, name);
        let measure = |&count| {
            let config = case.config(Backend::Cpu, Some(count));
            let align_ms = |leaf_m| case.align_ms(&case.matcher(&config), &with_leaf(leaf_m));
            [case.build_ms(&config), align_ms(None), align_ms(Some(0.0))]
        };
        let times_ms: Vec<_> = counts.iter().map(measure).collect();
        for (row, work) in ["build", "align", "align on every point"].iter().enumerate() {
            let cell =
                |ms: &[f64; 3]| format!(" {:.3} ({:.2}) |", ms[row], times_ms[0][row] / ms[row]);
            println!("| {name}, {work} |{}", String::from_iter(times_ms.iter().map(cell)));
        }
    }
}

/// `count` copies of a cloud, each point moved by what `shift_m` gives for its copy.
fn copies(cloud: &Cloud, count: u32, mut shift_m: impl FnMut(u32) -> [f64; 3]) -> Cloud {
    let all = (0..count).flat_map(|copy| cloud.points().iter().map(move |point_m| (copy, point_m)));
    let moved = all.map(|(copy, point_m)| {
        let shift_m = shift_m(copy);
        [0, 1, 2].map(|axis| (point_m[axis] + shift_m[axis]) as f32)
    });
    Vec::from_iter(moved).into()
}

fn size(data: &Path, backend: Backend) {
    let (base, rng) = (TimedCase::new(data, "kitti07-full"), &mut Rng::new(1));
    let config = base.config(backend, None);
    // It keeps a GPU's context open between the builds.
    let first = base.matcher(&config);
    let device = first.info().device.map_or("CPU".into(), |device| device.name);
    println!(
        "\n| {device}: figure (growth) | Build, ms | Align, ms | Align on every point, ms | Heap, MiB | GPU, MiB |"
    );
    println!("|---|---|---|---|---|---|");
    for is_map in [true, false] {
        let mut before: Option<[f64; 5]> = None;
        for count in [1, 10, 100] {
            let mut case = TimedCase::new(data, "kitti07-full");
            if is_map {
                let place_m = |copy| [copy / 10, copy % 10, 0].map(|step| 200.0 * f64::from(step));
                case.map = copies(&base.map, count, place_m);
            } else {
                case.scan = copies(&base.scan, count, |_| [(); 3].map(|()| 0.02 * rng.normal()));
                case.near_guesses.truncate(25);
            }
            let (heap_mib, matcher) = HEAP.peak_mib(|| {
                let matcher = case.matcher(&config);
                matcher.align_with(&case.scan, &case.truth, &with_leaf(Some(0.0))).unwrap();
                matcher
            });
            let figures = [
                case.build_ms(&config),
                case.align_ms(&matcher, &with_leaf(None)),
                case.align_ms(&matcher, &with_leaf(Some(0.0))),
                heap_mib,
                matcher.info().peak_gpu_memory_bytes as f64 / MIB,
            ];
            let cell = |at: usize| match before.map(|before| figures[at] / before[at]) {
                Some(growth) if growth.is_finite() => {
                    format!(" {:.3} ({growth:.1}) |", figures[at])
                }
                _ => format!(" {:.3} |", figures[at]),
            };
            let (name, cloud) = if is_map { ("Map", &case.map) } else { ("Scan", &case.scan) };
            println!(
                "| {name} of {} |{}",
                cloud.points().len(),
                String::from_iter((0..5).map(cell))
            );
            before = Some(figures);
        }
    }
}

fn main() {
    let Some(data) = common::real_data() else { return };
    let is_named = |part: &str| std::env::args().any(|word| word == part);
    if !is_named("size") {
        threads(&data);
    }
    if !is_named("threads") {
        common::backends().into_iter().for_each(|backend| size(&data, backend));
    }
}
