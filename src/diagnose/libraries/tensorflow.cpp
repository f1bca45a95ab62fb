#include "diagnose/libraries/library.hpp"

namespace gpuwhy::diagnose::libraries {

const Library kTensorFlow{
    .name = "TensorFlow",
    .package = "tensorflow",
    .on_large_array =
        "Use a smaller batch_size, or work through the data in parts. If the script builds models "
        "in a loop, call keras.backend.clear_session() between them.",
    .on_full_pool = "Or raise the memory_limit of its logical device, since the card has room."};

}  // namespace gpuwhy::diagnose::libraries
