add_subdirectory(format)
add_subdirectory(collect)
add_subdirectory(model)
add_subdirectory(diagnose)
