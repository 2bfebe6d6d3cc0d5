// A toolkit's stub: it has the driver's soname, and answers CUDA_ERROR_STUB_LIBRARY.
int cuInit(unsigned flags) {
    (void)flags;
    return 34;
}
