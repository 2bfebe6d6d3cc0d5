//! Drivers and cards of every kind: missing, old, several, shared with others, or confined.

use ndt_match::{Backend, Confinement, Matcher, devices};

use crate::common::emulator::{self, Emulator};
use crate::driver::{cu, fetch};
use crate::scenes::{Room, confined, settings, untimed};

#[test]
fn an_unusable_gpu_is_explained_and_auto_takes_the_cpu() {
    let Some(machine) = Emulator::new() else { return };
    for (machine, cause) in [
        (machine.with_stub("libcuda.so").with("INIT_ERROR", 34), "the toolkit's stub"),
        (machine.with("INIT_ERROR", 803), "different versions"),
        (machine.with("DEVICES", 0), "shows no GPU; check nvidia-smi"),
        (machine.with_variable("CUDA_VISIBLE_DEVICES", ""), "CUDA_VISIBLE_DEVICES is \"\""),
        (machine.cuda_10_1().with("DRIVER_VERSION", 10_000), "too old (CUDA 10.0)"),
        (machine.with("CAPABILITY", 35), "3.5 is older"),
        (machine.with("COMPUTE_MODE", 2), "cuDevicePrimaryCtxRetain"),
        (machine.with("MEMORY", 1000), "only 875 are allowed or free"),
    ] {
        let report = machine.rerun(|| {
            let room = Room::small();
            let error = Matcher::new(&room.map, &settings(Backend::Gpu)).unwrap_err().to_string();
            assert!(error.contains(cause), "{error}");
            let matcher = room.matcher(&settings(Backend::Auto));
            assert_eq!(room.localize(&matcher).backend, Backend::Cpu);
            assert_eq!((matcher.info().fallback, matcher.info().device), (Some(error), None));
        });
        report.assert_clean();
    }
}

#[test]
fn the_cpu_back_end_never_loads_the_driver() {
    let Some(machine) = Emulator::new() else { return };
    let report = machine.rerun(|| {
        let room = Room::small();
        room.localize(&room.matcher(&settings(Backend::Cpu)));
    });
    assert!(!report.exists(), "{report}");
}

#[test]
fn of_four_cards_the_roomiest_visible_one_is_the_default() {
    let Some(machine) = Emulator::new() else { return };
    let four = machine.with("DEVICES", 4).with("MEMORY", "100000000,300000000,900000000,200000000");
    let two = four.with_variable("CUDA_VISIBLE_DEVICES", "1,3");
    for (machine, visible, roomiest) in
        [(four.cuda_10_1(), &[0, 1, 2, 3][..], 2), (two, &[1, 3][..], 0)]
    {
        let report = machine.rerun(|| {
            let listed = devices().unwrap();
            assert_eq!(listed.len(), visible.len());
            for (index, (device, card)) in listed.iter().zip(visible).enumerate() {
                assert_eq!((device.index, device.is_default), (index, index == roomiest));
                assert_eq!(device.name, format!("Emulated GPU {card}"));
            }
            let (room, mut config) = (Room::small(), settings(Backend::Gpu));
            for (wanted, index) in [(None, roomiest), (Some(1), 1)] {
                config.device = wanted;
                let matcher = room.matcher(&config);
                room.localize(&matcher);
                assert_eq!(matcher.info().device.unwrap().name, listed[index].name);
                let now = devices().unwrap();
                let is_used =
                    |at: &usize| now[*at].free_memory_bytes < listed[*at].free_memory_bytes;
                assert_eq!(Vec::from_iter((0..now.len()).filter(is_used)), [index]);
            }
            config.device = Some(visible.len());
            let error = Matcher::new(&room.map, &config).unwrap_err().to_string();
            assert!(error.contains(&format!("there is no GPU {}", visible.len())), "{error}");
        });
        report.assert_clean();
    }
}

#[test]
fn the_callers_context_and_memory_are_left_as_found() {
    let Some(machine) = Emulator::new() else { return };
    let report = machine.with("DEVICES", 2).rerun(|| {
        let room = Room::small();
        cu!(cuInit(0)).unwrap();
        let context = fetch(|out| cu!(cuDevicePrimaryCtxRetain(out, 1))).unwrap();
        cu!(cuCtxPushCurrent_v2(context)).unwrap();
        let memory = fetch(|out| cu!(cuMemAlloc_v2(out, 64))).unwrap();
        let check = || {
            assert_eq!(fetch(|out| cu!(cuCtxGetCurrent(out))), Ok(context));
            assert_eq!(emulator::report().count("context_depth"), 1);
        };
        for (device, mut config) in [(0, settings(Backend::Gpu)), (1, confined(2))] {
            config.device = Some(device);
            devices().unwrap();
            check();
            let matcher = room.matcher(&config);
            check();
            room.localize(&matcher);
            check();
            drop(matcher);
            check();
        }
        cu!(cuMemFree_v2(memory)).unwrap();
        cu!(cuCtxPopCurrent_v2(0)).unwrap();
        cu!(cuDevicePrimaryCtxRelease(1)).unwrap();
    });
    report.assert_clean();
}

#[test]
fn the_result_is_the_same_bit_for_bit_on_any_number_of_sms() {
    let Some(machine) = Emulator::new() else { return };
    let machine = machine.with("SMS", 84).with("BLOCK_ORDER", "shuffle");
    for (machine, kind) in
        [(machine.cuda_10_1(), Confinement::CappedGrid), (machine, Confinement::GreenContext)]
    {
        let report = machine.rerun(|| {
            let (room, mut results) = (Room::new(400), Vec::new());
            // Rising, so that the driver's largest grid is this count's.
            for wanted in [1, 2, 15, 80] {
                let matcher = room.matcher(&confined(wanted));
                results.push(untimed(room.localize(&matcher)));
                let (report, (used, count)) =
                    (emulator::report(), matcher.info().confinement.unwrap());
                assert_eq!(used, kind);
                if kind == Confinement::GreenContext {
                    assert!(count >= wanted && u64::from(count) == report.count("green_sms"));
                } else {
                    assert!(count == wanted && report.count("largest_grid") <= count.into());
                }
            }
            let beyond = room.matcher(&confined(1000));
            assert_eq!(beyond.info().confinement.unwrap().1, 84);
            let whole = untimed(room.localize(&beyond));
            assert!(results.iter().all(|result| *result == whole), "{results:?}\n{whole:?}");
        });
        report.assert_clean();
    }
}
