//! Translates every shader as wgpu would on macOS and on Windows, which no test here can run on.

use naga::back::{hlsl, msl};
use naga::valid::{Capabilities, ValidationFlags, Validator};

use super::shaders::{MODULES, source};

#[test]
fn the_shaders_need_no_optional_feature_and_translate_to_metal_and_hlsl() {
    for (module, is_split) in MODULES.into_iter().flat_map(|it| [(it, false), (it, true)]) {
        let wgsl = source(module, is_split);
        let module = naga::front::wgsl::parse_str(&wgsl)
            .unwrap_or_else(|error| panic!("{}", error.emit_to_string(&wgsl)));
        let info = (Validator::new(ValidationFlags::all(), Capabilities::empty())
            .validate(&module))
        .unwrap_or_else(|error| panic!("{}", error.emit_to_string(&wgsl)));

        // macOS 10.13's version, and the shader model of Windows' own compiler.
        let for_metal = msl::Options { lang_version: (2, 0), ..Default::default() };
        let (metal, translated) =
            msl::write_string(&module, &info, &for_metal, &Default::default()).unwrap();
        let for_dx12 =
            hlsl::Options { shader_model: hlsl::ShaderModel::V5_1, ..Default::default() };
        let (mut dx12, whole) = (String::new(), Default::default());
        let reflected =
            hlsl::Writer::new(&mut dx12, &for_dx12, &whole).write(&module, &info, None).unwrap();

        let count = wgsl.matches("@compute").count();
        assert_eq!(
            (metal.matches("kernel void").count(), dx12.matches("[numthreads(").count()),
            (count, count)
        );
        assert!(translated.entry_point_names.iter().all(Result::is_ok));
        assert!(reflected.entry_point_names.iter().all(Result::is_ok));
    }
}
