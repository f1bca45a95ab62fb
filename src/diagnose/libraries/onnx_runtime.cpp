#include "diagnose/libraries/library.hpp"

namespace gpuwhy::diagnose::libraries {

const Library kOnnxRuntime{
    .name = "ONNX Runtime",
    .package = "onnxruntime",
    .on_cpu_build =
        "With pip, uninstall onnxruntime and install onnxruntime-gpu: the two overwrite each "
        "other. With conda, install \"onnxruntime=*=*cuda*\". Then pass "
        "providers=[\"CUDAExecutionProvider\"] to InferenceSession.",
    .on_work_left_on_cpu =
        "Pass providers=[\"CUDAExecutionProvider\"] to InferenceSession. Its get_providers() says "
        "which it got."};

}  // namespace gpuwhy::diagnose::libraries
