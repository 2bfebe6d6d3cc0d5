//! Scans that are already in a GPU's memory.

use std::ffi::c_void;

use ndt_match::nalgebra::{Matrix6, Translation3};
use ndt_match::{AlignOptions, Backend, DevicePoints, Error, Points, Result, Scalar};

use crate::common::emulator::Emulator;
use crate::driver::{cu, fetch};
use crate::scenes::{Room, confined, pair, settings, untimed};

/// A caller's own allocation, and the stream that writes it.
struct Upload {
    device: u64,
    address: u64,
    stream: u64,
}

impl Upload {
    /// A matcher must have started the driver.
    fn new(device: u64, bytes: &[u8]) -> Self {
        const NON_BLOCKING: u64 = 1;
        let context = fetch(|out| cu!(cuDevicePrimaryCtxRetain(out, device))).unwrap();
        cu!(cuCtxPushCurrent_v2(context)).unwrap();
        let stream = fetch(|out| cu!(cuStreamCreate(out, NON_BLOCKING))).unwrap();
        let address = fetch(|out| cu!(cuMemAlloc_v2(out, bytes.len()))).unwrap();
        cu!(cuMemcpyHtoDAsync_v2(address, bytes.as_ptr(), bytes.len(), stream)).unwrap();
        fetch(|out| cu!(cuCtxPopCurrent_v2(out))).unwrap();
        Self { device, address, stream }
    }

    fn view(
        &self,
        offset: u64,
        count: usize,
        stride: usize,
        scalar: Scalar,
    ) -> Result<DevicePoints<'_>> {
        let stream = self.stream as *mut c_void;
        // SAFETY: the view borrows the memory and the stream.
        unsafe { DevicePoints::from_raw(self.address + offset, count, stride, scalar, stream) }
    }
}

impl Drop for Upload {
    fn drop(&mut self) {
        let context = fetch(|out| cu!(cuDevicePrimaryCtxRetain(out, self.device))).unwrap();
        cu!(cuCtxPushCurrent_v2(context)).unwrap();
        cu!(cuMemFree_v2(self.address)).and(cu!(cuStreamDestroy_v2(self.stream))).unwrap();
        fetch(|out| cu!(cuCtxPopCurrent_v2(out))).unwrap();
        (0..2).for_each(|_| cu!(cuDevicePrimaryCtxRelease(self.device)).unwrap());
    }
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(result: Result<T>, words: &str) {
    assert!(matches!(&result, Err(Error::Invalid(text)) if text.contains(words)), "{result:?}");
}

/// Bit for bit: dense and sparse, padded floats and far-off doubles, and on each way to the host.
pub fn a_device_scan_equals_the_hosts() {
    let (small, dense) = (Room::small(), Room::new(2600));
    let [cpu, gpu] = pair(&small.map);
    let on_two_sms = small.matcher(&confined(2));
    let padded = |room: &Room| {
        let rows = [[f32::NAN; 3], [0.0; 3]].iter().chain(&room.scan);
        bytemuck::pod_collect_to_vec(&Vec::from_iter(rows.map(|&[x, y, z]| [x, y, z, 7.0, 8.0])))
    };
    let far_m =
        Vec::from_iter(small.scan.iter().map(|row| row.map(|value| f64::from(value) + 5e5)));
    let [default, mut unthinned, mut scored, mut wide] =
        std::array::from_fn(|_| AlignOptions::default());
    (unthinned.scan_leaf_m, scored.scores) = (Some(0.0), true);
    wide.guess_covariance =
        Some(Matrix6::from_diagonal(&[2.0, 2.0, 0.01, 1e-4, 1e-4, 0.01].into()));
    let (near, far) = (small.guess, small.guess * Translation3::new(-5e5, -5e5, -5e5));
    for (matcher, bytes, stride, scalar, guess, options) in [
        (&gpu, padded(&dense), 20, Scalar::F32, near, &default),
        (&gpu, padded(&small), 20, Scalar::F32, near, &unthinned),
        (&gpu, bytemuck::pod_collect_to_vec::<_, u8>(&far_m), 24, Scalar::F64, far, &default),
        (&on_two_sms, padded(&small), 20, Scalar::F32, near, &default),
        (&gpu, padded(&small), 20, Scalar::F32, near, &scored),
        (&gpu, padded(&small), 20, Scalar::F32, near, &wide),
        (&cpu, padded(&small), 20, Scalar::F32, near, &default),
    ] {
        let (upload, count) = (Upload::new(0, &bytes), bytes.len() / stride);
        let on_device = upload.view(0, count, stride, scalar).unwrap();
        let on_host = Points::from_bytes(&bytes, count, stride, scalar).unwrap();
        let found = matcher.align_device(&on_device, &guess, options).unwrap();
        assert!(found.is_localized(), "{found:?}");
        assert_eq!(untimed(found), untimed(matcher.align_with(on_host, &guess, options).unwrap()));
        assert!(on_device.to_cloud().unwrap().points().returns().eq(on_host.returns()));
    }
}

pub fn bad_device_pointers_are_refused() {
    let (room, options) = (Room::small(), AlignOptions::default());
    for matcher in pair(&room.map) {
        let (upload, count) = (Upload::new(0, bytemuck::cast_slice(&room.scan)), room.scan.len());
        let align = |points: Result<DevicePoints<'_>>| {
            matcher.align_device(&points?, &room.guess, &options)
        };
        assert_refused(align(upload.view(0, count + 1, 12, Scalar::F32)), "ends before");
        assert_refused(align(upload.view(4, count, 12, Scalar::F32)), "ends before");
        assert_refused(align(upload.view(0, count, 16, Scalar::F32)), "ends before");
        assert_refused(align(upload.view(2, 9, 12, Scalar::F32)), "aligned");
        for address in [0, room.scan.as_ptr() as u64] {
            // SAFETY: nothing is freed.
            let points = unsafe {
                DevicePoints::from_raw(address, count, 12, Scalar::F32, std::ptr::null_mut())
            };
            assert_refused(align(points), "not in a GPU's memory");
        }
        assert!(matches!(align(upload.view(0, 0, 12, Scalar::F32)), Err(Error::EmptyScan)));
        let zeros = Upload::new(0, &[0; 1200]);
        assert!(matches!(align(zeros.view(0, 100, 12, Scalar::F32)), Err(Error::EmptyScan)));
        room.assert_found(&align(upload.view(0, count, 12, Scalar::F32)).unwrap());
    }
}

