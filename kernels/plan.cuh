// Twin of src/ndt/plan.rs.
#pragma once
#include "pose.cuh"

struct Stage {
    u32 level;
    u32 points;
    u32 max_iterations;
    float tolerance_m;
    float max_step_m;
    float d2;
};

struct Plan {
    Stage stages[MAX_STAGES];
    u32 stage_count;
    u32 max_iterations;
    u32 probes;
    Sym6 prior_information;
};

struct Estimate {
    LocalPose pose;
    float score;
    u32 iterations;
    u32 converged;
};
