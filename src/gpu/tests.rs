//! Holds the GPU back end to the model. `tests/gpu` has the tests that need only the public calls.

use super::Gpu;
use crate::common::emulator::Emulator;
use crate::config::Config;
use crate::ndt::model::Example;
use crate::threads::Threads;

fn assert_follows_the_model() {
    let gpu = Gpu::start(&Config::default(), Threads::new(Some(1)).unwrap()).unwrap();
    Example::new().assert_followed_by(&gpu);
}

#[test]
fn the_emulated_gpu_takes_the_step_that_the_models_sums_give() {
    let Some(machine) = Emulator::new() else { return };
    machine.rerun(assert_follows_the_model).assert_clean();
}

#[test]
fn a_real_gpu_takes_the_step_that_the_models_sums_give() {
    if crate::common::has_gpu() {
        assert_follows_the_model();
    }
}
