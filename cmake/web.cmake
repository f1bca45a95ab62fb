# Bundles web/ into GPUWHY_WEB_FILES. Where that is left out, they are empty, and the
# program says that it has no web interface.
set(GPUWHY_WEB_DIR ${PROJECT_BINARY_DIR}/web)
set(GPUWHY_WEB_FILES ${GPUWHY_WEB_DIR}/app.js ${GPUWHY_WEB_DIR}/app.css)
set(web_source ${PROJECT_SOURCE_DIR}/web)
set(esbuild ${GPUWHY_WEB_DIR}/node_modules/.bin/esbuild)

configure_file(${web_source}/package.json ${GPUWHY_WEB_DIR}/package.json COPYONLY)
configure_file(${web_source}/package-lock.json ${GPUWHY_WEB_DIR}/package-lock.json COPYONLY)
find_program(GPUWHY_NPM npm)
set(installed ${GPUWHY_WEB_DIR}/node_modules/.package-lock.json)
if(GPUWHY_WEB AND GPUWHY_NPM AND ${GPUWHY_WEB_DIR}/package-lock.json IS_NEWER_THAN ${installed})
  execute_process(COMMAND ${GPUWHY_NPM} ci --omit=dev --ignore-scripts --no-audit --no-fund
    WORKING_DIRECTORY ${GPUWHY_WEB_DIR} OUTPUT_QUIET TIMEOUT 300)
endif()

if(GPUWHY_WEB AND EXISTS ${esbuild})
  file(GLOB_RECURSE web_sources CONFIGURE_DEPENDS ${web_source}/src/*)
  add_custom_command(OUTPUT ${GPUWHY_WEB_FILES}
    COMMAND ${CMAKE_COMMAND} -E env NODE_PATH=${GPUWHY_WEB_DIR}/node_modules
      ${esbuild} ${web_source}/src/app.tsx --bundle --minify --target=es2020 --log-level=warning
      --outfile=${GPUWHY_WEB_DIR}/app.js
    DEPENDS ${web_sources} ${installed}
    COMMENT "Bundling the web interface" VERBATIM)
  foreach(package preact uplot)
    install(FILES ${GPUWHY_WEB_DIR}/node_modules/${package}/LICENSE
      DESTINATION share/doc/gpuwhy/bundled RENAME ${package}.copyright)
  endforeach()
else()
  gpuwhy_leave_out("the web interface" GPUWHY_WEB "It needs Node.js 18 or later, npm and its registry.")
  add_custom_command(OUTPUT ${GPUWHY_WEB_FILES}
    COMMAND ${CMAKE_COMMAND} -E rm -f ${GPUWHY_WEB_FILES}
    COMMAND ${CMAKE_COMMAND} -E touch ${GPUWHY_WEB_FILES} VERBATIM)
endif()
add_custom_target(gpuwhy_web DEPENDS ${GPUWHY_WEB_FILES})
