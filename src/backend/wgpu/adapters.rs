//! Lists the adapters and chooses one.

use std::env;
use std::path::Path;
use std::sync::{Arc, Mutex, OnceLock, Weak};

use super::gpu::Gpu;
use crate::base::device::{Device, DeviceKind, GpuApi};
use crate::base::error::{Error, Result};
use crate::base::fork::Process;
use crate::base::threads::lock;

const KINDS_BEST_FIRST: [DeviceKind; 4] =
    [DeviceKind::Discrete, DeviceKind::Integrated, DeviceKind::Other, DeviceKind::Software];

pub(super) struct Adapter {
    pub device: Device,
    raw: wgpu::Adapter,
    opened: Mutex<Weak<Gpu>>,
}

impl Adapter {
    /// Matchers share a device while it works, since opening one takes long.
    pub(super) fn open(&self) -> Result<Arc<Gpu>> {
        let mut opened = lock(&self.opened);
        let working = opened.upgrade().filter(|gpu| gpu.check().is_ok());
        let gpu = working.map_or_else(|| Gpu::open(&self.raw).map(Arc::new), Ok)?;
        *opened = Arc::downgrade(&gpu);
        Ok(gpu)
    }
}

/// Whether the drivers are worth loading, which takes 0.1 s and 60 MB with Mesa's. On Linux each reaches
/// its GPU through one of these files, but for one that the user names.
pub(super) fn may_have_gpu() -> bool {
    !cfg!(target_os = "linux")
        || ["/dev/dri", "/dev/nvidiactl", "/dev/dxg"].iter().any(|file| Path::new(file).exists())
        || ["VK_DRIVER_FILES", "VK_ICD_FILENAMES"].iter().any(|name| env::var_os(name).is_some())
}

/// The first call loads the drivers. There is at least one.
pub(super) fn all() -> Result<&'static [Adapter]> {
    static LOADER: OnceLock<Process> = OnceLock::new();
    static ADAPTERS: OnceLock<Vec<Adapter>> = OnceLock::new();
    LOADER.get_or_init(Process::current).check_for("wgpu")?;
    Some(&ADAPTERS.get_or_init(enumerate)[..]).filter(|all| !all.is_empty()).ok_or_else(|| {
        Error::Gpu(
            "Vulkan, Metal and DX12 show no adapter; on Linux install the Vulkan loader and the card's \
             driver (libvulkan1 and mesa-vulkan-drivers on Debian and Ubuntu), and pass \
             /dev/dri to a container"
                .into(),
        )
    })
}

/// The adapter that was asked for, or else the default.
pub(super) fn choose(wanted: Option<usize>) -> Result<&'static Adapter> {
    let all = all()?;
    let index = wanted.or_else(|| all.iter().position(|it| it.device.is_default)).unwrap_or(0);
    let adapter = all.get(index).ok_or_else(|| {
        Error::Gpu(format!(
            "there is no adapter {index}: the {} that are visible are numbered from 0; see `adapters()`",
            all.len()
        ))
    })?;
    match &adapter.device.problem {
        Some(problem) => Err(Error::Gpu(format!("{}: {problem}", adapter.device.name))),
        None => Ok(adapter),
    }
}

fn enumerate() -> Vec<Adapter> {
    let backends = wgpu::Backends::VULKAN | wgpu::Backends::METAL | wgpu::Backends::DX12;
    // By default a debug build would load validation layers. `WGPU_VALIDATION=1` still does.
    let flags = wgpu::InstanceFlags::empty().with_env();
    let plain = wgpu::InstanceDescriptor::new_without_display_handle();
    if !wgpu::Instance::enabled_backend_features().intersects(backends) {
        return Vec::new();
    }
    let instance = wgpu::Instance::new(wgpu::InstanceDescriptor { backends, flags, ..plain });
    let listed = pollster::block_on(instance.enumerate_adapters(backends)).into_iter().enumerate();
    let mut all = Vec::from_iter(listed.map(|(index, raw)| Adapter {
        device: describe(index, &raw),
        raw,
        opened: Mutex::default(),
    }));
    let usable = all.iter_mut().map(|it| &mut it.device).filter(|it| it.problem.is_none());
    if let Some(best) = usable.min_by_key(|it| KINDS_BEST_FIRST.iter().position(|&k| k == it.kind))
    {
        best.is_default = true;
    }
    all
}

fn describe(index: usize, adapter: &wgpu::Adapter) -> Device {
    let (info, mut problem) = (adapter.get_info(), None);
    super::gpu::limits().check_limits_with_fail_fn(&adapter.limits(), true, |name, needed, has| {
        problem = Some(format!(
            "its {name} is {has}, and WebGPU's default is {needed}; update its driver, or use the CPU"
        ));
    });
    Device {
        index,
        name: info.name,
        gpu_api: match info.backend {
            wgpu::Backend::Metal => GpuApi::Metal,
            wgpu::Backend::Dx12 => GpuApi::Dx12,
            _ => GpuApi::Vulkan,
        },
        kind: match info.device_type {
            wgpu::DeviceType::DiscreteGpu => DeviceKind::Discrete,
            wgpu::DeviceType::IntegratedGpu => DeviceKind::Integrated,
            wgpu::DeviceType::VirtualGpu | wgpu::DeviceType::Other => DeviceKind::Other,
            wgpu::DeviceType::Cpu => DeviceKind::Software,
        },
        compute_capability: (0, 0),
        sm_count: 0,
        total_memory_bytes: 0,
        free_memory_bytes: 0,
        driver: format!("{} {}", info.driver, info.driver_info).trim().into(),
        is_default: false,
        problem,
    }
}
