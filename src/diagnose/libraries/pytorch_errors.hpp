// What PyTorch's errors about a GPU mean, and the assertions in its kernels.
#pragma once

#include <array>

#include "diagnose/libraries/library.hpp"

namespace gpuwhy::diagnose::libraries {

inline constexpr KnownError wrong_device(format::ErrorPhrase in_message) {
  return {in_message,
          "",
          "wrong-device",
          "An operation was given tensors on different devices",
          "PyTorch does not move tensors by itself, and one of those used here is on another "
          "device than the rest.",
          "Move the model and each input with .to(device), and assign a tensor's result: x = "
          "x.to(device). Make new tensors with device=x.device. model.to() moves only what is "
          "registered, so keep layers in an nn.ModuleList and not a list, and constant tensors "
          "with register_buffer.",
          true};
}

inline constexpr KnownError forked(format::ErrorPhrase in_message, bool is_in_loader) {
  return {in_message,
          is_in_loader ? "/torch/utils/data/_utils/worker.py" : "",
          "forked-process",
          is_in_loader ? "A DataLoader's worker used the GPU" : "A forked process used the GPU",
          "The process was forked after its parent had started CUDA, and CUDA cannot work in such "
          "a copy.",
          is_in_loader ? "Keep the data set and its collate_fn on the CPU, and move each batch to "
                         "the GPU in the training loop. Or pass num_workers=0."
                       : "Start the processes with multiprocessing.get_context(\"spawn\"), under "
                         "`if __name__ == \"__main__\":`."};
}

inline constexpr KnownError given_to_numpy(format::ErrorPhrase in_message) {
  return {in_message,
          "",
          "wrong-device",
          "A tensor on the GPU was given to NumPy",
          "NumPy, and libraries that use it, can read only host memory.",
          "Pass x.detach().cpu().numpy(). For a list of single values, such as losses, store "
          "x.item()."};
}

inline constexpr KnownError saved_elsewhere(format::ErrorPhrase in_message) {
  return {in_message,
          "",
          "missing-device",
          "A checkpoint was saved from a GPU that is not here",
          "torch.load puts each tensor on the device that it was saved from.",
          "Pass map_location=\"cpu\" to torch.load, and then move the model."};
}

inline constexpr std::array kPyTorchErrors = {
    forked("Cannot re-initialize CUDA in forked subprocess", true),
    forked("Cannot re-initialize CUDA in forked subprocess", false),
    forked("CUDA error: initialization error", true),
    wrong_device("Expected all tensors to be on the same device"),
    wrong_device("Input type (torch.FloatTensor) and weight type (torch.cuda.FloatTensor)"),
    wrong_device("Input type (torch.cuda.FloatTensor) and weight type (torch.FloatTensor)"),
    wrong_device("are not at the same device"),
    wrong_device("indices should be either on cpu or on the same device"),
    given_to_numpy("can't convert cuda"),
    given_to_numpy("can't convert xpu"),
    KnownError{"argument should be a 1D CPU int64 tensor", "", "wrong-device",
               "The lengths of packed sequences are on the GPU",
               "pack_padded_sequence reads them on the host, wherever the sequences are.",
               "Pass lengths.cpu()."},
    KnownError{"cannot pin 'torch.cuda.", "", "wrong-device",
               "A tensor that is already on the GPU was to be pinned",
               "Pinning applies only to host memory.",
               "Have the data set return tensors on the CPU, or pass pin_memory=False."},
    KnownError{"device type for generator but found", "", "wrong-device",
               "A random generator is on another device than its tensors",
               "A DataLoader that shuffles uses a generator on the CPU, even if the default device "
               "is the GPU.",
               "Pass generator=torch.Generator(device) with the tensors' device, or do not change "
               "the default device."},
    saved_elsewhere("Attempting to deserialize object on a CUDA device"),
    saved_elsewhere("but torch.cuda.device_count() is"),
    KnownError{"CUDA error: invalid device ordinal", "", "missing-device",
               "The script asked for a GPU that it cannot see",
               "The visible GPUs are numbered from 0, whatever CUDA_VISIBLE_DEVICES names.",
               "Use an index below torch.cuda.device_count(). In a job with ranks, use LOCAL_RANK, "
               "and start no more ranks on a host than it has GPUs."},
};

inline constexpr KnownAssertion bad_index(std::string_view in_text, std::string_view in_kernel) {
  return {in_text, in_kernel, "An index is outside its tensor",
          "Compare the least and the greatest index with the size of that dimension. An "
          "nn.Embedding takes 0 to num_embeddings - 1, so it must grow when tokens are added, and "
          "one of positions limits the length of a sequence."};
}

inline constexpr std::array kPyTorchAssertions = {
    KnownAssertion{"nll_loss", "nll_loss", "A class label is out of range",
                   "Labels must run from 0 to the number of the model's outputs less 1, or equal "
                   "ignore_index. Subtract 1 from labels that start at 1, or widen the last "
                   "layer."},
    KnownAssertion{"/NLLLoss2d.cu", "nll_loss", "A class label is out of range",
                   "Labels must run from 0 to the number of the model's channels less 1. Pass a "
                   "value that marks unlabelled pixels, such as 255, as ignore_index."},
    KnownAssertion{"_val >= zero && ", "binary_cross_entropy",
                   "A value given to binary cross-entropy is outside 0 to 1",
                   "Give the raw outputs to BCEWithLogitsLoss, and check that the targets are "
                   "from 0 to 1 and that no value is NaN."},
    KnownAssertion{"probability tensor contains", "_assert_async",
                   "The probabilities to sample from are not all finite and positive",
                   "Look for NaN or infinity in the logits: an overflow in float16, a temperature "
                   "of 0, or a row that is wholly masked."},
    bad_index("vectorized_gather_kernel", "vectorized_gather_kernel"),
    bad_index("indexSelect", "indexSelect"),
    bad_index("indexFunc", "indexFunc"),
    bad_index("/EmbeddingBag.cu", "EmbeddingBag"),
    bad_index("/IndexKernel.cu", "index_elementwise_kernel"),
    bad_index("/ScatterGatherKernel.cu", "_scatter_gather_elementwise_kernel"),
};

}  // namespace gpuwhy::diagnose::libraries
