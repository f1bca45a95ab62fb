# Sets GPUWHY_CUDA_INCLUDES if the CUDA collector can be built. It needs headers only: the driver,
# CUPTI and NVML are loaded when a program runs.
set(GPUWHY_CUDA_INCLUDES "")
if(GPUWHY_CUDA)
  find_program(GPUWHY_NVCC nvcc
    HINTS ${CUDAToolkit_ROOT} ENV CUDA_HOME ENV CUDA_PATH PATHS /usr/local/cuda PATH_SUFFIXES bin)
  cmake_path(GET GPUWHY_NVCC PARENT_PATH nvcc_folder)
  find_path(GPUWHY_CUDA_INCLUDE_DIR cuda.h
    HINTS ${CUDAToolkit_ROOT} ENV CUDA_HOME ENV CUDA_PATH ${nvcc_folder}/..
    PATHS /usr/local/cuda
    PATH_SUFFIXES include targets/x86_64-linux/include)
  find_path(GPUWHY_CUPTI_INCLUDE_DIR cupti_callbacks.h
    HINTS ${GPUWHY_CUDA_INCLUDE_DIR} ${GPUWHY_CUDA_INCLUDE_DIR}/../extras/CUPTI/include)
  if(GPUWHY_CUDA_INCLUDE_DIR AND GPUWHY_CUPTI_INCLUDE_DIR)
    file(STRINGS ${GPUWHY_CUDA_INCLUDE_DIR}/cuda.h cuda_version REGEX "^#define CUDA_VERSION ")
    string(REGEX MATCH "[0-9]+" cuda_version "${cuda_version}")
    if(cuda_version GREATER_EQUAL 12000)
      set(GPUWHY_CUDA_INCLUDES ${GPUWHY_CUDA_INCLUDE_DIR} ${GPUWHY_CUPTI_INCLUDE_DIR})
    endif()
  endif()
endif()

if(GPUWHY_CUDA_INCLUDES)
  set(GPUWHY_COLLECTORS "Collectors: OpenCL, OpenMP offload, Level Zero, ITT, NVTX, CUDA, host memory, Python frames.")
  message(STATUS "${GPUWHY_COLLECTORS}")
else()
  set(GPUWHY_COLLECTORS "Collectors: OpenCL, OpenMP offload, Level Zero, ITT, NVTX, host memory, Python frames. Left out: CUDA.")
  message(STATUS "${GPUWHY_COLLECTORS} It needs cuda.h and CUPTI's headers from CUDA 12 or later: "
    "set CUDAToolkit_ROOT.")
endif()
