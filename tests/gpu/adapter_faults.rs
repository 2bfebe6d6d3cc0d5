//! Which GPU is chosen, and what follows when an adapter fails. The Vulkan driver is
//! `tests/vulkan/faulty.c`.

use std::time::Duration;

use ndt_match::{Backend, Error, GpuApi, Matcher};

use crate::common::emulator::Emulator;
use crate::common::vulkan::{DISCRETE, INTEGRATED, SOFTWARE, machine};
use crate::scenes::{Room, assert_agree, settings};

fn set(name: &str, value: &str) {
    // SAFETY: within `rerun`, no other thread is at work between two calls of the library.
    unsafe { std::env::set_var(name, value) }
}

/// The interface that a matcher takes, or why it has no GPU.
fn choice(backend: Backend) -> Result<GpuApi, String> {
    let info = Matcher::empty(&settings(backend)).map_err(|error| error.to_string())?.info();
    info.device.map(|device| device.gpu_api).ok_or_else(|| info.fallback.unwrap())
}

#[test]
fn auto_takes_cuda_then_a_discrete_card_and_gpu_any_real_one() {
    let Some(discrete) = machine(DISCRETE) else { return };
    let (cuda, vulkan) = (Some(GpuApi::Cuda), Some(GpuApi::Vulkan));
    for (machine, expected) in [
        (discrete.with("DEVICES", 1), [cuda, cuda, vulkan]),
        (discrete.clone(), [vulkan, vulkan, vulkan]),
        (discrete.with_variable("CUDA_VISIBLE_DEVICES", ""), [None, None, vulkan]),
        (machine(INTEGRATED).unwrap(), [None, vulkan, vulkan]),
        (machine(SOFTWARE).unwrap(), [None, None, vulkan]),
    ] {
        machine.rerun(|| {
            let choices = [Backend::Auto, Backend::Gpu, Backend::Wgpu].map(choice);
            assert_eq!(choices.clone().map(Result::ok), expected);
            assert!(
                choices
                    .iter()
                    .filter_map(|it| it.as_ref().err())
                    .all(|why| why.contains("shows no GPU"))
            );
        });
    }
}

#[test]
#[cfg(target_os = "linux")]
fn vulkan_is_loaded_only_if_cuda_and_the_cpu_will_not_do() {
    let Some(machine) = machine(DISCRETE) else { return };
    machine.with("DEVICES", 1).rerun(|| {
        let is_loaded =
            || std::fs::read_to_string("/proc/self/maps").unwrap().contains("libvulkan");
        for backend in [Backend::Cpu, Backend::Gpu, Backend::Auto] {
            Matcher::empty(&settings(backend)).unwrap();
        }
        assert!(!is_loaded());
        assert!(choice(Backend::Wgpu).is_ok() && is_loaded());
    });
}

#[test]
fn with_no_vulkan_driver_wgpu_says_what_to_install() {
    let Some(machine) = Emulator::new() else { return };
    machine.rerun(|| assert!(choice(Backend::Wgpu).unwrap_err().contains("mesa-vulkan-drivers")));
}

#[test]
fn a_card_that_computes_wrongly_fails_the_self_check() {
    let Some(machine) = machine(DISCRETE) else { return };
    machine.with_variable("FAULTY_FAULT", "wrong").rerun(|| {
        for backend in [Backend::Auto, Backend::Wgpu] {
            assert!(choice(backend).unwrap_err().contains("failed the self-check"));
        }
    });
}

#[test]
fn a_card_that_is_lost_or_hangs_gives_way_to_the_cpu() {
    let Some(machine) = machine(DISCRETE) else { return };
    for (fault, reason) in [("lost", "was lost"), ("reset", "was lost"), ("hang", "did not answer")]
    {
        machine.rerun(|| {
            let room = Room::small();
            let [auto, wgpu] = [Backend::Auto, Backend::Wgpu].map(|backend| {
                let mut config = settings(backend);
                config.gpu_timeout = Duration::from_secs(if fault == "hang" { 8 } else { 120 });
                room.matcher(&config)
            });
            let before = room.localize(&auto);
            set("FAULTY_FAULT", fault);
            let after = room.localize(&auto);
            assert_eq!((before.backend, after.backend), (Backend::Gpu, Backend::Cpu));
            assert_agree(&before, &after);
            let fallback = auto.info().fallback.unwrap();
            assert!(fallback.contains(reason), "{fallback}");
            assert!(matches!(wgpu.align(&room.scan, &room.guess), Err(Error::Gpu(_))));
            drop((auto, wgpu));

            set("FAULTY_FAULT", "");
            assert_eq!(
                room.localize(&room.matcher(&settings(Backend::Auto))).backend,
                Backend::Gpu
            );
        });
    }
}

/// wgpu cannot ask how much is free, so it finds out by a refusal.
#[test]
fn a_map_too_large_for_the_card_is_windowed() {
    let Some(machine) = machine(DISCRETE) else { return };
    machine.with_variable("FAULTY_MEMORY", 16 << 20).rerun(|| {
        let room = Room::small();
        let map = Vec::from_iter((0..300).flat_map(|index| room.map_at(100.0 * index as f32)));
        let matcher = Matcher::new(&map, &settings(Backend::Auto)).unwrap();
        assert_eq!(room.localize(&matcher).backend, Backend::Gpu);
        assert!(matcher.info().is_windowed);
    });
}
