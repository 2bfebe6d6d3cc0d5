//! What the command says of GPUs, on emulated drivers.

use serde_json::json;

use crate::common::emulator::Emulator;
use crate::common::vulkan;
use crate::{Args, MAP, Ran, SCAN, TRUTH, assert_at_truth, command, pose};

fn run_on(emulator: &Emulator, args: Args) -> Ran {
    emulator.output(&mut command(args)).0.into()
}

#[test]
fn devices_marks_the_default_or_says_why_there_is_none() {
    let Some(emulator) = Emulator::new() else { return };
    let three = emulator.with("DEVICES", 3).with("MEMORY", "100000000,900000000,200000000");
    let listed = run_on(&three, &[&"devices", &"--json"]).exits(0).object();
    assert_eq!([0, 1, 2].map(|index| &listed["devices"][index]["default"]), [false, true, false]);
    assert!(run_on(&three, &[&"devices"]).out.lines().nth(1).unwrap().ends_with("(default)"));

    let none = emulator.with("DEVICES", 0);
    let listed = run_on(&none, &[&"devices", &"--json"]).exits(0).object();
    assert!(listed["devices"] == json!([]) && listed["problem"].is_string());
    assert!(run_on(&none, &[&"devices"]).out.starts_with("No GPU is usable: "));
}

#[test]
fn the_result_names_its_gpu_or_why_it_fell_back() {
    let Some(emulator) = Emulator::new() else { return };
    let run = |backend: &str, budget: &str| {
        #[rustfmt::skip]
        let args: Args = &[
            &MAP, &SCAN, &"--guess", &TRUTH, &"--json",
            &"--backend", &backend, &"--gpu-memory", &budget, &"--sm-count", &"2",
        ];
        run_on(&emulator.cuda_10_1(), args)
    };
    let result = run("auto", "16MiB").exits(0).object();
    assert_at_truth(&pose(&result));
    let how = json!([
        result["backend"],
        result["fallback"],
        result["sm_confinement"],
        result["sm_count"]
    ]);
    assert_eq!(how, json!(["gpu", null, "capped grid", 2]));
    assert!((1..=16 << 20).contains(&result["gpu_memory_bytes"].as_u64().unwrap()));

    let result = run("auto", "1KiB").exits(0).says("using the CPU").object();
    assert_at_truth(&pose(&result));
    assert!(result["backend"] == "cpu" && result["fallback"].as_str().unwrap().contains("1024"));
    assert!(result["fallback"].as_str().unwrap().contains("(--gpu-memory)"));
    run("gpu", "1KiB").says("(--gpu-memory)").assert_refused("1024");
    let missing = run_on(&emulator, &[&MAP, &SCAN, &"--backend", &"gpu", &"--device", &"7"]);
    missing.assert_refused("see `ndt-match devices`");
}

#[test]
fn another_makers_card_is_listed_and_taken_without_a_word() {
    let Some(machine) = vulkan::machine(vulkan::DISCRETE) else { return };
    let listed = run_on(&machine, &[&"devices", &"--json"]).exits(0).object();
    let adapter = &listed["adapters"][0];
    assert_eq!(
        json!([listed["devices"], listed["problem"], adapter["kind"]]),
        json!([[], null, "discrete"])
    );
    let ran = run_on(&machine, &[&MAP, &SCAN, &"--guess", &TRUTH, &"--json"]).exits(0);
    let result = ran.object();
    assert_at_truth(&pose(&result));
    let how = ["backend", "gpu_api", "device", "sm_count"].map(|key| &result[key]);
    assert_eq!((json!(how), &*ran.err), (json!(["gpu", "vulkan", adapter["name"], null]), ""));
}

#[test]
fn a_software_adapter_is_listed_and_taken_only_by_name() {
    let Some(machine) = vulkan::machine(vulkan::SOFTWARE) else { return };
    let listed = run_on(&machine, &[&"devices"]).exits(0).out;
    assert!(
        listed.contains("will run on the CPU") && listed.contains("software, through vulkan"),
        "{listed}"
    );
    let run = |more: Args| {
        run_on(&machine, &[&[&MAP as _, &SCAN as _, &"--guess" as _, &TRUTH as _], more].concat())
    };
    assert!(run(&[]).exits(0).out.contains("the CPU"));
    assert!(run(&[&"--backend", &"wgpu"]).exits(0).out.contains("through vulkan"));
    run(&[&"--backend", &"wgpu", &"--gpu-memory", &"1KiB"]).assert_refused("1024");
    run(&[&"--backend", &"wgpu", &"--sm-count", &"2"]).assert_refused("leave out --sm-count");
}
