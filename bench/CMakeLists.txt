gpuwhy_add_traced_program(heap_storm heap_storm.c)
gpuwhy_add_traced_program(host_work host_work.cpp)
gpuwhy_add_traced_program(replicas replicas.c)
gpuwhy_add_traced_program(storm storm.c)
gpuwhy_add_traced_program(varied varied.c)
gpuwhy_add_traced_program(victim victim.c)

# hints.py builds these with other compilers. Here they are only listed, for the linter.
add_library(hint_sources OBJECT EXCLUDE_FROM_ALL hint_programs/openmp.c hint_programs/ranks.c)
set_target_properties(hint_sources PROPERTIES UNITY_BUILD OFF)
target_include_directories(hint_sources PRIVATE ${PROJECT_SOURCE_DIR}/examples)
target_include_directories(hint_sources SYSTEM PRIVATE /usr/lib/x86_64-linux-gnu/openmpi/include)
target_link_libraries(hint_sources PRIVATE gpuwhy::bounded_queue)
