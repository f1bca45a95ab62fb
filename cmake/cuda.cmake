# Sets GPUWHY_CUDA_INCLUDES if the CUDA collector can be built. It needs headers only: the driver,
# CUPTI and NVML are loaded when a program runs.
function(gpuwhy_is_current_cuda result folder)
  file(STRINGS ${folder}/cuda.h version REGEX "^#define CUDA_VERSION ")
  string(REGEX MATCH "[0-9]+" version "${version}")
  if(version LESS 12000 OR NOT (EXISTS ${folder}/cupti_callbacks.h OR EXISTS ${folder}/../extras/CUPTI/include))
    set(${result} FALSE PARENT_SCOPE)
  endif()
endfunction()

set(GPUWHY_CUDA_INCLUDES "")
if(GPUWHY_CUDA)
  find_program(GPUWHY_NVCC nvcc
    HINTS ${CUDAToolkit_ROOT} ENV CUDA_HOME ENV CUDA_PATH PATHS /usr/local/cuda PATH_SUFFIXES bin)
  cmake_path(GET GPUWHY_NVCC PARENT_PATH nvcc_folder)
  find_path(GPUWHY_CUDA_INCLUDE_DIR cuda.h VALIDATOR gpuwhy_is_current_cuda
    HINTS ${CUDAToolkit_ROOT} ENV CUDA_HOME ENV CUDA_PATH ${nvcc_folder}/..
    PATHS /usr/local/cuda
    PATH_SUFFIXES include targets/x86_64-linux/include)
  if(NOT GPUWHY_CUDA_INCLUDE_DIR)
    gpuwhy_fetch(cuda cuda-version=12.9 cuda-cupti-dev cuda-cudart-dev cuda-nvtx-dev cuda-crt-dev_linux-64)
    find_path(GPUWHY_CUDA_INCLUDE_DIR cuda.h
      PATHS ${GPUWHY_FETCHED}/cuda/targets/x86_64-linux/include NO_DEFAULT_PATH)
  endif()
  find_path(GPUWHY_CUPTI_INCLUDE_DIR cupti_callbacks.h
    HINTS ${GPUWHY_CUDA_INCLUDE_DIR} ${GPUWHY_CUDA_INCLUDE_DIR}/../extras/CUPTI/include)
  if(GPUWHY_CUDA_INCLUDE_DIR AND GPUWHY_CUPTI_INCLUDE_DIR)
    set(GPUWHY_CUDA_INCLUDES ${GPUWHY_CUDA_INCLUDE_DIR} ${GPUWHY_CUPTI_INCLUDE_DIR})
  endif()
endif()

if(GPUWHY_CUDA_INCLUDES)
  set(GPUWHY_COLLECTORS "Collectors: OpenCL, OpenMP offload, Level Zero, ITT, NVTX, CUDA, host memory, Python frames.")
  message(STATUS "${GPUWHY_COLLECTORS}")
else()
  set(GPUWHY_COLLECTORS "Collectors: OpenCL, OpenMP offload, Level Zero, ITT, NVTX, host memory, Python frames. Left out: CUDA.")
  gpuwhy_leave_out("CUDA's collector" GPUWHY_CUDA
    "It needs the headers of CUDA 12 or later and of its CUPTI, which CUDAToolkit_ROOT may name. ${GPUWHY_TO_FETCH}")
endif()
