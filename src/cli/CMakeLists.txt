add_executable(gpuwhy
  attach.cpp command_line.cpp completion.cpp console.cpp diff.cpp ending.cpp
  explain.cpp export.cpp inspect.cpp main.cpp
  man_page.cpp python_sites.cpp
  quantities.cpp region.cpp report.cpp run.cpp screen.cpp serve.cpp steer.cpp top.cpp
  usage.cpp)
target_link_libraries(gpuwhy PRIVATE gpuwhy_launch gpuwhy_report CLI11::CLI11)
target_compile_definitions(gpuwhy PRIVATE GPUWHY_COLLECTORS="${GPUWHY_COLLECTORS}"
  GPUWHY_PRIVATE_DIR="${GPUWHY_PRIVATE_DIR}" GPUWHY_HAS_CUDA=$<BOOL:${GPUWHY_CUDA_INCLUDES}>)
if(NOT GPUWHY_SANITIZE)
  add_dependencies(gpuwhy gpuwhy_collector gpuwhy_attach)
  target_link_options(gpuwhy PRIVATE -static-libstdc++ -static-libgcc)
endif()
# An old-style RPATH also serves the libraries that bundled libraries need, and wins over the
# LD_LIBRARY_PATH that a user has set for the traced program.
target_link_options(gpuwhy PRIVATE LINKER:--disable-new-dtags)
set_target_properties(gpuwhy PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin
  BUILD_WITH_INSTALL_RPATH ON  # CMake would pad it with empty entries, which mean the current folder
  INSTALL_RPATH_USE_LINK_PATH ON
  INSTALL_RPATH "$ORIGIN/../${GPUWHY_PRIVATE_DIR}")
install(TARGETS gpuwhy RUNTIME DESTINATION bin)

# The program completes its own man page, from its command line and its rules.
set(frame_path ${PROJECT_SOURCE_DIR}/packaging/gpuwhy.1.in)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${frame_path})
file(READ ${frame_path} frame)
file(CONFIGURE OUTPUT man_page.inc CONTENT [[R"roff(@frame@)roff"]] @ONLY)
target_include_directories(gpuwhy PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
set(man_page ${CMAKE_CURRENT_BINARY_DIR}/gpuwhy.1)
add_custom_command(TARGET gpuwhy POST_BUILD COMMAND gpuwhy print-man-page > ${man_page}
  BYPRODUCTS ${man_page})
install(FILES ${man_page} DESTINATION share/man/man1)

set(completion ${PROJECT_SOURCE_DIR}/packaging/completion)
install(FILES ${completion}/gpuwhy.bash DESTINATION share/bash-completion/completions RENAME gpuwhy)
install(FILES ${completion}/gpuwhy.zsh DESTINATION share/zsh/site-functions RENAME _gpuwhy)
install(FILES ${completion}/gpuwhy.fish DESTINATION share/fish/vendor_completions.d)
