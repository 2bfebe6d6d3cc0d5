// All of the kernels, as one module. build_ptx.py compiles it to ndt.ptx. src/ndt/mod.rs has the
// maths.
//
// Two rules make every kernel end on every card. No thread waits for another block, and a barrier
// or a warp exchange stands only where its condition is the same for all that take part.
// A kernel loops over its work, so the host may launch any number of blocks.
#include "downsample.cu"
#include "pyramid.cu"
#include "register.cu"
#include "surface_table.cu"