#[test]
fn a_scan_on_another_gpu_is_refused_and_costs_no_fallback() {
    let Some(machine) = Emulator::new() else { return };
    let report = machine.with("DEVICES", 2).rerun(|| {
        let (room, mut config) = (Room::small(), settings(Backend::Auto));
        config.device = Some(0);
        let matcher = room.matcher(&config);
        let [ours, theirs] =
            [0, 1].map(|device| Upload::new(device, bytemuck::cast_slice(&room.scan)));
        let align = |upload: &Upload| {
            let points = upload.view(0, room.scan.len(), 12, Scalar::F32)?;
            matcher.align_device(&points, &room.guess, &AlignOptions::default())
        };
        assert_refused(align(&theirs), "the scan is on GPU 1, and the matcher on GPU 0");
        let before = crate::common::emulator::report().count("calls.cuMemcpyDtoHAsync_v2");
        assert_eq!(align(&ours).unwrap().backend, Backend::Gpu);
        assert_eq!(crate::common::emulator::report().count("calls.cuMemcpyDtoHAsync_v2"), before);
    });
    report.assert_clean();
    assert_eq!(report.count("calls.cuStreamWaitEvent"), 1);
}

#[cfg(feature = "cudarc")]
#[test]
fn a_real_gpu_aligns_a_cudarc_slice() {
    if !crate::common::has_gpu() {
        return;
    }
    let room = Room::small();
    let matcher = room.matcher(&settings(Backend::Gpu));
    let context = cudarc::driver::CudaContext::new(matcher.info().device.unwrap().index).unwrap();
    let slice = context.new_stream().unwrap().clone_htod(room.scan.as_flattened()).unwrap();
    let points = DevicePoints::from_slice(&slice, 3).unwrap();
    let found = matcher.align_device(&points, &room.guess, &AlignOptions::default()).unwrap();
    assert_eq!(untimed(found), untimed(room.localize(&matcher)));
    assert_refused(DevicePoints::from_slice(&slice.slice(1..), 3), "not whole points");
}
