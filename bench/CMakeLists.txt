gpuwhy_add_traced_program(heap_storm heap_storm.c)
gpuwhy_add_traced_program(replicas replicas.c)
gpuwhy_add_traced_program(storm storm.c)
gpuwhy_add_traced_program(varied varied.c)
gpuwhy_add_traced_program(victim victim.c)

# cuda_overhead.py builds this with the GPU's own toolkit. Here it is only listed, for the linter.
if(GPUWHY_CUDA_INCLUDES)
  add_library(cupti_client OBJECT EXCLUDE_FROM_ALL cupti_client.cpp)
  target_include_directories(cupti_client SYSTEM PRIVATE ${GPUWHY_CUDA_INCLUDES})
endif()
