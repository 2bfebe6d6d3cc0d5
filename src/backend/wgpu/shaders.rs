//! The shaders' source, and their pipelines.

use super::{job, shaders, voxel_table};
use crate::backend::constants::{self, Value, groups};

/// The threads of a workgroup: for a sample of up to as many points, for any other, and for a probe.
pub(super) const NARROW_THREADS: u32 = job::ROWS as u32;
const WIDE_THREADS: u32 = 256;
const PATCH_THREADS: u32 = 32;
/// The buffers of a table: what is left of a shader's eight.
pub(super) const PAGES: usize = 5;

macro_rules! files {
    ($($name:literal)*) => {
        concat!($(include_str!(concat!("../../../kernels/wgsl/", $name, ".wgsl"))),*)
    };
}

const COMMON: &str = files!("job" "pose" "symmetric" "table");
const REGISTER: &str = files!("evaluate" "sums" "newton" "register");
const CORRESPOND: &str = files!("correspondence" "patch");

/// Each module's own files and threads: narrow, wide, and for patches.
pub(super) const MODULES: [(&str, u32); 3] =
    [(REGISTER, NARROW_THREADS), (REGISTER, WIDE_THREADS), (CORRESPOND, PATCH_THREADS)];

pub(super) fn source((files, threads): (&str, u32), is_split: bool) -> String {
    let own = groups! {
        job: POSE_WORDS OUTCOME_WORDS FIELDS ROWS ROW_VECTORS MAX_FULL_SEEDS;
        shaders: PAGES;
        voxel_table: NUMBER_BITS;
    };
    let all = constants::of_the_algorithm().into_iter().chain(own).flat_map(|(_, group)| group);
    let constants: String = all.map(|(name, value)| format!("const {name} = {value};\n")).collect();
    format!("const THREADS = {threads}u;\nconst IS_SPLIT = {is_split};\n{constants}{COMMON}{files}")
}

/// The two groups of buffers. They have eight in all, which is WebGPU's default limit.
#[derive(Clone)]
pub(super) struct Layouts {
    /// The job, the results and the scratch.
    pub workspace: wgpu::BindGroupLayout,
    /// The pages.
    pub table: wgpu::BindGroupLayout,
}

impl Layouts {
    pub(super) fn new(device: &wgpu::Device) -> Self {
        let layout = |are_read_only: &[bool]| {
            let entry = |(binding, &read_only)| wgpu::BindGroupLayoutEntry {
                binding,
                visibility: wgpu::ShaderStages::COMPUTE,
                ty: wgpu::BindingType::Buffer {
                    ty: wgpu::BufferBindingType::Storage { read_only },
                    has_dynamic_offset: false,
                    min_binding_size: None,
                },
                count: None,
            };
            let entries = &Vec::from_iter((0..).zip(are_read_only).map(entry));
            device
                .create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor { label: None, entries })
        };
        Self { workspace: layout(&[true, false, false]), table: layout(&[true; PAGES]) }
    }
}

pub(super) fn bind<'a>(
    device: &wgpu::Device,
    layout: &wgpu::BindGroupLayout,
    buffers: impl IntoIterator<Item = &'a wgpu::Buffer>,
) -> wgpu::BindGroup {
    let entry = |(binding, buffer): (u32, &'a wgpu::Buffer)| wgpu::BindGroupEntry {
        binding,
        resource: buffer.as_entire_binding(),
    };
    let entries = &Vec::from_iter((0..).zip(buffers).map(entry));
    device.create_bind_group(&wgpu::BindGroupDescriptor { label: None, layout, entries })
}

#[derive(Clone)]
pub(super) struct Pipelines {
    pub register_narrow: wgpu::ComputePipeline,
    pub register_wide: wgpu::ComputePipeline,
    pub evaluate_all: wgpu::ComputePipeline,
    pub iterate_all: wgpu::ComputePipeline,
    pub correspond: wgpu::ComputePipeline,
}

impl Pipelines {
    pub(super) fn new(device: &wgpu::Device, layouts: &Layouts, is_split: bool) -> Self {
        let layout = device.create_pipeline_layout(&wgpu::PipelineLayoutDescriptor {
            bind_group_layouts: &[Some(&layouts.workspace), Some(&layouts.table)],
            ..Default::default()
        });
        let [narrow, wide, patches] = MODULES.map(|module| {
            let source = wgpu::ShaderSource::Wgsl(source(module, is_split).into());
            device.create_shader_module(wgpu::ShaderModuleDescriptor { label: None, source })
        });
        let pipeline = |module, entry_point| {
            device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
                label: None,
                layout: Some(&layout),
                module,
                entry_point: Some(entry_point),
                compilation_options: wgpu::PipelineCompilationOptions {
                    // The shaders set what they read.
                    zero_initialize_workgroup_memory: false,
                    ..Default::default()
                },
                cache: None,
            })
        };
        Self {
            register_narrow: pipeline(&narrow, "register_sampled"),
            register_wide: pipeline(&wide, "register_sampled"),
            evaluate_all: pipeline(&wide, "evaluate_all"),
            iterate_all: pipeline(&narrow, "iterate_all"),
            correspond: pipeline(&patches, "correspond"),
        }
    }
}
